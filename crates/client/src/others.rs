//! The entities in view, by the numbers that the zone has given them.

use rustc_hash::FxHashMap;
use tickmesh_wire::bits::BitReader;
use tickmesh_wire::message::Welcome;
use tickmesh_wire::snapshot::{Change, Update, read_updates};
use tickmesh_wire::{DropReason, EntityId, PacketNumber, Tick};

use crate::history::{History, Log};

#[derive(Default)]
pub(crate) struct Slot {
    pub(crate) id: EntityId,
    pub(crate) kind: u16,
    /// The newest packet that said who is in this slot. Earlier packets are of someone else.
    since: PacketNumber,
    /// The newest packet that gave it a state.
    updated: PacketNumber,
    /// The tick that was being drawn when its entity came into view.
    pub(crate) heard_at: f64,
    /// Empty while the slot is free.
    pub(crate) history: History,
}

#[derive(Default)]
pub(crate) struct Others {
    slots: Vec<Slot>,
    by_id: FxHashMap<EntityId, u16>,
    /// The slots that have or lately had a solid entity.
    solids: Vec<u16>,
    pub(crate) log: Log,
}

impl Others {
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Slot> {
        self.slots.iter().filter(|slot| slot.history.newest().is_some())
    }

    pub(crate) fn find(&self, id: EntityId) -> Option<&Slot> {
        Some(&self.slots[usize::from(*self.by_id.get(&id)?)]).filter(|slot| slot.history.newest().is_some())
    }

    /// Those of solid entities, and maybe some others.
    pub(crate) fn solids(&self) -> impl Iterator<Item = &Slot> {
        self.solids.iter().map(|&number| &self.slots[usize::from(number)])
    }

    /// Applies a snapshot's updates, and returns the greatest age among its moving deltas. After an error the packet
    /// must not be acknowledged; the updates before a missing baseline are true all the same.
    pub(crate) fn apply(
        &mut self,
        packet: PacketNumber,
        tick: Tick,
        reader: &mut BitReader,
        welcome: &Welcome,
        drawn: f64,
    ) -> Result<i32, DropReason> {
        let (log, rate, mut greatest_age) = (&mut self.log, welcome.rate, 0);
        log.begin_snapshot(rate);
        // In a tight loop the slots' cache misses overlap. Between updates each would be waited for.
        std::hint::black_box(self.slots.iter().map(|slot| slot.history.newest().map(|it| it.tick.0 | slot.id.0)).max());
        read_updates(reader, |&Update { slot: number, change, ref delta }| {
            if usize::from(number) >= self.slots.len() {
                self.slots.resize_with(usize::from(number) + 1, Slot::default);
            }
            let slot = &mut self.slots[usize::from(number)];
            match change {
                _ if packet < slot.since => {}
                Change::Leave => {
                    forget(&mut self.by_id, slot.id, number);
                    (slot.id, slot.since) = (EntityId(0), packet);
                    slot.history.truncate(Tick(0), log);
                }
                Change::Whole { age, id, kind } => {
                    let at = tick - i64::from(age);
                    if slot.id != id {
                        forget(&mut self.by_id, slot.id, number);
                        self.by_id.insert(id, number);
                        slot.heard_at = drawn;
                        self.solids.retain(|&other| other != number);
                        if welcome.kinds.get(usize::from(kind)).is_some_and(|kind| kind.solid.is_some()) {
                            self.solids.push(number);
                        }
                    }
                    // A whole state overrules earlier packets, since a recovery may have changed the past. It never
                    // overrules a later one, whose state the server may now take as a baseline.
                    if slot.id != id || packet > slot.updated {
                        slot.history.truncate(if slot.id == id { at } else { Tick(0) }, log);
                        (slot.id, slot.kind, slot.since, slot.updated) = (id, kind, packet, packet);
                    }
                    slot.history.add((at, None), delta, log, rate)?;
                }
                Change::Delta { age, span } => {
                    let is_moving = slot.history.add((tick - i64::from(age), Some(span)), delta, log, rate)?;
                    greatest_age = greatest_age.max(if is_moving { age } else { 0 });
                    slot.updated = slot.updated.max(packet);
                }
            }
            Ok(())
        })?;
        Ok(greatest_age)
    }
}

fn forget(by_id: &mut FxHashMap<EntityId, u16>, id: EntityId, slot: u16) {
    if by_id.get(&id) == Some(&slot) {
        by_id.remove(&id);
    }
}
