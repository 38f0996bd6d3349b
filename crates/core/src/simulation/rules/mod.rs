//! The trait that a game implements, and what its hooks are given. `game` re-exports what is public here.

mod actions;
mod checked;
mod context;
mod erased;
mod json;
mod kind;
pub(crate) mod shared;

use std::time::Duration;

use glam::Vec3;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tickmesh_wire::EntityId;
use tickmesh_wire::ability::{Ability, AbilitySpec, ModifierSpec, ResourceSpec};
use tickmesh_wire::input::{Buttons, Input};
pub use tickmesh_wire::schema::Kind;
use tickmesh_world::{Area, Movement, World, WorldError};

pub use self::checked::Rules;
pub use self::context::Context;
pub(super) use self::erased::Hook;
pub use self::json::{AdminCommand, CharacterData};
pub use self::kind::KindSpec;
pub(crate) use self::kind::Motor;
pub use self::shared::{ActorContext, ActorSpec, Collection, Entry, PlayerInfo, Sender, SharedActor, Topic, TopicSpec};
use super::Hit;
use crate::format::actor::Refused;
use crate::format::entity::Saved;
use crate::format::ledger::{Outcome, Transfer};
use crate::format::payment::Balances;
use crate::format::travel::{Destination, TravelFailure};
use crate::format::unique::Unique;

/// Why a character is entering the world.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Arrival {
    /// It has never played.
    New,
    /// It logged in again.
    Login,
    /// Its zone was lost, and it is back from its last checkpoint.
    Recovery,
}

/// One input of one player, just before it moves the character.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Action {
    /// The input itself.
    pub input: Input,
    /// The buttons that went down with it. Each press is here exactly once, whatever the network does.
    pub pressed: Buttons,
    /// The low bits of its number, which the client knows too.
    pub number: u16,
}

/// One use of an ability, just after the input that used it.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Usage {
    /// Which.
    pub ability: Ability,
    /// Where the player's eyes were.
    pub origin: Vec3,
    /// The unit vector that it looked along. [`Context::seen_by`] gives the moment that it saw.
    pub aim: Vec3,
    /// The low bits of the input's number, which the client knows too.
    pub number: u16,
    /// What it launched.
    pub projectile: Option<EntityId>,
}

/// A game's rules. Every hook runs on a zone's thread, within its tick, and must not block.
#[allow(unused_variables, reason = "the names are the documentation")]
pub trait Game: Send + Sync + Sized + 'static {
    /// Each entity's private state. It is saved, and moves with the entity.
    type State: Serialize + DeserializeOwned + Default + Send + 'static;
    /// What clients send, as JSON.
    type Command: DeserializeOwned;
    /// What clients are sent, as JSON.
    type Event: Serialize;
    /// What entities send each other and themselves: effects, timers, and the results of calls.
    type Message: Serialize + DeserializeOwned;

    /// Saved with every state. Raise it when [`Self::upgrade`] has to tell an old state from a new one.
    const STATE_VERSION: u32 = 1;
    /// A larger command is dropped.
    const MAX_COMMAND_BYTES: usize = 4_096;
    /// Commands past this rate, from one player, are dropped. Twice as many may come at once.
    const COMMANDS_PER_SECOND: u32 = 30;
    /// Whether a client of release 1 may play a game that has abilities, modifiers, colliders or projectiles. None of
    /// those acts on its movement, so a cheat could claim to be one. A world with platforms, water, ladders or
    /// crouching refuses it all the same.
    const ADMITS_RELEASE_1: bool = false;
    /// Whether a busy zone may be split into parts, which run on several servers. The rules then meet a border anywhere,
    /// and [`Self::tick`] runs in each part. [`Self::populate`] still runs once for the whole zone.
    const ELASTIC: bool = false;

    /// Every kind of entity. The first is the player's, and must be a character.
    /// Between releases that run side by side, add kinds and fields only at the end.
    fn kinds(&self) -> Vec<KindSpec>;

    /// What abilities spend.
    fn resources(&self) -> Vec<ResourceSpec> {
        Vec::new()
    }

    /// What players can be [granted](Context::grant). Between releases that run side by side, add these, resources and
    /// modifiers only at the end.
    fn abilities(&self) -> Vec<AbilitySpec> {
        Vec::new()
    }

    /// What characters can be [given](Context::add_modifier).
    fn modifiers(&self) -> Vec<ModifierSpec> {
        Vec::new()
    }

    /// Every item and currency of the ledger. Once a game lists some, no other can be moved.
    fn items(&self) -> Vec<&str> {
        Vec::new()
    }

    /// Every kind of [shared actor](SharedActor).
    fn actors(&self) -> Vec<ActorSpec<Self>> {
        Vec::new()
    }

    /// What players can [subscribe](Context::subscribe) to.
    fn topics(&self) -> Vec<TopicSpec> {
        Vec::new()
    }

    /// Refuses a world before it runs or is published, such as for [game data](World::data) that does not read.
    fn check_world(&self, world: &World) -> Result<(), WorldError> {
        Ok(())
    }

    /// The state that a new character starts with, or why it cannot be created. Control runs it, in no zone.
    fn new_character(&self, name: &str, data: &CharacterData) -> Result<Self::State, String> {
        if data.is_empty() { Ok(Self::State::default()) } else { Err("this game takes none".into()) }
    }

    /// What a list of characters shows of one, as JSON. Control runs it on the last saved state.
    fn summary(&self, state: &Self::State) -> impl Serialize {}

    /// How characters move. Clients must be built with the same.
    fn movement(&self) -> Movement {
        Movement::default()
    }

    /// Reads a state that was saved with another [`Self::STATE_VERSION`], earlier or later.
    fn upgrade(&self, saved: &Saved) -> Result<Self::State, String> {
        saved.decode()
    }

    /// An entity of a [placed](KindSpec::placed) kind is new or has respawned, or its marker has changed in the world file.
    fn placed(&self, cx: &mut Context<Self>, entity: EntityId, is_new: bool) {}

    /// A zone runs for the first time under its name. What belongs at a marker is better [placed](KindSpec::placed),
    /// since this runs again for zones that a cut-over redraws. A publish runs it only on ground that had no zone.
    fn populate(&self, cx: &mut Context<Self>) {}

    /// A zone starts, or restarts after a crash, with its persistent entities in place. A migration is not a start,
    /// and neither is a split.
    fn start(&self, cx: &mut Context<Self>) {}

    /// A zone has gone over to a world that was published, in place of `before`. Over the next ticks its entities
    /// follow their markers, and any that is left in a wall or over a void is moved to the nearest safe place.
    fn world_changed(&self, cx: &mut Context<Self>, before: &World) {}

    /// A character has entered the world. Crossing a border is not a join.
    fn join(&self, cx: &mut Context<Self>, player: EntityId, arrival: Arrival) {}

    /// Whether a character stays in the world, this long after its player logged out or was given up for lost. It is
    /// asked at every tick until it says no, for up to ten minutes. A new login takes the character over, with
    /// [`Self::leave`] and [`Self::join`].
    fn stays(&self, cx: &mut Context<Self>, player: EntityId, gone_for: Duration) -> bool {
        false
    }

    /// A character is about to be saved and leave the world.
    fn leave(&self, cx: &mut Context<Self>, player: EntityId) {}

    /// A player's input is about to be applied.
    fn input(&self, cx: &mut Context<Self>, player: EntityId, action: &Action) {}

    /// A player has used an ability, and paid for it. Each use is here exactly once, whatever the network does.
    fn used(&self, cx: &mut Context<Self>, player: EntityId, usage: &Usage) {}

    /// Whether an entity in a projectile's way stops it. Its shooter never does, and a collider always.
    fn stops(&self, cx: &Context<Self>, projectile: EntityId, target: EntityId) -> bool {
        true
    }

    /// A projectile has hit something, or has flown for its whole lifetime. This runs once for each, in whichever zone
    /// has it by then. It is despawned soon after.
    fn landed(&self, cx: &mut Context<Self>, projectile: EntityId, hit: Option<Hit>) {}

    /// A player has come within the range that a creature [senses](KindSpec::senses), or has left that or the world.
    /// It may be a ghost, hidden, or behind a wall. A creature senses at most 16 at once, five times a second.
    fn sensed(&self, cx: &mut Context<Self>, creature: EntityId, player: EntityId, is_in_range: bool) {}

    /// An entity of a kind that [reports its areas](KindSpec::reports_areas) has entered one, or has left it. One that
    /// goes from the map leaves them all, and is gone when this runs. After a restart, each enters its areas again.
    fn crossed(&self, cx: &mut Context<Self>, entity: EntityId, area: &Area, is_inside: bool) {}

    /// Every tick, after the players have moved.
    fn tick(&self, cx: &mut Context<Self>) {}

    /// A player sent a command. It decoded, but it is no more to be trusted for that.
    fn command(&self, cx: &mut Context<Self>, player: EntityId, command: Self::Command) {}

    /// An entity of this zone got a message.
    fn message(&self, cx: &mut Context<Self>, to: EntityId, message: Self::Message) {}

    /// A message found no such entity or a character that is offline, or was one too many.
    fn undelivered(&self, cx: &mut Context<Self>, to: EntityId, message: Self::Message) {}

    /// A shared actor has refused what this entity [told](Context::tell) it.
    fn refused(&self, cx: &mut Context<Self>, entity: EntityId, refused: &Refused) {}

    /// A game master has sent a command for an entity of this zone, or for the zone. The answer goes back as JSON.
    fn administer(
        &self,
        cx: &mut Context<Self>,
        entity: Option<EntityId>,
        command: &AdminCommand,
    ) -> Result<impl Serialize, String> {
        Err::<(), _>("this game takes no commands; implement Game::administer".into())
    }

    /// A game master has given a player who is online another [name](Context::name).
    fn renamed(&self, cx: &mut Context<Self>, player: EntityId) {}

    /// A [payment](Context::pay) of this entity's has ended. What this does to the entity happens exactly once.
    /// After a crash it may run again, on the entity as it was before, so what it does elsewhere can repeat.
    fn paid(&self, cx: &mut Context<Self>, entity: EntityId, message: Self::Message, outcome: Outcome) {}

    /// The ledger has answered [`Context::read_balances`].
    fn balances_read(&self, cx: &mut Context<Self>, entity: EntityId, message: Self::Message, balances: &Balances) {}

    /// The ledger has answered [`Context::read_uniques`].
    fn uniques_read(&self, cx: &mut Context<Self>, entity: EntityId, message: Self::Message, uniques: &[Unique]) {}

    /// A transfer that this entity asked for has ended.
    fn settled(&self, cx: &mut Context<Self>, entity: EntityId, transfer: &Transfer, outcome: Outcome) {}

    /// A transfer has ended, and [`Self::settled`] cannot be called: its entity has been despawned, or is a character
    /// that was offline when the transfer was asked for.
    fn settled_absent(&self, cx: &mut Context<Self>, entity: EntityId, transfer: &Transfer, outcome: Outcome) {}

    /// A player who was sent to another map stays here.
    fn travel_failed(&self, cx: &mut Context<Self>, player: EntityId, to: &Destination, why: TravelFailure) {}

    /// What a player has in the ledger has changed: a balance, or a unique item.
    fn balances_changed(&self, cx: &mut Context<Self>, player: EntityId) {}

    /// An entity fell out of the world. A placed one goes back to its marker, a player respawns, and any other ends.
    fn fell(&self, cx: &mut Context<Self>, entity: EntityId) {
        match cx.marker(entity) {
            Some(marker) => cx.teleport(entity, marker.position, None),
            None if entity.is_character() => cx.respawn(entity),
            None => cx.despawn(entity),
        }
    }
}
