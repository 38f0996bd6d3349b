//! A hunter, who seeks wolves, shoots them and takes their pelts. In a world with none it only walks.

use std::time::Duration;

use rand::RngExt;
use rand::seq::IndexedRandom;
use tickmesh_client::{Angles, Buttons, Controls, EntityId, Vec3};
use tickmesh_lab::{Frame, Legs, Script, Walk};

use crate::{Command, Event, HEALTH, PELT, SHOOT, WOLF};

const SHOT_INTERVAL: Duration = Duration::from_millis(300);
/// Within a wolf's senses, so that the wolf gets its bite.
const SHOT_RANGE_M: f32 = 8.0;
const LOOT_RANGE_M: f32 = 2.5;
/// It finds no paths, so it tries another wolf or den after this long.
const PATIENCE: Duration = Duration::from_secs(20);
/// It goes to the nearest of so many dens.
const DENS_TRIED: usize = 4;

#[derive(Default)]
pub(super) struct Hunter {
    quarry: Option<EntityId>,
    /// The one that it last gave up on.
    shunned: Option<EntityId>,
    den: Option<Vec3>,
    give_up_at: Duration,
    act_at: Duration,
    legs: Legs,
    walk: Walk,
}

impl Hunter {
    fn choose_quarry(&mut self, frame: &Frame, here: Vec3) {
        let is_worth =
            |id| frame.client.entity(id).is_some_and(|it| it.get(HEALTH) > Some(0) || it.get(PELT) == Some(true));
        if self.quarry.is_some_and(is_worth) && frame.now < self.give_up_at {
            return;
        }
        self.shunned = self.quarry.or(self.shunned);
        let wolves = frame.client.entities().filter(|it| it.kind_name() == WOLF.0 && Some(it.id) != self.shunned);
        let nearest =
            wolves.filter(|it| is_worth(it.id)).min_by_key(|it| it.pose.position.distance_squared(here) as u32);
        self.quarry = nearest.map(|wolf| wolf.id);
        if self.quarry.is_some() {
            (self.give_up_at, self.den) = (frame.now + PATIENCE, None);
        }
    }

    fn seek_den(&mut self, frame: &mut Frame, here: Vec3) -> Controls {
        if self.den.is_none_or(|den| den.distance(here) < SHOT_RANGE_M) || frame.now >= self.give_up_at {
            let markers = frame.client.surroundings().map_or(&[][..], |it| &it.map.markers);
            let some = (0..DENS_TRIED).filter_map(|_| markers.choose(frame.rng)).filter(|marker| marker.name == WOLF.0);
            self.den = some.map(|marker| marker.position).min_by_key(|den| den.distance_squared(here) as u32);
            (self.give_up_at, self.shunned) = (frame.now + PATIENCE, None);
        }
        match self.den {
            Some(den) => self.legs.to(frame, den, Buttons::SPRINT),
            None => self.walk.frame(frame),
        }
    }

    fn is_time(&mut self, frame: &mut Frame) -> bool {
        let is_time = frame.now >= self.act_at;
        if is_time {
            self.act_at = frame.now + SHOT_INTERVAL.mul_f32(frame.rng.random_range(0.8..1.2));
        }
        is_time
    }
}

impl Script for Hunter {
    fn frame(&mut self, frame: &mut Frame) -> Controls {
        let here = frame.client.predicted().unwrap_or_default().position_m().as_vec3();
        self.choose_quarry(frame, here);
        let (Some(wolf), Some(world)) =
            (self.quarry.and_then(|id| frame.client.entity(id)), frame.client.surroundings())
        else {
            return self.seek_den(frame, here);
        };
        let (there, is_dead) = (wolf.pose.position, wolf.get(PELT) == Some(true));
        let (eye, chest) = (here + Vec3::Y * world.tuning.eye_height_m(), there + Vec3::Y * 0.5);
        if here.distance(there) > if is_dead { LOOT_RANGE_M } else { SHOT_RANGE_M } || !world.is_clear(eye, chest) {
            return self.legs.to(frame, there, Buttons::NONE);
        }
        let [yaw, pitch, _] = Angles::facing(chest - eye).radians();
        let (aim, is_time) = (Controls::walking([0.0; 2], yaw, pitch), self.is_time(frame));
        if is_time && is_dead {
            frame.command(&Command::Use);
        }
        if is_time && !is_dead { aim.pressing(SHOOT) } else { aim }
    }

    fn event(&mut self, frame: &mut Frame, event: &tickmesh_client::Event) {
        match super::game_event(event) {
            Some(Event::Killed { .. }) => frame.score.kills += 1,
            Some(Event::Bitten { .. }) => frame.score.bites += 1,
            Some(Event::Skinned { .. }) => frame.count("pelts", 1),
            _ => {}
        }
    }
}
