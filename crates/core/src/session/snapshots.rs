//! Writes each client's packets, and batches them by gateway.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use glam::Vec3;
use tickmesh_wire::bits::BitWriter;
use tickmesh_wire::entity::HISTORY;
use tickmesh_wire::snapshot::{Basis, Header, MAX_SWITCHES, Pacing};
use tickmesh_wire::{Connection, MAX_PAYLOAD_BYTES, ServerId, Tick};
use tickmesh_world::Map;

use super::view::{Interest, Scratch, View, Viewer};
use super::work::Terms;
use crate::format::packets::DownPacket;
use crate::format::player::{Link, SentSnapshot};
use crate::frame::{Frame, OwnState};

/// How often each view is chosen afresh. Something that appears or jumps is noticed at once.
const REFRESH: Duration = Duration::from_millis(250);
/// While messages wait, a client gets up to this many packets a second in all.
const BULK_PACKETS_PER_S: u32 = 120;
/// A switch farther away than this cannot matter to a client before its next snapshot.
const SWITCH_RANGE_M: f32 = 100.0;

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
}

#[derive(Default)]
pub(super) struct SnapshotWriter {
    scratch: Scratch,
    writer: BitWriter,
    packets: BTreeMap<ServerId, Vec<u8>>,
    /// How large each gateway's last batch was.
    sizes: BTreeMap<ServerId, usize>,
}

impl SnapshotWriter {
    pub(super) fn begin(&mut self, tick: Tick) {
        self.scratch.begin_pass(tick);
    }

    /// Returns whether there was a snapshot among the packets.
    pub(super) fn write(&mut self, now: Duration, mut to: Recipient, frame: &Frame, terms: &Terms) -> bool {
        let (world, settings) = (&terms.world, &terms.directory.settings);
        let position = to.own.motion.position_m().as_vec3();
        to.view.notice_newcomers(position, frame, world.view_radius_m);
        let Some(room) = to.connection.room(now, to.view.is_backlogged()) else { return false };
        if !to.is_welcomed {
            self.write_messages(now, &mut to, room);
            return false;
        }
        let viewer = Viewer {
            id: to.own.id,
            place: to.place,
            position,
            tick: frame.tick(),
            packet: to.connection.next_number(),
            history_ticks: world.rate.ticks_in(HISTORY),
            rate: world.rate,
        };
        let interest = Interest {
            radius_m: world.view_radius_m,
            limit: settings.crowd_limit.into(),
            period_ticks: world.rate.ticks_in(REFRESH) as u64,
        };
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
        to.view.refresh(viewer, frame, interest, &mut self.scratch);
        let messages_bytes = room / if to.view.is_backlogged() { 5 } else { 2 };
        let snapshot_bytes = usize::from(settings.snapshot_bytes);
        to.connection.write_packet(now, (messages_bytes, header.max_bytes()), &mut self.writer, |writer| {
            writer.flag(true);
            header.write(writer);
            to.view.write(viewer, frame, room.min(snapshot_bytes), &mut self.scratch, writer)
        });
        self.emit(&to);
        if !to.view.is_backlogged() || room > snapshot_bytes {
            self.write_bulk(now, &mut to, (BULK_PACKETS_PER_S / world.rate.hz()).clamp(1, 4) - 1);
        }
        true
    }

    /// Adds up to so many packets of messages alone, while the link has room for a good share of one.
    fn write_bulk(&mut self, now: Duration, to: &mut Recipient, limit: u32) {
        for _ in 0..limit {
            if !to.connection.has_messages_due(now) {
                return;
            }
            let Some(room) = to.connection.room(now, true).filter(|&room| room >= MAX_PAYLOAD_BYTES / 2) else {
                return;
            };
            self.write_messages(now, to, room);
        }
    }

    fn write_messages(&mut self, now: Duration, to: &mut Recipient, room: usize) {
        to.connection.write_packet(now, (room, 0), &mut self.writer, |writer| {
            writer.flag(false);
            SentSnapshot::default()
        });
        self.emit(to);
    }

    fn emit(&mut self, to: &Recipient) {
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
