//! Gets an effect to its entity, wherever that is by now.

use std::collections::{BTreeMap, VecDeque};
use std::pin::Pin;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tickmesh_wire::{DropReason, EntityId, ZoneId};

use super::peers::Mail;
use super::{Effect, Event, Zone};
use crate::game::Hook;
use crate::mesh::{Letter, MAX_HOPS};

/// Effects that wait for a tick, and the most delivered at once, which ends a game's endless chain of messages.
const MAX_QUEUED: usize = 65_536;
/// Effects that wait while their player is looked for.
const MAX_SEEKING: usize = 8_192;
/// A player whom no zone has owned up to by now is offline.
const SEEK_LIMIT: Duration = Duration::from_secs(1);
/// How long a zone remembers where an entity went: longer than a token or a checkpoint can be out of date.
const TRAIL_LIFETIME: Duration = Duration::from_secs(90);

/// An effect on its way to an entity.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Post {
    effect: Effect,
    hops: u8,
}

/// A game's future, for the shell to run.
pub struct Call {
    /// Gives the message.
    pub future: Pin<Box<dyn Future<Output = Bytes> + Send>>,
    /// What to do with it.
    pub reply: CallReply,
}

/// Where the result of a [`Call`] goes.
#[derive(Debug, Clone)]
pub struct CallReply {
    entity: EntityId,
    failure: Bytes,
}

impl Call {
    pub(crate) fn new(entity: EntityId, future: Pin<Box<dyn Future<Output = Bytes> + Send>>, failure: Bytes) -> Self {
        Self { future, reply: CallReply { entity, failure } }
    }
}

impl std::fmt::Debug for Call {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.reply.fmt(formatter)
    }
}

impl CallReply {
    /// The letter for the zone that made the call, given its result if it has one.
    pub fn letter(self, result: Option<Bytes>) -> Letter {
        Letter::Post(self.entity, Post { effect: Effect::Message(result.unwrap_or(self.failure)), hops: 0 })
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Posts {
    queue: VecDeque<(EntityId, Post)>,
    seeking: Vec<(EntityId, Post, Duration)>,
    /// Each points to a later owner than this zone was, so following them ends.
    trails: BTreeMap<EntityId, (ZoneId, Duration)>,
}

impl Posts {
    pub(super) fn trail(&self, id: EntityId) -> Option<ZoneId> {
        self.trails.get(&id).map(|&(zone, _)| zone)
    }

    pub(super) fn leave_trail(&mut self, now: Duration, id: EntityId, zone: ZoneId) {
        self.trails.insert(id, (zone, now + TRAIL_LIFETIME));
    }

    pub(super) fn forget_trail(&mut self, id: EntityId) {
        self.trails.remove(&id);
    }

    pub(super) fn len(&self) -> usize {
        self.queue.len() + self.seeking.len()
    }
}

impl Zone {
    pub(crate) fn call(&mut self, call: Call) {
        self.events.push(Event::Call(call));
    }

    /// Queues an effect, so that a hook never runs inside another.
    pub(crate) fn post(&mut self, to: EntityId, effect: Effect) {
        self.enqueue(to, Post { effect, hops: 0 });
    }

    pub(super) fn enqueue(&mut self, to: EntityId, post: Post) {
        if self.posts.queue.len() < MAX_QUEUED {
            self.posts.queue.push_back((to, post))
        } else {
            self.tally.drop(DropReason::QueueFull)
        }
    }

    pub(super) fn deliver_posts(&mut self) {
        for _ in 0..MAX_QUEUED {
            let Some((to, post)) = self.posts.queue.pop_front() else { return };
            if self.scene.own(to).is_some() {
                self.apply(to, post.effect);
                continue;
            }
            // The trail comes first: what went down it before must not be overtaken.
            let owner = self.posts.trail(to).or_else(|| Some(self.scene.get(to)?.ghost?.zone));
            match owner.filter(|&zone| self.is_placed(zone)) {
                _ if post.hops >= MAX_HOPS => {
                    self.tally.drop(DropReason::NoRoute);
                    self.give_up(to, post);
                }
                Some(zone) => self.mail(zone, Mail::Post(to, Post { hops: post.hops + 1, ..post })),
                None if to.is_character() && self.posts.seeking.len() < MAX_SEEKING => {
                    self.posts.seeking.push((to, post, self.now + SEEK_LIMIT));
                    self.peers.seek(to);
                }
                None => self.give_up(to, post),
            }
        }
    }

    fn give_up(&mut self, to: EntityId, post: Post) {
        if let Effect::Message(bytes) = post.effect {
            self.run(Hook::Undelivered(to, &bytes));
        }
    }

    /// Another zone says that it has a player who was looked for.
    pub(super) fn handle_found(&mut self, player: EntityId, zone: ZoneId) {
        if self.scene.own(player).is_none() && self.posts.trail(player).is_none_or(|zone| !self.is_placed(zone)) {
            self.posts.leave_trail(self.now, player, zone);
        }
        let found = self.posts.seeking.extract_if(.., |(to, ..)| *to == player);
        self.posts.queue.extend(found.map(|(to, post, _)| (to, post)));
    }

    pub(super) fn tend_posts(&mut self) {
        self.posts.trails.retain(|_, (_, until)| self.now < *until);
        for (to, post, until) in std::mem::take(&mut self.posts.seeking) {
            if self.scene.own(to).is_some() {
                self.enqueue(to, post);
            } else if self.now > until {
                self.give_up(to, post);
            } else {
                self.posts.seeking.push((to, post, until));
                self.peers.seek(to);
            }
        }
    }
}
