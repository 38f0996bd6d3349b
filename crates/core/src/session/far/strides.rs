//! Fits an entity's way between two editions with as few turns as keep it within a tolerance.

use std::f32::consts::{PI, TAU};

use glam::{IVec3, Vec3};
use tickmesh_wire::Tick;
use tickmesh_wire::crowd::{End, Knee, MAX_KNEES, SHARES, Stride, to_grid, to_metres};
use tickmesh_wire::entity::Transform;
use tickmesh_wire::motion::Angles;

use crate::frame::Track;

/// One that faces within this many radians of the way that it moves is drawn facing that way.
const HEADING_TOLERANCE: f32 = 0.5;
/// Over a shorter stride, the rounding of its ends would turn it.
const SHORTEST_HEADING_M: f32 = 1.0;
/// So that a page of very fast entities still fits a packet.
const MAX_OFFSET: IVec3 = IVec3::splat(63);

/// Where an entity's last stride ended.
#[derive(Debug, Clone, Copy)]
pub(super) struct Anchor {
    pub(super) tick: Tick,
    pub(super) point: IVec3,
    pub(super) warp: u8,
    pub(super) platform: Option<u16>,
}

/// The stride that ends in `latest` at a tick. It has turns only if it starts from an anchor.
pub(super) fn fit(track: &Track, latest: &Transform, tick: Tick, from: Option<Anchor>, tolerance_m: f32) -> Stride {
    let yaw = latest.angles().radians()[0];
    let end = to_grid(latest.position_m());
    let mut stride = Stride { end: End::At(end), knees: Vec::new(), is_jump: false, yaw: Some(Stride::round_yaw(yaw)) };
    let Some(from) = from else { return stride };
    stride.is_jump = from.warp != latest.warp;
    if stride.is_jump || from.platform != latest.platform() || tick - from.tick < 2 {
        return stride;
    }
    stride.knees = find_knees(track, from, end, tick - from.tick, tolerance_m);
    let heading = Angles::facing(latest.velocity_m_s()).radians()[0];
    let has_moved = !stride.knees.is_empty() || to_metres(end - from.point).length() >= SHORTEST_HEADING_M;
    if has_moved && latest.is_moving() && ((heading - yaw + PI).rem_euclid(TAU) - PI).abs() < HEADING_TOLERANCE {
        stride.yaw = None;
    }
    stride
}

/// Puts a knee wherever the way so far is worst.
fn find_knees(track: &Track, from: Anchor, end: IVec3, span: i64, tolerance_m: f32) -> Vec<Knee> {
    let (start_m, end_m) = (to_metres(from.point), to_metres(end));
    let mut knees = Vec::<Knee>::new();
    if track.latest().is_none_or(|latest| latest.tick <= from.tick) {
        return knees;
    }
    // How far from the straight way it truly was, and at which tick of the stride.
    let offsets: [(Vec3, i64); SHARES as usize - 1] = std::array::from_fn(|index| {
        let straight = Knee { share: index as u8 + 1, offset: IVec3::ZERO };
        let (ticks, straight_m) = (straight.ticks(span), straight.position_m(start_m, end_m, span));
        let state = track.transform_at(from.tick + ticks).filter(|it| it.platform() == from.platform);
        (state.filter(|_| (1..span).contains(&ticks)).map_or(Vec3::ZERO, |it| it.position_m() - straight_m), ticks)
    });
    while knees.len() < MAX_KNEES {
        let errors = offsets.iter().map(|&(offset, ticks)| offset.distance_squared(offset_at(&knees, ticks, span)));
        let (error, share) = errors.zip(1..).fold((0.0, 0), |worst, one| if one.0 > worst.0 { one } else { worst });
        let Err(at) = knees.binary_search_by_key(&share, |knee| knee.share) else { break };
        if error <= tolerance_m * tolerance_m {
            break;
        }
        let offset = to_grid(offsets[usize::from(share) - 1].0).clamp(-MAX_OFFSET, MAX_OFFSET);
        knees.insert(at, Knee { share, offset });
    }
    knees
}

/// How far from the straight way some knees have it, so many ticks into its stride.
fn offset_at(knees: &[Knee], ticks: i64, span: i64) -> Vec3 {
    let mut before = (0, Vec3::ZERO);
    for after in knees.iter().map(|knee| (knee.ticks(span), to_metres(knee.offset))).chain([(span, Vec3::ZERO)]) {
        if ticks <= after.0 {
            return before.1.lerp(after.1, (ticks - before.0) as f32 / (after.0 - before.0).max(1) as f32);
        }
        before = after;
    }
    Vec3::ZERO
}
