//! Views and topics.

use tickmesh_core::game::*;

use crate::hall::Step::*;
use crate::hall::*;

fn start() -> (Harness<Hall>, [EntityId; 3]) {
    let mut game = Harness::strict(Hall, field());
    let players = ["ada", "bo", "cy"].map(|name| game.join(name));
    for (player, key) in players.into_iter().zip(["a", "a", "b"]) {
        game.cx().subscribe(player, CHAT, key, true);
    }
    (game, players)
}

fn say(game: &mut Harness<Hall>, speaker: EntityId, text: &str) -> Result<(), Refusal> {
    let outcome = game.cx().publish(speaker, CHAT, "a", &text.into());
    game.run_ticks(1);
    outcome
}

#[test]
fn a_watcher_gets_the_view_at_first_and_then_only_when_it_changes() {
    let (mut game, [ada, bo, _]) = start();
    game.cx().watch::<Clerk>(ada, "a", true);
    for step in [Add(0), Add(1), Note("not shown".into()), Add(2)] {
        game.run(secs(6));
        game.ask(bo, [step]);
    }
    game.run(secs(1));
    game.cx().watch::<Clerk>(bo, "a", true);
    game.cx().watch::<Clerk>(ada, "a", false);
    game.ask(bo, [Add(4)]);
    game.run(secs(6));
    assert_eq!(game.events(ada), ["total 0", "total 1", "total 3"]);
    assert_eq!(game.events(bo), ["total 3", "total 7"]);
}

#[test]
fn a_line_reaches_the_subscribers_of_its_key_who_do_not_ignore_the_speaker() {
    let (mut game, [ada, bo, cy]) = start();
    say(&mut game, cy, "one").unwrap();
    game.cx().ignore(bo, cy, true);
    say(&mut game, cy, "two").unwrap();
    game.cx().subscribe(ada, CHAT, "a", false);
    game.ask(ada, [Publish("three".into())]);
    game.run(secs(1));
    assert_eq!([ada, bo, cy].map(|player| game.events(player).join(" ")), ["one two", "one three", ""]);
}

#[test]
fn a_rate_and_a_mute_hold_through_a_new_login_and_then_end() {
    let (mut game, [ada, bo, _]) = start();
    let outcomes = [0; 4].map(|_| say(&mut game, ada, "hi"));
    assert_eq!(outcomes, [Ok(()), Ok(()), Ok(()), Err(Refusal::TooFast)]);
    game.cx().mute(bo, secs(60));
    for player in [ada, bo] {
        game.leave(player);
        game.rejoin(player);
    }
    assert_eq!([ada, bo].map(|player| say(&mut game, player, "hi")), [Err(Refusal::TooFast), Err(Refusal::Muted)]);
    game.run(secs(60));
    assert_eq!([ada, bo].map(|player| say(&mut game, player, "hi")), [Ok(()), Ok(())]);
}

#[test]
fn no_crowd_of_speakers_gets_more_than_4_kib_a_second_through_a_topic() {
    let (mut game, [ada, ..]) = start();
    let speakers: Vec<_> = (0..150).map(|_| game.cx().spawn(STATUE, Vec3::ZERO, Vec::new()).unwrap()).collect();
    let outcomes: Vec<_> = speakers.into_iter().map(|speaker| say(&mut game, speaker, &"x".repeat(1_022))).collect();
    let heard = game.events(ada).len();
    assert!((20..=26).contains(&heard), "{heard} lines in 5 s");
    assert_eq!(outcomes.iter().filter(|&outcome| *outcome == Err(Refusal::Busy)).count(), 150 - heard);
    assert!(matches!(say(&mut game, ada, &"x".repeat(2_048)), Err(Refusal::Invalid(_))));
}

#[test]
fn a_player_who_ignores_a_257th_hears_the_first_again() {
    let (mut game, [ada, bo, cy]) = start();
    for other in [bo].into_iter().chain((1_000..1_255).map(EntityId)) {
        game.cx().ignore(ada, other, true);
    }
    say(&mut game, bo, "one").unwrap();
    game.cx().ignore(ada, cy, true);
    say(&mut game, bo, "two").unwrap();
    say(&mut game, cy, "three").unwrap();
    game.run(secs(1));
    assert_eq!(game.events(ada), ["two"]);
}
