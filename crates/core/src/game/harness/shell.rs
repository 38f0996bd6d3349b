//! Stands in for the server around a harness's zone: its sessions, its database and its shared actors.

use std::task::{self, Poll, Waker};

use bytes::Bytes;
use tickmesh_wire::input::VIEW_STEPS;
use tickmesh_wire::{Capabilities, Delivery, EntityId, InputNumber, Short, Tick};

use super::Harness;
use crate::actors;
use crate::format::mesh::ZoneMessage;
use crate::format::storage::Fence;
use crate::frame::{Move, Sight, Step};
use crate::hosting::{self, Event};
use crate::replay::Replay;
use crate::session::{Batch, Mail, Order, Outlook, Task};
use crate::simulation::rules::Game;

/// Of requests that actors make of the database, in one tick.
const MAX_ROUNDS: u32 = 256;

impl<G: Game> Harness<G> {
    /// The players claim to see the moment so many ticks from the present.
    pub(super) fn run_tick(&mut self, view_ticks: i64) {
        self.end_replay();
        self.now = self.zone.due_at();
        self.zone.begin_pass(self.now);
        for (group, work) in self.zone.take_work() {
            self.overhear(work.orders);
            if let Task::Collect(ticks) = work.task {
                let batch = self.batch(ticks.last, ticks.last + view_ticks);
                self.zone.handle_batch(self.now, group, batch);
            }
        }
        self.zone.simulate(self.now);
        self.zone.finish_pass();
        self.actors.handle_time(self.now);
        self.serve();
        for mut call in std::mem::take(&mut self.calls) {
            match call.future.as_mut().poll(&mut task::Context::from_waker(Waker::noop())) {
                Poll::Ready(message) => self.deliver(call.caller.answer(Some(message))),
                Poll::Pending => self.calls.push(call),
            }
        }
    }

    /// Gives the zone what a replay has come to.
    pub(super) fn end_replay(&mut self) {
        let Some(simulation) = self.replay.take().map(Replay::into_simulation) else { return };
        for (id, player) in simulation.players().iter() {
            self.store.restore_character(id, player.account(), player.name());
            self.sessions.insert(id, player.session());
        }
        self.now = simulation.site().rate().time_of(simulation.tick());
        self.published = Some(simulation.site().loaded());
        self.zone.replace_simulation(simulation);
    }

    fn batch(&mut self, tick: Tick, view: Tick) -> Batch {
        let (mut batch, world) = (Batch::default(), self.zone.world());
        for (id, player) in self.zone.simulation_mut().players().iter() {
            let mut input = self.inputs.get(&id).copied().unwrap_or_default();
            input.view = Short((view.0 * VIEW_STEPS as u64) as u16);
            input.world = Some(world.tag());
            let step = Step::Input(InputNumber(tick.0), input);
            let sight = Sight { sent_tick: tick - 1, ..Sight::default() };
            batch.inputs.moves.push(Move { player: id, tick, snap: player.snap().number, step, sight });
        }
        batch
    }

    pub(super) fn overhear(&mut self, orders: Vec<(EntityId, Order)>) {
        for (player, order) in orders {
            let (delivery, json) = match order {
                Order::Mail(Mail::Event(delivery, json)) => (delivery, json),
                Order::Mail(Mail::Line(json)) => (Delivery::Reliable, json),
                _ => continue,
            };
            if let Some(strictness) = &self.strictness {
                strictness.check_event(delivery, &json);
            }
            self.events.push((player, json));
        }
    }

    fn overhear_clamour(&mut self, outlook: &Outlook) {
        for glance in outlook.frame.glances().iter().filter(|glance| glance.identity.id.is_character()) {
            let event =
                |json: &Bytes| (glance.identity.id, Order::Mail(Mail::Event(Delivery::Unreliable, json.clone())));
            self.overhear(outlook.clamour.heard_at(glance.position, Capabilities::CROWDS).map(event).collect());
        }
    }

    pub(super) fn deliver(&mut self, message: ZoneMessage) {
        self.end_replay();
        self.zone.handle(self.now, hosting::Input::Message(message));
        self.serve();
    }

    /// Actors that keep each other busy go on in the next tick.
    fn serve(&mut self) {
        for _ in 0..MAX_ROUNDS {
            if !self.serve_once() {
                break;
            }
        }
    }

    /// Returns whether the actors had anything to do.
    fn serve_once(&mut self) -> bool {
        for (_, work) in self.zone.take_work() {
            self.overhear(work.orders);
            if let Task::Replicate { outlook, .. } = work.task {
                self.overhear_clamour(&outlook);
            }
        }
        for event in self.zone.take_events() {
            match event {
                Event::Store(id, request) => {
                    let generation = self.zone.epoch().generation;
                    let reply = Some(Box::new(self.store.execute(Fence { zone: self.zone.id(), generation }, request)));
                    self.deliver(ZoneMessage::Stored { generation, id, reply });
                }
                Event::Call(call) => self.calls.push(call),
                Event::Wake(actors) => self.actors.handle_wake(self.now, actors),
                Event::Warn(text) if self.strictness.is_some() => panic!("the zone warns: {text}"),
                Event::Panicked(text) => panic!("the rules panicked: {text}"),
                _ => {}
            }
        }
        let outputs = self.actors.take_outputs();
        let is_busy = !outputs.is_empty();
        for output in outputs {
            match output {
                actors::Output::Store(id, request) => {
                    self.actors.handle_reply(self.now, id, Some(self.store.execute_for_actors(request)));
                }
                actors::Output::Wake(actors) => self.actors.handle_wake(self.now, actors),
                actors::Output::News(news) => self.zone.handle(self.now, hosting::Input::News(news)),
                actors::Output::Warn(text) => assert!(self.strictness.is_none(), "{text}"),
            }
        }
        is_busy
    }
}
