//! Finds places to stand where a level's author marked none.

use glam::Vec3;
use tickmesh_wire::{TickRate, Tuning};

use crate::{Map, Spawn, Surroundings, Triangle};

/// Enough that a few hundred players do not start in a heap.
const SAMPLES: u32 = 512;
/// On its way out from its marker, a copy tests the ground this often, or less if it has far to go.
const STRIDE_M: f32 = 1.0;
const MAX_STRIDES: f32 = 32.0;
const SIDES: [Vec3; 4] = [Vec3::X, Vec3::Z, Vec3::NEG_X, Vec3::NEG_Z];

/// Points of the unit square, of which every run is evenly spread.
pub(crate) fn spread(index: u32) -> (f64, f64) {
    (
        (0.5 + 0.754_877_666_246_692_7 * f64::from(index)).fract(),
        (0.5 + 0.569_840_290_998_053_2 * f64::from(index)).fract(),
    )
}

/// The place of one of a marker's copies: within a distance of the first, and with no wall or drop between them.
pub(crate) fn scatter(map: &Map, tuning: &Tuning, centre: Vec3, spread_m: f32, index: u32) -> Vec3 {
    if index == 0 || spread_m == 0.0 {
        return centre;
    }
    let surroundings = Surroundings::new(map, tuning, TickRate::default(), &[]);
    let (turn, share) = spread(index);
    let (sin, cos) = libm::sincos(turn * std::f64::consts::TAU);
    let way = Vec3::new(cos as f32, 0.0, sin as f32) * share.sqrt() as f32 * spread_m;
    // It follows the ground, in strides that a wall or a ledge ends.
    let (strides, eyes) = ((way.length() / STRIDE_M).ceil().clamp(1.0, MAX_STRIDES), Vec3::Y * tuning.eye_height_m());
    let stride = way / strides;
    let next = |&place: &Vec3| {
        let above = place + stride + eyes;
        let drop_m = surroundings
            .is_clear(place + eyes, above)
            .then(|| map.level.cast_ray(above, Vec3::NEG_Y, 2.0 * eyes.y))??;
        Some(above - Vec3::Y * drop_m).filter(|&ground| map.zone_at(ground).rect.distance_m(ground) == 0.0)
    };
    let places: Vec<_> = std::iter::successors(Some(centre), next).take(strides as usize + 1).collect();
    places.into_iter().rev().find_map(|place| surroundings.standing_place(place)).unwrap_or(centre)
}

/// Keeps the good places, unless there are none.
fn prefer(places: &mut Vec<Vec3>, is_good: impl Fn(&Vec3) -> bool) {
    if places.iter().any(&is_good) {
        places.retain(is_good);
    }
}

pub(crate) fn find(map: &Map, tuning: &Tuning) -> Result<Vec<Spawn>, String> {
    let surroundings = Surroundings::new(map, tuning, TickRate::default(), &[]);
    let least_cos = libm::cos(tuning.slope_limit_deg.to_radians()) as f32;
    // The underside of a solid faces down, so downward faces are tried only on a level that is wound the other way.
    for up in [1.0, -1.0] {
        let area = |&[a, b, c]: &Triangle| {
            let normal = (b - a).cross(c - a);
            if normal.y * up >= least_cos * normal.length() { f64::from(normal.length()) } else { 0.0 }
        };
        let stride = map.level.triangles().map(|triangle| area(&triangle)).sum::<f64>() / f64::from(SAMPLES);
        let (mut places, mut covered, mut sample) = (Vec::new(), 0.0, 0);
        for triangle @ [a, b, c] in map.level.triangles() {
            covered += area(&triangle);
            while (f64::from(sample) + 0.5) * stride < covered {
                let (u, v) = Some(spread(sample)).filter(|(u, v)| u + v <= 1.0).unwrap_or_else(|| {
                    let (u, v) = spread(sample);
                    (1.0 - u, 1.0 - v)
                });
                places.extend(surroundings.standing_place(a + (b - a) * u as f32 + (c - a) * v as f32));
                sample += 1;
            }
        }
        places.retain(|&place| map.zone_at(place).rect.distance_m(place) == 0.0);
        // A floor often runs on under a building that is one closed box.
        prefer(&mut places, |place| {
            let eyes = place + Vec3::Y * tuning.eye_height_m();
            !SIDES.iter().chain(&[Vec3::Y]).all(|&way| map.level.meets_back(eyes, way) == Some(up > 0.0))
        });
        prefer(&mut places, |place| SIDES.iter().all(|way| surroundings.standing_place(place + way * 0.8).is_some()));
        if !places.is_empty() {
            // Triangles are sorted by place; this order puts consecutive players far apart.
            let mut order: Vec<_> = (0u32..).zip(places).collect();
            order.sort_by_key(|(index, _)| index.reverse_bits());
            return Ok(order.into_iter().map(|(_, position)| Spawn { position, yaw: 0.0 }).collect());
        }
    }
    Err(format!(
        "it has no walkable ground: no face within {}° of level has {} m of headroom inside a zone; \
         if Z is up or the unit is not the metre, set `up` or `scale` under [level] in a world file; \
         if that lists zones, see that they cover the ground",
        tuning.slope_limit_deg, tuning.height_m
    ))
}
