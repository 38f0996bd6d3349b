//! Moves players, creatures and rigid bodies by one tick.

use glam::IVec3;
use tickmesh_wire::input::{Buttons, Input, VIEW_STEPS};
use tickmesh_wire::snapshot::{Mode, SnapCause};
use tickmesh_wire::{EntityId, Short, Tick, TickRate, Tuning};
use tickmesh_world::character::{self, Acts};
use tickmesh_world::{MAX_PLATFORM_SPEED_M_S, Surroundings, flight};

use super::entity::Entity;
use super::players::Players;
use super::rules::{Motor, Rules};
use super::scene::Scene;
use super::ships::Ships;
use super::switch::Former;

/// A creature on its way gets up to speed within this long, or it would miss its corners.
const TURN_S: f64 = 1.0 / 16.0;

pub(super) struct Mover<'a> {
    scene: &'a mut Scene,
    players: &'a mut Players,
    rules: &'a Rules,
    /// Without the scene's platforms and colliders.
    level: Surroundings<'a>,
    former: Option<&'a Former>,
}

impl<'a> Mover<'a> {
    pub(super) fn new(
        scene: &'a mut Scene,
        players: &'a mut Players,
        rules: &'a Rules,
        level: Surroundings<'a>,
        former: Option<&'a Former>,
    ) -> Self {
        Self { scene, players, rules, level, former }
    }

    /// Steps an input that follows from the snap with this number, unless there has been another since. The platforms
    /// are as at `platform_tick`.
    pub(super) fn step_player(&mut self, id: EntityId, snap: u8, input: &Input, platform_tick: f64) -> Acts {
        let Some(player) = self.players.get(id).filter(|player| player.snap().number == snap) else {
            return Acts::default();
        };
        let Some((entity, scenery)) = self.scene.own_in_scenery(player.place()) else { return Acts::default() };
        let (level, scenery) = match self.former.filter(|former| former.has(id)) {
            Some(former) => (former.level(), former.scenery()),
            None => (self.level, scenery),
        };
        let (surroundings, status) = match player.predicts_abilities() {
            true => (level.with_scenery(scenery, platform_tick), &mut entity.status),
            false => (level, &mut None),
        };
        match player.mode() {
            Mode::Walking => {
                let acts = self.rules.stepper().step(&surroundings, &mut entity.motion, status, input);
                if acts.has_blinked {
                    entity.note_warp();
                }
                return acts;
            }
            Mode::Flying(ship, limits) => {
                let claim = (input.flight.unwrap_or(entity.motion.position), input.angles);
                match flight::advance(&surroundings, &limits, &mut entity.motion, claim) {
                    Ok(()) => self.ships().carry_ship(id, ship),
                    Err(_) => self.ships().halt(id, SnapCause::Rejected),
                }
            }
            _ => {}
        }
        Acts::default()
    }

    /// Puts a player who rides a platform where that is at a tick.
    pub(super) fn carry_player(&mut self, id: EntityId, tick: f64) {
        let Some(place) = self.players.get(id).map(|player| player.place()) else { return };
        let Some((entity, scenery)) = self.scene.own_in_scenery(place) else { return };
        if entity.motion.ride.is_some() {
            character::carry_forward_to(&self.level.with_scenery(scenery, tick), &mut entity.motion);
            self.scene.note_carried(place);
        }
    }

    /// Moves creatures and rigid bodies, and carries those who sit in ships. Returns what has fallen out of the world.
    pub(super) fn step_others(&mut self, tick: Tick) -> Vec<EntityId> {
        let kill_height_m = self.level.map.kill_height_m();
        let has_platforms = !self.level.map.platforms.is_empty();
        let last_time = has_platforms.then(|| Short(((tick - 1).0 * VIEW_STEPS as u64) as u16));
        let mut occupied = Vec::new();
        let mut fallen = Vec::new();
        let (entities, scenery) = self.scene.all_own_in_scenery();
        let surroundings = self.level.with_scenery(scenery, tick.0 as f64);
        for entity in entities {
            let spec = self.rules.kind(entity.kind);
            if !entity.id.is_character() && spec.motor == Motor::Legs {
                let mut tuning = spec.tuning(self.level.tuning);
                let input = steer(entity, &mut tuning, surroundings.rate);
                let mut surroundings = surroundings;
                surroundings.tuning = &tuning;
                if !is_idle(entity, &input, &surroundings) {
                    entity.motion.platform_time = last_time;
                    self.rules.stepper().step(&surroundings, &mut entity.motion, &mut entity.status, &input);
                    entity.touched = true;
                }
            }
            if let Some(pilot) = entity.pilot {
                occupied.push((pilot, entity.id));
            }
            if entity.position().y < kill_height_m && entity.flown.is_none() {
                fallen.push(entity.id);
            }
        }
        self.scene.step_bodies(tick);
        for (pilot, ship) in occupied {
            self.ships().carry_passenger(pilot, ship);
        }
        fallen
    }

    fn ships(&mut self) -> Ships<'_> {
        Ships::new(self.scene, self.players, self.rules)
    }
}

/// The input of a server-driven character: what its order or the crowd makes it do, or else what the rules have set.
fn steer(creature: &mut Entity, tuning: &mut Tuning, rate: TickRate) -> Input {
    let Some(mind) = &mut creature.mind else { return creature.steering };
    let speed_m_s = mind.speed_m_s().map_or(tuning.walk_speed_m_s, f64::from);
    let Some(input) = mind.steer(&creature.motion, speed_m_s as f32, rate) else { return creature.steering };
    tuning.walk_speed_m_s = speed_m_s;
    tuning.ground_acceleration_m_s2 = tuning.ground_acceleration_m_s2.max(speed_m_s / TURN_S);
    creature.steering.angles = input.angles;
    input
}

fn is_idle(creature: &Entity, input: &Input, surroundings: &Surroundings) -> bool {
    let is_still = creature.motion.grounded && creature.motion.velocity == IVec3::ZERO && !creature.touched;
    let has_timers = creature.status.as_ref().is_some_and(|status| status.is_counting());
    let reach_m = surroundings.tuning.height_m as f32 + MAX_PLATFORM_SPEED_M_S * surroundings.rate.seconds() as f32;
    is_still
        && input.axes == [0; 2]
        && input.buttons == Buttons::NONE
        && (creature.mind.is_none() || input.angles == creature.motion.angles)
        && !has_timers
        && !surroundings.is_platform_near(creature.position(), reach_m)
}
