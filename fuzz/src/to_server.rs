//! A player in a running zone, whose datagrams to its gateway are the fuzzer's. The zone must go on, and log nothing.

use std::net::SocketAddr;
use std::time::Duration;

use tickmesh_client::PathId;
use tickmesh_core::cluster::gateway::Gateway;
use tickmesh_core::format::mesh::Message;
use tickmesh_core::tally::Count;
use tickmesh_wire::Capabilities;
use tickmesh_wire::MAX_DATAGRAM_BYTES;
use tickmesh_wire::message::{self, ToServer};
use tickmesh_wire::netcode::{self, ConnectToken};
use tickmesh_wire::notice::{Hello, Notice};
use tickmesh_wire::worlds::WorldNumber;

use super::host::{Entry, Host};
use super::recording::{GATEWAY, RECORDING, address, commands, gateway};
use super::steps::{FRAMES, Forger, MESSAGE, PAUSE, PAYLOAD, RAW, TICK, number, step, steps};

pub(super) fn seeds() -> Vec<Vec<u8>> {
    let system =
        [ToServer::Spent(0), ToServer::Corrections { count: 1, total_mm: 20 }, ToServer::HasWorld(WorldNumber(1))]
            .map(message::Message::System);
    let messages = commands().into_iter().map(|json| message::Message::Game(json.into())).chain(system);
    let mut endings: Vec<_> = messages.map(|message| step(MESSAGE, &message.encode())).collect();
    let request =
        netcode::Client::new(Duration::ZERO, RECORDING.players[1].token.clone()).poll_transmit(Duration::ZERO);
    let frames = Session::start(&RECORDING.players[0].token).frames;
    endings.extend([step(RAW, &request.unwrap()), step(PAYLOAD, &hello()), step(FRAMES, &frames), step(PAUSE, &[20])]);
    let seed = |player: u8, ending: &[u8]| {
        [&[player], &RECORDING.players[usize::from(player)].up[..], ending, &step(TICK, &[]).repeat(2)].concat()
    };
    endings.iter().map(|ending| seed(0, ending)).chain([seed(1, &[]), seed(1, &endings[3])]).collect()
}

pub(super) fn run(input: &[u8]) -> bool {
    let Some((&player, input)) = input.split_first() else { return false };
    let token = &RECORDING.players[usize::from(player % 2)].token;
    let (mut session, [mut forger, _]) = (Session::start(token), Forger::pair(token));
    for (kind, bytes) in steps(input) {
        let now = session.host.now;
        if let Some(mut datagram) = forger.datagram(kind, bytes) {
            // Half of what is not sealed comes from a stranger.
            let is_stranger = kind == RAW && bytes.len().is_multiple_of(2);
            session.gateway.handle_datagram(now, address(is_stranger.into(), PathId(1)), &mut datagram);
        } else if kind == TICK || kind == PAUSE {
            session.host.now += Duration::from_millis(100) * if kind == PAUSE { number(bytes) as u8 } else { 0 }.into();
            session.tick();
        } else if kind == FRAMES {
            let (zone, epoch) = session.host.zones().map(|zone| (zone.id(), zone.epoch())).next().unwrap();
            let packets = Message::Packets { zone, epoch, packets: bytes.to_vec().into() };
            session.gateway.handle_message(now, RECORDING.migration.server, packets);
        }
    }
    session.tick();
    session.host.tally.get(Count::Inputs) >= 12
}

pub(super) fn hello() -> Vec<u8> {
    Notice::Hello(Hello {
        versions: RECORDING.directory.versions,
        path: 1,
        zone: None,
        capabilities: Capabilities::ABILITIES | Capabilities::FOLLOWS_WORLD | Capabilities::CROWDS,
    })
    .encode()
}

/// Runs a handshake, and says hello if it succeeds.
pub(super) fn connect(now: Duration, gateway: &mut Gateway, from: SocketAddr, token: ConnectToken) -> bool {
    let mut client = netcode::Client::new(now, token);
    for _ in 0..2 {
        client.poll_transmit(now).into_iter().for_each(|mut bytes| gateway.handle_datagram(now, from, &mut bytes));
        gateway.flush_datagrams(|all| all.for_each(|(_, bytes)| _ = client.handle_datagram(now, &mut bytes.to_vec())));
    }
    client.send(now, &hello()).map(|mut bytes| gateway.handle_datagram(now, from, &mut bytes)).is_some()
}

struct Session {
    gateway: Gateway,
    host: Host,
    /// The zone's last batch of packets.
    frames: Vec<u8>,
}

impl Session {
    /// The migration's image is the quickest way to a zone in full swing.
    fn start(token: &ConnectToken) -> Self {
        let tape = &RECORDING.migration;
        let (mut host, mut gateway) = (Host::new(tape.start, tape.server), gateway(&RECORDING.directory));
        for entry in &tape.entries {
            if host.zones().next().is_none() {
                host.handle(entry.clone());
            }
        }
        assert!(connect(host.now, &mut gateway, address(0, PathId(1)), token.clone()));
        let mut session = Self { gateway, host, frames: Vec::new() };
        session.tick();
        session
    }

    fn tick(&mut self) {
        let Self { gateway, host, frames } = self;
        gateway.handle_time(host.now);
        gateway.take_messages().into_iter().for_each(|(_, message)| host.handle(Entry::Message(GATEWAY.id, message)));
        host.handle(Entry::Tick);
        for (_, message) in host.sent.drain(..).filter(|(to, _)| *to == GATEWAY.id) {
            if let Message::Packets { packets: batch, .. } = &message {
                *frames = batch.to_vec();
            }
            gateway.handle_message(host.now, RECORDING.migration.server, message);
        }
        gateway.flush_datagrams(|all| all.for_each(|(_, bytes)| assert!(bytes.len() <= MAX_DATAGRAM_BYTES)));
        // A pause stops the zone's clock too, and it rightly says that it is behind.
        let expected = ["a command of player", "it cannot hold its tick", "it holds its tick again"];
        host.warnings.retain(|warning| !expected.iter().any(|start| warning.starts_with(start)));
        assert!(host.warnings.is_empty() && host.zones().count() == 1, "{:?}", host.warnings);
    }
}
