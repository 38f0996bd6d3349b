//! How late an entity is drawn, and what is left to fade of a surprise in its way.

use std::time::Duration;

use glam::Vec3;
use tickmesh_wire::crowd::{FAR_LAG, MIDDLE_PERIOD, Tier};

use super::Lens;

/// A change of lag takes this much longer than the change itself, so that time never stands still for an entity.
const CHANGE_S: f32 = 0.6;
const FADE_S: f32 = 0.4;
/// Gliding farther than this would look worse than a jump.
const MAX_FADE_M: f32 = 12.0;

#[derive(Debug, Default, Clone, Copy)]
pub(crate) struct Easing {
    tier: Tier,
    /// The lag in ticks when the tier last changed, and the drawn tick then.
    from_ticks: f32,
    changed_at: f64,
    to_ticks: f32,
    offset: Vec3,
    offset_at: f64,
}

fn lag_ticks(tier: Tier, lens: &Lens) -> f32 {
    let lag = match tier {
        Tier::Near => Duration::ZERO,
        Tier::Middle => MIDDLE_PERIOD,
        _ => FAR_LAG,
    };
    lens.rate.fractional(lag) as f32
}

impl Easing {
    /// Of an entity that has always been in a tier.
    pub(crate) fn settled_in(tier: Tier, lens: &Lens) -> Self {
        Self { tier, to_ticks: lag_ticks(tier, lens), ..Self::default() }
    }

    pub(crate) fn tier(&self) -> Tier {
        self.tier
    }

    pub(crate) fn set_tier(&mut self, tier: Tier, lens: &Lens) {
        if tier != self.tier {
            let from_ticks = (lens.drawn - self.tick(lens)) as f32;
            *self = Self { tier, from_ticks, changed_at: lens.drawn, to_ticks: lag_ticks(tier, lens), ..*self };
        }
    }

    /// The tick at which to draw the entity.
    #[inline]
    pub(crate) fn tick(&self, lens: &Lens) -> f64 {
        let change_ticks = self.to_ticks - self.from_ticks;
        let share = (lens.drawn - self.changed_at) as f32 / (change_ticks.abs() + CHANGE_S * lens.rate.hz() as f32);
        lens.drawn - f64::from(self.from_ticks + change_ticks * share.clamp(0.0, 1.0))
    }

    /// What to add to its position.
    #[inline]
    pub(crate) fn offset(&self, lens: &Lens) -> Vec3 {
        let share = (lens.drawn - self.offset_at) as f32 / (FADE_S * lens.rate.hz() as f32);
        self.offset * (1.0 - share).clamp(0.0, 1.0)
    }

    /// The most that this is.
    pub(crate) fn offset_m(&self) -> f32 {
        self.offset.length()
    }

    /// Keeps the entity where it was drawn, though news has moved its way from one place to another.
    pub(crate) fn absorb(&mut self, before: Vec3, after: Vec3, lens: &Lens) {
        if before != after {
            let offset = self.offset(lens) + before - after;
            self.offset = if offset.length() <= MAX_FADE_M { offset } else { Vec3::ZERO };
            self.offset_at = lens.drawn;
        }
    }
}
