//! Asks the movement function's own body where it can stand and step, for a navigation mesh.

use glam::{DVec2, Vec3, Vec3Swizzles};
use tickmesh_wire::Tuning;

use crate::Triangle;
use crate::body::{Body, on_grid};

/// A body, and a few triangles to try it on.
pub struct Footing {
    body: Body,
    radius_m: f32,
    height_m: f32,
    slope_cos: f32,
}

impl Footing {
    /// With no triangles yet.
    pub fn new(tuning: &Tuning) -> Self {
        let slope_cos = libm::cos(tuning.slope_limit_deg.to_radians()) as f32;
        Self { body: Body::new(tuning), radius_m: tuning.radius_m as f32, height_m: tuning.height_m as f32, slope_cos }
    }

    /// Half its width.
    pub fn radius_m(&self) -> f32 {
        self.radius_m
    }

    /// From its feet to the top of its head.
    pub fn height_m(&self) -> f32 {
        self.height_m
    }

    /// Whether a triangle is flat enough to stand on.
    pub fn is_ground(&self, &[a, b, c]: &Triangle) -> bool {
        let normal = (b - a).cross(c - a);
        normal.y != 0.0 && normal.y.abs() >= self.slope_cos * normal.length()
    }

    /// How far above ground with this normal its feet are, since it rests on a ball.
    pub fn lift_m(&self, normal: Vec3) -> f32 {
        self.radius_m * (normal.length() / normal.y.abs() - 1.0)
    }

    /// A rise over a distance that needs no test, since it is well within the slope limit.
    pub fn gentle_rise_m(&self, distance_m: f32) -> f32 {
        0.7 * distance_m * (1.0 - self.slope_cos * self.slope_cos).sqrt() / self.slope_cos
    }

    /// Replaces the triangles.
    pub fn set_triangles(&mut self, triangles: &[Triangle]) {
        self.body.set_faces(triangles);
    }

    /// The height at which it stands at about a place, if it has room there.
    pub fn stand(&self, place: Vec3) -> Option<f32> {
        self.body.rest_m(on_grid(place.as_dvec3())).map(|height_m| height_m as f32)
    }

    /// Whether it walks from one standing place to another, at most a radius away.
    pub fn can_step(&self, from: Vec3, to: Vec3) -> bool {
        if (to.y - from.y).abs() > self.height_m {
            return false;
        }
        let mut feet = on_grid(from.as_dvec3());
        for goal in [from.midpoint(to), to].map(Vec3::as_dvec3) {
            match self.body.place(feet, goal.with_y(feet.y), true, &mut DVec2::default()) {
                Some(place) if place.supported => feet = place.feet,
                _ => return false,
            }
        }
        let miss = feet.as_vec3() - to;
        miss.xz().length() < self.radius_m / 8.0 && miss.y.abs() < self.radius_m / 2.0
    }
}
