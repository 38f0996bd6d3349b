//! A changed client in a crowd, which says that it drew an entity where that never was.

use tickmesh_wire::bits::{BitReader, BitWriter};
use tickmesh_wire::crowd::Aim;
use tickmesh_wire::input::{Input, InputHistory};
use tickmesh_wire::motion::to_grid;
use tickmesh_wire::{Capabilities, Connection, EntityId, Envelope, MAX_PAYLOAD_BYTES, Short};

use super::rig::{INLAND, Rig, TARGET, WEST};
use crate::format::mesh::ZoneMessage;
use crate::format::packets::{DownPacket, UpPacket};
use crate::format::ticket::SessionId;
use crate::game::Vec3;
use crate::tally::Count;

/// For which an aim is held. It is longer than an input waits in the jitter buffer.
const HELD_TICKS: u64 = 30;

struct Shooter {
    rig: Rig,
    id: EntityId,
    /// From the zone's first packet on, which names the stream.
    connection: Option<Connection<()>>,
    inputs: u16,
}

impl Shooter {
    fn join(mut rig: Rig) -> Self {
        rig.capabilities = Capabilities::CROWDS;
        let id = rig.join();
        Self { rig, id, connection: None, inputs: 0 }
    }

    /// Stands still, and acknowledges all that it is sent.
    fn play(&mut self, ticks: u64, aim: Option<Aim>) {
        for _ in 0..ticks {
            self.rig.run(1);
            self.receive();
            self.send(aim);
        }
    }

    fn receive(&mut self) {
        let now = self.rig.zones[WEST].parts.now;
        for batch in std::mem::take(&mut self.rig.to_clients) {
            for packet in DownPacket::read_all(&batch) {
                let envelope = Envelope::read(&mut BitReader::new(packet.payload)).unwrap();
                let connection = self.connection.get_or_insert_with(|| Connection::new(now, envelope.stream));
                connection.handle_packet(now, envelope, |_, ()| {}).unwrap();
            }
        }
    }

    fn send(&mut self, aim: Option<Aim>) {
        let Some(connection) = &mut self.connection else { return };
        let parts = &self.rig.zones[WEST].parts;
        self.inputs += 1;
        let history = InputHistory {
            snap_echo: parts.simulation.players().get(self.id).unwrap().snap().number,
            resync: 0,
            newest: Short(self.inputs),
            inputs: vec![Input::default()],
            aims: Vec::from_iter(aim.map(|aim| (0, aim))),
        };
        let (mut writer, mut packets) = (BitWriter::default(), Vec::new());
        connection.write_packet(parts.now, (0, 0), &mut writer, |writer| {
            writer.flag(true);
            history.write(MAX_PAYLOAD_BYTES, writer);
        });
        UpPacket { character: self.id, session: SessionId(self.id.0), payload: writer.finish() }.write(&mut packets);
        self.rig.deliver(WEST, ZoneMessage::Packets(packets.into(), 0));
    }

    /// What a shot at a place meets, as the rules would test it after the latest input.
    fn shoot_at(&mut self, place: Vec3) -> Option<EntityId> {
        let mut cx = self.rig.cx(WEST);
        let (seen, eye) = (cx.seen_by(self.id), cx.eye(self.id).unwrap());
        cx.ray(seen, eye, place - eye, 100.0)?.entity
    }
}

#[test]
fn an_aim_past_0_33_m_from_a_near_entity_or_0_75_m_from_a_far_one_is_refused_and_its_shot_misses() {
    let mut rig = Rig::new();
    let mut put = |x: f32, z: f32| rig.cx(WEST).spawn(TARGET, INLAND + Vec3::new(x, 1.5, z), ()).unwrap();
    let (near, far) = (put(4.0, 0.0), put(30.0, 10.0));
    // Behind the shooter, and enough to fill its near and middle tiers.
    for number in 0..300u16 {
        put(-8.0, f32::from(number) / 100.0);
    }
    let mut shooter = Shooter::join(rig);
    // The narrower limit holds once an entity has been near for 240 packets.
    shooter.play(600, None);
    assert!(shooter.rig.count(Count::TieredSnapshots) > 240, "it is in no crowd");

    let believed = [(near, 0.3), (far, 0.7)].map(|case| (case, true));
    let refused = [(near, 0.36), (near, 5.0), (far, 0.8), (far, 5.0)].map(|case| (case, false));
    for ((target, off_m), is_believed) in believed.into_iter().chain(refused) {
        let place = shooter.rig.cx(WEST).position(target).unwrap() + Vec3::Z * off_m;
        assert_eq!(shooter.shoot_at(place), None, "{off_m} m off, it hits with no aim");

        let before = shooter.rig.count(Count::RefusedAims);
        shooter.play(HELD_TICKS, Some(Aim { entity: target, position: to_grid(place.as_dvec3()) }));
        let met = shooter.shoot_at(place);
        shooter.play(HELD_TICKS, None);
        let refusals = shooter.rig.count(Count::RefusedAims) - before;
        assert_eq!((met, refusals), if is_believed { (Some(target), 0) } else { (None, HELD_TICKS) }, "{off_m} m off");
    }
}
