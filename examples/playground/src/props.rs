//! Platforms, ladders, water, solids and projectiles.

use macroquad::prelude::{Color, draw_rectangle, screen_height, screen_width};
use tickmesh_client::{Client, Entity, Map, Quat, Vec3, World};

use crate::camera::Camera;
use crate::paint::{Brush, lit};

const WOOD: Color = Color::from_hex(0xc08a4e);
const LADDER: Color = Color::from_hex(0x6e4a26);
const WATER: Color = Color::new(0.16, 0.47, 0.75, 0.6);
const ICE: Color = Color::new(0.7, 0.92, 1.0, 0.75);
const FLAME: Color = Color::from_hex(0xff7a1a);
const RUNG_SPACING_M: f32 = 0.35;
/// A projectile's tail is as long as its flight in this time.
const TAIL_S: f32 = 0.08;

/// The SDK places them at the moment that is drawn, with their riders.
pub fn draw_platforms(client: &Client) {
    for (platform, placement) in client.platforms() {
        Brush(placement.position(), placement.rotation()).solid(platform.hull().triangles(), |it| lit(WOOD, it));
    }
}

/// A ladder is only a box in the air, so its rungs go on the side that is nearest to a wall.
pub fn draw_ladders(map: &Map, camera: &Camera) {
    for ladder in &map.ladders {
        let (centre, half) = (ladder.min.midpoint(ladder.max), (ladder.max - ladder.min) / 2.0);
        if !camera.may_see(centre, half.length()) {
            continue;
        }
        let gap_m = |&side: &Vec3| map.level.cast_ray(centre, side, half.length()).unwrap_or(f32::MAX);
        let sides = [Vec3::X, Vec3::Z, Vec3::NEG_X, Vec3::NEG_Z].into_iter();
        let side = sides.min_by(|a, b| gap_m(a).total_cmp(&gap_m(b))).expect("there are four");
        let (foot, across) = (centre.with_y(ladder.min.y) + side * (half - 0.06), side.cross(Vec3::Y) * half);
        for rail in [-across, across] {
            Brush::at(foot + rail).beam(Vec3::ZERO, Vec3::Y * 2.0 * half.y, 0.04, LADDER);
        }
        for rung in 1..=(2.0 * half.y / RUNG_SPACING_M) as u32 {
            Brush::at(foot + Vec3::Y * RUNG_SPACING_M * rung as f32).beam(-across, across, 0.025, LADDER);
        }
    }
}

pub fn draw_water(map: &Map) {
    for water in &map.water {
        let (a, c) = (water.min.with_y(water.max.y), water.max);
        let (b, d) = (a.with_z(c.z), c.with_z(a.z));
        Brush::at(Vec3::ZERO).solid([[a, b, c], [a, c, d]].into_iter(), |_| WATER);
    }
}

/// Tints the screen while the camera is under water.
pub fn draw_tint(map: &Map, camera: &Camera) {
    if map.water.iter().any(|water| water.contains(camera.position.as_dvec3())) {
        draw_rectangle(0.0, 0.0, screen_width(), screen_height(), WATER);
    }
}

/// With the shape that the prediction collides with. frontier's only solid is ice.
pub fn draw_solid(entity: &Entity, world: &World) {
    if let Some(hull) = entity.kind.solid.as_ref().and_then(|solid| world.hull(solid)) {
        Brush(entity.pose.position, entity.pose.rotation).solid(hull.triangles(), |normal| lit(ICE, normal));
    }
}

/// The player's own are among them before the server knows of them.
pub fn draw_projectiles(client: &Client, time_s: f32) {
    for pose in client.projectiles().map(|projectile| projectile.pose) {
        let spin = pose.rotation * Quat::from_rotation_z(time_s * 12.0);
        Brush(pose.position, spin).beam(Vec3::ZERO, Vec3::Z * 0.05, 0.2, FLAME);
        Brush::at(pose.position).beam(Vec3::ZERO, -pose.velocity * TAIL_S, 0.08, FLAME.with_alpha(0.5));
    }
}
