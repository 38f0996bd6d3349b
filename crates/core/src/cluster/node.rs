//! A zone server: starts, stops and moves the zones that control gives it, and routes everything between them.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tickmesh_wire::worlds::WorldNumber;
use tickmesh_wire::{DropReason, ServerId, ZoneId};

use super::routes::Routes;
use super::worlds::{WorldOutcome, WorldTask, Worlds};
use crate::format::Epoch;
use crate::format::actor::Address;
use crate::format::directory::{Directory, Holding, Report, Role};
use crate::format::effect::CallId;
use crate::format::load::Load;
use crate::format::mesh::{MAX_HOPS, Message, ZoneMessage};
use crate::format::news::News;
use crate::format::storage::{Fence, Request};
use crate::format::worlds::Followers;
use crate::hosting::{Call, Caller, Event, Input, LoadedWorld, Start};
use crate::tally::{Count, Tally};

/// A zone is sent only to a server that has just answered this soon, since one sent to a frozen server is lost.
const PROMPT: Duration = Duration::from_millis(250);
/// A migration is sent again this often, until its receiver says that it has it.
const MIGRATION_REPEAT: Duration = Duration::from_millis(500);
/// Past this, the zone is left to restart from its checkpoints.
const MIGRATION_LIMIT: Duration = Duration::from_secs(3);
/// The wait after a zone's second panic, which doubles with each one more.
const BACKOFF: Duration = Duration::from_millis(500);
const MAX_BACKOFF: Duration = Duration::from_secs(30);
/// Panics this far apart are not "repeated".
const PANIC_MEMORY: Duration = Duration::from_secs(60);
/// So many repeated panics of one zone fail the health check.
const UNHEALTHY_PANICS: u32 = 3;
/// A drain moves zones, and waits for the calls that they left, for this long. Then it saves and closes what is
/// left, which leaves time to exit within 10 s.
const MOVE_LIMIT: Duration = Duration::from_secs(5);
/// A drain that control has said nothing to for this long chooses heirs itself, for as long again.
const UNGUIDED: Duration = Duration::from_millis(1_500);
/// After the last zone has gone, messages that were on their way still need passing on.
const LINGER: Duration = Duration::from_millis(750);
/// A server that has not reached the database for this long cannot save.
const CUT_OFF: Duration = Duration::from_secs(6);
/// A zone that arrives is given the news of this long, since it had none on its way.
const NEWS_MEMORY: Duration = Duration::from_secs(1);

/// What a node wants done.
#[derive(Debug)]
pub enum Action {
    /// Send a message to another server or a gateway.
    Send(ServerId, Message),
    /// Run a zone, in place of any that has its id.
    Start(Start),
    /// Drop a zone.
    Stop(ZoneId),
    /// Give a zone something.
    Deliver(ZoneId, Input),
    /// Ask the database, and answer with [`Node::handle_zone_message`] and a [`ZoneMessage::Stored`] of this id.
    Store(Fence, u64, Request),
    /// Run a call of the game's, and answer this zone with the message that it gives.
    Call(ZoneId, Call),
    /// Have these shared actors handle their messages.
    Wake(Vec<Address>),
    /// Do this, and answer with [`Node::handle_world`].
    World(WorldTask),
    /// Have shared actors go over to this world.
    Switch(LoadedWorld),
    /// Tell the operator.
    Warn(ZoneId, String),
}

#[derive(Default)]
struct Hosted {
    epoch: Epoch,
    players: u32,
    followers: Followers,
    load: Load,
    is_loading: bool,
    /// The servers that have been told of its migration.
    told: BTreeSet<ServerId>,
    /// Set while it waits out a backoff, or for the world.
    start_at: Option<Duration>,
}

impl Hosted {
    fn holding(&self, zone: ZoneId) -> Holding {
        Holding {
            zone,
            epoch: self.epoch,
            players: self.players,
            is_loading: self.is_loading,
            followers: self.followers,
            load: self.load,
        }
    }
}

struct Migration {
    to: ServerId,
    epoch: Epoch,
    image: Bytes,
    since: Duration,
    sent_at: Duration,
}

/// One zone server, without its sockets, threads and zones.
pub struct Node {
    id: ServerId,
    address: String,
    threads: u32,
    directory: Arc<Directory>,
    routes: Routes,
    worlds: Worlds,
    hosted: BTreeMap<ZoneId, Hosted>,
    /// The last epoch at which each zone ran here, so that none is ever started twice.
    ran: BTreeMap<ZoneId, Epoch>,
    dropped: BTreeMap<ZoneId, Epoch>,
    migrations: BTreeMap<ZoneId, Migration>,
    /// The game's calls that run in this process. Their zones may have moved on.
    calls: BTreeMap<CallId, (ZoneId, Caller)>,
    panics: BTreeMap<ZoneId, (u32, Duration)>,
    /// Each with when it came.
    news: VecDeque<(Duration, Arc<News>)>,
    drain_since: Option<Duration>,
    can_save: bool,
    busy_at: Duration,
    directory_at: Duration,
    actions: Vec<Action>,
    tally: Tally,
}

impl Node {
    /// Starts with no zones. `address` is where others reach its gRPC port.
    pub fn new(id: ServerId, address: String) -> Self {
        Self {
            id,
            address,
            threads: 1,
            directory: Arc::default(),
            routes: Routes::default(),
            worlds: Worlds::default(),
            hosted: BTreeMap::new(),
            ran: BTreeMap::new(),
            dropped: BTreeMap::new(),
            migrations: BTreeMap::new(),
            calls: BTreeMap::new(),
            panics: BTreeMap::new(),
            news: VecDeque::new(),
            drain_since: None,
            can_save: true,
            busy_at: Duration::ZERO,
            directory_at: Duration::ZERO,
            actions: Vec::new(),
            tally: Tally::default(),
        }
    }

    /// The same with more than one thread for its zones.
    pub fn with_threads(self, threads: usize) -> Self {
        Self { threads: threads as u32, ..self }
    }

    /// Its heartbeat.
    pub fn report(&self) -> Report {
        Report {
            id: self.id,
            role: Role::Zone(self.address.clone()),
            // One that cannot save, or lacks the world, asks for its zones to go to another.
            draining: self.drain_since.is_some() || !self.can_save || self.worlds.is_far_behind(),
            load: self.hosted.values().map(|hosted| hosted.players).sum(),
            holdings: self.hosted.iter().map(|(&zone, hosted)| hosted.holding(zone)).collect(),
            dropped: self.dropped.iter().map(|(&zone, &epoch)| (zone, epoch)).collect(),
            revision: self.directory.revision,
            runs_actors: true,
            worlds: Some(self.worlds.report()),
            web: None,
            threads: self.threads,
        }
    }

    /// Takes how long ago the database last answered.
    pub fn handle_store_silence(&mut self, silence: Duration) {
        self.can_save = silence < CUT_OFF;
    }

    /// Whether control lists it, it has the world, and it can save.
    pub fn is_ready(&self) -> bool {
        self.can_save && !self.worlds.is_far_behind() && self.directory.servers.contains_key(&self.id)
    }

    /// False while one zone keeps panicking.
    pub fn is_healthy(&self) -> bool {
        self.panics.values().all(|&(count, _)| count < UNHEALTHY_PANICS)
    }

    /// Starts giving the zones away, in order to stop.
    pub fn drain(&mut self, now: Duration) {
        self.drain_since.get_or_insert(now);
    }

    /// Whether a drain is over.
    pub fn is_drained(&self, now: Duration) -> bool {
        self.drain_since.is_some_and(|since| now > since.max(self.busy_at) + LINGER)
    }

    /// Takes control's answer to a heartbeat.
    pub fn handle_directory(&mut self, now: Duration, directory: Arc<Directory>) {
        self.directory_at = now;
        self.routes.handle_directory(&directory);
        self.worlds.handle_directory(&directory);
        self.actions.extend(self.worlds.take_tasks().into_iter().map(Action::World));
        let before = std::mem::replace(&mut self.directory, directory.clone());
        let is_news = !Arc::ptr_eq(&before, &directory) && before != directory;
        let is_current = |zone: &ZoneId, epoch: Epoch| {
            directory.zones.get(zone).is_none_or(|p| p.epoch.generation <= epoch.generation)
        };
        self.dropped.retain(|zone, epoch| directory.zones.get(zone).is_some_and(|placement| placement.epoch <= *epoch));
        self.ran.retain(|zone, _| directory.zones.contains_key(zone) || self.hosted.contains_key(zone));
        for (zone, _) in self.hosted.extract_if(.., |zone, hosted| !is_current(zone, hosted.epoch)) {
            self.actions.push(Action::Stop(zone));
        }
        let world = self.worlds.running();
        for (&zone, placement) in &directory.zones {
            let is_new = placement.epoch.hop == 0 && self.ran.get(&zone).is_none_or(|&ran| ran < placement.epoch);
            if placement.server == Some(self.id) && is_new {
                let (count, at) = self.panics.get(&zone).copied().unwrap_or_default();
                let backoff =
                    count.checked_sub(2).map_or(Duration::ZERO, |more| (BACKOFF * (1 << more.min(8))).min(MAX_BACKOFF));
                self.ran.insert(zone, placement.epoch);
                let (epoch, start_at) = (placement.epoch, Some(at + backoff));
                self.hosted.insert(zone, Hosted { epoch, is_loading: true, start_at, ..Hosted::default() });
            }
            let Some(hosted) = self.hosted.get(&zone).filter(|hosted| hosted.start_at.is_none()) else { continue };
            if is_news {
                self.actions.push(Action::Deliver(zone, Input::Directory(directory.clone())));
            }
            if let Some(to) = placement.target.filter(|&to| hosted.epoch == placement.epoch && to != self.id) {
                self.actions.push(Action::Send(to, Message::MigrationOffer { zone, at: now, world }));
            }
        }
        self.handle_time(now);
    }

    /// Takes what came of an [`Action::World`].
    pub fn handle_world(&mut self, now: Duration, number: WorldNumber, outcome: WorldOutcome) {
        if self.worlds.handle_outcome(now, number, outcome) {
            let running = self.hosted.iter().filter(|(_, hosted)| hosted.start_at.is_none());
            for zone in running.map(|(&zone, _)| zone).collect::<Vec<_>>() {
                self.deliver_world(zone);
            }
            self.actions.extend(self.worlds.current().cloned().map(Action::Switch));
            self.handle_time(now);
        }
        self.actions.extend(self.worlds.take_tasks().into_iter().map(Action::World));
    }

    fn deliver_world(&mut self, zone: ZoneId) {
        if let Some((world, worlds)) = self.worlds.current().zip(self.directory.worlds.as_ref()) {
            self.actions.push(Action::Deliver(zone, Input::World(world.clone(), worlds.switch_at)));
        }
    }

    /// Starts what has waited, repeats migrations, and ends a drain. Call it several times a second.
    pub fn handle_time(&mut self, now: Duration) {
        self.panics.retain(|_, (_, at)| now < *at + PANIC_MEMORY);
        self.worlds.handle_time(now);
        while self.news.pop_front_if(|(at, _)| now > *at + NEWS_MEMORY).is_some() {}
        self.migrations.retain(|&zone, migration| {
            if now > migration.sent_at + MIGRATION_REPEAT {
                migration.sent_at = now;
                let (epoch, image) = (migration.epoch, migration.image.clone());
                self.actions.push(Action::Send(migration.to, Message::Migration { zone, epoch, image }));
            }
            now < migration.since + MIGRATION_LIMIT
        });
        let heirs: Vec<_> = self.directory.open_servers.iter().copied().filter(|&id| id != self.id).collect();
        let has_heirs = !heirs.is_empty();
        let is_unguided = self
            .drain_since
            .is_some_and(|since| now > since.max(self.directory_at) + UNGUIDED && now < since + 2 * UNGUIDED);
        // Each in turn, since some may not answer.
        let mut heirs = heirs.iter().filter(|_| is_unguided).cycle().skip((now.subsec_millis() / 100) as usize);
        let must_close =
            self.drain_since.is_some_and(|since| now > since + if has_heirs { MOVE_LIMIT } else { LINGER });
        let world = self.worlds.running();
        let has_world = world >= self.directory.world();
        for (&zone, hosted) in &mut self.hosted {
            if hosted.start_at.take_if(|at| now >= *at && has_world).is_some() {
                let (directory, worlds) = (self.directory.clone(), self.worlds.for_zone());
                self.actions.push(Action::Start(Start { zone, epoch: hosted.epoch, directory, image: None, worlds }));
            } else if must_close {
                self.actions.push(Action::Deliver(zone, Input::Close));
            } else if let Some(&heir) = heirs.next() {
                self.actions.push(Action::Send(heir, Message::MigrationOffer { zone, at: now, world }));
            }
        }
        let is_hosting = self.hosted.values().any(|hosted| hosted.start_at.is_none());
        if is_hosting || !self.migrations.is_empty() || !self.calls.is_empty() {
            self.busy_at = now;
        }
        if self.drain_since.is_some_and(|since| now > since + MOVE_LIMIT) {
            for (zone, caller) in std::mem::take(&mut self.calls).into_values() {
                self.route(zone, 0, caller.answer(None));
            }
        }
    }

    /// Takes a message from another server or a gateway.
    pub fn handle_message(&mut self, now: Duration, from: ServerId, message: Message) {
        match message {
            Message::MigrationOffer { zone, at, world }
                if self.drain_since.is_none() && world == self.worlds.running() =>
            {
                self.actions.push(Action::Send(from, Message::MigrationAccept { zone, at, world }));
            }
            Message::MigrationAccept { zone, at, world }
                if now.saturating_sub(at) < PROMPT
                    && self.hosted.contains_key(&zone)
                    && world == self.worlds.running() =>
            {
                self.actions.push(Action::Deliver(zone, Input::Migrate(from)));
            }
            Message::MigrationOffer { .. } | Message::MigrationAccept { .. } => {}
            Message::ToZone { zone, hops, message } => self.route(zone, hops.saturating_add(1), message),
            Message::Located { zone, epoch } => {
                self.routes.learn(zone, epoch, Some(from));
                self.migrations.retain(|&moved, migration| moved != zone || migration.epoch > epoch);
            }
            Message::Migration { zone, epoch, image } => self.handle_migration(from, zone, epoch, image),
            Message::Wake(actors) => self.actions.push(Action::Wake(actors)),
            Message::News(news) => self.deliver_news(now, news),
            Message::Packets { .. } | Message::Close { .. } => self.tally.drop(DropReason::WrongType),
        }
    }

    fn handle_migration(&mut self, from: ServerId, zone: ZoneId, epoch: Epoch, image: Bytes) {
        let mut listeners = vec![from];
        if self.ran.get(&zone).is_none_or(|&ran| ran < epoch) && epoch >= self.routes.epoch(zone) {
            self.ran.insert(zone, epoch);
            let followers = Followers { world: self.worlds.running(), ..Followers::default() };
            self.hosted.insert(zone, Hosted { epoch, followers, told: [from].into(), ..Hosted::default() });
            self.routes.learn(zone, epoch, Some(self.id));
            self.actions.push(Action::Start(Start {
                zone,
                epoch,
                directory: self.directory.clone(),
                image: Some(image),
                worlds: self.worlds.for_zone(),
            }));
            self.deliver_world(zone);
            self.actions.extend(self.news.iter().map(|(_, news)| Action::Deliver(zone, Input::News(news.clone()))));
            self.tally.add(Count::Migrations, 1);
            listeners.extend(self.directory.gateways.iter().map(|gateway| gateway.id));
        }
        self.actions.extend(listeners.into_iter().map(|id| Action::Send(id, Message::Located { zone, epoch })));
    }

    /// Takes a message that this process made, for a zone that may have moved since.
    pub fn handle_zone_message(&mut self, zone: ZoneId, message: ZoneMessage) {
        if let ZoneMessage::Post(_, post) = &message
            && let Some(call) = post.call()
        {
            self.calls.remove(&call);
        }
        self.route(zone, 0, message);
    }

    /// Wakes actors for which this process has stored messages, each on its own server.
    pub fn wake(&mut self, actors: Vec<Address>) {
        let mut by_home = BTreeMap::<_, Vec<_>>::new();
        for actor in actors {
            by_home.entry(self.directory.home_of(&actor).unwrap_or(self.id)).or_default().push(actor);
        }
        for (home, actors) in by_home {
            self.actions.push(if home == self.id {
                Action::Wake(actors)
            } else {
                Action::Send(home, Message::Wake(actors))
            });
        }
    }

    /// Gives news of this process's to every zone of every server.
    pub fn publish(&mut self, now: Duration, news: Arc<News>) {
        let others = self.directory.servers.keys().filter(|&&server| server != self.id);
        self.actions.extend(others.map(|&server| Action::Send(server, Message::News(news.clone()))));
        self.deliver_news(now, news);
    }

    fn deliver_news(&mut self, now: Duration, news: Arc<News>) {
        let running = self.hosted.iter().filter(|(_, hosted)| hosted.start_at.is_none());
        self.actions.extend(running.map(|(&zone, _)| Action::Deliver(zone, Input::News(news.clone()))));
        self.news.push_back((now, news));
    }

    fn route(&mut self, zone: ZoneId, hops: u8, message: ZoneMessage) {
        if self.hosted.get(&zone).is_some_and(|hosted| hosted.start_at.is_none()) {
            return self.actions.push(Action::Deliver(zone, Input::Message(message)));
        }
        match self.routes.server(zone).filter(|&server| server != self.id && hops < MAX_HOPS) {
            Some(server) => self.actions.push(Action::Send(server, Message::ToZone { zone, hops, message })),
            None => self.tally.drop(DropReason::NoRoute),
        }
    }

    /// Takes what the run of a zone at this epoch has to say.
    pub fn handle_event(&mut self, now: Duration, zone: ZoneId, epoch: Epoch, event: Event) {
        let hosted = self.hosted.get_mut(&zone).filter(|hosted| hosted.epoch == epoch);
        match (event, hosted) {
            (Event::ToZone(to, message), hosted) => {
                // Only the servers that a zone has business with need to hear of its move before control tells them.
                if let Some(hosted) = hosted.filter(|_| epoch.hop > 0)
                    && let Some(server) = self.routes.server(to).filter(|&server| server != self.id)
                    && hosted.told.insert(server)
                {
                    self.actions.push(Action::Send(server, Message::Located { zone, epoch }));
                }
                self.route(to, 0, message);
            }
            (Event::ToGateway(gateway, message), _) => self.actions.push(Action::Send(gateway, message)),
            (Event::Store(id, request), _) => {
                self.actions.push(Action::Store(Fence { zone, generation: epoch.generation }, id, request));
            }
            (Event::Call(call), _) => {
                self.calls.insert(call.caller.0.id, (zone, call.caller.clone()));
                self.actions.push(Action::Call(zone, call));
            }
            (Event::Wake(actors), _) => self.wake(actors),
            (Event::News(news), _) => self.publish(now, news),
            (Event::Warn(text), _) => self.actions.push(Action::Warn(zone, text)),
            (_, None) => {}
            (Event::Players(players, followers), Some(hosted)) => {
                hosted.followers = followers;
                hosted.players = players;
                hosted.is_loading = false;
            }
            (Event::Load(load), Some(hosted)) => hosted.load = load,
            (Event::Migrating(to, image), Some(_)) => {
                let epoch = epoch.next_hop();
                self.hosted.remove(&zone);
                self.routes.learn(zone, epoch, Some(to));
                self.actions.push(Action::Send(to, Message::Migration { zone, epoch, image: image.clone() }));
                self.actions.push(Action::Stop(zone));
                self.migrations.insert(zone, Migration { to, epoch, image, since: now, sent_at: now });
            }
            (event @ (Event::Stopped | Event::Panicked(_)), Some(_)) => {
                if let Event::Panicked(text) = event {
                    let panics = self.panics.entry(zone).or_default();
                    *panics = (panics.0 + 1, now);
                    self.tally.add(Count::ZonePanics, 1);
                    self.actions
                        .push(Action::Warn(zone, format!("it panicked, and restarts from its checkpoints: {text}")));
                }
                self.hosted.remove(&zone);
                self.calls.retain(|_, (caller, _)| *caller != zone);
                self.dropped.insert(zone, epoch);
                self.actions.push(Action::Stop(zone));
            }
        }
    }

    /// What to do, in order.
    pub fn take_actions(&mut self) -> Vec<Action> {
        std::mem::take(&mut self.actions)
    }

    /// What was counted since the last call.
    pub fn take_tally(&mut self) -> Tally {
        std::mem::take(&mut self.tally)
    }
}
