//! What a ray or a sphere was tested against, for a replay to show.

use glam::Vec3;
use serde::Serialize;
use tickmesh_wire::{EntityId, Tick};

use super::{Moment, Simulation};

/// Entities that were farther from a query than this are left out.
const NEAR_M: f32 = 3.0;

/// One query of the rules'.
#[derive(Debug, Clone, Serialize)]
pub struct Shot {
    /// When the rules asked.
    pub tick: Tick,
    /// The player as whom it was seen, if any.
    pub shooter: Option<EntityId>,
    /// How far back it was tested.
    pub rewound_ticks: f64,
    /// Whether the player claimed a moment that it cannot have seen.
    pub was_clamped: bool,
    /// A ray's start, or a sphere's centre.
    pub from: Vec3,
    /// Where a ray ended, or that centre again.
    pub to: Vec3,
    /// A sphere's. A ray has none.
    pub radius_m: Option<f32>,
    /// The entities that it met.
    pub hit: Vec<EntityId>,
    /// Whether a ray ended at the level, a door or a platform.
    pub hit_wall: bool,
    /// The entity that a player in a crowd had in its sights.
    pub aimed_at: Option<EntityId>,
    /// Those that were near it then, the nearest first.
    pub near: Vec<Bystander>,
}

/// An entity at the moment that a shot was tested at.
#[derive(Debug, Clone, Serialize)]
pub struct Bystander {
    /// Which.
    pub entity: EntityId,
    /// Where it was.
    pub position: Vec3,
    /// From there to the ray or to the sphere's centre, seen from above.
    pub aside_m: f32,
}

/// Has the shots noted from now on, and takes those that have been.
pub(crate) fn take(simulation: &mut Simulation) -> Vec<Shot> {
    simulation.shots.replace(Vec::new()).unwrap_or_default()
}

/// `hit` has `None` for a wall.
pub(super) fn note(
    simulation: &mut Simulation,
    moment: Moment,
    [from, to]: [Vec3; 2],
    radius_m: Option<f32>,
    hit: impl Iterator<Item = Option<EntityId>>,
) {
    if simulation.shots.is_none() {
        return;
    }
    let (surroundings, way) = (simulation.surroundings(moment.tick), to - from);
    let others = simulation.scene.iter().filter(|entity| !moment.ignored.contains(&Some(entity.id)));
    let places = others.filter_map(|entity| {
        let on_deck = |platform, point| surroundings.point_on(platform, point);
        let (position, ..) = entity.track.pose_at(moment.tick, surroundings.rate, on_deck)?;
        let nearest = from + way * ((position - from).dot(way) / way.length_squared().max(1e-9)).clamp(0.0, 1.0);
        let bystander = Bystander { entity: entity.id, position, aside_m: (position - nearest).with_y(0.0).length() };
        (position.distance(nearest) <= NEAR_M + radius_m.unwrap_or(0.0)).then_some(bystander)
    });
    let (mut near, hit): (Vec<_>, Vec<_>) = (places.collect(), hit.collect());
    near.sort_by(|a, b| a.aside_m.total_cmp(&b.aside_m));
    let shot = Shot {
        tick: simulation.tick,
        shooter: moment.ignored[0],
        rewound_ticks: simulation.tick.0 as f64 - moment.tick,
        was_clamped: moment.clamped,
        from,
        to,
        radius_m,
        hit_wall: hit.contains(&None),
        hit: hit.into_iter().flatten().collect(),
        aimed_at: moment.drawn.map(|drawn| drawn.entity),
        near,
    };
    simulation.shots.get_or_insert_default().push(shot);
}
