//! Writes each client's packets, and batches them by gateway.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use glam::Vec3;
use tickmesh_wire::bits::BitWriter;
use tickmesh_wire::crowd::{FAR_PERIOD, MIDDLE_PERIOD, Tiers};
use tickmesh_wire::entity::HISTORY;
use tickmesh_wire::snapshot::{Basis, Header, MAX_SLOTS, MAX_SWITCHES, Pacing};
use tickmesh_wire::{Capabilities, Connection, MAX_PAYLOAD_BYTES, ServerId, Tick};
use tickmesh_world::Map;

use super::far::{Allowance, Editions, Subscriptions};
use super::interest::Interest;
use super::view::{Scratch, View, Viewer};
use super::work::{Relief, Terms};
use crate::format::packets::DownPacket;
use crate::format::player::{Link, SentSnapshot};
use crate::frame::{Frame, OwnState};
use crate::tally::{Count, Tally};

/// How often each view is chosen afresh. Something that appears or jumps is noticed at once.
const REFRESH: Duration = Duration::from_millis(250);
/// While messages wait, a client gets up to this many packets a second in all.
const BULK_PACKETS_PER_S: u32 = 120;
/// A switch farther away than this cannot matter to a client before its next snapshot.
const SWITCH_RANGE_M: f32 = 100.0;
/// A link that has queued, and takes fewer bytes a second than this, has only as many slots as one with no tiers.
const THIN_BYTES_S: f64 = 16_000.0;
/// The slots that are left are for the exceptions, and for those that are leaving.
const MAX_CROWD_IN_SLOTS: usize = MAX_SLOTS / 2;
/// Packets of pages alone that follow a snapshot.
const MAX_PAGE_PACKETS: usize = 12;
/// What a packet of pages needs beside them.
const PAGE_PACKET_BYTES: usize = 16;
/// The far tier keeps this much of a client's limit in hand, since a session starts with some to spare.
const LIMIT_SHARE: f64 = 0.995;

/// The parts of a session that its snapshot is written from.
pub(super) struct Recipient<'a> {
    pub(super) link: Link,
    pub(super) own: &'a OwnState,
    pub(super) place: u32,
    pub(super) basis: Basis,
    pub(super) pacing: Pacing,
    /// Until its client has the welcome, it gets only messages.
    pub(super) is_welcomed: bool,
    pub(super) connection: &'a mut Connection<SentSnapshot>,
    pub(super) view: &'a mut View,
    /// While it has a far tier.
    pub(super) far: &'a mut Option<Box<Subscriptions>>,
}

#[derive(Default)]
pub(super) struct SnapshotWriter {
    scratch: Scratch,
    writer: BitWriter,
    packets: BTreeMap<ServerId, Vec<u8>>,
    /// How large each gateway's last batch was.
    sizes: BTreeMap<ServerId, usize>,
    tally: Tally,
}

impl SnapshotWriter {
    pub(super) fn begin(&mut self, frame: &Frame) {
        self.scratch.begin_pass(frame);
    }

    pub(super) fn take_tally(&mut self) -> Tally {
        std::mem::take(&mut self.tally)
    }

    /// Returns whether there was a snapshot among the packets. `editions` are there unless the far tier is held back.
    pub(super) fn write(
        &mut self,
        now: Duration,
        mut to: Recipient,
        frame: &Frame,
        editions: Option<&Editions>,
        terms: &Terms,
    ) -> bool {
        let (world, settings) = (&terms.world, &terms.directory.settings);
        let position = to.own.motion.position_m().as_vec3();
        to.view.notice_newcomers(position, frame, world.view_radius_m);
        let Some(room) = to.connection.room(now, to.view.is_backlogged()) else { return false };
        if !to.is_welcomed {
            self.write_messages(now, &mut to, room, terms);
            return false;
        }
        let mut viewer = Viewer {
            id: to.own.id,
            place: to.place,
            position,
            tick: frame.tick(),
            packet: to.connection.next_number(),
            history_ticks: world.rate.ticks_in(HISTORY),
            rate: world.rate,
            middle_ticks: 1,
            reach_m: 0.0,
        };
        if to.view.refresh(&viewer, frame, interest(&to, terms), &mut self.scratch) {
            choose_pages(&mut to, &viewer, frame, editions, terms);
        }
        let tiers = (to.view.has_tiers() || to.far.is_some()).then(|| {
            viewer.middle_ticks = middle_ticks(to.connection.copies(now), terms);
            viewer.reach_m = to.far.as_ref().map_or(0.0, |far| far.reach_m());
            Tiers { reach_m: viewer.reach_m as u16, near: to.view.take_near_news() }
        });
        if let Some((far, editions)) = to.far.as_mut().zip(editions) {
            let resend_ticks = world.rate.ticks_in(to.connection.resend_after());
            far.find_due(editions, frame.tick(), world.rate.ticks_in(FAR_PERIOD), resend_ticks);
            self.tally.add(Count::NarrowedSnapshots, far.is_narrowed().into());
        }
        self.tally.add(Count::TieredSnapshots, tiers.is_some().into());
        let header = Header {
            tick: frame.tick().short(),
            snap: to.own.snap.number,
            basis: to.basis,
            motion: to.own.motion,
            status: to.own.status.clone(),
            pacing: to.pacing,
            switches: switches_near(&world.maps[usize::from(terms.map)], frame.switches(), position),
            world: to.own.new_world,
        };
        let messages_bytes = room / if to.view.is_backlogged() { 5 } else { 2 };
        let snapshot_bytes = usize::from(settings.snapshot_bytes);
        let (tiers_bytes, mut page_bytes) = (tiers.as_ref().map_or(0, Tiers::max_bytes), 0);
        to.connection.write_packet(
            now,
            (messages_bytes, header.max_bytes() + tiers_bytes),
            &mut self.writer,
            |writer| {
                writer.flag(true);
                header.write(writer);
                let budget_bytes = room.min(snapshot_bytes);
                let mut sent = to.view.write(viewer, frame, budget_bytes, tiers_bytes, &mut self.scratch, writer);
                if let Some(tiers) = &tiers {
                    tiers.write(writer);
                }
                if let Some((far, editions)) = to.far.as_mut().zip(editions) {
                    page_bytes = far.write(editions, frame.tick(), budget_bytes, writer, &mut sent);
                }
                sent
            },
        );
        self.emit(now, &mut to, page_bytes, terms);
        if !to.view.is_backlogged() || room > snapshot_bytes {
            self.write_bulk(now, &mut to, terms);
            if let Some(editions) = editions {
                self.write_pages(now, &mut to, editions, frame.tick(), terms);
            }
        }
        true
    }

    /// Adds packets of pages, while some are due and the link has room for the next.
    fn write_pages(&mut self, now: Duration, to: &mut Recipient, editions: &Editions, tick: Tick, terms: &Terms) {
        for _ in 0..MAX_PAGE_PACKETS {
            let Some(far) = to.far else { return };
            let Some(needed) = far.next_bytes(editions).map(|bytes| bytes + PAGE_PACKET_BYTES) else { return };
            let Some(room) = to.connection.room(now, false).filter(|&room| room >= needed) else { return };
            let mut page_bytes = 0;
            to.connection.write_packet(now, (0, needed), &mut self.writer, |writer| {
                let mut sent = SentSnapshot::new(tick, 0);
                writer.flag(false);
                page_bytes = far.write(editions, tick, room, writer, &mut sent);
                sent
            });
            self.emit(now, to, page_bytes, terms);
        }
    }

    /// Adds a few packets of messages alone, while the link has room for a good share of one.
    fn write_bulk(&mut self, now: Duration, to: &mut Recipient, terms: &Terms) {
        for _ in 1..(BULK_PACKETS_PER_S / terms.world.rate.hz()).clamp(1, 4) {
            if !to.connection.has_messages_due(now) {
                return;
            }
            let Some(room) = to.connection.room(now, true).filter(|&room| room >= MAX_PAYLOAD_BYTES / 2) else {
                return;
            };
            self.write_messages(now, to, room, terms);
        }
    }

    fn write_messages(&mut self, now: Duration, to: &mut Recipient, room: usize, terms: &Terms) {
        to.connection.write_packet(now, (room, 0), &mut self.writer, |writer| {
            writer.flag(false);
            SentSnapshot::default()
        });
        self.emit(now, to, 0, terms);
    }

    fn emit(&mut self, now: Duration, to: &mut Recipient, page_bytes: usize, terms: &Terms) {
        if let Some(far) = to.far {
            far.note_packet(now, self.writer.len_bits().div_ceil(8), page_bytes, limit_bytes_s(terms));
            self.tally.add(Count::FarTierBytes, page_bytes as u64);
        }
        let Link { gateway, client, .. } = to.link;
        let capacity = || self.sizes.get(&gateway).map_or(0, |bytes| bytes + bytes / 8);
        let batch = self.packets.entry(gateway).or_insert_with(|| Vec::with_capacity(capacity()));
        DownPacket { client, character: to.own.id, epoch: to.own.epoch, payload: self.writer.finish() }.write(batch);
    }

    pub(super) fn take_packets(&mut self) -> impl Iterator<Item = (ServerId, Bytes)> + use<> {
        if !self.packets.is_empty() {
            self.sizes = self.packets.iter().map(|(&gateway, packets)| (gateway, packets.len())).collect();
        }
        std::mem::take(&mut self.packets).into_iter().map(|(gateway, packets)| (gateway, packets.into()))
    }
}

fn limit_bytes_s(terms: &Terms) -> f64 {
    f64::from(terms.directory.settings.crowd_kbit_s) * 125.0 * LIMIT_SHARE
}

fn interest(to: &Recipient, terms: &Terms) -> Interest {
    let has_tiers = to.own.capabilities.contains(Capabilities::CROWDS);
    let full_rate_limit = usize::from(terms.directory.settings.crowd_limit);
    let is_thin = to.connection.has_queued() && to.connection.rates_bytes_s().0 < THIN_BYTES_S;
    let limit = if has_tiers && !is_thin { (2 * full_rate_limit).min(MAX_CROWD_IN_SLOTS) } else { full_rate_limit };
    let refresh = if terms.relief >= Relief::FarTiers { 2 * REFRESH } else { REFRESH };
    let period_ticks = terms.world.rate.ticks_in(refresh) as u64;
    Interest { radius_m: terms.world.view_radius_m, full_rate_limit, limit, has_tiers, period_ticks }
}

/// A link on which a message needs many copies would often lose two of the middle tier's updates in a row.
fn middle_ticks(copies: u8, terms: &Terms) -> u64 {
    let period = match terms.relief {
        Relief::None => MIDDLE_PERIOD / u32::from(copies.div_ceil(2)),
        _ => 2 * MIDDLE_PERIOD,
    };
    terms.world.rate.ticks_in(period).max(1) as u64
}

/// The far tier starts before the slots are full, so that the first entity to lose its slot has a page.
fn choose_pages(to: &mut Recipient, viewer: &Viewer, frame: &Frame, editions: Option<&Editions>, terms: &Terms) {
    let interest = interest(to, terms);
    let eighths = if to.far.is_some() { 6 } else { 7 };
    if !interest.has_tiers
        || terms.directory.settings.crowd_kbit_s == 0
        || to.view.crowd() * 8 < interest.limit * eighths
    {
        *to.far = None;
        return;
    }
    let (link, has_queued) = (to.connection.rates_bytes_s().0, to.connection.has_queued());
    let allowance = Allowance { link, has_queued, limit: limit_bytes_s(terms) };
    let onlooker = frame.onlooker(viewer.id, viewer.place);
    let far = to.far.get_or_insert_default();
    // With no editions it keeps what it has, and a client that has just come here keeps the crowd of its last zone.
    if editions.is_some() || far.reach_m() == 0.0 {
        far.choose(editions.unwrap_or(&Editions::default()), onlooker, viewer.position, interest.radius_m, allowance);
    }
}

fn switches_near(map: &Map, switches: &[u16], position: Vec3) -> Vec<u16> {
    let distance_m = |&switch: &u16| match usize::from(switch).checked_sub(map.doors.len()) {
        Some(zone) => map.zones.get(zone).map_or(f32::MAX, |area| area.rect.distance_m(position)),
        None => {
            let door = &map.doors[usize::from(switch)];
            position.distance(position.clamp(door.min, door.max))
        }
    };
    let mut near: Vec<_> = switches.iter().copied().filter(|switch| distance_m(switch) < SWITCH_RANGE_M).collect();
    if near.len() > MAX_SWITCHES {
        near.sort_by(|a, b| distance_m(a).total_cmp(&distance_m(b)));
        near.truncate(MAX_SWITCHES);
        near.sort_unstable();
    }
    near
}
