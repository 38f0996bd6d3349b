//! A rigid shape that is not part of the level, and where it stands.

use std::sync::Arc;

use glam::{DVec3, Quat, Vec3};
use rapier3d::math::Pose;
use rapier3d::parry::shape::SharedShape;

use crate::{Level, Triangle, cuboid};

/// A position and a turn about +Y.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Placement {
    position: DVec3,
    yaw: f64,
    sin: f64,
    cos: f64,
}

impl Placement {
    pub(crate) fn new(position: DVec3, yaw: f64) -> Self {
        let (sin, cos) = if yaw == 0.0 { (0.0, 1.0) } else { libm::sincos(yaw) };
        Self { position, yaw, sin, cos }
    }

    /// Where the shape's own origin is.
    pub fn position(&self) -> Vec3 {
        self.position.as_vec3()
    }

    /// The turn in radians.
    pub fn yaw(&self) -> f32 {
        self.yaw as f32
    }

    /// The turn as a rotation.
    pub fn rotation(&self) -> Quat {
        Quat::from_rotation_y(self.yaw())
    }

    /// Where a point of the shape is in the world.
    pub fn to_world(&self, point: DVec3) -> DVec3 {
        self.position + turn(point, self.sin, self.cos)
    }

    /// The other way.
    pub fn to_local(&self, point: DVec3) -> DVec3 {
        turn(point - self.position, -self.sin, self.cos)
    }

    pub(crate) fn direction_to_local(&self, direction: Vec3) -> Vec3 {
        turn(direction.as_dvec3(), -self.sin, self.cos).as_vec3()
    }
}

fn turn(DVec3 { x, y, z }: DVec3, sin: f64, cos: f64) -> DVec3 {
    DVec3::new(x * cos + z * sin, y, z * cos - x * sin)
}

/// The shape of a platform or of a placed collider, about its own origin.
#[derive(Debug, Clone, PartialEq)]
pub struct Hull {
    mesh: Level,
    /// Those that it was made from. A mesh has no inside.
    boxes: Arc<[(Vec3, Vec3)]>,
    /// No corner is farther from its upright axis.
    radius_m: f32,
}

impl Hull {
    pub(crate) fn from_mesh(mesh: Level) -> Self {
        let radius_m = mesh.triangles().flatten().map(|corner| corner.with_y(0.0).length()).fold(0.0, f32::max);
        Self { mesh, boxes: Arc::new([]), radius_m }
    }

    /// The boxes are finite, and there is at least one.
    pub(crate) fn from_boxes(boxes: &[(Vec3, Vec3)]) -> Self {
        let triangles = boxes.iter().flat_map(|&(min, max)| cuboid(min, max)).collect();
        Self { boxes: boxes.into(), ..Self::from_mesh(Level::new(triangles).expect("the boxes were checked")) }
    }

    /// Every triangle.
    pub fn triangles(&self) -> impl ExactSizeIterator<Item = Triangle> + '_ {
        self.mesh.triangles()
    }

    /// The least and greatest corners.
    pub fn bounds(&self) -> (Vec3, Vec3) {
        self.mesh.bounds()
    }

    /// How far it reaches from its upright axis.
    pub fn radius_m(&self) -> f32 {
        self.radius_m
    }

    /// As a shape for rapier.
    #[doc(hidden)]
    pub fn shape(&self) -> SharedShape {
        let part = |&(min, max): &(Vec3, Vec3)| {
            let half = (max - min) / 2.0;
            (Pose::from_translation(min.midpoint(max)), SharedShape::cuboid(half.x, half.y, half.z))
        };
        if self.boxes.is_empty() {
            self.mesh.shape().clone()
        } else {
            SharedShape::compound(self.boxes.iter().map(part).collect())
        }
    }

    pub(crate) fn boxes(&self) -> &[(Vec3, Vec3)] {
        &self.boxes
    }

    pub(crate) fn mesh(&self) -> &Level {
        &self.mesh
    }

    /// A box that holds it at a position, however it is turned.
    #[doc(hidden)]
    pub fn bounds_at(&self, position: Vec3) -> (Vec3, Vec3) {
        let (min, max) = self.bounds();
        let across = Vec3::splat(self.radius_m);
        (position + (-across).with_y(min.y), position + across.with_y(max.y))
    }

    /// Whether a point of its own frame is within one of its boxes.
    pub(crate) fn contains(&self, point: Vec3) -> bool {
        self.boxes.iter().any(|&(min, max)| point.cmpgt(min).all() && point.cmplt(max).all())
    }
}

pub(crate) fn overlap(a: (Vec3, Vec3), b: (Vec3, Vec3)) -> bool {
    a.0.cmple(b.1).all() && a.1.cmpge(b.0).all()
}
