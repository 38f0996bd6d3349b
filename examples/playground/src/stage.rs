//! The meshes of what never moves on a map: its level and its zones' borders.

use std::collections::BTreeMap;

use macroquad::prelude::{Color, Mesh, Vertex, draw_mesh, vec2};
use tickmesh_client::Vec3;
use tickmesh_world::{Map, Triangle};

use crate::camera::Camera;
use crate::paint::{self, MAX_MESH_TRIANGLES, lit, mix, to_gl, vertex};

/// Triangles are grouped by squares of this size, so that those out of sight are skipped.
const CHUNK_M: f32 = 32.0;
const TILE_M: f32 = 2.0;
/// A level triangle that is smaller than this is a step or a ledge, and no ground.
const LEAST_GROUND_M2: f32 = 2.0;
const BORDER_STEP_M: f32 = 1.0;
const BORDER_HEIGHT_M: f32 = 1.0;
const ZONE_COLORS: [u32; 6] = [0xffb347, 0xd98cff, 0xff7aa8, 0x6fb1ff, 0xf7ef6a, 0x5fe8c8];

type Quad = [Vertex; 4];

pub fn zone_color(index: usize) -> Color {
    Color::from_hex(ZONE_COLORS[index % ZONE_COLORS.len()])
}

/// Meshes, each with the centre and radius of a ball about it.
pub struct Chunks(Vec<(Mesh, Vec3, f32)>);

impl Chunks {
    fn new(triangles: impl IntoIterator<Item = [Vertex; 3]>) -> Self {
        let mut squares = BTreeMap::<_, Vec<_>>::new();
        for triangle in triangles {
            let square = (triangle[0].position / CHUNK_M).floor().as_ivec3();
            squares.entry((square.x, square.z)).or_default().push(triangle);
        }
        let chunk = |triangles: &[[Vertex; 3]]| {
            let corners = triangles.as_flattened().iter().map(|vertex| Vec3::from(vertex.position.to_array()));
            let (min, max) = corners.fold((Vec3::MAX, Vec3::MIN), |(min, max), at| (min.min(at), max.max(at)));
            (paint::mesh(triangles.as_flattened().to_vec()), min.midpoint(max), min.distance(max) / 2.0)
        };
        Self(squares.values().flat_map(|square| square.chunks(MAX_MESH_TRIANGLES)).map(chunk).collect())
    }

    pub fn draw(&self, camera: &Camera) {
        for (mesh, ..) in self.0.iter().filter(|&&(_, centre, radius_m)| camera.may_see(centre, radius_m)) {
            draw_mesh(mesh);
        }
    }
}

pub struct Stage {
    pub level: Chunks,
    pub stripes: Chunks,
    pub curtains: Chunks,
}

impl Stage {
    pub fn new(map: &Map) -> Self {
        let level = Chunks::new(map.level.triangles().map(|triangle| surface(map, triangle)));
        let chunks = |quads: Vec<Quad>| Chunks::new(quads.into_iter().flat_map(|[a, b, c, d]| [[a, b, c], [a, c, d]]));
        let [stripes, curtains] = borders(map).map(chunks);
        Self { level, stripes, curtains }
    }
}

/// A level has no materials, so colours follow from shape: open ground is grass, and the rest is stone.
fn surface(map: &Map, triangle @ [a, b, c]: Triangle) -> [Vertex; 3] {
    let (normal, centre) = (paint::normal(triangle), (a + b + c) / 3.0);
    let is_large = (b - a).cross(c - a).length() / 2.0 > LEAST_GROUND_M2;
    let is_roof =
        || map.level.cast_ray(centre - Vec3::Y * 0.05, Vec3::NEG_Y, f32::MAX).is_some_and(|drop_m| drop_m < 0.75);
    let color = match normal.y > 0.6 {
        _ if map.instanced => Color::from_hex(0x77738c),
        true if is_large && !is_roof() => {
            mix(Color::from_hex(0x4f8f4a), Color::from_hex(0xa9b862), centre.y / 10.0 + 0.4)
        }
        true => Color::from_hex(0xb5705a),
        false => Color::from_hex(0xe6d9bf),
    };
    triangle.map(|corner| {
        let tile = match normal.abs().max_position() {
            0 => vec2(corner.z, corner.y),
            1 => vec2(corner.x, corner.z),
            _ => vec2(corner.x, corner.y),
        };
        Vertex::new2(to_gl(corner), tile / TILE_M, lit(color, normal))
    })
}

/// Along each edge that has a neighbour: a stripe on the ground and a fading curtain, in the zone's colour.
fn borders(map: &Map) -> [Vec<Quad>; 2] {
    let (top_m, mut stripes, mut curtains) = (map.level.bounds().1.y + 1.0, Vec::new(), Vec::new());
    let ground = |at: Vec3| {
        let drop_m = map.level.cast_ray(at.with_y(top_m), Vec3::NEG_Y, f32::MAX)?;
        Some(at.with_y(top_m - drop_m + 0.05))
    };
    for (index, zone) in map.zones.iter().enumerate() {
        let (min, max, color) = (zone.rect.min, zone.rect.max, zone_color(index));
        let corners =
            [(min.x, min.y), (max.x, min.y), (max.x, max.y), (min.x, max.y)].map(|(x, z)| Vec3::new(x, 0.0, z));
        for side in 0..4 {
            let (from, to) = (corners[side], corners[(side + 1) % 4]);
            let (inward, steps) = ((to - from).normalize().cross(Vec3::Y), (from.distance(to) / BORDER_STEP_M).ceil());
            for step in 0..steps as u32 {
                let [a, b] = [step, step + 1].map(|step| from.lerp(to, step as f32 / steps) + inward * 0.02);
                let beyond = a.midpoint(b) - inward * 0.5;
                if map.zones.iter().all(|other| other.rect.distance_m(beyond) > 0.0) {
                    continue;
                }
                let [Some(a), Some(b), Some(c), Some(d)] = [a, b, b + inward * 0.2, a + inward * 0.2].map(ground)
                else {
                    continue;
                };
                let (foot, head, up) = (color.with_alpha(0.55), color.with_alpha(0.0), Vec3::Y * BORDER_HEIGHT_M);
                stripes.push([a, b, c, d].map(|corner| vertex(corner, color)));
                curtains.push([vertex(a, foot), vertex(b, foot), vertex(b + up, head), vertex(a + up, head)]);
            }
        }
    }
    [stripes, curtains]
}
