//! Sessions and a roster with no simulation: the test stands in for the zone, the threads and the clients.

use std::sync::Arc;
use std::time::Duration;

use tickmesh_wire::bits::BitWriter;
use tickmesh_wire::input::{Input, InputHistory};
use tickmesh_wire::message::Welcome;
use tickmesh_wire::notice::Reason;
use tickmesh_wire::snapshot::SnapCause;
use tickmesh_wire::{Connection, Delivery, DropReason, EntityId, ServerId, Short, Tick, TickRate, ZoneId};
use tickmesh_world::World;

use super::{Group, Mail, Roster, Session, Terms, Work};
use crate::format::Epoch;
use crate::format::mesh::Message;
use crate::format::packets::UpPacket;
use crate::format::player::Link;
use crate::format::ticket::SessionId;
use crate::frame::{Step, Ticks};
use crate::hosting::{Event, Outbox};

const NOW: Duration = Duration::ZERO;
const ADA: EntityId = EntityId(1);

pub(super) fn terms(world: World) -> Terms {
    Terms {
        catalog: Default::default(),
        catalog_hash: 0,
        offers: Default::default(),
        has_platforms: false,
        kinds: Arc::default(),
        relief: Default::default(),
        world: Arc::new(world),
        directory: Arc::default(),
        zone: ZoneId(1),
        epoch: Epoch::new(1),
        map: 0,
        token_key: [0; 32],
        max_command_bytes: 100,
        commands_per_second: 30,
    }
}

struct Rig {
    roster: Roster,
    groups: Vec<Group>,
    outbox: Outbox,
    rate: TickRate,
    tick: Tick,
}

impl Rig {
    fn new(threads: usize, hz: i64) -> Self {
        let mut world = World::load("field:10").unwrap();
        world.rate = TickRate::try_from(hz).unwrap();
        let terms = terms(world);
        let (zone, epoch, rate) = (terms.zone, terms.epoch, terms.world.rate);
        let groups = (0..threads).map(|_| Group::new(Arc::new(terms.clone()), [0; 32])).collect();
        let roster = Roster::new(terms, threads, [0; 32]);
        Self { roster, groups, outbox: Outbox::new(zone, epoch), rate, tick: Tick(0) }
    }

    fn join(&mut self, you: EntityId) {
        let welcome = Welcome { you, rate: self.rate, tick: self.tick, tuning: Default::default(), kinds: Vec::new() };
        let link = Link { gateway: ServerId(1), client: you.0, path: 0 };
        self.roster.start(NOW, Session::new(NOW, SessionId(1), link, 0, 0, welcome), Vec::new(), &mut self.outbox);
    }

    /// Sends so many packets of Ada's, each with one new input.
    fn flood(&mut self, packets: u16) {
        let (mut client, mut writer) = (Connection::new(NOW, 0), BitWriter::default());
        for number in 0..packets {
            client.write_packet(NOW, (0, 0), &mut writer, |writer| {
                writer.flag(true);
                let history =
                    InputHistory { newest: Short(number), inputs: vec![Input::default()], ..Default::default() };
                history.write(100, writer);
            });
            let packet = UpPacket { character: ADA, session: SessionId(1), payload: writer.finish() };
            assert!(self.roster.handle_packet(NOW, &packet, &mut self.outbox));
        }
    }

    fn ask(&mut self) -> Vec<(usize, Work)> {
        self.tick += 1;
        self.roster.collect(NOW, Ticks { first: self.tick, last: self.tick }, &mut self.outbox);
        self.roster.take_work()
    }

    fn answer(&mut self, work: Vec<(usize, Work)>) {
        for (number, work) in work {
            let results = self.groups[number].run(NOW, work);
            self.outbox.add_tally(&results.tally);
            if let Some(batch) = results.batch {
                self.roster.handle_batch(NOW, number, batch, &mut self.outbox);
            }
        }
    }

    fn pass(&mut self) -> Vec<Step> {
        let work = self.ask();
        self.answer(work);
        let steps = self.roster.take_inputs().moves.iter().map(|one| one.step).collect();
        self.roster.finish_pass(NOW, &mut self.outbox);
        let work = self.roster.take_work();
        self.answer(work);
        steps
    }

    fn group_sizes(&self) -> Vec<usize> {
        self.groups.iter().map(|group| group.ids().len()).collect()
    }

    fn dropped(&mut self) -> u64 {
        self.outbox.take_tally().dropped.get(&DropReason::QueueFull).copied().unwrap_or(0)
    }
}

fn with_ada(hz: i64) -> Rig {
    let mut rig = Rig::new(1, hz);
    rig.join(ADA);
    rig.pass();
    rig
}

#[test]
fn inputs_past_two_seconds_or_32_are_an_overrun() {
    for (hz, limit) in [(10, 32), (30, 60), (128, 256)] {
        let is_overrun = |inputs| {
            let mut rig = with_ada(hz);
            // A second player makes room for the packets in the group's queue.
            rig.join(EntityId(2));
            rig.flood(inputs);
            rig.pass() == [Step::Lost(SnapCause::Overrun)]
        };
        assert_eq!([limit, limit + 1].map(is_overrun), [false, true], "{hz} Hz");
    }
}

#[test]
fn packets_past_128_between_two_passes_are_not_acknowledged_and_past_256_do_not_wait() {
    let mut rig = with_ada(128);
    rig.flood(257);
    assert_eq!(rig.dropped(), 1);
    rig.pass();
    assert_eq!(rig.dropped(), 128);
}

#[test]
fn a_zone_keeps_128_players_on_its_own_thread_and_spreads_more_until_64_are_left() {
    let mut rig = Rig::new(4, 30);
    let mut players = 0;
    for (wanted, sizes) in [(128, [128, 0, 0, 0]), (129, [0, 129, 0, 0]), (65, [0, 65, 0, 0]), (64, [64, 0, 0, 0])] {
        (players..wanted).for_each(|id| rig.join(EntityId(id + 1)));
        (wanted..players).for_each(|id| rig.roster.stop(EntityId(id + 1), None, &mut rig.outbox));
        players = wanted;
        rig.pass();
        assert_eq!(rig.group_sizes(), sizes);
    }
    (players..1_500).for_each(|id| rig.join(EntityId(id + 1)));
    rig.pass();
    assert_eq!(rig.group_sizes(), [0, 500, 500, 500]);
}

#[test]
fn a_group_that_is_overdue_is_sent_nothing_and_its_late_batch_is_in_the_next_step() {
    let mut rig = with_ada(30);
    rig.flood(61);
    let late = rig.ask();
    assert!(rig.roster.is_waiting() && rig.roster.take_inputs().moves.is_empty());
    assert!(rig.ask().is_empty() && !rig.roster.is_waiting());
    rig.answer(late);
    assert_eq!(rig.roster.take_inputs().moves[0].step, Step::Lost(SnapCause::Overrun));
}

#[test]
fn a_session_that_ends_on_its_way_back_to_the_zone_is_hung_up_on_and_leaves_no_step() {
    let mut rig = with_ada(30);
    rig.flood(61);
    assert!(!rig.roster.recall(ADA));
    let work = rig.ask();
    rig.roster.stop(ADA, Some(Reason::Kicked.into()), &mut rig.outbox);
    rig.join(ADA);
    rig.answer(work);
    assert!(rig.roster.take_inputs().moves.is_empty() && !rig.roster.recall(ADA));
    let events = rig.outbox.take_events();
    assert!(matches!(events[..], [Event::ToGateway(_, Message::Close { goodbye: Some(_), .. })]), "{events:?}");
}

#[test]
#[should_panic = "1048576 events wait for a thread that does not answer"]
fn a_million_events_for_a_group_that_is_overdue_stop_the_zone() {
    let mut rig = with_ada(30);
    rig.ask();
    rig.roster.take_inputs();
    (0..=1 << 20).for_each(|_| rig.roster.send(ADA, Mail::Event(Delivery::Reliable, Default::default())));
}
