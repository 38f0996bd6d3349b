//! A map as it stands at one tick, and the moves that can be made in it.

use glam::{DVec2, DVec3, Vec3, Vec3Swizzles};
use rapier3d::parry::bounding_volume::Aabb;
use rapier3d::parry::query::{Ray, RayCast};
use tickmesh_wire::course::{Berth, Course};
use tickmesh_wire::input::VIEW_STEPS;
use tickmesh_wire::motion::Motion;
use tickmesh_wire::{EntityId, TickRate, Tuning};

use crate::body::{Body, on_grid};
use crate::hull::overlap;
use crate::level::MAX_EXTENT_M;
use crate::scenery::{Obstacle, Source};
use crate::{Door, Map, Placement, Platform, Rect, Scenery, Triangle, cuboid};

/// No character moves faster along the ground, or up or down.
pub(crate) const MAX_SPEED_M_S: f64 = 100.0;

/// All that a movement function may depend on, beside the state and the input.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Surroundings<'a> {
    /// The map.
    pub map: &'a Map,
    /// How characters move.
    pub tuning: &'a Tuning,
    /// Ticks per second.
    pub rate: TickRate,
    pub(crate) switches: &'a [u16],
    /// With none, there are no platforms either.
    pub(crate) scenery: Option<&'a Scenery>,
    /// Of the platforms, in steps of 1/32 tick.
    pub(crate) time: u64,
}

impl<'a> Surroundings<'a> {
    /// `switches` lists, ascending, the doors that are open and the borders that are closed.
    #[doc(hidden)]
    pub fn new(map: &'a Map, tuning: &'a Tuning, rate: TickRate, switches: &'a [u16]) -> Self {
        Self { map, tuning, rate, switches, scenery: None, time: 0 }
    }

    /// With the placed colliders, and with the platforms as they are at a world tick.
    #[doc(hidden)]
    pub fn with_scenery(self, scenery: &'a Scenery, tick: f64) -> Self {
        Self { scenery: Some(scenery), time: (tick * VIEW_STEPS + 0.5) as u64, ..self }
    }

    pub(crate) fn platforms(&self) -> &'a [Platform] {
        if self.scenery.is_some() { &self.map.platforms } else { &[] }
    }

    fn course(&self, index: u16) -> Option<&'a Course> {
        self.scenery?.courses().get(&index)
    }

    /// Where one of the map's platforms is, by its place among them.
    pub fn platform(&self, index: u16) -> Option<Placement> {
        Some(self.platforms().get(usize::from(index))?.placement(self.course(index), self.time, self.rate))
    }

    /// Where its path or course has it, without its own steady turn.
    #[doc(hidden)]
    pub fn berth(&self, index: u16) -> Option<Berth> {
        Some(self.platforms().get(usize::from(index))?.berth(self.course(index), self.time, self.rate))
    }

    /// Where a point of a platform is.
    #[doc(hidden)]
    pub fn point_on(&self, platform: u16, point: Vec3) -> Vec3 {
        self.platform(platform).map_or(point, |placement| placement.to_world(point.as_dvec3()).as_vec3())
    }

    /// Whether a platform is within a distance of a point, or may be.
    #[doc(hidden)]
    pub fn is_platform_near(&self, point: Vec3, distance_m: f32) -> bool {
        self.platforms_in((point - distance_m, point + distance_m)).next().is_some()
    }

    fn platforms_in(&self, bounds: (Vec3, Vec3)) -> impl Iterator<Item = Obstacle<'a>> {
        (0..).zip(self.platforms()).filter_map(move |(index, platform)| {
            let course = self.course(index);
            if course.is_none() && !overlap(platform.sweep(), bounds) {
                return None;
            }
            let (hull, placement) = (platform.hull(), platform.placement(course, self.time, self.rate));
            let obstacle = Obstacle { source: Source::Platform(index), hull, placement };
            overlap(hull.bounds_at(placement.position()), bounds).then_some(obstacle)
        })
    }

    /// The platforms and placed colliders that may meet a box, in an order that every machine shares.
    pub(crate) fn obstacles(&self, bounds: (Vec3, Vec3)) -> Vec<Obstacle<'a>> {
        let mut found = Vec::from_iter(self.platforms_in(bounds));
        if let Some(scenery) = self.scenery {
            scenery.gather(bounds, &mut found);
        }
        found.sort_unstable_by_key(|obstacle| obstacle.source);
        found
    }

    fn closed_doors(&self) -> impl Iterator<Item = &'a Door> {
        (0..)
            .zip(&self.map.doors)
            .filter(|(index, _)| self.switches.binary_search(index).is_err())
            .map(|(_, door)| door)
    }

    fn closed_zones(&self) -> impl Iterator<Item = &'a Rect> {
        let index = |&switch: &u16| usize::from(switch).checked_sub(self.map.doors.len());
        self.switches.iter().filter_map(index).filter_map(|index| Some(&self.map.zones.get(index)?.rect))
    }

    /// Whether a move goes into a zone that is closed, or deeper into one.
    pub(crate) fn crosses_closed_border(&self, from: DVec3, to: DVec3) -> bool {
        self.closed_zones().any(|rect| rect.depth_m(on_grid(to).as_vec3()) > rect.depth_m(from.as_vec3()).max(0.0))
    }

    /// How far a ray with a unit direction goes before it meets the level, a closed door, a platform or a placed
    /// collider.
    pub fn cast_ray(&self, origin: Vec3, direction: Vec3, range_m: f32) -> Option<f32> {
        Some(self.first_solid(origin, direction, range_m)?.0)
    }

    /// The same, with the entity if what it meets is a placed collider.
    #[doc(hidden)]
    pub fn first_solid(&self, origin: Vec3, direction: Vec3, range_m: f32) -> Option<(f32, Option<EntityId>)> {
        let ray = (origin.is_finite() && direction.is_finite()).then(|| Ray::new(origin, direction))?;
        let doors =
            self.closed_doors().filter_map(|door| Aabb::new(door.min, door.max).cast_local_ray(&ray, range_m, true));
        let fixed_m = doors.chain(self.map.level.cast_ray(origin, direction, range_m)).min_by(f32::total_cmp);
        let range_m = fixed_m.unwrap_or(range_m);
        let end = ray.point_at(range_m.min(4.0 * MAX_EXTENT_M));
        let others = self.obstacles((origin.min(end), origin.max(end))).into_iter().filter_map(|obstacle| {
            let entity = if let Source::Entity(id) = obstacle.source { Some(id) } else { None };
            Some((obstacle.cast_ray(origin, direction, range_m)?, entity))
        });
        others.chain(fixed_m.map(|distance_m| (distance_m, None))).min_by(|a, b| a.0.total_cmp(&b.0))
    }

    /// Whether the map has a door of this name, and it is open.
    pub fn is_door_open(&self, name: &str) -> bool {
        (0..).zip(&self.map.doors).any(|(index, door)| door.name == name && self.switches.contains(&index))
    }

    /// Whether nothing solid lies between two points.
    pub fn is_clear(&self, from: Vec3, to: Vec3) -> bool {
        (to - from).try_normalize().is_none_or(|direction| self.cast_ray(from, direction, from.distance(to)).is_none())
    }

    /// The triangles of the level and its doors that may meet a box. A door that `is_inside` holds for is left out, so that one which
    /// closes on somebody lets them go.
    pub(crate) fn triangles(
        &self,
        (min, max): (Vec3, Vec3),
        is_inside: impl Fn(&Door) -> bool,
    ) -> impl Iterator<Item = Triangle> {
        let meets = move |door: &&Door| door.min.cmple(max).all() && door.max.cmpge(min).all() && !is_inside(door);
        let doors = self.closed_doors().filter(meets).flat_map(|door| cuboid(door.min, door.max));
        self.map.level.near(min, max).into_iter().map(|index| self.map.level.triangle(index)).chain(doors)
    }

    /// The triangles that may meet a box, of all but the platforms.
    #[doc(hidden)]
    pub fn fixed_triangles(&self, bounds: (Vec3, Vec3)) -> Vec<Triangle> {
        let mut triangles = Vec::from_iter(self.triangles(bounds, |_| false));
        for collider in self.obstacles(bounds).iter().filter(|it| matches!(it.source, Source::Entity(_))) {
            let placed = collider.triangles((bounds.0.as_dvec3(), bounds.1.as_dvec3()));
            triangles.extend(placed.map(|corners| corners.map(|corner| corner.as_vec3())));
        }
        triangles
    }

    /// Moves a character by its velocity for one tick: up steps and slopes, along walls, and down to the ground.
    /// Gravity is the caller's to add. A grounded character with no upward velocity keeps to the ground.
    pub fn slide(&self, motion: &mut Motion) {
        let seconds = self.rate.seconds();
        let (mut feet, velocity) = (motion.position_m(), motion.velocity_m_s());
        let mut along = velocity.xz().clamp_length_max(MAX_SPEED_M_S);
        let mut upward = velocity.y.clamp(-MAX_SPEED_M_S, MAX_SPEED_M_S);
        let body = Body::gather(self, feet, along.length() * seconds, upward.abs() * seconds);
        let mut grounded = motion.grounded && upward <= 0.0;
        // A wall may push towards a closed border.
        let place = |from, way, keep_to_ground, along: &mut DVec2| {
            let place = body.place(from, from + way, keep_to_ground, along)?;
            (!self.crosses_closed_border(from, place.feet)).then_some(place)
        };

        let steps = body.steps_for(along.length() * seconds);
        for _ in 0..steps {
            let mut way = along * (seconds / f64::from(steps));
            for axis in 0..2 {
                if self.crosses_closed_border(feet, feet + level(if axis == 0 { way.with_y(0.0) } else { way })) {
                    (way[axis], along[axis]) = (0.0, 0.0);
                }
            }
            match place(feet, level(way), grounded, &mut along) {
                Some(place) => (feet, grounded) = (place.feet, place.supported && upward <= 0.0),
                None => along = DVec2::ZERO,
            }
        }

        let steps = body.steps_for(upward.abs() * seconds);
        for _ in 0..if grounded { 0 } else { steps } {
            let rise = upward * seconds / f64::from(steps);
            let mut attempt = |share: f64| {
                let place = place(feet, DVec3::Y * rise * share, false, &mut along)?;
                // A part that rounds to nothing is no way on: one would hang there for ever.
                (share == 1.0 || place.supported || place.feet.y != feet.y).then_some((share, place))
            };
            // What cannot be done whole is done in part, which brings the head close to a ceiling.
            let Some((share, place)) = [1.0, 0.5, 0.25, 0.06].into_iter().find_map(&mut attempt) else {
                // Wedged between slopes that are too steep: stand there, so that one can jump out.
                (grounded, upward) = (upward < 0.0, 0.0);
                break;
            };
            (feet, grounded, upward) = (place.feet, place.supported && upward <= 0.0, upward * share);
            if grounded {
                break;
            }
        }
        motion.set_position_m(feet);
        motion.set_velocity_m_s(level(along).with_y(if grounded { 0.0 } else { upward }));
        motion.grounded = grounded;
    }

    /// Where a character would stand if put at most a step above the ground here, if there is room for it.
    pub fn standing_place(&self, position: Vec3) -> Option<Vec3> {
        let feet = position.is_finite().then(|| on_grid(position.as_dvec3()))?;
        let place = Body::gather(self, feet, 0.0, 0.0).place(feet, feet, true, &mut DVec2::default())?;
        (place.supported && place.feet.xz() == feet.xz()).then(|| place.feet.as_vec3())
    }
}

pub(crate) fn level(along: DVec2) -> DVec3 {
    DVec3::new(along.x, 0.0, along.y)
}
