//! The tick itself, and what effects do in it.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use glam::Vec3;
use rand::Rng;
use rustc_hash::FxHashSet;
use tickmesh_wire::input::{Buttons, Input};
use tickmesh_wire::motion::{Angles, Motion};
use tickmesh_wire::snapshot::{Mode, SnapCause};
use tickmesh_wire::{Delivery, DropReason, EntityId, Tick, ZoneId};
use tickmesh_world::Surroundings;

use super::movement::Mover;
use super::players::platform_tick;
use super::rules::{Action, Hook};
use super::{
    Entity, MAX_QUEUED, Output, Simulation, aims, areas, contacts, courses, creatures, news, payments, projectiles,
    respawns, statuses, switch, watches,
};
use crate::format::Epoch;
use crate::format::effect::{Announcement, Effect, NOBODY, Post};
use crate::format::ledger::{Outcome, Receipt};
use crate::format::travel::{Destination, TravelFailure};
use crate::frame::{Frame, Inputs, Move, Step, Ticks};
use crate::tally::Count;

/// Entities in one zone, ghosts and sleepers included. Past it, spawning fails.
const MAX_ENTITIES: usize = 250_000;
/// Timers that fire in one tick. The others are late.
const MAX_TIMERS_PER_TICK: usize = 65_536;
/// These fire however many posts wait.
const MIN_TIMERS_PER_TICK: usize = 256;
/// Events in one pass. Past it unreliable ones are dropped, and far past it the zone stops.
const MAX_EVENTS: usize = 1 << 19;

/// All that a step depends on, beside the simulation itself.
#[derive(Debug, Default)]
pub(crate) struct TickInput {
    pub(crate) ticks: Ticks,
    pub(crate) players: Inputs,
    /// The neighbours' open doors, and the borders that are walls.
    pub(crate) border_switches: Vec<u16>,
    /// Entities of zones for which too much waits already. Messages to them are refused.
    pub(crate) congested: FxHashSet<EntityId>,
    /// Whether so many payments wait that new ones are refused.
    pub(crate) is_ledger_busy: bool,
    /// How far back a shot may be tested.
    pub(crate) max_rewind: Duration,
    /// Time passes, and nothing happens in it.
    pub(crate) is_paused: bool,
}

impl Simulation {
    /// Runs the ticks. Returns the world after them, and the outputs since they were last taken.
    pub(crate) fn step(&mut self, input: TickInput) -> (Arc<Frame>, Vec<Output>) {
        let TickInput { ticks, players, border_switches, congested, is_ledger_busy, max_rewind, is_paused } = input;
        self.tally.add(Count::Ticks, ticks.count());
        self.tally.add(Count::PlayerTicks, ticks.count() * self.players.len() as u64);
        self.tick = ticks.first;
        self.set_layouts(&self.territory.layouts().clone());
        self.posts.set_congested(congested);
        self.is_ledger_busy = is_ledger_busy;
        self.doors.set_border_switches(border_switches);
        self.scene.set_open_doors(self.doors.switches());
        self.fail_calls(self.time());
        for (id, world) in players.downloads {
            if let Some(player) = self.players.get_mut(id) {
                player.note_ready_for(world);
            }
        }
        // With no lag compensation, nothing is tested as it was drawn.
        self.aims.begin_pass(if max_rewind.is_zero() { Vec::new() } else { players.aims });
        for pilot in players.silent_pilots {
            self.ships().set_flying(pilot, false);
        }
        for (player, json) in players.commands {
            if self.players.is_staying(player)
                && let Err(why) = self.run_command(player, &json)
            {
                self.tally.drop(DropReason::CommandInvalid);
                if let Some(text) = self.mistakes.describe_bad_command(self.time(), player, &why) {
                    self.outputs.push(Output::Warning(text));
                }
            }
        }
        for tick in (ticks.first.0..=ticks.last.0).map(Tick) {
            self.tick = tick;
            if is_paused {
                self.scene.skip_to(tick);
            } else {
                self.run_tick(players.moves.iter().filter(|it| it.tick.max(ticks.first) == tick), max_rewind);
            }
        }
        news::send(self);
        (self.scene.publish(self.tick, &self.players, self.doors.switches()), self.take_outputs())
    }

    fn run_tick<'a>(&mut self, moves: impl Iterator<Item = &'a Move>, max_rewind: Duration) {
        self.scene.carry(self.tick);
        switch::run_tick(self);
        self.deliver_posts(self.posts.len());
        self.fire_timers();
        respawns::bring_back(self);
        self.deliver_posts(MAX_QUEUED);
        let max_rewind_ticks = self.site.rate().fractional(max_rewind.min(tickmesh_wire::entity::HISTORY));
        for one in moves {
            self.step_player(one, max_rewind_ticks);
        }
        projectiles::fly(self);
        self.run(Hook::Tick);
        self.deliver_posts(MAX_QUEUED);
        creatures::run_tick(self);
        if courses::is_due(self) {
            courses::issue_drives(self);
        }
        let tick = self.tick;
        for entity in self.mover().step_others(tick) {
            if self.scene.own(entity).is_some() {
                self.run(Hook::Fell(entity));
            }
        }
        areas::report(self);
        self.scene.record(self.tick);
    }

    /// What follows a snap was meant for the place before it, and is dropped.
    fn step_player(&mut self, one: &Move, max_rewind_ticks: f64) {
        let id = one.player;
        match one.step {
            Step::Input(_, input) if input.world == Some(self.site.number().tag()) => self.note_world_named(id),
            Step::Idle if self.switch.holds(id) => switch::settle_player(self, id),
            _ => {}
        }
        let Some(player) = self.players.get_mut(id).filter(|player| player.snap().number == one.snap) else { return };
        match (one.step, player.mode()) {
            (Step::Input(number, input), _) => {
                let seen = player.note_view(&input, one.sight, self.tick, self.site.rate(), max_rewind_ticks);
                let pressed = player.press(input.buttons);
                aims::note_input(self, id, number, seen);
                self.tally.add(Count::Inputs, 1);
                self.step_input(one, &Action { input, pressed, number: number.short().0 });
            }
            (Step::Idle, Mode::Walking) => {
                // A cast may end in this step, and what its player last saw is no longer a fair moment to test.
                player.forget_view();
                let angles = self.scene.get(id).map(|entity| entity.motion.angles).unwrap_or_default();
                let (input, now) = (Input::new(Buttons::NONE, [0; 2], angles), self.tick.0 as f64);
                let acts = self.mover().step_player(id, one.snap, &input, now);
                statuses::report(self, id, 0, &acts);
            }
            (Step::Idle, _) => {}
            (Step::Lost(cause), Mode::Flying(..)) => self.ships().halt(id, cause),
            (Step::Lost(cause), _) => self.players.snap(id, cause),
        }
    }

    /// For the hooks of its own input, a rider is where its client had it, since that is where it aimed from.
    fn step_input(&mut self, one: &Move, action: &Action) {
        let (id, now) = (one.player, self.tick.0 as f64);
        let has_platforms = !self.site.map().platforms.is_empty();
        let mut tick = now;
        if has_platforms {
            let was_clamped;
            (tick, was_clamped) = platform_tick(&action.input, one.sight, self.tick, self.site.rate());
            self.tally.add(Count::ClampedPlatformTimes, was_clamped.into());
            self.mover().carry_player(id, tick);
        }
        self.run(Hook::Input(id, action));
        let acts = self.mover().step_player(id, one.snap, &action.input, tick);
        switch::check_ride(self, id);
        statuses::report(self, id, action.number, &acts);
        if has_platforms {
            self.mover().carry_player(id, now);
        }
    }

    fn mover(&mut self) -> Mover<'_> {
        let level = self.site.surroundings(self.doors.switches());
        Mover::new(&mut self.scene, &mut self.players, &self.rules, level, self.switch.former())
    }

    /// The level, its doors and its colliders as they are now, with the platforms as at a tick.
    pub(super) fn surroundings(&self, tick: f64) -> Surroundings<'_> {
        self.site.surroundings(self.doors.switches()).with_scenery(self.scene.scenery(), tick)
    }

    /// The world time of the tick.
    pub(super) fn time(&self) -> Duration {
        self.site.rate().time_of(self.tick)
    }

    pub(super) fn run(&mut self, hook: Hook) {
        if let Err(why) = self.rules.clone().run(self, hook) {
            self.tally.drop(DropReason::Malformed);
            self.mistakes.note(format!("a message or a timer is dropped, since it does not decode: {why}"));
        }
    }

    /// Runs a command at once, and says whether it decoded.
    pub(crate) fn run_command(&mut self, player: EntityId, json: &[u8]) -> Result<(), String> {
        self.rules.clone().run(self, Hook::Command(player, json))
    }

    /// Runs a game master's command at once, for an own entity or for the zone, and returns the answer as JSON.
    pub(crate) fn administer(&mut self, entity: Option<EntityId>, json: &str) -> Result<String, String> {
        self.rules.clone().administer(self, entity, json)
    }

    pub(super) fn spawn(&mut self, kind: u16, motion: Motion, state: Box<dyn Any + Send>) -> Option<EntityId> {
        if self.scene.len() >= MAX_ENTITIES {
            self.tally.drop(DropReason::QueueFull);
            return None;
        }
        if self.scene.hull(kind).is_some_and(|hull| hull.radius_m() > self.site.world().view_radius_m / 2.0) {
            let name = self.rules.kind(kind).kind.0;
            self.mistakes.note(format!("a {name:?} is wider than the view radius, so clients will see it too late"));
        }
        self.last_entity = self.last_entity.checked_add(1).expect("this generation has used up its entity ids");
        let id = EntityId(u64::from(self.generation) << 32 | u64::from(self.last_entity));
        let mut entity = Entity::new(id, kind, &self.rules, Epoch::default(), motion);
        entity.state = Some(state);
        self.discard(id);
        self.scene.insert(entity);
        Some(id)
    }

    /// A timer stays with its entity until its hook runs, so one that is late is still saved and handed over.
    fn fire_timers(&mut self) {
        let mut fired = 0;
        for (due, id) in self.timers.due(self.time(), MAX_TIMERS_PER_TICK) {
            for message in self.timers.take(due, id, &mut self.scene) {
                self.affect(id, Effect::Message(message));
                fired += 1;
            }
            // The others wait, and leave room for the messages that their hooks will send.
            if fired >= MAX_TIMERS_PER_TICK || fired >= MIN_TIMERS_PER_TICK && self.posts.len() >= MAX_QUEUED / 2 {
                return;
            }
        }
    }

    /// Queues an effect, so that a hook never runs inside another.
    pub(crate) fn post(&mut self, to: EntityId, effect: Effect) {
        self.posts.push(to, Post::new(effect));
    }

    /// Delivers up to so many, among them those that the deliveries cause.
    fn deliver_posts(&mut self, limit: usize) {
        for _ in 0..limit.min(MAX_QUEUED) {
            let Some((to, post)) = self.posts.pop() else { return };
            self.deliver(to, post);
        }
    }

    fn deliver(&mut self, to: EntityId, post: Post) {
        match post.effect {
            Effect::Refused(message) => self.run(Hook::Undelivered(to, &message)),
            Effect::Announcement(zone, ..) if zone != self.site.id() => {
                self.outputs.push(Output::PostToZone(zone, post));
            }
            Effect::Announcement(_, id, announcement) => self.deliver_announcement(id, &announcement),
            Effect::Returned(call, message) => {
                // A call of an earlier generation is in no list, and its entity may have been saved waiting for it.
                if call.generation != self.generation || self.calls.end(call) {
                    self.deliver(to, Post::new(Effect::Message(message)));
                }
            }
            effect if self.scene.own(to).is_some() => self.apply(to, effect),
            _ => self.outputs.push(Output::Post(to, post)),
        }
    }

    /// Applies an effect now if the entity is this zone's, and otherwise sends it to the owner.
    pub(crate) fn affect(&mut self, id: EntityId, effect: Effect) {
        if self.scene.own(id).is_some() { self.apply(id, effect) } else { self.post(id, effect) }
    }

    fn apply(&mut self, id: EntityId, effect: Effect) {
        match effect {
            Effect::Message(bytes) if self.scene.present(id).is_none() => self.run(Hook::Undelivered(id, &bytes)),
            Effect::Message(bytes) => self.run(Hook::Message(id, &bytes)),
            Effect::Settled(transfer, outcome) => self.run(Hook::Settled(id, &transfer, outcome)),
            Effect::Receipt(receipt) => {
                self.outputs.push(Output::Receipts(id, vec![receipt.clone()]));
                self.give_receipt(id, receipt);
            }
            Effect::Redeemed(receipt, outcome) => self.redeem(id, &receipt, outcome),
            Effect::Pay(payment, message) => payments::begin(self, id, payment, message),
            Effect::BalancesRead(balances, message) => self.run(Hook::BalancesRead(id, &message, &balances)),
            Effect::Balances(balances) => {
                if self.players.get_mut(id).is_some_and(|player| player.update_balances(balances)) {
                    self.run(Hook::BalancesChanged(id));
                }
            }
            Effect::Event(delivery, json) => self.emit_event(id, delivery, json),
            Effect::Announced(announcement, delivery, json) => {
                let now = self.time();
                if self.players.get_mut(id).is_some_and(|player| player.hear(now, announcement)) {
                    self.emit_event(id, delivery, json);
                }
            }
            Effect::Impulse(change_m_s) if change_m_s.is_finite() => self.push(id, change_m_s),
            Effect::Teleport(position, facing) if position.is_finite() => self.teleport(id, position, facing),
            Effect::Impulse(_) | Effect::Teleport(..) => self.tally.drop(DropReason::Malformed),
            Effect::Travel(destination) => self.begin_journey(id, destination),
            Effect::TravelFailed(to, why) => self.run(Hook::TravelFailed(id, &to, why)),
            Effect::Status(change) => statuses::apply(self, id, change),
            Effect::Watch(zone) => watches::handle_request(self, id, zone),
            Effect::Contact(change) => contacts::change(self, id, change),
            Effect::NotSent(refused) => self.run(Hook::Refused(id, &refused)),
            Effect::UniquesRead(uniques, message) => self.run(Hook::UniquesRead(id, &message, &uniques)),
            Effect::UniquesMoved => self.run(Hook::BalancesChanged(id)),
            Effect::Despawn => self.despawn(id),
            Effect::Kick(goodbye) => self.players.kick(id, goodbye),
            Effect::Refused(_) | Effect::Returned(..) | Effect::Announcement(..) => self.post(id, effect),
        }
    }

    fn emit_event(&mut self, player: EntityId, delivery: Delivery, json: Bytes) {
        if delivery == Delivery::Unreliable && self.outputs.len() >= MAX_EVENTS {
            return self.tally.drop(DropReason::QueueFull);
        }
        assert!(self.outputs.len() < 8 * MAX_EVENTS, "the rules have sent {} events in one pass", 8 * MAX_EVENTS);
        self.outputs.push(Output::Event(player, delivery, json));
    }

    fn redeem(&mut self, id: EntityId, receipt: &Receipt, outcome: Outcome) {
        let Some(character) = self.scene.own_mut(id) else { return };
        if let Some(index) = character.receipts.iter().position(|held| held.nonce == receipt.nonce) {
            character.receipts.remove(index);
            self.run(Hook::Settled(id, &receipt.transfer, outcome));
        }
    }

    fn despawn(&mut self, id: EntityId) {
        let placed = self.scene.own(id).filter(|entity| entity.placed.is_some());
        if let Some(delay) = placed.and_then(|entity| self.rules.kind(entity.kind).respawn_delay) {
            respawns::withdraw(self, id, delay);
        } else if self.scene.own(id).is_some()
            && !id.is_character()
            && let Some(entity) = self.remove(id)
            && (entity.is_saved(&self.rules) || !entity.pending.is_empty())
        {
            self.outputs.push(Output::Despawned(Box::new(entity)));
        }
    }

    fn push(&mut self, id: EntityId, change_m_s: Vec3) {
        if self.players.is_flying(id) || self.scene.get(id).is_some_and(|ship| ship.is_flown) {
            return;
        }
        if let Some(entity) = self.scene.own_mut(id) {
            entity.motion.set_velocity_m_s(entity.motion.velocity_m_s() + change_m_s.as_dvec3());
            entity.note_surprise();
        }
        self.scene.sync_body(id);
    }

    fn teleport(&mut self, id: EntityId, position: Vec3, facing: Option<Angles>) {
        self.ships().vacate(id);
        let Some(entity) = self.scene.own_mut(id) else { return };
        let angles = facing.unwrap_or(entity.motion.angles);
        for id in entity.pilot.into_iter().chain([id]) {
            self.scene.jump(id, position, angles);
            self.players.snap(id, SnapCause::Teleport);
        }
    }

    fn begin_journey(&mut self, id: EntityId, destination: Destination) {
        let Some(player) = self.players.get(id) else { return };
        match self.site.plan_journey(self.time(), id, &destination, player.exit(), &self.territory) {
            Some(journey) if journey.zone == self.site.id() => self.teleport(id, journey.position, None),
            Some(journey) => self.players.begin_journey(id, journey),
            None => {
                self.mistakes.note(self.site.explain_no_map(&destination));
                self.post(id, Effect::TravelFailed(destination, TravelFailure::NoSuchMap));
            }
        }
    }

    pub(crate) fn set_door(&mut self, door: u16, is_open: bool) {
        match self.site.door_owner(door) {
            Some(zone) if zone != self.site.id() => self.outputs.push(Output::SetDoor { zone, door, is_open }),
            Some(_) if self.doors.set(door, is_open) => {
                self.scene.set_open_doors(self.doors.switches());
                self.outputs.push(Output::DoorChanged(door));
            }
            _ => {}
        }
    }

    /// One that reaches past the ghosts goes to each zone that it touches. It has an id, so that a player who is
    /// changing zone hears it once.
    pub(super) fn announce(&mut self, announcement: Announcement) {
        let Announcement { centre, radius_m, delivery, ref json } = announcement;
        let is_local = self.territory.sees_all_within(centre, radius_m);
        if is_local && delivery == Delivery::Unreliable && self.scene.has_throng_of_players(centre, radius_m) {
            self.tally.add(Count::CrowdAnnouncements, 1);
            return self.outputs.push(Output::Clamour(announcement));
        }
        let players = self.scene.near(centre, radius_m).players();
        if is_local {
            for player in players {
                self.affect(player, Effect::Event(delivery, json.clone()));
            }
            return;
        }
        let id = self.unique_ids.next_u64();
        for player in players {
            self.affect(player, Effect::Announced(id, delivery, json.clone()));
        }
        let zones: Vec<ZoneId> = self.territory.others_within(centre, radius_m).collect();
        for zone in zones {
            // Through the queue, so that it overtakes no event that was sent before it.
            self.post(NOBODY, Effect::Announcement(zone, id, announcement.clone()));
        }
    }

    /// Those who have just left are told too, since their new zone may have told its own already.
    fn deliver_announcement(&mut self, id: u64, announcement: &Announcement) {
        for player in self.scene.near(announcement.centre, announcement.radius_m).players() {
            let effect = Effect::Announced(id, announcement.delivery, Bytes::clone(&announcement.json));
            if self.players.contains(player) {
                self.apply(player, effect);
            } else {
                self.outputs.push(Output::PostToLeaver(player, Post::new(effect)));
            }
        }
    }
}
