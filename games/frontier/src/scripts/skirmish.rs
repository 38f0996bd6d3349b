//! An acrobat who also slows, roots and shoots fireballs at the nearest fighter.

use std::time::Duration;

use rand::RngExt;
use tickmesh_client::{Ability, Angles, Client, Controls, Event, Vec3};
use tickmesh_lab::{Frame, Script};

use super::abilities::Acrobat;
use crate::{Command, FIREBALL, FROST, HEALTH, HOSTILE, PLAYER, SNARE};

const SPELLS: [Ability; 4] = [FROST, FIREBALL, SNARE, FIREBALL];
const RANGE_M: f32 = 25.0;

#[derive(Default)]
pub(super) struct Skirmisher {
    acrobat: Acrobat,
    spell: usize,
    cast_at: Duration,
}

/// The way from the eyes to the chest of the nearest fighter in plain sight.
fn aim(client: &Client) -> Option<Vec3> {
    let surroundings = client.surroundings()?;
    let eye = client.predicted()?.position_m().as_vec3() + Vec3::Y * surroundings.tuning.eye_height_m();
    let fighters = client.entities().filter(|it| it.kind_name() == PLAYER.0 && it.get(HOSTILE) == Some(true));
    let chests = fighters.filter(|it| it.get(HEALTH) > Some(0)).map(|it| it.pose.position + Vec3::Y);
    let nearest = chests.min_by(|a, b| a.distance(eye).total_cmp(&b.distance(eye)))?;
    (nearest.distance(eye) < RANGE_M && surroundings.is_clear(eye, nearest)).then(|| nearest - eye)
}

impl Script for Skirmisher {
    fn frame(&mut self, frame: &mut Frame) -> Controls {
        let mut controls = self.acrobat.frame(frame);
        let is_casting = frame.client.abilities().any(|ability| ability.cast_left.is_some());
        let Some(way) = aim(frame.client).filter(|_| is_casting || frame.now >= self.cast_at) else { return controls };
        if !is_casting {
            frame.client.use_ability(SPELLS[self.spell % SPELLS.len()]);
            self.spell += 1;
            self.cast_at = frame.now + Duration::from_millis(frame.rng.random_range(800..1_600));
        }
        [controls.yaw, controls.pitch, _] = Angles::facing(way).radians();
        controls
    }

    fn event(&mut self, frame: &mut Frame, event: &Event) {
        if matches!(event, Event::Joined | Event::Restarted | Event::Snapped(_)) {
            frame.command(&Command::Hostile(true));
        }
        self.acrobat.event(frame, event);
    }
}
