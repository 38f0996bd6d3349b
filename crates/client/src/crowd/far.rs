//! The far tier: who has which seat of each page, and the way that each has gone.

use std::time::Duration;

use glam::{IVec3, Vec3};
use rustc_hash::FxHashMap;
use tickmesh_wire::crowd::{End, FAR_PERIOD, Member, Page, SEATS, Seat, Stride, Tier, to_metres};
use tickmesh_wire::{DropReason, EntityId, PacketNumber, Tick};

use super::{Easing, Lens, Trail, Vertex};
use crate::{Figure, Pose};

/// An entity that no page has told of for this long has left the view. Until then it waits where it last was.
const PATIENCE: Duration = Duration::from_secs(5);
/// One that is drawn leaves this much beyond the reach, so that one at the edge does not flicker.
const LEAVE_MARGIN_M: f32 = 2.0;

/// An entity of the far tier. One that has a slot is among them too, for when it loses that.
struct Distant {
    member: Member,
    /// The page that last told of it, and that edition's tick.
    page: Option<u16>,
    heard: Tick,
    /// Where that edition had it.
    anchor: Vec3,
    trail: Trail,
    easing: Easing,
    /// The centre and radius of a ball that it is drawn in, so that an aim need not find where thousands are drawn.
    haunt: (Vec3, f32),
    is_in_reach: bool,
    has_slot: bool,
}

impl Distant {
    fn is_shown(&self) -> bool {
        self.is_in_reach && !self.has_slot && self.trail.last().is_some()
    }

    fn pose(&self, lens: &Lens) -> Option<Pose> {
        self.trail.pose_at(self.easing.tick(lens), lens)
    }

    fn check_reach(&mut self, eye: Vec3, reach_m: f32, lens: &Lens) {
        let Some(last) = self.trail.last() else { return };
        let margin_m = if self.is_in_reach && reach_m > 0.0 { LEAVE_MARGIN_M } else { 0.0 };
        self.is_in_reach = lens.place(last.platform, last.point).distance(eye) < reach_m + margin_m;
    }

    fn take_stride(&mut self, stride: &Stride, end: Vec3, tick: Tick, platform: Option<u16>, lens: &Lens) {
        let before = self.pose(lens);
        self.trail.forget_before(self.easing.tick(lens));
        let span = tick - self.heard;
        // Knees are relative to the stride's start, which a lost edition has taken with it.
        let has_start = self.page.is_some() && span <= lens.rate.ticks_in(FAR_PERIOD) * 3 / 2;
        let knees = stride.knees.iter().filter(|_| has_start);
        let knees = knees.map(|knee| (self.heard + knee.ticks(span), knee.position_m(self.anchor, end, span)));
        for (tick, point) in knees.chain([(tick, end)]) {
            let yaw = stride.yaw_radians().unwrap_or_else(|| self.trail.yaw_towards(point));
            self.trail.push(Vertex { tick: tick.0 as f64, point, platform, yaw, is_jump: stride.is_jump });
        }
        (self.heard, self.anchor) = (tick, end);
        if let Some((before, after)) = before.zip(self.pose(lens)) {
            self.easing.absorb(before.position, after.position, lens);
        }
        self.measure_haunt(lens);
    }

    fn measure_haunt(&mut self, lens: &Lens) {
        let (centre, radius_m) = self.trail.ball(lens);
        self.haunt = (centre, radius_m + self.easing.offset_m());
    }
}

#[derive(Default, Clone)]
struct Roll {
    /// The packet that last had this page.
    packet: PacketNumber,
    seats: Vec<Option<Member>>,
    /// Of the edition in that packet, and where it had each seat's member.
    tick: Tick,
    ends: Vec<IVec3>,
}

impl Roll {
    /// Where a seat's stride ends in an edition, which is the next or the same again if it has steps.
    fn end_of(&self, seat: usize, end: End, tick: Tick) -> Option<IVec3> {
        match end {
            End::At(point) => Some(point),
            End::Step(_) if tick == self.tick => self.ends.get(seat).copied(),
            End::Step(step) => Some(self.ends.get(seat)?.wrapping_add(step)),
        }
    }
}

#[derive(Default)]
pub(crate) struct FarTier {
    rolls: Vec<Roll>,
    all: Vec<Distant>,
    by_id: FxHashMap<EntityId, usize>,
    shown: usize,
    /// Where the player is, and how far from there the tier reaches.
    eye: Vec3,
    reach_m: f32,
    /// Where the next sweep starts.
    swept: usize,
}

impl FarTier {
    /// How many are in view with no slot.
    pub(crate) fn len(&self) -> usize {
        self.shown
    }

    /// Forgets the entities. Who has which seat stays known, since the zone goes by what was acknowledged.
    pub(crate) fn clear(&mut self) {
        *self = Self { rolls: std::mem::take(&mut self.rolls), ..Self::default() };
    }

    fn change(&mut self, index: usize, edit: impl FnOnce(&mut Distant)) {
        let distant = &mut self.all[index];
        self.shown -= usize::from(distant.is_shown());
        edit(distant);
        self.shown += usize::from(distant.is_shown());
    }

    fn find_or_add(&mut self, member: Member, has_slot: impl FnOnce() -> bool, lens: &Lens) -> usize {
        *self.by_id.entry(member.id).or_insert_with(|| {
            self.all.push(Distant {
                member,
                page: None,
                heard: Tick(0),
                anchor: Vec3::ZERO,
                trail: Trail::default(),
                easing: Easing::settled_in(Tier::Far, lens),
                haunt: (Vec3::ZERO, 0.0),
                is_in_reach: false,
                has_slot: has_slot(),
            });
            self.all.len() - 1
        })
    }

    /// Takes the newest snapshot's reach, and looks over a share of the entities for those that have left the view.
    pub(crate) fn handle_snapshot(&mut self, tick: Tick, eye: Vec3, reach_m: f32, lens: &Lens) {
        (self.eye, self.reach_m) = (eye, reach_m);
        for _ in 0..self.all.len().div_ceil(lens.rate.hz() as usize) {
            let index = self.swept % self.all.len();
            if tick - self.all[index].heard <= lens.rate.ticks_in(PATIENCE) {
                self.change(index, |distant| distant.check_reach(eye, reach_m, lens));
                self.swept = index + 1;
                continue;
            }
            let gone = self.all.swap_remove(index);
            self.shown -= usize::from(gone.is_shown());
            self.by_id.remove(&gone.member.id);
            if let Some(moved) = self.all.get(index) {
                self.by_id.insert(moved.member.id, index);
            }
        }
    }

    /// Takes a page whose edition is of a tick. After an error its packet must not be acknowledged.
    pub(crate) fn handle_page(
        &mut self,
        page: &Page,
        packet: PacketNumber,
        tick: Tick,
        has_slot: impl Fn(EntityId) -> bool,
        lens: &Lens,
    ) -> Result<(), DropReason> {
        let number = usize::from(page.number);
        self.rolls.resize(self.rolls.len().max(number + 1), Roll::default());
        if packet < self.rolls[number].packet {
            return Ok(());
        }
        let mut seats = if page.is_whole { Vec::new() } else { self.rolls[number].seats.clone() };
        seats.resize(SEATS, None);
        for &(number, seat) in &page.seats {
            let member = if let Seat::Taken(member) = seat { Some(member) } else { None };
            seats[usize::from(number)] = member;
            // A whole page repeats old news, of an entity that may be back in another page.
            if let Seat::Gone(id) = seat
                && let Some(&index) = self.by_id.get(&id)
                && self.all[index].heard < tick
                && (!page.is_whole || self.all[index].page == Some(page.number))
            {
                self.change(index, |distant| distant.trail = Trail::default());
            }
        }
        if seats.iter().flatten().count() != page.strides.len() {
            return Err(DropReason::MissingBaseline);
        }
        let (eye, reach_m, mut ends) = (self.eye, self.reach_m, vec![IVec3::ZERO; SEATS]);
        let members = seats.iter().enumerate().filter_map(|(seat, member)| Some((seat, (*member)?)));
        for ((seat, member), stride) in members.zip(&page.strides) {
            ends[seat] = self.rolls[number].end_of(seat, stride.end, tick).ok_or(DropReason::MissingBaseline)?;
            let index = self.find_or_add(member, || has_slot(member.id), lens);
            self.change(index, |distant| {
                if tick > distant.heard {
                    distant.take_stride(stride, to_metres(ends[seat]), tick, page.platform, lens);
                    distant.check_reach(eye, reach_m, lens);
                    distant.member = member;
                    distant.page = Some(page.number);
                } else if tick == distant.heard && distant.page.is_some() {
                    distant.page = Some(page.number);
                }
            });
        }
        self.rolls[number] = Roll { packet, seats, tick, ends };
        Ok(())
    }

    /// Notes that an entity has got a slot. Returns how it is drawn, if it is.
    pub(crate) fn promote(&mut self, id: EntityId, lens: &Lens) -> Option<(Easing, Trail)> {
        let index = *self.by_id.get(&id)?;
        let distant = &self.all[index];
        let is_drawn = distant.is_shown() && distant.trail.has_begun(distant.easing.tick(lens));
        let drawn = is_drawn.then(|| (distant.easing, distant.trail.clone()));
        self.change(index, |distant| {
            distant.has_slot = true;
            distant.easing = Easing::settled_in(Tier::Far, lens);
        });
        drawn
    }

    /// Goes on with an entity that has lost its slot at a tick, from the way that it had there.
    pub(crate) fn demote(&mut self, member: Member, tick: Tick, mut easing: Easing, mut trail: Trail, lens: &Lens) {
        let index = self.find_or_add(member, || false, lens);
        easing.set_tier(Tier::Far, lens);
        self.change(index, |distant| {
            trail.extend(&distant.trail);
            if distant.page.is_none() {
                distant.heard = tick;
            }
            *distant = Distant { member, trail, easing, is_in_reach: true, has_slot: false, ..*distant };
            distant.measure_haunt(lens);
        });
    }

    /// Notes that an entity has left its slot and the view at a tick. Editions from before that do not bring it back.
    pub(crate) fn dismiss(&mut self, id: EntityId, tick: Tick) {
        if let Some(&index) = self.by_id.get(&id) {
            self.change(index, |distant| {
                let heard = distant.heard.max(tick - 1);
                *distant = Distant { page: None, heard, trail: Trail::default(), has_slot: false, ..*distant };
            });
        }
    }

    /// Those whose ball, given by its centre and radius, is wanted. One that has just come into view waits until the
    /// moment that is drawn reaches its first point.
    pub(crate) fn figures<'a>(
        &'a self,
        lens: Lens<'a>,
        is_wanted: impl Fn(Vec3, f32) -> bool + 'a,
    ) -> impl Iterator<Item = Figure> + 'a {
        let wanted = self.all.iter().filter(move |distant| is_wanted(distant.haunt.0, distant.haunt.1));
        wanted.filter(|distant| distant.is_shown()).filter_map(move |distant| {
            let drawn_tick = Some(distant.easing.tick(&lens)).filter(|&tick| distant.trail.has_begun(tick))?;
            let (pose, last) = (distant.trail.pose_at(drawn_tick, &lens)?, distant.trail.last()?);
            let Member { id, kind, stance, badge } = distant.member;
            Some(Figure {
                id,
                kind_index: kind,
                tier: Tier::Far,
                pose: Pose { position: pose.position + distant.easing.offset(&lens), ..pose },
                stance,
                badge,
                drawn_tick,
                newest_tick: last.tick as u64,
                newest_position: lens.place(last.platform, last.point),
            })
        })
    }
}
