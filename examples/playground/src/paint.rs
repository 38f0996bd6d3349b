//! Lit triangles in fog. macroquad has another version of glam than the SDK, so vectors are converted here.

use macroquad::miniquad::{BlendFactor, BlendState, BlendValue, Equation};
use macroquad::prelude::{
    Color, Comparison, Material, MaterialParams, Mesh, PipelineParams, ShaderSource, UniformDesc, UniformType, Vertex,
    draw_mesh, glam, load_material,
};
use tickmesh_client::{Quat, Vec3};
use tickmesh_world::{Triangle, cuboid};

/// Fog hides all that is farther.
pub const SIGHT_M: f32 = 220.0;
/// macroquad cuts off a mesh at 5,000 indices, which are 16 bits wide.
pub const MAX_MESH_TRIANGLES: usize = 1_600;
const SUN: Vec3 = Vec3::new(0.4, 0.74, 0.54);

const VERTEX_SHADER: &str = "#version 100
attribute vec3 position;
attribute vec2 texcoord;
attribute vec4 color0;
uniform mat4 Projection;
uniform vec3 Eye;
varying vec3 ray;
varying vec2 tile;
varying vec4 color;
void main() {
    gl_Position = Projection * vec4(position, 1.0);
    ray = position - Eye;
    tile = texcoord;
    color = color0 / 255.0;
}";

/// The faint tiles make motion visible on a flat floor. `Fog` is a colour, and the distance at which it is whole.
const FRAGMENT_SHADER: &str = "#version 100
precision highp float;
uniform vec4 Fog;
varying vec3 ray;
varying vec2 tile;
varying vec4 color;
void main() {
    float far = min(length(ray) / Fog.w, 1.0);
    float odd = mod(floor(tile.x) + floor(tile.y), 2.0);
    float shade = 1.0 - odd * max(0.05 - far * 0.15, 0.0);
    gl_FragColor = vec4(mix(color.rgb * shade, Fog.rgb, far * far * (3.0 - 2.0 * far)), color.a);
}";

pub fn material() -> Material {
    let (source, rest) =
        (BlendFactor::Value(BlendValue::SourceAlpha), BlendFactor::OneMinusValue(BlendValue::SourceAlpha));
    let params = MaterialParams {
        pipeline_params: PipelineParams {
            depth_write: true,
            depth_test: Comparison::LessOrEqual,
            color_blend: Some(BlendState::new(Equation::Add, source, rest)),
            ..PipelineParams::default()
        },
        uniforms: vec![UniformDesc::new("Eye", UniformType::Float3), UniformDesc::new("Fog", UniformType::Float4)],
        textures: Vec::new(),
    };
    load_material(ShaderSource::Glsl { vertex: VERTEX_SHADER, fragment: FRAGMENT_SHADER }, params)
        .expect("the shaders need only OpenGL ES 2")
}

pub fn to_gl(vector: Vec3) -> glam::Vec3 {
    vector.to_array().into()
}

pub fn normal([a, b, c]: Triangle) -> Vec3 {
    (b - a).cross(c - a).normalize_or(Vec3::Y)
}

pub fn mix(from: Color, to: Color, share: f32) -> Color {
    Color::from_vec(from.to_vec().lerp(to.to_vec(), share.clamp(0.0, 1.0)))
}

/// A colour under a warm sun and a blue sky.
pub fn lit(color: Color, normal: Vec3) -> Color {
    let sky = Vec3::new(0.54, 0.56, 0.62) * (1.0 + 0.15 * normal.y + 0.1 * normal.z);
    let light = sky + Vec3::new(0.56, 0.51, 0.38) * normal.dot(SUN).max(0.0);
    Color::new(color.r * light.x, color.g * light.y, color.b * light.z, color.a)
}

/// A corner with no tiles.
pub fn vertex(position: Vec3, color: Color) -> Vertex {
    Vertex::new2(to_gl(position), glam::Vec2::splat(0.5), color)
}

/// A mesh of separate triangles, at most [`MAX_MESH_TRIANGLES`].
pub fn mesh(vertices: Vec<Vertex>) -> Mesh {
    Mesh { indices: (0..vertices.len() as u16).collect(), vertices, texture: None }
}

/// Draws shapes about a position, turned by a rotation.
#[derive(Clone, Copy)]
pub struct Brush(pub Vec3, pub Quat);

impl Brush {
    pub fn at(position: Vec3) -> Self {
        Self(position, Quat::IDENTITY)
    }

    /// A brush for a part that is attached at a point, and turned about it.
    pub fn joint(self, at: [f32; 3], turn: Quat) -> Self {
        Self(self.0 + self.1 * Vec3::from(at), self.1 * turn)
    }

    /// Any triangles, each coloured by the way that it faces.
    pub fn solid(self, triangles: impl Iterator<Item = Triangle>, shade: impl Fn(Vec3) -> Color) {
        let placed = triangles.map(|triangle| triangle.map(|corner| self.0 + self.1 * corner));
        let vertices = placed.flat_map(|triangle| {
            let color = shade(normal(triangle));
            triangle.map(|corner| vertex(corner, color))
        });
        for part in vertices.collect::<Vec<_>>().chunks(3 * MAX_MESH_TRIANGLES) {
            draw_mesh(&mesh(part.to_vec()));
        }
    }

    pub fn block(self, centre: impl Into<Vec3>, half: impl Into<Vec3>, color: Color) {
        let (centre, half) = (centre.into(), half.into());
        self.solid(cuboid(centre - half, centre + half), |normal| lit(color, normal));
    }

    /// An unlit bar.
    pub fn beam(self, from: Vec3, to: Vec3, radius_m: f32, color: Color) {
        let turn = Quat::from_rotation_arc(Vec3::Z, (to - from).normalize_or(Vec3::Z));
        let (min, max) = (Vec3::splat(-radius_m), Vec3::splat(radius_m) + Vec3::Z * from.distance(to));
        self.joint(from.into(), turn).solid(cuboid(min, max), |_| color);
    }

    /// The edges of a box.
    pub fn cage(self, centre: Vec3, half: Vec3, radius_m: f32, color: Color) {
        for [along, a, b] in [[Vec3::X, Vec3::Y, Vec3::Z], [Vec3::Y, Vec3::Z, Vec3::X], [Vec3::Z, Vec3::X, Vec3::Y]] {
            for edge in [a + b, a - b, b - a, -a - b] {
                self.beam(centre + (edge - along) * half, centre + (edge + along) * half, radius_m, color);
            }
        }
    }

    /// An unlit disc, or a ring, across the brush's Y axis.
    pub fn ring(self, inner_m: f32, outer_m: f32, color: Color) {
        const SIDES: u8 = 20;
        let spoke =
            |side: u8| Quat::from_rotation_y(f32::from(side) / f32::from(SIDES) * std::f32::consts::TAU) * Vec3::X;
        let sides = (0..SIDES).map(|side| (spoke(side), spoke(side + 1)));
        let piece =
            |(a, b): (Vec3, Vec3)| [[a * inner_m, a * outer_m, b * outer_m], [a * inner_m, b * outer_m, b * inner_m]];
        self.solid(sides.flat_map(piece), |_| color);
    }
}
