//! The triangles that can be collided with.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use glam::Vec3;
use rapier3d::parry::bounding_volume::{Aabb, BoundingVolume};
use rapier3d::parry::query::{Ray, RayCast};
use rapier3d::parry::shape::{self, FeatureId, SharedShape};
use sha2::{Digest, Sha256};

use crate::index::{Index, Layout};

/// Three corners, counter-clockwise when seen from outside.
pub type Triangle = [Vec3; 3];

/// No corner may be farther from the origin, on any axis.
pub(crate) const MAX_EXTENT_M: f32 = 8_000.0;
/// About 2 GiB while it loads.
pub(crate) const MAX_TRIANGLES: usize = 8_000_000;

/// A map's fixed geometry.
#[derive(Clone)]
pub struct Level {
    geometry: Arc<Geometry>,
    hash: u64,
}

struct Geometry {
    vertices: Vec<Vec3>,
    indices: Vec<[u32; 3]>,
    index: Index,
    /// Only rigid bodies need it.
    shape: OnceLock<SharedShape>,
}

#[inline]
fn bounds_of([a, b, c]: Triangle) -> Aabb {
    Aabb::new(a.min(b).min(c), a.max(b).max(c))
}

impl std::fmt::Debug for Level {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Level").field("hash", &self.hash).finish_non_exhaustive()
    }
}

impl PartialEq for Level {
    fn eq(&self, other: &Self) -> bool {
        self.hash == other.hash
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
        if triangles.is_empty() {
            return Err("it has no triangles; export it with its meshes".into());
        }
        let bits = |corner: Vec3| (corner + 0.0).to_array().map(f32::to_bits);
        triangles.sort_unstable_by_key(|triangle| triangle.map(bits));

        let (mut hash, mut vertices, mut known) = (Sha256::new(), Vec::new(), HashMap::new());
        let mut index_of = |corner: Vec3| {
            hash.update(bits(corner).map(u32::to_le_bytes).as_flattened());
            *known.entry(bits(corner)).or_insert_with(|| {
                vertices.push(corner + 0.0);
                vertices.len() as u32 - 1
            })
        };
        let indices = triangles.iter().map(|triangle| triangle.map(&mut index_of)).collect();
        drop(known);
        let layout = Layout::search(triangles.into_iter().map(|triangle| bounds_of(triangle.map(|it| it + 0.0))));
        Ok(Self::from_parts(vertices, indices, layout, short_hash(hash)).expect("the layout is of these triangles"))
    }

    /// Every index is of a vertex. Returns nothing unless the layout is one of these triangles.
    pub(crate) fn from_parts(vertices: Vec<Vec3>, indices: Vec<[u32; 3]>, layout: Layout, hash: u64) -> Option<Self> {
        let triangle = |index: u32| indices[index as usize].map(|vertex| vertices[vertex as usize]);
        let index = Index::new(layout, indices.len(), |index| bounds_of(triangle(index)))?;
        Some(Self { geometry: Arc::new(Geometry { vertices, indices, index, shape: OnceLock::new() }), hash })
    }

    pub(crate) fn vertices(&self) -> &[Vec3] {
        &self.geometry.vertices
    }

    pub(crate) fn indices(&self) -> &[[u32; 3]] {
        &self.geometry.indices
    }

    pub(crate) fn layout(&self) -> &Layout {
        self.geometry.index.layout()
    }

    /// The level as a shape for rapier. The first call builds it, which takes longer than a load.
    #[doc(hidden)]
    pub fn shape(&self) -> &SharedShape {
        let build = || SharedShape::trimesh(self.vertices().into(), self.indices().into());
        self.geometry.shape.get_or_init(|| build().expect("it has triangles"))
    }

    /// It is another for any other triangles.
    #[doc(hidden)]
    pub fn hash(&self) -> u64 {
        self.hash
    }

    /// Every triangle.
    pub fn triangles(&self) -> impl ExactSizeIterator<Item = Triangle> + '_ {
        (0..self.indices().len() as u32).map(|index| self.triangle(index))
    }

    #[inline]
    pub(crate) fn triangle(&self, index: u32) -> Triangle {
        self.indices()[index as usize].map(|vertex| self.vertices()[vertex as usize])
    }

    /// The least and greatest corners.
    pub fn bounds(&self) -> (Vec3, Vec3) {
        self.geometry.index.bounds()
    }

    /// The triangles whose bounds meet a box, in an order that does not depend on how the index was built.
    pub(crate) fn near(&self, min: Vec3, max: Vec3) -> Vec<u32> {
        let (bounds, mut indices) = (Aabb::new(min, max), Vec::with_capacity(16));
        self.geometry.index.visit_near(&bounds, &mut |index| {
            if bounds_of(self.triangle(index)).intersects(&bounds) {
                indices.push(index);
            }
        });
        indices.sort_unstable();
        indices
    }

    /// Whether the first triangle that a ray meets is seen from behind.
    #[doc(hidden)]
    pub fn meets_back(&self, origin: Vec3, direction: Vec3) -> Option<bool> {
        Some(self.first_hit(origin, direction, f32::MAX)?.1 == FeatureId::Face(1))
    }

    /// How far a ray with a unit direction goes before it meets a triangle, from either side.
    pub fn cast_ray(&self, origin: Vec3, direction: Vec3, range_m: f32) -> Option<f32> {
        Some(self.first_hit(origin, direction, range_m)?.0)
    }

    fn first_hit(&self, origin: Vec3, direction: Vec3, range_m: f32) -> Option<(f32, FeatureId)> {
        let (ray, mut first) = (Ray::new(origin, direction), None);
        self.geometry.index.visit_along(&ray, range_m, &mut |index, range_m| {
            let corners @ [a, b, c] = self.triangle(index);
            // Rounding can let a ray meet a triangle and miss its box. It must count alike however leaves are filled.
            if let Some(hit) = shape::Triangle::new(a, b, c).cast_local_ray_and_get_normal(&ray, *range_m, false)
                && hit.time_of_impact < *range_m
                && bounds_of(corners).cast_local_ray(&ray, *range_m, true).is_some()
            {
                *range_m = hit.time_of_impact;
                first = Some((hit.time_of_impact, hit.feature));
            }
        });
        first
    }
}

pub(crate) fn short_hash(hash: Sha256) -> u64 {
    u64::from_le_bytes(*hash.finalize().first_chunk().expect("SHA-256 has 32 bytes"))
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
