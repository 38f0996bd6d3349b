//! A game with its types erased, so that zones and services are compiled once and not for each game.

use std::any::Any;
use std::time::Duration;

use tickmesh_wire::EntityId;
use tickmesh_world::{Area, World, WorldError};

use super::{Action, AdminCommand, Arrival, CharacterData, Context, Game, Usage};
use crate::format;
use crate::format::actor::Refused;
use crate::format::entity::Saved;
use crate::format::ledger::{Outcome, Transfer};
use crate::format::payment::Balances;
use crate::format::travel::{Destination, TravelFailure};
use crate::format::unique::Unique;
use crate::simulation::{Hit, Simulation};

pub(crate) enum Hook<'a> {
    Placed(EntityId, bool),
    Populate,
    Start,
    WorldChanged(&'a World),
    Join(EntityId, Arrival),
    Leave(EntityId),
    Input(EntityId, &'a Action),
    Used(EntityId, &'a Usage),
    Landed(EntityId, Option<Hit>),
    Sensed(EntityId, EntityId, bool),
    Crossed(EntityId, &'a Area, bool),
    Tick,
    Command(EntityId, &'a [u8]),
    Message(EntityId, &'a [u8]),
    Undelivered(EntityId, &'a [u8]),
    Paid(EntityId, &'a [u8], Outcome),
    BalancesRead(EntityId, &'a [u8], &'a Balances),
    UniquesRead(EntityId, &'a [u8], &'a [Unique]),
    Refused(EntityId, &'a Refused),
    Renamed(EntityId),
    Settled(EntityId, &'a Transfer, Outcome),
    SettledAbsent(EntityId, &'a Transfer, Outcome),
    TravelFailed(EntityId, &'a Destination, TravelFailure),
    BalancesChanged(EntityId),
    Fell(EntityId),
}

pub(super) trait Erased: Send + Sync {
    /// Fails if the hook's command or message does not decode.
    fn run(&self, simulation: &mut Simulation, hook: Hook) -> Result<(), String>;
    fn stays(&self, simulation: &mut Simulation, player: EntityId, gone_for: Duration) -> bool;
    fn stops(&self, simulation: &mut Simulation, projectile: EntityId, target: EntityId) -> bool;
    fn check_world(&self, world: &World) -> Result<(), WorldError>;
    fn check_message(&self, bytes: &[u8]) -> Result<(), String>;
    fn new_character(&self, name: &str, data: &CharacterData) -> Result<Saved, String>;
    fn summary(&self, saved: &Saved) -> Result<String, String>;
    fn show(&self, saved: &Saved) -> Result<String, String>;
    fn administer(
        &self,
        simulation: &mut Simulation,
        entity: Option<EntityId>,
        command: &AdminCommand,
    ) -> Result<String, String>;
    fn default_state(&self) -> Box<dyn Any + Send>;
    fn pack(&self, state: Option<&(dyn Any + Send)>) -> Saved;
    fn unpack(&self, saved: &Saved) -> Result<Box<dyn Any + Send>, String>;
}

impl<G: Game> Erased for G {
    fn run(&self, simulation: &mut Simulation, hook: Hook) -> Result<(), String> {
        let cx = &mut Context::new(simulation);
        let message = format::decode;
        match hook {
            Hook::Placed(entity, is_new) => self.placed(cx, entity, is_new),
            Hook::Populate => self.populate(cx),
            Hook::Start => self.start(cx),
            Hook::WorldChanged(before) => self.world_changed(cx, before),
            Hook::Join(player, arrival) => self.join(cx, player, arrival),
            Hook::Leave(player) => self.leave(cx, player),
            Hook::Input(player, action) => self.input(cx, player, action),
            Hook::Used(player, usage) => self.used(cx, player, usage),
            Hook::Landed(projectile, hit) => self.landed(cx, projectile, hit),
            Hook::Sensed(creature, player, is_in_range) => self.sensed(cx, creature, player, is_in_range),
            Hook::Crossed(entity, area, is_inside) => self.crossed(cx, entity, area, is_inside),
            Hook::Tick => self.tick(cx),
            Hook::Command(player, json) => {
                self.command(cx, player, serde_json::from_slice(json).map_err(|error| error.to_string())?);
            }
            Hook::Message(to, bytes) => self.message(cx, to, message(bytes)?),
            Hook::Undelivered(to, bytes) => self.undelivered(cx, to, message(bytes)?),
            Hook::Paid(entity, bytes, outcome) => self.paid(cx, entity, message(bytes)?, outcome),
            Hook::BalancesRead(entity, bytes, balances) => self.balances_read(cx, entity, message(bytes)?, balances),
            Hook::UniquesRead(entity, bytes, uniques) => self.uniques_read(cx, entity, message(bytes)?, uniques),
            Hook::Refused(entity, refused) => self.refused(cx, entity, refused),
            Hook::Renamed(player) => self.renamed(cx, player),
            Hook::Settled(entity, transfer, outcome) => self.settled(cx, entity, transfer, outcome),
            Hook::SettledAbsent(entity, transfer, outcome) => self.settled_absent(cx, entity, transfer, outcome),
            Hook::TravelFailed(player, to, why) => self.travel_failed(cx, player, to, why),
            Hook::BalancesChanged(player) => self.balances_changed(cx, player),
            Hook::Fell(entity) => self.fell(cx, entity),
        }
        Ok(())
    }

    fn stays(&self, simulation: &mut Simulation, player: EntityId, gone_for: Duration) -> bool {
        Game::stays(self, &mut Context::new(simulation), player, gone_for)
    }

    fn stops(&self, simulation: &mut Simulation, projectile: EntityId, target: EntityId) -> bool {
        Game::stops(self, &Context::new(simulation), projectile, target)
    }

    fn check_world(&self, world: &World) -> Result<(), WorldError> {
        Game::check_world(self, world)
    }

    fn check_message(&self, bytes: &[u8]) -> Result<(), String> {
        format::decode::<G::Message>(bytes).map(drop)
    }

    fn new_character(&self, name: &str, data: &CharacterData) -> Result<Saved, String> {
        Ok(Saved::new(G::STATE_VERSION, &Game::new_character(self, name, data)?))
    }

    fn summary(&self, saved: &Saved) -> Result<String, String> {
        serde_json::to_string(&Game::summary(self, &read_state(self, saved)?)).map_err(|error| error.to_string())
    }

    fn show(&self, saved: &Saved) -> Result<String, String> {
        serde_json::to_string(&read_state(self, saved)?).map_err(|error| error.to_string())
    }

    fn administer(
        &self,
        simulation: &mut Simulation,
        entity: Option<EntityId>,
        command: &AdminCommand,
    ) -> Result<String, String> {
        let cx = &mut Context::new(simulation);
        serde_json::to_string(&Game::administer(self, cx, entity, command)?).map_err(|error| error.to_string())
    }

    fn default_state(&self) -> Box<dyn Any + Send> {
        Box::<G::State>::default()
    }

    fn pack(&self, state: Option<&(dyn Any + Send)>) -> Saved {
        match state.and_then(|state| state.downcast_ref::<G::State>()) {
            Some(state) => Saved::new(G::STATE_VERSION, state),
            None => Saved::new(G::STATE_VERSION, &G::State::default()),
        }
    }

    fn unpack(&self, saved: &Saved) -> Result<Box<dyn Any + Send>, String> {
        Ok(Box::new(read_state(self, saved)?))
    }
}

fn read_state<G: Game>(game: &G, saved: &Saved) -> Result<G::State, String> {
    if saved.version() == G::STATE_VERSION { saved.decode() } else { game.upgrade(saved) }
}
