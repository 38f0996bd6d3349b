//! The game and the bots of `benches/shared.py`, which measures shared actors and topics.
#![allow(clippy::disallowed_methods, reason = "the bots time what they hear by the machine's clock")]

use std::process::ExitCode;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use tickmesh::client::{self, Controls};
use tickmesh::game::rand::RngExt;
use tickmesh::game::*;
use tickmesh::lab::{Frame, Script, Walk};

const CHAT: Topic = Topic("chat");
const ROWS: Collection<u64> = Collection::new("rows");
const ROWS_PER_MESSAGE: u64 = 1_000;

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Work {
    /// Changes the state.
    Count,
    /// Also moves gold from the sender, and changes its row.
    Pay,
    /// Counts, and answers with a stored message.
    Ask,
    /// These answer with an event.
    Page,
    Rank,
    Chat,
    /// Writes so many rows.
    Fill(u64),
}

#[derive(Serialize, Deserialize)]
struct Job {
    work: Work,
    #[serde(default)]
    key: u32,
    /// When the bot sent it, and when the rules passed it on.
    #[serde(default)]
    sent_us: u64,
    #[serde(default)]
    told_us: u64,
}

impl Job {
    fn done(&self) -> Done {
        Done { sent_us: self.sent_us, waited_us: None }
    }
}

/// What a bot hears of a job.
#[derive(Serialize, Deserialize)]
struct Done {
    sent_us: u64,
    /// How long the rules waited for the actor's answer, if they got one.
    waited_us: Option<u64>,
}

#[derive(Default, Serialize, Deserialize)]
struct Tally {
    count: u64,
}

impl SharedActor for Tally {
    type Game = Load;
    type Message = Job;
    const KIND: &'static str = "tally";

    fn handle(&mut self, cx: &mut ActorContext<Self>, job: Job) -> Result<(), Refusal> {
        self.count += 1;
        let score = cx.rng().random_range(0..10_000_000);
        match job.work {
            Work::Count | Work::Chat | Work::Fill(0) => {}
            Work::Pay => {
                let (player, house) = (cx.player()?, cx.holder());
                let paid = cx.get(ROWS, player)?.map_or(0, |entry| entry.score);
                cx.pay(Payment::new("toll").pass(player, house, "gold", 1))?;
                cx.put(ROWS, player, paid + 1, &job.sent_us);
            }
            Work::Ask => cx.send(cx.player()?, &Some(job)),
            Work::Page if cx.lowest(ROWS, Some(Cursor { score, key: String::new() }), 100)?.is_empty() => {}
            Work::Rank if cx.rank(ROWS, score)? == 1 => {}
            Work::Page | Work::Rank => cx.event(cx.player()?, &job.done()),
            Work::Fill(left) => {
                let rest = left.saturating_sub(ROWS_PER_MESSAGE);
                for key in rest..left {
                    let score = cx.rng().random_range(0..10_000_000);
                    cx.put(ROWS, key, score, &key);
                }
                cx.tell::<Self>(cx.key(), &Job { work: Work::Fill(rest), ..job });
            }
        }
        Ok(())
    }
}

struct Load;

impl Game for Load {
    type State = ();
    type Command = Job;
    type Event = Done;
    /// The job that an actor answers.
    type Message = Option<Job>;

    const COMMANDS_PER_SECOND: u32 = 200;

    fn kinds(&self) -> Vec<KindSpec> {
        vec![KindSpec::character(Kind("player"))]
    }

    fn actors(&self) -> Vec<ActorSpec<Self>> {
        vec![ActorSpec::of::<Tally>()]
    }

    fn topics(&self) -> Vec<TopicSpec> {
        vec![TopicSpec::new(CHAT, Duration::from_secs(1), 8)]
    }

    fn join(&self, cx: &mut Context<Self>, player: EntityId, _: Arrival) {
        cx.subscribe(player, CHAT, "", true);
        cx.pay(player, Payment::new("purse").give(player, "gold", 1 << 30), &None);
    }

    fn command(&self, cx: &mut Context<Self>, player: EntityId, job: Job) {
        match job.work {
            Work::Chat => _ = cx.publish(player, CHAT, "", &job.done()),
            _ => cx.tell::<Tally>(player, job.key, &Job { told_us: clock_us(), ..job }),
        }
    }

    fn message(&self, cx: &mut Context<Self>, player: EntityId, answered: Option<Job>) {
        if let Some(job) = answered {
            let waited_us = Some(clock_us().saturating_sub(job.told_us));
            cx.event(player, Delivery::Reliable, &Done { waited_us, ..job.done() });
        }
    }

    fn refused(&self, cx: &mut Context<Self>, _: EntityId, _: &Refused) {
        cx.count("refused", 1);
    }
}

fn clock_us() -> u64 {
    SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_micros() as u64
}

/// Walks, and sends `per_s` jobs of `work` a second to actors with keys under `keys`. It counts each answer under the
/// number of milliseconds that it, or the rules, waited. It starts after `after_s`, when all have logged in.
#[derive(Default)]
struct Worker {
    due_at: Option<Duration>,
    walk: Walk,
}

impl Script for Worker {
    fn frame(&mut self, frame: &mut Frame) -> Controls {
        let (per_s, keys) = (frame.argument("per_s").unwrap_or(1.0), frame.argument("keys").unwrap_or(1));
        let name: String = frame.argument("work").unwrap_or_default();
        let start = frame.now
            + Duration::from_secs_f64(frame.argument("after_s").unwrap_or(0.0) + frame.rng.random::<f64>() / per_s);
        let due_at = self.due_at.get_or_insert(start);
        while frame.now >= *due_at {
            *due_at += Duration::from_secs_f64(frame.rng.random_range(0.5..1.5) / per_s);
            match serde_json::from_value(name.clone().into()) {
                Ok(work) => {
                    let job = Job { work, key: frame.rng.random_range(0..keys), sent_us: clock_us(), told_us: 0 };
                    frame.command(&job);
                    frame.count("sent", 1);
                }
                Err(error) => frame.fail(format!("work: {error}")),
            }
        }
        self.walk.frame(frame)
    }

    fn event(&mut self, frame: &mut Frame, event: &client::Event) {
        if let client::Event::Game(json) = event
            && let Ok(Done { sent_us, waited_us }) = serde_json::from_slice(json)
        {
            frame.count(&format!("bot {}", clock_us().saturating_sub(sent_us).div_ceil(1_000)), 1);
            if let Some(waited_us) = waited_us {
                frame.count(&format!("rules {}", waited_us.div_ceil(1_000)), 1);
            }
        }
    }
}

fn main() -> ExitCode {
    tickmesh::App::new(Load).script("work", || Box::<Worker>::default()).run()
}
