//! Runs a zone server's share of the shared actors.
//!
//! Nothing of an actor is kept between its turns. A turn loads it with its messages, handles those, and commits under a
//! compare-and-swap on its version. So any server may run any actor, and each has a home only so that two seldom do.

mod batch;
mod turn;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use rand::rngs::ChaCha20Rng;
use rand::{Rng, SeedableRng};
use tickmesh_wire::ServerId;
use tickmesh_world::World;

use self::turn::{Next, Turn};
use crate::format::actor::{Address, Body, to_micros};
use crate::format::actor_storage::{ActorReply, ActorRequest, MAX_LOADED};
use crate::format::directory::Directory;
use crate::format::news::News;
use crate::simulation::rules::Rules;
use crate::tally::{Count, Tally};

/// How often the database is asked for due timers, and for messages whose news was lost.
const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// An actor whose first message has waited this long is run by whoever sees that.
const OVERDUE: Duration = Duration::from_secs(3);
/// More than a sender's clock is ahead by.
const MAX_SKEW: Duration = Duration::from_secs(1);
const MAX_TURNS: usize = 16;
/// Actors that wait for a turn. A later poll finds the others.
const MAX_WAITING: usize = 16_384;
/// An actor whose state does not decode is tried again after this long. Another server may have a build that reads it.
const UNREADABLE_PAUSE: Duration = Duration::from_secs(10);
/// One whose request has failed waits this long. For a while after that, its batches start small.
const FAILURE_PAUSE: Duration = Duration::from_millis(500);
const CARE: Duration = Duration::from_secs(10);

/// What the actors want done.
#[derive(Debug)]
pub enum Output {
    /// Ask the database, and always answer with [`Actors::handle_reply`] and this id.
    Store(u64, ActorRequest),
    /// Messages have been stored for these actors.
    Wake(Vec<Address>),
    /// For every zone.
    News(Arc<News>),
    /// For the operator.
    Warn(String),
}

/// What a request to the database is for.
enum Asked {
    Poll,
    Load(Address),
    Turn(Box<Turn>),
}

/// What turns share.
struct Stage {
    world: Arc<World>,
    rules: Arc<Rules>,
    rng: ChaCha20Rng,
    outputs: Vec<Output>,
    tally: Tally,
}

/// The shared actors of one server, without its threads and its database.
pub struct Actors {
    id: ServerId,
    directory: Arc<Directory>,
    stage: Stage,
    /// By request.
    asked: BTreeMap<u64, Asked>,
    last_request: u64,
    running: BTreeSet<Address>,
    queue: VecDeque<Address>,
    queued: BTreeSet<Address>,
    paused_until: BTreeMap<Address, Duration>,
    /// A large batch may be what the database failed.
    careful_until: BTreeMap<Address, Duration>,
    /// Unless a poll is under way.
    poll_at: Option<Duration>,
    lag: Duration,
}

impl Actors {
    /// `seed` must be secret, since the game's random numbers come from it.
    pub fn new(id: ServerId, world: Arc<World>, rules: Arc<Rules>, seed: [u8; 32]) -> Self {
        let poll_at = (!rules.shared().actor_names().is_empty()).then_some(Duration::ZERO);
        let rng = ChaCha20Rng::from_seed(seed);
        Self {
            id,
            directory: Arc::default(),
            stage: Stage { world, rules, rng, outputs: Vec::new(), tally: Tally::default() },
            asked: BTreeMap::new(),
            last_request: 0,
            running: BTreeSet::new(),
            queue: VecDeque::new(),
            queued: BTreeSet::new(),
            paused_until: BTreeMap::new(),
            careful_until: BTreeMap::new(),
            poll_at,
            lag: Duration::ZERO,
        }
    }

    /// Takes control's answer to a heartbeat.
    pub fn handle_directory(&mut self, directory: Arc<Directory>) {
        self.directory = directory;
    }

    /// Has handlers see a world that was published.
    pub fn set_world(&mut self, world: Arc<World>) {
        self.stage.world = world;
    }

    /// Looks for what is due. Call it several times a second.
    pub fn handle_time(&mut self, now: Duration) {
        self.paused_until.retain(|_, until| now < *until);
        self.careful_until.retain(|_, until| now < *until);
        if self.poll_at.take_if(|at| now >= *at).is_some() {
            let kinds = self.stage.rules.shared().actor_names();
            self.ask(Asked::Poll, ActorRequest::Due { kinds, now_us: to_micros(now) });
        }
    }

    /// Gives actors a turn, since messages have been stored for them.
    pub fn handle_wake(&mut self, now: Duration, actors: Vec<Address>) {
        for actor in actors {
            self.enqueue(actor);
        }
        self.start_turns(now);
    }

    /// Takes the database's answer, which is `None` if the outcome is unknown.
    pub fn handle_reply(&mut self, now: Duration, request: u64, reply: Option<ActorReply>) {
        match (self.asked.remove(&request), reply) {
            (Some(Asked::Poll), reply) => {
                self.poll_at = Some(now + POLL_INTERVAL);
                if let Some(ActorReply::Due(due)) = reply {
                    self.handle_due(now, due);
                }
            }
            (Some(Asked::Load(address)), Some(ActorReply::Loaded(actor, mut messages))) => {
                if messages.len() >= MAX_LOADED && messages.iter().any(|it| it.id.at_us <= to_micros(now)) {
                    self.enqueue(address.clone());
                }
                messages.retain(|it| it.id.at_us <= to_micros(now) || !matches!(it.body, Body::Timer(_)));
                let needs_care = self.careful_until.contains_key(&address);
                let turn = Turn::new(address, actor, messages, now, self.stage.rng.next_u64());
                self.advance(now, Box::new(if needs_care { turn.with_care() } else { turn }));
            }
            (Some(Asked::Turn(mut turn)), Some(reply)) if reply != ActorReply::Conflict => {
                turn.handle_reply(now, reply, &mut self.stage);
                self.advance(now, turn);
            }
            // Whatever is left of its messages, a poll finds.
            (Some(Asked::Turn(turn)), Some(_)) => {
                self.stage.tally.add(Count::ActorConflicts, 1);
                self.running.remove(turn.address());
            }
            (Some(Asked::Turn(turn)), None) => {
                self.careful_until.insert(turn.address().clone(), now + CARE);
                self.pause(turn.address(), now + FAILURE_PAUSE);
            }
            (Some(Asked::Load(address)), _) => self.pause(&address, now + FAILURE_PAUSE),
            (None, _) => {}
        }
        self.start_turns(now);
    }

    fn handle_due(&mut self, now: Duration, due: Vec<(Address, i64)>) {
        let waited = |at_us: i64| now.saturating_sub(Duration::from_micros(at_us.max(0) as u64));
        self.lag = due.first().map(|&(_, at_us)| waited(at_us)).unwrap_or_default();
        for (actor, at_us) in due {
            if self.directory.home_of(&actor).is_none_or(|home| home == self.id) || waited(at_us) > OVERDUE {
                self.enqueue(actor);
            }
        }
    }

    fn enqueue(&mut self, actor: Address) {
        let is_wanted = self.stage.rules.shared().actor(&actor).is_ok() && !self.paused_until.contains_key(&actor);
        if is_wanted && self.queue.len() < MAX_WAITING && self.queued.insert(actor.clone()) {
            self.queue.push_back(actor);
        }
    }

    /// One that is woken during its turn has another after that.
    fn start_turns(&mut self, now: Duration) {
        while self.running.len() < MAX_TURNS
            && let Some(index) = self.queue.iter().position(|actor| !self.running.contains(actor))
            && let Some(address) = self.queue.remove(index)
        {
            self.queued.remove(&address);
            self.running.insert(address.clone());
            self.ask(Asked::Load(address.clone()), ActorRequest::Load { address, until_us: to_micros(now + MAX_SKEW) });
        }
    }

    fn advance(&mut self, now: Duration, mut turn: Box<Turn>) {
        let address = turn.address().clone();
        match turn.advance(&self.stage) {
            Next::Ask(request) => return self.ask(Asked::Turn(turn), request),
            Next::Done => {}
            Next::Unreadable(why) => {
                self.stage.outputs.push(Output::Warn(format!("the messages of the actor {address} wait, since {why}")));
                self.pause(&address, now + UNREADABLE_PAUSE);
            }
        }
        self.running.remove(&address);
    }

    /// Ends an actor's turn, and gives it no other until a time.
    fn pause(&mut self, actor: &Address, until: Duration) {
        self.running.remove(actor);
        if self.queued.remove(actor) {
            self.queue.retain(|other| other != actor);
        }
        self.paused_until.insert(actor.clone(), until);
    }

    fn ask(&mut self, asked: Asked, request: ActorRequest) {
        self.last_request += 1;
        self.asked.insert(self.last_request, asked);
        self.stage.outputs.push(Output::Store(self.last_request, request));
    }

    /// How many actors have a turn or wait for one.
    pub fn active(&self) -> usize {
        self.running.len() + self.queue.len()
    }

    /// How long the oldest due message of any actor in the cluster had waited, at the last poll.
    pub fn lag(&self) -> Duration {
        self.lag
    }

    /// What to do, in order.
    pub fn take_outputs(&mut self) -> Vec<Output> {
        std::mem::take(&mut self.stage.outputs)
    }

    /// What was counted since the last call.
    pub fn take_tally(&mut self) -> Tally {
        std::mem::take(&mut self.stage.tally)
    }
}
