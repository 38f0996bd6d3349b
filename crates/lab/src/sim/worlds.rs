//! The worlds of a run, as servers load them and clients download them.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tickmesh_client::Client;
use tickmesh_core::Rules;
use tickmesh_world::{Level, Pack, PackId, Rect, Vec3, World, WorldError, ZoneArea, cuboid};

struct Entry {
    pack: Pack,
    /// Every client and server shares one copy.
    world: OnceCell<Arc<World>>,
}

/// By their packs.
pub(super) struct Worlds {
    rules: Arc<Rules>,
    entries: BTreeMap<PackId, Entry>,
}

impl Worlds {
    pub(super) fn new(rules: Arc<Rules>) -> Self {
        Self { rules, entries: BTreeMap::new() }
    }

    pub(super) fn add(&mut self, pack: &Pack) {
        self.entries.entry(pack.id()).or_insert_with(|| Entry { pack: pack.clone(), world: OnceCell::new() });
    }

    pub(super) fn open(&self, id: PackId) -> Result<Arc<World>, WorldError> {
        let Entry { pack, world } = &self.entries[&id];
        if let Some(world) = world.get() {
            return Ok(world.clone());
        }
        let opened = self.rules.prepare(pack)?;
        Ok(world.get_or_init(|| opened.into()).clone())
    }
}

/// One client's download.
#[derive(Default)]
pub(super) struct Download {
    /// With when it began.
    pack: Option<(PackId, Duration)>,
}

impl Download {
    /// Gives a client the pack that it wants, once it has wanted that for a span.
    pub(super) fn serve(&mut self, now: Duration, client: &mut Client, span: Duration, worlds: &Worlds) {
        let Some((id, bytes)) = client.wanted_pack().map(|pack| (pack.id, pack.bytes)) else {
            self.pack = None;
            return;
        };
        self.pack.take_if(|(known, _)| *known != id);
        let elapsed = now - self.pack.get_or_insert((id, now)).1;
        if elapsed < span {
            return client.report_download((bytes as f64 * elapsed.div_duration_f64(span)) as u64, None);
        }
        match worlds.open(id) {
            Ok(world) => _ = client.offer_world(world),
            Err(error) => client.report_download(bytes, Some(error.to_string())),
        }
    }
}

/// Worlds that a game which runs in this one should run in too, for publishes among faults: itself, one with its zones
/// redrawn, and one with a pillar and other tuning.
pub fn variations(world: &World) -> Vec<World> {
    vec![world.clone(), redrawn(world.clone()), rebuilt(world.clone())]
}

/// The first two zones are cut in halves. One half of the first keeps its name.
fn redrawn(mut world: World) -> World {
    let map = &mut world.maps[0];
    let others = map.zones.split_off(map.zones.len().min(2));
    for (index, ZoneArea { name, rect, .. }) in std::mem::replace(&mut map.zones, others).into_iter().enumerate() {
        let middle = rect.min.midpoint(rect.max).x;
        let west = if index == 0 { name.clone() } else { format!("{name} west") };
        map.zones.push(ZoneArea::new(&west, Rect { max: rect.max.with_x(middle), ..rect }));
        map.zones.push(ZoneArea::new(&format!("{name} east"), Rect { min: rect.min.with_x(middle), ..rect }));
    }
    map.sort_by_place();
    world
}

/// The pillar stands beside a spawn point, where players come by.
fn rebuilt(mut world: World) -> World {
    world.tuning.jump_speed_m_s = (world.tuning.jump_speed_m_s + 0.5).min(100.0);
    let map = &mut world.maps[0];
    let foot = map.spawns[0].position + Vec3::X * (world.tuning.radius_m as f32 + 1.0);
    let pillar = cuboid(foot - Vec3::new(0.5, 0.0, 0.5), foot + Vec3::new(0.5, 3.0, 0.5));
    if let Ok(level) = Level::new(map.level.triangles().chain(pillar).collect()) {
        map.level = level;
    }
    let (first, clear_m) = (map.spawns[0], world.tuning.radius_m as f32 + 0.75);
    map.spawns.retain(|spawn| *spawn == first || (spawn.position - foot).with_y(0.0).length() > clear_m);
    world
}
