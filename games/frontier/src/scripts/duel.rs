//! A fighter who aims at what it sees, and so measures lag compensation.

use std::collections::VecDeque;
use std::f32::consts::FRAC_PI_2;
use std::time::Duration;

use rand::RngExt;
use tickmesh_client::{Angles, Buttons, Client, Controls, Entity, EntityId, Shape, Vec3};
use tickmesh_lab::{Frame, Legs, Script, Walk};

use crate::combat::{RANGE_M, REACH_M};
use crate::{Command, Event, HEALTH, HOSTILE, MELEE};

const ATTACK_INTERVAL: Duration = Duration::from_millis(400);
/// Attacks that wait for the server's ruling. An older one was never ruled on.
const MAX_PENDING: usize = 32;

pub(super) struct Duel {
    weapon: Buttons,
    legs: Legs,
    /// For a bot that sees nobody, and is only a target.
    walk: Walk,
    side: f32,
    turn_at: Duration,
    attack_at: Duration,
    /// The number of each attack's input, and its target.
    pending: VecDeque<(u16, EntityId)>,
}

/// Whether neither the level nor anyone else is in the way.
fn is_clear(client: &Client, eye: Vec3, target: &Entity, chest: Vec3) -> bool {
    let blocks = |other: Entity| {
        let (centre, size_m) = match other.kind.shape {
            Shape::Character => (other.pose.position + Vec3::Y * 0.9, 1.0),
            Shape::Box(half_m) => (other.pose.position, half_m.length()),
            _ => return false,
        };
        let share = ((centre - eye).dot(chest - eye) / eye.distance_squared(chest)).clamp(0.0, 1.0);
        other.id != target.id && eye.lerp(chest, share).distance(centre) < size_m
    };
    client.surroundings().is_some_and(|it| it.is_clear(eye, chest)) && !client.entities().any(blocks)
}

impl Duel {
    pub(super) fn new(weapon: Buttons) -> Self {
        let (legs, walk, turn_at, attack_at, pending) = Default::default();
        Self { weapon, legs, walk, side: 1.0, turn_at, attack_at, pending }
    }
}

impl Script for Duel {
    fn frame(&mut self, frame: &mut Frame) -> Controls {
        if !frame.is_observer {
            return self.walk.frame(frame);
        } else if frame.now >= self.turn_at {
            self.turn_at = frame.now + Duration::from_millis(frame.rng.random_range(400..1_200));
            self.side = -self.side;
        }
        let client = &*frame.client;
        let (Some(motion), Some(surroundings), Some(number)) =
            (client.predicted(), client.surroundings(), client.next_input())
        else {
            return Controls::default();
        };
        // No tick took the last frame's press, so this frame aims it afresh. The SDK keeps the button down.
        let is_held = self.pending.pop_back_if(|(input, _)| *input == number).is_some();
        frame.score.unanswered_shots -= u64::from(is_held);
        let eye = motion.position_m().as_vec3() + Vec3::Y * surroundings.tuning.eye_height_m();
        let foes = client.entities().filter(|it| it.get(HOSTILE) == Some(true) && it.get(HEALTH) > Some(0));
        let side = |id: EntityId| (self.weapon == MELEE).then_some(id.0 % 2);
        let foes = foes.filter(|it| side(it.id).is_none() || side(it.id) != client.me().and_then(side));
        let Some(foe) = foes.min_by_key(|it| it.pose.position.distance_squared(eye) as u32) else {
            let (min, max) = surroundings.map.level.bounds();
            return self.legs.to(frame, min.midpoint(max), Buttons::SPRINT);
        };
        let chest = foe.pose.position + Vec3::Y * 1.1;
        let ([yaw, pitch, _], distance_m) = (Angles::facing(chest - eye).radians(), eye.distance(chest));
        let (wanted_m, range_m) = if self.weapon == MELEE { (1.0, 2.0 * REACH_M) } else { (12.0, RANGE_M) };
        let turn = FRAC_PI_2 - ((distance_m - wanted_m) / wanted_m).clamp(-1.0, 1.0);
        let walk = self.legs.towards(frame, yaw + self.side * turn, Buttons::NONE);
        let axes = [(yaw - walk.yaw).sin() * walk.axes[1], (yaw - walk.yaw).cos() * walk.axes[1]];
        let controls = Controls::walking(axes, yaw, pitch);
        // A striker who is being knocked about is not where it thinks it is, so half of a brawl only dodges about.
        let is_passive = self.weapon == MELEE && client.me().is_some_and(|me| me.0 % 2 == 0);
        if is_passive
            || !(is_held || frame.now >= self.attack_at)
            || distance_m > range_m
            || !is_clear(client, eye, &foe, chest)
        {
            return controls;
        }
        self.attack_at = frame.now + ATTACK_INTERVAL;
        self.pending.drain(..self.pending.len().saturating_sub(MAX_PENDING));
        self.pending.push_back((number, foe.id));
        frame.score.unanswered_shots += 1;
        controls.pressing(self.weapon)
    }

    fn event(&mut self, frame: &mut Frame, event: &tickmesh_client::Event) {
        if matches!(event, tickmesh_client::Event::Joined | tickmesh_client::Event::Restarted) {
            frame.command(&Command::Hostile(true));
            self.pending.clear();
        }
        let Some(Event::Attacked { input, met, clamped }) = super::game_event(event) else { return };
        let place = self.pending.iter().position(|(number, _)| *number == input);
        if let Some((_, target)) = &place.and_then(|place| self.pending.remove(place)) {
            frame.score.unanswered_shots -= 1;
            frame.score.shots += 1;
            frame.score.hits += u64::from(met.contains(target));
            frame.score.clamped_shots += u64::from(clamped);
            frame.score.clamped_hits += u64::from(clamped && met.contains(target));
        }
    }
}
