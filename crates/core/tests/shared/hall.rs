//! A game with one kind of actor, which runs whatever steps it is sent.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickmesh_core::game::*;

pub(crate) const STATUE: Kind = Kind("statue");
pub(crate) const CHAT: Topic = Topic("chat");
const ROWS: Collection<String> = Collection::new("rows");

pub(crate) struct Hall;

impl Game for Hall {
    /// All that an entity has been told.
    type State = Vec<String>;
    type Command = ();
    type Event = String;
    type Message = String;

    fn kinds(&self) -> Vec<KindSpec> {
        vec![KindSpec::character(Kind("player")), KindSpec::prop(STATUE, Shape::None).persistent()]
    }

    fn items(&self) -> Vec<&str> {
        vec!["gold", "sword"]
    }

    fn actors(&self) -> Vec<ActorSpec<Self>> {
        vec![ActorSpec::of::<Clerk>()]
    }

    fn topics(&self) -> Vec<TopicSpec> {
        vec![TopicSpec::new(CHAT, Duration::from_secs(2), 3)]
    }

    fn message(&self, cx: &mut Context<Self>, to: EntityId, text: String) {
        assert_ne!(text, "poison");
        if let Some(told) = cx.state_mut(to) {
            told.push(text);
        }
    }

    fn refused(&self, cx: &mut Context<Self>, entity: EntityId, refused: &Refused) {
        assert!(refused.message::<Clerk>().is_some());
        self.message(cx, entity, format!("refused: {}", refused.why));
    }

    fn paid(&self, cx: &mut Context<Self>, entity: EntityId, _: String, outcome: Outcome) {
        self.message(cx, entity, format!("{outcome:?}"));
    }

    fn uniques_read(&self, cx: &mut Context<Self>, entity: EntityId, _: String, uniques: &[Unique]) {
        self.message(cx, entity, uniques.iter().map(|unique| unique.json.as_str()).collect());
    }

    fn balances_changed(&self, cx: &mut Context<Self>, player: EntityId) {
        cx.count("changes", 1);
        cx.event(player, Delivery::Reliable, &format!("{} gold", cx.balance(player, "gold")));
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Clerk {
    pub(crate) total: i64,
    pub(crate) notes: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum Step {
    Add(i64),
    Note(String),
    Forget,
    Refuse,
    Panic,
    Pay(Payment),
    /// Notes whether it could.
    TryPay(Payment),
    Send(EntityId, String),
    Tell(String, Vec<Step>),
    After(Duration, Vec<Step>),
    Publish(String),
    Put(String, i64),
    Remove(String),
    /// Adds a row's score to the total.
    AddScore(String),
    /// These note what they read.
    Pages(bool, usize),
    Rank(i64),
    Find(String),
    Online,
    ReadForEver,
    Answer,
}

impl Clerk {
    fn step(&mut self, cx: &mut ActorContext<Self>, step: Step) -> Result<(), Refusal> {
        match step {
            Step::Add(amount) => self.total += amount,
            Step::Note(text) => self.notes.push(text),
            Step::Forget => self.notes.clear(),
            Step::Refuse => return Err("no".into()),
            Step::Panic => panic!("as asked"),
            Step::Pay(payment) => cx.pay(payment)?,
            Step::TryPay(payment) => self.notes.push(format!("{:?}", cx.pay(payment))),
            Step::Send(to, text) => cx.send(to, &text),
            Step::Tell(key, steps) => cx.tell::<Self>(key, &steps),
            Step::After(delay, steps) => cx.after(delay, &steps),
            Step::Publish(text) => cx.publish(CHAT, cx.key(), &text),
            Step::Put(key, score) => cx.put(ROWS, &key, score, &key.to_uppercase()),
            Step::Remove(key) => cx.remove(ROWS, key),
            Step::AddScore(key) => self.total += cx.get(ROWS, key)?.map_or(0, |entry| entry.score),
            Step::Pages(is_descending, size) => {
                let mut after = None;
                loop {
                    let page =
                        if is_descending { cx.highest(ROWS, after, size) } else { cx.lowest(ROWS, after, size) }?;
                    let Some(last) = page.last() else { break };
                    after = Some(last.cursor());
                    self.notes.push(page.into_iter().map(|entry| entry.value).collect());
                }
            }
            Step::Rank(score) => self.notes.push(format!("{} of {}", cx.rank(ROWS, score)?, cx.row_count(ROWS)?)),
            Step::Find(name) => {
                self.notes
                    .extend(cx.players_named(&name)?.into_iter().map(|it| format!("{} in {:?}", it.name, it.zone)));
            }
            Step::Online => self.notes.extend(cx.players_online(None, 10)?.into_iter().map(|it| it.name)),
            Step::ReadForEver => (0u64..).try_for_each(|key| cx.get(ROWS, key).map(drop))?,
            Step::Answer => cx.answer(&std::mem::take(&mut self.notes)),
        }
        Ok(())
    }
}

impl SharedActor for Clerk {
    type Game = Hall;
    type Message = Vec<Step>;
    const KIND: &'static str = "clerk";

    fn handle(&mut self, cx: &mut ActorContext<Self>, steps: Vec<Step>) -> Result<(), Refusal> {
        steps.into_iter().try_for_each(|step| self.step(cx, step))
    }

    fn refused(&mut self, _: &mut ActorContext<Self>, refused: &Refused) -> Result<(), Refusal> {
        self.notes.push(format!("{} said {}", refused.key, refused.why));
        Ok(())
    }

    fn view(&self) -> Option<String> {
        Some(format!("total {}", self.total))
    }
}

pub(crate) fn secs(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub(crate) fn field() -> World {
    World::load("field").unwrap()
}

pub(crate) trait Story {
    /// Has an entity tell the clerk `a`.
    fn ask(&mut self, entity: EntityId, steps: impl Into<Vec<Step>>);
    /// Takes what an entity has been told.
    fn told(&mut self, entity: EntityId) -> Vec<String>;
    fn clerk(&self) -> Clerk;
}

impl Story for Harness<Hall> {
    fn ask(&mut self, entity: EntityId, steps: impl Into<Vec<Step>>) {
        self.cx().tell::<Clerk>(entity, "a", &steps.into());
    }

    fn told(&mut self, entity: EntityId) -> Vec<String> {
        std::mem::take(self.cx().state_mut(entity).unwrap())
    }

    fn clerk(&self) -> Clerk {
        self.actor("a")
    }
}
