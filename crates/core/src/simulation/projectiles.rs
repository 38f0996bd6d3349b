//! Launches projectiles, and finds what each hits.
//!
//! One that an ability launches starts at the moment that was on its shooter's screen, and catches up through the
//! recorded past. So the shooter's prediction, its targets and all who watch share one timeline.

use std::any::Any;

use glam::Vec3;
use rapier3d::parry::query::Ray;
use tickmesh_wire::EntityId;
use tickmesh_wire::input::VIEW_STEPS;
use tickmesh_wire::motion::Motion;
use tickmesh_wire::schema::Value;
use tickmesh_world::projectile::{self, Trajectory};

use super::rewind::Rewind;
use super::rules::Hook;
use super::{Hit, Moment, Simulation, audiences};
use crate::format::effect::Effect;
use crate::tally::Count;

/// One that has landed stays this long, since clients draw the past and need to hear where it ended.
const LINGER_S: f64 = 1.5;
/// How fast a target may have come from elsewhere since the moment that is tested.
const TARGET_SPEED_M_S: f32 = 30.0;

pub(super) struct Launch {
    /// Its position, and the way that it faces.
    pub(super) from: Motion,
    pub(super) speed_m_s: f32,
    pub(super) shooter: Option<EntityId>,
    /// The number of the shooter's input, if its client has predicted the launch.
    pub(super) input: Option<u16>,
}

pub(super) fn launch(
    simulation: &mut Simulation,
    kind: u16,
    Launch { from, speed_m_s, shooter, input }: Launch,
    state: Box<dyn Any + Send>,
) -> Option<EntityId> {
    let seen = input.and(shooter).and_then(|shooter| simulation.players.get(shooter)?.seen());
    let [speed, launched] = projectile::describe(speed_m_s, seen.map_or(simulation.tick.0 as f64, |seen| seen.tick));
    let id = simulation.spawn(kind, from, state)?;
    let (entity, info) = (simulation.scene.own_mut(id)?, &simulation.rules.kind(kind).info);
    entity.owner = shooter.filter(|shooter| shooter.is_character());
    entity.set_field(info, projectile::SPEED.name(), Value::Int(speed));
    entity.set_field(info, projectile::LAUNCHED.name(), Value::Int(launched));
    entity.set_field(info, projectile::SHOOTER.name(), Value::Entity(shooter));
    entity.set_field(info, projectile::INPUT.name(), Value::Int(input.map_or(-1, i64::from)));
    // It would give a hidden shooter away.
    if let Some(audience) = shooter.and_then(|shooter| simulation.scene.get(shooter)?.audience.clone()) {
        audiences::change(simulation, id, |own| own.visibility = audience.visibility.clone());
    }
    simulation.tally.add(Count::Projectiles, 1);
    Some(id)
}

/// Takes every own projectile up to the last tick that has been recorded.
pub(super) fn fly(simulation: &mut Simulation) {
    for id in simulation.scene.own_projectiles() {
        if let Some(flight) = Flight::of(simulation, id) {
            flight.advance(simulation);
        }
    }
}

struct Flight {
    id: EntityId,
    trajectory: Trajectory,
    radius_m: f32,
    shooter: Option<EntityId>,
    /// How many ticks of it have been tested.
    flown: f64,
    has_landed: bool,
}

impl Flight {
    fn of(simulation: &Simulation, id: EntityId) -> Option<Self> {
        let entity = simulation.scene.own(id)?;
        let info = &simulation.rules.kind(entity.kind).info;
        Some(Self {
            id,
            trajectory: entity.trajectory(info, simulation.tick, simulation.site.rate())?,
            radius_m: info.ballistics?.radius_m,
            shooter: projectile::SHOOTER.get(info, &entity.fields.all)?,
            flown: entity.flown?.max(0.0),
            has_landed: projectile::FLEW.get(info, &entity.fields.all)? >= 0,
        })
    }

    fn advance(mut self, simulation: &mut Simulation) {
        let age = (simulation.tick - 1).0 as f64 - self.trajectory.launched;
        let lasts = self.trajectory.lasts;
        if age > lasts + LINGER_S * f64::from(simulation.site.rate().hz()) {
            // It may have waited at a closed border all this time.
            if !self.has_landed {
                simulation.run(Hook::Landed(self.id, None));
            }
            return simulation.affect(self.id, Effect::Despawn);
        } else if self.has_landed {
            return;
        }
        let mut hit = None;
        // Past its zone's ghosts it waits to be handed over.
        while hit.is_none()
            && self.flown < age.min(lasts)
            && simulation.territory.knows_all_at(self.trajectory.position(self.flown))
        {
            hit = self.test(simulation, (self.flown + 1.0).min(age).min(lasts));
        }
        let Some(entity) = simulation.scene.own_mut(self.id) else { return };
        entity.flown = Some(self.flown);
        entity.motion.set_position_m(self.trajectory.position(self.flown).as_dvec3());
        if hit.is_some() || self.flown >= lasts {
            let flew = Value::Int((self.flown * VIEW_STEPS).round() as i64);
            entity.set_field(&simulation.rules.kind(entity.kind).info, projectile::FLEW.name(), flew);
            simulation.run(Hook::Landed(self.id, hit));
        }
    }

    /// Flies on until so many ticks after the launch, or to the first thing that stops it.
    fn test(&mut self, simulation: &mut Simulation, until: f64) -> Option<Hit> {
        let (from, to) = (self.trajectory.position(self.flown), self.trajectory.position(until));
        let ray = Ray::new(from, (to - from).normalize_or(Vec3::NEG_Y));
        let length_m = from.distance(to);
        let ship = self.shooter.and_then(|shooter| simulation.players.ship_of(shooter));
        let tick = self.trajectory.launched + until;
        let moment = Moment { tick, ignored: [self.shooter, ship], clamped: false, drawn: None };
        let ago_s = (simulation.tick.0 as f64 - moment.tick) * simulation.site.rate().seconds();
        let reach_m = length_m + self.radius_m + simulation.rules.largest_shape_m(&simulation.site.world().tuning);
        let rewind = Rewind::new(simulation, moment);
        let near = match rewind.in_crowd(from, length_m + self.radius_m) {
            Some(suspects) => suspects.iter().map(|entity| entity.id).collect(),
            None => simulation.scene.near(from, reach_m + TARGET_SPEED_M_S * ago_s as f32).entities(),
        };

        let wall = rewind.first_wall(&ray, length_m);
        let targets = rewind.sweep(&near, &ray, wall.map_or(length_m, |wall| wall.distance_m), self.radius_m);
        let rules = simulation.rules.clone();
        let stops = |hit: &Hit| hit.entity.is_some_and(|target| rules.stops(simulation, self.id, target));
        let hit = targets.into_iter().find(stops).or(wall);
        let share = hit.map_or(1.0, |hit| hit.distance_m / length_m.max(f32::MIN_POSITIVE));
        self.flown = if share < 1.0 { self.flown + (until - self.flown) * f64::from(share) } else { until };
        hit.map(|hit| Hit { distance_m: hit.point.distance(self.trajectory.position(0.0)), ..hit })
    }
}
