//! A zone's actor: runs its passes on time, and sends its groups of sessions their work.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use actix::{
    Actor, ActorContext, Addr, ArbiterHandle, AsyncContext, Context, Handler, Message, MessageResult, SpawnHandle,
};
use tickmesh_core::format::order::{Order, PlayerReport};
use tickmesh_core::format::question::{self, Question};
use tickmesh_core::hosting::Input;
use tickmesh_core::hosting::excerpt::{Excerpt, Since};
use tickmesh_core::zone::Zone;
use tickmesh_service::Clock;
use tokio::sync::oneshot;

use crate::busy::BusyTime;
use crate::group::{Answer, GroupConfig, GroupHandle};
use crate::metrics::{PassTimer, Share, ZoneMetrics};
use crate::uplink::Uplink;

/// Messages that wait for one zone. More are dropped and counted.
const MAILBOX: usize = 8_192;
/// A pass that is this late follows a stall of the whole process, so the router first gets a moment to read.
const STALL: Duration = Duration::from_millis(100);
const BREATH: Duration = Duration::from_millis(3);
const CENSUS_INTERVAL: Duration = Duration::from_secs(1);

/// What a zone's actor needs of its server.
pub(crate) struct ZoneConfig {
    /// A thread for each group of sessions, the zone's own first.
    pub(crate) threads: Vec<ArbiterHandle>,
    pub(crate) clock: Clock,
    pub(crate) uplink: Uplink,
    pub(crate) metrics: Arc<ZoneMetrics>,
    pub(crate) share: Share,
}

pub(crate) struct ZoneActor {
    zone: Zone,
    config: ZoneConfig,
    groups: BTreeMap<usize, GroupHandle>,
    alarm: SpawnHandle,
    pass_began_at: Instant,
    census_at: Instant,
    has_rested: bool,
    busy: BusyTime,
    /// Who waits for which round of saving.
    save_waiters: Vec<(u64, oneshot::Sender<usize>)>,
}

/// An input, and when it reached this server.
pub(crate) struct Deliver(pub(crate) Duration, pub(crate) Input);

pub(crate) struct Obey(pub(crate) Arc<Order>);

pub(crate) struct Ask(pub(crate) Arc<Question>);

pub(crate) struct Record(pub(crate) Since);

/// Asks to be told, once all that has changed so far is committed, how many entities could not be saved.
pub(crate) struct AwaitSave(pub(crate) oneshot::Sender<usize>);

/// Comes after every message that was on its way, so that a zone which has moved has passed them on.
pub(crate) struct Halt;

impl Message for Deliver {
    type Result = ();
}

impl Message for Obey {
    type Result = Vec<PlayerReport>;
}

impl Message for Ask {
    type Result = Option<question::Answer>;
}

impl Message for Record {
    type Result = Option<Result<Excerpt, String>>;
}

impl Message for AwaitSave {
    type Result = ();
}

impl Message for Halt {
    type Result = ();
}

impl ZoneActor {
    /// Makes a zone on its thread. actix's own way allows 16 messages until the actor runs, and a zone may take long to
    /// unpack.
    pub(crate) fn start(config: ZoneConfig, make: impl FnOnce() -> Zone + Send + 'static) -> Addr<Self> {
        let (sender, receiver) = actix::dev::channel::channel(MAILBOX);
        config.threads[0].clone().spawn_fn(move || {
            Context::with_receiver(receiver).run(Self {
                zone: make(),
                config,
                groups: BTreeMap::new(),
                alarm: SpawnHandle::default(),
                pass_began_at: Instant::now(),
                census_at: Instant::now(),
                has_rested: false,
                busy: BusyTime::default(),
                save_waiters: Vec::new(),
            });
        });
        Addr::new(sender)
    }

    /// Does what is due, and sets the alarm for what is due next.
    fn advance(&mut self, context: &mut Context<Self>) {
        let now = self.config.clock.now();
        if !self.zone.is_collecting() {
            if now > self.zone.due_at() + STALL && !std::mem::replace(&mut self.has_rested, true) {
                self.alarm = context.run_later(BREATH, Self::advance);
                return;
            }
            self.has_rested = false;
            self.pass_began_at = Instant::now();
            self.zone.begin_pass(now);
        }
        if self.zone.is_collecting() && now >= self.zone.due_at() {
            self.run_pass(now, context);
        }
        self.flush(context);
        let wait = if self.zone.is_gone() { STALL } else { self.zone.due_at().saturating_sub(self.config.clock.now()) };
        self.alarm = context.run_later(wait, Self::advance);
    }

    fn run_pass(&mut self, now: Duration, context: &mut Context<Self>) {
        let collected_at = Instant::now();
        self.zone.simulate(now);
        let timer = PassTimer::start(self.config.metrics.clone(), self.pass_began_at, collected_at);
        // The other threads write their snapshots while this one finishes.
        self.send_work(Some(&timer), context);
        self.zone.finish_pass();
        timer.note_finished();
        self.busy.add_since(collected_at);
        self.zone.add_time(self.busy.take(), self.groups.values().map(GroupHandle::take_busy_time).sum());
        self.config.metrics.count(&self.zone.take_tally());
        if collected_at >= self.census_at {
            self.census_at = collected_at + CENSUS_INTERVAL;
            self.config.metrics.take_census(&mut self.config.share, self.zone.census());
        }
    }

    fn send_work(&mut self, timer: Option<&Arc<PassTimer>>, context: &mut Context<Self>) {
        let ZoneConfig { threads, clock, uplink, metrics, .. } = &self.config;
        for (number, work) in self.zone.take_work() {
            let group = self.groups.entry(number).or_insert_with(|| {
                let zone = context.address().recipient();
                let config = GroupConfig {
                    number,
                    zone,
                    uplink: uplink.branch(),
                    clock: clock.clone(),
                    metrics: metrics.clone(),
                };
                GroupHandle::start(&threads[number], config, &work)
            });
            let timer = timer.filter(|_| work.is_replication()).cloned();
            group.send(work, timer);
        }
    }

    fn flush(&mut self, context: &mut Context<Self>) {
        self.send_work(None, context);
        let saved = self.zone.saved_round();
        for (_, waiter) in self.save_waiters.extract_if(.., |(round, it)| *round <= saved.number || it.is_closed()) {
            _ = waiter.send(saved.unsaved_rows);
        }
        self.config.uplink.send(self.zone.take_events());
    }
}

impl Actor for ZoneActor {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        self.advance(context);
    }
}

impl Handler<Answer> for ZoneActor {
    type Result = ();

    fn handle(&mut self, Answer(group, batch): Answer, context: &mut Context<Self>) {
        let now = self.config.clock.now();
        self.zone.handle_batch(now, group, batch);
        if self.zone.is_collecting() && now >= self.zone.due_at() {
            context.cancel_future(self.alarm);
            self.advance(context);
        } else {
            self.flush(context);
        }
    }
}

impl Handler<Deliver> for ZoneActor {
    type Result = ();

    fn handle(&mut self, Deliver(at, input): Deliver, context: &mut Context<Self>) {
        let start = Instant::now();
        self.zone.handle(at, input);
        self.busy.add_since(start);
        self.flush(context);
    }
}

impl Handler<Obey> for ZoneActor {
    type Result = MessageResult<Obey>;

    fn handle(&mut self, Obey(order): Obey, context: &mut Context<Self>) -> Self::Result {
        let players = self.zone.obey(&order);
        self.flush(context);
        MessageResult(players)
    }
}

impl Handler<Ask> for ZoneActor {
    type Result = Option<question::Answer>;

    fn handle(&mut self, Ask(question): Ask, context: &mut Context<Self>) -> Self::Result {
        let answer = self.zone.answer(&question);
        self.flush(context);
        answer
    }
}

impl Handler<Record> for ZoneActor {
    type Result = Option<Result<Excerpt, String>>;

    fn handle(&mut self, Record(since): Record, _: &mut Context<Self>) -> Self::Result {
        (!self.zone.is_recording_unready()).then(|| self.zone.excerpt(since))
    }
}

impl Handler<AwaitSave> for ZoneActor {
    type Result = ();

    fn handle(&mut self, AwaitSave(waiter): AwaitSave, _: &mut Context<Self>) {
        match self.zone.save() {
            Some(round) => self.save_waiters.push((round, waiter)),
            None => _ = waiter.send(0),
        }
    }
}

impl Handler<Halt> for ZoneActor {
    type Result = ();

    fn handle(&mut self, Halt: Halt, context: &mut Context<Self>) {
        self.config.metrics.count(&self.zone.take_tally());
        context.stop();
    }
}
