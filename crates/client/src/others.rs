//! The entities in view: those that the zone has given a slot, and the far tier.

use glam::Vec3;
use rustc_hash::FxHashMap;
use tickmesh_wire::bits::BitReader;
use tickmesh_wire::crowd::{Member, Page, Tier, Tiers};
use tickmesh_wire::entity::Delta;
use tickmesh_wire::message::Welcome;
use tickmesh_wire::snapshot::{Change, Update, read_updates};
use tickmesh_wire::{DropReason, EntityId, PacketNumber, Tick};

use crate::crowd::{FarTier, Lens};
use crate::history::Log;
use crate::slot::Slot;

/// A snapshot, as far as its updates need it.
#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub(crate) packet: PacketNumber,
    pub(crate) tick: Tick,
    pub(crate) welcome: &'a Welcome,
    pub(crate) lens: Lens<'a>,
    /// Whether to follow only what prediction needs: the player's own entity, and the solid ones.
    pub(crate) is_sparing: bool,
}

#[derive(Default)]
pub(crate) struct Others {
    slots: Vec<Slot>,
    by_id: FxHashMap<EntityId, u16>,
    /// The slots that have or lately had a solid entity.
    solids: Vec<u16>,
    pub(crate) log: Log,
    /// A bit for each slot that is near, while the player is in a crowd.
    near: Option<Vec<u8>>,
    far: FarTier,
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

    pub(crate) fn clear_far(&mut self) {
        self.far.clear();
    }

    pub(crate) fn far(&self) -> &FarTier {
        &self.far
    }

    /// Whether they are in tiers.
    pub(crate) fn is_crowd(&self) -> bool {
        self.near.is_some()
    }

    /// Applies a snapshot's updates, and returns the greatest age among its moving deltas. After an error the packet
    /// must not be acknowledged; the updates before a missing baseline are true all the same.
    pub(crate) fn apply(&mut self, source: &Source, reader: &mut BitReader) -> Result<i32, DropReason> {
        let (Source { packet, tick, lens, .. }, mut greatest_age) = (source, 0);
        self.log.begin_snapshot(lens.rate);
        let mut followed = Vec::new();
        if source.is_sparing {
            followed.extend(self.by_id.values().copied());
        } else {
            // In a tight loop the slots' cache misses overlap. Between updates each would be waited for.
            std::hint::black_box(self.slots.iter().map(|it| it.history.newest().map(|at| at.tick.0 | it.id.0)).max());
        }
        read_updates(reader, |&Update { slot: number, change, ref delta }| {
            if source.is_sparing && !followed.contains(&number) && !is_needed(change, source.welcome) {
                return Ok(());
            } else if usize::from(number) >= self.slots.len() {
                self.slots.resize_with(usize::from(number) + 1, Slot::default);
            }
            let slot = &mut self.slots[usize::from(number)];
            match change {
                _ if *packet < slot.since => {}
                Change::Leave | Change::Recede => self.vacate(number, change == Change::Recede, source),
                Change::Whole { age, id, kind } => self.take_whole(number, id, kind, age, delta, source)?,
                Change::Delta { age, span } => {
                    let guess = slot.guess(&self.log, lens);
                    let at = (*tick - i64::from(age), Some(span));
                    let is_moving = slot.history.add(at, delta, &mut self.log, lens.rate)?;
                    greatest_age = greatest_age.max(if is_moving { age } else { 0 });
                    slot.updated = slot.updated.max(*packet);
                    if let Some(guess) = guess {
                        slot.absorb(guess, &self.log, lens);
                    }
                }
            }
            Ok(())
        })?;
        Ok(greatest_age)
    }

    /// Frees a slot. Its entity leaves the view, or `recedes` to the far tier.
    fn vacate(&mut self, number: u16, recedes: bool, Source { packet, tick, welcome, lens, .. }: &Source) {
        let slot = &mut self.slots[usize::from(number)];
        if self.by_id.get(&slot.id) == Some(&number) {
            self.by_id.remove(&slot.id);
            let kind = welcome.kinds.get(usize::from(slot.kind));
            let kind = kind.filter(|kind| recedes && kind.solid.is_none() && kind.ballistics.is_none());
            match kind.zip(slot.history.newest()) {
                Some((kind, newest)) => {
                    let (stance, badge) = (newest.transform.stance(), kind.badge_of(slot.history.newest_fields()));
                    let member = Member { id: slot.id, kind: slot.kind, stance, badge };
                    self.far.demote(member, *tick, slot.easing(), slot.trail(&self.log, lens), lens);
                }
                None => self.far.dismiss(slot.id, *tick),
            }
        }
        (slot.id, slot.since, slot.blend) = (EntityId(0), *packet, None);
        slot.history.truncate(Tick(0), &self.log);
    }

    fn take_whole(
        &mut self,
        number: u16,
        id: EntityId,
        kind: u16,
        age: i32,
        delta: &Delta,
        source: &Source,
    ) -> Result<(), DropReason> {
        let (Source { packet, lens, .. }, at) = (source, source.tick - i64::from(age));
        let is_new = self.slots[usize::from(number)].id != id;
        if is_new {
            self.vacate(number, false, source);
            self.by_id.insert(id, number);
            self.solids.retain(|&other| other != number);
            if source.welcome.kinds.get(usize::from(kind)).is_some_and(|kind| kind.solid.is_some()) {
                self.solids.push(number);
            }
        }
        let (tier, slot) = (tier_of(self.near.as_deref(), number.into()), &mut self.slots[usize::from(number)]);
        let guess = slot.guess(&self.log, lens);
        // A whole state overrules earlier packets, since a recovery may have changed the past. It never
        // overrules a later one, whose state the server may now take as a baseline.
        if is_new || *packet > slot.updated {
            slot.history.truncate(at, &self.log);
            (slot.id, slot.kind, slot.since, slot.updated) = (id, kind, *packet, *packet);
        }
        slot.history.add((at, None), delta, &mut self.log, lens.rate)?;
        if is_new {
            slot.heard_at = lens.drawn;
            if let Some((easing, trail)) = self.far.promote(id, lens) {
                slot.approach_by(easing, trail, &self.log, lens);
            }
            slot.set_tier(tier, lens);
        } else if let Some(guess) = guess {
            slot.absorb(guess, &self.log, lens);
        }
        Ok(())
    }

    /// Takes what the newest snapshot says of the tiers. The player is at `eye`.
    pub(crate) fn handle_tiers(&mut self, tiers: Option<Tiers>, eye: Vec3, Source { tick, lens, .. }: &Source) {
        let reach_m = tiers.as_ref().map_or(0, |tiers| tiers.reach_m);
        self.far.handle_snapshot(*tick, eye, reach_m.into(), lens);
        match tiers {
            Some(Tiers { near: None, .. }) => return,
            None if self.near.is_none() => return,
            _ => self.near = tiers.and_then(|tiers| tiers.near),
        }
        for (number, slot) in self.slots.iter_mut().enumerate().filter(|(_, slot)| slot.id.0 != 0) {
            slot.set_tier(tier_of(self.near.as_deref(), number), lens);
        }
    }

    /// Takes a page whose edition is of a tick.
    pub(crate) fn handle_page(
        &mut self,
        page: &Page,
        packet: PacketNumber,
        tick: Tick,
        lens: &Lens,
    ) -> Result<(), DropReason> {
        self.far.handle_page(page, packet, tick, |id| self.by_id.contains_key(&id), lens)
    }
}

fn tier_of(near: Option<&[u8]>, slot: usize) -> Tier {
    let is_near = near.is_none_or(|bits| bits.get(slot / 8).is_some_and(|byte| byte >> (slot % 8) & 1 == 1));
    if is_near { Tier::Near } else { Tier::Middle }
}

fn is_needed(change: Change, welcome: &Welcome) -> bool {
    let is_solid = |kind: u16| welcome.kinds.get(usize::from(kind)).is_some_and(|kind| kind.solid.is_some());
    matches!(change, Change::Whole { id, kind, .. } if id == welcome.you || is_solid(kind))
}
