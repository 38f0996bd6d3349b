//! A coarse way, as straight legs between a few points in time.

use std::f32::consts::{PI, TAU};

use glam::{Quat, Vec3};
use tickmesh_wire::motion::Angles;

use super::Lens;
use crate::Pose;

/// An entity whose next point is late goes on along its last leg for this long, and then waits.
const MAX_EXTRAPOLATION_S: f32 = 0.25;
/// How long it takes to face along a new leg.
const TURN_S: f32 = 0.15;
/// The rounding of a shorter leg's ends would decide where it faces.
const SHORTEST_HEADING_M: f32 = 0.4;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Vertex {
    pub(crate) tick: f64,
    /// On the platform, if there is one.
    pub(crate) point: Vec3,
    pub(crate) platform: Option<u16>,
    /// Where it faces on the leg that ends here.
    pub(crate) yaw: f32,
    /// Whether it got here without passing the places between.
    pub(crate) is_jump: bool,
}

/// In order of time.
#[derive(Debug, Default, Clone)]
pub(crate) struct Trail(Vec<Vertex>);

impl Trail {
    pub(crate) fn last(&self) -> Option<&Vertex> {
        self.0.last()
    }

    pub(crate) fn has_begun(&self, tick: f64) -> bool {
        self.0.first().is_some_and(|first| first.tick <= tick)
    }

    /// Adds a point, unless it is no later than the last.
    pub(crate) fn push(&mut self, vertex: Vertex) {
        if self.last().is_none_or(|last| last.tick < vertex.tick) {
            self.0.push(vertex);
        }
    }

    /// Adds what another has after this one's end.
    pub(crate) fn extend(&mut self, other: &Self) {
        for vertex in &other.0 {
            self.push(*vertex);
        }
    }

    /// The yaw of a leg from its end to a point.
    pub(crate) fn yaw_towards(&self, point: Vec3) -> f32 {
        match self.last() {
            Some(last) if last.point.distance(point) < SHORTEST_HEADING_M => last.yaw,
            Some(last) => Angles::facing(point - last.point).radians()[0],
            None => 0.0,
        }
    }

    /// Keeps the leg that a tick is on, and those after it.
    pub(crate) fn forget_before(&mut self, tick: f64) {
        let passed = self.0.iter().take_while(|vertex| vertex.tick <= tick).count();
        self.0.drain(..passed.min(self.0.len().saturating_sub(1)).saturating_sub(1));
    }

    pub(crate) fn forget_from(&mut self, tick: f64) {
        self.0.retain(|vertex| vertex.tick < tick);
    }

    /// The centre and radius of a ball that has all its poses. A rider can be carried anywhere.
    pub(crate) fn ball(&self, lens: &Lens) -> (Vec3, f32) {
        let (Some(last), false) = (self.last(), self.0.iter().any(|vertex| vertex.platform.is_some())) else {
            return (Vec3::ZERO, f32::INFINITY);
        };
        let end = self.pose_at(last.tick + f64::from(lens.rate.hz()), lens).map_or(last.point, |pose| pose.position);
        let (min, max) = self.0.iter().fold((end, end), |(min, max), it| (min.min(it.point), max.max(it.point)));
        (min.midpoint(max), min.distance(max) / 2.0)
    }

    /// Before its first point, that point stands in.
    #[inline]
    pub(crate) fn pose_at(&self, tick: f64, lens: &Lens) -> Option<Pose> {
        let next = self.0.iter().position(|vertex| vertex.tick > tick).or(self.0.len().checked_sub(1))?;
        let (from, to) = (&self.0[next.saturating_sub(1)], &self.0[next]);
        let (start, end) = (lens.place(from.platform, from.point), lens.place(to.platform, to.point));
        let tick_s = lens.rate.seconds() as f32;
        let (span_s, gone_s) = ((to.tick - from.tick) as f32 * tick_s, (tick - from.tick) as f32 * tick_s);
        if to.is_jump || next == 0 {
            let (position, yaw) = if tick < to.tick { (start, from.yaw) } else { (end, to.yaw) };
            return Some(Pose { position, rotation: Quat::from_rotation_y(yaw), velocity: Vec3::ZERO });
        }
        let (velocity, moved_s) = ((end - start) / span_s, gone_s.min(span_s + MAX_EXTRAPOLATION_S));
        let mut yaw = to.yaw;
        if gone_s < TURN_S {
            yaw -= ((to.yaw - from.yaw + PI).rem_euclid(TAU) - PI) * (1.0 - gone_s / TURN_S);
        }
        Some(Pose {
            position: start + velocity * moved_s,
            rotation: Quat::from_rotation_y(yaw),
            velocity: if moved_s < gone_s { Vec3::ZERO } else { velocity },
        })
    }
}
