//! No parser panics or takes memory without bound, whether its bytes are noise or a valid encoding with damage.

mod strategies;

use std::hint::black_box;
use std::time::Duration;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use strategies::*;
use tickmesh_wire::bits::BitReader;
use tickmesh_wire::entity::EntityState;
use tickmesh_wire::input::{InputHistory, MAX_INPUTS_PER_PACKET};
use tickmesh_wire::message::{Message, ToClient, ToServer};
use tickmesh_wire::netcode::{Client, ConnectToken};
use tickmesh_wire::notice::Notice;
use tickmesh_wire::snapshot::{Change, Header, MAX_SLOTS, UpdateWriter, read_updates};
use tickmesh_wire::{Connection, Delivery, DropReason, Envelope, MAX_PAYLOAD_BYTES, TickRate};

/// The densest input is a list of empty updates, which ends at `MAX_SLOTS`.
const MAX_HEAP_BYTES: u64 = 512 << 10;
/// serde reserves up to 1 MiB for the length that a list claims, and a welcome has lists two deep.
const MAX_MESSAGE_HEAP_BYTES: u64 = 3 << 20;

/// Says whether the bytes parsed.
type Parser = fn(&[u8]) -> bool;

fn inputs(bytes: &[u8]) -> bool {
    InputHistory::read(&mut BitReader::new(bytes)).is_ok()
}

fn snapshot_header(bytes: &[u8]) -> bool {
    Header::read(&mut BitReader::new(bytes)).is_ok()
}

/// Uses what it parsed as a client does, since a wild value does its harm there.
fn snapshot_updates(bytes: &[u8]) -> bool {
    let (mut base, rate) = (EntityState::default(), TickRate::default());
    let parsed = read_updates(&mut BitReader::new(bytes), |update| {
        assert!(usize::from(update.slot) < MAX_SLOTS);
        let state = update.delta.apply(&base, u16::MAX, rate);
        assert!(base.transform.pose_towards(&state.transform, (1.0, 3.0), rate, |_, point| point).0.is_finite());
        base = state;
        Ok(())
    });
    parsed.is_ok()
}

fn envelope(bytes: &[u8]) -> bool {
    let Ok(envelope) = Envelope::read(&mut BitReader::new(bytes)) else { return false };
    let (now, mut connection) = (Duration::from_secs(1), Connection::new(Duration::ZERO, envelope.stream));
    connection.send(now, Delivery::Reliable, vec![0; 500].into()).unwrap();
    written(|writer| connection.write_packet(now, (200, 0), writer, |_| ()));
    connection.handle_packet(now, envelope, |_, ()| {}).is_ok()
}

fn any_notice(bytes: &[u8]) -> bool {
    Notice::decode(bytes).is_ok()
}

fn connect_token(bytes: &[u8]) -> bool {
    let Ok(token) = ConnectToken::parse(bytes) else { return false };
    let mut client = Client::new(Duration::ZERO, token);
    for seconds in [0, 1, 1 << 20, 1 << 40] {
        black_box((client.poll_transmit(Duration::from_secs(seconds)), client.server()));
    }
    true
}

fn message(bytes: &[u8]) -> bool {
    Message::<ToClient>::decode(bytes.to_vec().into()).is_ok()
        | Message::<ToServer>::decode(bytes.to_vec().into()).is_ok()
}

fn within(heap_bytes: u64, parser: Parser, bytes: &[u8]) -> bool {
    let mut parsed = false;
    let peak = allocation_counter::measure(|| parsed = parser(black_box(bytes))).bytes_max;
    assert!(peak <= heap_bytes, "{} bytes took {peak} of heap", bytes.len());
    parsed
}

#[derive(Debug, Clone)]
enum Damage {
    Flip(u8),
    Overwrite(Vec<u8>),
    Insert(Vec<u8>),
    Cut,
}

fn damage() -> impl Strategy<Value = Vec<(Index, Damage)>> {
    // Zeros make a long gamma code, and the rest are MessagePack's longest list, map, string and bytes.
    let huge = select(vec![0, 0xDD, 0xDF, 0xDB, 0xC6]).prop_map(|tag| vec![tag, 0xFF, 0xFF, 0xFF, 0x7F]);
    let run = prop_oneof![vec(any::<u8>(), 1..6), vec(Just(0), 1..10), huge].boxed();
    let damage = prop_oneof![
        4 => (0..8u8).prop_map(Damage::Flip),
        3 => run.clone().prop_map(Damage::Overwrite),
        2 => run.prop_map(Damage::Insert),
        1 => Just(Damage::Cut),
    ];
    vec((any::<Index>(), damage), 1..8)
}

/// Parses `bytes` whole, and again after each piece of damage.
fn survives(heap_bytes: u64, parser: Parser, mut bytes: Vec<u8>, damage: Vec<(Index, Damage)>) {
    assert!(within(heap_bytes, parser, &bytes), "it was not valid to begin with");
    for (at, damage) in damage {
        let at = at.index(bytes.len() + 1);
        match damage {
            Damage::Flip(bit) => bytes.get_mut(at).into_iter().for_each(|byte| *byte ^= 1 << bit),
            Damage::Overwrite(run) => bytes[at..].iter_mut().zip(run).for_each(|(byte, new)| *byte = new),
            Damage::Insert(run) => drop(bytes.splice(at..at, run)),
            Damage::Cut => bytes.truncate(at),
        }
        within(heap_bytes, parser, &bytes);
    }
}

fn survives_every_parser(bytes: &[u8]) {
    for parser in [inputs, snapshot_header, snapshot_updates, envelope, any_notice, connect_token] {
        within(MAX_HEAP_BYTES, parser, bytes);
    }
    within(MAX_MESSAGE_HEAP_BYTES, message, bytes);
}

proptest! {
    #![proptest_config(seeded(1_024))]

    #[test]
    fn noise(start in vec(0..4u8, 0..3), rest in vec(any::<u8>(), 0..MAX_PAYLOAD_BYTES)) {
        survives_every_parser(&[start, rest].concat());
    }

    #[test]
    fn repeated_patterns(start in vec(0..4u8, 0..3), pattern in vec(any::<u8>(), 1..4)) {
        let bytes = start.into_iter().chain(pattern.into_iter().cycle()).take(MAX_PAYLOAD_BYTES);
        survives_every_parser(&Vec::from_iter(bytes));
    }

    #[test]
    fn damaged_inputs(history in history(), damage in damage()) {
        survives(MAX_HEAP_BYTES, inputs, written(|writer| history.write(MAX_PAYLOAD_BYTES, writer)), damage);
    }

    #[test]
    fn damaged_headers(header in header(), damage in damage()) {
        survives(MAX_HEAP_BYTES, snapshot_header, written(|writer| header.write(writer)), damage);
    }

    #[test]
    fn damaged_updates(updates in updates(), damage in damage()) {
        survives(MAX_HEAP_BYTES, snapshot_updates, written(|writer| write_updates(&updates, writer)), damage);
    }

    #[test]
    fn damaged_envelopes((_, _, bytes) in packet(0), damage in damage()) {
        survives(MAX_HEAP_BYTES, envelope, bytes, damage);
    }

    #[test]
    fn damaged_notices(notice in notice(), damage in damage()) {
        survives(MAX_HEAP_BYTES, any_notice, notice.encode(), damage);
    }

    #[test]
    fn damaged_tokens((_, token) in token(), damage in damage()) {
        survives(MAX_HEAP_BYTES, connect_token, token.to_unpadded(), damage);
    }

    #[test]
    fn damaged_messages(down in to_client(), up in to_server(), damage in damage()) {
        survives(MAX_MESSAGE_HEAP_BYTES, message, down.encode().into(), damage.clone());
        survives(MAX_MESSAGE_HEAP_BYTES, message, up.encode().into(), damage);
    }
}

#[test]
fn a_list_of_updates_ends_at_the_last_slot() {
    // One delta, and then for ever "the same again in the next slot, with no difference".
    let bytes = written(|writer| {
        UpdateWriter::default().begin(0, Change::Delta { age: 0, span: 1 }, writer);
        writer.bits(0, 2);
        (0..3_000).for_each(|_| writer.bits(0b001, 3));
    });
    let mut count = 0;
    let parsed = read_updates(&mut BitReader::new(&bytes), |_| {
        count += 1;
        Ok(())
    });
    assert_eq!((parsed, count), (Err(DropReason::Malformed), MAX_SLOTS));
    assert!(!within(MAX_HEAP_BYTES, snapshot_updates, &bytes));
}

#[test]
fn a_list_of_inputs_ends_at_its_cap() {
    let idle = |count| {
        written(|writer| {
            writer.bits(0, 28);
            (0..count).for_each(|_| writer.bits(0b011_0001, 7));
            writer.flag(false);
        })
    };
    assert!(inputs(&idle(MAX_INPUTS_PER_PACKET)));
    assert!(!inputs(&idle(MAX_INPUTS_PER_PACKET + 1)));
}

#[test]
fn an_unknown_field_is_skipped_unless_it_nests_deeply() {
    let report = |depth| {
        [&b"\x01\x81\xabCorrections\x83\xa5count\x01\xa8total_mm\x02\xa1x"[..], &vec![0x91; depth], &[0]].concat()
    };
    assert!(within(MAX_MESSAGE_HEAP_BYTES, message, &report(3)));
    assert!(!within(MAX_MESSAGE_HEAP_BYTES, message, &report(250_000)));
}
