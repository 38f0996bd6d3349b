//! A real client, whose server's packets are the fuzzer's. Whatever it is told, what it draws is finite.

use std::hint::black_box;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use tickmesh_client::{Client, Controls, Helm, IVec3, PackId, PathId, Pose, Quat, Vec3, World};
use tickmesh_frontier::{HEALTH, NAME, SHOOT};
use tickmesh_wire::course::{Berth, Course, Leg};
use tickmesh_wire::message::{Message, Spare, ToClient, Welcome};
use tickmesh_wire::notice::{Goodbye, Notice, Reason};
use tickmesh_wire::worlds::{WorldNumber, WorldOffer, WorldOffers};
use tickmesh_wire::{EntityId, MAX_DATAGRAM_BYTES, ZoneId};

use super::host::{ENV, WORLD, next_tick_at};
use super::recording::{GATEWAY, RECORDING, config};
use super::steps::{Forger, MESSAGE, PAUSE, PAYLOAD, TICK, number, step, steps};

/// The first byte chooses the player, and with this bit the input has the handshake and the welcome too.
const FROM_THE_START: u8 = 2;

/// So that a ride or a course can name a platform that there is.
static WITH_LIFT: LazyLock<Arc<World>> = LazyLock::new(|| {
    let lift = "platforms = [{ name = 'lift', size = [2, 1, 2], stops = [{ position = [12, 1, -9] }] }]";
    World::parse(&format!("{WORLD}{lift}"), "fuzz.toml".as_ref()).unwrap().into()
});

pub(super) fn seeds() -> Vec<Vec<u8>> {
    let ([walker, pilot], world) = (&RECORDING.players, &ENV.world);
    let told = |message| step(MESSAGE, &Message::System(message).encode());
    let tick = world.rate.tick_at(walker.start);
    let [from, to] = [IVec3::ZERO, IVec3::splat(4_096)].map(|position| Berth { position, yaw: position.x });
    let course = Course { issued: (tick, ZoneId(1)), legs: vec![Leg { start: tick, ticks: 90, from, to }] };
    let offer = WorldOffer { number: WorldNumber(1), pack: PackId([1; 32]), bytes: 99, level: 1, tuning: world.tuning };
    let endings = [
        told(ToClient::Courses { map: 0, is_whole: true, courses: [(0, course)].into() }),
        told(ToClient::Worlds(WorldOffers { offers: vec![offer], urls: vec!["http://localhost".into()] })),
        told(ToClient::Broadcast("hello".into())),
        told(ToClient::Spare(Spare { number: 9, gateway: GATEWAY.id, token: vec![0; 8].into() })),
        told(ToClient::Revoke(0)),
        step(PAYLOAD, &Notice::Goodbye(Goodbye::from(Reason::Kicked).detail("why")).encode()),
        step(PAYLOAD, &Notice::Move(GATEWAY.id).encode()),
        step(PAUSE, &[40]),
    ];
    let mut seeds = Vec::from(endings.map(|ending| [&[0], &walker.down[..], &ending, &step(TICK, &[])].concat()));
    seeds.extend([[&[1], &pilot.down[..]].concat(), [&[FROM_THE_START], &walker.joining[..], &walker.down].concat()]);

    // The real welcome is cut in chunks that lie across bytes. This one comes first, and is easier to change.
    // It has few kinds, to fit one packet.
    let kinds = RECORDING.kinds[1..3].into();
    let welcome =
        told(ToClient::Welcome(Welcome { you: EntityId(1), rate: world.rate, tick, tuning: world.tuning, kinds }));
    let handshake = steps(&walker.joining).take_while(|&(kind, bytes)| kind != PAYLOAD || Notice::is_notice(bytes));
    let (handshake, rest) = walker.joining.split_at(handshake.map(|(kind, bytes)| step(kind, bytes).len()).sum());
    seeds.push([&[FROM_THE_START], handshake, &welcome, rest, &walker.down].concat());
    seeds
}

pub(super) fn run(input: &[u8]) -> bool {
    let Some((&choice, input)) = input.split_first() else { return false };
    let player = &RECORDING.players[usize::from(choice % 2)];
    let (mut now, [_, mut forger]) = (player.start, Forger::pair(&player.token));
    let mut client = Client::new(now, config(WITH_LIFT.clone()), &player.token.to_bytes()).unwrap();
    let joining = if choice & FROM_THE_START == 0 { &player.joining[..] } else { &[] };
    for (kind, bytes) in steps(joining).chain(steps(input)).chain([(TICK, &[][..])]) {
        if let Some(mut datagram) = forger.datagram(kind, bytes) {
            client.handle_datagram(now, PathId(1), &mut datagram);
        } else if kind == TICK || kind == PAUSE {
            now = next_tick_at(
                now + Duration::from_millis(100) * if kind == PAUSE { number(bytes) as u8 } else { 0 }.into(),
            );
            frame(now, &mut client);
        }
    }
    // A seed's own message may take the number of one real packet.
    client.stats().snapshots >= 30 && client.stats().dropped <= 1
}

fn frame(now: Duration, client: &mut Client) {
    let ready = client.abilities().find(|it| it.is_ready).map(|it| it.spec.name.clone());
    if let Some(name) = ready {
        client.use_ability(name);
    }
    client.update(
        now,
        &Controls::walking([0.3, 1.0], 1.0, 0.0).pressing(SHOOT).flying(Helm::Steer(Vec3::ONE, Quat::IDENTITY)),
    );
    while let Some(event) = client.poll_event() {
        black_box(event);
    }
    while let Some(transmit) = client.poll_transmit() {
        assert!(transmit.bytes.len() <= MAX_DATAGRAM_BYTES);
    }
    let check = |pose: Pose| {
        assert!(pose.position.is_finite() && pose.rotation.is_finite() && pose.velocity.is_finite(), "{pose:?}");
    };
    client.pose().into_iter().for_each(check);
    for entity in client.entities() {
        check(entity.pose);
        black_box((entity.get(NAME), entity.get(HEALTH)));
    }
    client.figures().for_each(|figure| check(figure.pose));
    client.projectiles().for_each(|projectile| check(projectile.pose));
    assert!(client.platforms().all(|(_, placement)| placement.position().is_finite()));
    black_box((client.resources().count(), client.modifiers().count(), client.wanted_pack().is_some()));
    black_box((client.stats(), client.next_update_at(), client.drawn_tick()));
}
