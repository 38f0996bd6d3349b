//! Takes a zone's queues and counters to each limit and past it, which needs a closer hold than the simulator gives.

mod aims;
mod rig;
mod saving;

use std::sync::Arc;
use std::time::Duration;

use tickmesh_wire::{DropReason, EntityId, ServerId, ZoneId};

use self::rig::{EAST, INLAND, Note, Noter, Rig, STONE, WEST};
use crate::cluster::node::{Action, Node};
use crate::format::directory::{Directory, Placement};
use crate::format::effect::Effect;
use crate::format::mesh::{Message, ZoneMessage};
use crate::format::order::Order;
use crate::format::packets::UpPacket;
use crate::format::storage::Request;
use crate::format::ticket::SessionId;
use crate::game::{Context, Holder, Move, Outcome, Transfer, Vec3};
use crate::tally::Count;

/// A character that is in no zone and no database.
const NOBODY: EntityId = EntityId(1 << 31);
/// Enough for a checkpoint.
const SAVE_TICKS: u32 = 100;

fn stone(rig: &mut Rig) -> EntityId {
    rig.cx(WEST).spawn(STONE, INLAND, ()).unwrap()
}

fn send(rig: &mut Rig, to: EntityId, numbers: std::ops::Range<u32>) {
    numbers.for_each(|number| rig.cx(WEST).send(to, &number));
}

#[test]
fn past_250_000_entities_nothing_spawns_and_a_player_still_comes_in() {
    let mut rig = Rig::new();
    (0..250_000).for_each(|_| _ = stone(&mut rig));
    assert_eq!((rig.cx(WEST).spawn(STONE, INLAND, ()), rig.dropped(DropReason::QueueFull)), (None, 1));
    let player = rig.join();
    assert!(rig.cx(WEST).owns(player));
}

#[test]
fn a_generation_that_has_used_its_ids_stops_and_the_next_starts_from_its_checkpoints() {
    let mut rig = Rig::new();
    rig.zones[WEST].simulation_mut().skip_entity_ids(u32::MAX - 1);
    let last = stone(&mut rig);
    rig.run(SAVE_TICKS);
    rig.zones[WEST]
        .guard(Duration::ZERO, |zone| _ = Context::<Noter>::new(zone.simulation_mut()).spawn(STONE, INLAND, ()));
    rig.run(1);
    assert!(rig.zones[WEST].is_gone() && rig.panics[0].contains("used up its entity ids"), "{:?}", rig.panics);
    rig.restart();
    rig.run(2);
    assert_eq!((rig.cx(WEST).entities(STONE), last.0 as u32), (vec![last], u32::MAX));
    assert!(stone(&mut rig) > last);
}

#[test]
fn a_late_pass_runs_half_a_second_of_ticks_and_skips_the_older() {
    let mut rig = Rig::new();
    for (due, skipped) in [(15, 0), (16, 1), (90, 75)] {
        rig.zones[WEST].take_tally();
        rig.tallies = Default::default();
        rig.pass_after(due, &[WEST]);
        let counts = [Count::Ticks, Count::LateTicks, Count::SkippedTicks].map(|it| rig.count(it));
        assert_eq!(counts, [15, 14, skipped]);
    }
}

#[test]
fn messages_past_65_536_in_the_queue_are_refused_and_the_rules_are_told() {
    let mut rig = Rig::new();
    let to = stone(&mut rig);
    send(&mut rig, to, 0..65_537);
    assert!(!rig.cx(WEST).try_send(to, &0));
    rig.run(2);
    assert!(rig.take_notes(WEST).into_iter().eq((0..65_536).map(Note::Got).chain([Note::Undelivered(65_536)])));
    assert!(rig.cx(WEST).try_send(to, &0));
}

#[test]
fn rules_that_queue_a_million_effects_stop_their_zone() {
    let mut rig = Rig::new();
    let to = stone(&mut rig);
    rig.zones[WEST]
        .guard(Duration::ZERO, |zone| (0..=1 << 20).for_each(|_| zone.simulation_mut().post(to, Effect::Despawn)));
    rig.run(1);
    assert!(rig.panics[0].contains("have queued 1048576"), "{:?}", rig.panics);
}

#[test]
fn timers_past_65_536_in_a_tick_are_late_and_none_is_lost() {
    let mut rig = Rig::new();
    for first in (0..100_000).step_by(250) {
        let id = stone(&mut rig);
        (first..first + 250).for_each(|number| rig.cx(WEST).after(Duration::ZERO, id, &number));
    }
    rig.run(1);
    let mut notes = rig.take_notes(WEST);
    assert!((65_536..65_536 + 250).contains(&notes.len()), "{}", notes.len());
    rig.run(1);
    notes.extend(rig.take_notes(WEST));
    assert!(notes.into_iter().eq((0..100_000).map(Note::Got)));
}

#[test]
fn a_zone_that_cannot_hold_its_tick_refuses_logins_until_it_can_and_one_stall_is_no_overload() {
    let mut rig = Rig::new();
    let lets_in = |rig: &mut Rig| {
        let player = rig.join();
        rig.cx(WEST).owns(player)
    };
    rig.pass_after(240, &[WEST, EAST]);
    rig.run(40);
    assert!(lets_in(&mut rig));
    (0..75).for_each(|_| rig.pass_after(2, &[WEST, EAST]));
    assert!(!lets_in(&mut rig));
    assert_eq!((rig.closed.len(), rig.count(Count::OverloadRefusals)), (1, 1));
    assert!(rig.goodbyes[0].to_string().contains("cannot hold its tick"), "{:?}", rig.goodbyes);
    rig.run(150);
    assert!(lets_in(&mut rig));
}

fn payment(key: u32) -> Transfer {
    let one = Move { from: Holder::World, to: Holder::Named("bank".into()), item: "gold".into(), amount: 1 };
    Transfer::new(key.to_string(), vec![one])
}

#[test]
fn the_rules_learn_the_outcome_for_an_entity_that_is_despawned_and_a_character_that_is_offline() {
    let mut rig = Rig::new();
    let chest = stone(&mut rig);
    rig.cx(WEST).transfer(chest, payment(1));
    rig.cx(WEST).despawn(chest);
    rig.cx(WEST).transfer(NOBODY, payment(2));
    rig.run(150);
    assert_eq!(rig.take_notes(WEST), [Note::SettledAbsent(Outcome::Done); 2]);
    assert_eq!(rig.store.transfers().count(), 2);
}

#[test]
fn of_messages_for_a_player_who_is_nowhere_8192_wait_a_second_and_more_are_undelivered_at_once() {
    let mut rig = Rig::new();
    send(&mut rig, NOBODY, 0..8_193);
    rig.run(1);
    assert_eq!(rig.take_notes(WEST), [Note::Undelivered(8_192)]);
    rig.run(30);
    assert_eq!(rig.take_notes(WEST), []);
    // They are looked at four times a second.
    rig.run(8);
    assert!(rig.take_notes(WEST).into_iter().eq((0..8_192).map(Note::Undelivered)));
}

#[test]
fn what_circles_between_two_zones_is_passed_on_16_times() {
    let mut rig = Rig::new();
    for side in [WEST, EAST] {
        let (now, other) = (rig.zones[side].parts.now, rig.zones[1 - side].id());
        rig.zones[side].parts.border.leave_trail(now, NOBODY, other);
    }
    send(&mut rig, NOBODY, 0..1);
    // It goes there and back in each tick.
    rig.run(8);
    assert_eq!([WEST, EAST].map(|side| rig.take_notes(side)), [vec![], vec![]]);
    rig.run(1);
    assert_eq!([WEST, EAST].map(|side| rig.take_notes(side)), [vec![Note::Undelivered(0)], vec![]]);

    let mut packets = Vec::new();
    UpPacket { character: NOBODY, session: SessionId(1), payload: &[] }.write(&mut packets);
    rig.deliver(WEST, ZoneMessage::Packets(packets.into(), 0));
    assert_eq!((rig.passed_on, rig.dropped(DropReason::NoRoute)), (16, 2));
    rig.deliver(WEST, ZoneMessage::Detach { character: NOBODY, client: 1, left: true, hops: 0 });
    assert_eq!(rig.passed_on, 2 * 16);
    rig.attach(NOBODY, 1);
    assert_eq!((rig.passed_on, rig.dropped(DropReason::NoRoute)), (3 * 16, 4));
}

#[test]
fn a_letter_that_circles_between_servers_is_passed_on_16_times() {
    let (mut node, zone, other) = (Node::new(ServerId(1), String::new()), ZoneId(1), ServerId(2));
    let placement = Placement { map: 0, server: Some(other), epoch: crate::Epoch::new(1), target: None };
    node.handle_directory(
        Duration::ZERO,
        Arc::new(Directory { zones: [(zone, placement)].into(), ..Default::default() }),
    );
    node.handle_zone_message(zone, ZoneMessage::Packets(Default::default(), 0));
    let mut sent = 0;
    while let Some(Action::Send(_, message @ Message::ToZone { .. })) = node.take_actions().pop().filter(|_| sent < 99)
    {
        sent += 1;
        node.handle_message(Duration::ZERO, other, message);
    }
    assert_eq!((sent, node.take_tally().dropped.get(&DropReason::NoRoute)), (16, Some(&1)));
}

#[test]
fn unacknowledged_mail_closes_the_border_at_1024_and_past_16_384_messages_are_refused() {
    let mut rig = Rig::new();
    let ghost = rig.cx(EAST).spawn(STONE, Vec3::X * 5.0, ()).unwrap();
    rig.run(10);
    // The east is stalled for too short a time to count as down.
    for (numbers, is_wall, dropped) in
        [(0..1_023, false, 0), (1_023..1_024, true, 0), (1_024..16_384, true, 0), (16_384..16_385, true, 1)]
    {
        send(&mut rig, ghost, numbers);
        (0..2).for_each(|_| rig.pass_after(1, &[WEST]));
        assert_eq!((rig.has_wall(), rig.dropped(DropReason::QueueFull)), (is_wall, dropped));
    }
    rig.run(30);
    assert!(rig.take_notes(EAST).into_iter().eq((0..16_384).map(Note::Got)));
    assert_eq!(rig.take_notes(WEST), [Note::Undelivered(16_384)]);
    assert!(!rig.has_wall());
}

#[test]
fn logins_past_1024_that_wait_for_the_database_are_ignored_until_they_are_asked_for_again() {
    let mut rig = Rig::new();
    rig.is_store_slow = true;
    let characters: Vec<_> = (0..1_025).map(|_| rig.store.create_character("ada", "ada", None)).collect();
    characters.iter().for_each(|&character| rig.attach(character, character.0));
    assert_eq!((rig.asked.len(), rig.dropped(DropReason::QueueFull)), (1_024, 1));
    rig.wake_store();
    let players = |rig: &Rig| rig.zones.iter().map(|zone| zone.parts.simulation.players().len()).sum::<usize>();
    assert_eq!((players(&rig), rig.closed.len()), (1_024, 0));
    rig.attach(characters[1_024], characters[1_024].0);
    assert_eq!(players(&rig), 1_025);
}

#[test]
fn a_ban_that_overtakes_a_claim_keeps_that_account_out() {
    let mut rig = Rig::new();
    rig.is_store_slow = true;
    let [cheat, honest] = ["cheat", "honest"].map(|name| rig.store.create_character(name, name, None));
    [cheat, honest].into_iter().for_each(|character| rig.attach(character, character.0));
    rig.answer_asked();
    assert!(rig.zones[WEST].logins.is_claiming(cheat));
    rig.zones[WEST].obey(&Order::KickAccount("cheat".into(), tickmesh_wire::notice::Reason::Banned.into()));
    rig.wake_store();
    rig.run(1);
    assert_eq!((rig.zones[WEST].parts.simulation.players().ids(), &rig.closed), (vec![honest], &vec![cheat.0]));
}

#[test]
fn rivals_past_16_for_a_character_that_is_being_loaded_are_ignored() {
    let mut rig = Rig::new();
    rig.is_store_slow = true;
    (0..=17).for_each(|client| rig.attach(NOBODY, client));
    assert_eq!(rig.dropped(DropReason::QueueFull), 1);
    rig.wake_store();
    assert_eq!(rig.closed, (0..=16).collect::<Vec<_>>(), "those who waited are told that there is no such character");
}

#[test]
fn past_100_000_unsaved_rows_a_despawn_is_forgotten_and_a_leaving_character_is_not() {
    let mut rig = Rig::new();
    let (player, forgotten) = (rig.join(), stone(&mut rig));
    rig.run(SAVE_TICKS);
    for _ in 0..100_000 {
        let id = stone(&mut rig);
        rig.cx(WEST).despawn(id);
    }
    assert_eq!(rig.dropped(DropReason::QueueFull), 0);
    rig.cx(WEST).despawn(forgotten);
    assert_eq!(rig.dropped(DropReason::QueueFull), 1);
    assert!(rig.store.rows()[&player].session.is_some());
    rig.cx(WEST).kick(player, "as asked");
    rig.run(30);
    let rows = rig.store.rows();
    assert_eq!(rows.values().filter(|row| !row.id.is_character() && row.saved.is_none()).count(), 100_000);
    assert!(rows[&forgotten].saved.is_some() && rows[&player].session.is_none());
}

#[test]
fn a_row_that_the_database_refuses_is_counted_and_tried_again_while_the_others_are_saved() {
    // The second time it is the last row of an entity that has gone.
    for is_despawned in [false, true] {
        let mut rig = Rig::new();
        let (bad, good) = (stone(&mut rig), stone(&mut rig));
        rig.refused = Some(bad);
        if is_despawned {
            rig.cx(WEST).despawn(bad);
        }
        for round in 1..=2 {
            let before = rig.store.rows().get(&good).cloned();
            rig.cx(WEST).teleport(good, INLAND + Vec3::Z * round as f32, None);
            rig.run(90);
            assert_eq!((rig.count(Count::FailedRows), rig.count(Count::FailedCheckpoints)), (round, 0));
            assert!(rig.store.rows().get(&good) != before.as_ref() && !rig.store.rows().contains_key(&bad));
        }
        rig.refused = None;
        rig.run(SAVE_TICKS);
        assert_eq!((rig.store.rows()[&bad].saved.is_none(), rig.count(Count::FailedRows)), (is_despawned, 2));
    }
}

#[test]
fn of_8192_waiting_transfers_64_are_with_the_database_and_one_more_is_busy_with_its_key_unused() {
    let mut rig = Rig::new();
    let asker = stone(&mut rig);
    let pay = |rig: &mut Rig, key| rig.cx(WEST).transfer(asker, payment(key));
    rig.is_store_slow = true;
    (0..=8_192).for_each(|key| pay(&mut rig, key));
    rig.run(5);
    assert_eq!(rig.asked.iter().filter(|(.., request)| matches!(request, Request::Transfer(_))).count(), 64);
    assert_eq!(rig.take_notes(WEST), [Note::Settled(Outcome::Busy)]);
    assert_eq!(rig.count(Count::LedgerRefusals), 1);
    // An entity that has none waiting is not refused for another's.
    let other = stone(&mut rig);
    rig.cx(WEST).transfer(other, payment(9_999));
    rig.wake_store();
    pay(&mut rig, 8_192);
    rig.run(8_192 / 64 + 1);
    assert!(rig.take_notes(WEST) == [Note::Settled(Outcome::Done); 8_194]);
}
