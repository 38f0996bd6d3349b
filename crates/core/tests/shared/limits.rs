//! What an actor may be called and may do, and what a player may listen to, at each limit and past it.

use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::{Deserialize, Serialize};
use tickmesh_core::Rules;
use tickmesh_core::game::*;

use crate::hall::{CHAT, Clerk, Hall, field, secs};

const ROWS: Collection<String> = Collection::new("rows");

/// A game of one actor and one topic.
struct Works {
    actor: fn() -> ActorSpec<Works>,
    burst: u32,
}

const WORKS: Works = Works { actor: ActorSpec::of::<Worker>, burst: 1 };

impl Game for Works {
    type State = ();
    type Command = ();
    type Event = String;
    type Message = ();

    fn kinds(&self) -> Vec<KindSpec> {
        Hall.kinds()
    }

    fn actors(&self) -> Vec<ActorSpec<Self>> {
        vec![(self.actor)()]
    }

    fn topics(&self) -> Vec<TopicSpec> {
        vec![TopicSpec::new(CHAT, secs(1), self.burst)]
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Worker {
    view: Option<String>,
}

/// What a worker makes so many of, or makes so many bytes long.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
enum Job {
    CollectionName,
    RowValue,
    Event,
    Answer,
    View,
    Purpose,
    Once,
    UniqueData,
    Payments,
    Rows,
    Events,
    Uniques,
    UniquesAndOnces,
    Players,
    /// These two answer with how many they find.
    CountUniques,
    CountNamesakes,
}

/// A text that takes so many bytes as JSON.
fn json_text(bytes: usize) -> String {
    "x".repeat(bytes - 2)
}

fn gift(purpose: &str) -> Payment {
    Payment::new(purpose).give(Holder::named("worker", "a"), "gold", 1)
}

fn forge(cx: &mut ActorContext<Worker>, data: &str) -> Result<(), Refusal> {
    let payment = Payment::new("forge").give_unique(cx.holder(), UniqueId::random(cx.rng()), "sword", &data);
    cx.pay(payment)
}

impl SharedActor for Worker {
    type Game = Works;
    type Message = (Job, usize);
    const KIND: &'static str = "worker";

    fn handle(&mut self, cx: &mut ActorContext<Self>, (job, size): (Job, usize)) -> Result<(), Refusal> {
        let empty = String::new();
        match job {
            Job::CollectionName => cx.put(Collection::new("x".repeat(size).leak()), "key", 0, &empty),
            // MessagePack puts three bytes before a text of this length.
            Job::RowValue => cx.put(ROWS, "key", 0, &"x".repeat(size - 3)),
            Job::Event => cx.event(EntityId(1), &json_text(size)),
            Job::Answer => cx.answer(&json_text(size)),
            Job::View => self.view = Some(json_text(size)),
            Job::Purpose => cx.pay(gift(&"x".repeat(size)))?,
            Job::Once => cx.pay(gift("gift").once(json_text(size - r#"["gift",]"#.len())))?,
            Job::UniqueData => forge(cx, &json_text(size))?,
            Job::Payments => (0..size).try_for_each(|_| cx.pay(gift("gift")))?,
            Job::Rows => (0..size).for_each(|key| cx.put(ROWS, key, 0, &empty)),
            Job::Events => (0..size).for_each(|_| cx.event(EntityId(1), &empty)),
            Job::Uniques => (0..size).try_for_each(|_| forge(cx, ""))?,
            Job::UniquesAndOnces => {
                (0..100).try_for_each(|_| forge(cx, ""))?;
                (100..size).try_for_each(|number| cx.pay(gift("gift").once(number)))?;
            }
            Job::Players => _ = cx.players((1..=size as u64).map(EntityId))?,
            Job::CountUniques => {
                let found = cx.uniques(Holder::named("worker", "a"))?;
                cx.answer(&found.len());
            }
            Job::CountNamesakes => {
                let found = cx.players_named("ada")?;
                cx.answer(&found.len());
            }
        }
        Ok(())
    }

    fn view(&self) -> Option<String> {
        self.view.clone()
    }
}

fn work(game: &mut Harness<Works>, job: Job, size: usize) -> Result<String, Refusal> {
    game.tell::<Worker>("a", &(job, size))
}

/// The warning that ends a strict harness, if there is one.
fn warning_of(play: impl FnOnce()) -> Option<String> {
    catch_unwind(AssertUnwindSafe(play)).err().map(|panic| *panic.downcast::<String>().unwrap())
}

#[test]
fn a_kind_has_1_to_32_plain_letters_and_a_topic_a_burst_of_at_least_1() {
    const KINDS: [&str; 4] = ["Az_-0123456789012345678901234567", "Az_-01234567890123456789012345678", "", "a:b"];

    #[derive(Default, Serialize, Deserialize)]
    struct Named<const INDEX: usize> {}

    impl<const INDEX: usize> SharedActor for Named<INDEX> {
        type Game = Works;
        type Message = ();
        const KIND: &'static str = KINDS[INDEX];

        fn handle(&mut self, _: &mut ActorContext<Self>, (): ()) -> Result<(), Refusal> {
            Ok(())
        }
    }

    let refusal = |actor: fn() -> ActorSpec<Works>| Rules::new(Works { actor, ..WORKS }).err();
    let cause = |kind: &str| Some(format!("the actor {kind:?} needs a KIND of 1 to 32 letters, digits, _ and -"));
    assert_eq!((KINDS[0].len(), refusal(ActorSpec::of::<Named<0>>)), (32, None));
    assert_eq!(refusal(ActorSpec::of::<Named<1>>), cause(KINDS[1]));
    assert_eq!(refusal(ActorSpec::of::<Named<2>>), cause(KINDS[2]));
    assert_eq!(refusal(ActorSpec::of::<Named<3>>), cause(KINDS[3]));

    let silent = Rules::new(Works { burst: 0, ..WORKS }).err();
    assert_eq!(silent.unwrap(), "the topic \"chat\" needs a burst of at least 1");
}

#[test]
fn a_handler_may_go_up_to_each_limit_and_fails_with_the_cause_past_it() {
    let mut game = Harness::new(WORKS, field());
    let too_many = "a handler made over 1024 payments, rows, messages or events";
    for (job, limit, cause) in [
        (Job::CollectionName, 200, "is no name for a collection"),
        (Job::RowValue, 16 << 10, "a row takes over 16384 bytes"),
        (Job::Event, 16 << 10, "an event takes over 16384 bytes"),
        (Job::Answer, 16 << 10, "an answer takes over 16384 bytes"),
        (Job::Purpose, 100, "a purpose of over 100 bytes"),
        (Job::Once, 200, "over 200 bytes with the purpose"),
        (Job::UniqueData, 4_096, "a unique item with over 4096 bytes of data"),
        (Job::Payments, 1_024, too_many),
        (Job::Rows, 1_024, too_many),
        (Job::Events, 1_024, too_many),
        (Job::UniquesAndOnces, 256, "over 256 unique items, or paid so many once"),
        (Job::Players, 1_024, "over 1024 players were asked for"),
    ] {
        assert_eq!(work(&mut game, job, limit).err(), None, "{job:?}");
        let past = work(&mut game, job, limit + 1);
        assert!(matches!(&past, Err(Refusal::Invalid(why)) if why.contains(cause)), "{job:?}: {past:?}");
    }
    let holder = Holder::named("worker", "a");
    assert_eq!(game.balance(holder.clone(), "gold"), 2 + 1_024 + 156, "only those within their limits have paid");
    assert_eq!(game.uniques(holder).len(), 1 + 100);
}

#[test]
fn a_reading_gives_1_000_unique_items_and_a_name_finds_16_characters() {
    let mut game = Harness::strict(WORKS, field());
    for count in [250, 250, 250, 251] {
        work(&mut game, Job::Uniques, count).unwrap();
    }
    assert_eq!(game.uniques(Holder::named("worker", "a")).len(), 1_001);
    assert_eq!(work(&mut game, Job::CountUniques, 0).unwrap(), "1000");

    for _ in 0..17 {
        game.join("ada");
    }
    assert_eq!(work(&mut game, Job::CountNamesakes, 0).unwrap(), "16");
}

#[test]
fn a_view_over_16_kib_is_not_sent_and_is_warned_of() {
    let views = |mut game: Harness<Works>, bytes: usize| {
        let ada = game.join("ada");
        game.cx().watch::<Worker>(ada, "a", true);
        work(&mut game, Job::View, bytes).unwrap();
        game.run(secs(6));
        game.events(ada).len()
    };
    assert_eq!(views(Harness::strict(WORKS, field()), 16_384), 1);
    assert_eq!(views(Harness::new(WORKS, field()), 16_385), 0);
    let warning = warning_of(|| _ = views(Harness::strict(WORKS, field()), 16_385)).unwrap();
    assert!(warning.contains("has no view: it takes over 16384 bytes"), "{warning}");
}

#[test]
fn a_65th_subscription_or_watch_is_not_made_and_is_a_mistake() {
    // Each that is made brings the player one event.
    type Listen = fn(&mut Harness<Hall>, EntityId, usize);
    let sorts: [Listen; 2] = [
        |game, ada, key| {
            game.cx().subscribe(ada, CHAT, key, true);
            game.cx().publish(ada, CHAT, key, &String::new()).unwrap();
        },
        |game, ada, key| game.cx().watch::<Clerk>(ada, key, true),
    ];
    for listen in sorts {
        let events = |mut game: Harness<Hall>, count: usize| {
            let ada = game.join("ada");
            (0..count).for_each(|key| listen(&mut game, ada, key));
            game.run(secs(6));
            game.events(ada).len()
        };
        assert_eq!(events(Harness::strict(Hall, field()), 64), 64);
        assert_eq!(events(Harness::new(Hall, field()), 65), 64);
        let warning = warning_of(|| _ = events(Harness::strict(Hall, field()), 65)).unwrap();
        assert!(warning.contains("over 64 topics, or actors to watch"), "{warning}");
    }
}
