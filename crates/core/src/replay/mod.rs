//! Runs a recording again, and compares every frame.

mod reader;

use std::sync::Arc;

use bytes::Bytes;
use glam::Vec3;
use serde::Serialize;
use tickmesh_wire::input::Input;
use tickmesh_wire::motion::Angles;
use tickmesh_wire::schema::KindInfo;
use tickmesh_wire::{EntityId, Tick, ZoneId};
use tickmesh_world::{Map, World};

use self::reader::{Item, Reader, damaged};
use crate::format::question::EntityReport;
use crate::frame::Step;
use crate::panics::catch_panic;
use crate::persistence::describe;
use crate::simulation::recorder::{Digest, Digester, Entry, Moves, repeat};
use crate::simulation::rules::Rules;
pub use crate::simulation::shots::{Bystander, Shot};
use crate::simulation::{Output, Simulation, shots};

/// What happened from one frame to the next.
#[derive(Debug, Default)]
pub struct Pass {
    /// The last of its ticks.
    pub tick: Tick,
    /// More than one only if the zone was late.
    pub ticks: u64,
    /// Each player's are in order.
    pub inputs: Vec<(EntityId, Input)>,
    /// As JSON.
    pub commands: Vec<(EntityId, Bytes)>,
    /// The same.
    pub events: Vec<(EntityId, Bytes)>,
    /// None unless they are [wanted](Replay::note_shots).
    pub shots: Vec<Shot>,
    /// Set if its frame is not the recorded one.
    pub difference: Option<Difference>,
}

/// Where a frame differs from the recorded one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Difference {
    /// The frame's.
    pub tick: Tick,
    /// The first that differs. In about one case of 256 the recording does not tell.
    pub entity: Option<EntityId>,
    /// A field's name, or `position`, `velocity`, `angles`, `stance`, `events`, `existence` or `requests`.
    pub field: Option<String>,
}

impl std::fmt::Display for Difference {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "tick {}", self.tick.0)?;
        self.entity.iter().try_for_each(|entity| write!(out, ", entity {entity}"))?;
        self.field.iter().try_for_each(|field| write!(out, ", {field}"))
    }
}

/// A panic, in the replay or in the zone.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Panic {
    /// The one that was running, or had just run.
    pub tick: Tick,
    /// Its message.
    pub message: String,
    /// Whether the zone panicked here.
    pub was_recorded: bool,
    /// Whether the replay did.
    pub is_repeated: bool,
}

/// An entity, to draw.
#[derive(Debug, Clone, Copy)]
pub struct Figure {
    /// Which.
    pub id: EntityId,
    /// The index of its kind.
    pub kind: u16,
    /// Where it is.
    pub position: Vec3,
    /// How it is turned.
    pub angles: Angles,
}

/// A recording that is being run again.
pub struct Replay {
    reader: Reader,
    simulation: Box<Simulation>,
    moves: Moves,
    digester: Digester,
    /// The one under way, with its frame's digest once it has stepped.
    pass: (Pass, Option<Digest>),
    notes_shots: bool,
    panic: Option<Panic>,
}

impl Replay {
    /// Opens a file at its first tick, or says why it cannot be replayed.
    pub fn open(file: Bytes, rules: Arc<Rules>) -> Result<Self, String> {
        let mut reader = Reader::new(file, rules)?;
        let Some(Item::Take(simulation)) = reader.read()? else {
            return Err("the recording is cut short before its first tick".into());
        };
        let (moves, digester, pass) = Default::default();
        Ok(Self { reader, simulation, moves, digester, pass, notes_shots: false, panic: None })
    }

    /// Adds blocks that have been recorded since.
    pub fn append(&mut self, blocks: Bytes) -> Result<(), String> {
        self.reader.append(blocks)
    }

    /// Has each pass say what the rules' rays and spheres were tested against.
    pub fn note_shots(&mut self) {
        self.notes_shots = true;
    }

    /// Runs up to the next frame, unless the recording has ended or a panic has ended the replay.
    pub fn next_pass(&mut self) -> Result<Option<Pass>, String> {
        while self.panic.is_none()
            && let Some(item) = self.reader.read()?
        {
            match item {
                Item::Take(simulation) => {
                    self.simulation = simulation;
                    (self.moves, self.digester, self.pass) = Default::default();
                }
                Item::Entry(Entry::Frame(recorded)) => return Ok(Some(self.end_pass(&recorded))),
                Item::Entry(Entry::Panic(message)) => self.note_panic(message, true, false),
                Item::Entry(entry) => match catch_panic(|| self.run(entry)) {
                    Ok(outcome) => outcome.map_err(damaged)?,
                    Err(message) => {
                        let was_recorded = matches!(self.reader.read()?, Some(Item::Entry(Entry::Panic(_))));
                        self.note_panic(message, was_recorded, true);
                    }
                },
            }
        }
        Ok(None)
    }

    fn note_panic(&mut self, message: String, was_recorded: bool, is_repeated: bool) {
        self.panic = Some(Panic { tick: self.tick(), message, was_recorded, is_repeated });
    }

    fn run(&mut self, entry: Entry) -> Result<(), String> {
        if self.notes_shots {
            self.pass.0.shots.extend(shots::take(&mut self.simulation));
        }
        let Entry::Step(step) = entry else {
            if matches!(entry, Entry::Settle) {
                self.moves = Moves::default();
            }
            return repeat(entry, &mut self.simulation, self.reader.worlds());
        };
        let (input, (pass, digest)) = (step.unpack(&mut self.moves)?, &mut self.pass);
        let (first, moves) = (input.ticks.first, input.players.moves.iter());
        (pass.tick, pass.ticks) = (input.ticks.last, input.ticks.count());
        pass.inputs.extend(
            moves.filter_map(|it| if let Step::Input(_, input) = it.step { Some((it.player, input)) } else { None }),
        );
        pass.commands.clone_from(&input.players.commands);
        let (_, outputs) = self.simulation.step(input);
        self.digester.note_outputs(&outputs);
        *digest = Some(self.digester.finish(&self.simulation, first));
        for output in outputs {
            if let Output::Event(player, _, json) | Output::Line(player, json) = output {
                pass.events.push((player, json));
            }
        }
        Ok(())
    }

    fn end_pass(&mut self, recorded: &Digest) -> Pass {
        let (mut pass, digest) = std::mem::take(&mut self.pass);
        if self.notes_shots {
            pass.shots.extend(shots::take(&mut self.simulation));
        }
        pass.difference = digest.filter(|digest| !digest.matches(recorded)).map(|digest| {
            let (entity, field) = digest.compare(recorded, &self.simulation);
            Difference { tick: pass.tick, entity, field }
        });
        pass
    }

    /// What ended it, if a panic did.
    pub fn panic(&self) -> Option<&Panic> {
        self.panic.as_ref()
    }

    /// Whether a panic has kept it from a later run of the zone.
    pub fn has_more(&self) -> bool {
        self.reader.has_more_takes()
    }

    /// Whether the file has its end.
    pub fn is_whole(&self) -> bool {
        self.reader.is_whole()
    }

    /// Why the recording was written.
    pub fn cause(&self) -> &str {
        self.reader.title().map_or("", |title| &title.cause)
    }

    /// The last that has run.
    pub fn tick(&self) -> Tick {
        self.simulation.tick()
    }

    /// The zone that was recorded.
    pub fn zone(&self) -> ZoneId {
        self.simulation.site().id()
    }

    /// The world that it has at this tick.
    pub fn world(&self) -> &Arc<World> {
        self.simulation.site().shared_world()
    }

    /// Every world that has been read so far.
    pub fn worlds(&self) -> impl Iterator<Item = &World> {
        self.reader.worlds().values().map(|loaded| &*loaded.world)
    }

    /// The map that it is on.
    pub fn map(&self) -> &Map {
        self.simulation.site().map()
    }

    /// The game's, by index.
    pub fn kinds(&self) -> impl Iterator<Item = &KindInfo> {
        self.simulation.rules().kinds().iter().map(|spec| &spec.info)
    }

    /// Of the ability that an input starts. A client may have sent an index that the game lacks.
    pub fn ability_name(&self, index: u16) -> Option<&str> {
        self.simulation.rules().catalog().abilities.get(usize::from(index)).map(|spec| spec.name.as_str())
    }

    /// Its own players, with their names.
    pub fn players(&self) -> impl Iterator<Item = (EntityId, &str)> {
        self.simulation.players().iter().map(|(id, player)| (id, player.name()))
    }

    /// All that is awake, ghosts included.
    pub fn figures(&self) -> impl Iterator<Item = Figure> {
        let entities = self.simulation.scene().iter();
        entities.map(|it| Figure { id: it.id, kind: it.kind, position: it.position(), angles: it.motion.angles })
    }

    /// An entity as a game master would see it. A ghost has no state.
    pub fn entity(&self, id: EntityId) -> Option<EntityReport> {
        let entity = self.simulation.scene().get(id)?;
        Some(describe(entity, self.simulation.rules(), self.zone(), &self.map().name, entity.ghost.is_none()))
    }

    pub(crate) fn simulation_mut(&mut self) -> &mut Simulation {
        &mut self.simulation
    }

    pub(crate) fn into_simulation(self) -> Simulation {
        *self.simulation
    }
}
