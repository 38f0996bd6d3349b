//! What a studio writes its rules against.
//!
//! Rules keep nothing in `self` but constants. All that changes lives in entities and shared actors. That lets tickmesh
//! save entities, hand them to another zone, or move a whole zone to another server between two ticks.

mod harness;
mod strictness;

/// The traits of [`Context::rng`], and of a bot script's random source.
#[doc(no_inline)]
pub use rand;
pub use tickmesh_wire::ability::{Ability, AbilityMove, AbilitySpec, Modifier, ModifierSpec, Resource, ResourceSpec};
pub use tickmesh_wire::input::{Buttons, Input};
pub use tickmesh_wire::motion::{Angles, Motion, Ride, Stance};
pub use tickmesh_wire::schema::{Ballistics, Field, FieldType, Shape, Size, Solid, Value};
pub use tickmesh_wire::snapshot::{FlightLimits, Mode};
pub use tickmesh_wire::{Delivery, EntityId, TickRate, Tuning, ZoneId};
pub use tickmesh_world::{
    Area, DVec3, Data, Door, Hull, IVec3, Level, Map, Marker, Movement, Placement, Platform, Properties, Quat, Rect,
    Spawn, Stop, Surroundings, Triangle, Vec2, Vec3, Volume, World, WorldError, ZoneArea, walk,
};

pub use self::harness::Harness;
pub use crate::format::actor::{Refusal, Refused};
pub use crate::format::actor_storage::Cursor;
pub use crate::format::audience::{Group, Visibility};
pub use crate::format::entity::Saved;
pub use crate::format::intent::Order;
pub use crate::format::ledger::{Holder, Move, Outcome, Transfer};
pub use crate::format::payment::{Balances, Payment};
pub use crate::format::travel::{Destination, TravelFailure};
pub use crate::format::unique::{Unique, UniqueId};
pub use crate::simulation::rules::{
    Action, ActorContext, ActorSpec, AdminCommand, Arrival, CharacterData, Collection, Context, Entry, Game, Kind,
    KindSpec, PlayerInfo, Sender, SharedActor, Topic, TopicSpec, Usage,
};
pub use crate::simulation::{Hit, Moment};
