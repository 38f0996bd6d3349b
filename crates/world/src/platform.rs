//! Lifts, ferries and turning decks. A platform's pose is a pure function of the time and of its course.

use std::f64::consts::TAU;

use glam::{DVec3, Vec3};
use serde::{Deserialize, Serialize};
use tickmesh_wire::TickRate;
use tickmesh_wire::course::{Berth, Course};
use tickmesh_wire::input::VIEW_STEPS;
use tickmesh_wire::motion::{STEPS_PER_M, to_grid};

use crate::body::on_grid;
use crate::{Hull, Placement};

/// No point of a platform moves faster, on average over a leg.
pub const MAX_PLATFORM_SPEED_M_S: f32 = 30.0;
/// Steps of time in a tick.
pub(crate) const TIME_STEPS: u64 = VIEW_STEPS as u64;

/// A place on a platform's path.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stop {
    /// Where the platform's own origin is. That of a box is the middle of its top.
    pub position: Vec3,
    /// The way that it faces there, in radians.
    pub yaw: f32,
    /// How long it rests there.
    pub wait_s: f32,
}

/// The way from one stop to the next, after the wait at the first.
#[derive(Debug, Clone, Copy, PartialEq)]
struct Passage {
    from: Stop,
    to: Stop,
    leaves_s: f64,
    arrives_s: f64,
}

/// Something solid that moves, and carries what stands on it.
#[derive(Debug, Clone, PartialEq)]
pub struct Platform {
    name: String,
    hull: Hull,
    stops: Vec<Stop>,
    passages: Vec<Passage>,
    pace: Pace,
    /// All that it can touch on its path.
    sweep: (Vec3, Vec3),
}

impl Platform {
    /// `route` is the stops in the order of one round, of which no two in a row are alike.
    pub(crate) fn new(name: String, hull: Hull, stops: Vec<Stop>, route: &[Stop], pace: Pace) -> Self {
        let mut passages = Vec::new();
        let mut time_s = 0.0;
        for (&from, &to) in route.iter().zip(route.iter().cycle().skip(1)).filter(|_| route.len() > 1) {
            let swing_m = (to.yaw - from.yaw).abs() * hull.radius_m();
            let leaves_s = time_s + f64::from(from.wait_s);
            time_s = leaves_s + f64::from(from.position.distance(to.position).max(swing_m) / pace.speed_m_s);
            passages.push(Passage { from, to, leaves_s, arrives_s: time_s });
        }
        let each = stops.iter().map(|stop| hull.bounds_at(stop.position));
        let sweep = each.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).expect("a platform has a stop");
        Self { name, hull, stops, passages, pace, sweep }
    }

    /// Unique on its map.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its shape.
    pub fn hull(&self) -> &Hull {
        &self.hull
    }

    /// Its path. One that has a single stop waits there until the rules drive it.
    pub fn stops(&self) -> &[Stop] {
        &self.stops
    }

    /// As [`Self::new`] took it.
    pub(crate) fn route(&self) -> Vec<Stop> {
        self.passages.iter().map(|passage| passage.from).collect()
    }

    pub(crate) fn pace(&self) -> Pace {
        self.pace
    }

    fn turns_per_s(&self) -> f64 {
        f64::from(self.pace.turn_deg_s) / 360.0
    }

    pub(crate) fn sweep(&self) -> (Vec3, Vec3) {
        self.sweep
    }

    /// All that its poses follow from, beside its hull.
    pub(crate) fn numbers(&self) -> impl Iterator<Item = f64> {
        let stop = |it: Stop| [it.position.x, it.position.y, it.position.z, it.yaw].map(f64::from);
        let passages =
            self.passages.iter().flat_map(move |it| stop(it.to).into_iter().chain([it.leaves_s, it.arrives_s]));
        stop(self.stops[0]).into_iter().chain([self.turns_per_s()]).chain(passages)
    }

    /// Its pose at a world time, in steps of 1/32 tick.
    pub(crate) fn placement(&self, course: Option<&Course>, time: u64, rate: TickRate) -> Placement {
        let (position, mut yaw) = self.unturned(course, time, rate);
        if self.pace.turn_deg_s != 0.0 {
            yaw += (TAU * phase(time, 1.0 / self.turns_per_s().abs(), rate)).copysign(self.turns_per_s());
        }
        Placement::new(on_grid(position), yaw)
    }

    /// Where its path or course has it, without its own steady turn.
    pub(crate) fn berth(&self, course: Option<&Course>, time: u64, rate: TickRate) -> Berth {
        let (position, yaw) = self.unturned(course, time, rate);
        Berth { position: to_grid(position), yaw: (yaw / TAU * 65_536.0).round() as i32 }
    }

    fn unturned(&self, course: Option<&Course>, time: u64, rate: TickRate) -> (DVec3, f64) {
        if let Some(pose) = course.and_then(|course| follow(course, time)) {
            return pose;
        }
        let Some(last) = self.passages.last() else {
            return (self.stops[0].position.as_dvec3(), self.stops[0].yaw.into());
        };
        let time_s = last.arrives_s * phase(time, last.arrives_s, rate);
        let index = self.passages.partition_point(|it| it.arrives_s < time_s);
        let Passage { from, to, leaves_s, arrives_s } = *self.passages.get(index).unwrap_or(last);
        let share = ease(((time_s - leaves_s) / (arrives_s - leaves_s)).max(0.0), from.wait_s > 0.0, to.wait_s > 0.0);
        let yaw = f64::from(from.yaw) + f64::from(to.yaw - from.yaw) * share;
        (from.position.as_dvec3().lerp(to.position.as_dvec3(), share), yaw)
    }
}

/// How fast a platform goes.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pace {
    pub(crate) speed_m_s: f32,
    pub(crate) turn_deg_s: f32,
}

/// How far a round has come, from 0 to 1. The remainder is of integers, since the time is large.
fn phase(time: u64, period_s: f64, rate: TickRate) -> f64 {
    let period = ((period_s * f64::from(rate.hz()) * VIEW_STEPS + 0.5) as u64).max(1);
    (time % period) as f64 / period as f64
}

/// A cubic that starts and ends gently where the platform rests, and otherwise keeps its pace.
fn ease(share: f64, starts_at_rest: bool, ends_at_rest: bool) -> f64 {
    let rest = 1.0 - share;
    let lag = if starts_at_rest { share * rest * rest } else { 0.0 };
    let lead = if ends_at_rest { share * share * rest } else { 0.0 };
    share - lag + lead
}

fn follow(course: &Course, time: u64) -> Option<(DVec3, f64)> {
    let leg = course.legs.iter().rfind(|leg| leg.start.0 <= time / TIME_STEPS).or(course.legs.first())?;
    let elapsed = time.saturating_sub(leg.start.0.saturating_mul(TIME_STEPS));
    let share = (elapsed as f64 / (f64::from(leg.ticks.max(1)) * VIEW_STEPS)).min(1.0);
    let position = leg.from.position.as_dvec3().lerp(leg.to.position.as_dvec3(), share) / STEPS_PER_M;
    let yaw = f64::from(leg.from.yaw) + (f64::from(leg.to.yaw) - f64::from(leg.from.yaw)) * share;
    Some((position, yaw * (TAU / 65_536.0)))
}
