//! The flight recorder. The rest of a zone can change its simulation only through [`Recorded`], so nothing that the
//! simulation depends on can be missing from a recording.

mod change;
mod digest;
mod keyframe;
mod moves;
mod tape;

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use tickmesh_wire::worlds::WorldNumber;
use tickmesh_wire::{EntityId, Tick, ZoneId};

use self::change::{Call, Step};
pub(crate) use self::change::{Change, Entry, repeat};
pub(crate) use self::digest::{Digest, Digester};
use self::keyframe::Whereabouts;
pub(crate) use self::keyframe::restore;
pub(crate) use self::moves::Moves;
use self::tape::Tape;
use super::image::{self, SimulationImage};
use super::rules::Arrival;
use super::{Entity, Login, Output, Simulation, Site, TickInput, contacts, logins, payments, switch, travel};
use crate::format::Epoch;
use crate::format::actor::StoredMessage;
use crate::format::effect::{Effect, Post};
use crate::format::entity::EntityImage;
use crate::format::payment::Pending;
use crate::format::player::AvatarImage;
use crate::format::recording::Title;
use crate::format::ticket::SessionId;
use crate::format::travel::{Journey, Place};
use crate::frame::Frame;
use crate::hosting::excerpt::{Bookmark, Excerpt, Since};
use crate::panics::catch_panic;
use crate::tally::Tally;

/// With more, ghosts and sleepers included, copying them all would make a tick late.
const MAX_ENTITIES: usize = 8_192;
/// After a recording has had to stop.
const RETRY: Duration = Duration::from_secs(20);

/// A simulation, and the last minute or so of what was done to it.
pub(crate) struct Recorded {
    simulation: Simulation,
    tape: Tape,
    /// In bytes.
    budget: usize,
    moves: Moves,
    digester: Digester,
    /// Why the tape has stopped, and when it is tried again.
    pause: (String, Tick),
}

impl Deref for Recorded {
    type Target = Simulation;

    fn deref(&self) -> &Simulation {
        &self.simulation
    }
}

impl Recorded {
    pub(crate) fn new(simulation: Simulation, budget_mib: u16) -> Self {
        let (tape, moves, digester, pause) = Default::default();
        let mut recorded = Self { simulation, tape, budget: 0, moves, digester, pause };
        recorded.set_budget(budget_mib);
        recorded.tend();
        recorded
    }

    pub(crate) fn set_budget(&mut self, mib: u16) {
        self.budget = usize::from(mib) << 20;
    }

    fn write(&mut self, entry: impl FnOnce(&Simulation) -> Entry<&'static Change>) {
        if self.tape.is_running() {
            self.tape.write(&entry(&self.simulation));
        }
    }

    /// Before the call itself, which may be the one that panics.
    fn note(&mut self, call: impl FnOnce(&Simulation) -> Call) -> &mut Simulation {
        self.write(|simulation| Entry::Call(Box::new(call(simulation))));
        &mut self.simulation
    }

    pub(crate) fn apply(&mut self, change: Change) {
        if self.tape.is_running() {
            self.tape.write(&Entry::Change(&change));
        }
        change.apply(&mut self.simulation);
    }

    pub(crate) fn step(&mut self, input: TickInput) -> (Arc<Frame>, Vec<Output>) {
        let first = input.ticks.first;
        if self.tape.is_running() {
            self.tape.write(&Entry::Step(Step::pack(&input, &mut self.moves)));
        }
        let (frame, outputs) = self.simulation.step(input);
        if self.tape.is_running() {
            self.digester.note_outputs(&outputs);
            self.tape.write(&Entry::Frame(self.digester.finish(&self.simulation, first)));
        }
        self.tend();
        (frame, outputs)
    }

    /// For when the frame has just been published.
    fn tend(&mut self) {
        let Self { simulation, tape, budget, .. } = self;
        if *budget == 0 {
            return self.stop("recording is off; set --recording-mib".into(), Duration::ZERO);
        } else if simulation.tick < self.pause.1 {
            return;
        }
        // No keyframe holds the world before, which players have for two seconds after a publish.
        let may_copy = simulation.switch.former().is_none();
        if tape.wants_keyframe(simulation, *budget) && may_copy {
            if simulation.scene.len() > MAX_ENTITIES {
                return self.fail(format!("it has over {MAX_ENTITIES} entities"));
            }
            let settled = keyframe::settle(simulation);
            if let Err(why) = catch_panic(|| tape.add_keyframe(simulation, settled)) {
                return self.fail(format!("a state cannot be copied: {why}"));
            }
            self.moves = Moves::default();
            self.digester = Digester::after_keyframe(simulation);
        } else if !tape.is_running() {
            return;
        }
        self.tape.tend(&self.simulation, self.budget);
        if !self.tape.is_running() {
            self.fail("two seconds of it take more than --recording-mib".into());
        }
    }

    /// Tells the operator, before anybody needs the recording.
    fn fail(&mut self, why: String) {
        if why != self.pause.0 {
            self.simulation.outputs.push(Output::Warning(format!("it is not being recorded: {why}")));
        }
        self.stop(why, RETRY);
    }

    fn stop(&mut self, why: String, pause: Duration) {
        self.tape.clear();
        self.pause = (why, self.simulation.tick + self.simulation.site.rate().ticks_in(pause));
    }

    pub(crate) fn is_starting(&self) -> bool {
        self.tape.is_starting()
    }

    pub(crate) fn note_panic(&mut self, text: &str) {
        self.write(|_| Entry::Panic(text.into()));
    }

    /// What has been recorded of a run of the zone.
    pub(crate) fn excerpt(&mut self, run: Epoch, since: Since, cause: &str) -> Result<Excerpt, String> {
        if !self.tape.is_running() {
            return Err(format!("the zone is not being recorded: {}", self.pause.0));
        }
        let Simulation { site, rules, .. } = &self.simulation;
        let title = Title { zone: site.id(), cause: cause.into(), game: rules.name().into(), kinds: rules.outline() };
        let mut excerpt = Excerpt::new(title, Bookmark { run, chunk: 0, world: site.number(), last_keyframe: Tick(0) });
        self.tape.read(since, &mut excerpt);
        Ok(excerpt)
    }

    pub(crate) fn take_outputs(&mut self) -> Vec<Output> {
        let outputs = self.simulation.take_outputs();
        if self.tape.is_running() {
            self.digester.note_outputs(&outputs);
        }
        outputs
    }

    pub(crate) fn take_tally(&mut self) -> Tally {
        self.simulation.take_tally()
    }

    /// For when to ask for their instances again, which no tick depends on.
    pub(crate) fn journeys_mut(&mut self) -> impl Iterator<Item = (EntityId, &mut Journey)> {
        self.simulation.journeys_mut()
    }

    /// For a test, whose zone is not replayed.
    pub(crate) fn unrecorded(&mut self) -> &mut Simulation {
        &mut self.simulation
    }

    /// Empties it for a migration.
    pub(crate) fn take_image(&mut self) -> SimulationImage {
        self.stop("it has moved".into(), RETRY);
        image::take(&mut self.simulation)
    }

    /// Fills a new one, whose recording starts there.
    pub(crate) fn load_image(&mut self, image: SimulationImage) -> Result<(), String> {
        self.tape.clear();
        self.pause = Default::default();
        image::load(&mut self.simulation, image).map(|()| self.tend())
    }

    pub(crate) fn post(&mut self, to: EntityId, effect: Effect) {
        self.apply(Change::Post(to, Post::new(effect)));
    }

    /// Drops an own entity of which a later generation exists, unless it is pinned because its own is about to change.
    pub(crate) fn fence(&mut self, id: EntityId, generation: u32, is_pinned: impl FnOnce(EntityId) -> bool) {
        if self.scene.own(id).is_some_and(|entity| entity.epoch.generation < generation) && !is_pinned(id) {
            self.apply(Change::Fence(id));
        }
    }

    pub(crate) fn admit(&mut self, entity: Entity) {
        self.note(|it| Call::Admit(entity.copy(&it.rules))).admit(entity);
    }

    pub(crate) fn join(&mut self, entity: Entity, exit: Option<Place>, login: Login, arrival: Arrival) {
        let simulation = self.note(|it| Call::Join(entity.copy(&it.rules), exit.clone(), login.clone(), arrival));
        logins::join(simulation, entity, exit, login, arrival);
    }

    pub(crate) fn arrive(
        &mut self,
        entities: Vec<Entity>,
        player: Option<(EntityId, SessionId, AvatarImage)>,
        world: WorldNumber,
    ) -> bool {
        let simulation = self.note(|it| {
            let copies = entities.iter().map(|entity| entity.copy(&it.rules)).collect();
            Call::Arrive(copies, player.clone().map(|(id, _, avatar)| (id, avatar)), world)
        });
        travel::arrive(simulation, entities, player, world)
    }

    pub(crate) fn prepare_to_depart(&mut self, id: EntityId) -> Vec<EntityId> {
        travel::prepare_to_depart(self.note(|_| Call::PrepareToDepart(id)), id)
    }

    pub(crate) fn depart(&mut self, ids: &[EntityId], zone: ZoneId) -> (Vec<EntityImage>, Option<AvatarImage>) {
        travel::depart(self.note(|_| Call::Depart(ids.into(), zone)), ids, zone)
    }

    pub(crate) fn hold_back(&mut self, player: EntityId) -> bool {
        logins::hold_back(self.note(|_| Call::HoldBack(player)), player)
    }

    pub(crate) fn administer(&mut self, entity: Option<EntityId>, json: &str) -> Result<String, String> {
        self.note(|_| Call::Administer(entity, json.into())).administer(entity, json)
    }

    pub(crate) fn deliver(&mut self, id: EntityId, message: StoredMessage) -> bool {
        contacts::deliver(self.note(|_| Call::Deliver(id, message.clone())), id, message)
    }

    pub(crate) fn take_pending(&mut self, id: EntityId, nonces: &[u64]) -> Vec<Pending> {
        payments::take_pending(self.note(|_| Call::TakePending(id, nonces.into())), id, nonces)
    }

    pub(crate) fn switch_world(&mut self, site: Arc<Site>) {
        self.tape.note_world(site.loaded());
        switch::begin(self.note(|_| Call::SwitchWorld(Whereabouts::of(&site))), site);
    }
}
