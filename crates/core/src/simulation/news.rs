//! Topics, and whatever else a zone's players are told from afar.
//!
//! A player who is between two zones when news comes is in neither. So it carries the ids of the news that its last zone
//! had, and its next gives it the rest.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use rand::Rng;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use tickmesh_wire::{Delivery, EntityId};

use super::rules::Topic;
use super::{Output, Simulation, contacts, views};
use crate::format::actor::Refusal;
use crate::format::contacts::Contacts;
use crate::format::effect::Effect;
use crate::format::news::{MAX_LINE_BYTES, News, NewsItem, TopicId};
use crate::tally::Count;

/// Longer than a handoff takes.
const REPLAY: Duration = Duration::from_secs(1);
/// Longer than that, by more than two zones' copies of one piece of news are apart.
const MEMORY: Duration = Duration::from_secs(3);
const MAX_RECENT: usize = 8_192;
/// What one topic carries, so that no crowd of speakers can fill a listener's link. It is about 40 lines of chat.
const TOPIC_BYTES_PER_S: f64 = 4_096.0;
/// How far ahead of that a zone lets its speakers get, and how far other zones' may, who did not know of each other.
const OWN_LEAD: Duration = Duration::from_secs(1);
const FOREIGN_LEAD: Duration = Duration::from_secs(4);

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Newsroom {
    /// Each with when it came.
    recent: VecDeque<(Duration, Arc<News>)>,
    recent_ids: FxHashSet<u64>,
    /// What the zone had on its last server.
    had_before: Vec<u64>,
    /// With some who no longer are.
    subscribers: BTreeMap<TopicId, BTreeSet<EntityId>>,
    /// When each topic will have carried all that has been published to it.
    drained_at: BTreeMap<TopicId, Duration>,
    unsent: Vec<NewsItem>,
}

impl Newsroom {
    pub(super) fn take_image(&mut self) -> Vec<u64> {
        self.recent.iter().map(|(_, news)| news.id).collect()
    }

    pub(super) fn load_image(&mut self, ids: Vec<u64>) {
        self.had_before = ids;
    }

    /// Counts a line against its topic's rate, unless that would be ahead by more than `lead`.
    fn carries(&mut self, now: Duration, topic: TopicId, json: &[u8], lead: Duration) -> bool {
        let drained_at = self.drained_at.entry(topic).or_default();
        let has_room = *drained_at <= now + lead;
        if has_room {
            *drained_at = now.max(*drained_at) + Duration::from_secs_f64(json.len() as f64 / TOPIC_BYTES_PER_S);
        }
        has_room
    }

    /// Returns false for what it has had already.
    fn remember(&mut self, now: Duration, news: &Arc<News>) -> bool {
        let is_full = self.recent.len() >= MAX_RECENT;
        if let Some((_, oldest)) = self.recent.pop_front_if(|_| is_full) {
            self.recent_ids.remove(&oldest.id);
        }
        if !self.recent_ids.insert(news.id) {
            return false;
        }
        self.recent.push_back((now, news.clone()));
        !self.had_before.contains(&news.id)
    }
}

fn contacts_of(simulation: &Simulation, player: EntityId) -> Option<&Contacts> {
    simulation.scene.own(player)?.contacts.as_deref()
}

pub(super) fn subscribe(simulation: &mut Simulation, id: EntityId) {
    let Some(contacts) = simulation.scene.own(id).and_then(|entity| entity.contacts.as_ref()) else { return };
    for &topic in &contacts.topics {
        simulation.newsroom.subscribers.entry(topic).or_default().insert(id);
    }
}

/// Forgets what is old, and those who no longer listen.
pub(super) fn tidy(simulation: &mut Simulation) {
    let now = simulation.time();
    let Simulation { newsroom, scene, .. } = simulation;
    while let Some((_, old)) = newsroom.recent.pop_front_if(|(at, _)| now > *at + MEMORY) {
        newsroom.recent_ids.remove(&old.id);
        newsroom.had_before.clear();
    }
    newsroom.drained_at.retain(|_, at| *at > now);
    newsroom.subscribers.retain(|topic, players| {
        players.retain(|&id| {
            scene.own(id).and_then(|it| it.contacts.as_ref()).is_some_and(|it| it.topics.contains(topic))
        });
        !players.is_empty()
    });
}

pub(super) fn publish(
    simulation: &mut Simulation,
    speaker: EntityId,
    topic: Topic,
    id: TopicId,
    json: Bytes,
) -> Result<(), Refusal> {
    let declared = simulation.rules.shared().topic(topic).copied();
    let spec = declared.inspect_err(|why| simulation.mistakes.note(why.clone())).map_err(Refusal::Invalid)?;
    if json.len() > MAX_LINE_BYTES {
        return Err(Refusal::Invalid(format!("a line takes over {MAX_LINE_BYTES} bytes")));
    }
    let now = simulation.time();
    let Simulation { scene, newsroom, .. } = simulation;
    let entity = scene.own_mut(speaker).ok_or_else(|| Refusal::Invalid("the speaker is not this zone's own".into()))?;
    let standing = &mut entity.contacts.get_or_insert_default().standing;
    standing.rested_at.retain(|&(_, at)| at > now);
    let rested_at = standing.rested_at.iter().find(|(other, _)| *other == id).map_or(now, |&(_, at)| at);
    if now < standing.muted_until {
        return Err(Refusal::Muted);
    } else if rested_at > now.saturating_add(spec.interval.saturating_mul(spec.burst - 1)) {
        return Err(Refusal::TooFast);
    } else if !newsroom.carries(now, id, &json, OWN_LEAD) {
        return Err(Refusal::Busy);
    }
    standing.rested_at.retain(|(other, _)| *other != id);
    standing.rested_at.push((id, rested_at.saturating_add(spec.interval)));
    newsroom.unsent.push(NewsItem::Line { topic: id, speaker: Some(speaker), json });
    Ok(())
}

/// Tells this zone's own players what has been published here, and has the other zones told.
pub(super) fn send(simulation: &mut Simulation) {
    if simulation.newsroom.unsent.is_empty() {
        return;
    }
    let items = std::mem::take(&mut simulation.newsroom.unsent);
    let news = Arc::new(News { id: simulation.unique_ids.next_u64(), items });
    simulation.newsroom.remember(simulation.time(), &news);
    for item in &news.items {
        deliver(simulation, news.id, item);
    }
    simulation.outputs.push(Output::News(news));
}

/// Takes news from another zone or from an actor.
pub(crate) fn receive(simulation: &mut Simulation, news: &Arc<News>) {
    let now = simulation.time();
    if !simulation.newsroom.remember(now, news) {
        return;
    }
    for item in &news.items {
        match item {
            NewsItem::Line { topic, json, .. } if !simulation.newsroom.carries(now, *topic, json, FOREIGN_LEAD) => {
                simulation.tally.add(Count::DroppedTopicLines, 1);
            }
            item => deliver(simulation, news.id, item),
        }
    }
}

fn deliver(simulation: &mut Simulation, news: u64, item: &NewsItem) {
    match item {
        NewsItem::Line { topic, .. } => {
            let subscribers = simulation.newsroom.subscribers.get(topic).into_iter().flatten();
            for player in subscribers.copied().collect::<Vec<_>>() {
                tell(simulation, player, news, item);
            }
        }
        NewsItem::Event(player, _) | NewsItem::Balances(player, _) | NewsItem::UniquesMoved(player) => {
            tell(simulation, *player, news, item);
        }
        NewsItem::View(address, view) => views::show(simulation, address, view.clone()),
        NewsItem::MessageWaits(id) if simulation.scene.own(*id).is_some() => {
            simulation.outputs.push(Output::CheckMessages(*id));
        }
        NewsItem::MessageWaits(_) => {}
    }
}

/// Whether an item is for a player who has these contacts.
fn concerns(item: &NewsItem, player: EntityId, contacts: Option<&Contacts>) -> bool {
    match item {
        NewsItem::Line { topic, speaker, .. } => contacts.is_some_and(|contacts| {
            contacts.topics.contains(topic) && speaker.is_none_or(|it| !contacts.standing.ignored.contains(&it))
        }),
        NewsItem::Event(to, _) | NewsItem::Balances(to, _) | NewsItem::UniquesMoved(to) => *to == player,
        NewsItem::View(..) | NewsItem::MessageWaits(_) => false,
    }
}

fn tell(simulation: &mut Simulation, player: EntityId, news: u64, item: &NewsItem) {
    let contacts = contacts_of(simulation, player);
    let has_heard = contacts.is_some_and(|contacts| contacts.heard.iter().any(|&(id, _)| id == news));
    if has_heard || !simulation.players.contains(player) || !concerns(item, player, contacts) {
        return;
    }
    let effect = match item.clone() {
        NewsItem::Line { json, .. } => return simulation.outputs.push(Output::Line(player, json)),
        NewsItem::Event(_, json) => Effect::Event(Delivery::Reliable, json),
        NewsItem::Balances(_, balances) => Effect::Balances(balances),
        NewsItem::UniquesMoved(_) => Effect::UniquesMoved,
        NewsItem::View(..) | NewsItem::MessageWaits(_) => return,
    };
    simulation.affect(player, effect);
}

/// For a player who is about to go to another zone.
pub(super) fn note_heard(simulation: &mut Simulation, player: EntityId) {
    let (now, contacts) = (simulation.time(), contacts_of(simulation, player));
    let recent = simulation.newsroom.recent.iter();
    let had = recent.filter(|(_, news)| news.items.iter().any(|item| concerns(item, player, contacts)));
    let mut heard: BTreeMap<_, _> = had.map(|(at, news)| (news.id, *at + MEMORY)).collect();
    heard.extend(contacts.iter().flat_map(|contacts| &contacts.heard).filter(|(_, until)| *until > now).copied());
    if (contacts.is_some() || !heard.is_empty())
        && let Some(contacts) = contacts::of(simulation, player)
    {
        contacts.heard = heard.into_iter().collect();
    }
}

/// For a player who has come from another zone.
pub(super) fn catch_up(simulation: &mut Simulation, player: EntityId) {
    let since = simulation.time().saturating_sub(REPLAY);
    let recent = simulation.newsroom.recent.iter().filter(|(at, _)| *at >= since);
    for news in recent.map(|(_, news)| news.clone()).collect::<Vec<_>>() {
        for item in &news.items {
            tell(simulation, player, news.id, item);
        }
    }
}
