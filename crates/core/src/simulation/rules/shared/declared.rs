//! A game's kinds of actors and its topics, checked and with their types erased.

use bytes::Bytes;

use super::handling::{Ending, Handling};
use super::{ActorContext, SharedActor, Topic, TopicSpec};
use crate::format;
use crate::format::actor::{Address, Body, MAX_MESSAGE_BYTES, Refusal};
use crate::format::entity::Saved;
use crate::panics::catch_panic;
use crate::simulation::mistakes::hint;
use crate::simulation::rules::Game;

const MAX_KIND_BYTES: usize = 32;

type Show<T> = fn(Option<&Saved>) -> Result<T, String>;

/// Each function takes a stored state, which is `None` for the default.
pub(crate) struct ActorKind {
    name: &'static str,
    handle: for<'a> fn(&'a mut Handling<'a>, Option<&Saved>, &Body) -> Ending,
    view: Show<Option<Bytes>>,
    show: Show<String>,
    check_command: fn(&str) -> Result<(), String>,
}

fn read<A: SharedActor>(state: Option<&Saved>) -> Result<A, String> {
    match state {
        None => Ok(A::default()),
        Some(saved) if saved.version() == A::STATE_VERSION => saved.decode(),
        Some(saved) => A::upgrade(saved),
    }
}

/// So that an actor which has gone back to its default takes next to no room.
fn write<A: SharedActor>(actor: &A) -> Option<Saved> {
    Some(Saved::new(A::STATE_VERSION, actor)).filter(|saved| *saved != Saved::new(A::STATE_VERSION, &A::default()))
}

fn handle<'a, A: SharedActor>(handling: &'a mut Handling<'a>, state: Option<&Saved>, body: &Body) -> Ending {
    let mut actor = match guarded(|| read::<A>(state)) {
        Ok(actor) => actor,
        Err(why) => return Ending::Unreadable(why),
    };
    let mut cx = ActorContext::new(handling);
    let unreadable = |why: String| Refusal::Invalid(format!("the message does not decode: {why}"));
    let outcome = catch_panic(|| {
        match body {
            Body::Message(bytes) | Body::Timer(bytes) => {
                actor.handle(&mut cx, format::decode(bytes).map_err(unreadable)?)
            }
            Body::Command(json) => actor.handle(&mut cx, from_json::<A>(json).map_err(unreadable)?),
            Body::Refused(refused) => actor.refused(&mut cx, refused),
            Body::Answer(_) | Body::Mute(_) => Ok(()),
        }?;
        Ok(write(&actor))
    });
    cx.finish(outcome)
}

fn from_json<A: SharedActor>(json: &str) -> Result<A::Message, String> {
    serde_json::from_str(json).map_err(|error| error.to_string())
}

fn guarded<T>(work: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    catch_panic(work).map_err(|panic| format!("the rules panicked: {panic}"))?
}

impl ActorKind {
    pub(super) fn of<A: SharedActor>() -> Self {
        Self {
            name: A::KIND,
            handle: handle::<A>,
            view: |state| Ok(read::<A>(state)?.view().as_ref().map(format::to_json)),
            show: |state| serde_json::to_string(&read::<A>(state)?).map_err(|error| error.to_string()),
            check_command: |json| from_json::<A>(json).map(drop),
        }
    }

    pub(crate) fn handle<'a>(&self, handling: &'a mut Handling<'a>, state: Option<&Saved>, body: &Body) -> Ending {
        (self.handle)(handling, state, body)
    }

    /// What its watchers are sent, if anything.
    pub(crate) fn view(&self, state: Option<&Saved>) -> Result<Option<Bytes>, String> {
        match guarded(|| (self.view)(state))? {
            Some(json) if json.len() > MAX_MESSAGE_BYTES => Err(format!("it takes over {MAX_MESSAGE_BYTES} bytes")),
            view => Ok(view),
        }
    }

    /// The state as JSON.
    pub(crate) fn show(&self, state: Option<&Saved>) -> Result<String, String> {
        guarded(|| (self.show)(state))
    }

    pub(crate) fn check_command(&self, json: &str) -> Result<(), String> {
        guarded(|| (self.check_command)(json))
    }
}

pub(crate) struct Declared {
    actors: Vec<ActorKind>,
    topics: Vec<TopicSpec>,
}

impl Declared {
    pub(in crate::simulation::rules) fn new(game: &impl Game) -> Result<Self, String> {
        let (actors, topics): (Vec<_>, _) = (game.actors().into_iter().map(|spec| spec.0).collect(), game.topics());
        let is_plain = |it: char| it.is_ascii_alphanumeric() || "_-".contains(it);
        for (index, ActorKind { name, .. }) in actors.iter().enumerate() {
            if !(1..=MAX_KIND_BYTES).contains(&name.len()) || !name.chars().all(is_plain) {
                return Err(format!(
                    "the actor {name:?} needs a KIND of 1 to {MAX_KIND_BYTES} letters, digits, _ and -"
                ));
            } else if actors[..index].iter().any(|other| other.name == *name) {
                return Err(format!("the actor {name:?} is declared twice"));
            }
        }
        for (index, TopicSpec { topic, burst, .. }) in topics.iter().enumerate() {
            if *burst == 0 {
                return Err(format!("the topic {:?} needs a burst of at least 1", topic.0));
            } else if topics[..index].iter().any(|other| other.topic == *topic) {
                return Err(format!("the topic {:?} is declared twice", topic.0));
            }
        }
        Ok(Self { actors, topics })
    }

    /// A game that declares nothing has no zone or server look for messages.
    pub(crate) fn is_empty(&self) -> bool {
        self.actors.is_empty() && self.topics.is_empty()
    }

    pub(crate) fn actor_names(&self) -> Vec<&'static str> {
        self.actors.iter().map(|kind| kind.name).collect()
    }

    /// The kind of an actor, unless there is no such actor.
    pub(crate) fn actor(&self, address: &Address) -> Result<&ActorKind, String> {
        address.check_key()?;
        let name = &address.kind;
        let unknown = || format!("the game has no actor {name:?} in Game::actors{}", hint(name, self.actor_names()));
        self.actors.iter().find(|kind| kind.name == name).ok_or_else(unknown)
    }

    /// Refuses a message that cannot be sent.
    pub(crate) fn check_message(&self, to: &Address, message: &[u8]) -> Result<(), String> {
        if to.is_actor() {
            self.actor(to)?;
        } else if to.key.parse::<i64>().is_err() {
            return Err(format!("no entity can have the id {}", to.key));
        }
        if message.len() > MAX_MESSAGE_BYTES {
            return Err(format!("a message takes over {MAX_MESSAGE_BYTES} bytes"));
        }
        Ok(())
    }

    pub(crate) fn topic(&self, topic: Topic) -> Result<&TopicSpec, String> {
        let unknown = || format!("the game has no topic {:?} in Game::topics", topic.0);
        self.topics.iter().find(|spec| spec.topic == topic).ok_or_else(unknown)
    }
}
