//! Saves and adoptions that fail, and that are too large for one transaction.

use std::time::Duration;

use super::rig::{EAST, INLAND, Note, Rig, STONE, WEST};
use super::{SAVE_TICKS, stone};
use crate::format;
use crate::format::entity::SavedEntity;
use crate::format::storage::MAX_PIECE_ROWS;
use crate::game::{Payment, Vec3};
use crate::hosting::Input;

fn saved(rig: &Rig) -> usize {
    rig.store.rows().values().filter(|row| row.saved.is_some()).count()
}

#[test]
fn a_first_save_that_fails_rolls_nothing_back_and_raises_nobody_from_the_dead() {
    for is_committed in [false, true] {
        let mut rig = Rig::new();
        let (moved, despawned) = (stone(&mut rig), stone(&mut rig));
        rig.run(SAVE_TICKS);
        let mut failures = 2;
        rig.trouble = Some(Box::new(move |piece| {
            failures -= usize::from(!piece.rows.is_empty()) as i32;
            (!piece.rows.is_empty() && failures >= 0).then_some(is_committed)
        }));
        rig.restart();
        rig.run(3);
        rig.cx(WEST).teleport(moved, INLAND + Vec3::Z, None);
        rig.cx(WEST).despawn(despawned);
        rig.run(2 * SAVE_TICKS);
        assert_eq!(rig.count(crate::tally::Count::FailedCheckpoints), 2);
        assert_eq!((rig.cx(WEST).entities(STONE), rig.cx(WEST).position(moved)), (vec![moved], Some(INLAND + Vec3::Z)));
        assert_eq!((saved(&rig), rig.store.rows()[&moved].epoch.generation), (1, 1));
    }
}

#[test]
fn an_adoption_whose_answer_is_lost_is_repeated_and_happens_once() {
    let mut rig = Rig::new();
    let stones: Vec<_> = (0..10).map(|_| stone(&mut rig)).collect();
    rig.run(SAVE_TICKS);
    let mut is_first = true;
    rig.trouble =
        Some(Box::new(move |piece| (!piece.adopt.is_empty() && std::mem::take(&mut is_first)).then_some(true)));
    rig.restart();
    rig.run(SAVE_TICKS);
    assert_eq!(rig.cx(WEST).entities(STONE), stones);
    assert!(stones.iter().all(|id| rig.store.rows()[id].epoch.generation == 1));
}

#[test]
fn a_hundred_thousand_entities_are_saved_and_loaded_in_pieces() {
    let mut rig = Rig::new();
    (0..100_000).for_each(|_| _ = stone(&mut rig));
    let round = rig.zones[WEST].save().unwrap();
    rig.run(10);
    assert!(rig.zones[WEST].saved_round().number < round && saved(&rig) < 100_000);
    rig.run(20);
    assert_eq!((rig.zones[WEST].saved_round().number, saved(&rig)), (round, 100_000));
    rig.restart();
    rig.run(30);
    assert_eq!((rig.cx(WEST).entities(STONE).len(), rig.largest_piece), (100_000, MAX_PIECE_ROWS));
}

#[test]
fn pieces_shrink_until_a_slow_database_takes_them() {
    let mut rig = Rig::new();
    rig.trouble = Some(Box::new(|piece| (piece.rows.len() + piece.adopt.len() > 100).then_some(false)));
    (0..5_000).for_each(|_| _ = stone(&mut rig));
    rig.run(20 * SAVE_TICKS);
    assert_eq!(saved(&rig), 5_000);
    rig.restart();
    rig.run(20 * SAVE_TICKS);
    assert_eq!(rig.cx(WEST).entities(STONE).len(), 5_000);
}

#[test]
fn players_who_leave_during_every_piece_keep_no_round_from_ending() {
    let mut rig = Rig::new();
    let (moved, players) = (stone(&mut rig), Vec::from_iter((0..20).map(|_| rig.join())));
    rig.run(SAVE_TICKS);
    rig.is_store_slow = true;
    for (index, &player) in players.iter().enumerate() {
        rig.cx(WEST).teleport(moved, INLAND + Vec3::Z * index as f32, None);
        rig.cx(WEST).kick(player, "as asked");
        let before = rig.store.rows()[&moved].tick;
        rig.run(2);
        rig.answer_asked();
        assert!(index < 2 || rig.store.rows()[&moved].tick > before, "it was not saved in step {index}");
    }
}

#[test]
fn a_zone_that_closes_delivers_what_waits_and_saves_all_that_it_has_done() {
    let mut rig = Rig::new();
    let id = stone(&mut rig);
    rig.cx(WEST).call(id, std::future::pending(), &1);
    rig.cx(WEST).send(super::NOBODY, &2);
    rig.cx(WEST).after(Duration::from_secs(2), id, &3);
    rig.is_store_slow = true;
    rig.zones[WEST].handle(Duration::ZERO, Input::Close);
    rig.run(SAVE_TICKS);
    rig.wake_store();
    rig.run(10);
    assert!(rig.zones[WEST].is_gone());
    assert_eq!(rig.take_notes(WEST), [Note::Undelivered(2), Note::Got(1)]);
    rig.restart();
    rig.run(10);
    assert_eq!(rig.take_notes(WEST), [Note::Got(3)]);
}

#[test]
fn a_payment_in_a_zone_whose_clock_is_behind_outlasts_the_last_owners_save() {
    let mut rig = Rig::new();
    let stone = rig.cx(WEST).spawn(STONE, Vec3::X * 50.0, ()).unwrap();
    // The west runs ahead, and the east then has its turn at an earlier tick.
    rig.pass_after(3, &[WEST]);
    assert!(rig.cx(EAST).owns(stone));
    rig.cx(EAST).pay(stone, Payment::new("toll").give(stone, "gold", 1), &0);
    rig.pass_after(-2, &[EAST]);
    assert_eq!(rig.store.balance(&stone.into(), "gold"), 1);
    rig.zones[WEST].save();
    rig.pass_after(3, &[WEST]);
    let saved: SavedEntity = format::decode(rig.store.rows()[&stone].saved.as_ref().unwrap()).unwrap();
    assert_eq!(saved.pending.len(), 1);
}
