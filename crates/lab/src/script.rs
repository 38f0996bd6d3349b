//! What leads a bot. A game adds its own scripts.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use rand::Rng;
use serde::Serialize;
use tickmesh_client::{Client, Controls, Delivery, EntityId, Event};

/// Failures that a report quotes.
const MAX_FAILURES: usize = 10;

/// Makes one bot's script.
pub type MakeScript = fn() -> Box<dyn Script>;

/// Plays in place of a person.
pub trait Script {
    /// Says what the player wants in this frame. It is called only while the bot is in the world.
    fn frame(&mut self, frame: &mut Frame) -> Controls;

    /// Takes something that happened.
    fn event(&mut self, _frame: &mut Frame, _event: &Event) {}
}

/// What a script has to work with.
#[non_exhaustive]
pub struct Frame<'a> {
    /// The bot's own clock.
    pub now: Duration,
    /// Its client.
    pub client: &'a mut Client,
    /// Its seeded random source. `tickmesh::game::rand` has the traits to use it with.
    pub rng: &'a mut dyn Rng,
    /// What it counts for the report.
    pub score: &'a mut Score,
    /// The characters of every bot of its run that has entered the world, its own included.
    pub company: &'a [EntityId],
    /// Whether its client sees the others. See [`crate::BotSetup::is_observer`].
    pub is_observer: bool,
    pub(crate) arguments: &'a BTreeMap<String, Argument>,
    pub(crate) wants_new_session: &'a mut bool,
}

/// What a run's scripts were given under one name.
#[derive(Clone)]
pub(crate) struct Argument {
    pub(crate) text: String,
    pub(crate) was_read: Cell<bool>,
}

impl Frame<'_> {
    /// Sends a reliable command, and returns whether it was queued.
    pub fn command(&mut self, command: &impl Serialize) -> bool {
        serde_json::to_vec(command).is_ok_and(|json| self.client.send_command(Delivery::Reliable, json).is_ok())
    }

    /// What `--script-arg NAME=VALUE` gave. A value that does not parse fails the run.
    pub fn argument<T: FromStr<Err: Display>>(&mut self, name: &str) -> Option<T> {
        let Argument { text, was_read } = self.arguments.get(name)?;
        was_read.set(true);
        text.parse().inspect_err(|error| self.fail(format!("the argument {name} is {text:?}: {error}"))).ok()
    }

    /// Adds to a result of the script's own, which the report sums over all bots.
    pub fn count(&mut self, name: &str, amount: u64) {
        *self.score.counts.entry(name.into()).or_default() += amount;
    }

    /// Fails the run. The bot plays on, and `bots` or `sim` ends with a status of 1.
    pub fn fail(&mut self, why: impl Into<String>) {
        self.score.add_failure(why.into());
    }

    /// Logs out after this frame, and in again with a new script.
    pub fn log_in_again(&mut self) {
        *self.wants_new_session = true;
    }
}

/// What scripts count.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Score {
    /// Shots aimed at a target as drawn, with a clear line, that the server ruled on while the shooter lived.
    pub shots: u64,
    /// Those whose rewound ray met that target.
    pub hits: u64,
    /// Those of the shots that were past the rewind limit.
    pub clamped_shots: u64,
    /// Those of the hits that were past it.
    pub clamped_hits: u64,
    /// Shots aimed in the same way that the server never ruled on, or has yet to. They are not among `shots`.
    pub unanswered_shots: u64,
    /// Ships taken over.
    pub takeoffs: u64,
    /// The longest time from asking for control to the first accepted move.
    pub max_takeoff_ms: u64,
    /// Ledger operations confirmed.
    pub trades: u64,
    /// Quests that a bot was told it finished.
    #[doc(hidden)]
    pub quests: u64,
    /// Creatures that bots were told they killed.
    #[doc(hidden)]
    pub kills: u64,
    /// Bites that they suffered.
    #[doc(hidden)]
    pub bites: u64,
    /// Auctions that a bot was told it won.
    #[doc(hidden)]
    pub sales: u64,
    /// Mails whose items a bot was told it got.
    #[doc(hidden)]
    pub mails: u64,
    /// What [`Frame::count`] has added up.
    pub counts: BTreeMap<String, u64>,
    /// The first few different reasons that [`Frame::fail`] was given.
    pub failures: Vec<String>,
}

impl Score {
    pub(crate) fn add(&mut self, other: &Self) {
        self.shots += other.shots;
        self.hits += other.hits;
        self.clamped_shots += other.clamped_shots;
        self.clamped_hits += other.clamped_hits;
        self.unanswered_shots += other.unanswered_shots;
        self.takeoffs += other.takeoffs;
        self.max_takeoff_ms = self.max_takeoff_ms.max(other.max_takeoff_ms);
        self.trades += other.trades;
        self.quests += other.quests;
        self.kills += other.kills;
        self.bites += other.bites;
        self.sales += other.sales;
        self.mails += other.mails;
        for (name, amount) in &other.counts {
            *self.counts.entry(name.clone()).or_default() += amount;
        }
        for why in &other.failures {
            self.add_failure(why.clone());
        }
    }

    fn add_failure(&mut self, why: String) {
        if self.failures.len() < MAX_FAILURES && !self.failures.contains(&why) {
            self.failures.push(why);
        }
    }
}
