//! Finds places to stand on a level whose author marked none.

use glam::Vec3;
use tickmesh_wire::{TickRate, Tuning};

use crate::{Map, Spawn, Surroundings, Triangle};

/// Enough that a few hundred players do not start in a heap.
const SAMPLES: u32 = 512;
const SIDES: [Vec3; 4] = [Vec3::X, Vec3::Z, Vec3::NEG_X, Vec3::NEG_Z];

/// Points of the unit square, of which every run is evenly spread.
pub(crate) fn spread(index: u32) -> (f64, f64) {
    (
        (0.5 + 0.754_877_666_246_692_7 * f64::from(index)).fract(),
        (0.5 + 0.569_840_290_998_053_2 * f64::from(index)).fract(),
    )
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
