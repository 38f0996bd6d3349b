//! The server's side: the handshake and the table of connections, with a hash look-up for every packet.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use bytes::{Buf, BufMut};
use slab::Slab;

use super::packet::{CHALLENGE_TOKEN_BYTES, Cipher, Kind, Prefix, ReplayWindow};
use super::token::{Request, Tag};
use super::{DISCONNECT_COPIES, Key, PROTOCOL_ID, SEND_INTERVAL, TAG_BYTES, UserData, timeout};
use crate::{DropReason, RateLimit};

/// Handshake packets are limited by address *and port*, so a neighbour behind the same NAT cannot use up one's share.
/// Senders share this many buckets, which bounds the table.
const HANDSHAKE_BUCKETS: usize = 1 << 14;
/// Three times what an honest client sends.
const HANDSHAKES_PER_SENDER_S: u32 = 30;
/// Tokens decrypted a second, in all: about a quarter of a core.
const HANDSHAKES_PER_S: u32 = 60_000;
/// An honest client sends at most 128 packets a second, and a few more while it has messages waiting.
const PACKETS_PER_CLIENT_S: u32 = 300;
/// Tokens remembered until they expire. Past it, new ones are ignored, since forgetting one would let it be used twice.
const MAX_USED_TOKENS: usize = 1 << 20;

/// Addresses that were the public one before, and that tokens may still name.
const MAX_FORMER_ADDRESSES: usize = 16;

/// The two ends of a datagram's way.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Flow {
    /// The client's address.
    pub remote: SocketAddr,
    /// The address that the client called, where the socket has several. A NAT lets in answers from that one alone.
    pub local: Option<IpAddr>,
}

impl From<SocketAddr> for Flow {
    fn from(remote: SocketAddr) -> Self {
        Self { remote, local: None }
    }
}

/// A connected client's slot.
pub type ClientIndex = usize;

/// How to run a [`Server`].
pub struct ServerConfig {
    /// The key that tokens are sealed with.
    pub key: Key,
    /// Random, and new for every run.
    pub challenge_key: Key,
    /// The address that tokens must name.
    pub public_address: SocketAddr,
    /// What a token's user data must start with: the name of this very run.
    pub user_data_prefix: Vec<u8>,
    /// How many clients may be connected. Twice as many more may be in the handshake.
    pub max_clients: usize,
}

/// What a datagram meant.
#[derive(Debug, PartialEq, Eq)]
pub enum ServerEvent<'a> {
    /// A client with this id and user data finished the handshake.
    Connected(ClientIndex, u64, Box<UserData>),
    /// A client sent a payload.
    Payload(ClientIndex, &'a [u8]),
    /// A client ended its connection, and its slot is free.
    Disconnected(ClientIndex),
}

struct Keys {
    token: Tag,
    client_id: u64,
    incoming: Cipher,
    outgoing: Cipher,
    timeout: Duration,
}

struct Peer {
    flow: Flow,
    keys: Keys,
    replay: ReplayWindow,
    limit: RateLimit,
    sequence: u64,
    confirmed: bool,
    heard_at: Duration,
    sent_at: Duration,
}

struct UsedToken {
    /// The one address that may repeat the request; none once it has connected, or the keys would see a nonce twice.
    address: Option<SocketAddr>,
    expires_s: u64,
}

/// A netcode server without a socket. `now` is the time since the Unix epoch.
pub struct Server {
    second_key: Option<Key>,
    config: ServerConfig,
    former_addresses: Vec<SocketAddr>,
    challenge: Cipher,
    challenge_sequence: u64,
    /// Numbers challenges and denials. It starts in the top half, which a connection's own numbers never reach.
    sequence: u64,
    peers: Slab<Peer>,
    by_address: HashMap<SocketAddr, ClientIndex>,
    client_ids: HashSet<u64>,
    pending: HashMap<SocketAddr, (Duration, Keys)>,
    used: HashMap<Tag, UsedToken>,
    purge_at: Duration,
    sender_limits: Vec<RateLimit>,
    total_limit: RateLimit,
    bytes: Vec<u8>,
    ends: Vec<(Flow, usize)>,
}

impl Server {
    /// Starts with no clients.
    pub fn new(config: ServerConfig) -> Self {
        Self {
            second_key: None,
            challenge: Cipher::new(&config.challenge_key, PROTOCOL_ID),
            config,
            former_addresses: Vec::new(),
            challenge_sequence: 0,
            sequence: 1 << 63,
            peers: Slab::new(),
            by_address: HashMap::new(),
            client_ids: HashSet::new(),
            pending: HashMap::new(),
            used: HashMap::new(),
            purge_at: Duration::ZERO,
            sender_limits: vec![RateLimit::default(); HANDSHAKE_BUCKETS],
            total_limit: RateLimit::default(),
            bytes: Vec::new(),
            ends: Vec::new(),
        }
    }

    /// Takes tokens that were sealed with this key too.
    pub fn set_second_key(&mut self, key: Option<Key>) {
        self.second_key = key;
    }

    /// Changes the address that tokens must name. Those that name the last few before it still work.
    pub fn set_public_address(&mut self, address: SocketAddr) {
        let former = std::mem::replace(&mut self.config.public_address, address);
        self.former_addresses.retain(|&other| other != former);
        self.former_addresses.insert(0, former);
        self.former_addresses.truncate(MAX_FORMER_ADDRESSES);
    }

    /// How many handshakes are under way and how many used tokens are remembered.
    pub fn table_sizes(&self) -> (usize, usize) {
        (self.pending.len(), self.used.len())
    }

    /// When a client was last heard.
    pub fn heard_at(&self, client: ClientIndex) -> Duration {
        self.peers[client].heard_at
    }

    /// Takes a datagram, decrypting it in place.
    pub fn handle_datagram<'a>(
        &mut self,
        now: Duration,
        from: impl Into<Flow>,
        datagram: &'a mut [u8],
    ) -> Result<Option<ServerEvent<'a>>, DropReason> {
        let from = from.into();
        if datagram.first() == Some(&0) {
            return self.handle_request(now, from, datagram).map(|()| None);
        }
        let prefix = Prefix::parse(datagram, Kind::Challenge)?;
        let Some(&client) = self.by_address.get(&from.remote) else {
            return self.handle_response(now, from, &prefix, datagram);
        };
        let peer = &mut self.peers[client];
        let body = peer.keys.incoming.open(&prefix, datagram, &mut peer.replay)?;
        match prefix.kind {
            Kind::KeepAlive | Kind::Payload => {
                // Only here, so that neither forged packets nor copies of its response spend a client's allowance.
                if !peer.limit.allow(now, PACKETS_PER_CLIENT_S, PACKETS_PER_CLIENT_S) {
                    return Err(DropReason::RateLimited);
                }
                (peer.heard_at, peer.confirmed) = (now, true);
                Ok((prefix.kind == Kind::Payload).then_some(ServerEvent::Payload(client, body)))
            }
            Kind::Disconnect => {
                self.forget(client);
                Ok(Some(ServerEvent::Disconnected(client)))
            }
            Kind::Response => Err(DropReason::AlreadyConnected),
            Kind::Denied | Kind::Challenge => Err(DropReason::WrongType),
        }
    }

    fn limit_sender(&mut self, now: Duration, from: SocketAddr) -> Result<(), DropReason> {
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one((self.config.challenge_key, from));
        let limit = &mut self.sender_limits[hash as usize % HANDSHAKE_BUCKETS];
        limit.allow(now, HANDSHAKES_PER_SENDER_S, HANDSHAKES_PER_SENDER_S).then_some(()).ok_or(DropReason::RateLimited)
    }

    fn handle_request(&mut self, now: Duration, flow: Flow, datagram: &[u8]) -> Result<(), DropReason> {
        let from = flow.remote;
        let request = Request::parse(datagram, now.as_secs())?;
        self.limit_sender(now, from)?;
        if !self.total_limit.allow(now, HANDSHAKES_PER_S, HANDSHAKES_PER_S / 10) {
            return Err(DropReason::RateLimited);
        }
        let expires_s = request.expires_s;
        let mut keys = [self.config.key].into_iter().chain(self.second_key);
        let token = keys.find_map(|key| request.open(&key)).ok_or(DropReason::TokenInvalid)?;
        let is_own =
            |address: &SocketAddr| *address == self.config.public_address || self.former_addresses.contains(address);
        if !token.route.addresses.iter().any(is_own) || !token.user_data.starts_with(&self.config.user_data_prefix) {
            return Err(DropReason::TokenForOtherGateway);
        } else if self.by_address.contains_key(&from) || self.client_ids.contains(&token.client_id) {
            return Err(DropReason::AlreadyConnected);
        } else if self.used.len() >= MAX_USED_TOKENS && !self.used.contains_key(&token.tag) {
            return Err(DropReason::QueueFull);
        }
        let used = self.used.entry(token.tag).or_insert(UsedToken { address: Some(from), expires_s });
        if used.address != Some(from) {
            return Err(DropReason::TokenReused);
        }

        let keys = Keys {
            token: token.tag,
            client_id: token.client_id,
            incoming: Cipher::new(&token.route.to_server, PROTOCOL_ID),
            outgoing: Cipher::new(&token.route.to_client, PROTOCOL_ID),
            timeout: timeout(token.route.timeout_s),
        };
        if self.peers.len() >= self.config.max_clients {
            self.send_unconnected(flow, &keys, Kind::Denied, &[]);
        } else if self.pending.len() >= 2 * self.config.max_clients && !self.pending.contains_key(&from) {
            return Err(DropReason::QueueFull);
        } else {
            let mut body = self.challenge_sequence.to_le_bytes().to_vec();
            body.put_u64_le(token.client_id);
            body.put_slice(&token.user_data);
            body.resize(8 + CHALLENGE_TOKEN_BYTES - TAG_BYTES, 0);
            self.challenge.encrypt(self.challenge_sequence, &[], &mut body, 8);
            self.challenge_sequence += 1;
            self.send_unconnected(flow, &keys, Kind::Challenge, &body);
            self.pending.insert(from, (now + keys.timeout, keys));
        }
        Ok(())
    }

    fn handle_response<'a>(
        &mut self,
        now: Duration,
        flow: Flow,
        prefix: &Prefix,
        datagram: &mut [u8],
    ) -> Result<Option<ServerEvent<'a>>, DropReason> {
        let from = flow.remote;
        if prefix.kind != Kind::Response || self.pending.get(&from).is_none_or(|(until, _)| now > *until) {
            return Err(DropReason::UnknownSender);
        }
        self.limit_sender(now, from)?;
        let keys = &self.pending[&from].1;
        let mut body = keys.incoming.open(prefix, datagram, &mut ReplayWindow::default())?;
        let (sequence, mut sealed) = (body.get_u64_le(), body.to_vec());
        let mut challenge = self.challenge.decrypt(sequence, &[], &mut sealed)?;
        let client_id = challenge.get_u64_le();
        if client_id != keys.client_id {
            return Err(DropReason::Forged);
        } else if self.client_ids.contains(&client_id) {
            return Err(DropReason::AlreadyConnected);
        }
        let user_data = Box::new(*challenge.first_chunk().ok_or(DropReason::WrongSize)?);
        let (until, keys) = self.pending.remove(&from).ok_or(DropReason::UnknownSender)?;
        if self.peers.len() >= self.config.max_clients {
            self.send_unconnected(flow, &keys, Kind::Denied, &[]);
            // The denial may be lost, and the next response needs an answer too.
            self.pending.insert(from, (until, keys));
            return Ok(None);
        }
        self.used.entry(keys.token).and_modify(|used| used.address = None);
        let (replay, limit) = Default::default();
        let peer = Peer { flow, keys, replay, limit, sequence: 0, confirmed: false, heard_at: now, sent_at: now };
        let client = self.peers.insert(peer);
        self.by_address.insert(from, client);
        self.client_ids.insert(client_id);
        self.send_keep_alive(now, client);
        Ok(Some(ServerEvent::Connected(client, client_id, user_data)))
    }

    /// Sends keep-alives, and frees and returns the slots that timed out. Call it a few times in every 100 ms.
    pub fn handle_time(&mut self, now: Duration) -> Vec<ClientIndex> {
        if now >= self.purge_at {
            self.purge_at = now + Duration::from_secs(1);
            self.pending.retain(|_, (until, _)| now <= *until);
            self.used.retain(|_, used| used.expires_s > now.as_secs());
        }
        let due = |(_, peer): &(ClientIndex, &Peer)| now >= peer.sent_at + SEND_INTERVAL;
        let quiet: Vec<_> = self.peers.iter().filter(due).map(|(client, _)| client).collect();
        quiet.into_iter().for_each(|client| self.send_keep_alive(now, client));
        let silent = |(_, peer): &(ClientIndex, &Peer)| now > peer.heard_at + peer.keys.timeout;
        let silent: Vec<_> = self.peers.iter().filter(silent).map(|(client, _)| client).collect();
        silent.iter().for_each(|&client| self.forget(client));
        silent
    }

    /// Queues a payload for a client.
    pub fn send(&mut self, now: Duration, client: ClientIndex, payload: &[u8]) {
        if !self.peers[client].confirmed {
            self.send_keep_alive(now, client);
        }
        self.seal(now, client, Kind::Payload, payload);
    }

    /// Tells a client that it is disconnected, and frees its slot.
    pub fn disconnect(&mut self, now: Duration, client: ClientIndex) {
        (0..DISCONNECT_COPIES).for_each(|_| self.seal(now, client, Kind::Disconnect, &[]));
        self.forget(client);
    }

    /// The datagrams that wait to be sent.
    pub fn transmits(&self) -> impl Iterator<Item = (Flow, &[u8])> {
        let mut start = 0;
        self.ends.iter().map(move |&(to, end)| (to, &self.bytes[std::mem::replace(&mut start, end)..end]))
    }

    /// Forgets the datagrams that [`Self::transmits`] gave.
    pub fn clear_transmits(&mut self) {
        self.bytes.clear();
        self.ends.clear();
    }

    fn send_keep_alive(&mut self, now: Duration, client: ClientIndex) {
        let body = client as u64 | (self.config.max_clients as u64) << 32;
        self.seal(now, client, Kind::KeepAlive, &body.to_le_bytes());
    }

    fn seal(&mut self, now: Duration, client: ClientIndex, kind: Kind, body: &[u8]) {
        let peer = &mut self.peers[client];
        peer.keys.outgoing.seal(kind, peer.sequence, body, &mut self.bytes);
        (peer.sequence, peer.sent_at) = (peer.sequence + 1, now);
        self.ends.push((peer.flow, self.bytes.len()));
    }

    fn send_unconnected(&mut self, to: Flow, keys: &Keys, kind: Kind, body: &[u8]) {
        keys.outgoing.seal(kind, self.sequence, body, &mut self.bytes);
        self.sequence += 1;
        self.ends.push((to, self.bytes.len()));
    }

    fn forget(&mut self, client: ClientIndex) {
        let peer = self.peers.remove(client);
        self.by_address.remove(&peer.flow.remote);
        self.client_ids.remove(&peer.keys.client_id);
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand::rngs::ChaCha20Rng;

    use super::*;
    use crate::netcode::{ConnectToken, TokenRequest, USER_DATA_BYTES};

    #[test]
    fn a_full_table_of_used_tokens_drops_new_requests_until_some_expire() {
        let (key, address, mut rng) = ([1; 32], ([127, 0, 0, 1], 1).into(), ChaCha20Rng::seed_from_u64(1));
        let config = ServerConfig {
            key,
            challenge_key: [2; 32],
            public_address: address,
            user_data_prefix: vec![],
            max_clients: 4,
        };
        let mut server = Server::new(config);
        // A million real handshakes would take too long.
        server.used.extend((1..1_048_576u128).map(|n| (n.to_le_bytes(), UsedToken { address: None, expires_s: 10 })));
        let token = TokenRequest { address, now_s: 0, lifetime_s: 60, timeout_s: 15, user_data: [0; USER_DATA_BYTES] };
        let requests = [(); 2].map(|()| ConnectToken::generate(&token, &key, &mut rng).request_packet());
        let ask = |server: &mut Server, now_s, client: usize| {
            let (now, from) = (Duration::from_secs(now_s), SocketAddr::from(([127, 0, 0, 2], client as u16)));
            server.handle_time(now);
            server.handle_datagram(now, from, &mut requests[client].clone()).map(drop)
        };

        assert_eq!([0, 1, 0].map(|client| ask(&mut server, 9, client)), [Ok(()), Err(DropReason::QueueFull), Ok(())]);
        assert_eq!((server.table_sizes(), server.transmits().count()), ((1, 1_048_576), 2));
        assert_eq!((ask(&mut server, 10, 1), server.table_sizes()), (Ok(()), (2, 2)));
    }
}
