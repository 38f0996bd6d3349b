//! A game whose commands are the rules API itself.

use std::task::Poll;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickmesh_core::game::*;

pub(crate) const BEACON: Kind = Kind("beacon");
pub(crate) const CRATE: Kind = Kind("crate");
pub(crate) const WALKER: Kind = Kind("walker");
pub(crate) const PRESSES: Field<i64> = Field::new("presses");
pub(crate) const SECRET: Field<i64> = Field::new("secret");
pub(crate) const PRESS: Buttons = Buttons::game(0);

#[derive(Default)]
pub(crate) struct Probe {
    pub(crate) movement: Movement,
    /// Whether `join` sends an event.
    pub(crate) greets: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum Command {
    Push(Vec3),
    Teleport(Vec3),
    Echo(String),
    EchoUnreliably(String),
    Burst(u32),
    /// An event whose JSON has so many bytes.
    Fill(Delivery, usize),
    Repeat(u32, Box<Command>),
    Beacons(Vec<Vec3>),
    ClearBeacons,
    MoveBeacons(Vec3),
    Flash(Duration),
    Crate(Vec3),
    Walker(Vec3),
    Secret(i64),
    Owner(Option<EntityId>),
    Tell(EntityId, u32),
    Later(Duration, u32),
    Call(bool),
    /// A call that gives 1 after so many polls. The simulator polls about 15 times a second.
    SlowCall(u32),
    Announce(f32, u32),
    Remember(String),
    Recall,
    Travel(Destination),
    Transfer(Transfer),
    TransferFor(EntityId, Transfer),
    Door(String, bool),
    Panic,
    PanicForever,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Event {
    Text(String),
    Number(u32),
    Undelivered(u32),
    Settled(Outcome),
    TravelFailed(TravelFailure),
}

impl Game for Probe {
    type State = String;
    type Command = Command;
    type Event = Event;
    type Message = u32;

    const MAX_COMMAND_BYTES: usize = 256 * 1024 - 64;
    const ELASTIC: bool = true;

    fn kinds(&self) -> Vec<KindSpec> {
        vec![
            KindSpec::character(Kind("player")).field(PRESSES, 0).owner_field(SECRET, 0),
            KindSpec::prop(BEACON, Shape::None),
            KindSpec::body(CRATE, Shape::Box(Vec3::splat(0.5)), 20.0).persistent(),
            KindSpec::character(WALKER).persistent(),
        ]
    }

    fn movement(&self) -> Movement {
        self.movement
    }

    fn join(&self, cx: &mut Context<Self>, player: EntityId, _: Arrival) {
        if self.greets {
            cx.event(player, Delivery::Reliable, &Event::Text("welcome".into()));
        }
    }

    fn input(&self, cx: &mut Context<Self>, player: EntityId, action: &Action) {
        if action.pressed.contains(PRESS) {
            cx.set(player, PRESSES, cx.get(player, PRESSES).unwrap() + 1);
        }
    }

    fn command(&self, cx: &mut Context<Self>, player: EntityId, command: Command) {
        match command {
            Command::Push(change) => cx.impulse(player, change),
            Command::Teleport(to) => cx.teleport(player, to, None),
            Command::Echo(text) => cx.event(player, Delivery::Reliable, &Event::Text(text)),
            Command::EchoUnreliably(text) => cx.event(player, Delivery::Unreliable, &Event::Text(text)),
            Command::Burst(count) => (0..count).for_each(|n| cx.event(player, Delivery::Reliable, &Event::Number(n))),
            Command::Fill(delivery, bytes) => {
                cx.event(player, delivery, &Event::Text("x".repeat(bytes - r#"{"Text":""}"#.len())));
            }
            Command::Repeat(count, command) => (0..count).for_each(|_| self.command(cx, player, (*command).clone())),
            Command::Beacons(places) => places.into_iter().for_each(|at| _ = cx.spawn(BEACON, at, String::new())),
            Command::ClearBeacons => cx.entities(BEACON).into_iter().for_each(|id| cx.despawn(id)),
            Command::MoveBeacons(to) => {
                cx.entities(BEACON).into_iter().for_each(|id| cx.change_motion(id, |it| it.set_position_m(to.into())));
            }
            Command::Flash(life) => {
                let beacon = cx.spawn(BEACON, cx.position(player).unwrap(), String::new()).unwrap();
                cx.after(life, beacon, &0);
            }
            Command::Crate(at) => _ = cx.spawn(CRATE, at, String::new()),
            Command::Walker(at) => {
                let walker = cx.spawn(WALKER, at, String::new()).unwrap();
                cx.steer(walker, Input::new(Default::default(), [127, 0], Default::default()));
            }
            Command::Secret(value) => _ = cx.set(player, SECRET, value),
            Command::Owner(owner) => cx.set_owner(player, owner),
            Command::Tell(to, number) => cx.send(to, &number),
            Command::Later(delay, number) => cx.after(delay, player, &number),
            Command::Call(works) => cx.call(player, async move { if works { 1 } else { panic!("as asked") } }, &2),
            Command::SlowCall(mut polls) => {
                let future = std::future::poll_fn(move |_| {
                    polls -= 1;
                    if polls == 0 { Poll::Ready(1) } else { Poll::Pending }
                });
                cx.call(player, future, &2);
            }
            Command::Announce(radius_m, number) => {
                cx.announce(cx.position(player).unwrap(), radius_m, Delivery::Reliable, &Event::Number(number));
            }
            Command::Remember(text) => *cx.state_mut(player).unwrap() = text,
            Command::Recall => cx.event(player, Delivery::Reliable, &Event::Text(cx.state(player).unwrap().clone())),
            Command::Travel(to) => cx.travel(player, to),
            Command::Transfer(transfer) => cx.transfer(player, transfer),
            Command::TransferFor(other, transfer) => cx.transfer(other, transfer),
            Command::Door(name, is_open) => cx.set_door_open(&name, is_open),
            Command::Panic => {
                *cx.state_mut(player).unwrap() = "half done".into();
                panic!("as asked");
            }
            Command::PanicForever => cx.after(Duration::from_secs(4), player, &u32::MAX),
        }
    }

    fn message(&self, cx: &mut Context<Self>, to: EntityId, number: u32) {
        assert!(number != u32::MAX, "as asked, by a timer that was saved");
        if to.is_character() { cx.event(to, Delivery::Reliable, &Event::Number(number)) } else { cx.despawn(to) }
    }

    fn undelivered(&self, cx: &mut Context<Self>, _: EntityId, number: u32) {
        for player in cx.entities(Kind("player")) {
            cx.event(player, Delivery::Reliable, &Event::Undelivered(number));
        }
    }

    fn travel_failed(&self, cx: &mut Context<Self>, player: EntityId, _: &Destination, why: TravelFailure) {
        cx.event(player, Delivery::Reliable, &Event::TravelFailed(why));
    }

    fn settled(&self, cx: &mut Context<Self>, entity: EntityId, _: &Transfer, outcome: Outcome) {
        cx.state_mut(entity).unwrap().push_str(&format!("{outcome:?}"));
        cx.event(entity, Delivery::Reliable, &Event::Settled(outcome));
    }
}
