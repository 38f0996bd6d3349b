//! The client's connections: the one in use, and those being tried when it fails.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::Duration;

use tickmesh_wire::message::Spare;
use tickmesh_wire::netcode::{self, ClientState, ConnectToken, WebAddress};
use tickmesh_wire::notice::{Hello, Notice, Reason, Versions};
use tickmesh_wire::{Capabilities, DropReason, ServerId, ZoneId};

/// A gateway speaks at least ten times a second, so this much silence is a dead path.
const SILENCE: Duration = Duration::from_millis(450);
/// The wait before the next spare is tried beside the last.
const NEXT_SPARE: Duration = Duration::from_millis(500);
/// The wait before the application is asked for a token, and between askings.
const ASK_AFTER: Duration = Duration::from_secs(3);
const HELLO_INTERVAL: Duration = Duration::from_millis(100);
/// More than a server sends. Past it, the oldest is dropped.
const MAX_SPARES: usize = 4;
/// Connections at once. Past it, the oldest that is not in use is dropped.
const MAX_PATHS: usize = 8;
/// Datagrams that the application has not taken. Past it, the oldest is dropped.
const MAX_TRANSMITS: usize = 256;

/// One connection. Each needs a socket of its own, so that a dead flow or NAT binding is left behind.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PathId(pub u32);

/// A datagram to send.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Transmit {
    /// From which socket.
    pub path: PathId,
    /// To where.
    pub to: SocketAddr,
    /// What.
    pub bytes: Vec<u8>,
}

struct Path {
    id: PathId,
    netcode: netcode::Client,
    /// The spare's number, unless the token came from the application.
    spare: Option<u32>,
    /// The number that it gave in its hello. From then on the zone may answer on it.
    hello: Option<u32>,
    hello_at: Duration,
}

#[derive(Default)]
pub(crate) struct Paths {
    list: Vec<Path>,
    active: Option<PathId>,
    opened: u32,
    hellos: u32,
    spares: Vec<Spare>,
    /// The spares that were tried, which the zone has not been told of.
    pub(crate) spent: Vec<u32>,
    /// The active path's gateway, if it has asked to be left.
    draining: Option<ServerId>,
    /// When to try the next spare and when to ask for a token, while the active path is in trouble.
    trouble: Option<(Duration, Duration)>,
    transmits: VecDeque<Transmit>,
}

impl Paths {
    pub(crate) fn open(&mut self, now: Duration, token: ConnectToken, spare: Option<u32>) {
        // A newer token from the application replaces one that has got nowhere.
        self.list.retain(|path| spare.is_some() || path.spare.is_some() || path.hello.is_some());
        if self.list.len() >= MAX_PATHS {
            self.list.remove(usize::from(self.is_active(self.list[0].id)));
        }
        self.opened += 1;
        let netcode = netcode::Client::new(now, token);
        self.list.push(Path { id: PathId(self.opened), netcode, spare, hello: None, hello_at: now });
    }

    pub(crate) fn is_open(&self, id: PathId) -> bool {
        self.list.iter().any(|path| path.id == id) || self.transmits.iter().any(|transmit| transmit.path == id)
    }

    pub(crate) fn web_address(&self, id: PathId) -> Option<&WebAddress> {
        self.list.iter().find(|path| path.id == id)?.netcode.web_address()
    }

    pub(crate) fn active(&self) -> Option<PathId> {
        self.active
    }

    pub(crate) fn is_unanswered(&self) -> bool {
        self.list.iter().all(|path| path.netcode.state() == ClientState::Requesting)
    }

    pub(crate) fn is_active(&self, id: PathId) -> bool {
        self.active == Some(id)
    }

    /// Whether a login is under way on another path, which will replace the session of this one.
    pub(crate) fn has_other_login(&self, id: PathId) -> bool {
        self.list.iter().any(|path| path.id != id && path.spare.is_none() && !self.is_active(path.id))
    }

    /// Whether a login has reached a gateway that still answers, and waits only for its zone.
    pub(crate) fn is_logging_in(&self, now: Duration) -> bool {
        self.list.iter().any(|path| path.spare.is_none() && self.waits_for_zone(now, path))
    }

    fn waits_for_zone(&self, now: Duration, path: &Path) -> bool {
        path.hello.is_some() && !self.is_active(path.id) && now < path.netcode.heard_at() + ASK_AFTER
    }

    pub(crate) fn add_spare(&mut self, spare: Spare) {
        self.spares.insert(0, spare);
        self.spares.truncate(MAX_SPARES);
    }

    pub(crate) fn revoke(&mut self, number: Option<u32>) {
        self.spares.retain(|spare| number.is_some_and(|number| spare.number != number));
    }

    pub(crate) fn note_draining(&mut self, gateway: ServerId) {
        self.draining = Some(gateway);
    }

    pub(crate) fn open_datagram<'a>(
        &mut self,
        now: Duration,
        id: PathId,
        datagram: &'a mut [u8],
    ) -> Result<Option<&'a [u8]>, DropReason> {
        self.list
            .iter_mut()
            .find(|path| path.id == id)
            .ok_or(DropReason::UnknownSender)?
            .netcode
            .handle_datagram(now, datagram)
    }

    /// The zone has answered on this path. Returns whether its token was a new login.
    pub(crate) fn activate(&mut self, id: PathId) -> bool {
        let Some(&Path { hello, spare, .. }) = self.list.iter().find(|path| path.id == id) else { return false };
        // The others are dropped without a word: a goodbye on one that the zone still uses would log the player out.
        let before = self.active;
        self.list.retain(|path| match (spare, path.spare) {
            _ if path.id == id => true,
            // A login has ended the session that the spares were for.
            (None, Some(_)) => false,
            // A login that has said hello will end the session that has just been resumed.
            (Some(_), None) => path.hello.is_some() && before != Some(path.id),
            _ => path.hello > hello,
        });
        (self.active, self.draining, self.trouble) = (Some(id), None, None);
        spare.is_none()
    }

    /// Hangs up on one path, or on all.
    pub(crate) fn close(&mut self, only: Option<PathId>) {
        for mut path in self.list.extract_if(.., |path| only.is_none_or(|id| id == path.id)) {
            let (id, to) = (path.id, path.netcode.server());
            self.transmits.extend(path.netcode.disconnect().into_iter().map(|bytes| Transmit { path: id, to, bytes }));
        }
    }

    /// Keeps the handshakes going. Returns why the last path died, if it just did.
    pub(crate) fn tend(
        &mut self,
        now: Duration,
        versions: Versions,
        capabilities: Capabilities,
        zone: Option<ZoneId>,
    ) -> Option<Reason> {
        let is_heard = self.list.iter().any(|path| self.is_active(path.id) && now <= path.netcode.heard_at() + SILENCE);
        for path in &mut self.list {
            // The link that lets a login connect may let the session go on too, which costs no further snap.
            if is_heard && path.spare.is_none() && path.netcode.state() != ClientState::Connected {
                path.hello_at = now + NEXT_SPARE;
            }
            if path.netcode.state() == ClientState::Connected && self.active != Some(path.id) && now >= path.hello_at {
                self.hellos += u32::from(path.hello.is_none());
                let hello =
                    Notice::Hello(Hello { versions, path: *path.hello.get_or_insert(self.hellos), zone, capabilities });
                path.hello_at = now + HELLO_INTERVAL;
                self.transmits.extend(path.send(now, &hello.encode()));
            }
            let bytes = path.netcode.poll_transmit(now);
            self.transmits.extend(bytes.map(|bytes| Transmit { path: path.id, to: path.netcode.server(), bytes }));
        }
        self.transmits.drain(..self.transmits.len().saturating_sub(MAX_TRANSMITS));
        let dead = self.list.extract_if(.., |path| !path.netcode.is_alive()).last()?;
        self.list.is_empty().then_some(match dead.netcode.state() {
            ClientState::Denied => Reason::Full,
            ClientState::Expired => Reason::TokenExpired,
            _ => Reason::TimedOut,
        })
    }

    /// Tries spares while the active path is silent, `is_unheard` by the zone, or draining.
    /// Returns whether to ask the application for a token.
    pub(crate) fn repair(&mut self, now: Duration, is_unheard: bool) -> bool {
        let active = self.list.iter().find(|path| self.is_active(path.id));
        let (address, is_silent) = (
            active.map(|path| path.netcode.server()),
            active.is_none_or(|path| now > path.netcode.heard_at() + SILENCE),
        );
        if !is_silent && !is_unheard && self.draining.is_none() {
            self.trouble = None;
            self.list.retain(|path| path.hello.is_some());
            return false;
        }
        let (try_at, ask_at) = *self.trouble.get_or_insert((now, now + ASK_AFTER));
        let usable =
            self.spares.iter().enumerate().filter(|(_, spare)| now >= try_at && Some(spare.gateway) != self.draining);
        let tokens = usable.filter_map(|(index, spare)| Some((index, ConnectToken::parse(&spare.token).ok()?)));
        if let Some((index, token)) = tokens.min_by_key(|(_, token)| Some(token.address()) == address) {
            let number = self.spares.remove(index).number;
            self.spent.push(number);
            self.open(now, token, Some(number));
            self.trouble = Some((now + NEXT_SPARE, ask_at));
        }
        // Another path that reaches its gateway waits only for the zone, where a further login would race with it.
        let is_waiting = self.list.iter().any(|path| self.waits_for_zone(now, path));
        let asks = now >= ask_at && (is_silent || is_unheard) && !is_waiting;
        self.trouble.iter_mut().filter(|_| asks).for_each(|(_, ask_at)| *ask_at = now + ASK_AFTER);
        asks
    }

    /// Sends on every path that the zone may be listening to, so that no input is lost while it changes over.
    pub(crate) fn send(&mut self, now: Duration, payload: &[u8]) {
        self.transmits.extend(
            self.list.iter_mut().filter(|path| path.hello.is_some()).filter_map(|path| path.send(now, payload)),
        );
    }

    pub(crate) fn poll_transmit(&mut self) -> Option<Transmit> {
        self.transmits.pop_front()
    }
}

impl Path {
    fn send(&mut self, now: Duration, payload: &[u8]) -> Option<Transmit> {
        Some(Transmit { path: self.id, to: self.netcode.server(), bytes: self.netcode.send(now, payload)? })
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use rand::SeedableRng;
    use rand::rngs::ChaCha20Rng;
    use tickmesh_wire::netcode::{TokenRequest, USER_DATA_BYTES};

    use super::*;

    /// A token that lasts, for a server on loopback.
    pub(crate) fn token(port: u16) -> ConnectToken {
        let (address, user_data) = (([127, 0, 0, 1], port).into(), [0; USER_DATA_BYTES]);
        let request = TokenRequest { address, now_s: 0, lifetime_s: 3_600, timeout_s: 3_600, user_data };
        ConnectToken::generate(&request, &[1; 32], &mut ChaCha20Rng::seed_from_u64(1))
    }

    #[test]
    fn the_newest_256_datagrams_wait_for_the_application() {
        let mut paths = Paths::default();
        for port in 1..=300 {
            paths.open(Duration::ZERO, token(port), None);
            paths.tend(Duration::ZERO, Versions::default(), Capabilities::ABILITIES, None);
        }
        assert!(std::iter::from_fn(|| paths.poll_transmit()).map(|it| it.to.port()).eq(45..=300));
    }

    #[test]
    fn the_newest_four_spares_are_tried() {
        let mut paths = Paths::default();
        for number in 1..=5 {
            paths.add_spare(Spare { number, gateway: ServerId(1), token: token(1).to_unpadded().into() });
        }
        (0..10).for_each(|round| _ = paths.repair(NEXT_SPARE * round, false));
        assert_eq!(paths.spent, [5, 4, 3, 2]);
    }

    #[test]
    fn a_login_outlasts_a_resume_that_races_with_it_whichever_is_answered_first() {
        let [login, resume] = [PathId(2), PathId(3)];
        for hellos in [[1, 2, 3], [1, 3, 2]] {
            for (first, left) in [(login, vec![login]), (resume, vec![login, resume])] {
                let mut paths = Paths { active: Some(PathId(1)), ..Paths::default() };
                for (spare, hello) in [None, None, Some(7)].into_iter().zip(hellos) {
                    paths.open(Duration::ZERO, token(1), spare);
                    paths.list.last_mut().unwrap().hello = Some(hello);
                }
                paths.activate(first);
                assert_eq!(Vec::from_iter(paths.list.iter().map(|path| path.id)), left, "{hellos:?}");
            }
        }
    }

    #[test]
    fn a_ninth_connection_drops_the_oldest_that_is_not_in_use() {
        for (active, expected) in [(None, [2, 3, 4, 5, 6, 7, 8, 9]), (Some(PathId(1)), [1, 3, 4, 5, 6, 7, 8, 9])] {
            let mut paths = Paths { active, ..Paths::default() };
            (1..=9).for_each(|spare| paths.open(Duration::ZERO, token(1), Some(spare)));
            assert_eq!(Vec::from_iter((1..=9).filter(|&id| paths.is_open(PathId(id)))), expected);
        }
    }
}
