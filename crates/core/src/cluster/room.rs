//! Counts the slots that players take in each zone and in the world, for the login queue.

use std::collections::BTreeMap;
use std::time::Duration;

use tickmesh_wire::ZoneId;

use super::placement::Cluster;
use crate::format::{Epoch, Settings};

/// The players of a zone that has moved or restarted are back in it, and reported, after this long.
const SETTLE: Duration = Duration::from_secs(5);

/// The capacities, and how much of them is taken.
#[derive(Debug)]
pub struct Room {
    zone_capacity: u32,
    /// Zero is no limit.
    world_capacity: u32,
    taken: BTreeMap<ZoneId, u32>,
    total: u32,
}

impl Room {
    pub(super) fn new(settings: &Settings, players: BTreeMap<ZoneId, u32>) -> Self {
        let Settings { zone_capacity, world_capacity, .. } = *settings;
        Self { zone_capacity, world_capacity, total: players.values().sum(), taken: players }
    }

    pub(super) fn limits_world(&self) -> bool {
        self.world_capacity > 0
    }

    pub(super) fn is_world_full(&self) -> bool {
        self.limits_world() && self.total >= self.world_capacity
    }

    pub(super) fn has_slot(&self, zone: ZoneId) -> bool {
        !self.is_world_full() && self.taken.get(&zone).is_none_or(|&taken| taken < self.zone_capacity)
    }

    pub(super) fn take(&mut self, zone: ZoneId) {
        *self.taken.entry(zone).or_default() += 1;
        self.total += 1;
    }
}

struct ZoneCount {
    epoch: Epoch,
    players: u32,
    /// Until then its count only rises.
    settles_at: Duration,
}

/// Each zone's players over time. A zone that moves or restarts reports none for a moment, but frees no slot.
#[derive(Default)]
pub struct Headcount(BTreeMap<ZoneId, ZoneCount>);

impl Headcount {
    /// Looks at the cluster, and says what room it has.
    pub fn room(&mut self, now: Duration, cluster: &Cluster, settings: &Settings) -> Room {
        self.0.retain(|zone, _| cluster.zones.contains_key(zone));
        for (&zone, placement) in &cluster.zones {
            let first = ZoneCount { epoch: placement.epoch, players: 0, settles_at: Duration::ZERO };
            let count = self.0.entry(zone).or_insert(first);
            if count.epoch != placement.epoch || placement.target.is_some() || !cluster.is_running(zone) {
                count.epoch = placement.epoch;
                count.settles_at = now + SETTLE;
            }
            let reported = cluster.players(zone);
            count.players = if now < count.settles_at { count.players.max(reported) } else { reported };
        }
        Room::new(settings, self.0.iter().map(|(&zone, count)| (zone, count.players)).collect())
    }
}

#[cfg(test)]
mod tests {
    use tickmesh_wire::ServerId;

    use super::*;
    use crate::cluster::placement::ServerRow;
    use crate::format::directory::{Holding, Placement, Report, Role};

    const ZONE: ZoneId = ZoneId(1);

    fn cluster(generation: u32, players: u32) -> Cluster {
        let (id, epoch) = (ServerId(1), Epoch::new(generation));
        let report = Report {
            id,
            role: Role::Zone(String::new()),
            draining: false,
            load: players,
            holdings: vec![Holding {
                zone: ZONE,
                epoch,
                players,
                is_loading: false,
                followers: Default::default(),
                load: Default::default(),
            }],
            dropped: Vec::new(),
            runs_actors: true,
            revision: 0,
            worlds: None,
            web: None,
            threads: 1,
        };
        let placement = Placement { map: 0, server: Some(id), epoch, target: None };
        Cluster {
            servers: [(id, ServerRow::new(report))].into(),
            zones: [(ZONE, placement)].into(),
            ..Cluster::default()
        }
    }

    #[test]
    fn a_logout_frees_a_slot_at_once_and_a_restart_frees_none_until_its_players_could_be_back() {
        let settings = Settings { zone_capacity: 2, ..Settings::default() };
        let mut headcount = Headcount::default();
        let mut has_slot = |now, cluster: Cluster| headcount.room(now, &cluster, &settings).has_slot(ZONE);

        assert!(!has_slot(Duration::ZERO, cluster(1, 2)));
        assert!(has_slot(Duration::ZERO, cluster(1, 1)));
        assert!(!has_slot(Duration::ZERO, cluster(1, 2)));

        assert!(!has_slot(Duration::ZERO, cluster(2, 0)));
        assert!(has_slot(SETTLE, cluster(2, 1)));
    }
}
