//! What the rules can do and are told, in a harness.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickmesh_core::Rules;
use tickmesh_core::game::*;

const BOX: Kind = Kind("box");
const HEARD: Field<Vec<u32>> = Field::new("heard");
const PAID: Field<i64> = Field::new("paid");

/// `VERSION` is that of its state, which version 2 cannot read from version 1.
struct Shop<const VERSION: u32>;

#[derive(Default, Serialize, Deserialize)]
struct State {
    outcomes: Vec<(u32, Outcome)>,
    stash: Option<Balances>,
    note: String,
}

impl<const VERSION: u32> Game for Shop<VERSION> {
    type State = State;
    type Command = String;
    type Event = String;
    type Message = u32;

    const STATE_VERSION: u32 = VERSION;
    const MAX_COMMAND_BYTES: usize = 10;
    const COMMANDS_PER_SECOND: u32 = 2;

    fn kinds(&self) -> Vec<KindSpec> {
        let player = KindSpec::character(Kind("player")).field(HEARD, Vec::new());
        vec![player, KindSpec::prop(BOX, Shape::None).field(PAID, 0).placed()]
    }

    fn items(&self) -> Vec<&str> {
        vec!["gold"]
    }

    fn upgrade(&self, saved: &Saved) -> Result<State, String> {
        if VERSION == 2 { Err("too old".into()) } else { saved.decode() }
    }

    fn message(&self, cx: &mut Context<Self>, to: EntityId, number: u32) {
        let mut heard = cx.get(to, HEARD).unwrap();
        heard.push(number);
        cx.set(to, HEARD, heard);
    }

    fn undelivered(&self, cx: &mut Context<Self>, _: EntityId, _: u32) {
        cx.count("undelivered", 1);
    }

    fn paid(&self, cx: &mut Context<Self>, entity: EntityId, number: u32, outcome: Outcome) {
        cx.count("paid", 1);
        if let Some(state) = cx.state_mut(entity) {
            state.outcomes.push((number, outcome));
        }
    }

    fn balances_read(&self, cx: &mut Context<Self>, entity: EntityId, _: u32, balances: &Balances) {
        cx.state_mut(entity).unwrap().stash = Some(balances.clone());
    }

    fn stays(&self, cx: &mut Context<Self>, player: EntityId, _: Duration) -> bool {
        cx.state(player).unwrap().note == "in combat"
    }
}

fn world(marker: &str) -> World {
    let text = format!(
        "level.builtin = 'field:40'
        markers = [{{ name = '{marker}', position = [1, 0, 1] }}]
        areas = [{{ name = 'bog', min = [0, 0, 0], max = [1, 1, 1] }}]"
    );
    World::parse(&text, Path::new("shop.toml")).unwrap()
}

type Game1 = Harness<Shop<1>>;

fn start() -> (Game1, EntityId) {
    let mut game = Harness::strict(Shop, world("box"));
    let ada = game.join("ada");
    (game, ada)
}

fn gift(to: EntityId) -> Payment {
    Payment::new("gift").give(to, "gold", 1)
}

fn outcomes(game: &mut Game1, entity: EntityId) -> Vec<(u32, Outcome)> {
    game.cx().state(entity).unwrap().outcomes.clone()
}

fn panic_of(work: impl FnOnce()) -> Option<String> {
    catch_unwind(AssertUnwindSafe(work)).err().map(|panic| *panic.downcast::<String>().unwrap())
}

#[test]
fn state_and_ledger_agree_whenever_the_zone_crashes_or_the_player_leaves() {
    let mut totals = Vec::new();
    for ticks in 0..8 {
        for (is_player, leaves) in [(true, false), (true, true), (false, false)] {
            let (mut game, ada) = start();
            let payer = if is_player { ada } else { game.cx().entities(BOX)[0] };
            game.cx().state_mut(payer).unwrap().note = "asked".into();
            (0..3).for_each(|number| game.cx().pay(payer, gift(ada), &number));
            game.run_ticks(ticks);
            if leaves {
                game.leave(ada);
                assert_eq!(game.balance(ada, "gold"), 3, "a logout holds up no payment");
                game.rejoin(ada);
            }
            game.crash();
            game.run_ticks(10);
            let gold = game.balance(ada, "gold");
            let expected = Vec::from_iter((0..gold as u32).map(|number| (number, Outcome::Done)));
            assert_eq!(outcomes(&mut game, payer), expected, "after {ticks} ticks");
            assert_eq!(game.cx().state(payer).unwrap().note == "asked", gold > 0);
            totals.push(gold);
        }
    }
    assert!(totals.contains(&0) && totals.iter().all(|gold| [0, 3].contains(gold)), "{totals:?}");
}

#[test]
fn an_entity_that_pays_and_is_despawned_does_not_come_back_to_pay_again() {
    let (mut game, ada) = start();
    let chest = game.cx().entities(BOX)[0];
    (0..9).for_each(|number| game.cx().pay(chest, gift(ada), &number));
    game.cx().despawn(chest);
    game.run_ticks(2);
    assert!((1..9).contains(&game.balance(ada, "gold")));
    game.crash();
    game.run_ticks(20);
    assert_eq!((game.balance(ada, "gold"), game.cx().entities(BOX), game.export(chest)), (9, vec![], None));
    game.cx().pay(chest, gift(ada), &0);
    game.run_ticks(3);
    assert_eq!((game.balance(ada, "gold"), game.counted("undelivered")), (9, 1));
}

#[test]
fn a_payment_of_nothing_succeeds_once_and_a_placed_entity_that_falls_goes_back() {
    let (mut game, ada) = start();
    (0..2).for_each(|number| game.cx().pay(ada, Payment::new("medal").give(ada, "gold", 0).once(ada), &number));
    let chest = game.cx().entities(BOX)[0];
    game.cx().teleport(chest, Vec3::NEG_Y * 100.0, None);
    Game::fell(&Shop::<1>, &mut game.cx(), chest);
    game.run_ticks(3);
    assert_eq!(outcomes(&mut game, ada), [(0, Outcome::Done), (1, Outcome::AlreadyDone)]);
    assert_eq!(game.cx().position(chest), Some(Vec3::new(1.0, 0.0, 1.0)));
}

#[test]
fn a_257th_payment_of_one_entity_is_busy_and_a_wrong_one_is_invalid() {
    let mut game = Harness::new(Shop::<1>, world("box"));
    let ada = game.join("ada");
    (0..=256).for_each(|number| game.cx().pay(ada, gift(ada), &number));
    let wrong = [Payment::new(""), gift(ada).give(ada, "glod", 1), gift(ada).take(ada, "gold", -1)];
    for payment in wrong.into_iter().chain([gift(ada).once("x".repeat(200))]) {
        game.cx().pay(ada, payment, &999);
    }
    game.run_ticks(300);
    let all = outcomes(&mut game, ada);
    assert_eq!((all[0], &all[1..5]), ((256, Outcome::Busy), &[(999, Outcome::Invalid); 4][..]));
    assert_eq!((all.len(), game.balance(ada, "gold")), (261, 256));
}

#[test]
fn with_16_384_entities_waiting_for_the_ledger_a_further_payment_is_busy() {
    let (mut game, ada) = start();
    for _ in 0..16_384 {
        let payer = game.cx().spawn(BOX, Vec3::ZERO, State::default()).unwrap();
        game.cx().pay(payer, gift(ada), &0);
    }
    game.events(ada);
    game.run_ticks(1);
    game.cx().pay(ada, gift(ada), &1);
    game.run_ticks(1);
    assert_eq!(outcomes(&mut game, ada), [(1, Outcome::Busy)]);
}

#[test]
fn any_holder_can_be_read_and_an_8_193rd_reading_is_refused() {
    let (mut game, ada) = start();
    let stash = Holder::named("stash", game.cx().account(ada).unwrap());
    game.cx().pay(ada, gift(ada).give(stash.clone(), "gold", 7), &0);
    game.run_ticks(2);
    (0..=8_192).for_each(|_| game.cx().read_balances(ada, stash.clone(), &0));
    game.run_ticks(3);
    assert_eq!(game.cx().state(ada).unwrap().stash, Some([("gold".into(), 7)].into()));
    assert_eq!((game.cx().balances(ada), game.counted("undelivered")), ([("gold".into(), 1)].into(), 1));
}

#[test]
fn a_cancelled_timer_never_fires_and_one_that_is_due_with_it_does() {
    let (mut game, ada) = start();
    (1..=4).for_each(|number| game.cx().after(Duration::from_secs(1), ada, &number));
    assert_eq!(game.cx().cancel_timers(ada, |number| number % 2 == 0), 2);
    game.run(Duration::from_secs(2));
    assert_eq!(game.cx().get(ada, HEARD), Some(vec![1, 3]));
}

#[test]
fn the_rules_keep_a_character_until_they_let_go_it_is_kicked_or_ten_minutes_pass() {
    let endings: [fn(&mut Game1, EntityId); 3] = [
        |game, ada| game.cx().state_mut(ada).unwrap().note.clear(),
        |game, ada| game.cx().kick(ada, "enough"),
        |game, _| game.run(Duration::from_secs(10)),
    ];
    for end in endings {
        let (mut game, ada) = start();
        game.cx().state_mut(ada).unwrap().note = "in combat".into();
        game.leave(ada);
        game.run(Duration::from_secs(590));
        assert!(game.cx().owns(ada));
        end(&mut game, ada);
        game.run_ticks(2);
        assert!(!game.cx().owns(ada));
    }
}

#[test]
fn a_strict_harness_fails_at_each_mistake_and_limit_and_a_plain_one_at_none() {
    type Mistake = fn(&mut Game1, EntityId);
    let cases: [(&str, Mistake); 14] = [
        ("\"payd\", which does not exist; did you mean \"paid\"?", |it, ada| {
            _ = it.cx().get(ada, Field::<i64>::new("payd"))
        }),
        ("field \"herd\"", |it, ada| _ = it.cx().set(ada, Field::new("herd"), 1)),
        ("another type", |it, ada| _ = it.cx().set(ada, Field::new("heard"), true)),
        ("does not fit", |it, ada| assert!(!it.cx().set(ada, HEARD, vec![1; 64]))),
        ("kind \"bax\"", |it, _| _ = it.cx().entities(Kind("bax"))),
        ("door \"gate\"", |it, _| it.cx().set_door_open("gate", true)),
        ("marker \"bxo\"", |it, _| _ = it.cx().markers("bxo")),
        ("area \"fog\"", |it, ada| _ = it.cx().area(ada, "fog")),
        ("no such map", |it, ada| it.cx().travel(ada, Destination::Map { map: "mian".into(), position: None })),
        ("no item \"glod\"", |it, ada| _ = it.cx().balance(ada, "glod")),
        ("MAX_COMMAND_BYTES", |it, ada| it.command(ada, &"123456789")),
        ("COMMANDS_PER_SECOND", |it, ada| (0..5).for_each(|_| it.command(ada, &""))),
        ("would not be sent", |it, ada| it.cx().event(ada, Delivery::Unreliable, &"x".repeat(2_000))),
        ("is not saved", |it, ada| it.cx().state_mut(ada).unwrap().note = "x".repeat(300_000)),
    ];
    for (expected, mistake) in cases {
        let outcome = |start: fn(Shop<1>, World) -> Game1| {
            panic_of(|| {
                let mut game = start(Shop, world("box"));
                let ada = game.join("ada");
                mistake(&mut game, ada);
                game.run(Duration::from_secs(4));
            })
        };
        assert_eq!(outcome(Harness::new), None);
        assert!(outcome(Harness::strict).is_some_and(|text| text.contains(expected)), "{expected}");
    }
    let mistyped = panic_of(|| _ = Harness::strict(Shop::<1>, world("Box"))).unwrap();
    assert!(mistyped.contains("shop.toml:2") && mistyped.contains("did you mean \"box\""), "{mistyped}");
}

#[test]
fn what_an_earlier_build_exported_is_imported_with_its_timers_or_refused_with_the_cause() {
    let (mut old, ada) = start();
    old.run(Duration::from_secs(60));
    old.cx().state_mut(ada).unwrap().note = "veteran".into();
    old.cx().after(Duration::from_secs(2), ada, &7);
    let chest = old.cx().entities(BOX)[0];
    old.cx().set(chest, PAID, 3);
    let [ada, chest] = [ada, chest].map(|entity| old.export(entity).unwrap());

    let mut new = Harness::strict(Shop::<3>, world("box"));
    let [ada_again, chest] = [&ada, &chest].map(|bytes| new.import(bytes).unwrap());
    new.run(Duration::from_secs(3));
    assert_eq!(new.cx().entities(BOX), [chest]);
    assert_eq!(new.cx().state(ada_again).unwrap().note, "veteran");
    assert_eq!((new.cx().get(ada_again, HEARD), new.cx().get(chest, PAID)), (Some(vec![7]), Some(3)));
    assert_eq!(Harness::strict(Shop::<2>, world("box")).import(&ada), Err("too old".into()));
    assert!(new.import(b"nonsense").unwrap_err().contains("no exported entity"));
}

#[test]
fn a_new_characters_state_takes_at_most_256_kib_and_its_summary_16() {
    /// A character's data is the length of its state, and its summary is all of that.
    struct Wordy;

    impl Game for Wordy {
        type State = String;
        type Command = ();
        type Event = ();
        type Message = ();

        fn kinds(&self) -> Vec<KindSpec> {
            vec![KindSpec::character(Kind("player"))]
        }

        fn new_character(&self, _: &str, data: &CharacterData) -> Result<String, String> {
            Ok("x".repeat(data.read()?))
        }

        fn summary(&self, state: &Self::State) -> impl Serialize {
            state.clone()
        }
    }

    let rules = Rules::new(Wordy).unwrap();
    let create = |letters: usize| rules.new_character("ada", &letters.to_string());
    let size = |letters: usize| create(letters).map(|state| state.unwrap().len());
    let most = (256 << 10) - (size(100_000).unwrap() - 100_000);
    assert_eq!(size(most), Ok(256 << 10));
    assert_eq!(size(most + 1).unwrap_err(), "its state takes 262145 bytes, and the limit is 262144");

    // As JSON, it has two quotation marks too.
    let summary = |letters: usize| rules.summary(None, create(letters).unwrap().as_deref());
    assert_eq!(summary(16_382).unwrap().len(), 16 << 10);
    assert_eq!(summary(16_383).unwrap_err(), "it takes 16385 bytes, and the limit is 16384");
}
