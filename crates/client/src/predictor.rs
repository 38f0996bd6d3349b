//! Runs the player's own inputs ahead of the server, and replays them when the server disagrees.

use std::collections::VecDeque;
use std::sync::Arc;

use glam::{IVec3, Vec3};
use tickmesh_wire::ability::Status;
use tickmesh_wire::input::{Input, MAX_INPUTS_PER_PACKET};
use tickmesh_wire::motion::{Angles, Motion, to_grid};
use tickmesh_wire::snapshot::Mode;
use tickmesh_wire::{InputNumber, Short};
use tickmesh_world::character::{Acts, Stepper};
use tickmesh_world::flight;

use crate::event::distance_m;
use crate::stage::Stage;
use crate::{Config, Correction, Helm};

/// Four seconds at the highest tick rate. The server is never that far behind without a snap.
const MAX_HISTORY: usize = 512;
/// How many inputs the gated scheme waits before it checks at all.
const GATE_WARM_UP: i64 = 24;

/// What came of comparing with the server.
pub(crate) enum Verdict {
    NotCompared,
    Agreed,
    /// They differ, by no more than the tolerance.
    Tolerated,
    /// The server moved the player while it waited for a snap's echo. That is the end of the snap, and no correction.
    Settled,
    Corrected(Box<Correction>),
}

/// All that an input's result follows from, beside the input and the stage.
#[derive(Default, Clone, PartialEq)]
pub(crate) struct State {
    pub(crate) motion: Motion,
    pub(crate) status: Option<Arc<Status>>,
}

impl State {
    fn uses(&self) -> u8 {
        self.status.as_ref().map_or(0, |status| status.uses)
    }
}

/// What the server says of the player's inputs.
pub(crate) struct Confirmation {
    /// The last that it stepped.
    pub(crate) number: Short,
    /// How many more it holds.
    pub(crate) waiting: u16,
    pub(crate) drifted: bool,
    pub(crate) state: State,
}

/// What a step is taken with.
#[derive(Clone, Copy)]
pub(crate) struct Ground<'a> {
    pub(crate) stepper: Stepper<'a>,
    pub(crate) stage: &'a Stage,
    /// As it stood when the client went over to another world.
    pub(crate) former: Option<&'a Stage>,
}

struct Entry {
    input: Input,
    /// Of the platforms: the input's view, in full.
    tick: f64,
    after: State,
    /// How many abilities it used, until it has been compared.
    uses: u8,
    /// Whether it was made in the world before, which is where the server steps it too.
    is_former: bool,
}

pub(crate) struct Predictor {
    pub(crate) mode: Mode,
    /// After the last input but one.
    pub(crate) previous: Motion,
    /// After the last.
    pub(crate) state: State,
    /// Each input since the last one compared.
    history: VecDeque<Entry>,
    /// The number of the next input.
    next: InputNumber,
    /// The first input that the server is not known to have.
    unacknowledged: InputNumber,
    /// The last input compared, unless there has been none since the snap.
    compared: Option<InputNumber>,
    /// The server's count of uses then.
    server_uses: u8,
    confirmed_uses: u64,
    /// Inputs whose predicted abilities did not happen after all.
    undone: Vec<InputNumber>,
}

impl Predictor {
    pub(crate) fn new() -> Self {
        Self {
            mode: Mode::Walking,
            previous: Motion::default(),
            state: State::default(),
            history: VecDeque::new(),
            next: InputNumber::FIRST,
            unacknowledged: InputNumber::FIRST,
            compared: None,
            server_uses: 0,
            confirmed_uses: 0,
            undone: Vec::new(),
        }
    }

    pub(crate) fn next_number(&self) -> InputNumber {
        self.next
    }

    /// Whether the server has stepped an input since the last snap.
    pub(crate) fn is_confirmed(&self) -> bool {
        self.compared.is_some()
    }

    pub(crate) fn take_confirmed_uses(&mut self) -> u64 {
        std::mem::take(&mut self.confirmed_uses)
    }

    pub(crate) fn take_undone(&mut self) -> Vec<InputNumber> {
        std::mem::take(&mut self.undone)
    }

    pub(crate) fn note_new_world(&mut self) {
        for entry in &mut self.history {
            entry.is_former = true;
        }
    }

    pub(crate) fn needs_former_world(&self) -> bool {
        self.history.front().is_some_and(|entry| entry.is_former)
    }

    fn first(&self) -> InputNumber {
        self.next - self.history.len() as i64
    }

    pub(crate) fn snap(&mut self, mode: Mode, state: State) {
        self.count_uses(self.history.len(), &state);
        self.mode = mode;
        self.previous = state.motion;
        self.state = state;
        self.compared = None;
        self.unacknowledged = self.next;
        self.history.clear();
    }

    /// Of the uses that the first so many inputs were predicted to make, the server's count confirms the earliest.
    fn count_uses(&mut self, inputs: usize, server: &State) {
        let mut left = server.uses().wrapping_sub(std::mem::replace(&mut self.server_uses, server.uses()));
        let first = self.first();
        for (at, entry) in (0..).zip(self.history.iter_mut().take(inputs)).filter(|(_, entry)| entry.uses > 0) {
            let confirmed = entry.uses.min(left);
            left -= confirmed;
            self.confirmed_uses += u64::from(confirmed);
            if confirmed < std::mem::take(&mut entry.uses) {
                self.undone.push(first + at);
            }
        }
    }

    /// Two seconds of inputs cover the server's largest bank and its longest buffer. It has no use for older ones.
    fn cap(hz: u32) -> usize {
        (2 * hz as usize).clamp(16, MAX_INPUTS_PER_PACKET)
    }

    /// The inputs that the server may lack, newest first.
    pub(crate) fn unacknowledged(&self, hz: u32) -> Vec<Input> {
        let count = ((self.next - self.unacknowledged).max(0) as usize).min(Self::cap(hz));
        self.history.iter().rev().take(count).map(|entry| entry.input).collect()
    }

    /// Makes and applies one input, with the platforms as at a world tick. Returns nothing if a flight must wait for the
    /// server to see its start.
    pub(crate) fn tick(&mut self, ground: Ground, mut input: Input, tick: f64, helm: Option<Helm>) -> Option<Acts> {
        let motion = self.state.motion;
        self.previous = motion;
        if let Mode::Flying(_, limits) = self.mode {
            let surroundings = &ground.stage.at(tick);
            if !self.is_confirmed() && self.history.len() >= (surroundings.rate.hz() as usize / 2).max(8) {
                return None;
            }
            let (position, angles): (IVec3, _) = match helm {
                Some(Helm::Place(position, rotation)) => (to_grid(position.as_dvec3()), Angles::from_quat(rotation)),
                Some(Helm::Steer(velocity, rotation)) => {
                    (flight::steer(surroundings, &limits, &motion, velocity), Angles::from_quat(rotation))
                }
                None => (flight::steer(surroundings, &limits, &motion, Vec3::ZERO), motion.angles),
            };
            (input.flight, input.angles) = (Some(position), angles);
        }
        let acts = step(ground, self.mode, &mut self.state, &input, tick);
        // The server might know better, and use it to the player's surprise.
        input.ability.take_if(|_| acts.was_refused);
        if acts.has_blinked {
            self.previous = self.state.motion;
        }
        if self.history.len() == MAX_HISTORY {
            self.history.pop_front();
        }
        self.history.push_back(Entry {
            input,
            tick,
            after: self.state.clone(),
            uses: acts.used.len() as u8,
            is_former: false,
        });
        self.next += 1;
        Some(acts)
    }

    /// Takes the server's state after an input.
    pub(crate) fn compare(&mut self, config: &Config, ground: Ground, confirmation: Confirmation) -> Verdict {
        let Confirmation { number, waiting, drifted, state: mut server } = confirmation;
        let (number, first) = (self.next.expand(number), self.first());
        if !(first..self.next).contains(&number) {
            return Verdict::NotCompared;
        }
        self.count_uses((number - first) as usize + 1, &server);
        self.history.drain(..(number - first) as usize);
        self.unacknowledged = (number + 1 + i64::from(waiting)).min(self.next);
        let agreed = self.compared.replace(number);
        let predicted = self.history[0].after.motion;
        let has_other_status = self.history[0].after.status != server.status;
        if server.motion.ride.is_some() && server.motion.ride == predicted.ride {
            // The server has carried it on to the present.
            server.motion.position = predicted.position;
        }

        let is_gated =
            config.gated_checks && (agreed != Some(number - 1) || number - InputNumber::FIRST < GATE_WARM_UP);
        let is_tolerated =
            config.tolerance_m > 0.0 && distance_m(&predicted, &server.motion) <= config.tolerance_m.into();
        let is_settling = drifted && agreed.is_none();
        if matches!(self.mode, Mode::Seated(_)) {
            self.previous = server.motion;
            self.state = server;
            return Verdict::NotCompared;
        } else if is_gated && !is_settling {
            return Verdict::NotCompared;
        } else if predicted == server.motion && !has_other_status {
            return Verdict::Agreed;
        } else if is_tolerated && !has_other_status {
            return Verdict::Tolerated;
        }
        let correction = Correction {
            input: number.0,
            agreed_input: agreed.unwrap_or(first - 1).min(number - 1).0,
            predicted,
            server: server.motion,
            has_other_status,
        };
        match self.replay(ground, server) {
            _ if is_settling => Verdict::Settled,
            true => Verdict::Corrected(Box::new(correction)),
            false => Verdict::Agreed,
        }
    }

    /// Starts again from the server's state after the first input. Returns whether that changed the player's path, which
    /// a new ability or more mana does not.
    fn replay(&mut self, ground: Ground, server: State) -> bool {
        let first = self.first();
        let mut has_moved = !is_same_step(&self.history[0].after.motion, &server.motion);
        self.history[0].after = server.clone();
        self.previous = server.motion;
        self.state = server;
        for (at, entry) in (0..).zip(&mut self.history).skip(1) {
            let before = self.state.motion;
            let ground = Ground { stage: ground.former.filter(|_| entry.is_former).unwrap_or(ground.stage), ..ground };
            let acts = step(ground, self.mode, &mut self.state, &entry.input, entry.tick);
            self.previous = if acts.has_blinked { self.state.motion } else { before };
            has_moved |= !is_same_step(&entry.after.motion, &self.state.motion);
            entry.after = self.state.clone();
            if acts.used.len() < entry.uses.into() {
                entry.uses = acts.used.len() as u8;
                self.undone.push(first + at);
            }
        }
        has_moved
    }
}

/// A rider's place is that on its platform, whatever the time.
fn is_same_step(ours: &Motion, theirs: &Motion) -> bool {
    let mut theirs = *theirs;
    theirs.platform_time = ours.platform_time;
    if theirs.ride.is_some() {
        theirs.position = ours.position;
    }
    *ours == theirs
}

fn step(ground: Ground, mode: Mode, State { motion, status }: &mut State, input: &Input, tick: f64) -> Acts {
    let surroundings = &ground.stage.at(tick);
    match (mode, input.flight) {
        (Mode::Walking, _) => return ground.stepper.step(surroundings, motion, status, input),
        // The client is the authority: whether the move was legal is for the server to say.
        (Mode::Flying(..), Some(position)) => flight::arrive(surroundings, motion, (position, input.angles)),
        _ => {}
    }
    Acts::default()
}

#[cfg(test)]
mod tests {
    use tickmesh_wire::ability::Catalog;
    use tickmesh_wire::message::Welcome;

    use super::*;
    use crate::World;

    #[test]
    fn only_the_newest_512_inputs_are_kept_for_replay() {
        let (config, catalog) = (Config::new(World::load("field").unwrap()), Catalog::default());
        let World { rate, tuning, .. } = *config.world;
        let welcome = Welcome { you: Default::default(), rate, tick: Default::default(), tuning, kinds: Vec::new() };
        let stage = Stage::new(config.world.clone(), &welcome);
        let ground = Ground { stepper: Stepper::new(&config.movement, &catalog), stage: &stage, former: None };
        let mut predictor = Predictor::new();
        (0..600).for_each(|_| assert!(predictor.tick(ground, Input::default(), 0.0, None).is_some()));
        let mut compare = |age: i64| {
            let number = (predictor.next_number() - age).short();
            let state = State { motion: Motion::at([5.0, 0.0, 5.0].into()), status: None };
            predictor.compare(&config, ground, Confirmation { number, waiting: 0, drifted: false, state })
        };
        assert!(matches!(compare(513), Verdict::NotCompared));
        assert!(matches!(compare(512), Verdict::Corrected(_)));
    }
}
