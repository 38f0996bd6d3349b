//! Runs a game's rules in a unit test: one real zone, with no network, database or clock.

mod replaying;
mod setup;
mod shell;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::marker::PhantomData;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tickmesh_nav::Meshes;
use tickmesh_wire::ability::Ability;
use tickmesh_wire::input::Input;
use tickmesh_wire::schema::{Field, FieldType};
use tickmesh_wire::worlds::WorldNumber;
use tickmesh_wire::{Capabilities, EntityId, ServerId, Tick};
use tickmesh_world::{Marker, World};

use super::strictness::Strictness;
use crate::actors::Actors;
use crate::cluster::publishing::refuse_cut_over;
use crate::format;
use crate::format::actor::{Address, Body, MessageId, Refusal, StoredMessage};
use crate::format::entity::{Export, SavedEntity};
use crate::format::ledger::Holder;
use crate::format::mesh::{Attach, Search, ZoneMessage};
use crate::format::player::Link;
use crate::format::storage::Row;
use crate::format::ticket::{SessionId, Ticket};
use crate::format::unique::Unique;
use crate::hosting::{self, Call, LoadedWorld};
use crate::memory_store::MemoryStore;
use crate::persistence::Audit;
use crate::replay::Replay;
use crate::simulation::Simulation;
use crate::simulation::rules::{Context, Game, Rules, SharedActor};
use crate::tally::Tally;
use crate::zone::{Env, Zone};

/// More than a zone takes to load its most entities, a piece at each tick.
const MAX_LOADING_TICKS: u32 = 250;

/// A world's main map as one zone, driven by a test. A panic in the rules fails the test.
pub struct Harness<G> {
    env: Env,
    /// The world that was last published, if any was.
    published: Option<LoadedWorld>,
    zone: Zone,
    /// While there is one, it has the simulation, and the zone waits to take that over.
    replay: Option<Replay>,
    store: MemoryStore,
    actors: Actors,
    now: Duration,
    strictness: Option<Strictness>,
    sessions: BTreeMap<EntityId, SessionId>,
    inputs: BTreeMap<EntityId, Input>,
    /// The game's events, as JSON. The harness stands in for the players' sessions.
    events: Vec<(EntityId, Bytes)>,
    calls: Vec<Call>,
    tally: Tally,
    game: PhantomData<G>,
}

impl<G: Game> Harness<G> {
    /// Starts a zone that fails the test at any warning, such as for a mistyped name or a state that is too large to
    /// save, and at any command or event that is past a limit.
    ///
    /// # Panics
    /// If the game's kinds are wrongly declared, or it refuses the world.
    pub fn strict(game: G, world: World) -> Self {
        Self::start(game, world, Some(Strictness::default()), Arc::default())
    }

    /// Starts a zone that lets those pass.
    ///
    /// # Panics
    /// If the game's kinds are wrongly declared, or it refuses the world.
    pub fn new(game: G, world: World) -> Self {
        Self::start(game, world, None, Arc::default())
    }

    /// The same, with meshes that may be built or cached already.
    #[doc(hidden)]
    pub fn with_meshes(game: G, world: World, meshes: Arc<Meshes>) -> Self {
        Self::start(game, world, None, meshes)
    }

    fn start(game: G, world: World, strictness: Option<Strictness>, meshes: Arc<Meshes>) -> Self {
        let mut rules = Rules::new(game).unwrap_or_else(|problem| panic!("{problem}"));
        rules.share_meshes(meshes);
        let world = setup::prepare(world, &rules, strictness.is_some()).unwrap_or_else(|problem| panic!("{problem}"));
        let (env, store) = setup::stage(world, rules);
        Self::load(Duration::from_secs(1_000_000), env, None, store, strictness)
    }

    fn load(
        now: Duration,
        env: Env,
        published: Option<LoadedWorld>,
        mut store: MemoryStore,
        strictness: Option<Strictness>,
    ) -> Self {
        let mut harness = Self {
            zone: setup::start_zone(now, &env, published.clone(), &mut store),
            replay: None,
            published,
            actors: Actors::new(ServerId(1), env.world.clone(), env.rules.clone(), [0; 32]),
            env,
            store,
            now,
            strictness,
            sessions: BTreeMap::new(),
            inputs: BTreeMap::new(),
            events: Vec::new(),
            calls: Vec::new(),
            tally: Tally::default(),
            game: PhantomData,
        };
        harness.finish_loading();
        harness
    }

    /// Opens a recording, and runs it up to a tick, as `tickmesh replay` numbers them. All else then goes on from there
    /// without it: players hold their last inputs, and the ledger and the shared actors start empty.
    ///
    /// # Panics
    /// If the file cannot be replayed or lacks the tick, or the rules panic on the way.
    pub fn replay(game: G, file: impl AsRef<Path>, tick: u64) -> Self {
        let (path, rules) = (file.as_ref(), Arc::new(Rules::new(game).unwrap_or_else(|problem| panic!("{problem}"))));
        let opened = std::fs::read(path).map_err(|error| error.to_string());
        let opened = opened.and_then(|bytes| Replay::open(bytes.into(), rules.clone()));
        let mut replay = opened.unwrap_or_else(|why| panic!("{}: {why}", path.display()));
        let (env, world, store) = replaying::stage(replay.simulation_mut(), rules);
        let earlier = env.world.rate.time_of(replay.tick()).saturating_sub(Duration::from_secs(60));
        let mut harness = Self { replay: Some(replay), ..Self::load(earlier, env, Some(world), store, None) };
        harness.replay_to(tick);
        harness.events.clear();
        harness
    }

    /// Goes on with the recording up to a later tick, whether or not these rules still give what was recorded.
    ///
    /// # Panics
    /// As [`Self::replay`] does, or if ticks have been run without the recording.
    pub fn replay_to(&mut self, tick: u64) {
        let replay = self.replay.as_mut().expect("this harness is not replaying");
        replaying::run_to(replay, Tick(tick), |pass| {
            self.inputs.extend(pass.inputs);
            self.events.extend(pass.events);
        });
    }

    /// The last tick that has run.
    pub fn tick(&self) -> u64 {
        self.replay.as_ref().map_or(self.zone.tick(), Replay::tick).0
    }

    fn simulation(&mut self) -> &mut Simulation {
        match &mut self.replay {
            Some(replay) => replay.simulation_mut(),
            None => self.zone.simulation_mut(),
        }
    }

    fn finish_loading(&mut self) {
        for _ in 0..MAX_LOADING_TICKS {
            self.run_ticks(1);
            if self.zone.save().is_some() {
                break;
            }
        }
        self.run_ticks(1);
    }

    /// Creates a character with no data, and logs it in.
    ///
    /// # Panics
    /// If the game refuses it.
    pub fn join(&mut self, name: &str) -> EntityId {
        let none = BTreeMap::<String, ()>::new();
        self.join_with(name, &none).unwrap_or_else(|why| panic!("the game refuses the character: {why}"))
    }

    /// Creates a character with data for [`Game::new_character`], and logs it in.
    pub fn join_with(&mut self, name: &str, data: &impl Serialize) -> Result<EntityId, String> {
        let json = serde_json::to_string(data).map_err(|error| error.to_string())?;
        self.end_replay();
        let character = self.store.create_character(name, name, self.env.rules.new_character(name, &json)?);
        self.rejoin(character);
        Ok(character)
    }

    /// Logs a character in again, from what was saved of it.
    pub fn rejoin(&mut self, character: EntityId) {
        let session = SessionId(self.zone.tick().0);
        self.sessions.insert(character, session);
        self.attach(Ticket { character, session, resume: false, zone: self.zone.id() });
        self.inputs.insert(character, Input::default());
        self.run_ticks(1);
    }

    fn attach(&mut self, ticket: Ticket) {
        let link = Link { gateway: ServerId(2), client: ticket.character.0, path: 0 };
        self.deliver(ZoneMessage::Attach(Attach {
            search: Search::Over,
            ..Attach::new(ticket, link, Capabilities::ABILITIES | Capabilities::FOLLOWS_WORLD)
        }));
    }

    /// Changes the world as `admin world publish` does, or says why it is refused. It runs ticks until every entity is in
    /// its place.
    pub fn publish_world(&mut self, world: World) -> Result<(), String> {
        self.end_replay();
        let mut world =
            setup::prepare(world, &self.env.rules, self.strictness.is_some()).map_err(|error| error.to_string())?;
        refuse_cut_over(&self.env.world, &world)?;
        world.maps[0].zones[0].id = self.zone.id();
        let placements = Arc::new(self.store.place(&world, &self.env.rules));
        let number = WorldNumber(self.zone.world().0 + 1);
        let world = self.published.insert(LoadedWorld { number, world: world.into(), placements }).clone();
        self.actors.set_world(world.world.clone());
        self.zone.handle(self.now, hosting::Input::World(world, self.now));
        self.run_ticks(1);
        self.save_all();
        self.run_ticks(2);
        while self.simulation().switch().is_resettling() {
            self.run_ticks(1);
        }
        Ok(())
    }

    fn world(&self) -> &World {
        self.published.as_ref().map_or(&self.env.world, |published| &published.world)
    }

    /// Loses the zone as `kill -9` would, and starts it from what has been saved. Its players are recovered.
    pub fn crash(&mut self) {
        self.end_replay();
        self.calls.clear();
        self.tally.merge(&self.zone.take_tally());
        self.zone = setup::start_zone(self.now, &self.env, self.published.clone(), &mut self.store);
        self.finish_loading();
        for (character, session) in self.sessions.clone() {
            self.attach(Ticket { character, session, resume: true, zone: self.zone.id() });
        }
        self.run_ticks(1);
    }

    fn save_all(&mut self) {
        self.end_replay();
        let round = self.zone.save().unwrap_or_default();
        while self.zone.saved_round().number < round {
            self.run_ticks(1);
        }
    }

    /// Saves the zone, and returns a character or a persistent entity as `tickmesh data export` would write it.
    pub fn export(&mut self, entity: EntityId) -> Option<Vec<u8>> {
        self.save_all();
        let saved = self.store.rows().get(&entity)?.saved.clone()?;
        Some(format::encode(&Export { is_character: entity.is_character(), time: self.now, saved }).into())
    }

    /// Brings in an entity that this or an earlier build exported, or says why it cannot be read. A character is logged
    /// in. A placed entity replaces the one at its marker, if this world has that; any other gets a new id.
    /// The zone is saved and restarted, at the time of the export if that is later.
    pub fn import(&mut self, bytes: &[u8]) -> Result<EntityId, String> {
        let export: Export = format::decode(bytes).map_err(|why| format!("this is no exported entity: {why}"))?;
        let id = if export.is_character {
            self.store.create_character("imported", "imported", None)
        } else {
            self.entity_at_marker_of(&export.saved).unwrap_or_else(|| self.store.new_entity_id())
        };
        let row = Row { id, zone: self.zone.id(), saved: Some(export.saved), ..Row::default() };
        Audit::new(self.world(), &self.env.rules).check(&row, None)?;
        self.save_all();
        self.store.rows_mut().insert(id, row);
        self.now = self.now.max(export.time);
        self.crash();
        if export.is_character {
            self.rejoin(id);
        }
        Ok(id)
    }

    fn entity_at_marker_of(&mut self, saved: &[u8]) -> Option<EntityId> {
        let SavedEntity { kind, placed, .. } = format::decode(saved).ok()?;
        let (placed, simulation) = (placed?, self.simulation());
        let is_there = |marker: &Marker| marker.id == placed.marker && marker.name == kind;
        let mut entities = simulation.scene().iter_all_own();
        Some(entities.find(|entity| simulation.site().marker_of(entity).is_some_and(is_there))?.id)
    }

    /// How many of an item any holder has in the ledger.
    pub fn balance(&self, holder: impl Into<Holder>, item: &str) -> i64 {
        self.store.balance(&holder.into(), item)
    }

    /// Any holder's unique items, in order of id.
    pub fn uniques(&self, holder: impl Into<Holder>) -> Vec<Unique> {
        let holder = holder.into();
        self.store.uniques().filter(|unique| unique.holder == holder).cloned().collect()
    }

    /// A shared actor as it was last committed.
    ///
    /// # Panics
    /// If its state does not decode.
    pub fn actor<A: SharedActor<Game = G>>(&self, key: impl Display) -> A {
        let state = self.store.actors().actor(&Address::new(A::KIND, key)).state;
        state.map_or_else(A::default, |saved| saved.decode().unwrap_or_else(|why| panic!("{why}")))
    }

    /// Sends a shared actor a message as a game master would, and runs until it has answered. The answer is JSON.
    pub fn tell<A: SharedActor<Game = G>>(
        &mut self,
        key: impl Display,
        message: &A::Message,
    ) -> Result<String, Refusal> {
        let (to, from) = (Address::new(A::KIND, key), Address::new(Address::OPERATOR, self.zone.tick().0));
        let json = serde_json::to_string(message).map_err(|error| Refusal::Invalid(error.to_string()))?;
        self.env.rules.check_actor_command(&to, &json).map_err(Refusal::Invalid)?;
        let (id, body) = (MessageId::new(self.now, self.zone.tick().0 << 1), Body::Command(json));
        self.store.actors_mut().post(StoredMessage { to: to.clone(), id, from: from.clone(), body });
        self.actors.handle_wake(self.now, vec![to]);
        for _ in 0..MAX_LOADING_TICKS {
            self.run_ticks(1);
            if let Some(StoredMessage { body: Body::Answer(answer), .. }) =
                self.store.actors().waiting(&from, i64::MAX).next()
            {
                return answer.clone();
            }
        }
        Err(Refusal::Busy)
    }

    /// Gives [`Game::administer`] a command for an entity or for the zone, and runs one tick. The answer is JSON.
    pub fn administer(&mut self, entity: Option<EntityId>, command: &impl Serialize) -> Result<String, String> {
        let json = serde_json::to_string(command).map_err(|error| error.to_string())?;
        let answer = self.simulation().administer(entity, &json);
        self.run_ticks(1);
        answer
    }

    /// What the rules have added to a counter of their own.
    pub fn counted(&mut self, name: &str) -> u64 {
        self.tally.merge(&self.zone.take_tally());
        self.tally.merge(&self.actors.take_tally());
        self.tally.game.get(name).copied().unwrap_or(0)
    }

    /// Logs a player out, and saves it.
    pub fn leave(&mut self, player: EntityId) {
        self.inputs.remove(&player);
        self.sessions.remove(&player);
        self.deliver(ZoneMessage::Detach { character: player, client: player.0, left: true, hops: 0 });
        self.run(Duration::from_millis(500));
    }

    /// Sets the input that a player repeats every tick. Its shots are tested against the present.
    pub fn hold(&mut self, player: EntityId, input: Input) {
        self.inputs.insert(player, input);
    }

    /// Starts an ability with a player's next input, and runs that tick.
    ///
    /// # Panics
    /// If the game has not declared it.
    pub fn use_ability(&mut self, player: EntityId, ability: Ability) {
        let index = self.env.rules.catalog().find_ability(ability.0);
        let held = self.inputs.get(&player).copied().unwrap_or_default();
        self.inputs.entry(player).or_default().ability =
            Some(index.unwrap_or_else(|| panic!("{ability:?} is not in Game::abilities")));
        self.run_ticks(1);
        self.inputs.insert(player, held);
    }

    /// Whether an entity may be sent to a player, were it near. It is as of the last tick.
    pub fn sees(&mut self, player: EntityId, entity: EntityId) -> bool {
        self.simulation().scene().access(player, entity).is_some()
    }

    /// A field as a player would be sent it.
    pub fn field_seen_by<T: FieldType>(&mut self, player: EntityId, entity: EntityId, field: Field<T>) -> Option<T> {
        let rules = self.env.rules.clone();
        let scene = self.simulation().scene();
        let (shown, entity) = (scene.access(player, entity)?, scene.get(entity)?);
        field.get(&rules.kind(entity.kind).info, &entity.track.latest()?.showing(shown).fields)
    }

    /// Sends a command as a client would, and runs one tick.
    ///
    /// # Panics
    /// If the game cannot decode it.
    pub fn command(&mut self, player: EntityId, command: &impl Serialize) {
        let json = serde_json::to_vec(command).expect("a command must be something that JSON can hold");
        if let Some(strictness) = &mut self.strictness {
            strictness.check_command(self.now, player, &json, &self.env.rules);
        }
        if let Err(why) = self.simulation().run_command(player, &json) {
            panic!("the command does not decode: {why}");
        }
        self.run_ticks(1);
    }

    /// Takes the events that a player has been sent.
    ///
    /// # Panics
    /// If one does not decode.
    pub fn events(&mut self, player: EntityId) -> Vec<G::Event>
    where
        G::Event: DeserializeOwned,
    {
        let orders = self.zone.take_unsent_orders();
        self.overhear(orders);
        let own = self.events.extract_if(.., |(to, _)| *to == player);
        own.map(|(_, json)| serde_json::from_slice(&json).expect("the event does not decode")).collect()
    }

    /// The zone as the rules see it, to look at or to arrange.
    pub fn cx(&mut self) -> Context<'_, G> {
        Context::new(self.simulation())
    }

    /// Lets time pass.
    pub fn run(&mut self, span: Duration) {
        let ticks = self.cx().world().rate.ticks_in(span);
        self.run_ticks(ticks as u32);
    }

    /// Runs ticks. The ledger and the actors answer at once, and each call is polled once a tick, with no async runtime.
    pub fn run_ticks(&mut self, count: u32) {
        for _ in 0..count {
            self.run_tick(0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simulation::rules::{Kind, KindSpec};

    struct Bare;

    impl Game for Bare {
        type State = ();
        type Command = ();
        type Event = ();
        type Message = ();

        fn kinds(&self) -> Vec<KindSpec> {
            vec![KindSpec::character(Kind("player"))]
        }
    }

    /// It is here since no client of ours can forge a view, and a harness's zone can be given any input.
    #[test]
    fn a_forged_view_is_clamped_to_what_the_link_explains() {
        let mut harness = Harness::new(Bare, World::load("field").unwrap());
        let id = harness.join("forger");
        // With no round trip, 18 ticks of drawing delay are explained. The rewind limit is 30.
        for (claimed, expected) in [(-10, (-10, false)), (-25, (-18, true)), (-600, (-18, true)), (600, (0, true))] {
            harness.run_tick(claimed);
            let tick = harness.zone.simulation_mut().tick();
            let moment = harness.cx().seen_by(id);
            let allowed = (moment.tick - tick.0 as f64).round() as i64;
            assert_eq!((allowed, moment.was_clamped()), expected, "{claimed} ticks from now");
        }
    }
}
