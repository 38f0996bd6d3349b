//! The servers' own logic and real clients, in one thread on a simulated clock. One seed gives one run.

mod bots;
mod control;
mod dispatch;
mod faults;
mod hosted;
mod inspect;
mod invariants;
mod network;
mod process;
mod random_faults;
mod records;
mod replays;
mod setup;
mod shell;
mod stopwatch;
mod timeline;
mod witness;
mod worlds;

use std::collections::BTreeSet;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use rand::RngExt;
use serde::de::DeserializeOwned;
use tickmesh_client::Config;
use tickmesh_core::Settings;
use tickmesh_core::cluster::placement::Change;
use tickmesh_core::cluster::shaping::Situation;
use tickmesh_core::format::actor::Address;
use tickmesh_core::format::entity::saved_state;
use tickmesh_core::format::layout::{Layout, home_of};
use tickmesh_core::format::order::Order;
use tickmesh_core::format::worlds::{Pending, Version};
use tickmesh_core::game::{Holder, Kind, SharedActor, Unique};
use tickmesh_core::hosting::excerpt::Since;
use tickmesh_core::memory_store::MemoryStore;
use tickmesh_core::zone::{Env, Zone};
use tickmesh_wire::{EntityId, ServerId, ZoneId};
use tickmesh_world::{Vec3, World};

use self::bots::Bots;
use self::control::Control;
pub use self::inspect::Inspect;
use self::invariants::{Invariants, Subject};
use self::network::{Happening, Input, Network};
use self::process::Processes;
use self::records::Records;
use self::replays::Replays;
pub use self::setup::Setup;
pub use self::witness::Sighting;
use self::worlds::Worlds;
#[doc(hidden)]
pub use self::worlds::variations;
use crate::bot::{Bot, BotSetup};
use crate::report::Report;

/// World time at the start. Any would do; this is a plausible time since the Unix epoch.
const START: Duration = Duration::from_secs(1_800_000_000);
/// Of each zone server.
const THREADS: usize = 3;
/// How long a publish waits for clients' downloads.
const PUBLISH_WAIT: Duration = Duration::from_secs(2);

/// An invariant that did not hold.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("an invariant broke after {:.3} s with seed {seed}: {what}", .after.as_secs_f64())]
pub struct Broken {
    seed: u64,
    after: Duration,
    what: String,
}

/// A simulated cluster with its players.
pub struct Sim {
    /// How zones treat players. A change reaches them as an operator's would.
    pub settings: Settings,
    /// Worlds that [`Self::run_with_faults`] publishes at random. Its bots then need [`Config::without_world`].
    pub fault_worlds: Vec<World>,
    /// Whether each zone is replayed as it runs. A frame that differs is then a broken invariant.
    pub checks_replays: bool,
    replays: Replays,
    seed: u64,
    worlds: Worlds,
    env: Arc<Env>,
    network: Network,
    processes: Processes,
    control: Control,
    store: MemoryStore,
    bots: Bots,
    records: Records,
    invariants: Invariants,
    broken: Option<Broken>,
}

impl Sim {
    /// Starts a cluster, and runs it until its zones are up.
    pub fn new(setup: Setup) -> Self {
        let Setup { world, rules, seed, settings, zone_servers, gateways } = setup;
        let mut network = Network::new(START, seed);
        let mut store = MemoryStore::default();
        store.add_zones(world.zones().map(|(map, area)| (area.id, map)));
        let placements = Arc::new(store.place(&world, &rules));
        let (pack, mut worlds) = (world.pack().unwrap_or_else(|error| panic!("{error}")), Worlds::new(rules.clone()));
        worlds.add(&pack);
        let mut publications = store.publications().clone();
        publications.start_with(Version::new(START, &world, &pack, rules.movement()));
        store.set_publications(publications, None);
        let env = Arc::new(Env { world, rules, placements, token_key: network.rng().random(), threads: THREADS });
        let mut sim = Self {
            settings,
            fault_worlds: Vec::new(),
            checks_replays: false,
            replays: Replays::default(),
            seed,
            worlds,
            network,
            processes: Processes::new(env.clone()),
            control: Control::new(env.clone()),
            env,
            store,
            bots: Bots::default(),
            records: Records::default(),
            invariants: Invariants::default(),
            broken: None,
        };
        sim.start_missing(zone_servers, gateways);
        sim.network.schedule(START, Happening::Plan);
        _ = sim.run(Duration::from_secs(3));
        sim
    }

    /// A bot for this world and game, with a perfect link and no script. It follows what is published, and sees
    /// crowds in tiers.
    pub fn bot_setup(&self) -> BotSetup {
        let mut config = Config::new(self.world());
        config.movement = *self.env.rules.movement();
        config.follows_world = true;
        config.crowds = true;
        BotSetup::new(config)
    }

    /// Adds a bot with a new character, and returns its index.
    ///
    /// # Panics
    /// If the game refuses that character.
    pub fn add_bot(&mut self, setup: BotSetup) -> usize {
        let name = format!("bot-{}", self.bots.count());
        let first_state = self.env.rules.new_character(&name, &setup.character_data);
        let first_state = first_state.unwrap_or_else(|why| panic!("the game refuses the character: {why}"));
        let character = self.store.create_character(&name, &name, first_state);
        self.add_bot_as(setup, character)
    }

    /// Adds a bot that logs in as a character that exists.
    pub fn add_bot_as(&mut self, setup: BotSetup, character: EntityId) -> usize {
        self.bots.add(&mut self.network, setup, character)
    }

    /// Lets time pass, checking invariants.
    pub fn run(&mut self, span: Duration) -> Result<(), Broken> {
        let end = self.now() + span;
        while self.broken.is_none()
            && let Some(happening) = self.network.poll_happening(end)
        {
            dispatch::handle(self, happening);
        }
        self.network.skip_to(end);
        self.broken.clone().map_or(Ok(()), Err)
    }

    /// Lets time pass until a condition holds, and returns how long that took. Reaching `limit` first is an error.
    pub fn run_until(&mut self, limit: Duration, mut is_met: impl FnMut(&Self) -> bool) -> Result<Duration, Broken> {
        let start = self.now();
        while !is_met(self) {
            if self.now() >= start + limit {
                self.fail(format!("what was waited for did not happen within {limit:?}"));
            }
            self.run(Duration::from_millis(5))?;
        }
        Ok(self.now() - start)
    }

    /// The world time.
    pub fn now(&self) -> Duration {
        self.network.now()
    }

    /// A bot.
    pub fn bot(&self, index: usize) -> &Bot {
        self.bots.get(index)
    }

    /// A bot, to lead or to trouble.
    pub fn bot_mut(&mut self, index: usize) -> &mut Bot {
        self.bots.get_mut(index)
    }

    /// Every bot.
    pub fn bots(&self) -> impl Iterator<Item = &Bot> {
        self.bots.iter()
    }

    /// A bot's character.
    pub fn character(&self, index: usize) -> EntityId {
        self.bots.character(index)
    }

    /// What the bots have counted so far.
    pub fn report(&self) -> Report {
        Report::of(self.bots(), self.now())
    }

    /// How well the first few observers have drawn the other players.
    pub fn sighting(&self) -> Sighting {
        self.records.sighting()
    }

    /// The first warnings that zones gave their operator.
    pub fn warnings(&self) -> &[String] {
        self.records.warnings()
    }

    /// How many of an item a holder has in the ledger.
    pub fn balance(&self, holder: &Holder, item: &str) -> i64 {
        self.store.balance(holder, item)
    }

    /// The entities of a kind that zones own just now, in order of id. One that is crossing a border is missed.
    pub fn entities(&self, kind: Kind) -> Vec<EntityId> {
        let owned = self.processes.zones().flat_map(|(_, zone)| zone.owned());
        let ids: BTreeSet<_> =
            owned.filter(|entity| entity.kind == kind && !entity.is_absent).map(|entity| entity.id).collect();
        ids.into_iter().collect()
    }

    /// An entity's private state, as its newest owner has it, or else as it was last saved.
    ///
    /// # Panics
    /// If it does not decode as `S`, which should be the game's `State`.
    pub fn state<S: DeserializeOwned>(&self, entity: EntityId) -> Option<S> {
        let epoch_in = |zone: &Zone| Some(zone.owned().find(|owned| owned.id == entity)?.epoch);
        let owner = self.processes.zones().map(|(_, zone)| zone).max_by_key(|zone| epoch_in(zone));
        let saved = match owner.and_then(|zone| zone.state_of(entity)) {
            Some(saved) => Ok(saved),
            None => saved_state(self.store.rows().get(&entity)?.saved.as_ref()?),
        };
        Some(saved.and_then(|saved| saved.decode()).unwrap_or_else(|why| panic!("entity {entity}: {why}")))
    }

    /// A shared actor as it was last committed.
    ///
    /// # Panics
    /// If its state does not decode.
    pub fn actor<A: SharedActor>(&self, key: impl Display) -> A {
        let state = self.store.actors().actor(&Address::new(A::KIND, key)).state;
        state.map_or_else(A::default, |saved| saved.decode().unwrap_or_else(|why| panic!("{why}")))
    }

    /// Every unique item that has been made.
    pub fn all_uniques(&self) -> impl Iterator<Item = &Unique> {
        self.store.uniques()
    }

    /// What the rules have added to a counter of their own.
    pub fn counted(&self, name: &str) -> u64 {
        self.records.tally().game.get(name).copied().unwrap_or(0)
    }

    /// Sends a player to a place on a map, as an operator would. Returns whether a zone that is awake has the player.
    pub fn teleport(&mut self, player: EntityId, map: &str, position: Vec3) -> bool {
        !self.obey(&Order::Teleport(player, map.into(), position)).is_empty()
    }

    /// The present world. Zones go over to it a moment after it has become that.
    pub fn world(&self) -> Arc<World> {
        match self.store.publications().current().filter(|version| version.is_published) {
            Some(version) => self.worlds.open(version.pack).expect("it opened when it was published"),
            None => self.env.world.clone(),
        }
    }

    /// Starts a publish, as `admin world publish` does. Returns what changes, or why the world is refused.
    pub fn publish_world(&mut self, world: &World) -> Result<Vec<String>, String> {
        let pack = world.pack().map_err(|error| error.to_string())?;
        self.worlds.add(&pack);
        let opened = self.worlds.open(pack.id()).map_err(|error| error.to_string())?;
        let version = Version::new(self.now(), &opened, &pack, self.env.rules.movement());
        let pending = Pending::new(&self.world(), &opened, version, PUBLISH_WAIT)?;
        let (mut publications, changes) = (self.store.publications().clone(), pending.version.changes.clone());
        publications.propose(self.store.cluster(), pending)?;
        self.store.set_publications(publications, None);
        Ok(changes)
    }

    /// Whether a publish is under way, or some zone has yet to go over to the present world or to close.
    pub fn is_publishing(&self) -> bool {
        self.subject().find_unpublished().is_some()
    }

    /// Starts one more zone server.
    pub fn start_zone_server(&mut self) -> ServerId {
        self.processes.start_zone_server(&mut self.network)
    }

    /// Starts one more gateway.
    pub fn start_gateway(&mut self) -> ServerId {
        self.processes.start_gateway(&mut self.network)
    }

    /// The zone servers that run.
    pub fn zone_servers(&self) -> Vec<ServerId> {
        self.processes.zone_servers()
    }

    /// The gateways that run.
    pub fn gateways(&self) -> Vec<ServerId> {
        self.processes.gateways()
    }

    /// Whether every server would pass its health check.
    pub fn is_healthy(&self) -> bool {
        self.processes.is_healthy()
    }

    /// Ends a process as `kill -9` does.
    pub fn kill(&mut self, server: ServerId) {
        if self.zone_servers().contains(&server) {
            self.control.note_death(&self.network, server);
        }
        self.processes.kill(server);
    }

    /// Asks a process to stop, as SIGTERM does.
    pub fn terminate(&mut self, server: ServerId) {
        self.network.schedule(self.now(), Happening::At(server, Input::Drain));
    }

    /// Stops a process for a while. What is sent to it waits.
    pub fn freeze(&mut self, server: ServerId, span: Duration) {
        let until = self.now() + span;
        self.processes.freeze(server, until);
        self.network.faults_mut().note_cut_off(server, until);
    }

    /// Cuts a server off from one other, or from all and control. It still reaches the database and its clients.
    pub fn part(&mut self, server: ServerId, from: Option<ServerId>, span: Duration) {
        let now = self.now();
        self.network.faults_mut().part(now, server, from, span);
    }

    /// Takes the database away for a while.
    pub fn stop_store(&mut self, span: Duration) {
        let until = self.now() + span;
        self.network.faults_mut().stop_store(until);
    }

    /// Takes control away for a while. It comes back knowing only what the database holds.
    pub fn stop_control(&mut self, span: Duration) {
        let until = self.now() + span;
        self.network.faults_mut().stop_control(until);
        self.control.restart();
    }

    /// Sets the chance that a message between servers is lost, that it is repeated late, and that a request to the
    /// database is slow, or fails before or after it is committed.
    pub fn set_mishaps(&mut self, chance: f64) {
        self.network.faults_mut().set_mishaps(chance);
    }

    /// Sets the servers' clocks up to 100 ms apart, and those of servers that start later.
    pub fn skew_clocks(&mut self) {
        self.network.faults_mut().skew_clocks();
        self.processes.skew_clocks(&mut self.network);
    }

    /// Asks for a running zone to be moved.
    pub fn move_zone(&mut self, zone: ZoneId, to: ServerId) {
        if let Some(epoch) = self.store.cluster().zones.get(&zone).map(|placement| placement.epoch) {
            self.store.apply(Change::Aim { zone, epoch, target: Some(to) });
        }
    }

    /// Starts a split, as `admin split` does. Returns false if it has to wait for the change before.
    pub fn split(&mut self, part: ZoneId) -> Result<bool, String> {
        self.reshape(part, |situation, now| situation.split(now, part))
    }

    /// The same for `admin merge`.
    pub fn merge(&mut self, part: ZoneId) -> Result<bool, String> {
        self.reshape(part, |situation, now| situation.merge(now, part))
    }

    fn reshape(
        &mut self,
        part: ZoneId,
        decide: impl FnOnce(&Situation, Duration) -> Result<Option<Layout>, String>,
    ) -> Result<bool, String> {
        let world = self.world();
        let situation = Situation::new(self.store.cluster(), &world, self.settings, self.env.rules.is_elastic());
        Ok(decide(&situation, self.now())?.is_some_and(|layout| self.store.reshape(home_of(part), &layout)))
    }

    /// The parts that a zone has just now, of which the first is the zone itself.
    pub fn parts(&self, zone: ZoneId) -> Vec<ZoneId> {
        self.store.cluster().zones.keys().copied().filter(|&part| home_of(part) == zone).collect()
    }

    /// The file that `admin record` would fetch of a zone, or why there is none.
    pub fn record(&mut self, zone: ZoneId) -> Result<Vec<u8>, String> {
        let runs = self.processes.awake_zones(self.network.now()).filter(|it| it.id() == zone && !it.is_gone());
        runs.max_by_key(|it| it.epoch()).ok_or("the zone is not running")?.excerpt(Since::FirstKeyframe)?.to_file()
    }

    /// The first few files that panics and the rules have had written.
    pub fn recordings(&self) -> &[Vec<u8>] {
        self.records.recordings()
    }

    /// The file of the replay that broke the run, if one did.
    pub fn failed_replay(&self) -> Option<&[u8]> {
        self.replays.failure()
    }

    /// Breaks things at random for `span`, heals everything, and demands that everyone is back and nothing is lost.
    /// The bots must be set to rejoin.
    pub fn run_with_faults(&mut self, span: Duration) -> Result<(), Broken> {
        random_faults::run(self, span)
    }

    /// Runs until every zone and entity has one owner and every bot is in play. Reaching `limit` first is an error.
    pub fn demand_recovery(&mut self, limit: Duration) -> Result<(), Broken> {
        let end = self.now() + limit;
        let checks = |sim: &Self| sim.bots().map(|bot| Some(bot.client()?.stats().snapshots)).collect::<Vec<_>>();
        loop {
            let before = checks(self);
            // Not a whole number of ticks, so that what is in transit at one look is not at every look.
            self.run(Duration::from_millis(1_007))?;
            let silent = checks(self).into_iter().zip(before).position(|(after, before)| after == before);
            match self
                .invariants
                .find_damage(self.subject())
                .or(silent.map(|index| format!("bot {index} gets no snapshots")))
            {
                None => return Ok(()),
                Some(what) if self.now() > end => self.fail(what),
                Some(_) => {}
            }
        }
    }

    fn subject(&self) -> Subject<'_> {
        let Self { network, processes, store, bots, worlds, .. } = self;
        Subject { network, processes, store, bots, worlds }
    }

    /// Starts servers until this many of each kind run.
    fn start_missing(&mut self, zone_servers: usize, gateways: usize) {
        for _ in self.zone_servers().len()..zone_servers {
            self.start_zone_server();
        }
        for _ in self.gateways().len()..gateways {
            self.start_gateway();
        }
    }

    fn fail(&mut self, what: String) {
        let after = self.now() - START;
        self.broken.get_or_insert(Broken { seed: self.seed, after, what });
    }
}
