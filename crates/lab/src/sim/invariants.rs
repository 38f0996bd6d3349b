//! What must hold at every moment, and what must hold once everything has healed.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tickmesh_core::Epoch;
use tickmesh_core::format::actor::{Address, to_micros};
use tickmesh_core::format::layout::home_of;
use tickmesh_core::format::ledger::Holder;
use tickmesh_core::format::order::Order;
use tickmesh_core::memory_store::MemoryStore;
use tickmesh_core::zone::Owned;
use tickmesh_wire::{EntityId, MAX_DATAGRAM_BYTES, Tick, ZoneId};
use tickmesh_world::Rect;

use super::bots::Bots;
use super::network::Network;
use super::process::Processes;
use super::timeline::{Run, Setback};
use super::worlds::Worlds;

const MESSAGE_INTERVAL: Duration = Duration::from_millis(300);
const LEDGER_INTERVAL: Duration = Duration::from_secs(5);
/// With no faults, a stored message that is due takes effect well within this.
const MESSAGE_PATIENCE: Duration = Duration::from_secs(1);

/// More than an entity gets past a border before it is handed over.
const STRAY_M: f32 = 12.0;

/// The cluster that is checked.
#[derive(Clone, Copy)]
pub(super) struct Subject<'a> {
    pub(super) network: &'a Network,
    pub(super) processes: &'a Processes,
    pub(super) store: &'a MemoryStore,
    pub(super) bots: &'a Bots,
    pub(super) worlds: &'a Worlds,
}

#[derive(Default)]
pub(super) struct Invariants {
    /// Whether players are sent numbered messages, which costs them bandwidth.
    numbers_messages: bool,
    message_at: Duration,
    ledger_at: Duration,
    messages: u64,
    /// The messages that each stream was sent, in order. A stream is a player at one generation.
    sent: BTreeMap<(EntityId, u32), Vec<u64>>,
    /// Each player's stream, and how many of its messages have arrived.
    received: BTreeMap<EntityId, (u32, usize)>,
    rows: BTreeMap<EntityId, (Epoch, Tick)>,
}

impl Invariants {
    pub(super) fn set_numbers_messages(&mut self, is_on: bool) {
        self.numbers_messages = is_on;
    }

    /// Returns what is broken, if anything is.
    pub(super) fn check(&mut self, cluster: Subject, setbacks: Vec<Setback>) -> Result<(), String> {
        check_owners(cluster)?;
        check_ground(cluster)?;
        self.check_rows(cluster)?;
        check_setbacks(cluster, setbacks)?;
        if cluster.store.actors().handled_twice() > 0 {
            return Err("a shared actor has handled a message twice".into());
        }
        let now = cluster.network.now();
        if now >= self.ledger_at {
            self.ledger_at = now + LEDGER_INTERVAL;
            check_ledger(cluster)?;
            check_uniques(cluster)?;
            check_datagrams(cluster)?;
        }
        Ok(())
    }

    fn check_rows(&mut self, cluster: Subject) -> Result<(), String> {
        for row in cluster.store.rows().values() {
            let age = (row.epoch, row.tick);
            if let Some((epoch, _)) = self.rows.insert(row.id, age).filter(|&before| before > age) {
                return Err(format!(
                    "entity {}'s row at {epoch} was overwritten by an older one at {}",
                    row.id, row.epoch
                ));
            }
        }
        Ok(())
    }

    /// Sends every player its next numbered message, if those are on and one is due.
    pub(super) fn send_numbered_messages(&mut self, now: Duration, processes: &mut Processes) {
        if !self.numbers_messages || now < self.message_at {
            return;
        }
        self.message_at = now + MESSAGE_INTERVAL;
        for zone in processes.awake_zones(now) {
            self.messages += 1;
            let generations: BTreeMap<_, _> =
                zone.owned().map(|Owned { id, epoch, .. }| (id, epoch.generation)).collect();
            for player in zone.obey(&Order::Broadcast(format!("#{}", self.messages))) {
                self.sent.entry((player.id, generations[&player.id])).or_default().push(self.messages);
            }
        }
    }

    pub(super) fn check_broadcasts(&mut self, player: EntityId, texts: Vec<String>) -> Result<(), String> {
        for text in texts {
            let Some(number) = text.strip_prefix('#').and_then(|number| number.parse().ok()) else { continue };
            let mut streams = self.sent.range((player, 0)..=(player, u32::MAX));
            let place = streams.find_map(|(&(_, stream), sent)| Some((stream, sent.binary_search(&number).ok()?)));
            let last = self.received.get(&player).copied().unwrap_or_default();
            match place {
                Some((stream, at)) if (stream, at) == last || stream > last.0 && at == 0 => {
                    self.received.insert(player, (stream, at + 1));
                }
                _ => {
                    return Err(format!("player {player} got message {place:?} of a stream when it expected {last:?}"));
                }
            }
        }
        Ok(())
    }

    /// What is not yet as it should be in a world with no faults.
    pub(super) fn find_damage(&self, cluster: Subject) -> Option<String> {
        let mut owners = BTreeMap::<_, Vec<_>>::new();
        for (_, zone) in cluster.processes.zones() {
            for Owned { id, epoch, .. } in zone.owned() {
                owners.entry(id).or_default().push(epoch.generation);
            }
        }
        let zones = cluster.store.cluster().zones.keys().find_map(|&id| {
            let count = cluster.processes.zones().filter(|(_, zone)| zone.id() == id).count();
            (count != 1).then(|| format!("zone {id} runs {count} times"))
        });
        let doubled = owners.iter().find(|(_, all)| all.len() > 1).map(|(id, _)| format!("entity {id} is doubled"));
        let mut kept = cluster.store.rows().values().filter(|row| !row.id.is_character() && row.saved.is_some());
        let has_published = !cluster.store.publications().world().is_unpublished();
        let retired: BTreeSet<_> =
            cluster.processes.zones().flat_map(|(_, zone)| zone.unloaded()).filter(|_| has_published).collect();
        let lost = kept
            .find(|row| !owners.contains_key(&row.id) && !retired.contains(&row.id))
            .map(|row| format!("entity {} is lost", row.id));
        let absent = cluster.bots.iter().enumerate().find_map(|(index, bot)| {
            let player = cluster.bots.character(index);
            let is_heard = bot.client().is_some_and(|client| client.is_in_control());
            let Some(&[generation]) = owners.get(&player).map(Vec::as_slice).filter(|_| is_heard) else {
                return Some(format!("player {player} is not back in play"));
            };
            let sent = self.sent.get(&(player, generation)).map_or(0, Vec::len);
            let received = self.received.get(&player).filter(|it| it.0 == generation).map_or(0, |it| it.1);
            (received != sent).then(|| format!("player {player} got {received} of its last {sent} reliable messages"))
        });
        let overdue_us = to_micros(cluster.network.now().saturating_sub(MESSAGE_PATIENCE));
        let is_awaited = |to: &Address| to.entity().map_or(to.kind != Address::OPERATOR, |id| owners.contains_key(&id));
        let stuck = cluster.store.actors().messages().find(|it| it.id.at_us < overdue_us && is_awaited(&it.to));
        zones
            .or(cluster.find_unpublished())
            .or_else(|| find_misplaced(cluster))
            .or(doubled)
            .or(lost)
            .or(absent)
            .or(cluster.find_client_behind())
            .or(stuck.map(|it| format!("a message for {} is not handled", it.to)))
    }
}

impl Subject<'_> {
    /// What is left to do of the last publish.
    pub(super) fn find_unpublished(self) -> Option<String> {
        let publications = self.store.publications();
        if let Some(pending) = &publications.pending {
            return Some(format!("version {} is still being published", pending.version.number));
        }
        let current = publications.current().filter(|version| version.is_published)?;
        if let Some((server, zone)) = self.processes.zones().find(|(_, zone)| zone.world() != publications.world()) {
            return Some(format!("zone {} on server {server} does not run version {}", zone.id(), current.number));
        }
        let (world, cluster) = (self.worlds.open(current.pack).ok()?, self.store.cluster());
        let is_instance = |map: u16| world.maps.get(usize::from(map)).is_some_and(|map| map.instanced);
        let listed =
            cluster.zones.iter().filter(|(_, placement)| !is_instance(placement.map)).map(|(&zone, _)| home_of(zone));
        let (listed, wanted) =
            (BTreeSet::from_iter(listed), BTreeSet::from_iter(world.zones().map(|(_, area)| area.id)));
        let wrong =
            listed.symmetric_difference(&wanted).next().or(wanted.iter().find(|&&zone| !cluster.is_running(zone)));
        wrong.map(|zone| format!("zone {zone} is not as version {} has it", current.number))
    }

    fn find_client_behind(self) -> Option<String> {
        let level = self.store.publications().current()?.level;
        let levels = self.bots.iter().map(|bot| Some(bot.client()?.world()?.level_version()));
        let behind = levels.enumerate().find(|&(_, own)| own != Some(level));
        behind.map(|(index, _)| format!("bot {index} plays in another world than the servers"))
    }
}

/// An owner that has been fenced may not know yet, so two generations may overlap. One never does with itself.
fn check_owners(cluster: Subject) -> Result<(), String> {
    let (mut zones, mut entities) = (BTreeSet::new(), BTreeMap::new());
    for (_, zone) in cluster.processes.zones() {
        if !zones.insert((zone.id(), zone.epoch().generation)) {
            return Err(format!("zone {} runs twice in generation {}", zone.id(), zone.epoch().generation));
        }
        for Owned { id, epoch, .. } in zone.owned() {
            if let Some(other) = entities.insert((id, epoch.generation), zone.id()) {
                return Err(format!("entity {id} at {epoch} is owned by both zone {other} and zone {}", zone.id()));
            }
        }
    }
    Ok(())
}

type Ground = (ZoneId, Rect);

/// Each zone that is split, with its ground and that of each of its parts.
fn grounds(cluster: Subject) -> Vec<(ZoneId, Rect, Vec<Ground>)> {
    let layouts = &cluster.store.cluster().layouts;
    let current = cluster.store.publications().current().filter(|_| !layouts.is_empty());
    let Some(world) = current.and_then(|version| cluster.worlds.open(version.pack).ok()) else { return Vec::new() };
    let of_zone = |(_, area): (u16, &tickmesh_world::ZoneArea)| {
        let plots = layouts.get(&area.id)?.plots(area.rect, cluster.network.now());
        Some((area.id, area.rect, plots.into_iter().filter_map(|plot| Some((plot.id, plot.ground?))).collect()))
    };
    world.zones().filter_map(of_zone).collect()
}

/// Every point has exactly one owner: the parts lie within their zone, do not overlap, add up to it, and exist.
fn check_ground(cluster: Subject) -> Result<(), String> {
    let shared_m2 = |a: Rect, b: Rect| (a.max.min(b.max) - a.min.max(b.min)).max(Default::default()).element_product();
    for (zone, whole, parts) in grounds(cluster) {
        let mut unowned_m2 = shared_m2(whole, whole);
        for (index, &(part, ground)) in parts.iter().enumerate() {
            unowned_m2 -= shared_m2(ground, whole);
            if parts[..index].iter().any(|&(other, theirs)| other == part || shared_m2(ground, theirs) > 0.0) {
                return Err(format!("some of zone {zone} has two owners"));
            } else if !cluster.store.cluster().zones.contains_key(&part) {
                return Err(format!("some of zone {zone} belongs to part {part}, which has closed"));
            }
        }
        if unowned_m2.abs() > shared_m2(whole, whole) * 1e-5 {
            return Err(format!("{unowned_m2} square metres of zone {zone} have no owner"));
        }
    }
    Ok(())
}

/// An entity that is with another part than the one whose ground it stands on, or a part that should have closed.
fn find_misplaced(cluster: Subject) -> Option<String> {
    let layouts = &cluster.store.cluster().layouts;
    let grounds: BTreeMap<_, _> = grounds(cluster).into_iter().flat_map(|(.., parts)| parts).collect();
    cluster.processes.zones().find_map(|(_, zone)| {
        let layout = layouts.get(&home_of(zone.id())).filter(|layout| !layout.is_changing())?;
        if !layout.parts().contains(&zone.id()) {
            return Some(format!("part {} was merged, and has not closed", zone.id()));
        }
        let own = grounds.get(&zone.id())?;
        let is_theirs = |it: &Owned| grounds.values().any(|ground| ground.distance_m(it.position) == 0.0);
        let stray = zone.owned().find(|it| !it.is_absent && own.distance_m(it.position) > STRAY_M && is_theirs(it))?;
        Some(format!("entity {} has stayed with part {}", stray.id, zone.id()))
    })
}

fn check_setbacks(cluster: Subject, setbacks: Vec<Setback>) -> Result<(), String> {
    for Setback { id, lost_ticks, owners } in setbacks {
        // A player does not wait for an owner that nobody can reach, so for it that is a crash too.
        let is_gone = |&(run, server)| {
            has_ended(cluster, run)
                || id.is_character() && cluster.network.faults().was_cut_off(cluster.network.now(), server)
        };
        if !owners.iter().any(is_gone) {
            return Err(format!("entity {id} went {lost_ticks} ticks back in time, though no owner of it had crashed"));
        }
    }
    Ok(())
}

fn has_ended(cluster: Subject, Run { zone, generation }: Run) -> bool {
    let is_placed = cluster.store.cluster().zones.get(&zone).is_some_and(|it| it.epoch.generation == generation);
    !is_placed || !cluster.processes.zones().any(|(_, it)| it.id() == zone && it.epoch().generation == generation)
}

fn check_ledger(cluster: Subject) -> Result<(), String> {
    let mut unaccounted = BTreeMap::<_, i64>::new();
    for one in cluster.store.transfers().flat_map(|transfer| &transfer.moves) {
        let minted = i64::from(one.from == Holder::World) - i64::from(one.to == Holder::World);
        *unaccounted.entry(&one.item).or_default() += minted * one.amount;
    }
    for (holder, balance) in cluster.store.balances() {
        *unaccounted.entry(&balance.item).or_default() -= balance.amount;
        if balance.amount < 0 {
            return Err(format!("{holder} has {} {}", balance.amount, balance.item));
        }
    }
    let wrong = unaccounted.into_iter().find(|&(_, amount)| amount != 0);
    wrong.map_or(Ok(()), |(item, amount)| Err(format!("the ledger has lost {amount} {item}")))
}

/// Each unique item was made once, and has been given only by whoever had got it.
fn check_uniques(cluster: Subject) -> Result<(), String> {
    let mut held = BTreeMap::<_, i64>::new();
    for one in cluster.store.transfers().flat_map(|transfer| &transfer.uniques) {
        *held.entry((one.id, &one.to)).or_default() += 1;
        *held.entry((one.id, &one.from)).or_default() -= i64::from(one.item.is_none());
    }
    for unique in cluster.store.uniques() {
        *held.entry((unique.id, &unique.holder)).or_default() -= 1;
    }
    let wrong = held.into_iter().find(|&(_, count)| count != 0);
    wrong
        .map_or(Ok(()), |((id, holder), _)| Err(format!("the history of the unique item {id} is wrong about {holder}")))
}

fn check_datagrams(cluster: Subject) -> Result<(), String> {
    let sizes = cluster.bots.iter().filter_map(|bot| Some(bot.client()?.stats().max_datagram_bytes));
    let largest = sizes.max().filter(|&bytes| bytes > MAX_DATAGRAM_BYTES);
    largest.map_or(Ok(()), |bytes| Err(format!("a datagram had {bytes} bytes")))
}
