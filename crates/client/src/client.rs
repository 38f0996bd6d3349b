//! The client without sockets or a clock: datagrams and frames in, datagrams and events out.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tickmesh_wire::ability::AbilityMove;
use tickmesh_wire::bits::BitReader;
use tickmesh_wire::message::{Message, ToClient, ToServer};
use tickmesh_wire::netcode::{ConnectToken, InvalidToken, WebAddress};
use tickmesh_wire::notice::{Goodbye, Notice, Reason, Versions};
use tickmesh_wire::worlds::WorldNumber;
use tickmesh_wire::{Connection, Delivery, DropReason, Envelope, PROTOCOL_VERSION, SendError, ZoneId};
use tickmesh_world::World;

use crate::changes::Changes;
use crate::event_queue::EventQueue;
use crate::paths::{PathId, Paths, Transmit};
use crate::play::{Arrival, Play, Surprise};
use crate::reporter::Reporter;
use crate::uplink::{self, Uplink};
use crate::worlds::{Download, WantedPack, Worlds};
use crate::{Config, Controls, Event, Stats};

/// What the application has last been told of the world.
struct Told {
    world: Option<Arc<World>>,
    number: WorldNumber,
    is_waiting: bool,
}

/// A player's connection to a world. `now` is any monotonic clock.
pub struct Client {
    pub(crate) config: Config,
    pub(crate) play: Option<Play>,
    pub(crate) zone: Option<ZoneId>,
    worlds: Worlds,
    paths: Paths,
    connection: Option<Connection<()>>,
    goodbye: Option<Goodbye>,
    events: EventQueue,
    changes: Changes,
    told: Told,
    stats: Stats,
    now: Duration,
    joined_at: Option<Duration>,
    heard_at: Duration,
    snapshot_at: Duration,
    uplink: Uplink,
    reporter: Reporter,
}

impl Client {
    /// Starts connecting with a token from the studio's backend.
    pub fn new(now: Duration, config: Config, token: &[u8]) -> Result<Self, InvalidToken> {
        let world = config.has_world.then(|| config.world.clone());
        let mut client = Self {
            told: Told { world: world.clone(), number: WorldNumber::UNPUBLISHED, is_waiting: false },
            worlds: Worlds::new(now, world),
            config,
            play: None,
            zone: None,
            paths: Paths::default(),
            connection: None,
            goodbye: None,
            events: EventQueue::default(),
            changes: Changes::default(),
            stats: Stats::default(),
            now,
            joined_at: None,
            heard_at: now,
            snapshot_at: now,
            uplink: Uplink::new(now),
            reporter: Reporter::default(),
        };
        client.offer_token(token).map(|()| client)
    }

    /// Answers [`Event::NeedToken`]. A token is left unused while an earlier one's login is still under way.
    pub fn offer_token(&mut self, token: &[u8]) -> Result<(), InvalidToken> {
        let token = ConnectToken::parse(token)?;
        // Two logins could reach their zone in either order, and the one that the client had given up would win.
        if self.goodbye.is_none() && !self.paths.is_logging_in(self.now) {
            self.paths.open(self.now, token, None);
        }
        Ok(())
    }

    /// Takes a datagram that came to a path's socket. It is decrypted in place.
    pub fn handle_datagram(&mut self, now: Duration, path: PathId, datagram: &mut [u8]) {
        self.now = now;
        self.stats.bytes_down += if self.joined_at.is_some() { datagram.len() as u64 } else { 0 };
        self.stats.max_datagram_bytes = self.stats.max_datagram_bytes.max(datagram.len());
        let handled = self.paths.open_datagram(now, path, datagram).and_then(|payload| match payload {
            Some(payload) if Notice::is_notice(payload) => {
                Notice::decode(payload).map(|notice| self.handle_notice(path, notice))
            }
            Some(payload) => self.handle_packet(path, payload),
            None => Ok(()),
        });
        self.stats.dropped += u64::from(handled.is_err());
    }

    fn handle_notice(&mut self, path: PathId, notice: Notice) {
        match notice {
            Notice::Goodbye(goodbye) => {
                let ends_only_this_path = match goodbye.reason {
                    Reason::Replaced | Reason::SessionEnded => self.paths.has_other_login(path),
                    Reason::Unavailable | Reason::ShuttingDown => {
                        self.connection.is_some() && !self.paths.is_active(path)
                    }
                    _ => false,
                };
                if ends_only_this_path { self.paths.close(Some(path)) } else { self.end(goodbye) }
            }
            Notice::Move(gateway) if self.paths.is_active(path) => self.paths.note_draining(gateway),
            Notice::Move(_) | Notice::Greeting(_) | Notice::Hello(_) => {}
        }
    }

    fn handle_packet(&mut self, path: PathId, payload: &[u8]) -> Result<(), DropReason> {
        let reader = &mut BitReader::new(payload);
        let (envelope, has_snapshot) = (Envelope::read(reader)?, reader.flag()?);
        let mut is_new_stream =
            self.connection.as_ref().is_none_or(|old| envelope.stream.wrapping_sub(old.stream()) as i8 > 0);
        if !self.paths.is_active(path) {
            is_new_stream |= self.paths.activate(path);
            self.uplink.forget_unacked();
            if self.joined_at.is_some() {
                self.stats.resumes += 1;
                if !is_new_stream {
                    self.push(Event::Resumed);
                }
            }
        }
        if is_new_stream {
            self.restart(envelope.stream);
        }
        let Some(connection) = &mut self.connection else { return Ok(()) };
        let ((packet, _), mut surprise) = (connection.check(&envelope)?, None);
        if has_snapshot {
            let arrival = Arrival { now: self.now, round_trip: connection.stats().round_trip, packet };
            let play = self.play.as_mut().ok_or(DropReason::Malformed)?;
            surprise = play.handle_snapshot(arrival, &self.config, &mut self.worlds, reader, &mut self.stats)?;
            let gap = self.now.saturating_sub(std::mem::replace(&mut self.snapshot_at, self.now));
            self.stats.max_snapshot_gap =
                self.stats.max_snapshot_gap.max(self.joined_at.map_or(Duration::ZERO, |_| gap));
        } else if let Some(play) = &mut self.play {
            play.handle_pages(self.now, packet, &self.config, reader)?;
        }
        self.heard_at = self.now;
        let messages = connection.handle_packet(self.now, envelope, |_, ()| self.uplink.forget_unacked());
        self.note_world();
        surprise.into_iter().for_each(|surprise| self.handle_surprise(surprise));
        let messages =
            messages.inspect_err(|_| self.end(Goodbye::from(Reason::Violation).detail("it overfilled a channel")))?;
        messages
            .into_iter()
            .filter_map(|bytes| Message::decode(bytes).ok())
            .for_each(|message| self.handle_message(message));
        Ok(())
    }

    fn note_world(&mut self) {
        let (world, is_waiting) = (self.worlds.current(), self.is_waiting_for_world());
        let is_new = world.map(Arc::as_ptr) != self.told.world.as_ref().map(Arc::as_ptr);
        let was_waiting = std::mem::replace(&mut self.told.is_waiting, is_waiting);
        if std::mem::replace(&mut self.told.number, self.worlds.number()) != self.worlds.number() {
            self.stats.world_changes += u64::from(self.joined_at.is_some());
        }
        if is_new || was_waiting && !is_waiting && self.play.is_some() {
            self.told.world = world.cloned();
            self.push(Event::WorldChanged);
        }
        if is_waiting && !was_waiting {
            self.push(Event::WaitingForWorld);
        }
    }

    /// The world that the player is in, or is to join with. A client that began with none has none until it has
    /// downloaded the server's.
    pub fn world(&self) -> Option<&Arc<World>> {
        self.worlds.current()
    }

    /// Whether the player stands still until a download has ended.
    pub fn is_waiting_for_world(&self) -> bool {
        self.play.as_ref().is_some_and(Play::is_waiting)
    }

    /// How far the download of a world has come, while there is one. Play goes on during most.
    pub fn download(&self) -> Option<Download> {
        self.worlds.download().filter(|_| self.goodbye.is_none())
    }

    /// The pack to fetch next, for an engine that has no [`crate::UdpClient`]. Answer with [`Self::offer_world`].
    pub fn wanted_pack(&self) -> Option<WantedPack<'_>> {
        self.worlds.wanted().filter(|_| self.goodbye.is_none())
    }

    /// Says how far that has come. A client that waits for a download which has got no further for
    /// [`Config::patience`] gives up, with the problem.
    pub fn report_download(&mut self, received_bytes: u64, problem: Option<String>) {
        self.worlds.note_download(self.now, received_bytes, problem);
    }

    /// Takes a world that was read from a pack. Returns false if the server has offered no pack with those bytes.
    pub fn offer_world(&mut self, world: impl Into<Arc<World>>) -> bool {
        let is_taken = self.worlds.add(world.into());
        if let Some((play, world)) = self.play.as_mut().zip(self.worlds.current()) {
            play.stage.set_world(world.clone());
        }
        self.note_world();
        is_taken
    }

    fn restart(&mut self, stream: u8) {
        if self.joined_at.is_some() {
            self.push(Event::Restarted);
        }
        self.connection = Some(Connection::new(self.now, stream));
        self.play = None;
        self.reporter.note_new_stream();
        self.note_changes();
        self.uplink.forget_unacked();
        self.paths.revoke(None);
        self.paths.spent.clear();
    }

    fn handle_surprise(&mut self, surprise: Surprise) {
        match surprise {
            _ if self.goodbye.is_some() => {}
            Surprise::Snapped(_) if self.joined_at.is_none() => {
                self.joined_at = Some(self.now);
                self.events.push(Event::Joined);
            }
            Surprise::Snapped(cause) => {
                self.stats.snaps += 1;
                self.push(Event::Snapped(cause));
            }
            Surprise::Corrected(correction) => {
                self.stats.corrections += 1;
                self.reporter.note_correction(&correction);
                self.push(Event::Corrected(correction));
            }
        }
    }

    fn handle_message(&mut self, message: Message<ToClient>) {
        match message {
            Message::Game(json) => self.push(Event::Game(json.into())),
            Message::System(ToClient::Welcome(welcome)) => match welcome.tuning.check() {
                Ok(()) => {
                    let world = self.worlds.current().unwrap_or(&self.config.world);
                    self.play.get_or_insert_with(|| Play::new(self.now, world.clone(), welcome));
                }
                Err((_, problem)) => self.end(Goodbye::from(Reason::Violation).detail(&problem)),
            },
            Message::System(ToClient::Zone(zone)) => {
                let before = self.zone.replace(zone);
                self.stats.handoffs += u64::from(before.is_some_and(|before| before != zone));
                if before != Some(zone) {
                    self.push(Event::Zone(zone));
                }
            }
            Message::System(ToClient::Spare(spare)) => self.paths.add_spare(spare),
            Message::System(ToClient::Revoke(number)) => self.paths.revoke(Some(number)),
            Message::System(ToClient::Broadcast(text)) => self.push(Event::Broadcast(text)),
            Message::System(ToClient::Catalog(catalog)) => match (catalog.check(), &mut self.play) {
                (Ok(()), Some(play)) => play.catalog = catalog,
                (Ok(()), None) => {}
                (Err(problem), _) => self.end(Goodbye::from(Reason::Violation).detail(&problem)),
            },
            Message::System(ToClient::Worlds(offers)) => {
                match offers.offers.iter().try_for_each(|it| it.tuning.check()) {
                    Ok(()) => self.worlds.handle_offers(offers),
                    Err((_, problem)) => self.end(Goodbye::from(Reason::Violation).detail(&problem)),
                }
            }
            Message::System(ToClient::Courses { map, is_whole, courses }) => {
                if let Some(play) = &mut self.play {
                    play.stage.handle_courses(map, is_whole, courses);
                }
            }
        }
    }

    /// Runs one frame: the ticks that are due, and the packet that carries them. Hand in waiting datagrams first.
    pub fn update(&mut self, now: Duration, controls: &Controls) {
        let pause = now.saturating_sub(std::mem::replace(&mut self.now, now).min(self.uplink.sent_at()));
        if self.goodbye.is_some() {
            return;
        }
        let playing = self.play.as_mut().filter(|play| play.snap.is_some());
        let ticks = playing.map_or(0, |play| play.update(now, &self.config, controls));
        self.stats.ticks += ticks;
        for ability in self.play.as_mut().map(|play| std::mem::take(&mut play.used)).unwrap_or_default() {
            self.push(Event::Used(ability));
        }
        self.note_changes();
        self.report();
        if let Some(connection) = &mut self.connection {
            self.uplink.send(now, ticks > 0, self.stats.loss_up, self.play.as_ref(), connection, &mut self.paths);
        }

        let versions = Versions {
            protocol: PROTOCOL_VERSION,
            movement: self.config.movement.version(),
            level: self.worlds.level(),
        };
        let death = self.paths.tend(now, versions, self.config.capabilities(), self.zone);
        let Some(connection) = &self.connection else {
            // The first token's gateway may have stopped since it was issued.
            if self.paths.is_unanswered() && self.paths.repair(now, false) {
                self.push(Event::NeedToken);
            }
            return death.into_iter().for_each(|reason| self.end(reason.into()));
        };
        self.uplink.note_pause(pause);
        let is_unheard = self.uplink.is_unheard(self.heard_at, connection.stats().round_trip);
        if now > self.heard_at + self.config.patience {
            self.end(Reason::TimedOut.into());
        } else if self.worlds.stalled_for(now, self.is_waiting_for_world()) > self.config.patience {
            let problem = self.worlds.download().and_then(|download| download.problem);
            let detail = format!("its download gets no further: {}", problem.as_deref().unwrap_or("no bytes come"));
            self.end(Goodbye::from(Reason::LevelMismatch).detail(&detail));
        } else if self.paths.repair(now, is_unheard) {
            self.push(Event::NeedToken);
        }
    }

    fn note_changes(&mut self) {
        if self.config.entity_events {
            let mut changes = std::mem::take(&mut self.changes);
            let events = changes.look(self.entities(), self.me().and_then(|me| self.entity(me)));
            self.changes = changes;
            for event in events {
                self.push(event);
            }
        }
    }

    fn report(&mut self) {
        let Some(connection) = &mut self.connection else { return };
        let mut reports: Vec<_> = self.paths.spent.drain(..).map(ToServer::Spent).collect();
        reports.extend(self.worlds.poll_readiness().map(ToServer::HasWorld));
        reports.extend(self.reporter.poll(self.now, self.heard_at, connection.stats(), &mut self.stats));
        for report in reports {
            // With the channel full, a statistic or a spare is the least of the client's troubles.
            _ = connection.send(self.now, Delivery::Reliable, Message::System(report).encode());
        }
    }

    /// Starts an ability with the next input, and returns whether it is ready. [`Event::Used`] follows when it happens,
    /// with no round trip. An input starts at most one, so another before the next tick is refused. So is a sprint,
    /// which follows its button.
    pub fn use_ability(&mut self, name: impl AsRef<str>) -> bool {
        let spec = self.abilities().find(|it| it.is_ready && it.spec.name == name.as_ref()).map(|it| it.spec);
        let can_start = spec.is_some_and(|spec| spec.movement != Some(AbilityMove::Sprint));
        can_start && self.play.as_mut().is_some_and(|play| play.start_ability(name.as_ref()))
    }

    /// Sends the game a command, which is JSON.
    pub fn send_command(&mut self, delivery: Delivery, json: impl AsRef<[u8]>) -> Result<(), SendError> {
        let connection = self.connection.as_mut().filter(|_| self.goodbye.is_none()).ok_or(SendError::NotConnected)?;
        let message = Message::<ToServer>::Game(Bytes::copy_from_slice(json.as_ref()));
        connection.send(self.now, delivery, message.encode()).map(drop)
    }

    /// Logs out. Send the datagrams that this leaves, or the character lingers for the grace period.
    pub fn disconnect(&mut self) {
        self.end(Reason::Left.into());
    }

    fn end(&mut self, goodbye: Goodbye) {
        if self.goodbye.is_none() {
            self.stats = self.stats();
            self.paths.close(None);
            self.events.push(Event::Disconnected(goodbye.clone()));
            self.goodbye = Some(goodbye);
        }
    }

    fn push(&mut self, event: Event) {
        if self.events.is_full() {
            self.end(Goodbye::from(Reason::TooSlow).detail("the application does not take its events"));
        } else if self.goodbye.is_none() {
            self.events.push(event);
        }
    }

    /// The next thing that happened.
    pub fn poll_event(&mut self) -> Option<Event> {
        self.events.pop(self.joined_at.is_none() && self.goodbye.is_none())
    }

    /// The next datagram to send.
    pub fn poll_transmit(&mut self) -> Option<Transmit> {
        self.paths.poll_transmit().inspect(|transmit| {
            self.stats.bytes_up += if self.joined_at.is_some() { transmit.bytes.len() as u64 } else { 0 };
            self.stats.max_datagram_bytes = self.stats.max_datagram_bytes.max(transmit.bytes.len());
        })
    }

    /// Whether a path's socket is still needed.
    pub fn is_path_open(&self, path: PathId) -> bool {
        self.paths.is_open(path)
    }

    /// Where a path's gateway takes WebSocket and WebTransport, if it does, for an engine that has no UDP.
    pub fn web_address(&self, path: PathId) -> Option<&WebAddress> {
        self.paths.web_address(path)
    }

    /// The path on which the zone last answered.
    pub fn active_path(&self) -> Option<PathId> {
        self.paths.active()
    }

    /// When [`Self::update`] next has work, for a caller that draws nothing.
    pub fn next_update_at(&self) -> Duration {
        uplink::next_at(self.now, self.stats.loss_up, self.play.as_ref())
    }

    /// Why the session is over, if it is.
    pub fn goodbye(&self) -> Option<&Goodbye> {
        self.goodbye.as_ref()
    }

    /// When the newest snapshot came, once the player has been in the world.
    #[doc(hidden)]
    pub fn snapshot_at(&self) -> Option<Duration> {
        self.joined_at.map(|_| self.snapshot_at)
    }

    /// The totals so far.
    pub fn stats(&self) -> Stats {
        let (Some(joined_at), None) = (self.joined_at, &self.goodbye) else { return self.stats };
        Stats {
            played: self.now.saturating_sub(joined_at),
            max_snapshot_gap: self.stats.max_snapshot_gap.max(self.now.saturating_sub(self.snapshot_at)),
            round_trip: self.connection.as_ref().map_or(Duration::ZERO, |connection| connection.stats().round_trip),
            draw_delay: self.play.as_ref().map_or(Duration::ZERO, |play| play.clock.delay()),
            ..self.stats
        }
    }
}

#[cfg(test)]
mod tests {
    use tickmesh_wire::netcode::{Server, ServerConfig};

    use super::*;
    use crate::event_queue::OVERHEAD_BYTES;
    use crate::paths::tests::token;

    #[test]
    fn a_token_that_is_offered_while_a_login_waits_for_its_zone_starts_no_rival() {
        let (address, now) = (token(1).address(), Duration::ZERO);
        let mut gateway = Server::new(ServerConfig {
            key: [1; 32],
            challenge_key: [2; 32],
            public_address: address,
            user_data_prefix: Vec::new(),
            max_clients: 1,
        });
        let mut client = Client::new(now, Config::new(World::load("field").unwrap()), &token(1).to_bytes()).unwrap();
        for frame in 0..5 {
            let now = Duration::from_millis(100) * frame;
            client.update(now, &Controls::default());
            while let Some(mut transmit) = client.poll_transmit() {
                _ = gateway.handle_datagram(now, address, &mut transmit.bytes);
            }
            gateway.transmits().for_each(|(_, bytes)| client.handle_datagram(now, PathId(1), &mut bytes.to_vec()));
            gateway.clear_transmits();
        }
        // The second time, the gateway has been silent for too long.
        for (now_s, is_used) in [(1, false), (4, true)] {
            client.update(Duration::from_secs(now_s), &Controls::default());
            client.offer_token(&token(2).to_bytes()).unwrap();
            assert_eq!(client.is_path_open(PathId(2)), is_used);
        }
    }

    #[test]
    fn past_32_mib_of_untaken_events_the_session_ends_and_those_can_still_be_taken() {
        let config = Config::new(World::load("field").unwrap());
        let mut client = Client::new(Duration::ZERO, config, &token(1).to_bytes()).unwrap();
        client.joined_at = Some(Duration::ZERO);
        let json = Bytes::from(vec![b' '; (128 << 10) - OVERHEAD_BYTES]);
        // Taking events makes room again, and the one that crosses the limit is still kept.
        for (sent, kept, reason) in [(256, 256, None), (256, 256, None), (300, 257, Some(Reason::TooSlow))] {
            (0..sent).for_each(|_| client.handle_message(Message::Game(json.clone())));
            let mut events = Vec::from_iter(std::iter::from_fn(|| client.poll_event()));
            let last = events.pop_if(|event| matches!(event, Event::Disconnected(_)));
            assert_eq!((events.len(), client.goodbye().map(|it| it.reason)), (kept, reason));
            assert_eq!(last, client.goodbye().cloned().map(Event::Disconnected));
        }
    }
}
