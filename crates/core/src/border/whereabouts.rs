//! Where entities went from a zone, and the posts that wait while a player is looked for.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use tickmesh_wire::{EntityId, ZoneId};

use crate::format::effect::{Effect, Post};
use crate::format::zone::PostsImage;

/// Posts that wait while their player is looked for.
const MAX_SEARCHES: usize = 8_192;
/// A player whom no zone has owned up to by now is offline.
const SEARCH_LIMIT: Duration = Duration::from_secs(1);
/// How long a zone remembers where an entity went: longer than a token or a checkpoint can be out of date.
const TRAIL_LIFETIME: Duration = Duration::from_secs(90);

/// It points to a later owner than this zone was, so following trails ends.
struct Trail {
    zone: ZoneId,
    until: Duration,
}

struct Search {
    player: EntityId,
    post: Post,
    until: Duration,
}

#[derive(Default)]
pub(super) struct Whereabouts {
    trails: BTreeMap<EntityId, Trail>,
    searches: Vec<Search>,
}

impl Whereabouts {
    pub(super) fn trail(&self, id: EntityId) -> Option<ZoneId> {
        Some(self.trails.get(&id)?.zone)
    }

    pub(super) fn trailed(&self) -> impl Iterator<Item = EntityId> {
        self.trails.keys().copied()
    }

    /// Whether an entity is known to have been on its way somewhere since a time.
    pub(super) fn has_left_since(&self, id: EntityId, time: Duration) -> bool {
        self.trails.get(&id).is_some_and(|trail| trail.until.saturating_sub(TRAIL_LIFETIME) >= time)
    }

    pub(super) fn leave_trail(&mut self, now: Duration, id: EntityId, zone: ZoneId) {
        self.trails.insert(id, Trail { zone, until: now + TRAIL_LIFETIME });
    }

    pub(super) fn forget_trail(&mut self, id: EntityId) {
        self.trails.remove(&id);
    }

    pub(super) fn forget_trails_to(&mut self, zone: ZoneId) {
        self.trails.retain(|_, trail| trail.zone != zone);
    }

    pub(super) fn forget_old_trails(&mut self, now: Duration) {
        self.trails.retain(|_, trail| now < trail.until);
    }

    pub(super) fn seeking_len(&self) -> usize {
        self.searches.len()
    }

    /// Requests for ghosts leave half of the room to messages.
    pub(super) fn can_seek(&self, id: EntityId, post: &Post) -> bool {
        match post.effect {
            Effect::Watch(_) => self.searches.len() < MAX_SEARCHES / 2,
            _ => id.is_character() && self.searches.len() < MAX_SEARCHES,
        }
    }

    pub(super) fn seek(&mut self, now: Duration, player: EntityId, post: Post) {
        self.searches.push(Search { player, post, until: now + SEARCH_LIMIT });
    }

    pub(super) fn sought(&self) -> impl Iterator<Item = EntityId> {
        self.searches.iter().map(|search| search.player)
    }

    /// Takes the posts whose searches have run out by a time, and those for players who have been found.
    pub(super) fn end_searches(
        &mut self,
        time: Duration,
        is_found: impl Fn(EntityId) -> bool,
    ) -> Vec<(EntityId, Post)> {
        let ended = self.searches.extract_if(.., |search| time > search.until || is_found(search.player));
        ended.map(|search| (search.player, search.post)).collect()
    }

    pub(super) fn into_image(self, queue: VecDeque<(EntityId, Post)>) -> PostsImage {
        PostsImage {
            queue,
            seeking: self.searches.into_iter().map(|search| (search.player, search.post, search.until)).collect(),
            trails: self.trails.into_iter().map(|(id, trail)| (id, (trail.zone, trail.until))).collect(),
        }
    }
}

impl From<PostsImage> for Whereabouts {
    fn from(image: PostsImage) -> Self {
        Self {
            trails: image.trails.into_iter().map(|(id, (zone, until))| (id, Trail { zone, until })).collect(),
            searches: image.seeking.into_iter().map(|(player, post, until)| Search { player, post, until }).collect(),
        }
    }
}
