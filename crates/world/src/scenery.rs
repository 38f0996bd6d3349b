//! What the rules have added to a map: placed colliders, and the courses of platforms.

use std::collections::{BTreeMap, BTreeSet};
use std::f64::consts::TAU;
use std::sync::Arc;

use glam::{DVec3, Vec3};
use tickmesh_wire::EntityId;
use tickmesh_wire::course::Courses;
use tickmesh_wire::entity::Transform;

use crate::hull::overlap;
use crate::{Hull, Placement, Triangle};

/// About as wide as the widest collider.
const CELL_M: f32 = 32.0;

/// Whose hull an obstacle is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Source {
    Platform(u16),
    Entity(EntityId),
}

/// A hull where it stands.
#[derive(Clone, Copy)]
pub(crate) struct Obstacle<'a> {
    pub(crate) source: Source,
    pub(crate) hull: &'a Hull,
    pub(crate) placement: Placement,
}

impl Obstacle<'_> {
    /// Its triangles that may meet a box, in the world's frame.
    pub(crate) fn triangles(&self, (min, max): (DVec3, DVec3)) -> impl Iterator<Item = [DVec3; 3]> {
        let centre = self.placement.to_local(min.midpoint(max));
        let half = (max - min) / 2.0;
        let half = DVec3::splat(half.with_y(0.0).length()).with_y(half.y);
        let near = self.hull.mesh().near((centre - half).as_vec3(), (centre + half).as_vec3());
        let placed = |triangle: Triangle| triangle.map(|corner| self.placement.to_world(corner.as_dvec3()));
        near.into_iter().map(move |index| placed(self.hull.mesh().triangle(index)))
    }

    pub(crate) fn contains(&self, point: DVec3) -> bool {
        self.hull.contains(self.placement.to_local(point).as_vec3())
    }

    pub(crate) fn cast_ray(&self, origin: Vec3, direction: Vec3, range_m: f32) -> Option<f32> {
        let origin = self.placement.to_local(origin.as_dvec3()).as_vec3();
        self.hull.mesh().cast_ray(origin, self.placement.direction_to_local(direction), range_m)
    }
}

/// A zone and each client keep one, and must agree on what is near a character.
#[derive(Debug, Default, Clone)]
pub struct Scenery {
    colliders: BTreeMap<EntityId, (Hull, Placement)>,
    /// Each collider under the cell of its origin.
    cells: BTreeSet<([i16; 2], EntityId)>,
    /// Of the widest that there has been.
    radius_m: f32,
    courses: Arc<Courses>,
}

fn cell_of(position: Vec3) -> [i16; 2] {
    [position.x, position.z].map(|axis| (axis / CELL_M).floor() as i16)
}

impl Scenery {
    /// Adds or moves a collider. It stands where clients are told that it does, so that they collide with the same.
    pub fn place(&mut self, id: EntityId, hull: &Hull, transform: &Transform) -> Placement {
        let yaw = f64::from(transform.angles().0[0]) * (TAU / 65_536.0);
        let placement = Placement::new(transform.position_m().as_dvec3(), yaw);
        self.remove(id);
        self.radius_m = self.radius_m.max(hull.radius_m());
        self.cells.insert((cell_of(placement.position()), id));
        self.colliders.insert(id, (hull.clone(), placement));
        placement
    }

    /// Removes a collider, and returns a box that held it.
    pub fn remove(&mut self, id: EntityId) -> Option<(Vec3, Vec3)> {
        let (hull, placement) = self.colliders.remove(&id)?;
        self.cells.remove(&(cell_of(placement.position()), id));
        Some(hull.bounds_at(placement.position()))
    }

    /// Every collider.
    pub fn colliders(&self) -> impl Iterator<Item = (EntityId, &Hull, Placement)> {
        self.colliders.iter().map(|(&id, (hull, placement))| (id, hull, *placement))
    }

    /// A box about each collider.
    pub fn bounds(&self) -> impl Iterator<Item = (Vec3, Vec3)> {
        self.colliders.values().map(|(hull, placement)| hull.bounds_at(placement.position()))
    }

    /// Where the rules have sent platforms. It is a new allocation after every change.
    pub fn courses(&self) -> &Arc<Courses> {
        &self.courses
    }

    /// Replaces them.
    pub fn set_courses(&mut self, courses: Arc<Courses>) {
        self.courses = courses;
    }

    /// Adds the colliders that may meet a box.
    pub(crate) fn gather<'a>(&'a self, bounds: (Vec3, Vec3), found: &mut Vec<Obstacle<'a>>) {
        let (Some(first), Some(last)) = (self.cells.first(), self.cells.last()) else { return };
        let (low, high) = (cell_of(bounds.0 - self.radius_m), cell_of(bounds.1 + self.radius_m));
        for x in (low[0].max(first.0[0])..=high[0].min(last.0[0])).filter(|_| low[1] <= high[1]) {
            for (_, id) in self.cells.range(([x, low[1]], EntityId(0))..=([x, high[1]], EntityId(u64::MAX))) {
                let (hull, placement) = &self.colliders[id];
                if overlap(hull.bounds_at(placement.position()), bounds) {
                    found.push(Obstacle { source: Source::Entity(*id), hull, placement: *placement });
                }
            }
        }
    }
}
