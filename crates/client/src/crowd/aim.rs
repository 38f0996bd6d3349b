//! Finds what the player has in its sights, as that is drawn.

use glam::Vec3;
use tickmesh_wire::crowd::Aim;
use tickmesh_wire::message::Welcome;
use tickmesh_wire::motion::to_grid;
use tickmesh_wire::schema::{Shape, Size};

use crate::Figure;

/// The first of some figures that a ray with a unit direction meets. Walls are for the server to find.
pub(crate) fn find_aim(figures: impl Iterator<Item = Figure>, welcome: &Welcome, eye: Vec3, way: Vec3) -> Option<Aim> {
    let meet = |figure: Figure| {
        let (kind, tuning) = (welcome.kinds.get(usize::from(figure.kind_index))?, &welcome.tuning);
        let origin = eye - figure.pose.position;
        let distance_m = match kind.shape {
            Shape::Character => {
                let player =
                    Size { radius_m: tuning.radius_m as f32, height_m: tuning.height_in(figure.stance) as f32 };
                meet_capsule(origin, way, kind.size.unwrap_or(player))
            }
            Shape::Ball(radius_m) => meet_ball(origin, way, radius_m),
            Shape::Box(half_m) => {
                let back = figure.pose.rotation.inverse();
                meet_box(back * origin, back * way, half_m)
            }
            _ => None,
        };
        Some((distance_m?, figure))
    };
    let (_, first) = figures.filter_map(meet).min_by(|a, b| a.0.total_cmp(&b.0))?;
    Some(Aim { entity: first.id, position: to_grid(first.pose.position.as_dvec3()) })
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
