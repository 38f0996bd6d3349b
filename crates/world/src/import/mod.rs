//! Reads the triangles of a level file.

mod files;
mod gltf;
mod obj;
mod polygon;

use std::path::Path;

use glam::Vec3;
use serde::Deserialize;

pub(crate) use self::files::Files;
use crate::level::MAX_TRIANGLES;
use crate::{Level, WorldError};

/// Above what [`MAX_TRIANGLES`] take in any format, with room for textures.
const MAX_LEVEL_BYTES: u64 = 2 << 30;

/// The axis that is up in a level file.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Up {
    #[serde(alias = "Y")]
    Y,
    #[serde(alias = "Z")]
    Z,
}

pub(crate) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub(crate) fn level(files: &Files, path: &Path, scale: f32, up: Up) -> Result<Level, WorldError> {
    let triangles = match extension(path).as_str() {
        "glb" | "gltf" => files.read(path, MAX_LEVEL_BYTES).and_then(|bytes| gltf::triangles(&bytes, path, files)),
        "obj" => files.read(path, MAX_LEVEL_BYTES).and_then(|bytes| obj::triangles(&bytes)),
        _ => Err("this is no level; give a .glb, .gltf or .obj file".into()),
    };
    let place = |corner: Vec3| match up {
        Up::Y => corner * scale,
        Up::Z => Vec3::new(corner.x, corner.z, -corner.y) * scale,
    };
    triangles
        .and_then(|triangles| Level::new(triangles.into_iter().map(|triangle| triangle.map(place)).collect()))
        .map_err(|problem| WorldError::new(path, None, problem))
}

fn check_count(triangles: usize) -> Result<(), String> {
    let problem = || format!("it has over {MAX_TRIANGLES} triangles; export a simpler mesh for collision");
    (triangles <= MAX_TRIANGLES).then_some(()).ok_or_else(problem)
}
