//! Every format reads back what was written, within the sizes that it promises.

mod strategies;

use std::time::Duration;

use glam::IVec3;
use proptest::collection::vec;
use proptest::prelude::*;
use strategies::*;
use tickmesh_wire::bits::{BitReader, BitWriter};
use tickmesh_wire::entity::{Delta, EntityState, Transform};
use tickmesh_wire::input::{Buttons, Input, InputHistory};
use tickmesh_wire::message::Message;
use tickmesh_wire::motion::{Angles, Motion};
use tickmesh_wire::netcode::{ConnectToken, TOKEN_BYTES};
use tickmesh_wire::notice::{Goodbye, Notice, Reason, Versions};
use tickmesh_wire::snapshot::{Change, Header, Update, read_updates};
use tickmesh_wire::{Connection, Envelope, InputNumber, PacketNumber, RateLimit, Short, Tick, TickRate};

/// Written after a value, to show that its reader stops where its writer did.
const END: u32 = 0xA5C3_9617;

fn round_trip<T>(write: impl FnOnce(&mut BitWriter), read: impl FnOnce(&mut BitReader) -> T) -> T {
    let bytes = written(|writer| {
        write(writer);
        writer.bits(END.into(), 32);
    });
    let reader = &mut BitReader::new(&bytes);
    let value = read(reader);
    assert_eq!(reader.bits(32), Ok(END.into()));
    value
}

proptest! {
    #![proptest_config(seeded(512))]

    #[test]
    fn bits_round_trip_at_any_offset(
        (raw, count) in (any::<u64>(), 0..=32u32),
        (number, triple, bytes) in (number(), triple(), vec(any::<u8>(), 0..40)),
    ) {
        let read = round_trip(
            |writer| {
                writer.bits(raw, count);
                writer.unsigned(number as u64);
                writer.signed(number);
                writer.triple(triple);
                writer.bytes(&bytes);
            },
            |reader| (reader.bits(count), reader.unsigned(), reader.signed(), reader.triple(), reader.bytes(40)),
        );
        prop_assert_eq!(read, (Ok(raw & ((1 << count) - 1)), Ok(number as u64), Ok(number), Ok(triple), Ok(bytes)));
    }

    #[test]
    fn a_writer_copies_into_another(offset in 0..=32u32, numbers in vec(number(), 0..5)) {
        let write = |writer: &mut BitWriter| numbers.iter().for_each(|&number| writer.signed(number));
        let after_offset = |write: &dyn Fn(&mut BitWriter)| written(|writer| {
            writer.bits(u64::MAX, offset);
            write(writer);
        });
        let mut part = BitWriter::default();
        part.bits(5, 3);
        write(&mut part);
        let bits = 3..part.len_bits();
        part.bits(u64::MAX, 56);
        prop_assert_eq!(after_offset(&|writer| writer.copy(&part, bits.clone())), after_offset(&write));
    }

    #[test]
    fn counters_expand_across_the_wrap(wraps in 1..1u64 << 40, near in -99..99i64, ahead: i16) {
        let (near, ahead) = ((wraps << 16).strict_add_signed(near), i64::from(ahead));
        prop_assert_eq!(Tick(near).expand((Tick(near) + ahead).short()) - Tick(near), ahead);
        prop_assert_eq!(InputNumber(near).expand((InputNumber(near) + ahead).short()) - InputNumber(near), ahead);
        prop_assert_eq!(PacketNumber(near).expand((PacketNumber(near) + ahead).short()) - PacketNumber(near), ahead);
    }

    #[test]
    fn a_tick_begins_at_its_time(rate in rate(), tick in (1..1u64 << 48).prop_map(Tick)) {
        prop_assert_eq!(rate.tick_at(rate.time_of(tick)), tick);
        prop_assert_eq!(rate.tick_at(rate.time_of(tick) - Duration::from_nanos(1)), tick - 1);
    }

    #[test]
    fn input_history_round_trips(history in history()) {
        // It ends with its packet.
        let read = InputHistory::read(&mut BitReader::new(&written(|writer| history.write(usize::MAX, writer))));
        prop_assert_eq!(read, Ok(history));
    }

    #[test]
    fn a_full_packet_leaves_out_the_oldest_inputs(history in history(), limit in 4..400usize) {
        let bytes = written(|writer| history.write(limit, writer));
        let read = InputHistory::read(&mut BitReader::new(&bytes)).unwrap();
        prop_assert!(bytes.len() <= limit && history.inputs.starts_with(&read.inputs));
        prop_assert!(read == history || bytes.len() + InputHistory::MAX_PART_BYTES > limit, "there was room for more");
    }

    #[test]
    fn the_grids_survive_floats(position in prop::array::uniform3(-8_000_000..8_000_000), angles: [i16; 3]) {
        let mut motion = Motion::default();
        motion.position = position.into();
        prop_assert_eq!(Motion::at(motion.position_m().as_vec3()), motion);
        let [yaw, pitch, roll] = Angles(angles).radians();
        prop_assert_eq!(Angles::from_radians(yaw, pitch, roll), Angles(angles));
        let seen = Transform::new(&motion, motion.position, TickRate::default(), 0);
        prop_assert!(seen.position_m().as_dvec3().distance(motion.position_m()) < 0.007);
    }

    #[test]
    fn entity_deltas_round_trip((base, state) in states(), ticks in number(), rate in rate()) {
        for base in [base, EntityState::default()] {
            let delta = round_trip(|writer| state.write_delta(&base, ticks as u16, rate, writer), Delta::read);
            prop_assert_eq!(&delta.unwrap().apply(&base, ticks as u16, rate), &state);
        }
    }

    #[test]
    fn headers_and_their_motion_round_trip(header in header()) {
        prop_assert!(written(|writer| header.write(writer)).len() < header.max_bytes());
        prop_assert_eq!(round_trip(|writer| header.write(writer), Header::read), Ok(header));
    }

    #[test]
    fn updates_round_trip(updates in updates()) {
        let mut read = Vec::new();
        let take = |update: &Update| {
            read.push(update.clone());
            Ok(())
        };
        round_trip(|writer| write_updates(&updates, writer), |reader| read_updates(reader, take)).unwrap();
        prop_assert_eq!(read.len(), updates.len());
        for (read, (slot, (change, state))) in read.into_iter().zip(updates) {
            prop_assert_eq!((read.slot, read.change), (slot, change));
            if !matches!(change, Change::Leave | Change::Recede) {
                prop_assert_eq!(read.delta.apply(&EntityState::default(), 0, TickRate::default()), state);
            }
        }
    }

    #[test]
    fn notices_round_trip(notice in notice()) {
        prop_assert!(Notice::is_notice(&notice.encode()));
        prop_assert_eq!(Notice::decode(&notice.encode()), Ok(notice));
    }

    #[test]
    fn messages_round_trip(down in to_client(), up in to_server()) {
        prop_assert_eq!(Message::decode(down.encode()), Ok(down));
        prop_assert_eq!(Message::decode(up.encode()), Ok(up));
    }

    #[test]
    fn tokens_round_trip_with_or_without_padding((request, token) in token()) {
        prop_assert_eq!(token.to_bytes().len(), TOKEN_BYTES);
        for bytes in [token.to_bytes(), token.to_unpadded()] {
            let read = ConnectToken::parse(&bytes).unwrap();
            prop_assert_eq!((read.address(), read.to_bytes()), (request.address, token.to_bytes()));
        }
    }

    #[test]
    fn envelopes_round_trip((stream, messages, bytes) in packet(END)) {
        let reader = &mut BitReader::new(&bytes);
        let envelope = Envelope::read(reader).unwrap();
        prop_assert!(!Notice::is_notice(&bytes));
        prop_assert_eq!((envelope.stream, reader.bits(32)), (stream, Ok(END.into())));
        let read = Connection::<()>::new(Duration::ZERO, stream).handle_packet(Duration::ZERO, envelope, |_, ()| {});
        prop_assert_eq!(read, Ok(messages));
    }
}

#[test]
fn the_largest_input_keeps_to_the_limit() {
    let mut input = Input::new(Buttons(u16::MAX), [-1; 2], Angles([i16::MIN; 3]));
    (input.view, input.flight) = (Short(0x8000), Some(IVec3::MAX));
    let history = InputHistory { inputs: vec![input], ..InputHistory::default() };
    for limit in 4..60 {
        assert!(written(|writer| history.write(limit, writer)).len() <= limit, "over {limit} bytes");
    }
}

#[test]
fn steady_motion_takes_two_bits() {
    let rate = TickRate::try_from(32).unwrap();
    let at = |tick: i32| {
        let mut motion = Motion::default();
        motion.position = IVec3::X * 160 * tick;
        EntityState { transform: Transform::new(&motion, IVec3::X * 160 * (tick - 1), rate, 0), ..Default::default() }
    };
    let mut writer = BitWriter::default();
    at(16).write_delta(&at(10), 6, rate, &mut writer);
    assert!(at(16).transform.is_moving());
    assert_eq!(writer.len_bits(), 2);
}

#[test]
fn the_layout_of_notices_is_fixed() {
    let greeting = [0, 1, 1, 0, 2, 0, 0, 0, 0, 0, 0, 0, 3, 0, 0, 0, 0, 0, 0, 0];
    let expected = Notice::Greeting(Versions { protocol: 1, movement: 2, level: 3 });
    assert_eq!(expected.encode(), greeting);
    assert_eq!(Notice::decode(&[&greeting[..], b"from a later release"].concat()), Ok(expected));
    assert_eq!(Notice::Goodbye(Goodbye::from(Reason::Full).detail("x")).encode(), [0, 2, 8, 15, 0, 0, 0, b'x']);
    assert_eq!(Notice::decode(&[0, 2, 200, 0, 0, 0, 0]), Ok(Notice::Goodbye(Reason::Unknown.into())));
}

#[test]
fn a_client_skips_the_tuning_keys_of_a_later_release() {
    let later = std::collections::BTreeMap::from([("radius_m", 0.5), ("swim_speed_m_s", 2.0)]);
    let tuning: tickmesh_wire::Tuning = rmp_serde::from_slice(&rmp_serde::to_vec_named(&later).unwrap()).unwrap();
    assert_eq!(tuning.radius_m, 0.5);
}

#[test]
fn a_long_goodbye_is_cut_by_both_sides() {
    let mut goodbye = Goodbye::from(Reason::Kicked);
    goodbye.detail = "é".repeat(1_000);
    let bytes = Notice::Goodbye(goodbye.clone()).encode();
    assert_eq!(bytes.len(), 7 + Goodbye::MAX_DETAIL_BYTES);
    let expected = Goodbye::from(Reason::Kicked).detail(&goodbye.detail);
    assert_eq!(Notice::decode(&[&bytes[..], b"more"].concat()), Ok(Notice::Goodbye(expected)));
}

#[test]
fn a_rate_of_zero_allows_nothing() {
    assert!(!RateLimit::default().allow(Duration::from_secs(9), 0, 1));
}
