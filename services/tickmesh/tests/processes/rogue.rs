//! A client that breaks the rules, beside one that keeps them.

use std::net::UdpSocket;
use std::time::{Duration, Instant};

use rand::{Rng, RngExt, SeedableRng};
use tickmesh::client::{Controls, Movement, Reason, UdpClient, World};
use tickmesh_wire::bits::{BitReader, BitWriter};
use tickmesh_wire::input::{Input, InputHistory};
use tickmesh_wire::netcode::{self, ConnectToken};
use tickmesh_wire::notice::{Hello, Notice};
use tickmesh_wire::snapshot::Header;
use tickmesh_wire::{Connection, Envelope, Short};

use crate::harness::*;
use crate::player::{Player, token};

struct Rogue {
    socket: UdpSocket,
    netcode: netcode::Client,
    start: Instant,
    connection: Option<Connection<()>>,
    header: Option<Header>,
    goodbye: Option<Reason>,
    number: u16,
}

impl Rogue {
    fn join(control: &Control) -> Self {
        let token = ConnectToken::parse(&token(control, "rogue").0).unwrap();
        let (socket, netcode) =
            (UdpClient::bind_for(token.address()).unwrap(), netcode::Client::new(Duration::ZERO, token));
        let mut rogue =
            Self { socket, netcode, start: Instant::now(), connection: None, header: None, goodbye: None, number: 0 };
        let hello = Notice::Hello(Hello {
            capabilities: Default::default(),
            versions: World::load("field").unwrap().versions(&Movement::default()),
            path: 1,
            zone: None,
        });
        wait("a snapshot", || {
            rogue.send(&hello.encode());
            rogue.play(Input::default(), 0);
            rogue.header.is_some()
        });
        rogue
    }

    fn send(&mut self, payload: &[u8]) {
        let now = self.start.elapsed();
        for bytes in self.netcode.poll_transmit(now).into_iter().chain(self.netcode.send(now, payload)) {
            _ = self.socket.send_to(&bytes, self.netcode.server());
        }
    }

    /// Reads what has come, and sends one packet with so many new inputs.
    fn play(&mut self, input: Input, count: u16) {
        let (now, mut buffer) = (self.start.elapsed(), [0; 1_300]);
        while let Ok(length) = self.socket.recv(&mut buffer) {
            let Ok(Some(payload)) = self.netcode.handle_datagram(now, &mut buffer[..length]) else { continue };
            if let Ok(Notice::Goodbye(goodbye)) = Notice::decode(payload) {
                self.goodbye = Some(goodbye.reason);
            }
            let reader = &mut BitReader::new(payload);
            let Ok(envelope) = Envelope::read(reader) else { continue };
            self.header = reader.optional(Header::read).unwrap().or(self.header.take());
            _ = self.connection.get_or_insert_with(|| Connection::new(now, envelope.stream)).handle_packet(
                now,
                envelope,
                |_, ()| {},
            );
        }
        self.number = self.number.wrapping_add(count);
        let (snap_echo, mut writer) = (self.header.as_ref().map_or(0, |header| header.snap), BitWriter::default());
        let history = InputHistory {
            snap_echo,
            resync: 0,
            newest: Short(self.number),
            inputs: vec![input; 8 * usize::from(count)],
            aims: Vec::new(),
        };
        let Some(connection) = &mut self.connection else { return };
        connection.write_packet(now, (0, 600), &mut writer, |writer| {
            writer.flag(true);
            history.write(1_000, writer);
        });
        self.send(writer.finish());
    }

    /// A packet with no body, made by hand.
    fn forge(&mut self, fill: impl FnOnce(&mut BitWriter)) {
        let (connection, mut writer) = (self.connection.as_ref().unwrap(), BitWriter::default());
        writer.bits(
            1 | u64::from(connection.stream()) << 8 | u64::from((connection.next_number() + 1).short().0) << 16,
            32,
        );
        fill(&mut writer);
        writer.bits(0, 2);
        self.send(writer.finish());
    }
}

fn arena() -> (tempfile::TempDir, Process, Control, Player) {
    let folder = tempfile::tempdir().unwrap();
    let (dev, control) = dev(folder.path(), "--world field");
    let honest = Player::join(&control, "field", "honest");
    honest.seat().controls = Controls::walking([1.0, 0.0], 0.0, 0.0);
    (folder, dev, control, honest)
}

#[test]
fn false_acks_a_forged_view_and_an_overfilled_channel_harm_nobody() {
    let (_folder, dev, control, honest) = arena();
    let mut rogue = Rogue::join(&control);
    for claimed_ticks in [-600, 600] {
        let before = dev.metric("zone_clamped_rewinds");
        wait("a clamped rewind", || {
            let view = Short(rogue.header.as_ref().unwrap().tick.0.wrapping_add_signed(claimed_ticks).wrapping_mul(32));
            let buttons = if rogue.number % 16 < 8 { tickmesh_frontier::SHOOT } else { Default::default() };
            let mut input = Input::default();
            (input.buttons, input.view) = (buttons, view);
            rogue.play(input, 1);
            dev.metric("zone_clamped_rewinds") > before + 2.0
        });
    }
    wait("a false ack", || {
        rogue.forge(|writer| writer.bits(1 | 30_000 << 1, 26));
        dev.metric("zone_dropped_total{reason=\"false_ack") > 0.0
    });
    wait("a goodbye", || {
        // No ack, and then an empty chunk from far past the window.
        rogue.forge(|writer| writer.bits(0b110 | 20_000 << 3 | 0b11 << 19, 21));
        rogue.play(Input::default(), 1);
        rogue.goodbye == Some(Reason::Violation)
    });
    honest.plays();
    assert_eq!(honest.seat().client.stats().corrections, 0);
}

#[test]
fn floods_of_garbage_and_of_inputs_gain_nothing_and_fill_no_log() {
    let (_folder, dev, control, honest) = arena();
    // Ticks are banked from its spawn on.
    let before_spawn = Instant::now();
    let (mut rogue, stranger) = (Rogue::join(&control), UdpSocket::bind(ANY).unwrap());
    let (mut rng, from, start) =
        (rand::rngs::Xoshiro256PlusPlus::seed_from_u64(1), rogue.header.clone().unwrap().motion, Instant::now());
    let (request, log) = (
        netcode::Client::new(Duration::ZERO, ConnectToken::parse(&token(&control, "x").0).unwrap())
            .poll_transmit(Duration::ZERO)
            .unwrap(),
        dev.log(),
    );
    // Five seconds of 20,000 bad datagrams and 3,000 inputs a second, and more if a busy machine's kernel drops most.
    for millisecond in (0..60_000).take_while(|at| at % 5_000 != 0 || dev.metric("gateway_dropped_total") <= 50_000.0) {
        for _ in 0..20 {
            let mut bytes = if rng.random() { request.clone() } else { vec![0; rng.random_range(0..1_400)] };
            let start = if bytes.len() == request.len() { 100 } else { 0 };
            rng.fill_bytes(&mut bytes[start..]);
            _ = if rng.random() { &stranger } else { &rogue.socket }.send_to(&bytes, rogue.netcode.server());
        }
        (0..3).for_each(|_| rogue.play(Input::new(Default::default(), [127, 0], Default::default()), 1));
        std::thread::sleep(Duration::from_millis(millisecond).saturating_sub(start.elapsed()));
    }
    let distance_m = rogue.header.unwrap().motion.position_m().distance(from.position_m());
    assert!(distance_m <= 5.0 * before_spawn.elapsed().as_secs_f64() + 0.5, "{distance_m} m");
    Player::join(&control, "field", "latecomer");
    honest.plays();
    assert_eq!(honest.seat().client.stats().corrections, 0);
    assert!(dev.metric("gateway_dropped_total") > 50_000.0 && dev.log().len() < log.len() + 2_000);
    for reason in ["wrong_size", "wrong_type", "unknown_sender", "forged", "token_invalid", "rate_limited"] {
        assert!(dev.metric(&format!("gateway_dropped_total{{reason=\"{reason}")) > 0.0, "{reason}");
    }
}
