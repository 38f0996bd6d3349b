//! The client's side of the handshake.

use std::net::SocketAddr;
use std::time::Duration;

use super::packet::{Cipher, Kind, Prefix, ReplayWindow};
use super::{ConnectToken, DISCONNECT_COPIES, SEND_INTERVAL, WebAddress, timeout};
use crate::DropReason;

/// Slower than the standard suggests, at which these large packets would queue for seconds on a 24 kbit/s link.
const REQUEST_INTERVAL: Duration = Duration::from_millis(300);
const RESPONSE_INTERVAL: Duration = Duration::from_millis(150);

/// Where a client is in the standard's state machine.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ClientState {
    /// Sending connection requests.
    Requesting,
    /// Answering the challenge.
    Responding,
    /// Payloads flow.
    Connected,
    /// The server is full.
    Denied,
    /// The token's lifetime passed before the handshake ended.
    Expired,
    /// The server fell silent, or never answered.
    TimedOut,
    /// One side ended the connection.
    Disconnected,
}

/// One connection, made with one token.
pub struct Client {
    token: ConnectToken,
    state: ClientState,
    address_index: usize,
    outgoing: Cipher,
    incoming: Cipher,
    replay: ReplayWindow,
    sequence: u64,
    challenge: Vec<u8>,
    started_at: Duration,
    heard_at: Duration,
    send_at: Duration,
}

impl Client {
    /// Starts connecting.
    pub fn new(now: Duration, token: ConnectToken) -> Self {
        Self {
            state: ClientState::Requesting,
            address_index: 0,
            outgoing: Cipher::new(&token.route.to_server, token.protocol_id),
            incoming: Cipher::new(&token.route.to_client, token.protocol_id),
            replay: ReplayWindow::default(),
            sequence: 0,
            challenge: Vec::new(),
            started_at: now,
            heard_at: now,
            send_at: now,
            token,
        }
    }

    /// The present state.
    pub fn state(&self) -> ClientState {
        self.state
    }

    /// Whether the connection is being made or is up.
    pub fn is_alive(&self) -> bool {
        matches!(self.state, ClientState::Requesting | ClientState::Responding | ClientState::Connected)
    }

    /// Where datagrams go.
    pub fn server(&self) -> SocketAddr {
        self.token.route.addresses[self.address_index]
    }

    /// How a browser reaches it.
    pub fn web_address(&self) -> Option<&WebAddress> {
        self.token.web.as_ref()
    }

    /// When the server was last heard.
    pub fn heard_at(&self) -> Duration {
        self.heard_at
    }

    /// Takes a datagram from the server, and returns its payload if it has one.
    pub fn handle_datagram<'a>(
        &mut self,
        now: Duration,
        datagram: &'a mut [u8],
    ) -> Result<Option<&'a [u8]>, DropReason> {
        use ClientState::*;
        let prefix = Prefix::parse(datagram, Kind::Response)?;
        let body = self.incoming.open(&prefix, datagram, &mut self.replay)?;
        match (prefix.kind, self.state) {
            (Kind::Denied, Requesting | Responding) => self.fail(now, Denied),
            (Kind::Challenge, Requesting) => {
                (self.state, self.challenge, self.send_at) = (Responding, body.into(), now)
            }
            (Kind::KeepAlive, Responding | Connected) => self.state = Connected,
            (Kind::Payload, Connected) => {}
            (Kind::Disconnect, Connected) => self.state = Disconnected,
            _ => return Ok(None),
        }
        self.heard_at = now;
        Ok((prefix.kind == Kind::Payload).then_some(body))
    }

    /// Checks the timeouts, and returns a handshake packet or keep-alive if one is due.
    pub fn poll_transmit(&mut self, now: Duration) -> Option<Vec<u8>> {
        let lifetime = Duration::from_secs(self.token.expires_s - self.token.created_s);
        if self.is_alive() && self.state != ClientState::Connected && now.saturating_sub(self.started_at) >= lifetime {
            self.state = ClientState::Expired;
        } else if self.is_alive() && now.saturating_sub(self.heard_at) > timeout(self.token.route.timeout_s) {
            self.fail(now, ClientState::TimedOut);
        }
        if now < self.send_at {
            return None;
        }
        self.send_at = now
            + match self.state {
                ClientState::Requesting => REQUEST_INTERVAL,
                ClientState::Responding => RESPONSE_INTERVAL,
                _ => SEND_INTERVAL,
            };
        match self.state {
            ClientState::Requesting => Some(self.token.request_packet()),
            ClientState::Responding => Some(self.seal(Kind::Response, &self.challenge.clone())),
            ClientState::Connected => Some(self.seal(Kind::KeepAlive, &[0; 8])),
            _ => None,
        }
    }

    /// Encrypts a payload, if connected.
    pub fn send(&mut self, now: Duration, payload: &[u8]) -> Option<Vec<u8>> {
        (self.state == ClientState::Connected).then(|| {
            self.send_at = now + SEND_INTERVAL;
            self.seal(Kind::Payload, payload)
        })
    }

    /// Ends the connection, and returns the datagrams that say so.
    pub fn disconnect(&mut self) -> Vec<Vec<u8>> {
        let was = std::mem::replace(&mut self.state, ClientState::Disconnected);
        // A server that has had the response holds a slot already.
        let copies =
            if matches!(was, ClientState::Responding | ClientState::Connected) { DISCONNECT_COPIES } else { 0 };
        (0..copies).map(|_| self.seal(Kind::Disconnect, &[])).collect()
    }

    fn seal(&mut self, kind: Kind, body: &[u8]) -> Vec<u8> {
        let mut datagram = Vec::with_capacity(body.len() + 25);
        self.outgoing.seal(kind, self.sequence, body, &mut datagram);
        self.sequence += 1;
        datagram
    }

    /// A failed handshake goes on to the token's next address, if it has one.
    fn fail(&mut self, now: Duration, state: ClientState) {
        if self.state != ClientState::Connected && self.address_index + 1 < self.token.route.addresses.len() {
            self.address_index += 1;
            // The next server numbers its packets from zero again.
            self.replay = ReplayWindow::default();
            (self.state, self.heard_at, self.send_at) = (ClientState::Requesting, now, now);
        } else {
            self.state = state;
        }
    }
}
