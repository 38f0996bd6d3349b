//! Values of every format, drawn so that both the short codes and the extremes come up often.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use glam::{IVec3, Vec3};
use proptest::array::uniform3;
use proptest::collection::{btree_map, btree_set, vec};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use rand::SeedableRng;
use rand::rngs::ChaCha20Rng;
use strum::IntoEnumIterator;
use tickmesh_wire::ability::*;
use tickmesh_wire::bits::BitWriter;
use tickmesh_wire::entity::{EntityState, Transform};
use tickmesh_wire::input::{Buttons, Input, InputHistory, MAX_INPUTS_PER_PACKET};
use tickmesh_wire::message::{Message, Spare, ToClient, ToServer, Welcome};
use tickmesh_wire::motion::{Angles, Motion, Ride, Stance};
use tickmesh_wire::netcode::{ConnectToken, TokenRequest, USER_DATA_BYTES};
use tickmesh_wire::notice::{Goodbye, Hello, Notice, Reason, Versions};
use tickmesh_wire::schema::{FieldType, KindInfo, MAX_FIELDS, Shape, Value};
use tickmesh_wire::snapshot::{
    Basis, Change, FlightLimits, Header, MAX_SLOTS, MAX_SWITCHES, Mode, Pacing, SnapCause, UpdateWriter,
};
use tickmesh_wire::worlds::WorldNumber;
use tickmesh_wire::{Connection, Delivery, EntityId, ServerId, Short, Tick, TickRate, Tuning, ZoneId};

pub(crate) fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

pub(crate) fn written(write: impl FnOnce(&mut BitWriter)) -> Vec<u8> {
    let mut writer = BitWriter::default();
    write(&mut writer);
    writer.finish().to_vec()
}

/// A number of any width and either sign. Cast down, it serves every integer type.
pub(crate) fn number() -> BoxedStrategy<i64> {
    let edges = vec![i64::MIN, i64::MAX, i32::MIN.into(), i32::MAX.into(), i16::MIN.into(), i16::MAX.into()];
    let any_width = (any::<i64>(), 0..64).prop_map(|(value, shift)| value >> shift);
    prop_oneof![2 => -1..=1i64, 4 => any_width, 1 => select(edges)].boxed()
}

pub(crate) fn triple() -> BoxedStrategy<[i32; 3]> {
    prop_oneof![1 => uniform3(-1..=1), 3 => uniform3(number().prop_map(|value| value as i32))].boxed()
}

fn angles() -> impl Strategy<Value = Angles> {
    triple().prop_map(|angles| Angles(angles.map(|angle| angle as i16)))
}

fn entity_id() -> impl Strategy<Value = EntityId> {
    number().prop_map(|id| EntityId(id as u64))
}

pub(crate) fn rate() -> impl Strategy<Value = TickRate> {
    (10..=128i64).prop_map(|hz| hz.try_into().unwrap())
}

fn blob(limit: usize) -> impl Strategy<Value = Bytes> {
    vec(any::<u8>(), 0..=limit).prop_map(Bytes::from)
}

pub(crate) fn history() -> impl Strategy<Value = InputHistory> {
    let input = (triple(), angles(), prop::option::of(triple())).prop_map(|([buttons, axes, view], angles, flight)| {
        let is_crouching = axes >> 16 & 1 == 1;
        let (buttons, axes) = (Buttons(buttons as u16), [axes as i8, (axes >> 8) as i8]);
        let mut input = Input::new(buttons, axes, angles);
        (input.view, input.flight) = (Short(view as u16), flight.map(IVec3::from));
        input.crouch = is_crouching;
        input.ability = (view >> 16 & 1 == 1).then_some((view >> 17) as u16 % MAX_ABILITIES as u16);
        input.world = (view >> 30 & 1 == 1).then_some(view as u8 & 15);
        input
    });
    (any::<(u8, u16)>(), 0..16u8, vec(input, 0..=MAX_INPUTS_PER_PACKET)).prop_map(
        |((snap_echo, newest), resync, inputs)| InputHistory {
            snap_echo,
            resync,
            newest: Short(newest),
            inputs,
            aims: Vec::new(),
        },
    )
}

fn motion() -> impl Strategy<Value = Motion> {
    (triple(), triple(), angles(), any::<bool>(), triple()).prop_map(|(position, velocity, angles, grounded, rest)| {
        let mut motion = Motion::default();
        (motion.position, motion.velocity) = (position.into(), velocity.into());
        (motion.angles, motion.grounded) = (angles, grounded);
        (motion.dodge_ticks, motion.cooldown_ticks, motion.custom) = (rest[0] as u16, rest[1] as u16, rest[2] as u32);
        motion.stance = Stance::from_repr(rest[0] as u8 % 4).unwrap();
        motion.platform_time = (rest[1] % 2 == 1).then_some(Short(rest[2] as u16));
        motion.ride = (rest[2] % 2 == 1).then_some(Ride::new(rest[0] as u16, velocity.into()));
        motion
    })
}

fn status() -> impl Strategy<Value = Status> {
    let countdown = || triple().prop_map(|[index, ticks, _]| Countdown { index: index as u16, ticks: ticks as u32 });
    let abilities = btree_map(0..MAX_ABILITIES as u16, (any::<u8>(), number()), 0..=MAX_KNOWN_ABILITIES);
    let missing = vec(number().prop_map(|units| units as u32), 0..=MAX_RESOURCES);
    let modifiers = vec(countdown(), 0..=MAX_ACTIVE_MODIFIERS);
    let forced = (0..4u8, any::<([i16; 2], u16)>()).prop_map(|(by, (velocity, ticks))| Forced {
        by: ForcedBy::from_repr(by).unwrap(),
        velocity,
        ticks,
    });
    let rest = (prop::option::of(countdown()), prop::option::of(forced), any::<(bool, bool, u8, u8)>());
    (abilities, missing, modifiers, rest).prop_map(|(abilities, missing, modifiers, (cast, forced, counts))| {
        let known = |(index, (spent, ticks))| Known { index, spent, ticks: if spent > 0 { ticks as u32 } else { 0 } };
        let (was_jumping, was_sprinting, uses, surprises) = counts;
        let abilities = abilities.into_iter().map(known).collect();
        Status { abilities, missing, modifiers, cast, forced, was_jumping, was_sprinting, uses, surprises }
    })
}

pub(crate) fn header() -> impl Strategy<Value = Header> {
    let limits = (1.0..1_000f32, 1.0..10_000f32, 0.25..50f32)
        .prop_map(|(speed_m_s, acceleration_m_s2, radius_m)| FlightLimits::new(speed_m_s, acceleration_m_s2, radius_m));
    let mode = prop_oneof![
        Just(Mode::Walking),
        entity_id().prop_map(Mode::Seated),
        (entity_id(), limits).prop_map(|(ship, limits)| Mode::Flying(ship, limits)),
    ];
    let basis = prop_oneof![
        (select(Vec::from_iter(SnapCause::iter())), mode, number()).prop_map(|(cause, mode, map)| Basis::Snap {
            cause,
            mode,
            map: map as u16
        }),
        (any::<(u16, bool)>(), number()).prop_map(|((number, drifted), waiting)| {
            Basis::Input { number: Short(number), waiting: waiting as u16, drifted }
        }),
    ];
    let pacing = (triple(), 0..16u8).prop_map(|([depth, lead, starved], resync_echo)| Pacing {
        depth: depth as u16,
        lead_error: lead as i16,
        resync_echo,
        starved_ticks: starved as u32,
    });
    (
        any::<(u16, u8)>(),
        basis,
        (motion(), prop::option::of(status())),
        pacing,
        btree_set(any::<u16>(), 0..=MAX_SWITCHES),
        prop::option::of(number()),
    )
        .prop_map(|((tick, snap), basis, (motion, status), pacing, switches, world)| Header {
            status: status.map(Arc::new),
            tick: Short(tick),
            snap,
            basis,
            motion,
            pacing,
            switches: Vec::from_iter(switches),
            world: world.map(|number| WorldNumber(number as u32)),
        })
}

fn text(limit: usize) -> impl Strategy<Value = String> {
    vec(any::<char>(), 0..=limit).prop_map(String::from_iter)
}

fn value() -> BoxedStrategy<Value> {
    prop_oneof![
        any::<bool>().prop_map(Value::Bool),
        number().prop_map(Value::Int),
        any::<u32>().prop_map(|bits| Value::Float(f32::from_bits(bits))),
        prop::option::of(entity_id()).prop_map(Value::Entity),
        text(80).prop_map(String::into_value),
    ]
    .boxed()
}

/// Two states of one entity, in which each part may or may not have changed.
pub(crate) fn states() -> impl Strategy<Value = (EntityState, EntityState)> {
    let pose = || (motion(), triple(), 0..8u8);
    let fields = vec((value(), prop::option::weighted(0.2, value())), 0..=MAX_FIELDS);
    (pose(), prop::option::of(pose()), fields, rate()).prop_map(|(first, second, fields, rate)| {
        let state = |(motion, step, warp): (Motion, [i32; 3], u8), fields| {
            let transform = Transform::new(&motion, motion.position.wrapping_sub(step.into()), rate, warp);
            EntityState { transform, fields: Arc::new(fields) }
        };
        let (before, after) = fields.into_iter().map(|(old, new)| (old.clone(), new.unwrap_or(old))).unzip();
        (state(first, before), state(second.unwrap_or(first), after))
    })
}

/// Updates in order of slot, with runs of neighbours and of like changes.
pub(crate) fn updates() -> impl Strategy<Value = Vec<(u16, (Change, EntityState))>> {
    let change = prop_oneof![
        1 => Just(Change::Leave),
        1 => (triple(), entity_id()).prop_map(|([age, kind, _], id)| Change::Whole { age, id, kind: kind as u16 }),
        1 => triple().prop_map(|[age, span, _]| Change::Delta { age, span: (span as u16).max(1) }),
        1 => Just(Change::Recede),
        3 => Just(Change::Delta { age: 0, span: 3 }),
    ];
    let last = MAX_SLOTS as u16 - 1;
    let slot = prop_oneof![4 => 0..8u16, 1 => 0..last, 1 => Just(last)];
    btree_map(slot, (change, states().prop_map(|(state, _)| state)), 0..8).prop_map(Vec::from_iter)
}

/// Writes each state as a difference from the default one.
pub(crate) fn write_updates(updates: &[(u16, (Change, EntityState))], writer: &mut BitWriter) {
    let mut list = UpdateWriter::default();
    for (slot, (change, state)) in updates {
        let before = writer.len_bits();
        list.begin(*slot, *change, writer);
        assert!(writer.len_bits() - before <= UpdateWriter::max_bits(*change));
        if !matches!(change, Change::Leave | Change::Recede) {
            state.write_delta(&EntityState::default(), 0, TickRate::default(), writer);
        }
    }
    list.finish(writer);
}

pub(crate) fn notice() -> impl Strategy<Value = Notice> {
    let versions =
        || any::<(u16, u64, u64)>().prop_map(|(protocol, movement, level)| Versions { protocol, movement, level });
    prop_oneof![
        (versions(), any::<u32>(), prop::option::of(0..u64::MAX)).prop_map(|(versions, path, zone)| Notice::Hello(
            Hello {
                versions,
                path,
                zone: zone.map(ZoneId),
                capabilities: tickmesh_wire::Capabilities(path.rotate_left(7))
            }
        )),
        versions().prop_map(Notice::Greeting),
        (select(Vec::from_iter(Reason::iter())), text(200))
            .prop_map(|(reason, detail)| Notice::Goodbye(Goodbye::from(reason).detail(&detail))),
        any::<u64>().prop_map(|id| Notice::Move(ServerId(id))),
    ]
}

pub(crate) fn to_client() -> impl Strategy<Value = Message<ToClient>> {
    let shape = select(vec![Shape::None, Shape::Character, Shape::Ball(0.5), Shape::Box(Vec3::new(1.0, 2.0, 3.0))]);
    let kind = (text(8), shape, vec((text(8), value(), any::<bool>()), 0..4)).prop_map(|(name, shape, fields)| {
        let mut kind = KindInfo::new(&name, shape);
        fields.into_iter().for_each(|(name, initial, owner_only)| kind.declare(&name, initial, owner_only));
        kind
    });
    let welcome = (entity_id(), rate(), any::<u64>(), 1.0..200.0, vec(kind, 0..4)).prop_map(
        |(you, rate, tick, gravity_m_s2, kinds)| {
            let mut tuning = Tuning::default();
            tuning.gravity_m_s2 = gravity_m_s2;
            ToClient::Welcome(Welcome { you, rate, tick: Tick(tick), tuning, kinds })
        },
    );
    let system = prop_oneof![
        3 => welcome,
        1 => any::<u64>().prop_map(|zone| ToClient::Zone(ZoneId(zone))),
        1 => (any::<(u32, u64)>(), blob(300))
            .prop_map(|((number, id), token)| ToClient::Spare(Spare { number, gateway: ServerId(id), token })),
        1 => any::<u32>().prop_map(ToClient::Revoke),
        1 => text(40).prop_map(ToClient::Broadcast),
    ];
    prop_oneof![1 => blob(100).prop_map(Message::Game), 5 => system.prop_map(Message::System)]
}

pub(crate) fn to_server() -> impl Strategy<Value = Message<ToServer>> {
    prop_oneof![
        blob(100).prop_map(Message::Game),
        any::<u32>().prop_map(|number| Message::System(ToServer::Spent(number))),
        any::<(u16, u32)>().prop_map(|(count, total_mm)| Message::System(ToServer::Corrections { count, total_mm })),
    ]
}

pub(crate) fn token() -> impl Strategy<Value = (TokenRequest, ConnectToken)> {
    any::<(IpAddr, u16, u64, u64, i32, u64)>().prop_map(|(ip, port, now_s, lifetime_s, timeout_s, seed)| {
        let (address, user_data) = (SocketAddr::new(ip, port), [seed as u8; USER_DATA_BYTES]);
        let request = TokenRequest { address, now_s, lifetime_s, timeout_s, user_data };
        let token = ConnectToken::generate(&request, &[7; 32], &mut ChaCha20Rng::seed_from_u64(seed));
        (request, token)
    })
}

/// A stream's number, a few messages, and the first packet of that stream: those messages and a 32-bit body.
pub(crate) fn packet(body: u32) -> impl Strategy<Value = (u8, Vec<Bytes>, Vec<u8>)> {
    (any::<u8>(), vec(blob(150), 0..3), vec(blob(250), 0..3)).prop_map(move |(stream, unreliable, reliable)| {
        let mut connection = Connection::new(Duration::ZERO, stream);
        for (delivery, messages) in [(Delivery::Unreliable, &unreliable), (Delivery::Reliable, &reliable)] {
            for message in messages {
                connection.send(Duration::ZERO, delivery, message.clone()).unwrap();
            }
        }
        let bytes = written(|writer| {
            connection.write_packet(Duration::ZERO, (1_000, 4), writer, |writer| writer.bits(body.into(), 32))
        });
        (stream, [unreliable, reliable].concat(), bytes)
    })
}
