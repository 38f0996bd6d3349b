//! An acrobat, who walks, jumps, sprints until it is tired, and uses each movement ability about every 3 s.

use std::time::Duration;

use rand::RngExt;
use tickmesh_client::{Ability, Buttons, Controls, Event, Vec3};
use tickmesh_lab::{Frame, Legs, Script, Walk};

use crate::{BLINK, CHARGE, DASH, LEAP, SPRINT};

const MOVES: [Ability; 4] = [DASH, BLINK, LEAP, CHARGE];
/// Each of the moves and a double jump get one turn of this length in a round.
const TURN: Duration = Duration::from_millis(600);
/// From the first press of a double jump until the second.
const SECOND_JUMP: Duration = Duration::from_millis(250);
/// Farther than this from the world's middle, it turns back. The borders meet there.
const RANGE_M: f32 = 30.0;

#[derive(Default)]
pub(super) struct Acrobat {
    walk: Walk,
    legs: Legs,
    turn: usize,
    turn_at: Duration,
    jump_at: Option<Duration>,
    rests_until: Duration,
}

impl Acrobat {
    fn take_turn(&mut self, frame: &mut Frame) -> Buttons {
        if self.jump_at.take_if(|at| frame.now >= *at).is_some() {
            return Buttons::JUMP;
        } else if frame.now < self.turn_at {
            return Buttons::NONE;
        }
        let Some(&ability) = MOVES.get(self.turn % (MOVES.len() + 1)) else {
            self.next_turn(frame);
            self.jump_at = Some(frame.now + SECOND_JUMP);
            return Buttons::JUMP;
        };
        // It may have to land first.
        if frame.client.use_ability(ability) || frame.now > self.turn_at + TURN {
            self.next_turn(frame);
        }
        Buttons::NONE
    }

    fn next_turn(&mut self, frame: &mut Frame) {
        self.turn += 1;
        self.turn_at = frame.now + TURN.mul_f32(frame.rng.random_range(0.8..1.2));
    }

    fn sprint(&mut self, frame: &mut Frame) -> Buttons {
        let is_tired = frame.client.abilities().any(|it| it.spec.name == SPRINT.0 && it.charges == 0);
        if is_tired && frame.now >= self.rests_until {
            frame.count("times_tired", 1);
            self.rests_until = frame.now + Duration::from_secs(frame.rng.random_range(3..7));
        }
        if frame.now >= self.rests_until { Buttons::SPRINT } else { Buttons::NONE }
    }
}

impl Script for Acrobat {
    fn frame(&mut self, frame: &mut Frame) -> Controls {
        let buttons = self.take_turn(frame) | self.sprint(frame);
        let here = frame.client.predicted().unwrap_or_default().position_m().as_vec3();
        let has_strayed = here.length() > RANGE_M && frame.client.abilities().next().is_some();
        let controls =
            if has_strayed { self.legs.to(frame, Vec3::ZERO, Buttons::NONE) } else { self.walk.frame(frame) };
        controls.pressing(buttons)
    }

    fn event(&mut self, frame: &mut Frame, event: &Event) {
        if let Event::Used(name) = event {
            frame.count(&format!("used_{name}"), 1);
        }
    }
}
