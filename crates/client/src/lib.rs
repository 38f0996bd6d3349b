//! The client SDK. It needs no async runtime, and a game loop drives it at any frame rate.
//!
//! ```no_run
//! use tickmesh_client::{Config, Controls, Event, UdpClient, World};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let token: Vec<u8> = Vec::new();
//! let mut client = UdpClient::connect(Config::new(World::load("frontier")?), &token)?;
//! loop {
//!     client.update(&Controls::walking([0.0, 1.0], 0.0, 0.0));
//!     while let Some(event) = client.poll_event() {
//!         if let Event::Disconnected(why) = event {
//!             return Err(why.to_string().into());
//!         }
//!     }
//!     let (me, others) = (client.pose(), client.entities());
//!     // Draw them.
//! }
//! # }
//! ```
//!
//! [`Client`] is the same without sockets or a clock, for an engine that brings its own.

mod abilities;
mod changes;
mod client;
mod config;
mod crowd;
#[cfg(feature = "download")]
mod download;
mod draw_clock;
mod event;
mod event_queue;
mod history;
mod others;
mod pacer;
mod paths;
mod play;
mod predictor;
mod projectiles;
mod reporter;
mod sight;
mod slot;
mod stage;
mod stats;
#[cfg(not(target_family = "wasm"))]
mod udp;
mod uplink;
mod worlds;

pub use abilities::{AbilityState, ModifierState, ResourceState};
pub use client::Client;
pub use config::{Config, Controls, Helm};
#[cfg(feature = "download")]
pub use download::Downloader;
pub use event::{Correction, Event, MotionField};
pub use paths::{PathId, Transmit};
pub use projectiles::Projectile;
pub use sight::{Entity, Figure, Pose};
pub use stats::Stats;
pub use tickmesh_wire::ability::{Ability, AbilityMove, AbilitySpec, Modifier, ModifierSpec, Resource, ResourceSpec};
pub use tickmesh_wire::crowd::Tier;
pub use tickmesh_wire::input::{Buttons, Input};
pub use tickmesh_wire::motion::{Angles, Motion, Ride, Stance};
pub use tickmesh_wire::netcode::{InvalidToken, WebAddress};
pub use tickmesh_wire::notice::{Goodbye, Reason};
pub use tickmesh_wire::schema::{Ballistics, Field, FieldInfo, FieldType, Kind, KindInfo, Shape, Size, Solid, Value};
pub use tickmesh_wire::snapshot::{FlightLimits, Mode, SnapCause};
pub use tickmesh_wire::{Delivery, EntityId, SendError, TickRate, Tuning, ZoneId};
pub use tickmesh_world::{
    Area, DVec3, Data, Door, Hull, IVec3, Level, Map, Marker, Movement, PackId, Placement, Platform, Properties, Quat,
    Rect, Spawn, Stop, Surroundings, Triangle, Vec2, Vec3, Volume, World, WorldError, ZoneArea, walk,
};
#[cfg(not(target_family = "wasm"))]
#[doc(hidden)]
pub use udp::PathSocket;
#[cfg(not(target_family = "wasm"))]
pub use udp::UdpClient;
pub use worlds::{Download, WantedPack};
