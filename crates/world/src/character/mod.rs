//! One input's whole step, which a client and a zone both take: platforms, modifiers, abilities and stances, around the
//! game's movement function. With none of those in play, it is that function alone.

pub mod abilities;
pub mod modifiers;
pub mod resources;
mod riding;
mod stance;

use std::sync::Arc;

use glam::DVec2;
use tickmesh_wire::ability::{Catalog, ForcedBy, Status};
use tickmesh_wire::input::{Buttons, Input};
use tickmesh_wire::motion::{Motion, STEPS_PER_M_S, Stance};

use self::abilities::Actor;
pub use self::abilities::Acts;
use self::modifiers::Sum;
pub use self::riding::{MAX_PLATFORM_LAG_S, carry_forward_to, carry_to};
use crate::surroundings::level;
use crate::{Movement, Surroundings, walk};

/// All of a step that stays the same from one to the next.
#[derive(Clone, Copy)]
pub struct Stepper<'a> {
    movement: &'a Movement,
    catalog: &'a Catalog,
}

impl<'a> Stepper<'a> {
    /// With a game's movement function and declarations.
    pub fn new(movement: &'a Movement, catalog: &'a Catalog) -> Self {
        Self { movement, catalog }
    }

    /// Applies one input, with the platforms where `surroundings` has them.
    #[inline]
    pub fn step(
        &self,
        surroundings: &Surroundings,
        motion: &mut Motion,
        status: &mut Option<Arc<Status>>,
        input: &Input,
    ) -> Acts {
        if status.is_some() || surroundings.map.has_features() || surroundings.tuning.crouch_height_m > 0.0 {
            return self.step_in_full(*surroundings, motion, status.as_mut().map(Arc::make_mut), *input);
        }
        self.movement.step(surroundings, motion, input);
        Acts::default()
    }

    fn step_in_full(
        &self,
        surroundings: Surroundings,
        motion: &mut Motion,
        mut status: Option<&mut Status>,
        mut input: Input,
    ) -> Acts {
        let standing = surroundings.tuning;
        let mut tuning = *standing;
        tuning.height_m = standing.height_m_in(motion.stance);
        let time = riding::carry(&Surroundings { tuning: &tuning, ..surroundings }, motion);
        let surroundings = Surroundings { time, ..surroundings };

        let sum = status.as_deref().map_or(Sum::NONE, |status| Sum::of(status, self.catalog));
        let mut acts = Acts::default();
        if let Some(status) = &mut status {
            modifiers::count_down(status);
            sum.restrict(motion, status, &mut input);
            let surroundings = Surroundings { tuning: &tuning, ..surroundings };
            acts = Actor::new(self.catalog, &surroundings, sum, motion, status).act(&mut input);
        }

        let was_grounded = motion.grounded;
        let is_forced = status.as_ref().is_some_and(|status| status.forced.is_some());
        motion.stance = stance::choose(&surroundings, motion, &input, sum.is_mounted || is_forced);
        tuning.height_m = standing.height_m_in(motion.stance);
        if motion.stance == Stance::Crouching {
            tuning.walk_speed_m_s = tuning.crouch_speed_m_s;
            tuning.sprint_speed_m_s = tuning.crouch_speed_m_s;
        }
        sum.adjust(&mut tuning);
        let surroundings = Surroundings { tuning: &tuning, ..surroundings };
        match (status.as_deref_mut().filter(|_| is_forced), motion.stance) {
            (Some(status), _) => follow_force(&surroundings, motion, status, &input),
            (None, Stance::Swimming) => stance::swim(&surroundings, motion, &input),
            (None, Stance::Climbing) => stance::climb(&surroundings, motion, &input),
            (None, _) => self.movement.step(&surroundings, motion, &input),
        }
        if let Some(status) = status.filter(|_| sum.is_mounted && motion.stance == Stance::Swimming) {
            modifiers::dismount(status, self.catalog);
        }
        riding::settle(&surroundings, motion, was_grounded);
        acts
    }
}

/// Moves a character that does not steer. Gravity still acts on it, except in water.
fn follow_force(surroundings: &Surroundings, motion: &mut Motion, status: &mut Status, input: &Input) {
    let Some(mut forced) = status.forced.take() else { return };
    let mut along = DVec2::from(forced.velocity.map(f64::from)) / STEPS_PER_M_S;
    if forced.by == ForcedBy::Charge {
        along = crate::movement::heading(input).forward * along.length();
    }
    let mut tuning = *surroundings.tuning;
    tuning.ground_acceleration_m_s2 = 0.0;
    tuning.air_acceleration_m_s2 = 0.0;
    let mut upward_m_s = motion.velocity_m_s().y;
    if motion.stance == Stance::Swimming {
        tuning.gravity_m_s2 = 0.0;
        upward_m_s = 0.0;
    }
    motion.dodge_ticks = 0;
    motion.set_velocity_m_s(level(along).with_y(upward_m_s));
    walk(&Surroundings { tuning: &tuning, ..*surroundings }, motion, &Input::new(Buttons::NONE, [0; 2], input.angles));

    let has_ended = match forced.by {
        ForcedBy::Charge => motion.velocity_m_s().with_y(0.0).length() < along.length() / 2.0,
        ForcedBy::Leap => motion.grounded || motion.stance == Stance::Swimming,
        ForcedBy::Push | ForcedBy::Dash => false,
    };
    forced.ticks = forced.ticks.saturating_sub(1);
    if forced.ticks > 0 && !has_ended {
        status.forced = Some(forced);
    } else {
        // It would otherwise slide on, farther than its speed and time say.
        let left = motion.velocity_m_s();
        motion.set_velocity_m_s(left.with_y(0.0).clamp_length_max(tuning.walk_speed_m_s).with_y(left.y));
    }
}
