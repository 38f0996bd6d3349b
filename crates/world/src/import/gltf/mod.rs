//! glTF 2.0, as text or binary. Only the scene's geometry is read, so textures may be absent or in any format.

mod accessor;
mod buffers;
mod document;
mod draco;
mod instances;
mod meshopt;
mod primitive;
mod prune;

use std::path::Path;

use glam::Mat4;
use gltf::{Mesh, Node};

use self::buffers::Buffers;
use self::document::Document;
use self::instances::Instances;
use self::primitive::Geometry;
use super::{Files, check_count};
use crate::Triangle;

/// A node of the scene that has a mesh.
struct Placement<'a> {
    node: Node<'a>,
    transform: Mat4,
    instances: Instances<'a>,
}

/// A mesh and all its places, so that it is decoded only once.
struct PlacedMesh<'a> {
    mesh: Mesh<'a>,
    placements: Vec<Placement<'a>>,
}

pub(super) fn triangles(bytes: &[u8], path: &Path, files: &Files) -> Result<Vec<Triangle>, String> {
    let (document, blob) = document::parse(bytes)?;
    let buffers = Buffers::new(&document, blob, path, files);
    let meshes = placed_meshes(&document)?;
    // A small file can describe a huge level, so all is counted before anything is decoded.
    let mut total: usize = 0;
    for placed in &meshes {
        total = total.saturating_add(placed.triangle_count(&document, &buffers)?);
        check_count(total)?;
    }
    let mut triangles = Vec::new();
    for placed in &meshes {
        placed.append(&document, &buffers, &mut triangles)?;
    }
    Ok(triangles)
}

fn placed_meshes(document: &Document) -> Result<Vec<PlacedMesh<'_>>, String> {
    let scene = document.gltf.default_scene().or_else(|| document.gltf.scenes().next());
    let scene = scene.ok_or("it has no scene; export it with its objects placed in one")?;
    let mut meshes: Vec<_> = document.gltf.meshes().map(|mesh| PlacedMesh { mesh, placements: Vec::new() }).collect();
    let mut waiting: Vec<_> = scene.nodes().map(|node| (node, Mat4::IDENTITY)).collect();
    let mut seen = vec![false; document.gltf.nodes().len()];
    while let Some((node, parent)) = waiting.pop() {
        if std::mem::replace(&mut seen[node.index()], true) {
            return Err(format!(
                "node {} is in the scene twice, or is its own ancestor; export it again",
                node.index()
            ));
        }
        let transform = parent * Mat4::from_cols_array_2d(&node.transform().matrix());
        waiting.extend(node.children().map(|child| (child, transform)));
        let Some(mesh) = node.mesh() else { continue };
        let instances = Instances::of(&node, document).map_err(|problem| at_node(&node, problem))?;
        if instances.count() > 0 {
            meshes[mesh.index()].placements.push(Placement { node, transform, instances });
        }
    }
    meshes.retain(|placed| !placed.placements.is_empty());
    Ok(meshes)
}

fn at_node(node: &Node, problem: String) -> String {
    format!("node {} ({}): {problem}", node.index(), node.name().unwrap_or("unnamed"))
}

impl PlacedMesh<'_> {
    /// A fault of the mesh is told of a node, whose name an author is likelier to know.
    fn at_first_node(&self, problem: String) -> String {
        at_node(&self.placements[0].node, problem)
    }

    fn triangle_count(&self, document: &Document, buffers: &Buffers) -> Result<usize, String> {
        let mut in_one_copy: usize = 0;
        for primitive in self.mesh.primitives() {
            let draco = document.draco(&self.mesh, &primitive);
            let count = primitive::triangle_count(&primitive, draco, buffers);
            in_one_copy = in_one_copy.saturating_add(count.map_err(|problem| self.at_first_node(problem))?);
        }
        let copies = self.placements.iter().map(|placement| placement.instances.count()).fold(0, usize::saturating_add);
        Ok(in_one_copy.saturating_mul(copies))
    }

    fn append(&self, document: &Document, buffers: &Buffers, triangles: &mut Vec<Triangle>) -> Result<(), String> {
        for primitive in self.mesh.primitives() {
            let draco = document.draco(&self.mesh, &primitive);
            let geometry = Geometry::read(primitive, draco, buffers).map_err(|problem| self.at_first_node(problem))?;
            let Some(geometry) = geometry else { continue };
            for Placement { node, transform, instances } in &self.placements {
                let weights = node.weights().or(self.mesh.weights()).unwrap_or_default();
                let vertices = geometry.morphed(weights, buffers).map_err(|problem| at_node(node, problem))?;
                for copy in instances.transforms(*transform, buffers).map_err(|problem| at_node(node, problem))? {
                    geometry.append(&vertices, copy, triangles);
                }
            }
        }
        Ok(())
    }
}
