//! A human figure, in each stance.

use macroquad::color::Color;
use tickmesh_client::{Quat, Stance};

use crate::figures::{DARK, PALE};
use crate::paint::Brush;

/// How the joints are bent, in radians. A positive angle swings a limb forward.
#[derive(Clone, Copy)]
pub struct Posture {
    pub hips_m: f32,
    pub lean: f32,
    pub thighs: f32,
    pub knees: f32,
    pub arms: f32,
    /// How far the limbs have swung to either side of those angles.
    pub stride: f32,
    /// Of the head and the gun.
    pub pitch: f32,
}

impl Posture {
    pub const UPRIGHT: Self =
        Self { hips_m: 0.8, lean: 0.0, thighs: 0.0, knees: 0.0, arms: 0.0, stride: 0.0, pitch: 0.0 };
    pub const MOUNTED: Self = Self { hips_m: 1.2, thighs: 1.1, knees: -1.1, arms: 0.9, ..Self::UPRIGHT };

    pub fn of(stance: Stance) -> Self {
        match stance {
            Stance::Crouching => Self { hips_m: 0.3, lean: 0.6, thighs: 1.4, knees: -2.4, ..Self::UPRIGHT },
            Stance::Swimming => Self { hips_m: 1.05, lean: 1.2, thighs: -1.3, arms: 2.6, ..Self::UPRIGHT },
            Stance::Climbing => Self { thighs: 0.9, knees: -1.0, arms: 2.6, ..Self::UPRIGHT },
            _ => Self::UPRIGHT,
        }
    }
}

/// Modelled 1.8 m tall, and scaled to the world's characters.
pub fn draw(feet: Brush, height_m: f32, posture: Posture, shirt: Color) {
    let Posture { hips_m, lean, thighs, knees, arms, stride, pitch } = posture;
    let scale = |size: [f32; 3]| size.map(|metres| metres * height_m / 1.8);
    let joint = |parent: Brush, at, turn| parent.joint(scale(at), Quat::from_rotation_x(turn));
    let part = |joint: Brush, centre, half, color| joint.block(scale(centre), scale(half), color);
    for side in [-1.0, 1.0] {
        let hip = joint(feet, [side * 0.12, hips_m, 0.0], thighs + side * stride);
        for bone in [hip, joint(hip, [0.0, -0.4, 0.0], knees)] {
            part(bone, [0.0, -0.2, 0.0], [0.1, 0.2, 0.11], DARK);
        }
    }
    let waist = joint(feet, [0.0, hips_m, 0.0], -lean);
    part(waist, [0.0, 0.32, 0.0], [0.24, 0.32, 0.14], shirt);
    part(waist, [0.0, 0.36, 0.2], [0.16, 0.2, 0.07], PALE);
    part(joint(waist, [-0.32, 0.58, 0.0], arms + stride), [0.0, -0.26, 0.0], [0.07, 0.3, 0.08], shirt);
    let shoulder = joint(waist, [0.32, 0.56, 0.0], lean + pitch);
    part(shoulder, [0.0, 0.0, -0.2], [0.07, 0.07, 0.28], shirt);
    part(shoulder, [0.0, 0.06, -0.6], [0.04, 0.06, 0.2], DARK);
    let head = joint(waist, [0.0, 0.82, 0.0], lean + pitch);
    part(head, [0.0; 3], [0.16; 3], PALE);
    part(head, [0.0, 0.02, -0.11], [0.165, 0.05, 0.06], DARK);
}
