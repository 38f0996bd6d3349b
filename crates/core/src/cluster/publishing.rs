//! Takes a world from being given to being the cluster's.
//!
//! A version is stored as pending. Once every server has loaded it, one transaction makes it the present one, redraws
//! the zones and names the time of the switch. A crash before that leaves the old world, and one after it the new.

use std::collections::BTreeSet;
use std::time::Duration;

use tickmesh_wire::notice::Versions;
use tickmesh_wire::worlds::{PackId, WorldNumber};
use tickmesh_wire::{Capabilities, PROTOCOL_VERSION};
use tickmesh_world::{Map, Movement, Pack, Rect, World};

use super::placement::{Cluster, ServerRow};
use crate::format::Settings;
use crate::format::directory::{Directory, Role};
use crate::format::worlds::{Followers, NO_MAP, Pending, Publications, Redrawing, Version, Worlds};

/// The versions that are kept, with their packs.
pub const MAX_HISTORY: usize = 32;
/// A publish that some server has not loaded by then is given up.
pub const LOAD_LIMIT: Duration = Duration::from_secs(15 * 60);
/// From the commit to the switch: time for a round of control's and a heartbeat. A zone that hears later is only late.
const NOTICE: Duration = Duration::from_millis(300);
/// The same with time for new zones to start.
const REDRAWING_NOTICE: Duration = Duration::from_millis(1_000);
/// For a save in `dev`, which is one process and has a designer waiting.
const SAVE_NOTICE: Duration = Duration::from_millis(100);
/// The sentences that are kept of a version's changes.
const MAX_CHANGES: usize = 40;

/// What a control replica is to do about the world that it was started with.
#[derive(Debug, PartialEq, Eq)]
pub enum Startup {
    /// Run the present version, which was published.
    KeepPublished,
    /// Take it as the present version, which it differs from in nothing that servers must agree on.
    Replace,
    /// Cut over to it, unless any server is running.
    CutOver,
}

impl Version {
    /// With no number, author or changes yet.
    pub fn new(now: Duration, world: &World, pack: &Pack, movement: &Movement) -> Self {
        Self {
            number: 0,
            is_published: false,
            pack: pack.id(),
            bytes: pack.bytes().len() as u64,
            level: world.level_version(),
            fingerprint: world.fingerprint(movement),
            tuning: world.tuning,
            needs: world.needs(),
            at: now,
            author: String::new(),
            note: String::new(),
            changes: Vec::new(),
        }
    }
}

impl Redrawing {
    /// From one world to another.
    pub fn new(before: &World, world: &World) -> Self {
        let index_now =
            |old: &Map| world.maps.iter().position(|it| it.name == old.name && it.instanced == old.instanced);
        let maps: Vec<_> = before.maps.iter().map(|map| index_now(map).map_or(NO_MAP, |index| index as u16)).collect();
        let known: BTreeSet<_> = before.zones().map(|(_, area)| area.id).collect();
        let overlap = |a: Rect, b: Rect| a.min.max(b.min).cmplt(a.max.min(b.max)).all();
        let heirs = world.zones().filter(|(_, area)| !known.contains(&area.id)).filter(|(map, area)| {
            before.zones().any(|(old_map, old)| maps[usize::from(old_map)] == *map && overlap(old.rect, area.rect))
        });
        Self {
            zones: world.zones().map(|(map, area)| (area.id, map)).collect(),
            heirs: heirs.map(|(_, area)| area.id).collect(),
            maps,
        }
    }

    /// The index now of a map of the world before.
    pub fn map(&self, before: u16) -> u16 {
        self.maps.get(usize::from(before)).copied().unwrap_or(NO_MAP)
    }
}

/// Refuses a change of world that a running cluster cannot make.
pub fn refuse_cut_over(before: &World, world: &World) -> Result<(), String> {
    if world.rate != before.rate {
        return Err(format!(
            "the tick rate would go from {} to {} Hz, and that is a cut-over: every saved time and every client's \
                 clock counts in ticks; stop every service, and start them with this world",
            before.rate.hz(),
            world.rate.hz()
        ));
    }
    Ok(())
}

impl Pending {
    /// The way from the present world to another, which `version` describes. It is refused if it needs a cut-over.
    pub fn new(before: &World, world: &World, mut version: Version, wait: Duration) -> Result<Self, String> {
        refuse_cut_over(before, world)?;
        version.is_published = true;
        version.changes = world.changes_from(before);
        if version.changes.len() > MAX_CHANGES {
            let rest = version.changes.split_off(MAX_CHANGES).len();
            version.changes.push(format!("and {rest} more changes"));
        }
        Ok(Self { version, redrawing: Redrawing::new(before, world), wait, is_from_flag: false })
    }
}

impl Publications {
    /// The present version, unless no control replica of this release has run yet.
    pub fn current(&self) -> Option<&Version> {
        self.history.last()
    }

    /// What zones call it.
    pub fn world(&self) -> WorldNumber {
        self.current().map_or(WorldNumber::UNPUBLISHED, |version| version.offer().number)
    }

    /// Whether a server that is slow may still write entities to a zone that a publish or a merge has removed.
    pub fn may_leave_strays(&self, now: Duration, cluster: &Cluster) -> bool {
        let published_at = (!self.world().is_unpublished()).then_some(self.switch_at);
        cluster.layouts.values().map(|layout| layout.changed_at).chain(published_at).any(|at| now < at + LOAD_LIMIT)
    }

    /// The packs that are still of use.
    pub fn packs(&self) -> BTreeSet<PackId> {
        self.history.iter().chain(self.pending.iter().map(|it| &it.version)).map(|version| version.pack).collect()
    }

    /// Whether a server that was started with a world of this fingerprint can take part.
    pub fn admits(&self, fingerprint: u64) -> bool {
        self.fingerprints.contains(&fingerprint)
    }

    /// `running` is the fingerprint that the database gives for the cluster, which release 1 changes behind these
    /// records. With `is_exact`, any change to the files counts as another world.
    pub fn startup(&self, own: &Version, running: Option<u64>, is_exact: bool) -> Startup {
        match self.current().filter(|current| current.is_published && Some(current.fingerprint) == running) {
            Some(current) if is_exact && [self.flag, current.pack].contains(&own.pack) => Startup::KeepPublished,
            Some(_) if !is_exact && self.admits(own.fingerprint) => Startup::KeepPublished,
            None if running == Some(own.fingerprint) => Startup::Replace,
            _ => Startup::CutOver,
        }
    }

    /// Makes the world that the servers are started with the present one.
    pub fn start_with(&mut self, own: Version) {
        let current = self.current().filter(|current| !current.is_published);
        if current.is_some_and(|current| (current.pack, current.fingerprint) == (own.pack, own.fingerprint)) {
            return;
        }
        self.give_up("the servers were started with another world");
        self.flag = own.pack;
        self.fingerprints.clear();
        self.last_number += 1;
        self.make_current(Version { number: self.last_number, ..own });
    }

    /// Starts a publish, in place of any that is under way, and returns its number. The present world needs none.
    pub fn propose(&mut self, cluster: &Cluster, mut pending: Pending) -> Result<Option<u32>, String> {
        let old = cluster.servers_of_release_1();
        if old > 0 {
            return Err(format!(
                "{old} servers run release 1, and cannot change their world; finish the upgrade first"
            ));
        }
        let is_current = self.current().is_some_and(|current| current.pack == pending.version.pack);
        if is_current && (pending.is_from_flag || self.pending.is_some() || !self.may_differ_between_servers()) {
            self.give_up("it was rolled back");
            return Ok(None);
        }
        self.give_up("another world was published in its place");
        self.last_number += 1;
        pending.version.number = self.last_number;
        self.pending = Some(pending);
        Ok(Some(self.last_number))
    }

    /// Whether control has been started with edits that servers which ran on may not have read.
    fn may_differ_between_servers(&self) -> bool {
        matches!(&self.history[..], [.., before, last] if !last.is_published && before.fingerprint == last.fingerprint)
    }

    /// The next step of the publish under way, if one is due: these records after it, and the zones to go with them.
    pub fn advance(&self, now: Duration, cluster: &Cluster) -> Option<(Self, Option<Redrawing>)> {
        let Pending { version, redrawing, wait, is_from_flag } = self.pending.as_ref()?;
        let (number, waited) = (version.offer().number, now.saturating_sub(version.at));
        let is_loading = |row: &&ServerRow| row.report.worlds.as_ref().is_none_or(|worlds| worlds.loaded != number);
        let loading = cluster.servers.values().find(is_loading).map(|row| row.report.id);
        let overdue = loading.filter(|_| waited > LOAD_LIMIT).map(|id| format!("server {id} did not load it in time"));
        if let Some(why) = find_failure(cluster, number).or(overdue) {
            let mut after = self.clone();
            after.give_up(&why);
            return Some((after, None));
        }
        let is_downloading = cluster.followers().any(|zone| zone.newest != number || zone.downloading > 0);
        if loading.is_some() || is_downloading && waited < *wait || now < self.switch_at {
            return None;
        }
        let adds_zones = redrawing.zones.iter().any(|(zone, _)| !cluster.zones.contains_key(zone));
        let switch_at = now
            + match () {
                () if adds_zones => REDRAWING_NOTICE,
                () if *is_from_flag => SAVE_NOTICE,
                () => NOTICE,
            };
        let flag = if *is_from_flag { version.pack } else { self.flag };
        let mut after = Self { pending: None, switch_at, flag, ..self.clone() };
        after.make_current(version.clone());
        Some((after, Some(redrawing.clone())))
    }

    fn make_current(&mut self, version: Version) {
        self.fingerprints.insert(version.fingerprint);
        self.history.push(version);
        self.history.drain(..self.history.len().saturating_sub(MAX_HISTORY));
    }

    fn give_up(&mut self, why: &str) {
        if let Some(pending) = self.pending.take() {
            self.failure = Some((pending.version.number, why.into()));
        }
    }

    /// What servers are told. `needs` is what the game needs of clients in any world.
    pub fn directory(
        &self,
        cluster: &Cluster,
        movement: &Movement,
        needs: Capabilities,
        settings: Settings,
    ) -> Directory {
        let Some(current) = self.current() else { return Directory::default() };
        let versions = Versions { protocol: PROTOCOL_VERSION, movement: movement.version(), level: current.level };
        let worlds = Worlds {
            current: current.offer(),
            switch_at: self.switch_at,
            is_settled: cluster.runs(self.world()),
            next: self.pending.as_ref().map(|pending| pending.version.offer()),
            urls: cluster.pack_urls(),
        };
        Directory { worlds: Some(worlds), ..cluster.directory(versions, needs | current.needs, settings) }
    }
}

fn find_failure(cluster: &Cluster, number: WorldNumber) -> Option<String> {
    cluster.servers.iter().find_map(|(id, row)| match row.report.worlds.as_ref().map(|worlds| &worlds.failure) {
        None => Some(format!("server {id} runs release 1")),
        Some(Some((failed, why))) if *failed == number => Some(format!("server {id} cannot run it: {why}")),
        Some(_) => None,
    })
}

impl Cluster {
    /// Of each zone that has loaded.
    pub fn followers(&self) -> impl Iterator<Item = Followers> {
        let holdings = self.servers.values().flat_map(|row| &row.report.holdings);
        holdings.filter(|holding| !holding.is_loading).map(|holding| holding.followers)
    }

    /// Whether every zone has gone over to a world, and so has every server that could start one.
    pub fn runs(&self, world: WorldNumber) -> bool {
        let is_behind = |row: &ServerRow| row.report.worlds.as_ref().is_some_and(|worlds| worlds.running != world);
        let mut servers = self.servers.values().filter(|row| !row.report.draining || !row.report.holdings.is_empty());
        !servers.any(is_behind) && self.followers().all(|zone| zone.world == world)
    }

    /// Those of the open gateways, or else of any.
    fn pack_urls(&self) -> Vec<String> {
        let urls = |wants_open: bool| {
            let gateways = self.servers.values().filter(|row| matches!(row.report.role, Role::Gateway(_)));
            let chosen = gateways.filter(|row| row.is_open() || !wants_open);
            BTreeSet::from_iter(chosen.filter_map(|row| row.report.worlds.as_ref()?.url.clone()))
        };
        Some(urls(true)).filter(|open| !open.is_empty()).unwrap_or_else(|| urls(false)).into_iter().collect()
    }
}
