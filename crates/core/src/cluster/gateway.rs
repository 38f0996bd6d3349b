//! The gateway: decrypts, limits and routes. It knows nothing that a client or a zone would not tell it again.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use rustc_hash::FxHashMap;
use tickmesh_wire::netcode::{self, ClientIndex, Flow, Key, ServerConfig, ServerEvent, WebAddress};
use tickmesh_wire::notice::{Goodbye, Hello, Notice, Reason, Versions};
use tickmesh_wire::worlds::WorldNumber;
use tickmesh_wire::{Capabilities, DropReason, MAX_DATAGRAM_BYTES, MAX_PAYLOAD_BYTES, ServerId, ZoneId};

use super::routes::Routes;
use crate::format::Epoch;
use crate::format::directory::{Directory, Report, Role};
use crate::format::mesh::{Attach, LOGIN_LIMIT, Message, ZoneMessage};
use crate::format::packets::{DownPacket, UpPacket};
use crate::format::player::Link;
use crate::format::ticket::Ticket;
use crate::format::worlds::{NO_PACKS, WorldReport};
use crate::tally::Tally;

/// How often [`Gateway::handle_time`] has work.
pub const CHORE_INTERVAL: Duration = Duration::from_millis(50);
/// How long clients' packets wait to be sent on together.
pub const UPSTREAM_INTERVAL: Duration = Duration::from_millis(4);
/// How often a notice or an attach is repeated.
const REPEAT: Duration = Duration::from_millis(200);
/// A zone that sends nothing for this long may have lost the player.
const ZONE_SILENCE: Duration = Duration::from_millis(600);
/// After this long with no answer, every other search for a character goes from zone to zone by way of the gateway.
const DETOUR_AFTER: Duration = Duration::from_secs(1);
/// A playing client waits this long for its zone to come back.
const RECOVERY_LIMIT: Duration = Duration::from_secs(90);
/// How long a goodbye is repeated to a client that does not hang up.
const GOODBYE_LIMIT: Duration = Duration::from_secs(3);
/// How long a draining gateway waits for its clients to move.
const DRAIN_LIMIT: Duration = Duration::from_secs(5);
/// How long it then says goodbye, however many more come with old tokens. This leaves time to exit within 10 s.
const LAST_GOODBYES: Duration = Duration::from_secs(2);
/// Unless it is the last, a draining gateway stays at least this long, for tokens issued before control knew.
const LAST_CALL: Duration = Duration::from_millis(1_500);

/// How to run a gateway.
pub struct GatewayConfig {
    /// Random, and new for every run.
    pub id: ServerId,
    /// The address in its tokens.
    pub public_address: SocketAddr,
    /// The cluster's token key.
    pub token_key: Key,
    /// That of the cluster's other secret, while the secret is being changed.
    pub second_token_key: Option<Key>,
    /// Where clients download packs, if it serves them.
    pub pack_url: Option<String>,
    /// Random, and new for every run.
    pub challenge_key: Key,
    /// How many clients it takes.
    pub max_clients: usize,
}

struct Session {
    client: u64,
    ticket: Ticket,
    hello: Option<Hello>,
    /// The zone that has the character, and the character's epoch there.
    route: Option<(ZoneId, Epoch)>,
    /// When the zone last sent something, or the wait for that began.
    answered_at: Duration,
    /// That of the zone which answered then.
    zone_generation: u32,
    repeat_at: Duration,
    /// Whether the last search went by way of the gateway.
    took_detour: bool,
    farewell: Option<Box<Farewell>>,
}

impl Session {
    /// A zone that has started again has lost its players, and there is no need to wait for its silence.
    fn is_answered(&self, now: Duration, routes: &Routes) -> bool {
        let is_same_run = |(zone, _)| routes.epoch(zone).generation <= self.zone_generation;
        now < self.answered_at + ZONE_SILENCE && self.route.is_some_and(is_same_run)
    }
}

/// A goodbye that is being repeated.
struct Farewell {
    goodbye: Goodbye,
    until: Duration,
}

/// One gateway, without its sockets.
pub struct Gateway {
    id: ServerId,
    address: SocketAddr,
    web: Option<WebAddress>,
    netcode: netcode::Server,
    sessions: FxHashMap<ClientIndex, Session>,
    by_client: FxHashMap<u64, ClientIndex>,
    routes: Routes,
    versions: Versions,
    needs: Capabilities,
    worlds: WorldReport,
    serves_packs: bool,
    revision: u64,
    /// Any zone that always runs, for a client whose own has closed.
    fallback: Option<ZoneId>,
    has_others: bool,
    told_to_drain: bool,
    /// When a drain ends the sessions that are left.
    stop_at: Option<Duration>,
    /// The soonest that a drain is over.
    exit_at: Option<Duration>,
    packets: BTreeMap<ZoneId, Vec<u8>>,
    messages: Vec<(ServerId, Message)>,
    tally: Tally,
}

impl Gateway {
    /// Starts with no clients and no directory.
    pub fn new(config: GatewayConfig) -> Self {
        let GatewayConfig {
            id,
            public_address,
            token_key: key,
            second_token_key,
            pack_url,
            challenge_key,
            max_clients,
        } = config;
        let user_data_prefix = Ticket::prefix(id);
        let mut netcode =
            netcode::Server::new(ServerConfig { key, challenge_key, public_address, user_data_prefix, max_clients });
        netcode.set_second_key(second_token_key);
        Self {
            id,
            address: public_address,
            web: None,
            netcode,
            sessions: FxHashMap::default(),
            by_client: FxHashMap::default(),
            routes: Routes::default(),
            versions: Versions::default(),
            needs: Capabilities::NONE,
            worlds: WorldReport { url: pack_url, ..WorldReport::default() },
            serves_packs: false,
            revision: 0,
            fallback: None,
            has_others: false,
            told_to_drain: false,
            stop_at: None,
            exit_at: None,
            packets: BTreeMap::new(),
            messages: Vec::new(),
            tally: Tally::default(),
        }
    }

    /// Its heartbeat.
    pub fn report(&self) -> Report {
        let (role, draining, load) = (Role::Gateway(self.address), self.stop_at.is_some(), self.sessions.len() as u32);
        Report {
            id: self.id,
            role,
            draining,
            load,
            holdings: Vec::new(),
            dropped: Vec::new(),
            revision: self.revision,
            runs_actors: false,
            worlds: Some(self.worlds.clone()),
            web: self.web.clone(),
            threads: 0,
        }
    }

    /// Takes control's answer to a heartbeat.
    pub fn handle_directory(&mut self, directory: &Directory) {
        self.routes.handle_directory(directory);
        self.versions = directory.versions;
        self.needs = directory.needs;
        self.worlds.running = directory.world();
        self.serves_packs = directory.serves_packs();
        self.revision = directory.revision;
        self.fallback = directory.zones.keys().next().copied();
        self.has_others = directory.gateways.iter().any(|gateway| gateway.id != self.id);
        self.told_to_drain = directory.draining.contains(&self.id);
    }

    /// Notes the newest world whose pack clients can get from it, or need not.
    pub fn note_pack(&mut self, world: WorldNumber) {
        self.worlds.loaded = world;
    }

    /// Puts another address in its tokens. Those that name its last few still work.
    pub fn set_public_address(&mut self, address: SocketAddr) {
        self.address = address;
        self.netcode.set_public_address(address);
    }

    /// Has its tokens tell browsers the way.
    pub fn set_web_address(&mut self, address: WebAddress) {
        self.web = Some(address);
    }

    /// Whether it has no client.
    pub fn is_idle(&self) -> bool {
        self.sessions.is_empty()
    }

    /// Starts moving the clients to other gateways, in order to stop.
    pub fn drain(&mut self, now: Duration) {
        self.stop_at.get_or_insert(now + DRAIN_LIMIT);
        self.exit_at.get_or_insert(if self.has_others { now + LAST_CALL } else { now });
    }

    /// Whether a drain is over.
    pub fn is_drained(&self, now: Duration) -> bool {
        let is_overdue = self.stop_at.is_some_and(|at| now > at + LAST_GOODBYES);
        is_overdue || self.exit_at.is_some_and(|at| now >= at) && self.sessions.is_empty()
    }

    /// Takes a datagram from the socket, decrypting it in place.
    pub fn handle_datagram(&mut self, now: Duration, from: impl Into<Flow>, datagram: &mut [u8]) {
        let handled = match datagram.len() {
            0..=MAX_DATAGRAM_BYTES => self.netcode.handle_datagram(now, from, datagram),
            _ => Err(DropReason::WrongSize),
        };
        let handled = handled.and_then(|event| match event {
            Some(ServerEvent::Payload(index, payload)) => self.handle_payload(now, index, payload),
            Some(ServerEvent::Connected(index, client, user_data)) => {
                let session = Session {
                    client,
                    ticket: Ticket::read(&user_data),
                    hello: None,
                    route: None,
                    answered_at: now,
                    zone_generation: 0,
                    repeat_at: now,
                    took_detour: false,
                    farewell: None,
                };
                self.sessions.insert(index, session);
                self.by_client.insert(client, index);
                Ok(())
            }
            Some(ServerEvent::Disconnected(index)) => {
                self.forget(index, true);
                Ok(())
            }
            None => Ok(()),
        });
        if let Err(reason) = handled {
            self.tally.drop(reason);
        }
    }

    fn handle_payload(&mut self, now: Duration, index: ClientIndex, payload: &[u8]) -> Result<(), DropReason> {
        let session = self.sessions.get_mut(&index).ok_or(DropReason::UnknownSender)?;
        if !Notice::is_notice(payload) {
            let (zone, _) = session.route.filter(|_| session.farewell.is_none()).ok_or(DropReason::NoRoute)?;
            let Ticket { character, session, .. } = session.ticket;
            UpPacket { character, session, payload }.write(self.packets.entry(zone).or_default());
            return Ok(());
        }
        let Notice::Hello(hello) = Notice::decode(payload)? else { return Err(DropReason::WrongType) };
        if session.hello.is_none() {
            session.hello = Some(hello);
            session.answered_at = now;
            session.repeat_at = now;
            let is_resuming = session.ticket.resume || hello.zone.is_some();
            if let Some(goodbye) = self.find_mismatch(hello, is_resuming) {
                self.say_goodbye(now, index, goodbye);
            }
            self.tend(now, index);
        }
        Ok(())
    }

    fn find_mismatch(&self, hello: Hello, is_resuming: bool) -> Option<Goodbye> {
        // This comes first, since such a client cannot load the level either. Release 1 knows no better reason.
        if let Some(lack) = hello.capabilities.explain_lack(self.needs) {
            return Some(Goodbye::from(Reason::ProtocolMismatch).detail(&lack));
        }
        // Until something has been published, a client with another world is of another game or build.
        let may_be_behind = is_resuming || !self.worlds.running.is_unpublished();
        let downloads = hello.capabilities.contains(Capabilities::TAKES_ANY_WORLD)
            || may_be_behind && hello.capabilities.contains(Capabilities::FOLLOWS_WORLD);
        match hello.versions.mismatch(&self.versions)? {
            Reason::LevelMismatch if downloads && self.serves_packs => None,
            Reason::LevelMismatch if downloads => Some(Goodbye::from(Reason::LevelMismatch).detail(NO_PACKS)),
            reason => Some(reason.into()),
        }
    }

    /// Takes a message from a zone server.
    pub fn handle_message(&mut self, now: Duration, from: ServerId, message: Message) {
        if let Message::ToZone { zone, message: message @ ZoneMessage::Attach(_), .. } = message {
            return self.send(zone, message);
        }
        let (Message::Packets { zone, epoch, .. }
        | Message::Close { zone, epoch, .. }
        | Message::Located { zone, epoch }) = message
        else {
            return self.tally.drop(DropReason::WrongType);
        };
        // An earlier hop's last packets are merely late; an earlier generation is a deposed owner.
        if epoch.generation < self.routes.epoch(zone).generation {
            return self.tally.drop(DropReason::Stale);
        }
        self.routes.learn(zone, epoch, Some(from));
        match message {
            Message::Packets { packets, .. } => {
                for packet in DownPacket::read_all(&packets) {
                    if let Err(reason) = self.send_packet(now, (zone, epoch.generation), &packet) {
                        self.tally.drop(reason);
                    }
                }
            }
            Message::Close { client, goodbye, .. } => match (self.by_client.get(&client), goodbye) {
                (Some(&index), Some(goodbye)) => self.say_goodbye(now, index, goodbye),
                (Some(&index), None) => self.hang_up(now, index),
                (None, _) => {}
            },
            _ => {}
        }
    }

    fn send_packet(
        &mut self,
        now: Duration,
        (zone, generation): (ZoneId, u32),
        packet: &DownPacket,
    ) -> Result<(), DropReason> {
        let found = self.by_client.get(&packet.client).and_then(|index| Some((*index, self.sessions.get_mut(index)?)));
        let Some((index, session)) = found else {
            self.send(
                zone,
                ZoneMessage::Detach { character: packet.character, client: packet.client, left: false, hops: 0 },
            );
            return Err(DropReason::NoRoute);
        };
        if session.route.is_some_and(|(_, epoch)| packet.epoch < epoch) || session.farewell.is_some() {
            return Err(DropReason::Stale);
        } else if packet.payload.len() > MAX_PAYLOAD_BYTES {
            return Err(DropReason::WrongSize);
        }
        session.route = Some((zone, packet.epoch));
        (session.answered_at, session.zone_generation) = (now, generation);
        self.netcode.send(now, index, packet.payload);
        Ok(())
    }

    /// Sends keep-alives, repeats what has had no answer, and ends what has timed out.
    pub fn handle_time(&mut self, now: Duration) {
        for index in self.netcode.handle_time(now) {
            self.forget(index, false);
        }
        let is_moving = self.stop_at.is_some() || self.told_to_drain;
        let needs_tending = |session: &Session| {
            let is_playing = session.is_answered(now, &self.routes) && session.farewell.is_none();
            now >= session.repeat_at && (is_moving || !is_playing)
        };
        let due: Vec<_> =
            self.sessions.iter().filter(|(_, session)| needs_tending(session)).map(|(&index, _)| index).collect();
        for index in due {
            self.tend(now, index);
        }
    }

    fn tend(&mut self, now: Duration, index: ClientIndex) {
        let Some(session) = self.sessions.get_mut(&index) else { return };
        session.repeat_at = now + REPEAT;
        let resume = session.ticket.resume || session.route.is_some();
        let limit = if resume { RECOVERY_LIMIT } else { LOGIN_LIMIT };
        if let Some(Farewell { goodbye, until }) = session.farewell.as_deref() {
            let payload = Notice::Goodbye(goodbye.clone()).encode();
            return if now > *until { self.hang_up(now, index) } else { self.netcode.send(now, index, &payload) };
        } else if self.stop_at.is_some_and(|at| now > at) {
            // A player whose zone is away cannot move yet. A goodbye would end a session that outlasts even a crash.
            if self.has_others && session.route.is_some() {
                return self.hang_up(now, index);
            }
            return self.say_goodbye(now, index, Reason::ShuttingDown.into());
        }
        let Some(hello) = session.hello else {
            return self.netcode.send(now, index, &Notice::Greeting(self.versions).encode());
        };
        if now > session.answered_at + limit {
            return self.say_goodbye(now, index, Goodbye::from(Reason::Unavailable).detail("no zone answered"));
        }
        if !session.is_answered(now, &self.routes) && now < self.netcode.heard_at(index) + 2 * ZONE_SILENCE {
            let guess = session.route.map(|(zone, _)| zone).or(hello.zone).unwrap_or(session.ticket.zone);
            let link = Link { gateway: self.id, client: session.client, path: hello.path };
            let waited = now.saturating_sub(session.answered_at);
            session.took_detour = waited >= DETOUR_AFTER && !session.took_detour;
            let attach = Attach::new(Ticket { resume, ..session.ticket }, link, hello.capabilities);
            let attach = Attach {
                sent_at: Some(now),
                waited,
                via_gateway: session.took_detour,
                level: Some(hello.versions.level),
                ..attach
            };
            let zone = self.routes.server(guess).map(|_| guess).or(self.fallback).unwrap_or(guess);
            self.send(zone, ZoneMessage::Attach(attach));
        }
        if self.has_others && (self.stop_at.is_some() || self.told_to_drain) {
            self.netcode.send(now, index, &Notice::Move(self.id).encode());
        }
    }

    fn say_goodbye(&mut self, now: Duration, index: ClientIndex, goodbye: Goodbye) {
        if let Some(session) = self.sessions.get_mut(&index).filter(|session| session.farewell.is_none()) {
            *self.tally.goodbyes.entry(goodbye.reason).or_default() += 1;
            session.farewell = Some(Box::new(Farewell { goodbye, until: now + GOODBYE_LIMIT }));
            self.tend(now, index);
        }
    }

    fn hang_up(&mut self, now: Duration, index: ClientIndex) {
        self.netcode.disconnect(now, index);
        self.forget(index, false);
    }

    fn forget(&mut self, index: ClientIndex, left: bool) {
        let Some(Session { client, ticket, route, farewell, .. }) = self.sessions.remove(&index) else { return };
        self.by_client.remove(&client);
        if let Some((zone, _)) = route {
            // A client that hangs up on our goodbye did not choose to leave, and may come back elsewhere.
            self.send(
                zone,
                ZoneMessage::Detach { character: ticket.character, client, left: left && farewell.is_none(), hops: 0 },
            );
        }
    }

    fn send(&mut self, zone: ZoneId, message: ZoneMessage) {
        match self.routes.server(zone) {
            Some(server) => self.messages.push((server, Message::ToZone { zone, hops: 0, message })),
            None => self.tally.drop(DropReason::NoRoute),
        }
    }

    /// What to send to zone servers: everything since the last call, with each zone's packets in one message.
    pub fn take_messages(&mut self) -> Vec<(ServerId, Message)> {
        let others = std::mem::take(&mut self.messages);
        for (zone, packets) in std::mem::take(&mut self.packets) {
            self.send(zone, ZoneMessage::Packets(packets.into(), 0));
        }
        self.messages.extend(others);
        std::mem::take(&mut self.messages)
    }

    /// Gives `send` the datagrams for the socket, and forgets them.
    pub fn flush_datagrams(&mut self, send: impl FnOnce(&mut dyn Iterator<Item = (Flow, &[u8])>)) {
        send(&mut self.netcode.transmits());
        self.netcode.clear_transmits();
    }

    /// What was counted since the last call.
    pub fn take_tally(&mut self) -> Tally {
        std::mem::take(&mut self.tally)
    }

    /// How many handshakes are under way and how many used tokens are remembered.
    pub fn table_sizes(&self) -> (usize, usize) {
        self.netcode.table_sizes()
    }
}

#[cfg(test)]
mod tests;
