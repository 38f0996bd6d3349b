//! Two neighbouring zones and a database, of which a test says when each may act.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use tickmesh_wire::notice::Goodbye;
use tickmesh_wire::{Capabilities, DropReason, EntityId, ServerId};

use crate::Rules;
use crate::cluster::placement::Change;
use crate::format::directory::Directory;
use crate::format::mesh::{Attach, Message, ZoneMessage};
use crate::format::player::Link;
use crate::format::storage::{Checkpoint, Fence, Reply, Request};
use crate::format::ticket::{SessionId, Ticket};
use crate::game::{Context, Game, Kind, KindSpec, Outcome, Shape, Transfer, Vec3, World};
use crate::hosting::{Event, Input, Start};
use crate::memory_store::MemoryStore;
use crate::tally::{Count, Tally};
use crate::zone::{Env, Zone};

pub(super) const WEST: usize = 0;
pub(super) const EAST: usize = 1;
pub(super) const STONE: Kind = Kind("stone");
pub(super) const TARGET: Kind = Kind("target");
/// In the west, and out of sight of the east.
pub(super) const INLAND: Vec3 = Vec3::new(-90.0, 0.0, 0.0);

/// What the rules were told.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Note {
    Got(u32),
    Undelivered(u32),
    Settled(Outcome),
    SettledAbsent(Outcome),
}

#[derive(Default, Clone)]
pub(super) struct Noter(Arc<Mutex<Vec<Note>>>);

impl Game for Noter {
    type State = ();
    type Command = ();
    type Event = ();
    type Message = u32;

    fn kinds(&self) -> Vec<KindSpec> {
        vec![
            KindSpec::character(Kind("player")),
            KindSpec::prop(STONE, Shape::None).persistent(),
            KindSpec::prop(TARGET, Shape::Ball(0.1)),
        ]
    }

    fn message(&self, _: &mut Context<Self>, _: EntityId, number: u32) {
        self.0.lock().unwrap().push(Note::Got(number));
    }

    fn undelivered(&self, _: &mut Context<Self>, _: EntityId, number: u32) {
        self.0.lock().unwrap().push(Note::Undelivered(number));
    }

    fn settled(&self, _: &mut Context<Self>, _: EntityId, _: &Transfer, outcome: Outcome) {
        self.0.lock().unwrap().push(Note::Settled(outcome));
    }

    fn settled_absent(&self, _: &mut Context<Self>, _: EntityId, _: &Transfer, outcome: Outcome) {
        self.0.lock().unwrap().push(Note::SettledAbsent(outcome));
    }
}

/// Says which checkpoints fail, and of those whether they are committed all the same.
type Trouble = Box<dyn FnMut(&Checkpoint) -> Option<bool>>;

#[derive(Default)]
pub(super) struct Rig {
    pub(super) zones: Vec<Zone>,
    pub(super) store: MemoryStore,
    /// While set, requests stay in `asked`.
    pub(super) is_store_slow: bool,
    pub(super) asked: Vec<(usize, u64, Request)>,
    /// The entity whose row the database will not take.
    pub(super) refused: Option<EntityId>,
    pub(super) trouble: Option<Trouble>,
    /// The most rows that one request has saved and adopted.
    pub(super) largest_piece: usize,
    /// How many messages about a client one zone has passed to the other.
    pub(super) passed_on: usize,
    /// Of the clients that attach.
    pub(super) capabilities: Capabilities,
    /// Batches of packets for clients.
    pub(super) to_clients: Vec<Bytes>,
    /// The clients that were hung up on.
    pub(super) closed: Vec<u64>,
    pub(super) goodbyes: Vec<Goodbye>,
    pub(super) panics: Vec<String>,
    envs: Vec<Env>,
    pub(super) tallies: [Tally; 2],
    games: [Noter; 2],
    now: Duration,
}

impl Rig {
    pub(super) fn new() -> Self {
        let text = "level = { builtin = 'field:200' }
            spawns = [{ position = [-90, 0, 0] }]
            zones = [
                { name = 'west', min = [-100, -100], max = [0, 100] },
                { name = 'east', min = [0, -100], max = [100, 100] },
            ]";
        let world = Arc::new(World::parse(text, Path::new("test.toml")).unwrap());
        let mut rig = Self { now: Duration::from_secs(1_000_000), ..Self::default() };
        for (map, area) in world.zones() {
            rig.store.add_zones([(area.id, map)]);
            rig.store.apply(Change::Restart { zone: area.id, epoch: Default::default(), server: ServerId(1) });
        }
        for (game, (_, area)) in rig.games.iter().zip(world.zones()) {
            let env = Env {
                world: world.clone(),
                rules: Arc::new(Rules::new(game.clone()).unwrap()),
                placements: Arc::default(),
                token_key: [0; 32],
                threads: 0,
            };
            rig.zones.push(Zone::new(rig.now, &env, rig.start_of(area.id), [0; 32]));
            rig.envs.push(env);
        }
        rig.run(30);
        rig
    }

    fn start_of(&self, zone: tickmesh_wire::ZoneId) -> Start {
        let directory = Arc::new(Directory { zones: self.store.cluster().zones.clone(), ..Directory::default() });
        Start { zone, epoch: directory.zones[&zone].epoch, directory, image: None, worlds: Vec::new() }
    }

    /// Starts the west again from its checkpoints.
    pub(super) fn restart(&mut self) {
        let old = &self.zones[WEST];
        self.store.apply(Change::Restart { zone: old.id(), epoch: old.epoch(), server: ServerId(1) });
        self.zones[WEST] = Zone::new(self.now, &self.envs[WEST], self.start_of(old.id()), [0; 32]);
        self.tallies[WEST] = Tally::default();
    }

    pub(super) fn cx(&mut self, side: usize) -> Context<'_, Noter> {
        Context::new(self.zones[side].simulation_mut())
    }

    pub(super) fn take_notes(&self, side: usize) -> Vec<Note> {
        std::mem::take(&mut self.games[side].0.lock().unwrap())
    }

    /// What a zone has counted, once it has dealt with what the test has done to it.
    fn tally(&mut self, side: usize) -> &Tally {
        self.zones[side].guard(self.now, |_| {});
        self.tallies[side].merge(&self.zones[side].take_tally());
        &self.tallies[side]
    }

    pub(super) fn count(&mut self, count: Count) -> u64 {
        self.tally(WEST).get(count)
    }

    pub(super) fn dropped(&mut self, reason: DropReason) -> u64 {
        [WEST, EAST].map(|side| self.tally(side).dropped.get(&reason).copied().unwrap_or(0)).iter().sum()
    }

    /// Whether the west takes its border for a wall.
    pub(super) fn has_wall(&self) -> bool {
        let parts = &self.zones[WEST].parts;
        !parts.border.switches(self.now, &parts.simulation).is_empty()
    }

    /// Asks the west for a character, in a session of this client's own.
    pub(super) fn attach(&mut self, character: EntityId, client: u64) {
        let ticket = Ticket { character, session: SessionId(client), resume: false, zone: self.zones[WEST].id() };
        let link = Link { gateway: ServerId(2), client, path: 0 };
        self.deliver(WEST, ZoneMessage::Attach(Attach::new(ticket, link, self.capabilities)));
    }

    pub(super) fn join(&mut self) -> EntityId {
        let character = self.store.create_character("ada", "ada", None);
        self.attach(character, character.0);
        character
    }

    pub(super) fn run(&mut self, ticks: u32) {
        (0..ticks).for_each(|_| self.pass_after(1, &[WEST, EAST]));
    }

    /// Lets ticks go by, and then gives these zones one pass each.
    pub(super) fn pass_after(&mut self, ticks: i64, sides: &[usize]) {
        let rate = self.envs[WEST].world.rate;
        self.now = rate.time_of(rate.tick_at(self.now) + ticks);
        for &side in sides {
            let zone = &mut self.zones[side];
            zone.begin_pass(self.now);
            if zone.is_collecting() {
                zone.simulate(self.now);
                zone.finish_pass();
            }
            self.serve(side);
        }
    }

    pub(super) fn deliver(&mut self, side: usize, message: ZoneMessage) {
        self.zones[side].handle(self.now, Input::Message(message));
        self.serve(side);
    }

    /// Has the database answer what has waited, and at once from now on.
    pub(super) fn wake_store(&mut self) {
        self.is_store_slow = false;
        self.answer_asked();
    }

    pub(super) fn answer_asked(&mut self) {
        std::mem::take(&mut self.asked).into_iter().for_each(|(side, id, request)| self.answer(side, id, request));
    }

    fn answer(&mut self, side: usize, id: u64, mut request: Request) {
        let (zone, generation, mut failed) = (self.zones[side].id(), self.zones[side].epoch().generation, Vec::new());
        if let Request::Checkpoint(piece) = &request {
            self.largest_piece = self.largest_piece.max(piece.rows.len() + piece.adopt.len());
            if let Some(is_committed) = self.trouble.as_mut().and_then(|trouble| trouble(piece)) {
                if is_committed {
                    self.store.execute(Fence { zone, generation }, request);
                }
                return self.deliver(side, ZoneMessage::Stored { generation, id, reply: None });
            }
        }
        if let Request::Checkpoint(Checkpoint { rows, .. }) = &mut request {
            failed.extend(rows.extract_if(.., |row| Some(row.id) == self.refused).map(|row| row.id));
        }
        let mut reply = self.store.execute(Fence { zone, generation }, request);
        if let Reply::Checkpointed(found) = &mut reply {
            found.failed = failed;
        }
        self.deliver(side, ZoneMessage::Stored { generation, id, reply: Some(Box::new(reply)) });
    }

    fn serve(&mut self, side: usize) {
        for event in self.zones[side].take_events() {
            match event {
                Event::ToZone(to, message) if to != self.zones[side].id() => {
                    self.passed_on += usize::from(!matches!(message, ZoneMessage::Peer(_)));
                    self.deliver(1 - side, message);
                }
                Event::Store(id, request) if self.is_store_slow => self.asked.push((side, id, request)),
                Event::Store(id, request) => self.answer(side, id, request),
                Event::ToGateway(_, Message::Close { client, goodbye, .. }) => {
                    self.closed.push(client);
                    self.goodbyes.extend(goodbye);
                }
                Event::ToGateway(_, Message::Packets { packets, .. }) => self.to_clients.push(packets),
                Event::Panicked(text) => self.panics.push(text),
                _ => {}
            }
        }
    }
}
