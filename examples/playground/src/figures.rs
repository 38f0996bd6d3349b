//! What each kind of entity looks like.

use std::f32::consts::{FRAC_PI_2, FRAC_PI_4};

use macroquad::color::{Color, hsl_to_rgb};
use tickmesh_client::{Angles, Entity, Quat, Shape, Size, Stance, Surroundings, Vec3};
use tickmesh_frontier::{CHEST, CRATE, CREATURE, HEALTH, PICKUP, PLAYER, RIPE, SHIP, SKIFF, VENDOR, WARDEN};

use crate::paint::Brush;
use crate::person::{self, Posture};

pub const DARK: Color = Color::from_hex(0x2f3947);
pub const PALE: Color = Color::from_hex(0xf0ead8);

/// The middle of an entity's hit box, from its position, and the box's half extents.
pub fn bounds(entity: &Entity, surroundings: &Surroundings) -> (Vec3, Vec3) {
    let Size { radius_m, height_m } = entity.kind.size_in(surroundings.tuning, entity.stance);
    let half_height_m = height_m / 2.0;
    match entity.kind.shape {
        Shape::Character => (Vec3::Y * half_height_m, Vec3::new(radius_m, half_height_m, radius_m)),
        Shape::Box(half) => (Vec3::ZERO, half),
        Shape::Ball(radius_m) => (Vec3::ZERO, Vec3::splat(radius_m)),
        _ => (Vec3::ZERO, Vec3::splat(0.2)),
    }
}

pub fn draw(entity: &Entity, surroundings: &Surroundings, time_s: f32, is_mounted: bool) {
    let (pose, (centre, half)) = (entity.pose, bounds(entity, surroundings));
    let [yaw, pitch, _] = Angles::from_quat(pose.rotation).radians();
    let (body, mut upright) = (Brush(pose.position, pose.rotation), Brush(pose.position, Quat::from_rotation_y(yaw)));
    if entity.get(HEALTH) == Some(0) {
        upright = upright.joint([0.0, 0.25, 0.0], Quat::from_rotation_z(FRAC_PI_2));
    }
    let travel = if entity.stance == Stance::Climbing { pose.velocity } else { pose.velocity.with_y(0.0) };
    let stride = (time_s * 10.0 + (entity.id.0 % 7) as f32).sin() * (travel.length() / 7.0).min(0.9);
    match entity.kind_name() {
        kind if kind == PLAYER.0 => {
            let hue = (entity.id.0 % 1_000) as f32 * 0.618 % 1.0;
            let mut posture = Posture { stride, pitch, ..Posture::of(entity.stance) };
            if is_mounted {
                creature(upright, stride);
                posture = Posture { pitch, ..Posture::MOUNTED };
            }
            person::draw(upright, surroundings.tuning.height_m as f32, posture, hsl_to_rgb(hue, 0.7, 0.56));
        }
        kind if kind == CREATURE.0 => creature(upright, stride),
        kind if kind == VENDOR.0 => person::draw(upright, 1.8, Posture::UPRIGHT, Color::from_hex(0xd9a441)),
        kind if kind == WARDEN.0 => person::draw(upright, 2.0, Posture::UPRIGHT, DARK),
        kind if kind == CHEST.0 => upright.block([0.0, 0.3, 0.0], [0.5, 0.3, 0.3], Color::from_hex(0x6e4a26)),
        kind if kind == SHIP.0 => ship(body, Color::from_hex(0xe0563f)),
        kind if kind == SKIFF.0 => ship(body, Color::from_hex(0x3f8fe0)),
        kind if kind == CRATE.0 => {
            body.block(centre, half - 0.02, Color::from_hex(0xcf9a55));
            body.cage(centre, half - 0.04, 0.04, Color::from_hex(0x6e4a26));
        }
        kind if kind == PICKUP.0 => {
            let (size_m, color) = if entity.get(RIPE) == Some(true) { (0.2, 0xc6ff5e) } else { (0.07, 0x4c6b3a) };
            let spin = Quat::from_rotation_y(time_s * 2.0) * Quat::from_rotation_x(FRAC_PI_4);
            body.joint([0.0, (time_s * 3.0).sin() * 0.08, 0.0], spin).block(
                centre,
                [size_m; 3],
                Color::from_hex(color),
            );
        }
        _ if entity.kind.size.is_some() => wolf(upright, half, stride),
        _ => body.block(centre, half, PALE),
    }
}

fn creature(feet: Brush, stride: f32) {
    let fur = Color::from_hex(0xa9744f);
    for (x, z) in [(-0.17, -0.35), (0.17, -0.35), (-0.17, 0.35), (0.17, 0.35)] {
        let hip = feet.joint([x, 0.7, z], Quat::from_rotation_x(stride * f32::signum(x * z)));
        hip.block([0.0, -0.35, 0.0], [0.06, 0.35, 0.06], DARK);
    }
    feet.block([0.0, 0.9, 0.0], [0.26, 0.24, 0.48], fur);
    feet.block([0.0, 1.3, -0.38], [0.1, 0.25, 0.1], fur);
    feet.block([0.0, 1.55, -0.5], [0.13, 0.12, 0.24], fur);
    for x in [-0.1, 0.1] {
        feet.block([x, 1.76, -0.34], [0.025, 0.1, 0.025], PALE);
    }
}

/// Modelled in half extents of its hit box, so that it suits a creature of any size.
fn wolf(feet: Brush, half: Vec3, stride: f32) {
    let fur = Color::from_hex(0x7d838c);
    let scale = |size: [f32; 3]| (Vec3::from(size) * half).to_array();
    for (x, z) in [(-0.35, -0.65), (0.35, -0.65), (-0.35, 0.65), (0.35, 0.65)] {
        let hip = feet.joint(scale([x, 0.9, z]), Quat::from_rotation_x(stride * f32::signum(x * z)));
        hip.block(scale([0.0, -0.45, 0.0]), scale([0.13, 0.45, 0.13]), DARK);
    }
    feet.block(scale([0.0, 1.15, 0.0]), scale([0.5, 0.33, 0.9]), fur);
    feet.block(scale([0.0, 1.55, -0.9]), scale([0.36, 0.23, 0.33]), fur);
    feet.block(scale([0.0, 1.45, -1.4]), scale([0.17, 0.11, 0.2]), PALE);
    feet.block(scale([0.0, 1.3, 1.2]), scale([0.11, 0.09, 0.33]), DARK);
    for x in [-0.24, 0.24] {
        feet.block(scale([x, 1.89, -0.75]), scale([0.09, 0.11, 0.06]), DARK);
    }
}

fn ship(hull: Brush, paint: Color) {
    hull.block([0.0, -0.12, 0.1], [0.45, 0.28, 1.0], PALE);
    hull.block([0.0, -0.16, -1.05], [0.3, 0.18, 0.25], paint);
    hull.block([0.0, 0.3, -0.2], [0.3, 0.16, 0.42], Color::from_hex(0x35506b));
    hull.block([0.0, -0.15, 0.35], [1.0, 0.04, 0.45], paint);
    hull.block([0.0, 0.4, 0.85], [0.04, 0.26, 0.22], paint);
    for x in [-0.9, 0.9] {
        hull.block([x, -0.3, 0.4], [0.14, 0.2, 0.7], DARK);
    }
}
