//! Tests rays and spheres against entities where they were at some recent moment.

use glam::{Quat, Vec3};
use rapier3d::math::Pose;
use rapier3d::parry::query::Ray;
use rapier3d::parry::shape::{Ball, Capsule, Cuboid, Shape as Solid};
use tickmesh_wire::motion::Stance;
use tickmesh_wire::schema::{KindInfo, Shape, Size};
use tickmesh_wire::{EntityId, Tuning};
use tickmesh_world::Surroundings;

use super::aims::Drawn;
use super::rules::Rules;
use super::scene::Scene;
use super::{Entity, Simulation};
use crate::format::records::Record;
use crate::frame::Track;

/// How far a creature is taken to have come since any moment that can be tested.
const CREATURE_ROAM_M: f32 = 50.0;
/// In a crowd a ray is tested in pieces of this length, since it seldom gets far.
const PIECE_M: f32 = 6.0;
/// A ray that has more pieces is tested against every entity.
const MAX_PIECES: f32 = 64.0;
/// How far the far tier's rounding moves an entity that stands.
const ROUNDING_M: f32 = 0.25;

/// A moment of the recent past, as one player saw it or as it is now.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Moment {
    pub(crate) tick: f64,
    /// The player's own body and ship, which its shots pass through.
    pub(crate) ignored: [Option<EntityId>; 2],
    pub(crate) clamped: bool,
    /// What a player in a crowd had in its sights.
    pub(super) drawn: Option<Drawn>,
}

impl Moment {
    /// Whether the player claimed a moment outside what it can have seen, or past the rewind limit.
    pub fn was_clamped(&self) -> bool {
        self.clamped
    }
}

/// What a ray met first.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Hit {
    /// The entity, or `None` for the level, a door or a platform.
    pub entity: Option<EntityId>,
    /// Where.
    pub point: Vec3,
    /// How far from the ray's start.
    pub distance_m: f32,
}

/// A scene as it was at a moment.
#[derive(Clone, Copy)]
pub(super) struct Rewind<'a> {
    scene: &'a Scene,
    rules: &'a Rules,
    surroundings: Surroundings<'a>,
    moment: Moment,
}

impl<'a> Rewind<'a> {
    pub(super) fn new(simulation: &'a Simulation, moment: Moment) -> Self {
        let surroundings = simulation.surroundings(moment.tick);
        Self { scene: &simulation.scene, rules: &simulation.rules, surroundings, moment }
    }

    /// Calls `test` with an entity's hit box, made larger on every side, unless a point that is `gap_m` from a query
    /// shows that it cannot have touched that.
    fn visit(&self, entity: &Entity, margin_m: f32, gap_m: impl Fn(Vec3) -> f32, test: impl FnOnce(&dyn Solid, &Pose)) {
        let (tuning, info) = (self.surroundings.tuning, &self.rules.kind(entity.kind).info);
        // A track does not show how far a platform has taken its entity.
        let carried_m = if entity.motion.ride.is_some() { Track::CARRIED_M } else { 0.0 };
        let (shape, reach_m) = (info.shape, size_m(info, tuning) + margin_m + carried_m);
        let latest = |record: &Record| match record.state.transform.platform() {
            Some(_) => entity.position(),
            None => record.state.transform.position_m(),
        };
        if shape == Shape::None
            || self.moment.ignored.contains(&Some(entity.id))
            || gap_m(entity.track.latest().map_or_else(|| entity.position(), latest)) > reach_m + entity.track.roam_m()
        {
            return;
        }
        let on_deck = |platform, point| self.surroundings.point_on(platform, point);
        // A creature that sleeps has no history, and has long been where it is.
        let asleep = || entity.mind.as_ref().map(|_| (entity.position(), Quat::IDENTITY, Stance::Standing));
        let Some((position, rotation, stance)) =
            entity.track.pose_at(self.moment.tick, self.surroundings.rate, on_deck).or_else(asleep)
        else {
            return;
        };
        let pose = Pose::from_parts(position, rotation);
        match shape {
            Shape::Character => {
                let Size { radius_m, height_m } = info.size_in(tuning, stance);
                let capsule =
                    Capsule::new(Vec3::Y * radius_m, Vec3::Y * (height_m - radius_m), (radius_m + margin_m).max(0.0));
                test(&capsule, &Pose::from_translation(position));
            }
            Shape::Ball(radius_m) => test(&Ball::new((radius_m + margin_m).max(0.0)), &pose),
            Shape::Box(half_m) => test(&Cuboid::new((half_m + margin_m).max(Vec3::ZERO)), &pose),
            _ => {}
        }
    }

    /// The entities that may have touched a box. Only those that are no creatures are all tried, however far off.
    fn candidates(&self, min: Vec3, max: Vec3) -> impl Iterator<Item = &'a Entity> {
        let (scene, reach_m) = (self.scene, self.rules.largest_shape_m(self.surroundings.tuning));
        let sleepers = self.sleepers(min, max);
        let (min, max) = (min - reach_m, max + reach_m);
        let is_near =
            move |position: Vec3| position.clamp(min.min(max), max.max(min)).distance(position) < CREATURE_ROAM_M;
        let awake = scene.iter().filter(move |entity| entity.mind.is_none() || is_near(entity.position()));
        awake.chain(sleepers)
    }

    fn sleepers(&self, min: Vec3, max: Vec3) -> impl Iterator<Item = &'a Entity> + use<'a> {
        let (scene, reach_m) = (self.scene, self.rules.largest_shape_m(self.surroundings.tuning));
        scene.sleepers().cells().in_box(min - reach_m, max + reach_m).filter_map(|(_, id)| scene.get(id))
    }

    /// The entities that may have touched a ball, in order of id, if it is in a crowd.
    pub(super) fn in_crowd(&self, centre: Vec3, radius_m: f32) -> Option<Vec<&'a Entity>> {
        let suspects = self.scene.suspects(centre, radius_m, self.moment.tick)?;
        let mut found = suspects.near(centre, radius_m);
        found.extend(suspects.anywhere().chain(self.sleepers(centre - radius_m, centre + radius_m)));
        found.sort_unstable_by_key(|entity| entity.id);
        found.dedup_by_key(|entity| entity.id);
        Some(found)
    }

    /// Where a ray with a unit direction meets the level, a door, a platform or a placed collider.
    pub(super) fn first_wall(&self, ray: &Ray, range_m: f32) -> Option<Hit> {
        let (distance_m, entity) = self.surroundings.first_solid(ray.origin, ray.dir, range_m)?;
        Some(Hit { entity, point: ray.point_at(distance_m), distance_m })
    }

    fn meet(&self, entity: &Entity, ray: &Ray, range_m: f32, radius_m: f32) -> Option<Hit> {
        let gap_m = |point: Vec3| point.distance(ray.point_at((point - ray.origin).dot(ray.dir).clamp(0.0, range_m)));
        let mut met_m = None;
        self.visit(entity, radius_m, gap_m, |solid, pose| met_m = solid.cast_ray(pose, ray, range_m, true));
        met_m.map(|distance_m| Hit { entity: Some(entity.id), point: ray.point_at(distance_m), distance_m })
    }

    /// The same, as if the entity had been where it was drawn.
    fn meet_drawn(&self, drawn: Drawn, ray: &Ray, range_m: f32) -> Option<Hit> {
        let (entity, then) = (self.scene.present(drawn.entity)?, self.at(drawn.tick));
        let on_deck = |platform, point| self.surroundings.point_on(platform, point);
        let (position, ..) = entity.track.pose_at(drawn.tick, self.surroundings.rate, on_deck)?;
        let hit = then.meet(entity, &Ray::new(ray.origin + position - drawn.position, ray.dir), range_m, 0.0)?;
        // No claim draws an entity out from behind its cover.
        self.surroundings.is_clear(ray.origin, hit.point).then(|| Hit { point: ray.point_at(hit.distance_m), ..hit })
    }

    fn at(&self, tick: f64) -> Self {
        Self { moment: Moment { tick, ..self.moment }, ..*self }
    }

    /// The first thing that a ray with a unit direction meets.
    pub(super) fn cast_ray(&self, ray: &Ray, range_m: f32) -> Option<Hit> {
        let wall = self.first_wall(ray, range_m);
        let range_m = wall.map_or(range_m, |hit| hit.distance_m).max(0.0);
        let Some((drawn, target)) = self.moment.drawn.and_then(|it| Some((it, self.meet_drawn(it, ray, range_m)?)))
        else {
            return self.first_entity(ray, range_m, |entity, range_m| self.meet(entity, ray, range_m, 0.0)).or(wall);
        };
        // The others were each drawn at a moment of their own, so only one that was in the way at them all blocks.
        let earliest = self.at(drawn.oldest);
        let blocks = |entity: &Entity, range_m| {
            self.meet(entity, ray, range_m, 0.0).filter(|_| earliest.meet(entity, ray, range_m, -ROUNDING_M).is_some())
        };
        self.first_entity(ray, target.distance_m, blocks).or(Some(target))
    }

    /// The nearest of the hits that `meet` finds within a range.
    fn first_entity(&self, ray: &Ray, range_m: f32, meet: impl Fn(&Entity, f32) -> Option<Hit>) -> Option<Hit> {
        let nearer = |first: Option<Hit>, entity: &Entity| {
            meet(entity, first.map_or(range_m, |hit| hit.distance_m).max(0.0)).or(first)
        };
        let end = ray.point_at(range_m.min(1e5));
        let (min, max, pieces) = (ray.origin.min(end), ray.origin.max(end), (range_m / PIECE_M).ceil());
        let suspects = self.scene.suspects(min.midpoint(max), range_m / 2.0, self.moment.tick);
        let Some(suspects) = suspects.filter(|_| pieces <= MAX_PIECES) else {
            return self.candidates(min, max).fold(None, nearer);
        };
        let mut first = suspects.anywhere().chain(self.sleepers(min, max)).fold(None, nearer);
        for start_m in (0..pieces as u32).map(|piece| piece as f32 * PIECE_M) {
            if first.is_none_or(|hit| hit.distance_m > start_m) {
                let middle = ray.point_at(start_m + PIECE_M / 2.0);
                first = suspects.near(middle, PIECE_M / 2.0).into_iter().fold(first, nearer);
            }
        }
        first
    }

    /// Those of some entities that a ball meets on its way along a ray, nearest first.
    pub(super) fn sweep(&self, among: &[EntityId], ray: &Ray, range_m: f32, radius_m: f32) -> Vec<Hit> {
        let mut hits: Vec<_> =
            among.iter().filter_map(|&id| self.meet(self.scene.get(id)?, ray, range_m, radius_m)).collect();
        hits.sort_by(|a, b| a.distance_m.total_cmp(&b.distance_m));
        hits
    }

    /// The entities that a sphere overlaps, and that no wall hides from `origin`.
    pub(super) fn overlap(&self, origin: Vec3, centre: Vec3, radius_m: f32) -> Vec<EntityId> {
        let mut found = Vec::new();
        let all = || self.candidates(centre - radius_m, centre + radius_m).collect();
        let drawn = self.moment.drawn.and_then(|it| Some((self.scene.present(it.entity)?, self.at(it.tick))));
        let others = self.in_crowd(centre, radius_m).unwrap_or_else(all).into_iter();
        let others = others.filter(|entity| drawn.is_none_or(|(aimed_at, _)| aimed_at.id != entity.id));
        for (entity, then) in others.map(|entity| (entity, *self)).chain(drawn) {
            then.visit(
                entity,
                0.0,
                |point| point.distance(centre) - radius_m,
                |solid, pose| {
                    let is_touched = solid.distance_to_point(pose, centre, true) <= radius_m;
                    if is_touched && self.surroundings.is_clear(origin, solid.project_point(pose, origin, true).point) {
                        found.push(entity.id);
                    }
                },
            );
        }
        found
    }
}

/// How far a hit box reaches from its entity's position.
pub(super) fn size_m(kind: &KindInfo, tuning: &Tuning) -> f32 {
    match kind.shape {
        Shape::Character => kind.size_in(tuning, Stance::Standing).height_m,
        Shape::Ball(radius_m) => radius_m,
        Shape::Box(half_m) => half_m.length(),
        _ => 0.0,
    }
}
