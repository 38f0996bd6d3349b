//! Ships that a client flies: which moves are legal, and a way of steering that makes no others.

use glam::{DVec3, IVec3, Vec3};
use rapier3d::parry::query::{PointQuery, Ray, RayCast};
use rapier3d::parry::shape::Triangle;
use tickmesh_wire::motion::{Angles, Motion, STEPS_PER_M, to_grid};
use tickmesh_wire::snapshot::FlightLimits;

use crate::{Door, Surroundings};

/// Covers rounding to the grid, at both ends of two segments.
const ROUNDING_M: f64 = 4.0 / STEPS_PER_M;
/// Steering slides this much farther from the level than the check demands, so that rounding cannot stop it.
const MARGIN_M: f32 = 0.05;
/// A ship that starts too close to the level may stay within its band of this width, but never enter a nearer one.
/// A tolerance measured from where it is would let it creep in. Not round, so that no parked ship is on an edge.
const BAND_M: f64 = 0.0103;

/// Which limit a move broke.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Violation {
    /// It went too far for one tick.
    Speed,
    /// It gained velocity too fast.
    Acceleration,
    /// It went into the level, a closed door or a closed zone.
    Collision,
}

/// Moves a ship to where its pilot says that it is one tick later, if that is legal.
pub fn advance(
    surroundings: &Surroundings,
    limits: &FlightLimits,
    motion: &mut Motion,
    (position, angles): (IVec3, Angles),
) -> Result<(), Violation> {
    let seconds = surroundings.rate.seconds();
    let (from, to) = (motion.position_m(), position.as_dvec3() / STEPS_PER_M);
    let (way, last_way) = (to - from, motion.velocity_m_s() * seconds);
    if way.length() > f64::from(limits.speed_m_s) * seconds + ROUNDING_M || to_grid(to) != position {
        return Err(Violation::Speed);
    }
    // Stopping, or sliding along any wall, leaves a velocity within the ball whose diameter is the old velocity.
    let gained = way.distance(last_way / 2.0) - last_way.length() / 2.0;
    if gained > f64::from(limits.acceleration_m_s2) * seconds * seconds + ROUNDING_M {
        return Err(Violation::Acceleration);
    }
    let obstacles = Obstacles::gather(surroundings, from, way, limits.radius_m);
    let radius_m = f64::from(limits.radius_m);
    let too_close_m = obstacles.nearest(from).map_or(0.0, |away| radius_m - away.length()).max(0.0);
    let allowed_m = radius_m - (too_close_m / BAND_M).ceil() * BAND_M;
    let samples = (way.length() * 2.0 / radius_m) as u32 + 1;
    let too_close = |sample| {
        let point = from + way * (f64::from(sample) / f64::from(samples));
        obstacles.nearest(point).is_some_and(|away| away.length() < allowed_m)
    };
    if obstacles.is_crossed(from, way) || (1..=samples).any(too_close) || surroundings.crosses_closed_border(from, to) {
        return Err(Violation::Collision);
    }
    arrive(surroundings, motion, (position, angles));
    Ok(())
}

/// Moves a ship with no check, as its pilot's client does.
pub fn arrive(surroundings: &Surroundings, motion: &mut Motion, (position, angles): (IVec3, Angles)) {
    let from = motion.position_m();
    (motion.position, motion.angles) = (position, angles);
    motion.set_velocity_m_s((motion.position_m() - from) / surroundings.rate.seconds());
}

/// The position one tick on, when turning towards a wanted velocity within the limits and sliding along the level.
pub fn steer(surroundings: &Surroundings, limits: &FlightLimits, motion: &Motion, wanted_m_s: Vec3) -> IVec3 {
    let seconds = surroundings.rate.seconds();
    let wanted = if wanted_m_s.is_finite() { wanted_m_s.as_dvec3() } else { DVec3::ZERO };
    let change = wanted.clamp_length_max(limits.speed_m_s.into()) - motion.velocity_m_s();
    // A change of less than one grid step in a tick would be rounded away, and the ship would never start.
    let most_change = (f64::from(limits.acceleration_m_s2) * seconds).max(1.0 / STEPS_PER_M / seconds);
    let way = (motion.velocity_m_s() + change.clamp_length_max(most_change)) * seconds;

    let (from, kept_m) = (motion.position_m(), limits.radius_m + MARGIN_M);
    let nearest = Obstacles::gather(surroundings, from, way, kept_m).nearest(from);
    let slid = nearest.map_or(way, |away| {
        let (normal, gap_m) = (away.normalize_or_zero(), away.length() - f64::from(kept_m));
        way - normal * (way.dot(normal) + gap_m.max(-1.0 / STEPS_PER_M)).min(0.0)
    });
    let is_legal =
        |&position: &IVec3| advance(surroundings, limits, &mut { *motion }, (position, motion.angles)).is_ok();
    let choices = [1.0, 0.5, 0.1, 0.02, 0.004].into_iter().flat_map(|share| [way * share, slid * share]);
    choices.map(|way| to_grid(from + way)).find(is_legal).unwrap_or(motion.position)
}

/// The triangles near one segment.
struct Obstacles(Vec<crate::Triangle>);

impl Obstacles {
    fn gather(surroundings: &Surroundings, from: DVec3, way: DVec3, radius_m: f32) -> Self {
        let (start, end, reach) = (from.as_vec3(), (from + way).as_vec3(), radius_m + 0.01);
        let is_inside = |door: &Door| start.clamp(door.min, door.max) == start;
        let bounds @ (min, max) = (start.min(end) - reach, start.max(end) + reach);
        let obstacles = surroundings.obstacles(bounds);
        let others = obstacles.iter().filter(|obstacle| !obstacle.contains(from));
        let others = others.flat_map(|obstacle| obstacle.triangles((min.as_dvec3(), max.as_dvec3())));
        let triangles = surroundings.triangles(bounds, is_inside).chain(others.map(|it| it.map(|at| at.as_vec3())));
        Self(triangles.filter(|[a, b, c]| (b - a).cross(c - a) != Vec3::ZERO).collect())
    }

    /// Relative to a point, so that `f32` is exact enough, and a place measures the same on arriving and on leaving.
    fn seen_from(&self, point: DVec3) -> impl Iterator<Item = Triangle> {
        self.0.iter().map(move |corners| corners.map(|corner| (corner.as_dvec3() - point).as_vec3()).into())
    }

    /// The way from the nearest triangle to a point.
    fn nearest(&self, point: DVec3) -> Option<DVec3> {
        let ways = self.seen_from(point).map(|triangle| -triangle.project_local_point(Vec3::ZERO, false).point);
        ways.map(|way| way.as_dvec3()).min_by(|a, b| a.length_squared().total_cmp(&b.length_squared()))
    }

    fn is_crossed(&self, from: DVec3, way: DVec3) -> bool {
        self.seen_from(from).any(|triangle| triangle.intersects_local_ray(&Ray::new(Vec3::ZERO, way.as_vec3()), 1.0))
    }
}
