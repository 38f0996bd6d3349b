//! Stands in for control: makes a world one zone, places its entities, and starts that zone.

use std::sync::Arc;
use std::time::Duration;

use tickmesh_wire::ServerId;
use tickmesh_world::{Rect, World, WorldError};

use crate::cluster::placement::Change;
use crate::format::Settings;
use crate::format::directory::Directory;
use crate::hosting::{LoadedWorld, Start};
use crate::memory_store::MemoryStore;
use crate::simulation::rules::Rules;
use crate::zone::{Env, Zone};

/// Checks a world, and makes its main map one zone.
pub(super) fn prepare(mut world: World, rules: &Rules, is_strict: bool) -> Result<World, WorldError> {
    let warnings = rules.check_world(&world)?;
    let warning = world.warnings().first().cloned().or(warnings.first().map(ToString::to_string));
    if let Some(warning) = warning.filter(|_| is_strict) {
        panic!("{warning}");
    }
    rules.choose_spawns(&mut world);
    let zones = &mut world.maps[0].zones;
    for other in zones.split_off(1) {
        zones[0].rect = Rect { min: zones[0].rect.min.min(other.rect.min), max: zones[0].rect.max.max(other.rect.max) };
    }
    Ok(world)
}

/// What a zone needs in order to run a prepared world for the first time.
pub(super) fn stage(world: World, rules: Rules) -> (Env, MemoryStore) {
    let mut store = MemoryStore::default();
    store.add_zones([(world.maps[0].zones[0].id, 0)]);
    let placements = Arc::new(store.place(&world, &rules));
    (Env { world: Arc::new(world), rules: Arc::new(rules), placements, token_key: [0; 32], threads: 1 }, store)
}

/// Starts the only zone, at a new generation.
pub(super) fn start_zone(now: Duration, env: &Env, published: Option<LoadedWorld>, store: &mut MemoryStore) -> Zone {
    let zone = *store.cluster().zones.keys().next().expect("a harness has a zone");
    store.apply(Change::Restart { zone, epoch: store.cluster().zones[&zone].epoch, server: ServerId(1) });
    let (zones, layouts) = (store.cluster().zones.clone(), Arc::new(store.cluster().layouts.clone()));
    let settings = Settings { recording_mib: 0, ..Settings::default() };
    let directory = Arc::new(Directory { zones, layouts, settings, ..Directory::default() });
    let epoch = directory.zones[&zone].epoch;
    let mut seed = [0; 32];
    seed[..4].copy_from_slice(&(epoch.generation - 1).to_le_bytes());
    Zone::new(now, env, Start { zone, epoch, directory, image: None, worlds: published.into_iter().collect() }, seed)
}
