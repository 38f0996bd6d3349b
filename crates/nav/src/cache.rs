//! Keeps meshes in memory and in a folder, each under a hash of all that it follows from.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use ring::digest::{Context, SHA256, SHA256_OUTPUT_LEN, digest};
use tempfile::NamedTempFile;
use tickmesh_wire::Tuning;
use tickmesh_world::{Map, Movement};

use crate::mesh::Mesh;

/// Raised whenever a mesh comes out otherwise, or is stored otherwise.
const VERSION: u64 = 2;

/// The meshes of one process.
#[derive(Default)]
pub struct Meshes {
    folder: OnceLock<PathBuf>,
    /// The lock is not held while one is built, since ticks ask for others meanwhile.
    built: Mutex<BTreeMap<String, Arc<OnceLock<Arc<Mesh>>>>>,
    warnings: Mutex<Vec<String>>,
}

impl Meshes {
    /// Keeps them in a folder from now on, unless they have one. With none, each process builds its own.
    pub fn cache_in(&self, folder: PathBuf) {
        self.folder.get_or_init(|| folder);
    }

    /// The mesh of a map for the body of a tuning. The first call for each reads or builds it.
    pub fn get(&self, map: &Map, tuning: &Tuning) -> Arc<Mesh> {
        let name = name(map, tuning);
        let mesh = self.built.lock().unwrap_or_else(PoisonError::into_inner).entry(name.clone()).or_default().clone();
        mesh.get_or_init(|| self.load(&name, map, tuning).into()).clone()
    }

    /// Frees all the others, once nothing else uses them. One that is being built stays, since the world that is loaded
    /// next may need it.
    pub fn keep_only<'a>(&self, wanted: impl Iterator<Item = (&'a Map, Tuning)>) {
        let names: BTreeSet<_> = wanted.map(|(map, tuning)| name(map, &tuning)).collect();
        let mut built = self.built.lock().unwrap_or_else(PoisonError::into_inner);
        let unwanted: Vec<_> =
            built.extract_if(.., |name, mesh| mesh.get().is_some() && !names.contains(name)).collect();
        drop(built);
        drop(unwanted);
    }

    /// What has gone wrong with the folder. None of it stops anything.
    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.warnings.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn warn(&self, text: String) {
        self.warnings.lock().unwrap_or_else(PoisonError::into_inner).push(text);
    }

    fn load(&self, name: &str, map: &Map, tuning: &Tuning) -> Mesh {
        let Some(folder) = self.folder.get() else { return Mesh::new(map, tuning) };
        let path = folder.join(name);
        match read(&path, name) {
            Ok(mesh) => return mesh,
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
            Err(error) => self.warn(format!("the navigation mesh {} is built again: {error}", path.display())),
        }
        let mesh = Mesh::new(map, tuning);
        if let Err(error) = write(folder, name, &mesh) {
            let folder = folder.display();
            self.warn(format!("a navigation mesh is not cached in {folder}: {error}; give another --cache"));
        }
        mesh
    }
}

fn name(map: &Map, tuning: &Tuning) -> String {
    let mut hash = Context::new(&SHA256);
    let body = [tuning.radius_m, tuning.height_m, tuning.step_height_m, tuning.slope_limit_deg]
        .map(|it| u64::from((it as f32).to_bits()));
    let doors = map.doors.iter().flat_map(|door| [door.min, door.max]).flat_map(|corner| corner.to_array());
    let numbers = [VERSION, Movement::default().version(), map.level.hash()].into_iter().chain(body);
    for number in numbers.chain(doors.map(|number| number.to_bits().into())) {
        hash.update(&number.to_le_bytes());
    }
    let short = u128::from_le_bytes(*hash.finish().as_ref().first_chunk().expect("SHA-256 has 32 bytes"));
    format!("{short:032x}.mesh")
}

/// A file is a checksum, and then its own name and the mesh in MessagePack.
fn read(path: &Path, name: &str) -> io::Result<Mesh> {
    let bytes = std::fs::read(path)?;
    let whole = bytes.split_at_checked(SHA256_OUTPUT_LEN).filter(|(sum, rest)| digest(&SHA256, rest).as_ref() == *sum);
    match whole.and_then(|(_, rest)| rmp_serde::from_slice::<(&str, Mesh)>(rest).ok()) {
        Some((own_name, mesh)) if own_name == name => Ok(mesh),
        _ => Err(io::Error::other("its file is damaged")),
    }
}

/// Other processes may share the folder, so a file appears whole or not at all.
fn write(folder: &Path, name: &str, mesh: &Mesh) -> io::Result<()> {
    let bytes = rmp_serde::to_vec(&(name, mesh)).map_err(io::Error::other)?;
    std::fs::create_dir_all(folder)?;
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(digest(&SHA256, &bytes).as_ref())?;
    file.write_all(&bytes)?;
    file.persist(folder.join(name))?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use tickmesh_world::World;

    use super::*;

    #[test]
    fn an_unwanted_mesh_is_freed_unless_it_is_being_built() {
        let (meshes, world) = (Meshes::default(), World::load("field:10").unwrap());
        let finished = Arc::downgrade(&meshes.get(&world.maps[0], &world.tuning));
        meshes.built.lock().unwrap().insert("being built".into(), Arc::default());

        meshes.keep_only(std::iter::empty());

        assert_eq!(finished.strong_count(), 0);
        assert_eq!(Vec::from_iter(meshes.built.lock().unwrap().keys()), ["being built"]);
    }
}
