//! Decides which abilities an input uses, and does to the character what they do.

use glam::{DVec2, Vec3Swizzles};
use tickmesh_wire::TickRate;
use tickmesh_wire::ability::{
    AbilityMove, AbilitySpec, Catalog, Countdown, ForcedBy, Known, MAX_KNOWN_ABILITIES, Status,
};
use tickmesh_wire::input::{Buttons, Input};
use tickmesh_wire::motion::{Motion, Stance};

use super::modifiers::{self, Sum, release};
use super::resources::{self, Price};
use crate::Surroundings;
use crate::movement::heading;
use crate::surroundings::{MAX_SPEED_M_S, level};

/// A leap that has not landed by now is a fall, and can be steered again.
const MAX_LEAP_S: u32 = 10;
/// A blink goes in parts of at most this, and stops at the first that a wall turns aside.
const BLINK_STEP_M: f64 = 0.5;

/// What an input did with abilities.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Acts {
    /// Those that happened, by their places in the catalog.
    pub used: Vec<u16>,
    /// Whether the one that it named could not be started.
    pub was_refused: bool,
    /// Whether the character skipped the places between its last and this one.
    pub has_blinked: bool,
}

/// Gives a character an ability, ready. One that it has stays as it is. Returns false if it has too many.
pub fn grant(status: &mut Status, index: u16) -> bool {
    match status.abilities.binary_search_by_key(&index, |known| known.index) {
        Err(_) if status.abilities.len() == MAX_KNOWN_ABILITIES => return false,
        Err(at) => status.abilities.insert(at, Known { index, ..Known::default() }),
        Ok(_) => {}
    }
    true
}

/// Takes an ability away, and ends its cast.
pub fn revoke(status: &mut Status, index: u16) {
    status.abilities.retain(|known| known.index != index);
    status.cast.take_if(|cast| cast.index == index);
}

/// Whether a character could start an ability with its next input.
pub fn is_ready(catalog: &Catalog, motion: &Motion, status: &Status, index: u16, rate: TickRate) -> bool {
    status.cast.is_none() && can_use(catalog, Sum::of(status, catalog), (motion, status), index, rate)
}

fn can_use(catalog: &Catalog, sum: Sum, (motion, status): (&Motion, &Status), index: u16, rate: TickRate) -> bool {
    let Some(spec) = catalog.abilities.get(usize::from(index)) else { return false };
    let has_charge = status.abilities.iter().any(|known| known.index == index && known.spent < spec.charges);
    let is_free = !sum.is_rooted && status.forced.is_none_or(|forced| forced.by != ForcedBy::Push);
    let is_upright = matches!(motion.stance, Stance::Standing | Stance::Crouching);
    let can_move = match spec.movement {
        None => true,
        Some(AbilityMove::Leap { .. }) => is_free && is_upright && motion.grounded,
        Some(AbilityMove::AirJump { .. }) => is_free && is_upright && !motion.grounded,
        Some(AbilityMove::Sprint) => is_free && motion.stance == Stance::Standing,
        Some(_) => is_free,
    };
    let price = if spec.movement == Some(AbilityMove::Sprint) { Price::per_tick } else { Price::whole };
    has_charge && can_move && !sum.is_stunned && price(catalog, spec, rate).can_pay(status)
}

/// A character during one input.
pub(super) struct Actor<'a> {
    catalog: &'a Catalog,
    surroundings: &'a Surroundings<'a>,
    sum: Sum,
    motion: &'a mut Motion,
    status: &'a mut Status,
    acts: Acts,
}

impl<'a> Actor<'a> {
    pub(super) fn new(
        catalog: &'a Catalog,
        surroundings: &'a Surroundings<'a>,
        sum: Sum,
        motion: &'a mut Motion,
        status: &'a mut Status,
    ) -> Self {
        Self { catalog, surroundings, sum, motion, status, acts: Acts::default() }
    }

    /// It takes the sprint button from an input that cannot pay for it.
    pub(super) fn act(mut self, input: &mut Input) -> Acts {
        self.recharge();
        if let Some(index) = input.ability {
            self.acts.was_refused = !self.start(index, input);
        }
        self.go_on_casting(input);
        let was_jumping = std::mem::replace(&mut self.status.was_jumping, input.buttons.contains(Buttons::JUMP));
        if self.status.was_jumping && !was_jumping && !self.sum.is_mounted {
            let jump = self.known().find(|&(index, spec)| is_air_jump(spec) && self.can_use(index));
            if let Some((index, spec)) = jump {
                self.perform(index, spec, input);
            }
        }
        let sprint = self.sprint(input);
        self.status.was_sprinting = sprint.is_some();
        resources::regenerate(self.status, self.catalog, sprint, self.surroundings.rate);
        self.acts
    }

    fn known(&self) -> impl Iterator<Item = (u16, &'a AbilitySpec)> {
        let specs = &self.catalog.abilities;
        self.status.abilities.iter().filter_map(|known| Some((known.index, specs.get(usize::from(known.index))?)))
    }

    fn can_use(&self, index: u16) -> bool {
        can_use(self.catalog, self.sum, (self.motion, self.status), index, self.surroundings.rate)
    }

    fn recharge(&mut self) {
        let has_footing = self.motion.grounded || matches!(self.motion.stance, Stance::Swimming | Stance::Climbing);
        for known in self.status.abilities.iter_mut().filter(|known| known.spent > 0) {
            let Some(spec) = self.catalog.abilities.get(usize::from(known.index)) else { continue };
            if is_air_jump(spec) && spec.cooldown.is_zero() {
                known.spent = if has_footing { 0 } else { known.spent };
            } else if known.ticks > 1 {
                known.ticks -= 1;
            } else {
                known.spent -= 1;
                known.ticks = if known.spent > 0 { Status::ticks(spec.cooldown, self.surroundings.rate) } else { 0 };
            }
        }
    }

    fn spend_charge(&mut self, index: u16, cooldown_ticks: u32) {
        if let Some(known) = self.status.abilities.iter_mut().find(|known| known.index == index) {
            if known.spent == 0 {
                known.ticks = cooldown_ticks;
            }
            known.spent = known.spent.saturating_add(1);
        }
    }

    fn start(&mut self, index: u16, input: &Input) -> bool {
        let Some(spec) = self.catalog.abilities.get(usize::from(index)) else { return false };
        if self.status.cast.is_some() || spec.movement == Some(AbilityMove::Sprint) || !self.can_use(index) {
            return false;
        } else if spec.cast_time.is_zero() {
            self.perform(index, spec, input);
        } else {
            // This input counts down too.
            let ticks = Status::ticks(spec.cast_time, self.surroundings.rate) + 1;
            self.status.cast = Some(Countdown { index, ticks });
        }
        true
    }

    fn go_on_casting(&mut self, input: &Input) {
        let Some(Countdown { index, ticks }) = self.status.cast.take() else { return };
        let Some(spec) = self.catalog.abilities.get(usize::from(index)) else { return };
        if spec.needs_standing && (input.axes != [0; 2] || input.buttons.contains(Buttons::JUMP)) {
            return;
        }
        if ticks > 1 {
            self.status.cast = Some(Countdown { index, ticks: ticks - 1 });
        } else if self.can_use(index) {
            self.perform(index, spec, input);
        }
    }

    /// Returns the ability that was paid for. With none, or on a mount, sprinting is free.
    fn sprint(&mut self, input: &mut Input) -> Option<&'a AbilitySpec> {
        if !input.buttons.contains(Buttons::SPRINT) || input.axes == [0; 2] || self.sum.is_mounted {
            return None;
        }
        let (index, spec) = self.known().find(|(_, spec)| spec.movement == Some(AbilityMove::Sprint))?;
        if !self.can_use(index) {
            release(input, Buttons::SPRINT);
            return None;
        }
        let rate = self.surroundings.rate;
        let price = Price::per_tick(self.catalog, spec, rate);
        price.pay(self.status);
        if !price.can_pay(self.status) {
            self.spend_charge(index, Status::ticks(spec.cooldown, rate).max(rate.hz()));
        }
        if !self.status.was_sprinting {
            self.note_use(index);
        }
        Some(spec)
    }

    fn note_use(&mut self, index: u16) {
        self.status.uses = self.status.uses.wrapping_add(1);
        self.acts.used.push(index);
    }

    fn perform(&mut self, index: u16, spec: &AbilitySpec, input: &Input) {
        let rate = self.surroundings.rate;
        Price::whole(self.catalog, spec, rate).pay(self.status);
        if !spec.cooldown.is_zero() || is_air_jump(spec) {
            self.spend_charge(index, Status::ticks(spec.cooldown, rate));
        }
        modifiers::dismount(self.status, self.catalog);
        if let Some((name, duration)) = &spec.modifier
            && let Some(modifier) = self.catalog.find_modifier(name)
        {
            modifiers::add(self.status, self.catalog, modifier, Status::ticks(*duration, rate));
        }
        if let Some(movement) = spec.movement {
            self.make_move(movement, input);
        }
        self.note_use(index);
    }

    fn make_move(&mut self, movement: AbilityMove, input: &Input) {
        let (rate, heading) = (self.surroundings.rate, heading(input));
        let mut force = |by, direction: DVec2, speed_m_s: f32, ticks| {
            modifiers::force(self.status, by, direction * f64::from(speed_m_s), ticks);
        };
        match movement {
            AbilityMove::Dash { speed_m_s, duration } => {
                let direction = heading.wish.try_normalize().unwrap_or(heading.forward);
                force(ForcedBy::Dash, direction, speed_m_s, Status::ticks(duration, rate));
            }
            AbilityMove::Charge { speed_m_s, duration } => {
                force(ForcedBy::Charge, heading.forward, speed_m_s, Status::ticks(duration, rate));
            }
            AbilityMove::Leap { forward_m_s, upward_m_s } => {
                force(ForcedBy::Leap, heading.forward, forward_m_s, MAX_LEAP_S * rate.hz());
                self.rise(upward_m_s);
            }
            AbilityMove::AirJump { speed_m_s } => self.rise(speed_m_s),
            AbilityMove::Blink { distance_m } => self.blink(heading.forward, distance_m.into()),
            _ => {}
        }
    }

    fn rise(&mut self, speed_m_s: f32) {
        self.motion.set_velocity_m_s(self.motion.velocity_m_s().with_y(speed_m_s.into()));
    }

    fn blink(&mut self, direction: DVec2, distance_m: f64) {
        let seconds = self.surroundings.rate.seconds();
        let steps = (distance_m / BLINK_STEP_M.min(MAX_SPEED_M_S * seconds)).ceil();
        let way = direction * (distance_m / steps);
        for _ in 0..steps as u32 {
            let mut next = *self.motion;
            next.set_velocity_m_s(level(way / seconds));
            self.surroundings.slide(&mut next);
            let went = (next.position_m() - self.motion.position_m()).xz();
            if went.distance(way) > way.length() / 4.0 {
                break;
            }
            self.motion.position = next.position;
            self.motion.grounded = next.grounded;
        }
        self.acts.has_blinked = true;
    }
}

fn is_air_jump(spec: &AbilitySpec) -> bool {
    matches!(spec.movement, Some(AbilityMove::AirJump { .. }))
}
