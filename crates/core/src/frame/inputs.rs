//! What players do in a pass.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tickmesh_wire::crowd::Aim;
use tickmesh_wire::input::Input;
use tickmesh_wire::snapshot::SnapCause;
use tickmesh_wire::worlds::WorldNumber;
use tickmesh_wire::{EntityId, InputNumber, Tick};

/// The ticks of one pass. There is more than one only if the zone is late.
#[derive(Debug, Default, Clone, Copy)]
pub(crate) struct Ticks {
    pub(crate) first: Tick,
    pub(crate) last: Tick,
}

impl Ticks {
    pub(crate) fn count(self) -> u64 {
        (self.last - self.first + 1) as u64
    }
}

#[derive(Debug, Default)]
pub(crate) struct Inputs {
    /// The game's commands, as JSON.
    pub(crate) commands: Vec<(EntityId, Bytes)>,
    /// Each player's are in order.
    pub(crate) moves: Vec<Move>,
    /// Pilots who have gone silent, so that their ships return to the server.
    pub(crate) silent_pilots: Vec<EntityId>,
    /// Players whose clients are ready for a world.
    pub(crate) downloads: Vec<(EntityId, WorldNumber)>,
    /// What players in a crowd had in their sights, at some of the inputs among the moves.
    pub(crate) aims: Vec<(EntityId, InputNumber, Aiming)>,
}

impl Inputs {
    pub(crate) fn append(&mut self, later: &mut Self) {
        self.commands.append(&mut later.commands);
        self.silent_pilots.append(&mut later.silent_pilots);
        self.downloads.append(&mut later.downloads);
        self.aims.append(&mut later.aims);
        if self.moves.is_empty() {
            std::mem::swap(&mut self.moves, &mut later.moves);
        }
        self.moves.append(&mut later.moves);
    }

    pub(crate) fn forget(&mut self, player: EntityId) {
        self.commands.retain(|(id, _)| *id != player);
        self.moves.retain(|one| one.player != player);
        self.silent_pilots.retain(|id| *id != player);
        self.downloads.retain(|(id, _)| *id != player);
        self.aims.retain(|(id, ..)| *id != player);
    }
}

/// One step of one player.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Move {
    pub(crate) player: EntityId,
    /// When it is due. One that missed its pass is stepped at the start of the next.
    pub(crate) tick: Tick,
    /// The number of the snap that it follows from.
    pub(crate) snap: u8,
    pub(crate) step: Step,
    pub(crate) sight: Sight,
}

/// What a player does with a tick. A tick with none holds it still.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Step {
    Input(InputNumber, Input),
    /// The server moves it, with no buttons down.
    Idle,
    /// It needs a snap.
    Lost(SnapCause),
}

/// What bounds the moment that a player can have had on its screen.
#[derive(Debug, Default, Clone, Copy)]
pub(crate) struct Sight {
    /// Of the newest snapshot that it was sent.
    pub(crate) sent_tick: Tick,
    /// Its round trip and its buffered inputs, in whole [`Self::LAG_STEPS`].
    pub(crate) lag_ticks: f32,
    /// Ticks that it has missed, and may make up.
    pub(crate) banked_ticks: u16,
}

impl Sight {
    /// Of a tick. A finer lag would change with every move, and fill a recording.
    pub(crate) const LAG_STEPS: f32 = 4.0;
}

/// A client's word for where it drew an entity.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Aiming {
    pub(crate) aim: Aim,
    /// How much later than the near tier it can have drawn that entity.
    pub(crate) max_lag_ticks: f32,
    /// How far from its true way.
    pub(crate) tolerance_m: f32,
}
