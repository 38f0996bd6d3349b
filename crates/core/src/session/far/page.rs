//! One page: who has which seat, and the making of its editions.

use glam::{IVec3, Vec3};
use tickmesh_wire::crowd::{End, MAX_PAGE_BYTES, Member, SEATS, Seat, Stride, to_grid, to_metres};
use tickmesh_wire::schema::KindInfo;
use tickmesh_wire::{EntityId, Tick};

use super::edition::{Edition, Masthead, Sort};
use super::region::Region;
use super::strides::{self, Anchor};
use crate::frame::Frame;

/// A seat whose member has gone stays empty for this many periods, so that every client learns of that.
const MOURNING_PERIODS: i64 = 3;
pub(super) const WIDEST_SPREAD_M: f32 = 24.0;

/// What holds for all pages in a pass.
pub(super) struct Press<'a> {
    pub(super) frame: &'a Frame,
    pub(super) kinds: &'a [KindInfo],
    /// Entities outside it are in no page.
    pub(super) region: &'a Region,
    pub(super) period_ticks: i64,
    /// A member that is farther than this from its page's centre, on any axis, moves to another.
    pub(super) spread_m: f32,
    pub(super) tolerance_m: f32,
}

/// An entity that has a seat, or is to get one.
#[derive(Debug, Clone, Copy)]
pub(super) struct Sitter {
    pub(super) id: EntityId,
    /// Where it was last found in a frame.
    pub(super) place: u32,
    pub(super) anchor: Option<Anchor>,
}

struct Chair {
    sitter: Option<Sitter>,
    /// What clients were last told of it, and at which tick.
    told: Option<(Seat, Tick)>,
    /// What they are to be told while it has no sitter.
    vacancy: Seat,
    /// Where the newest edition has its sitter, unless that has come since.
    end: Option<IVec3>,
}

pub(super) struct Page {
    masthead: Masthead,
    centre: Vec3,
    chairs: Vec<Chair>,
    sitters: usize,
    /// Fewer than all, once an edition has been too large.
    capacity: usize,
    /// How many of the chairs can be taken.
    free: usize,
    /// The last tick at which it had a member.
    used_at: Tick,
}

impl Page {
    pub(super) fn new(number: u16, tick: Tick, sort: Sort, centre: Vec3) -> Self {
        let masthead =
            Masthead { number, tick: Tick(0), last_tick: Tick(0), first_tick: tick, sort, bounds: (centre, centre) };
        let chairs = (0..SEATS).map(|_| Chair { sitter: None, told: None, vacancy: Seat::Moved, end: None }).collect();
        Self { masthead, centre, chairs, sitters: 0, capacity: SEATS, free: SEATS, used_at: tick }
    }

    /// Of its newest edition. Zero if it has none yet.
    pub(super) fn tick(&self) -> Tick {
        self.masthead.tick
    }

    pub(super) fn centre(&self) -> Vec3 {
        self.centre
    }

    pub(super) fn len(&self) -> usize {
        self.sitters
    }

    /// Whether it has been empty for long enough that its clients know.
    pub(super) fn is_finished(&self, press: &Press) -> bool {
        self.sitters == 0 && press.frame.tick() - self.used_at > MOURNING_PERIODS * press.period_ticks
    }

    pub(super) fn has_room_for(&self, position: Vec3, sort: &Sort, press: &Press) -> bool {
        self.free > 0
            && self.sitters < self.capacity
            && (position - self.centre).abs().max_element() <= press.spread_m / 2.0
            && self.masthead.sort == *sort
    }

    /// It must have room.
    pub(super) fn seat(&mut self, sitter: Sitter) {
        let chair = self.chairs.iter_mut().find(|chair| chair.sitter.is_none() && chair.vacancy == Seat::Moved);
        chair.expect("it has room").sitter = Some(sitter);
        self.sitters += 1;
        self.free -= 1;
    }

    fn vacate(&mut self, number: usize, vacancy: Seat) -> Option<Sitter> {
        self.chairs[number].vacancy = vacancy;
        self.chairs[number].end = None;
        self.sitters -= 1;
        self.chairs[number].sitter.take()
    }

    /// Makes the next edition. Those who lose their seats go to `unseated`, with an anchor if they are still the same
    /// to a client. `should_move` is asked about each of the others.
    pub(super) fn issue(
        &mut self,
        press: &Press,
        should_move: impl Fn(Vec3, &Sort) -> bool,
        unseated: &mut Vec<Sitter>,
    ) -> Edition {
        let (mut members, mut strides) = (Vec::new(), Vec::new());
        for number in 0..SEATS {
            let Some(sitter) = &mut self.chairs[number].sitter else { continue };
            match follow(sitter, &self.masthead.sort, press) {
                Ok((member, stride)) => {
                    members.push((number, member, press.frame.glances()[sitter.place as usize].position));
                    strides.push(stride);
                }
                Err(vacancy) => {
                    let anchor = sitter.anchor.filter(|_| vacancy == Seat::Moved);
                    unseated.extend(self.vacate(number, vacancy).map(|sitter| Sitter { anchor, ..sitter }));
                }
            }
        }
        self.masthead.last_tick = std::mem::replace(&mut self.masthead.tick, press.frame.tick());
        if let Some(&(.., first)) = members.first() {
            let positions = members.iter().map(|&(.., position)| position);
            self.centre = positions.clone().sum::<Vec3>() / members.len() as f32;
            self.masthead.bounds = positions.fold((first, first), |(min, max), it| (min.min(it), max.max(it)));
            self.used_at = press.frame.tick();
        }
        let mut edition = self.print(&members, &strides);
        while edition.bits(Tick(0)) > 8 * MAX_PAGE_BYTES {
            self.capacity = members.len() * 3 / 4;
            strides.truncate(self.capacity);
            for (number, ..) in members.drain(self.capacity..) {
                unseated.extend(self.vacate(number, Seat::Moved));
            }
            edition = self.print(&members, &strides);
        }
        // They move after this edition, so that their next stride starts where this one ends.
        for (number, _, position) in members {
            let chair = &mut self.chairs[number];
            chair.end = chair.sitter.and_then(|sitter| Some(sitter.anchor?.point));
            if (position - self.centre).abs().max_element() > press.spread_m
                || should_move(position, &self.masthead.sort)
            {
                unseated.extend(self.vacate(number, Seat::Moved));
            }
        }
        self.free_chairs(press);
        edition
    }

    fn print(&mut self, members: &[(usize, Member, Vec3)], strides: &[Stride]) -> Edition {
        let step =
            |(&(number, ..), stride): (&(usize, Member, Vec3), &Stride)| match (self.chairs[number].end, stride.end) {
                (Some(start), End::At(end)) if !stride.is_jump => {
                    Stride { end: End::Step(end - start), ..stride.clone() }
                }
                _ => stride.clone(),
            };
        let steps: Vec<_> = members.iter().zip(strides).map(step).collect();
        let (tick, mut members, mut seats) = (self.masthead.tick, members.iter().peekable(), Vec::new());
        for (number, chair) in self.chairs.iter_mut().enumerate() {
            let member = members.next_if(|(seat, ..)| *seat == number);
            let seat = member.map_or(chair.vacancy, |(_, member, _)| Seat::Taken(*member));
            let is_news = match (chair.told, seat) {
                (Some((Seat::Taken(_), _)), _) | (_, Seat::Taken(_) | Seat::Gone(_)) => {
                    chair.told.is_none_or(|(told, _)| told != seat)
                }
                _ => false,
            };
            if is_news {
                chair.told = Some((seat, tick));
            }
            seats.extend(chair.told.map(|(seat, since)| (number, seat, since)));
        }
        Edition::new(self.masthead.clone(), seats, strides, &steps)
    }

    fn free_chairs(&mut self, press: &Press) {
        let mourned = press.frame.tick() - MOURNING_PERIODS * press.period_ticks;
        self.free = 0;
        for chair in self.chairs.iter_mut().filter(|chair| chair.sitter.is_none()) {
            if !matches!(chair.told, Some((Seat::Gone(_), since)) if since > mourned) {
                chair.vacancy = Seat::Moved;
                self.free += 1;
            }
        }
    }
}

/// A sitter's part of an edition, or why it has none.
fn follow(sitter: &mut Sitter, sort: &Sort, press: &Press) -> Result<(Member, Stride), Seat> {
    let frame = press.frame;
    sitter.place = frame.find(sitter.id, sitter.place).ok_or(Seat::Gone(sitter.id))?;
    let (glance, track) = (&frame.glances()[sitter.place as usize], frame.track(sitter.place as usize));
    let state = &track.latest().ok_or(Seat::Gone(sitter.id))?.state;
    let latest = &state.transform;
    // One that has jumped far would widen the box that every member's place is written in.
    let has_jumped_far = |anchor: Anchor| {
        anchor.warp != latest.warp && to_metres(anchor.point).distance(latest.position_m()) > press.spread_m
    };
    if *frame.visibility(sitter.place) != sort.visibility
        || !press.region.keeps(glance.position)
        || sitter.anchor.is_some_and(has_jumped_far)
    {
        return Err(Seat::Gone(sitter.id));
    } else if latest.platform() != sort.platform {
        return Err(Seat::Moved);
    }
    let recent = sitter.anchor.filter(|anchor| frame.tick() - anchor.tick <= press.period_ticks * 3 / 2);
    let mut stride = strides::fit(track, latest, frame.tick(), recent, press.tolerance_m);
    stride.is_jump = sitter.anchor.is_some_and(|anchor| anchor.warp != latest.warp);
    let point = to_grid(latest.position_m());
    sitter.anchor = Some(Anchor { tick: frame.tick(), point, warp: latest.warp, platform: sort.platform });
    let kind = glance.identity.kind;
    let badge = press.kinds.get(usize::from(kind)).map_or(0, |info| info.badge_of(&state.fields));
    Ok((Member { id: sitter.id, kind, stance: latest.stance(), badge }, stride))
}
