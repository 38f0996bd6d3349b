//! One zone: wires a simulation to its sessions, its neighbours and the database.
//!
//! A shell feeds it with [`Zone::handle`], and wakes it at [`Zone::due_at`]. A pass is [`Zone::begin_pass`], the groups'
//! batches, [`Zone::simulate`] and [`Zone::finish_pass`]. After every call the shell takes its work and its events.

mod gauge;
mod lifecycle;
#[cfg(test)]
mod limit_tests;
mod login;
mod migration;
mod orders;
mod parts;
mod publishing;
mod questions;
mod strain;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tickmesh_wire::netcode::Key;
use tickmesh_wire::notice::Reason;
use tickmesh_wire::worlds::WorldNumber;
use tickmesh_wire::{DropReason, EntityId, ServerId, Tick, ZoneId};
use tickmesh_world::World;

use self::gauge::Gauge;
use self::login::Logins;
pub use self::orders::{Census, Owned};
use self::parts::Parts;
use crate::format::entity::Saved;
use crate::format::mesh::{MAX_HOPS, ZoneMessage};
use crate::format::order::{Order, PlayerReport};
use crate::format::packets::UpPacket;
use crate::format::placement::Placements;
use crate::format::question::{Answer, Question};
use crate::format::storage::Reply;
use crate::format::zone::ZoneImage;
use crate::format::{self, Epoch};
use crate::frame::Ticks;
use crate::hosting::excerpt::{Excerpt, PANIC, Since};
use crate::hosting::{Event, Input, LoadedWorld, Start};
use crate::panics::catch_panic;
pub use crate::persistence::SavedRound;
use crate::session::{self, Batch, Mail, Relief, Work};
pub use crate::simulation::Revival;
use crate::simulation::rules::Rules;
use crate::simulation::{Change, Recorded, Simulation, Site};
use crate::tally::{Count, Tally};

/// A late zone runs at most this much at once, and skips what is older.
const CATCH_UP: Duration = Duration::from_millis(500);
/// How often the work that need not be done every tick is done.
const CHORE_INTERVAL: Duration = Duration::from_millis(250);
/// A server that agreed to take the zone longer ago than this may have stopped since.
const HEIR_PATIENCE: Duration = Duration::from_secs(1);

/// What all the zones of a process share.
pub struct Env {
    /// The world that the server was started with, which zones run until another is published.
    pub world: Arc<World>,
    /// The game.
    pub rules: Arc<Rules>,
    /// The entities of that world's markers.
    pub placements: Arc<Placements>,
    /// For spare tokens.
    pub token_key: Key,
    /// How many groups of sessions a zone may have, of which the first is on its own thread. With none, a zone runs
    /// its sessions itself.
    pub threads: usize,
}

impl Env {
    /// A world that a zone can start with: the newest, or the one with a number.
    fn world(&self, start: &Start, number: Option<WorldNumber>) -> LoadedWorld {
        let unpublished = LoadedWorld {
            number: WorldNumber::UNPUBLISHED,
            world: self.world.clone(),
            placements: self.placements.clone(),
        };
        let mut all = [unpublished].into_iter().chain(start.worlds.iter().cloned());
        let newest = all.clone().last().expect("there is the unpublished one");
        all.find(|world| Some(world.number) == number).unwrap_or(newest)
    }
}

/// A pass that has begun, and has yet to run its ticks.
struct Pass {
    ticks: Ticks,
    /// When it goes on without the batches that are missing.
    deadline: Duration,
}

/// A server that has agreed to take the zone.
#[derive(Clone, Copy)]
struct Heir {
    server: ServerId,
    agreed_at: Duration,
}

/// One zone.
pub struct Zone {
    parts: Parts,
    logins: Logins,
    gauge: Gauge,
    pass: Option<Pass>,
    last_ticks: Ticks,
    chores_at: Duration,
    moving_to: Option<Heir>,
    /// With when to go over to it.
    next_world: Option<(LoadedWorld, Duration)>,
}

impl Zone {
    /// Starts a zone. `seed` must be secret, since spare tokens come from it.
    pub fn new(now: Duration, env: &Env, start: Start, seed: [u8; 32]) -> Self {
        let image = start.image.as_deref().map(format::decode::<ZoneImage>);
        let moved = image.as_ref().and_then(|image| image.as_ref().ok());
        let map = moved.and_then(|image| image.map).or(start.directory.zones.get(&start.zone).map(|it| it.map));
        let site = Site::new(env.world(&start, moved.map(|image| image.world)), start.zone, map);
        let mut zone = Self {
            parts: Parts::new(now, env, &start, site, seed),
            logins: Logins::default(),
            gauge: Gauge::new(now, env.threads),
            pass: None,
            last_ticks: Ticks::default(),
            chores_at: now,
            moving_to: None,
            next_world: None,
        };
        zone.guard(now, |zone| {
            if let Some(image) = image
                && let Err(why) = image.and_then(|image| migration::unpack(image, &mut zone.parts, &mut zone.logins))
            {
                zone.parts.outbox.warn(format!("it cannot go on here, and restarts from its checkpoints: {why}"));
                return zone.parts.stop(Event::Stopped);
            }
            zone.parts.handle_directory(start.directory);
        });
        zone
    }

    /// Its id.
    pub fn id(&self) -> ZoneId {
        self.parts.outbox.zone()
    }

    /// The epoch of this run of it.
    pub fn epoch(&self) -> Epoch {
        self.parts.outbox.epoch()
    }

    /// The world that it runs.
    pub fn world(&self) -> WorldNumber {
        self.parts.simulation.site().number()
    }

    /// The last tick that it ran.
    pub fn tick(&self) -> Tick {
        self.parts.simulation.tick()
    }

    /// Whether it has stopped. It still passes messages on.
    pub fn is_gone(&self) -> bool {
        self.parts.lifecycle.is_gone()
    }

    /// Runs `work` unless the zone has stopped. A panic stops it, so that nothing half done is ever saved or sent.
    fn guard(&mut self, now: Duration, work: impl FnOnce(&mut Self)) {
        self.parts.now = self.parts.now.max(now);
        if self.is_gone() {
            return;
        }
        let outcome = catch_panic(|| {
            work(self);
            if !self.is_gone() {
                self.parts.settle();
            }
        });
        if let Err(text) = outcome {
            self.parts.simulation.note_panic(&text);
            if let Err(why) = self.parts.keep_recording(PANIC) {
                self.parts.outbox.warn(format!("its panic has no recording, since {why}"));
            }
            self.parts.stop(Event::Panicked(text));
        }
    }

    /// Takes something that reached this server at `now`.
    pub fn handle(&mut self, now: Duration, input: Input) {
        match input {
            Input::Message(message) if self.is_gone() => self.parts.outbox.push(Event::ToZone(self.id(), message)),
            Input::Message(message) => self.guard(now, |zone| zone.handle_message(now, message)),
            Input::Directory(directory) => self.guard(now, |zone| zone.parts.handle_directory(directory)),
            Input::News(news) => self.guard(now, |zone| zone.parts.handle_news(&news)),
            Input::World(world, at) if world.number > self.world() => self.next_world = Some((world, at)),
            Input::World(..) => {}
            // The other server may lack the world before.
            Input::Migrate(_) if self.next_world.is_some() => {}
            Input::Migrate(server) => {
                self.moving_to = Some(Heir { server, agreed_at: now });
                self.parts.roster.recall_all();
            }
            Input::Close => self.guard(now, |zone| zone.parts.close()),
        }
    }

    fn handle_message(&mut self, now: Duration, message: ZoneMessage) {
        match message {
            ZoneMessage::Packets(packets, hops) => self.handle_packets(now, &packets, hops),
            ZoneMessage::Attach(attach) => self.logins.handle_attach(attach, &mut self.parts),
            ZoneMessage::Detach { character, client, left, hops } => self.handle_detach(character, client, left, hops),
            ZoneMessage::Peer(message) => self.parts.handle_peer(*message, |id| self.logins.is_claiming(id)),
            ZoneMessage::Post(to, post) => self.parts.simulation.apply(Change::Post(to, post)),
            ZoneMessage::Stored { generation, id, reply } if generation == self.epoch().generation => {
                self.handle_stored(id, reply.map(|reply| *reply));
            }
            ZoneMessage::Stored { .. } => {}
        }
    }

    fn handle_packets(&mut self, now: Duration, packets: &Bytes, hops: u8) {
        let Parts { roster, border, outbox, .. } = &mut self.parts;
        let mut strays = Vec::new();
        for packet in UpPacket::read_all(packets) {
            if !roster.handle_packet(now, &packet, outbox) {
                strays.push(packet);
            }
        }
        border.forward_packets(strays, hops, outbox);
    }

    fn handle_detach(&mut self, character: EntityId, client: u64, left: bool, hops: u8) {
        let Parts { simulation, roster, border, outbox, .. } = &mut self.parts;
        match roster.link_of(character) {
            Some(link) if link.client == client => {
                roster.send(character, Mail::Detach);
                if left {
                    simulation.apply(Change::Dismiss(character, Reason::Left.into()));
                }
            }
            Some(_) => {}
            None if hops >= MAX_HOPS => outbox.count_drop(DropReason::NoRoute),
            None => {
                if let Some(zone) = border.trail(character) {
                    outbox.push(Event::ToZone(zone, ZoneMessage::Detach { character, client, left, hops: hops + 1 }));
                }
            }
        }
    }

    fn handle_stored(&mut self, request: u64, reply: Option<Reply>) {
        let parts = &mut self.parts;
        match reply {
            Some(Reply::Deposed) => parts.stop(Event::Stopped),
            Some(Reply::NotOpened(zone, Some(player), why)) => {
                parts.simulation.apply(Change::FailJourney(player, zone, why))
            }
            reply if parts.checkpoints.saver().awaits(request) => {
                parts.handle_saved(reply, self.logins.len(), |id| self.logins.is_claiming(id));
            }
            reply if parts.transfers.awaits(request) => {
                parts.transfers.handle_reply(parts.now, request, reply, &mut parts.simulation, &mut parts.outbox);
            }
            reply if parts.commits.awaits(request) => {
                let refused =
                    parts.commits.handle_reply(parts.now, request, reply, &mut parts.simulation, &mut parts.outbox);
                parts.inboxes.note_entities(refused);
            }
            reply if parts.inboxes.awaits(request) => {
                // The messages stay in the database for a zone that is closing.
                let reply = reply.filter(|_| parts.lifecycle.is_running());
                parts.inboxes.handle_reply(parts.now, reply, &mut parts.simulation, &mut parts.outbox);
            }
            reply if parts.readings.awaits(request) => {
                parts.readings.handle_reply(parts.now, request, reply, &mut parts.simulation);
            }
            reply => self.logins.handle_reply(request, reply, parts),
        }
    }

    /// Takes a group's answer to its [`Work`].
    pub fn handle_batch(&mut self, now: Duration, group: usize, batch: Batch) {
        self.guard(now, |zone| zone.parts.roster.handle_batch(now, group, batch, &mut zone.parts.outbox));
    }

    /// Whether a pass has begun, and has yet to be simulated.
    pub fn is_collecting(&self) -> bool {
        self.pass.is_some()
    }

    /// When the next pass is to begin, or the one that has begun is to be simulated.
    pub fn due_at(&self) -> Duration {
        match &self.pass {
            Some(pass) if self.parts.roster.is_waiting() => pass.deadline,
            Some(_) => Duration::ZERO,
            None => self.parts.simulation.site().rate().time_of(self.parts.simulation.tick() + 1),
        }
    }

    /// Begins a pass if one is due, by asking the sessions for their inputs.
    pub fn begin_pass(&mut self, now: Duration) {
        let (rate, tick) = (self.parts.simulation.site().rate(), self.parts.simulation.tick());
        let last = rate.tick_at(now);
        if last <= tick || self.is_collecting() {
            return;
        }
        let ticks = Ticks { first: (tick + 1).max(last - (rate.ticks_in(CATCH_UP) - 1)), last };
        self.guard(now, |zone| {
            let Parts { roster, strain, outbox, .. } = &mut zone.parts;
            outbox.count(Count::SkippedTicks, (ticks.first - tick - 1) as u64);
            outbox.count(Count::LateTicks, ticks.count() - 1);
            let is_whole = roster.collect(now, ticks, outbox);
            let before = strain.relief();
            strain.handle_pass(now, last - tick, is_whole);
            if strain.relief() != before {
                roster.set_relief(strain.relief());
                if strain.relief() == Relief::Logins {
                    outbox.warn("it cannot hold its tick, and refuses logins until it can");
                } else if before == Relief::Logins {
                    outbox.warn("it holds its tick again, and takes logins");
                }
            }
            zone.pass = Some(Pass { ticks, deadline: now + Duration::from_secs_f64(rate.seconds() / 2.0) });
        });
    }

    /// Runs the ticks of the pass that has begun, and has the sessions write their snapshots.
    pub fn simulate(&mut self, now: Duration) {
        if let Some(Pass { ticks, .. }) = self.pass.take() {
            self.last_ticks = ticks;
            self.guard(now, |zone| {
                zone.switch_world(ticks.last);
                zone.parts.step(ticks);
            });
        }
    }

    /// A zone that is about to move does so first, since the other server has agreed to the world that it has now.
    fn switch_world(&mut self, tick: Tick) {
        let is_free = self.parts.lifecycle.is_running() && self.moving_to.is_none();
        let rate = self.parts.simulation.site().rate();
        if let Some((world, _)) = self.next_world.take_if(|(_, at)| is_free && tick >= rate.tick_at(*at)) {
            publishing::switch(world, &mut self.parts);
            self.chores_at = Duration::ZERO;
        }
    }

    /// Ends the pass: leavers, ghosts, handoffs, saves, and a migration if one is due.
    pub fn finish_pass(&mut self) {
        self.guard(self.parts.now, |Self { parts, logins, gauge, last_ticks, chores_at, moving_to, .. }| {
            if parts.now >= *chores_at {
                *chores_at = parts.now + CHORE_INTERVAL;
                logins.tend(parts);
                publishing::tend_clients(parts, logins);
                parts.do_chores();
                parts.outbox.push(Event::Load(gauge.read(parts.now, &parts.simulation)));
                parts.report_players();
            } else if parts.directory.is_publishing() {
                parts.report_players();
            }
            parts.end_sessions(|id| logins.is_claiming(id));
            parts.cross_borders(*last_ticks, |id| logins.is_claiming(id));
            parts.save(logins.len());
            parts.send_messages();
            if moving_to.take_if(|heir| parts.now > heir.agreed_at + HEIR_PATIENCE).is_some() {
                parts.roster.release_all();
            }
            if let Some(Heir { server, .. }) = *moving_to
                && !parts.lifecycle.is_gone()
                && parts.roster.recall_all()
            {
                migration::send(server, parts, logins);
            }
        });
    }

    /// Takes the time that its shell has measured since the last call: on the zone itself, and on all its sessions.
    pub fn add_time(&mut self, own: Duration, sessions: Duration) {
        self.gauge.add(own, sessions);
    }

    /// How many players it has.
    pub fn players(&self) -> usize {
        self.parts.simulation.players().len()
    }

    /// Carries out an operator's order, and reports the players that it concerned.
    pub fn obey(&mut self, order: &Order) -> Vec<PlayerReport> {
        let mut reports = Vec::new();
        self.guard(self.parts.now, |zone| reports = orders::obey(order, &mut zone.parts, &mut zone.logins));
        reports
    }

    /// Answers a game master, if the question is for this zone.
    pub fn answer(&mut self, question: &Question) -> Option<Answer> {
        if !self.parts.lifecycle.is_running() {
            return None;
        }
        // This stands if the rules panic, so that nobody gives the command again.
        let mut answer = Some(Answer::Command(Err("the rules panicked, and the zone restarts".into())));
        self.guard(self.parts.now, |zone| answer = questions::answer(question, &mut zone.parts.simulation));
        answer
    }

    /// Whether its recording is better asked for later: it has moved on, or has only just begun.
    pub fn is_recording_unready(&self) -> bool {
        self.is_gone() || self.parts.simulation.is_starting()
    }

    /// Its recording, or the end of that.
    pub fn excerpt(&mut self, since: Since) -> Result<Excerpt, String> {
        self.parts.simulation.excerpt(self.parts.outbox.epoch(), since, "it was fetched")
    }

    /// Saves soon. Returns the first round that will have all that has changed so far, unless the zone is loading and
    /// so has changed nothing.
    pub fn save(&mut self) -> Option<u64> {
        self.parts.checkpoints.save_soon();
        (!self.parts.lifecycle.is_loading()).then(|| self.parts.checkpoints.saver().next_round())
    }

    /// The last round that the database has committed.
    pub fn saved_round(&self) -> SavedRound {
        self.parts.checkpoints.saver().last_round()
    }

    /// How much it holds.
    pub fn census(&self) -> Census {
        Census::of(&self.parts, &self.logins)
    }

    /// Each entity that it owns.
    pub fn owned(&self) -> impl Iterator<Item = Owned> {
        let simulation = &self.parts.simulation;
        simulation.scene().iter_all_own().map(|entity| Owned::of(entity, simulation.rules()))
    }

    /// The entities that it leaves in the database, such as those whose marker or map has gone.
    pub fn unloaded(&self) -> impl Iterator<Item = EntityId> {
        self.parts.checkpoints.saver().unloaded()
    }

    /// The private state of an entity that it owns.
    pub fn state_of(&self, entity: EntityId) -> Option<Saved> {
        let simulation = &self.parts.simulation;
        Some(simulation.rules().pack(simulation.scene().own(entity)?.state.as_deref()))
    }

    /// What to tell its server, in order.
    pub fn take_events(&mut self) -> Vec<Event> {
        self.parts.outbox.take_events()
    }

    /// What to send to its groups of sessions, in order, each with the group's number.
    pub fn take_work(&mut self) -> Vec<(usize, Work)> {
        self.parts.roster.take_work()
    }

    /// What was counted since the last call.
    pub fn take_tally(&mut self) -> Tally {
        self.parts.outbox.add_tally(&self.parts.simulation.take_tally());
        self.parts.outbox.take_tally()
    }

    /// For a test, which acts as the rules would.
    pub(crate) fn simulation_mut(&mut self) -> &mut Simulation {
        self.parts.simulation.unrecorded()
    }

    /// For a test, which goes on from a replay. Its players get sessions.
    pub(crate) fn replace_simulation(&mut self, simulation: Simulation) {
        self.parts.simulation = Recorded::new(simulation, 0);
        for player in self.parts.simulation.players().ids() {
            login::start_session(player, &mut self.parts);
        }
    }

    /// For a test that stands in for the first group: the orders that it has not been sent yet.
    pub(crate) fn take_unsent_orders(&mut self) -> Vec<(EntityId, session::Order)> {
        self.guard(self.parts.now, |_| {});
        self.parts.roster.take_first_orders()
    }
}
