//! Recordings, and their replays.

use std::collections::HashSet;
use std::sync::atomic::{AtomicI64, Ordering};

use serde::{Deserialize, Serialize};
use tickmesh_core::Rules;
use tickmesh_core::game::*;
use tickmesh_core::replay::{Pass, Replay};
use tickmesh_lab::{Inspect, Setup, Sim};

use crate::probe::{self, Probe};
use crate::world::*;

const SCORE: Field<i64> = Field::new("score");

/// A game whose rules can be changed, and can do what rules must not.
struct Darts {
    points: i64,
    is_mended: bool,
}

const DARTS: Darts = Darts { points: 1, is_mended: false };

#[derive(Serialize, Deserialize)]
enum Command {
    Score,
    Report,
    ReportFor(String),
    Crash,
    ReadAGlobal,
    ReadASetsOrder,
}

impl Game for Darts {
    type State = ();
    type Command = Command;
    type Event = ();
    type Message = ();

    fn kinds(&self) -> Vec<KindSpec> {
        vec![KindSpec::character(Kind("player")).field(SCORE, 0)]
    }

    fn command(&self, cx: &mut Context<Self>, player: EntityId, command: Command) {
        static GLOBAL: AtomicI64 = AtomicI64::new(1);
        let points = match command {
            Command::Score => self.points,
            Command::Report => return cx.record("a cheat"),
            Command::ReportFor(cause) => return cx.record(&cause),
            Command::Crash => return assert!(self.is_mended, "as planted"),
            Command::ReadAGlobal => GLOBAL.fetch_add(1, Ordering::Relaxed),
            Command::ReadASetsOrder => {
                HashSet::<i64>::from_iter(0..64).iter().fold(0, |sum, n| (sum * 31 + n) % 1_000_003)
            }
        };
        cx.set(player, SCORE, cx.get(player, SCORE).unwrap() + points);
    }
}

fn darts() -> (Sim, usize) {
    let mut sim = Sim::new(Setup::new(field(60, 30), DARTS, 1));
    sim.crowd(5, WALK, "rtt=80ms,loss=10%");
    let bot = sim.join("");
    (sim, bot)
}

fn order(sim: &mut Sim, bot: usize, command: Command) {
    let json = serde_json::to_vec(&command).unwrap();
    sim.bot_mut(bot).client_mut().unwrap().send_command(Delivery::Reliable, json).unwrap();
}

fn play(sim: &mut Sim, bot: usize, command: Command) {
    order(sim, bot, command);
    sim.pass(secs(1));
}

fn record(sim: &mut Sim) -> Vec<u8> {
    sim.record(sim.world().maps[0].zones[0].id).unwrap()
}

fn replay(game: impl Game, file: &[u8]) -> Result<(Replay, Vec<Pass>), String> {
    let mut replay = Replay::open(file.to_vec().into(), Rules::new(game).unwrap().into())?;
    let passes = std::iter::from_fn(|| replay.next_pass().transpose()).collect::<Result<_, _>>()?;
    Ok((replay, passes))
}

fn mismatches(passes: &[Pass]) -> usize {
    passes.iter().filter(|pass| pass.difference.is_some()).count()
}

#[test]
fn the_last_minute_or_so_replays_from_a_keyframe_with_bodies_timers_and_calls() {
    let mut sim = start(field(60, 30));
    sim.crowd(4, WALK, "rtt=80ms,loss=10%");
    let bot = sim.join("");
    for round in 0..25 {
        sim.say(bot, probe::Command::Crate(at(round as f32 * 0.1, 3.0) + Vec3::Y * 9.0));
        sim.say(bot, probe::Command::Later(secs(9), round));
        sim.say(bot, probe::Command::SlowCall(100));
        sim.pass(secs(4));
    }
    let (replay, passes) = replay(Probe::default(), &record(&mut sim)).unwrap();
    assert!((60 * 30..=82 * 30).contains(&passes.len()) && replay.is_whole(), "{}", passes.len());
    assert_eq!(mismatches(&passes), 0);
}

#[test]
fn a_keyframe_does_not_stir_what_rests() {
    let mut sim = start(field(60, 30));
    let bot = sim.join_at("", at(0.0, 0.0));
    (0..3).for_each(|layer| sim.say(bot, probe::Command::Crate(Vec3::new(5.0, 0.5 + layer as f32, 5.0))));
    sim.pass(secs(8));
    let saved_at = |sim: &Sim| Vec::from_iter(sim.entities(probe::CRATE).iter().map(|id| sim.store().rows()[id].tick));
    let before = (sim.sees(bot, "crate"), saved_at(&sim));
    sim.pass(secs(45));
    assert_eq!((before.1.len(), (sim.sees(bot, "crate"), saved_at(&sim))), (3, before));
}

#[test]
fn every_zone_replays_through_faults_splits_and_publishes() {
    let mut sim = cluster();
    (sim.checks_replays, sim.fault_worlds) = (true, tickmesh_lab::variations(&sim.world()));
    for _ in 0..6 {
        let mut bot = sim.bot_setup().with_script(CROSS);
        (bot.rejoins, bot.config) = (true, tickmesh_client::Config::without_world());
        sim.add_bot(bot);
    }
    sim.run_with_faults(secs(60)).unwrap();
}

#[test]
fn a_changed_rule_is_found_with_its_tick_entity_and_field() {
    let (mut sim, bot) = darts();
    play(&mut sim, bot, Command::Score);
    let file = record(&mut sim);
    assert_eq!(mismatches(&replay(DARTS, &file).unwrap().1), 0);
    let (_, passes) = replay(Darts { points: 2, ..DARTS }, &file).unwrap();
    let scored = passes.iter().find(|pass| !pass.commands.is_empty()).unwrap().tick;
    let first = passes.into_iter().find_map(|pass| pass.difference).unwrap();
    assert_eq!((first.tick, first.entity, first.field.as_deref()), (scored, Some(sim.character(bot)), Some("score")));
}

#[test]
fn a_panic_writes_a_file_that_repeats_it_until_the_rules_are_mended() {
    let (mut sim, bot) = darts();
    play(&mut sim, bot, Command::Crash);
    let [file] = sim.recordings() else { panic!("{} files", sim.recordings().len()) };
    let [(broken, passes), (mended, _)] =
        [false, true].map(|is_mended| replay(Darts { is_mended, ..DARTS }, file).unwrap());
    let (panic, gone) = (broken.panic().unwrap(), mended.panic().unwrap());
    assert!(panic.was_recorded && panic.is_repeated && panic.message == "as planted" && mismatches(&passes) == 0);
    assert!(gone.was_recorded && !gone.is_repeated && gone.tick == panic.tick, "{gone:?}");
}

#[test]
fn the_rules_get_one_recording_in_ten_seconds() {
    let (mut sim, bot) = darts();
    (0..15).for_each(|_| play(&mut sim, bot, Command::Report));
    assert_eq!(sim.recordings().len(), 2);
    assert_eq!(replay(DARTS, &sim.recordings()[0]).unwrap().0.cause(), "the rules asked for it: a cheat");
}

#[test]
fn the_simulator_finds_rules_that_read_a_global_or_a_hash_sets_order() {
    for (command, is_found) in [(Command::Score, false), (Command::ReadAGlobal, true), (Command::ReadASetsOrder, true)]
    {
        let (mut sim, bot) = darts();
        sim.checks_replays = true;
        order(&mut sim, bot, command);
        let outcome = sim.run(secs(2));
        assert_eq!(outcome.as_ref().is_err_and(|broken| broken.to_string().contains("score")), is_found, "{outcome:?}");
        assert_eq!(sim.failed_replay().is_some_and(|file| file.starts_with(b"tickmesh recording")), is_found);
    }
}

#[test]
fn a_harness_opens_a_recording_at_any_tick_and_goes_on_from_there() {
    let (mut sim, bot) = darts();
    play(&mut sim, bot, Command::Score);
    let (player, bytes, file) = (sim.character(bot), record(&mut sim), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&file, &bytes).unwrap();
    let scored = replay(DARTS, &bytes).unwrap().1.iter().find(|pass| !pass.commands.is_empty()).unwrap().tick.0;
    let mut zone = Harness::replay(DARTS, &file, scored - 1);
    assert_eq!((zone.tick(), zone.cx().get(player, SCORE)), (scored - 1, Some(0)));
    zone.replay_to(scored);
    assert_eq!(zone.cx().get(player, SCORE), Some(1));
    zone.command(player, &Command::Score);
    zone.run(secs(1));
    assert_eq!(zone.cx().get(player, SCORE), Some(2));
}

#[test]
fn a_file_replays_up_to_a_cut_and_is_refused_if_it_is_damaged_or_of_another_game() {
    let (mut sim, _) = darts();
    let zone = sim.world().maps[0].zones[0].id;
    for _ in 0..4 {
        sim.pass(secs(1));
        sim.record(zone).unwrap();
    }
    let file = record(&mut sim);
    let counts = Vec::from_iter((0..file.len()).step_by(file.len() / 60).filter_map(|length| {
        let (cut, passes) = replay(DARTS, &file[..length]).ok()?;
        assert!(!cut.is_whole() && mismatches(&passes) == 0);
        Some(passes.len())
    }));
    assert!(counts.is_sorted() && counts.first() < counts.last(), "{counts:?}");
    for at in (30..file.len()).step_by(file.len() / 200) {
        let mut damaged = file.clone();
        damaged[at] ^= 4;
        assert!(replay(DARTS, &damaged).is_err_and(|why| why.contains("damaged")), "byte {at}");
    }
    assert!(replay(Probe::default(), &file).is_err_and(|why| why.contains("another game")));
    assert!(replay(DARTS, b"a letter").is_err_and(|why| why.contains("no recording")));
}

#[test]
fn a_recording_keeps_to_its_size_and_says_why_there_is_none() {
    let mut sim = start(field(60, 30));
    let (zone, bot) = (sim.world().maps[0].zones[0].id, sim.join(""));
    sim.settings.recording_mib = 1;
    for _ in 0..60 {
        sim.say(bot, probe::Command::Remember("x".repeat(30_000)));
        sim.pass(ms(500));
    }
    sim.pass(secs(10));
    let file = record(&mut sim);
    assert!(file.len() < (1 << 20) + (64 << 10) && mismatches(&replay(Probe::default(), &file).unwrap().1) == 0);
    sim.settings.recording_mib = 0;
    sim.pass(secs(1));
    assert!(sim.record(zone).unwrap_err().contains("--recording-mib"));
    sim.settings.recording_mib = 24;
    (0..9).for_each(|_| sim.say(bot, probe::Command::Beacons(vec![at(25.0, 25.0); 1_000])));
    sim.pass(secs(25));
    assert!(sim.record(zone).unwrap_err().contains("over 8192 entities"));
}

#[test]
fn a_cause_past_300_bytes_is_cut_at_a_character() {
    for (cause, kept_bytes) in [("x".repeat(300), 300), ("x".repeat(301), 300), ("x".repeat(299) + "é", 299)] {
        let (mut sim, bot) = darts();
        play(&mut sim, bot, Command::ReportFor(cause));
        let (replay, _) = replay(DARTS, &sim.recordings()[0]).unwrap();
        assert_eq!(replay.cause(), format!("the rules asked for it: {}", "x".repeat(kept_bytes)));
    }
}
