//! What platforms do to a character: they carry it, lift it and push it aside, and never through anything else.

use glam::{DVec2, DVec3, Vec3};
use tickmesh_wire::Short;
use tickmesh_wire::input::VIEW_STEPS;
use tickmesh_wire::motion::{Motion, Ride, Stance, to_grid};

use crate::Surroundings;
use crate::body::{Body, on_grid};
use crate::platform::{MAX_PLATFORM_SPEED_M_S, TIME_STEPS};
use crate::scenery::{Obstacle, Source};

/// The furthest behind the present that a player's platforms can be.
pub const MAX_PLATFORM_LAG_S: f64 = 2.0;
/// Feet this little above a deck are on it.
const CONTACT_M: f64 = 0.003;
/// Enough for the fastest platform and the thinnest character, at the lowest tick rate.
const MAX_SUB_STEPS: u32 = 256;

/// Puts a rider where its platform has it at the time of `surroundings`, through whatever lies between.
#[inline]
pub fn carry_to(surroundings: &Surroundings, motion: &mut Motion) {
    if let Some(ride) = motion.ride {
        match surroundings.platform(ride.platform) {
            Some(placement) => motion.set_position_m(placement.to_world(ride.position_m())),
            None => motion.ride = None,
        }
    }
}

/// The other way: takes a rider's position as its new place on the platform, if it has left the old one.
fn anchor(surroundings: &Surroundings, motion: &mut Motion) {
    if let Some(ride) = motion.ride {
        board(surroundings, motion, ride.platform);
    }
}

fn board(surroundings: &Surroundings, motion: &mut Motion, platform: u16) {
    let Some(placement) = surroundings.platform(platform) else { return };
    // One who stands still keeps its exact place, since rounding there and back would let it creep.
    let is_in_place = |ride: Ride| to_grid(placement.to_world(ride.position_m())) == motion.position;
    if !motion.ride.is_some_and(|ride| ride.platform == platform && is_in_place(ride)) {
        motion.ride = Some(Ride::new(platform, to_grid(placement.to_local(motion.position_m()))));
    }
}

/// The time of a character's last input, unless that is too long ago to tell.
fn last_time(surroundings: &Surroundings, motion: &Motion) -> u64 {
    // Twice the lag, so that no two times which a client may name are too far apart to be swept.
    let longest = (2.0 * MAX_PLATFORM_LAG_S * f64::from(surroundings.rate.hz()) * VIEW_STEPS) as u64;
    let last = motion.platform_time.map(|time| time.nearest(surroundings.time));
    last.filter(|last| last.abs_diff(surroundings.time) <= longest).unwrap_or(surroundings.time)
}

/// As [`carry_to`], but never to a time before that of its last input.
pub fn carry_forward_to(surroundings: &Surroundings, motion: &mut Motion) {
    carry_to(&at(surroundings, surroundings.time.max(last_time(surroundings, motion))), motion);
}

/// Moves the platforms from the time of a character's last input to that of `surroundings`, and it with them. Its time
/// never goes back, so it returns the later of the two.
pub(super) fn carry(surroundings: &Surroundings, motion: &mut Motion) -> u64 {
    if surroundings.platforms().is_empty() {
        motion.ride = None;
        return surroundings.time;
    }
    let mut from = last_time(surroundings, motion);
    let end = from.max(surroundings.time);
    motion.platform_time = Some(Short(end as u16));
    carry_to(&at(surroundings, from), motion);
    while from < end {
        let to = end.min(from + TIME_STEPS);
        sweep(surroundings, motion, from, to);
        from = to;
    }
    end
}

fn at<'a>(surroundings: &Surroundings<'a>, time: u64) -> Surroundings<'a> {
    Surroundings { time, ..*surroundings }
}

/// At most a tick, in sub-steps so short that nothing can pass through the character.
fn sweep(surroundings: &Surroundings, motion: &mut Motion, from: u64, to: u64) {
    let (tuning, feet) = (surroundings.tuning, motion.position_m());
    let (before, after) = (at(surroundings, from), at(surroundings, to));
    let reach_m = tuning.radius_m as f32 + 4.0 * MAX_PLATFORM_SPEED_M_S * surroundings.rate.seconds() as f32;
    let bounds = (feet.as_vec3() - reach_m, feet.as_vec3() + reach_m + Vec3::Y * tuning.height_m as f32);
    let (mut farthest_m, mut may_be_pushed) = (0.0, false);
    for obstacle in after.obstacles(bounds) {
        let Source::Platform(index) = obstacle.source else { continue };
        let Some(earlier) = before.platform(index).filter(|earlier| *earlier != obstacle.placement) else { continue };
        farthest_m = obstacle.placement.to_world(earlier.to_local(feet)).distance(feet).max(farthest_m);
        may_be_pushed |= motion.ride.is_none_or(|ride| ride.platform != index);
    }
    let steps = ((farthest_m / Body::stride_m(tuning)) as u32 + 1).min(MAX_SUB_STEPS);
    for step in 1..=u64::from(steps) {
        let now = at(surroundings, from + (to - from) * step / u64::from(steps));
        follow(&now, motion);
        if may_be_pushed {
            give_way(&now, motion);
        }
    }
}

/// A rider goes with its platform as far as all else lets it. A closed border would scrape it off, and does not count.
fn follow(surroundings: &Surroundings, motion: &mut Motion) {
    let Some(ride) = motion.ride else { return };
    let Some(placement) = surroundings.platform(ride.platform) else { return };
    let (from, to) = (motion.position_m(), on_grid(placement.to_world(ride.position_m())));
    if from == to {
        return;
    }
    let is_other = |obstacle: &Obstacle| obstacle.source != Source::Platform(ride.platform);
    let body = Body::gather_some(surroundings, from, from.distance(to), is_other);
    if let Some(place) = body.place(from, to, false, &mut DVec2::default()) {
        motion.set_position_m(place.feet);
    }
    anchor(surroundings, motion);
}

/// A platform that has come against a character pushes it, if there is room. If there is none, it passes through.
fn give_way(surroundings: &Surroundings, motion: &mut Motion) {
    let feet = motion.position_m();
    if let Some(place) = Body::gather_unyielding(surroundings, feet).place(feet, feet, false, &mut DVec2::default()) {
        motion.set_position_m(place.feet);
        anchor(surroundings, motion);
    }
}

/// Boards or leaves a platform, after the character has moved.
pub(super) fn settle(surroundings: &Surroundings, motion: &mut Motion, was_grounded: bool) {
    if surroundings.platforms().is_empty() {
        return;
    }
    match platform_under(surroundings, motion) {
        Some(platform) => {
            let has_landed = motion.ride.is_none() && !was_grounded;
            board(surroundings, motion, platform);
            carry_to(surroundings, motion);
            if let Some(ride) = motion.ride.filter(|_| has_landed) {
                motion.set_velocity_m_s(motion.velocity_m_s() - velocity_m_s(surroundings, ride).with_y(0.0));
            }
        }
        None => leave(surroundings, motion),
    }
}

fn platform_under(surroundings: &Surroundings, motion: &Motion) -> Option<u16> {
    let (feet, tuning) = (motion.position_m(), surroundings.tuning);
    let ridden = motion.ride.map(|ride| ride.platform);
    if matches!(motion.stance, Stance::Swimming | Stance::Climbing) {
        return None;
    } else if !motion.grounded {
        return ridden.filter(|&platform| is_over(surroundings, platform, feet));
    }
    let reach_m = (tuning.radius_m + tuning.step_height_m) as f32;
    let near = surroundings.obstacles((feet.as_vec3() - reach_m, feet.as_vec3() + reach_m));
    let decks = near.iter().filter_map(|obstacle| {
        let Source::Platform(index) = obstacle.source else { return None };
        (Body::ground_on(surroundings, obstacle, feet)? >= feet.y - CONTACT_M).then_some(index)
    });
    decks.min_by_key(|&index| Some(index) != ridden)
}

fn is_over(surroundings: &Surroundings, platform: u16, feet: DVec3) -> bool {
    let Some(placement) = surroundings.platform(platform) else { return false };
    let (min, max) = surroundings.platforms()[usize::from(platform)].hull().bounds();
    let (point, margin) = (placement.to_local(feet).as_vec3(), surroundings.tuning.radius_m as f32);
    point.cmpge(min - margin).all() && point.cmple((max + margin).with_y(f32::MAX)).all()
}

/// One who leaves through the air keeps the platform's velocity.
fn leave(surroundings: &Surroundings, motion: &mut Motion) {
    if let Some(ride) = motion.ride.take().filter(|_| !motion.grounded) {
        motion.set_velocity_m_s(motion.velocity_m_s() + velocity_m_s(surroundings, ride));
    }
}

/// Of a place on a platform.
fn velocity_m_s(surroundings: &Surroundings, ride: Ride) -> DVec3 {
    let earlier = at(surroundings, surroundings.time.saturating_sub(TIME_STEPS));
    let (Some(before), Some(now)) = (earlier.platform(ride.platform), surroundings.platform(ride.platform)) else {
        return DVec3::ZERO;
    };
    (now.to_world(ride.position_m()) - before.to_world(ride.position_m())) / surroundings.rate.seconds()
}
