//! Decides which server runs each zone.
//!
//! Every control replica runs its own planner on what the database holds, and every change is a compare-and-swap, so
//! replicas need no leader. A wrong decision costs a restart and never a second owner.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tickmesh_wire::notice::Versions;
use tickmesh_wire::{Capabilities, EntityId, ServerId, ZoneId};
use tickmesh_world::World;

use crate::format::directory::{Directory, GatewayInfo, Holding, Placement, Report, Role};
use crate::format::layout::{Layouts, home_of, part_at};
use crate::format::{Epoch, Settings};

/// How often a planner looks at the cluster.
pub const PLAN_INTERVAL: Duration = Duration::from_millis(100);
/// A new server gets zones only after this many heartbeats, by when the others have made their links to it.
pub const INTRODUCTION_BEATS: u64 = 4;
/// A server's lease ends when a planner has watched it miss ten heartbeats.
const LEASE: Duration = Duration::from_millis(2_500);
/// A planner that could not see the database for this long has not been watching.
const BLIND_AFTER: Duration = Duration::from_secs(1);
/// Added to every lease after that, while servers find their way back.
const GRACE: Duration = Duration::from_secs(3);
/// A zone that has moved is not moved again for balance so soon, unless an idle server waits.
const SETTLE: Duration = Duration::from_secs(60);
/// For a server to report a zone that reached it just before its sender died.
const ARRIVAL: Duration = Duration::from_millis(750);
/// Added to what each zone is measured to take, so that neither noise nor a few who wander about move anything.
const ZONE_MILLICORES: u64 = 30;
/// What ten players are taken to cost where that has yet to be measured.
const TEN_PLAYERS_MILLICORES: u64 = 6;
/// For balance, in one round.
const MAX_MOVES: usize = 32;

/// A server, as the database has it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ServerRow {
    /// Its last heartbeat.
    pub report: Report,
    /// How many it has sent. Planners watch this rise, so no two clocks are ever compared.
    pub beats: u64,
    /// An operator wants it to get nothing new.
    pub cordoned: bool,
    /// An operator wants it emptied.
    pub drained: bool,
}

impl ServerRow {
    pub(crate) fn new(report: Report) -> Self {
        Self { report, beats: 0, cordoned: false, drained: false }
    }

    /// Whether it is being emptied.
    pub fn is_draining(&self) -> bool {
        self.drained || self.report.draining
    }

    /// Whether it takes new zones or clients.
    pub fn is_open(&self) -> bool {
        !self.cordoned && !self.is_draining()
    }
}

/// The servers and zones, as the database has them.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Cluster {
    /// Those with a lease.
    pub servers: BTreeMap<ServerId, ServerRow>,
    /// Every zone and open instance.
    pub zones: BTreeMap<ZoneId, Placement>,
    /// Zones that an operator placed, which are not moved for balance.
    pub pinned: Vec<ZoneId>,
    /// Of the zones that have ever been split.
    pub layouts: Layouts,
}

impl Cluster {
    /// What servers are told.
    pub fn directory(&self, versions: Versions, needs: Capabilities, settings: Settings) -> Directory {
        let mut directory = Directory { zones: self.zones.clone(), versions, needs, settings, ..Directory::default() };
        let split = self.layouts.iter().filter(|(_, layout)| layout.is_split());
        directory.layouts = Arc::new(split.map(|(&zone, layout)| (zone, layout.clone())).collect());
        directory.links_on_demand = self.servers_of_release_1() == 0;
        for (&id, row) in &self.servers {
            directory.draining.extend(row.drained.then_some(id));
            match &row.report.role {
                Role::Gateway(address) => directory.gateways.extend(row.is_open().then(|| GatewayInfo {
                    id,
                    address: *address,
                    web: row.report.web.clone(),
                })),
                Role::Zone(address) => {
                    directory.servers.insert(id, address.clone());
                    directory.open_servers.extend(row.is_open().then_some(id));
                    if row.is_open() && row.report.runs_actors {
                        directory.actor_servers.push(id);
                    }
                }
            }
        }
        directory
    }

    /// How many servers have yet to be upgraded.
    pub fn servers_of_release_1(&self) -> usize {
        self.servers.values().filter(|row| row.report.is_of_release_1()).count()
    }

    /// What its owner, or the server that it is moving to, last reported of a zone's present generation.
    pub fn holding(&self, zone: ZoneId) -> Option<&Holding> {
        let placement = self.zones.get(&zone)?;
        let rows = [placement.server, placement.target].into_iter().filter_map(|id| self.servers.get(&id?));
        let mut holdings = rows.flat_map(|row| &row.report.holdings);
        holdings.find(|it| it.zone == zone && it.epoch.generation == placement.epoch.generation)
    }

    /// The players in a zone.
    pub fn players(&self, zone: ZoneId) -> u32 {
        self.holding(zone).map_or(0, |holding| holding.players)
    }

    /// Whether a zone has been reported running.
    pub fn is_running(&self, zone: ZoneId) -> bool {
        self.holding(zone).is_some_and(|holding| !holding.is_loading)
    }

    /// What a zone weighs in placement. While its cuts move, its parts are taken to have the equal shares that they will.
    fn weight(&self, zone: ZoneId) -> u64 {
        let millicores = |zone| match self.holding(zone) {
            Some(holding) if holding.load.millicores > 0 => u64::from(holding.load.millicores),
            holding => holding.map_or(0, |holding| u64::from(holding.players) * TEN_PLAYERS_MILLICORES / 10),
        };
        let parts = self.layouts.get(&home_of(zone)).filter(|it| it.is_changing()).map(|layout| layout.parts());
        let mean = parts.map(|parts| parts.iter().copied().map(millicores).sum::<u64>() / parts.len() as u64);
        ZONE_MILLICORES + mean.unwrap_or_else(|| millicores(zone))
    }

    /// Whether a server of release 1 would take it for something else.
    pub fn is_part(&self, zone: ZoneId) -> bool {
        home_of(zone) != zone || self.layouts.get(&zone).is_some_and(|layout| layout.is_split())
    }

    /// The zone in which a login looks for a character whose row names `saved`.
    pub fn first_guess(&self, world: &World, character: EntityId, saved: ZoneId) -> ZoneId {
        if self.zones.contains_key(&saved) {
            return saved;
        }
        let spawn = world.maps[0].spawn(character.0).position;
        part_at(&self.layouts, world.maps[0].zone_at(spawn), spawn, Duration::MAX).0
    }
}

/// A change to the cluster. Each is made only if the zone's `epoch`, or the server's `beats`, is still as given.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "the variants explain their fields")]
pub enum Change {
    /// Ends a server's lease.
    Expire { server: ServerId, beats: u64 },
    /// Gives a zone to a server at a new generation, to start from its checkpoints.
    Restart { zone: ZoneId, epoch: Epoch, server: ServerId },
    /// Records that a zone has arrived at a server. Here `epoch` is the new one, which must be a later hop.
    Confirm { zone: ZoneId, epoch: Epoch, server: ServerId },
    /// Asks a zone's owner to move it, or not to.
    Aim { zone: ZoneId, epoch: Epoch, target: Option<ServerId> },
}

struct Watch {
    beats: u64,
    changed_at: Duration,
    expires_at: Duration,
    /// Tokens issued for this gateway lately, which its load does not show yet.
    promised: u32,
    /// It was seen to die, unless its beats get past this. One may have been on its way.
    last_beat: Option<u64>,
}

/// One control replica's view of the cluster over time. `now` is any monotonic clock.
#[derive(Default)]
pub struct Planner {
    looked_at: Option<Duration>,
    servers: BTreeMap<ServerId, Watch>,
    /// Each zone's epoch, when it got it, and when a server was last seen holding it.
    zones: BTreeMap<ZoneId, (Epoch, Duration, Duration)>,
}

impl Planner {
    /// The least loaded gateway that is open, preferring those heard from lately, and then those that browsers can reach.
    pub fn pick_gateway(&mut self, now: Duration, cluster: &Cluster) -> Option<GatewayInfo> {
        // A row that has not changed since this planner began may be of a gateway that stopped long ago.
        let is_heard = |id| self.servers.get(id).is_none_or(|watch| !watch.changed_at.is_zero());
        let gateways =
            cluster.servers.iter().filter(|(id, row)| row.is_open() && is_heard(id)).filter_map(|(&id, row)| match row
                .report
                .role
            {
                Role::Gateway(address) => {
                    Some((GatewayInfo { id, address, web: row.report.web.clone() }, row.report.load))
                }
                Role::Zone(_) => None,
            });
        let (gateway, _) = gateways.min_by_key(|(gateway, load)| match self.servers.get(&gateway.id) {
            Some(watch) => (now > watch.changed_at + BLIND_AFTER, gateway.web.is_none(), load + watch.promised),
            None => (false, gateway.web.is_none(), *load),
        })?;
        self.servers.entry(gateway.id).and_modify(|watch| watch.promised += 1);
        Some(gateway)
    }

    /// Ends a server's lease with the next plan, since its process is known to have gone.
    pub fn note_death(&mut self, server: ServerId) {
        self.servers.entry(server).and_modify(|watch| watch.last_beat = Some(watch.beats + 1));
    }

    /// Looks at the cluster, and says what to change.
    pub fn plan(&mut self, now: Duration, cluster: &Cluster) -> Vec<Change> {
        let was_blind = self.looked_at.replace(now).is_none_or(|at| now > at + BLIND_AFTER);
        let mut changes = self.watch_servers(now, was_blind, cluster);
        let is_live = |id: &ServerId| self.servers.get(id).is_some_and(|watch| now < watch.expires_at);
        let live: BTreeMap<_, _> =
            cluster.servers.iter().filter(|(id, _)| is_live(id)).map(|(&id, row)| (id, row)).collect();
        let holders = find_holders(cluster, &live);
        let is_starting = live.values().all(|row| row.report.holdings.is_empty());
        // One that has gone quiet keeps what it has until its lease ends, but gets nothing more.
        let takes_zones = |(id, row): &(&ServerId, &&ServerRow)| {
            matches!(row.report.role, Role::Zone(_))
                && row.is_open()
                && (row.beats >= INTRODUCTION_BEATS || is_starting)
                && now <= self.servers[id].changed_at + BLIND_AFTER
        };
        let mut loads: BTreeMap<_, u64> = live.iter().filter(takes_zones).map(|(&id, _)| (id, 0)).collect();
        let weight = |zone| cluster.weight(zone);
        let old: Vec<_> = live.iter().filter(|(_, row)| row.report.is_of_release_1()).map(|(&id, _)| id).collect();
        let can_run = |zone, server| !old.contains(&server) || !cluster.is_part(zone);
        for (&zone, placement) in &cluster.zones {
            if let Some(load) = placement.target.or(placement.server).and_then(|id| loads.get_mut(&id)) {
                *load += weight(zone);
            }
        }

        self.zones.retain(|zone, _| cluster.zones.contains_key(zone));
        let mut movable = Vec::new();
        for (&zone, &Placement { server, epoch, target, .. }) in &cluster.zones {
            let watch = self.zones.entry(zone).or_insert((epoch, Duration::ZERO, now));
            if watch.0 != epoch {
                *watch = (epoch, if epoch.hop > 0 { now } else { Duration::ZERO }, now);
            }
            let holder = holders.get(&zone).copied().filter(|(held, _)| *held >= epoch);
            if holder.is_some() || was_blind {
                watch.2 = if was_blind { now + GRACE } else { now };
            }
            let owner = server.and_then(|id| live.get(&id));
            let may_have_arrived = target.is_some_and(|id| live.contains_key(&id)) && now <= watch.2 + ARRIVAL;
            let is_dropped = owner.map_or(!may_have_arrived, |row| row.report.dropped.contains(&(zone, epoch)));
            let is_lost = is_dropped || now > watch.2 + LEASE;

            if let Some((epoch, server)) = holder.filter(|(held, _)| *held > epoch) {
                changes.push(Change::Confirm { zone, epoch, server });
            } else if is_lost {
                changes.extend(
                    take_lightest(&mut loads, weight(zone), |to| can_run(zone, to)).map(|server| Change::Restart {
                        zone,
                        epoch,
                        server,
                    }),
                );
            } else if target.is_some_and(|target| !loads.contains_key(&target)) {
                changes.push(Change::Aim { zone, epoch, target: None });
            } else if target.is_none() && owner.is_some_and(|row| row.is_draining()) {
                changes.extend(take_lightest(&mut loads, weight(zone), |to| can_run(zone, to)).map(|to| Change::Aim {
                    zone,
                    epoch,
                    target: Some(to),
                }));
            } else if let (Some(from), None, false) = (server, target, cluster.pinned.contains(&zone)) {
                let has_settled = watch.1.is_zero() || now > watch.1 + SETTLE;
                movable.push((zone, epoch, from, weight(zone), has_settled));
            }
        }
        changes.extend(balance(loads, movable, can_run));
        changes
    }

    fn watch_servers(&mut self, now: Duration, was_blind: bool, cluster: &Cluster) -> Vec<Change> {
        self.servers.retain(|id, _| cluster.servers.contains_key(id));
        let mut expired = Vec::new();
        for (&server, &ServerRow { beats, .. }) in &cluster.servers {
            // After a blind spell, a row alone is no sign of life.
            let changed_at = if was_blind { Duration::ZERO } else { now };
            let new = Watch { beats, changed_at, expires_at: now + LEASE, promised: 0, last_beat: None };
            let watch = self.servers.entry(server).or_insert(new);
            if watch.beats != beats {
                let promised = watch.promised * 3 / 4;
                *watch = Watch { beats, changed_at: now, expires_at: now + LEASE, promised, ..*watch };
            }
            if watch.last_beat.is_some_and(|last| beats <= last) {
                watch.expires_at = now;
            } else if was_blind {
                watch.expires_at = now + LEASE + GRACE;
            }
            if now >= watch.expires_at {
                expired.push(Change::Expire { server, beats });
            }
        }
        expired
    }
}

/// The newest run of each zone's present generation, and its server.
fn find_holders(cluster: &Cluster, live: &BTreeMap<ServerId, &ServerRow>) -> BTreeMap<ZoneId, (Epoch, ServerId)> {
    let mut holders = BTreeMap::new();
    for (&server, row) in live {
        for &Holding { zone, epoch, .. } in &row.report.holdings {
            if cluster.zones.get(&zone).is_some_and(|placement| placement.epoch.generation == epoch.generation) {
                let newest = holders.entry(zone).or_insert((epoch, server));
                *newest = (epoch, server).max(*newest);
            }
        }
    }
    holders
}

fn take_lightest(
    loads: &mut BTreeMap<ServerId, u64>,
    weight: u64,
    can_run: impl Fn(ServerId) -> bool,
) -> Option<ServerId> {
    let (&id, load) = loads.iter_mut().filter(|(id, _)| can_run(**id)).min_by_key(|(_, load)| **load)?;
    *load += weight;
    Some(id)
}

/// Moves zones to the lightest server while that narrows a gap by a clear margin, so that no move invites its reverse.
fn balance(
    mut loads: BTreeMap<ServerId, u64>,
    mut movable: Vec<(ZoneId, Epoch, ServerId, u64, bool)>,
    can_run: impl Fn(ZoneId, ServerId) -> bool,
) -> Vec<Change> {
    let idle: Vec<_> = loads.iter().filter(|(_, load)| **load == 0).map(|(&id, _)| id).collect();
    let mut changes = Vec::new();
    while let Some((&to, &lightest)) = loads.iter().min_by_key(|(_, load)| **load)
        && changes.len() < MAX_MOVES
    {
        let worthwhile = movable.iter().enumerate().filter_map(|(index, &(zone, _, from, weight, has_settled))| {
            let gap = loads.get(&from)? - lightest;
            ((has_settled || idle.contains(&to)) && weight * 4 < gap * 3 && can_run(zone, to))
                .then_some((gap, weight, index))
        });
        let Some((.., index)) = worthwhile.max() else { break };
        let (zone, epoch, from, weight, _) = movable.swap_remove(index);
        loads.entry(from).and_modify(|load| *load -= weight);
        loads.entry(to).and_modify(|load| *load += weight);
        changes.push(Change::Aim { zone, epoch, target: Some(to) });
    }
    changes
}
