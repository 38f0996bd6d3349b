//! Effects that wait for their turn in a tick.

use std::collections::VecDeque;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use tickmesh_wire::EntityId;

use crate::format::effect::{Effect, Post};

/// With this many effects waiting, the rules' messages are refused. It is also the most delivered at once, so that an
/// endless chain of messages cannot hold up the tick.
pub(crate) const MAX_QUEUED: usize = 65_536;
/// Nothing that was accepted is dropped, so rules that go on queueing far past the refusals stop their zone.
const RUNAWAY: usize = 16 * MAX_QUEUED;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Posts {
    queue: VecDeque<(EntityId, Post)>,
    congested: FxHashSet<EntityId>,
}

impl Posts {
    pub(super) fn len(&self) -> usize {
        self.queue.len()
    }

    pub(super) fn set_congested(&mut self, entities: FxHashSet<EntityId>) {
        self.congested = entities;
    }

    /// Whether the rules may send this entity one more message.
    pub(super) fn has_room_for(&self, to: EntityId) -> bool {
        self.queue.len() < MAX_QUEUED && !self.congested.contains(&to)
    }

    pub(super) fn push(&mut self, to: EntityId, post: Post) {
        assert!(self.queue.len() < RUNAWAY, "the rules have queued {RUNAWAY} messages and effects");
        self.queue.push_back((to, post));
    }

    pub(super) fn pop(&mut self) -> Option<(EntityId, Post)> {
        self.queue.pop_front()
    }

    pub(super) fn take_all(&mut self) -> VecDeque<(EntityId, Post)> {
        std::mem::take(&mut self.queue)
    }

    /// Takes the outcomes of a player's transfers that no receipt would bring it later.
    pub(super) fn take_outcomes(&mut self, player: EntityId) -> Vec<Effect> {
        let is_outcome = |(to, post): &(EntityId, Post)| *to == player && matches!(post.effect, Effect::Settled(..));
        if !self.queue.iter().any(is_outcome) {
            return Vec::new();
        }
        let (outcomes, others): (VecDeque<_>, _) = self.take_all().into_iter().partition(is_outcome);
        self.queue = others;
        outcomes.into_iter().map(|(_, post)| post.effect).collect()
    }
}
