//! Messages, payments and collections.

use std::time::Duration;

use tickmesh_core::Rules;
use tickmesh_core::game::*;

use crate::hall::Step::*;
use crate::hall::*;

fn start() -> (Harness<Hall>, EntityId) {
    let mut game = Harness::strict(Hall, field());
    let ada = game.join("ada");
    (game, ada)
}

fn gold(from: impl Into<Holder>, to: impl Into<Holder>, amount: i64) -> Payment {
    Payment::new("test").pass(from, to, "gold", amount)
}

#[test]
fn a_message_and_its_answer_take_effect_once_whenever_the_zone_crashes() {
    let mut lost = 0;
    for ticks in 0..6 {
        let (mut game, ada) = start();
        game.cx().state_mut(ada).unwrap().push("asked".into());
        game.ask(ada, [Add(1), Send(ada, "answered".into())]);
        game.run_ticks(ticks);
        game.crash();
        game.crash();
        game.run(secs(6));
        match (game.clerk().total, &game.told(ada)[..]) {
            (0, []) => lost += 1,
            (1, [asked, answered]) if asked == "asked" && answered == "answered" => {}
            other => panic!("after {ticks} ticks: {other:?}"),
        }
    }
    assert_eq!(lost, 1, "only a crash before the tick's end undoes the message, and then with its cause");
}

#[test]
fn an_entity_that_logs_out_or_is_despawned_at_once_has_still_sent_its_messages_in_order() {
    let (mut game, ada) = start();
    let statue = game.cx().spawn(STATUE, Vec3::ZERO, Vec::new()).unwrap();
    game.cx().pay(statue, gold(Holder::World, statue, 5), &String::new());
    game.ask(statue, [TryPay(gold(statue, ada, 5))]);
    game.cx().despawn(statue);
    game.run_ticks(5);
    for number in 0..100 {
        game.ask(ada, [Note(number.to_string())]);
    }
    game.leave(ada);
    game.rejoin(ada);
    game.run(secs(1));
    let expected: Vec<_> = ["Ok(())".into()].into_iter().chain((0..100).map(|number| number.to_string())).collect();
    assert_eq!((game.clerk().notes, game.balance(ada, "gold")), (expected, 5));
}

#[test]
fn messages_wait_for_a_character_that_is_offline_and_reach_any_entity() {
    let (mut game, ada) = start();
    let statue = game.cx().spawn(STATUE, Vec3::ZERO, Vec::new()).unwrap();
    game.leave(ada);
    let many: Vec<_> = (0..300).map(|number| number.to_string()).collect();
    for part in many.chunks(100) {
        game.tell::<Clerk>("a", &part.iter().map(|text| Send(ada, text.clone())).collect()).unwrap();
    }
    game.tell::<Clerk>("a", &vec![Send(statue, "hello".into())]).unwrap();
    game.run(secs(60));
    for expected in [many, Vec::new()] {
        game.rejoin(ada);
        game.run(secs(1));
        assert_eq!(game.told(ada), expected);
        game.leave(ada);
    }
    assert_eq!(game.told(statue), ["hello"]);
}

#[test]
fn a_refusal_undoes_all_of_its_message_and_goes_back_to_the_sender() {
    let (mut game, ada) = start();
    let effects = [Add(1), Pay(gold(Holder::World, ada, 5)), Put("row".into(), 7), Send(ada, "sent".into())];
    game.ask(ada, [&effects[..], &[Refuse]].concat());
    game.ask(ada, [Add(10), AddScore("row".into()), Tell("b".into(), vec![Add(1), Refuse])]);
    game.run(secs(1));
    assert_eq!((game.clerk().total, game.actor::<Clerk>("b").total, game.balance(ada, "gold")), (10, 0, 0));
    assert_eq!((game.told(ada), game.clerk().notes), (vec!["refused: no".into()], vec!["b said no".into()]));
    assert_eq!(game.tell::<Clerk>("a", &vec![Refuse]), Err("no".into()));
    assert_eq!(game.tell::<Clerk>("a", &vec![Answer]).unwrap(), r#"["b said no"]"#);
}

#[test]
fn a_panic_or_a_broken_limit_fails_that_message_alone_and_says_why() {
    let mut game = Harness::new(Hall, field());
    let ada = game.join("ada");
    let large = |kib: usize| "x".repeat(kib << 10);
    for _ in 0..4 {
        game.ask(ada, [Note(large(15))]);
    }
    let cases = [
        (vec![Panic], "it failed on the server"),
        (vec![Note(large(15))], "the actor's state takes over 65536 bytes"),
        (vec![Put("k".repeat(201), 0)], "a row's key takes over 200 bytes"),
        (vec![Tell("k".repeat(161), Vec::new())], "at most 160 bytes"),
        (vec![Publish(large(2))], "a line takes over 2048 bytes"),
        (vec![TryPay(Payment::new("test").give(ada, "glod", 1))], "did you mean \"gold\"?"),
        (vec![Send(ada, String::new()); 1_025], "over 1024"),
        (vec![ReadForEver], "over 64 reads"),
        (vec![Note(large(16))], "a message takes over 16384 bytes"),
    ];
    for (count, (steps, why)) in (1..).zip(cases) {
        game.ask(ada, [&[Add(100)], &steps[..]].concat());
        game.ask(ada, [Add(1)]);
        game.run(secs(1));
        let told = game.told(ada);
        assert!(told.len() == 1 && told[0].contains(why) && game.clerk().total == count, "{why}: {told:?}");
    }
}

#[test]
fn past_256_pending_messages_an_entity_is_refused_as_busy() {
    let (mut game, ada) = start();
    for _ in 0..258 {
        game.ask(ada, [Add(1)]);
    }
    game.run(secs(1));
    assert_eq!((game.clerk().total, game.told(ada).len()), (256, 2));
}

#[test]
fn each_payment_of_a_batch_succeeds_or_fails_as_it_would_alone() {
    let (mut game, ada) = start();
    let (bank, prize) = (Holder::named("clerk", "a"), gold(Holder::World, ada, 1).once("prize"));
    let payments = [gold(Holder::World, bank.clone(), 10), gold(bank.clone(), ada, 7), gold(bank.clone(), ada, 7)];
    for payment in payments.into_iter().chain([prize.clone(), prize, gold(bank.clone(), ada, 3)]) {
        game.ask(ada, [Add(1), TryPay(payment)]);
    }
    game.ask(ada, [Add(100), Pay(gold(ada, bank.clone(), 11)), Pay(gold(ada, bank.clone(), 1))]);
    game.run(secs(1));
    assert_eq!(game.clerk().notes, ["Ok(())", "Ok(())", "Err(Insufficient)", "Ok(())", "Err(AlreadyDone)", "Ok(())"]);
    assert_eq!((game.clerk().total, game.balance(bank, "gold"), game.cx().balance(ada, "gold")), (6, 0, 11));
    assert_eq!(game.told(ada), ["refused: there is not enough to pay with"]);
}

#[test]
fn a_unique_item_has_one_holder_and_moves_with_gold_or_not_at_all() {
    let (mut game, ada) = start();
    let (bo, sword) = (game.join("bo"), UniqueId::random(game.cx().rng()));
    let make = Payment::new("forge").give_unique(ada, sword, "sword", &7);
    let sell = |price| gold(bo, ada, price).pass_unique(ada, bo, sword);
    let steps = [make.clone(), make, sell(1), gold(Holder::World, bo, 2), sell(1), sell(1)];
    for payment in steps.into_iter().chain([Payment::new("hone").change_unique(bo, sword, &8)]) {
        game.cx().pay(ada, payment, &String::new());
    }
    game.run(secs(1));
    assert_eq!(game.told(ada), ["Done", "Insufficient", "Insufficient", "Done", "Done", "Insufficient", "Done"]);
    game.cx().read_uniques(ada, bo, &String::new());
    game.run_ticks(3);
    assert_eq!((game.told(ada), game.uniques(ada), game.balance(bo, "gold")), (vec!["8".into()], vec![], 1));

    let changes = game.counted("changes");
    game.ask(ada, [Pay(Payment::new("melt").pass_unique(bo, Holder::World, sword))]);
    game.run_ticks(3);
    assert_eq!((game.uniques(Holder::World)[0].read(), game.counted("changes")), (Ok(8), changes + 1));
}

#[test]
fn a_collection_is_paged_and_ranked_with_all_that_earlier_messages_did() {
    let (mut game, ada) = start();
    for (key, score) in [("b", 5), ("a", 5), ("c", -1), ("d", 9), ("e", 0), ("d", i64::MAX)] {
        game.ask(ada, [Put(key.into(), score)]);
    }
    game.ask(ada, [Remove("e".into()), Put("f".into(), 2), AddScore("f".into()), AddScore("e".into())]);
    game.ask(ada, [Pages(false, 2), Pages(true, 3), Rank(5), Rank(2), Rank(i64::MAX), Rank(i64::MIN)]);
    game.run(secs(1));
    assert_eq!(game.clerk().notes, ["CF", "AB", "D", "DBA", "FC", "2 of 5", "4 of 5", "1 of 5", "6 of 5"]);
    assert_eq!(game.clerk().total, 2);
}

#[test]
fn a_timer_fires_once_and_not_early_whatever_the_zone_does() {
    let (mut game, ada) = start();
    game.ask(ada, [After(secs(3), vec![Add(1)]), After(Duration::MAX, vec![Add(10)]), After(secs(0), vec![Add(100)])]);
    game.run(Duration::from_millis(2_700));
    game.crash();
    assert_eq!(game.clerk().total, 100);
    game.run(secs(10));
    assert_eq!(game.clerk().total, 101);
}

#[test]
fn players_are_found_by_name_in_any_case_with_where_they_are() {
    let (mut game, ada) = start();
    let other = game.join("Ada");
    game.leave(other);
    game.run(secs(4));
    game.ask(ada, [Find("Ada".into()), Find("nobody".into()), Find("\0".into()), Online]);
    game.run(secs(1));
    assert_eq!(game.clerk().notes, ["Ada in None", "ada in Some(\"main\")", "ada"]);
}

#[test]
fn an_actor_that_is_declared_twice_is_refused_at_the_start() {
    #[derive(Default, serde::Serialize, serde::Deserialize)]
    struct Twin;
    struct Twins;

    impl SharedActor for Twin {
        type Game = Twins;
        type Message = ();
        const KIND: &'static str = "twin";

        fn handle(&mut self, _: &mut ActorContext<Self>, (): ()) -> Result<(), Refusal> {
            Ok(())
        }
    }

    impl Game for Twins {
        type State = ();
        type Command = ();
        type Event = ();
        type Message = ();

        fn kinds(&self) -> Vec<KindSpec> {
            Hall.kinds()
        }

        fn actors(&self) -> Vec<ActorSpec<Self>> {
            vec![ActorSpec::of::<Twin>(), ActorSpec::of::<Twin>()]
        }
    }

    assert_eq!(Rules::new(Twins).err().unwrap(), "the actor \"twin\" is declared twice");
}

#[test]
fn a_message_that_makes_an_entitys_rules_panic_goes_back_to_its_actor_and_stops_the_zone_only_once() {
    let (mut game, ada) = start();
    game.ask(ada, [Send(ada, "poison".into()), Send(ada, "bread".into())]);
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| game.run(secs(1)))).is_err());
    game.crash();
    game.run(secs(6));
    assert_eq!(
        (game.told(ada), game.clerk().notes),
        (vec!["bread".into()], vec![format!("{ada} said it failed on the server")])
    );
}

#[test]
fn a_timer_that_fails_is_tried_again_until_it_can_be_handled() {
    let mut game = Harness::new(Hall, field());
    let large = || Note("x".repeat(15 << 10));
    game.tell::<Clerk>("a", &vec![After(secs(1), vec![Add(1), large()])]).unwrap();
    (0..4).for_each(|_| _ = game.tell::<Clerk>("a", &vec![large()]).unwrap());
    game.run(secs(70));
    assert_eq!(game.clerk().total, 0);
    game.tell::<Clerk>("a", &vec![Forget]).unwrap();
    game.run(secs(130));
    assert_eq!(game.clerk().total, 1);
}
