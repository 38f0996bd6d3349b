//! Finds what the player has in its sights, as that is drawn.

use glam::Vec3;
use tickmesh_wire::crowd::Aim;
use tickmesh_wire::message::Welcome;
use tickmesh_wire::motion::{Stance, to_grid};
use tickmesh_wire::schema::{KindInfo, Shape, Size};

use crate::Figure;

/// A ray from the player's eye. Walls are for the server to find.
pub(crate) struct Sights<'a> {
    welcome: &'a Welcome,
    eye: Vec3,
    way: Vec3,
    /// No part of any entity is farther than this from its position.
    largest_m: f32,
}

impl<'a> Sights<'a> {
    /// `way` has a length of one.
    pub(crate) fn new(welcome: &'a Welcome, eye: Vec3, way: Vec3) -> Self {
        let extent_m = |kind: &KindInfo| match kind.shape {
            Shape::Character => {
                let size = kind.size_in(&welcome.tuning, Stance::Standing);
                size.height_m + 2.0 * size.radius_m
            }
            Shape::Ball(radius_m) => radius_m,
            Shape::Box(half_m) => half_m.length(),
            _ => 0.0,
        };
        Self { welcome, eye, way, largest_m: welcome.kinds.iter().map(extent_m).fold(0.0, f32::max) }
    }

    /// Whether it can meet an entity whose position is within a ball.
    pub(crate) fn may_meet(&self, centre: Vec3, radius_m: f32) -> bool {
        let place = centre - self.eye;
        place.distance_squared(self.way * place.dot(self.way).max(0.0)) <= (radius_m + self.largest_m).powi(2)
    }

    /// The first of some figures that it meets.
    pub(crate) fn find_aim(&self, figures: impl Iterator<Item = Figure>) -> Option<Aim> {
        let met = figures.filter_map(|figure| Some((self.meet(&figure)?, figure)));
        let (_, first) = met.min_by(|a, b| a.0.total_cmp(&b.0))?;
        Some(Aim { entity: first.id, position: to_grid(first.pose.position.as_dvec3()) })
    }

    fn meet(&self, figure: &Figure) -> Option<f32> {
        let (kind, origin) = (self.welcome.kinds.get(usize::from(figure.kind_index))?, self.eye - figure.pose.position);
        match kind.shape {
            Shape::Character => meet_capsule(origin, self.way, kind.size_in(&self.welcome.tuning, figure.stance)),
            Shape::Ball(radius_m) => meet_ball(origin, self.way, radius_m),
            Shape::Box(half_m) => {
                let back = figure.pose.rotation.inverse();
                meet_box(back * origin, back * self.way, half_m)
            }
            _ => None,
        }
    }
}

/// Each of these gives how far a ray goes until it is in a shape at the origin.
fn meet_ball(origin: Vec3, way: Vec3, radius_m: f32) -> Option<f32> {
    let nearest_m = -origin.dot(way);
    let inside_m = (radius_m * radius_m - (origin + way * nearest_m).length_squared()).sqrt();
    (nearest_m + inside_m >= 0.0).then(|| (nearest_m - inside_m).max(0.0))
}

/// It is taken as the ball on its axis that the ray passes nearest to.
fn meet_capsule(origin: Vec3, way: Vec3, Size { radius_m, height_m }: Size) -> Option<f32> {
    let level = way.with_y(0.0);
    let nearest_m = (-origin.dot(level) / level.length_squared().max(f32::EPSILON)).max(0.0);
    let height_m = (origin.y + way.y * nearest_m).min(height_m - radius_m).max(radius_m);
    meet_ball(origin - Vec3::Y * height_m, way, radius_m)
}

fn meet_box(origin: Vec3, way: Vec3, half_m: Vec3) -> Option<f32> {
    let (low, high) = ((-half_m - origin) / way, (half_m - origin) / way);
    let (enters_m, leaves_m) = (low.min(high).max_element().max(0.0), low.max(high).min_element());
    (enters_m <= leaves_m).then_some(enters_m)
}
