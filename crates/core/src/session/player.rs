//! One player's session: all that lies between its client's packets and the simulation.

use std::time::Duration;

use bytes::Bytes;
use glam::{Vec2, Vec3Swizzles};
use tickmesh_wire::bits::BitReader;
use tickmesh_wire::crowd::{FAR_LAG, MIDDLE_PERIOD};
use tickmesh_wire::input::InputHistory;
use tickmesh_wire::message::{Message, ToClient, ToServer, Welcome};
use tickmesh_wire::notice::{Goodbye, Reason};
use tickmesh_wire::snapshot::{Basis, Mode};
use tickmesh_wire::{
    Capabilities, Connection, Delivery, DropReason, EntityId, Envelope, RateLimit, SendError, Tick, TickRate,
};

use super::aims::Aims;
use super::briefing::Briefing;
use super::far::Subscriptions;
use super::jitter::{Collect, JitterBuffer, Progress};
use super::meter::{LinkReport, Meter};
use super::snapshots::Recipient;
use super::spares::Spares;
use super::view::View;
use super::work::{Ending, Mail, Outlook, Packet, Relief, Task};
use super::workspace::Workspace;
use crate::format::player::{AvatarImage, InputsImage, Link, PlayerImage, SentSnapshot};
use crate::format::ticket::{SessionId, Ticket};
use crate::frame::{Aiming, Move, Sight, Step, Ticks};
use crate::panics::catch_panic;
use crate::tally::Count;

/// With more reliable bytes than this waiting for a client, it is spared the lines of topics.
const MAX_BACKLOG_FOR_LINES: usize = 16 << 10;
/// Half a second of the fastest honest client. More between two passes are not acknowledged.
const MAX_PACKETS_PER_PASS: u32 = 128;
/// How often the work that need not be done every tick is done.
const CHORE_INTERVAL: Duration = Duration::from_millis(250);
/// A client that is silent for this long has been dropped by its gateway, or has lost that gateway.
const SILENCE: Duration = Duration::from_secs(16);
/// A pilot who is silent for this long has disconnected, as far as its ship is concerned.
const PILOT_SILENCE: Duration = Duration::from_secs(3);
/// A login whose client is never heard has been given up, and gets no grace period.
const FIRST_WORD: Duration = Duration::from_secs(8);
/// An entity that has had a slot for this many packets is no longer drawn as late as the far tier.
const SETTLED_PACKETS: i64 = 240;
/// How far from its true way an entity is drawn between two updates of the middle tier.
const AIM_TOLERANCE_M: f32 = 0.33;

/// A player's jitter buffer and input history, its acks and channels, and its view with the baselines.
pub struct Session {
    id: EntityId,
    login: SessionId,
    link: Link,
    presence: Presence,
    connection: Connection<SentSnapshot>,
    /// The receipt of the welcome, without which the client can read no snapshot.
    welcome: u64,
    briefing: Briefing,
    buffer: JitterBuffer,
    /// Where the buffer stood after the last batch, and after the one before it.
    progress: [Option<Progress>; 2],
    character: Character,
    view: View,
    /// While it has a far tier.
    far: Option<Box<Subscriptions>>,
    aims: Aims,
    /// The tick of the newest snapshot sent.
    sent_tick: Tick,
    packets_in_pass: u32,
    commands: RateLimit,
    spares: Spares,
    meter: Meter,
    chores_at: Duration,
    /// Set once it cannot go on.
    pending_goodbye: Option<Goodbye>,
}

struct Presence {
    is_attached: bool,
    heard_at: Duration,
    was_heard: bool,
}

/// The player's character, as the last frame had it.
struct Character {
    place: u32,
    snap: u8,
    is_flying: bool,
    position: Vec2,
}

impl Session {
    /// Starts a stream with a welcome. `snap` is the number of the character's last.
    pub(crate) fn new(
        now: Duration,
        login: SessionId,
        link: Link,
        stream: u8,
        snap: u8,
        welcome: Welcome,
    ) -> Box<Self> {
        let mut session = Box::new(Self {
            id: welcome.you,
            login,
            link,
            presence: Presence { is_attached: true, heard_at: now, was_heard: false },
            connection: Connection::new(now, stream),
            welcome: 0,
            briefing: Briefing::default(),
            buffer: JitterBuffer::new(welcome.rate, welcome.tick + 1),
            progress: [None; 2],
            character: Character { place: 0, snap, is_flying: false, position: Vec2::ZERO },
            view: View::default(),
            far: None,
            aims: Aims::default(),
            sent_tick: Tick(0),
            packets_in_pass: 0,
            commands: RateLimit::default(),
            spares: Spares::default(),
            meter: Meter::default(),
            chores_at: now,
            pending_goodbye: None,
        });
        session.welcome = session.tell(now, ToClient::Welcome(welcome));
        session
    }

    /// Its client was playing before, so it has the grace period from the start, and its welcome is not paced.
    pub(crate) fn note_recovered(&mut self) {
        self.connection.allow_burst();
        self.presence.was_heard = true;
    }

    /// Goes on with a session from another zone or server.
    pub(crate) fn from_image(id: EntityId, image: PlayerImage, rate: TickRate, next_tick: Tick) -> Box<Self> {
        let is_flying = matches!(image.avatar.mode, Mode::Flying(..));
        Box::new(Self {
            id,
            login: image.session,
            link: image.link,
            presence: Presence { is_attached: image.is_attached, heard_at: image.heard_at, was_heard: image.was_heard },
            connection: image.connection,
            welcome: image.welcome,
            briefing: Briefing::new(image.catalog, image.offers),
            buffer: image.inputs.map_or_else(|| JitterBuffer::new(rate, next_tick), |it| it.buffer.into()),
            progress: [None; 2],
            character: Character { place: 0, snap: image.avatar.snap, is_flying, position: Vec2::ZERO },
            view: image.view.into(),
            far: None,
            aims: Aims::default(),
            sent_tick: image.sent_tick,
            packets_in_pass: 0,
            commands: image.commands,
            spares: image.spares.into(),
            meter: Meter::new(image.counted, image.corrections, image.window),
            chores_at: Duration::ZERO,
            pending_goodbye: None,
        })
    }

    pub(super) fn into_image(self, mut avatar: AvatarImage, replaced: Vec<SessionId>) -> PlayerImage {
        avatar.pending_goodbye = avatar.pending_goodbye.or(self.pending_goodbye);
        let inputs = InputsImage {
            id: self.id,
            session: self.login,
            stream: self.connection.stream(),
            buffer: self.buffer.into(),
            envelopes: Vec::new(),
        };
        PlayerImage {
            avatar,
            session: self.login,
            replaced,
            link: self.link,
            is_attached: self.presence.is_attached,
            heard_at: self.presence.heard_at,
            was_heard: self.presence.was_heard,
            connection: self.connection,
            welcome: self.welcome,
            catalog: self.briefing.catalog(),
            offers: self.briefing.offers(),
            view: self.view.into(),
            sent_tick: self.sent_tick,
            spares: self.spares.into(),
            commands: self.commands,
            counted: self.meter.counted(),
            corrections: self.meter.corrections(),
            window: self.meter.into_window(),
            inputs: Some(inputs),
        }
    }

    pub(crate) fn id(&self) -> EntityId {
        self.id
    }

    pub(super) fn link(&self) -> Link {
        self.link
    }

    /// Notes that every frame from now on has all the inputs that it has given.
    pub(super) fn note_stepped(&mut self) {
        self.progress[1] = self.progress[0];
    }

    /// Takes something that the zone has for it.
    pub fn handle_mail(&mut self, mail: Mail, workspace: &mut Workspace) {
        guard(workspace, |workspace| match mail {
            Mail::Packet(packet) => {
                if let Err(reason) = self.handle_packet(&packet, workspace) {
                    workspace.outbox.count_drop(reason);
                }
            }
            Mail::Event(delivery, json) => self.send_event(delivery, json, workspace),
            Mail::Line(_) if self.connection.reliable_backlog_bytes() > MAX_BACKLOG_FOR_LINES => {
                workspace.outbox.count(Count::UnsentEvents, 1);
            }
            Mail::Line(json) => _ = self.send(workspace.now, Delivery::Reliable, &Message::Game(json)),
            Mail::Tell(message) => _ = self.tell(workspace.now, *message),
            Mail::Attach(link) => {
                // A gateway passes on no packet until the zone has spoken, which that does not after a long silence.
                if link != self.link && self.presence.was_heard {
                    self.presence.heard_at = workspace.now;
                }
                self.link = link;
                self.presence.is_attached = true;
            }
            Mail::Detach => {
                self.presence.is_attached = false;
                if !self.presence.was_heard {
                    self.pending_goodbye.get_or_insert(Reason::Left.into());
                }
            }
        });
    }

    /// Does its share of the work at hand.
    pub fn take_turn(&mut self, workspace: &mut Workspace) {
        // Set aside meanwhile, so that the frame in it can be read while the rest is written.
        let task = std::mem::take(&mut workspace.task);
        guard(workspace, |workspace| match &task {
            Task::Nothing => {}
            Task::Collect(ticks) => self.collect(*ticks, workspace),
            Task::Replicate { outlook, has_last_batch } => self.replicate(outlook, *has_last_batch, workspace),
        });
        workspace.task = task;
    }

    /// Takes its last turn in a group.
    pub fn end(mut self: Box<Self>, ending: Ending, workspace: &mut Workspace) {
        match ending {
            Ending::Stop(goodbye) => {
                self.meter.count(self.connection.stats(), &mut workspace.outbox);
                if goodbye.is_some() {
                    workspace.outbox.hang_up(self.link, goodbye);
                }
            }
            Ending::Recall => {
                self.take_turn(workspace);
                workspace.batch.recalled.push(self);
            }
        }
    }

    /// Queues a message. A client that lets its reliable channel fill up has missed something, and must go.
    fn send(&mut self, now: Duration, delivery: Delivery, message: &Message<ToClient>) -> Result<u64, SendError> {
        let sent = self.connection.send(now, delivery, message.encode());
        if sent == Err(SendError::Full) {
            self.pending_goodbye.get_or_insert(Reason::TooSlow.into());
        }
        sent
    }

    fn send_event(&mut self, delivery: Delivery, json: Bytes, workspace: &mut Workspace) {
        if let Err(error @ SendError::TooLarge(_)) = self.send(workspace.now, delivery, &Message::Game(json)) {
            workspace.outbox.warn(format!("an event was not sent: {error}"));
        }
    }

    fn tell(&mut self, now: Duration, message: ToClient) -> u64 {
        self.send(now, Delivery::Reliable, &Message::System(message)).unwrap_or(u64::MAX)
    }

    fn handle_packet(&mut self, packet: &Packet, workspace: &mut Workspace) -> Result<(), DropReason> {
        let reader = &mut BitReader::new(&packet.payload);
        let envelope = Envelope::read(reader)?;
        let history = reader.optional(InputHistory::read)?;
        if packet.session != self.login || envelope.stream != self.connection.stream() {
            return Err(DropReason::Stale);
        }
        if let Some(history) = history {
            self.buffer.handle_inputs(packet.at, &history);
            if self.view.has_tiers() || self.far.is_some() {
                self.aims.handle_inputs(&history);
            }
        }
        if self.packets_in_pass >= MAX_PACKETS_PER_PASS {
            return Err(DropReason::QueueFull);
        }
        self.packets_in_pass += 1;
        if self.pending_goodbye.is_some() {
            return Ok(());
        }
        let handled = self.connection.handle_packet(packet.at, envelope, |number, sent| {
            if let Some(far) = &mut self.far {
                far.handle_acked(&sent);
            }
            self.view.handle_acked(number, sent);
        });
        if matches!(handled, Err(DropReason::ChannelOverflow)) {
            self.pending_goodbye = Some(Goodbye::from(Reason::Violation).detail("it overfilled a channel"));
        }
        let messages = handled?;
        self.presence.heard_at = packet.at;
        self.presence.was_heard = true;
        for message in messages {
            if let Err(reason) = self.handle_message(message, workspace) {
                workspace.outbox.count_drop(reason);
            }
        }
        Ok(())
    }

    fn handle_message(&mut self, bytes: Bytes, workspace: &mut Workspace) -> Result<(), DropReason> {
        match Message::decode(bytes)? {
            Message::Game(json) => {
                let per_s = workspace.terms.commands_per_second;
                if json.len() > workspace.terms.max_command_bytes {
                    return Err(DropReason::CommandTooLarge);
                } else if !self.commands.allow(workspace.now, per_s, 2 * per_s) {
                    return Err(DropReason::CommandTooOften);
                }
                workspace.batch.inputs.commands.push((self.id, json));
            }
            Message::System(ToServer::Spent(number)) => self.spares.forget(number),
            Message::System(ToServer::HasWorld(world)) => workspace.batch.inputs.downloads.push((self.id, world)),
            Message::System(ToServer::Corrections { count, total_mm }) => {
                self.meter.add_corrections(count.into());
                workspace.outbox.count(Count::Corrections, count.into());
                workspace.outbox.count(Count::CorrectionMillimeters, total_mm.into());
            }
        }
        Ok(())
    }

    /// Adds the steps that are due to the batch.
    fn collect(&mut self, ticks: Ticks, workspace: &mut Workspace) {
        let Character { snap, is_flying, .. } = self.character;
        let request = Collect { ticks, snap, is_flying, fixed_depth: workspace.terms.directory.settings.buffer_ticks };
        let moves = &mut workspace.batch.inputs.moves;
        let first = moves.len();
        let player = self.id;
        let progress = self
            .buffer
            .collect(&request, |tick, step| moves.push(Move { player, tick, snap, step, sight: Sight::default() }));
        let round_trip_ticks = workspace.terms.world.rate.fractional(self.connection.stats().round_trip);
        let round_trip_ticks = (round_trip_ticks as f32 * Sight::LAG_STEPS).ceil() / Sight::LAG_STEPS;
        let lag_ticks = round_trip_ticks + f32::from(progress.waiting);
        for one in &mut moves[first..] {
            one.sight = Sight { sent_tick: self.sent_tick, lag_ticks, banked_ticks: progress.banked };
            if let Step::Input(number, _) = one.step
                && let Some(aim) = self.aims.take(number.short())
            {
                let is_settled = self.view.has_had(aim.entity, self.connection.next_number() - SETTLED_PACKETS);
                let lag = if is_settled { 2 * MIDDLE_PERIOD } else { FAR_LAG + MIDDLE_PERIOD };
                let max_lag_ticks = workspace.terms.world.rate.fractional(lag) as f32;
                let far_m = self.far.as_ref().filter(|_| !is_settled).map_or(0.0, |far| far.tolerance_m());
                let aiming = Aiming { aim, max_lag_ticks, tolerance_m: AIM_TOLERANCE_M + far_m };
                workspace.batch.inputs.aims.push((player, number, aiming));
            }
        }
        if self.far.is_some() {
            workspace.batch.far_viewers.push(self.character.position);
        }
        workspace.outbox.count(Count::StarvedTicks, progress.starved.into());
        workspace.outbox.count(Count::RecoveredInputs, progress.recovered.into());
        self.progress = [Some(progress), self.progress[0]];
        self.packets_in_pass = 0;
        if workspace.now >= self.chores_at {
            self.do_chores(workspace);
        }
        if let Some(goodbye) = &self.pending_goodbye {
            workspace.batch.goodbyes.push((self.id, goodbye.clone()));
        }
    }

    fn do_chores(&mut self, workspace: &mut Workspace) {
        let now = workspace.now;
        self.chores_at = now + CHORE_INTERVAL;
        let Presence { is_attached, heard_at, was_heard } = self.presence;
        let silence = now.saturating_sub(heard_at);
        let patience = if was_heard { workspace.terms.directory.settings.grace } else { FIRST_WORD };
        if silence > patience {
            self.pending_goodbye.get_or_insert(Reason::TimedOut.into());
        } else if self.character.is_flying && (silence > PILOT_SILENCE || !is_attached) {
            workspace.batch.inputs.silent_pilots.push(self.id);
        }
        if is_attached && self.connection.is_delivered(self.welcome) {
            let ticket = Ticket { character: self.id, session: self.login, resume: true, zone: workspace.terms.zone };
            for message in self.spares.renew(now, ticket, self.link.gateway, &workspace.terms, &mut workspace.secrets) {
                self.tell(now, message);
            }
        }
        self.meter.count(self.connection.stats(), &mut workspace.outbox);
        self.meter.sample(now, self.connection.stats(), self.buffer.starved_ticks());
        workspace.batch.reports.push((self.id, self.report(now)));
    }

    pub(super) fn report(&self, now: Duration) -> LinkReport {
        let (budget_bytes_s, used_bytes_s) = self.connection.rates_bytes_s();
        let totals = self.meter.totals(self.connection.stats(), self.buffer.starved_ticks());
        LinkReport {
            silence: now.saturating_sub(self.presence.heard_at),
            totals,
            recent: self.meter.growth(totals),
            buffer_ticks: self.progress[0].map_or(0, |progress| progress.pacing.depth),
            budget_bytes_s,
            used_bytes_s,
            visible: self.view.len().saturating_sub(1) as u32,
        }
    }

    /// A snapshot must name the input that the frame's state follows from, so a session that has had none in a frame
    /// yet sends nothing.
    fn replicate(&mut self, outlook: &Outlook, has_last_batch: bool, workspace: &mut Workspace) {
        let frame = &*outlook.frame;
        let Some(progress) = self.progress[usize::from(!has_last_batch)] else { return };
        let Some(place) = frame.find(self.id, self.character.place) else { return };
        let Some(own) = frame.own_state(place) else { return };
        let (position, is_flying) = (own.motion.position_m().as_vec3(), matches!(own.mode, Mode::Flying(..)));
        self.character = Character { place, snap: own.snap.number, is_flying, position: position.xz() };
        if !self.presence.is_attached || workspace.now >= self.presence.heard_at + SILENCE {
            self.view.refresh_soon();
            self.far = None;
            return;
        }
        // Half of the players have their turn at each tick.
        let turn = |tick: Tick| (tick.0 + self.id.0 % 2) / 2;
        if workspace.terms.relief >= Relief::SnapshotRate && turn(frame.tick()) == turn(self.sent_tick) {
            return;
        }
        for json in outlook.clamour.heard_at(position, own.capabilities) {
            self.send_event(Delivery::Unreliable, json.clone(), workspace);
        }
        while own.capabilities.contains(Capabilities::ABILITIES)
            && let Some(message) = self.briefing.poll(&workspace.terms, frame, own)
        {
            let receipt = self.tell(workspace.now, message);
            // A client that has something to predict with them gets no snapshot before these either.
            let is_needed = own.status.is_some() || own.new_world.is_some() || workspace.terms.has_platforms;
            if is_needed && !self.connection.is_delivered(self.welcome) {
                self.welcome = receipt;
            }
        }
        let basis = match progress.stepped.filter(|_| progress.snap == own.snap.number) {
            Some(number) => {
                Basis::Input { number: number.short(), waiting: progress.waiting, drifted: progress.drifted }
            }
            None => Basis::Snap { cause: own.snap.cause, mode: own.mode, map: workspace.terms.map },
        };
        let recipient = Recipient {
            link: self.link,
            own,
            place,
            basis,
            pacing: progress.pacing,
            is_welcomed: self.connection.is_delivered(self.welcome),
            connection: &mut self.connection,
            view: &mut self.view,
            far: &mut self.far,
        };
        if workspace.snapshots.write(workspace.now, recipient, frame, outlook.editions.as_deref(), &workspace.terms) {
            self.sent_tick = frame.tick();
            workspace.outbox.count(Count::TruncatedSnapshots, self.view.is_backlogged().into());
        }
    }
}

/// A session's panic stops its zone, and not the thread that it shares with other zones.
fn guard(workspace: &mut Workspace, work: impl FnOnce(&mut Workspace)) {
    if let Err(text) = catch_panic(|| work(workspace)) {
        workspace.batch.panic = Some(text);
    }
}
