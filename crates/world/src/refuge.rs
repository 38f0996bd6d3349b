//! Finds a safe place for a character whom a new level has left in a wall or over a void.

use std::f32::consts::TAU;
use std::ops::Range;

use glam::Vec3;

use crate::Surroundings;
use crate::body::Body;

/// The first ring is this far out, and each next one is half as far again, up to about 100 m.
const FIRST_RING_M: f32 = 0.25;
const RINGS: i32 = 16;
const PLACES_IN_RING: u8 = 16;
/// Of the gap between two rings, once the outer one has a place.
const HALVINGS: usize = 3;
/// The floors above each other that are tried at one place.
const MAX_FLOORS: usize = 8;
/// One who brushes a wall, or stands on a slope, is not in it.
const SLACK_M: f64 = 0.02;
const WAYS_OUT: [Vec3; 5] = [Vec3::X, Vec3::Z, Vec3::NEG_X, Vec3::NEG_Z, Vec3::Y];

impl Surroundings<'_> {
    /// Whether a character has room here, is within no solid, and has ground or water to come down on.
    #[doc(hidden)]
    pub fn is_safe(&self, feet: Vec3) -> bool {
        let middle = feet + Vec3::Y * self.tuning.height_m as f32 / 2.0;
        let is_held = self.map.water.iter().chain(&self.map.ladders).any(|volume| volume.contains(middle.as_dvec3()));
        feet.is_finite()
            && Body::intrusion_m(self, feet.as_dvec3()) <= SLACK_M
            && !self.is_enclosed(middle)
            && (is_held
                || self.cast_ray(middle, Vec3::NEG_Y, f32::MAX).is_some()
                || self.standing_place(feet).is_some())
    }

    fn is_enclosed(&self, point: Vec3) -> bool {
        WAYS_OUT.iter().all(|&way| self.map.level.meets_back(point, way) == Some(true))
    }

    /// The nearest place to stand in safety. Failing one nearby, it is the nearest spawn point.
    #[doc(hidden)]
    pub fn refuge(&self, from: Vec3) -> Vec3 {
        let nearer = |a: &Vec3, b: &Vec3| a.distance(from).total_cmp(&b.distance(from));
        let spawns = self.map.spawns.iter().map(|spawn| spawn.position);
        let mut best = spawns.min_by(nearer).expect("a map has a spawn point");
        if !from.is_finite() {
            return best;
        }
        best = self.floors(from, best.distance(from)).chain([best]).min_by(nearer).unwrap_or(best);
        let mut inner_m = 0.0;
        for outer_m in (0..RINGS).map(|ring| FIRST_RING_M * 1.5f32.powi(ring)) {
            if inner_m >= best.distance(from) {
                break;
            }
            for turn in (0..PLACES_IN_RING).map(|place| TAU * f32::from(place) / f32::from(PLACES_IN_RING)) {
                let way = Vec3::new(turn.cos(), 0.0, turn.sin());
                best = self.improve(best, from, way, inner_m..outer_m);
            }
            inner_m = outer_m;
        }
        best
    }

    /// A place that is nearer than the best so far, if there is one between two rings along a way.
    fn improve(&self, mut best: Vec3, from: Vec3, way: Vec3, mut span_m: Range<f32>) -> Vec3 {
        let find = |radius_m: f32, best: Vec3| {
            let floors = self.floors(from + way * radius_m, best.distance(from));
            let nearest = floors.min_by(|a, b| a.distance(from).total_cmp(&b.distance(from)));
            nearest.filter(|place| place.distance(from) <= best.distance(from))
        };
        span_m.end = span_m.end.min(0.999 * best.distance(from));
        let Some(place) = find(span_m.end, best) else { return best };
        best = place;
        for _ in 0..HALVINGS {
            let middle_m = span_m.start.midpoint(span_m.end);
            match find(middle_m, best) {
                Some(place) => (best, span_m.end) = (place, middle_m),
                None => span_m.start = middle_m,
            }
        }
        best
    }

    /// The safe places to stand within a height above and below a point, each in a zone.
    fn floors(&self, point: Vec3, reach_m: f32) -> impl Iterator<Item = Vec3> {
        let below = move |above: Vec3| {
            let start = above - Vec3::Y * 0.05;
            let drop_m = self.map.level.cast_ray(start, Vec3::NEG_Y, (start.y - point.y + reach_m).max(0.0))?;
            Some(start - Vec3::Y * drop_m)
        };
        let grounds = std::iter::successors(below(point + Vec3::Y * reach_m), move |&ground| below(ground));
        let places = grounds.take(MAX_FLOORS).filter_map(|ground| self.standing_place(ground));
        places.filter(|&place| self.map.zone_at(place).rect.distance_m(place) == 0.0 && self.is_safe(place))
    }
}
