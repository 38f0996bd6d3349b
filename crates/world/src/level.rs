//! The triangles that can be collided with.

use std::collections::HashMap;

use glam::Vec3;
use rapier3d::parry::bounding_volume::Aabb;
use rapier3d::parry::query::{Ray, RayCast};
use rapier3d::parry::shape::{SharedShape, TriMesh};
use ring::digest::{Context, SHA256};

/// Three corners, counter-clockwise when seen from outside.
pub type Triangle = [Vec3; 3];

/// No corner may be farther from the origin, on any axis.
pub(crate) const MAX_EXTENT_M: f32 = 8_000.0;
/// About 2 GiB while it loads.
pub(crate) const MAX_TRIANGLES: usize = 8_000_000;

/// A map's fixed geometry.
#[derive(Clone)]
pub struct Level {
    shape: SharedShape,
    hash: u64,
}

impl std::fmt::Debug for Level {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Level").field("hash", &self.hash).finish_non_exhaustive()
    }
}

impl Level {
    /// Indexes triangles. They are sorted first, so their order in a file changes neither movement nor the hash.
    #[doc(hidden)]
    pub fn new(mut triangles: Vec<Triangle>) -> Result<Self, String> {
        if let Some(corner) = triangles.iter().flatten().find(|corner| !corner.is_finite()) {
            return Err(format!("a vertex is at {corner}, which is not a place; mend it and export again"));
        }
        if let Some(corner) = triangles.iter().flatten().find(|corner| corner.abs().max_element() > MAX_EXTENT_M) {
            return Err(format!(
                "a vertex is at {corner}, over {MAX_EXTENT_M} m from the origin; \
                 if the level is not in metres, set `scale` under [level] in a world file"
            ));
        }
        let bits = |corner: Vec3| (corner + 0.0).to_array().map(f32::to_bits);
        triangles.sort_unstable_by_key(|triangle| triangle.map(bits));

        let (mut hash, mut vertices, mut known) = (Context::new(&SHA256), Vec::new(), HashMap::new());
        let mut index_of = |corner: Vec3| {
            hash.update(bits(corner).map(u32::to_le_bytes).as_flattened());
            *known.entry(bits(corner)).or_insert_with(|| {
                vertices.push(corner + 0.0);
                vertices.len() as u32 - 1
            })
        };
        let indices = triangles.into_iter().map(|triangle| triangle.map(&mut index_of)).collect();
        let mesh = TriMesh::new(vertices, indices).or(Err("it has no triangles; export it with its meshes"))?;
        Ok(Self { shape: SharedShape::new(mesh), hash: short_hash(hash) })
    }

    fn mesh(&self) -> &TriMesh {
        self.shape.as_trimesh().expect("it was made from one")
    }

    /// The level as a shape for rapier.
    #[doc(hidden)]
    pub fn shape(&self) -> &SharedShape {
        &self.shape
    }

    /// It is another for any other triangles.
    #[doc(hidden)]
    pub fn hash(&self) -> u64 {
        self.hash
    }

    /// Every triangle.
    pub fn triangles(&self) -> impl ExactSizeIterator<Item = Triangle> + '_ {
        (0..self.mesh().indices().len() as u32).map(|index| self.triangle(index))
    }

    pub(crate) fn triangle(&self, index: u32) -> Triangle {
        let mesh = self.mesh();
        mesh.indices()[index as usize].map(|vertex| mesh.vertices()[vertex as usize])
    }

    /// The least and greatest corners.
    pub fn bounds(&self) -> (Vec3, Vec3) {
        let bounds = self.mesh().local_aabb();
        (bounds.mins, bounds.maxs)
    }

    /// The triangles whose bounds meet a box, in an order that does not depend on how the index was built.
    pub(crate) fn near(&self, min: Vec3, max: Vec3) -> Vec<u32> {
        let mut indices = Vec::with_capacity(16);
        indices.extend(self.mesh().bvh().intersect_aabb(&Aabb::new(min, max)));
        indices.sort_unstable();
        indices
    }

    /// Whether the first triangle that a ray meets is seen from behind.
    #[doc(hidden)]
    pub fn meets_back(&self, origin: Vec3, direction: Vec3) -> Option<bool> {
        let hit = self.mesh().cast_local_ray_and_get_normal(&Ray::new(origin, direction), f32::MAX, false)?;
        Some(self.mesh().is_backface(hit.feature))
    }

    /// How far a ray with a unit direction goes before it meets a triangle, from either side.
    pub fn cast_ray(&self, origin: Vec3, direction: Vec3, range_m: f32) -> Option<f32> {
        self.mesh().cast_local_ray(&Ray::new(origin, direction), range_m, false)
    }
}

pub(crate) fn short_hash(hash: Context) -> u64 {
    u64::from_le_bytes(*hash.finish().as_ref().first_chunk().expect("SHA-256 has 32 bytes"))
}

/// The twelve triangles of a box.
pub fn cuboid(min: Vec3, max: Vec3) -> impl Iterator<Item = Triangle> {
    let corner = move |bits: usize| Vec3::select([bits & 1 != 0, bits & 2 != 0, bits & 4 != 0].into(), max, min);
    [[0, 4, 6, 2], [1, 3, 7, 5], [0, 1, 5, 4], [2, 6, 7, 3], [0, 2, 3, 1], [4, 5, 7, 6]]
        .into_iter()
        .flat_map(move |side| quad(side.map(corner)))
}

pub(crate) fn quad([a, b, c, d]: [Vec3; 4]) -> [Triangle; 2] {
    [[a, b, c], [a, c, d]]
}
