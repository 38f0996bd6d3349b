//! The listings of the manual's pages on abilities, chat, creatures, platforms, shared actors, unique items and
//! visibility are code that runs.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickmesh_core::game::{
    Ability, AbilitySpec, ActorContext, ActorSpec, Arrival, Context, Delivery, EntityId, Field, Game, Group, Harness,
    Holder, Kind, KindSpec, Order, Payment, Refusal, Refused, Resource, ResourceSpec, SharedActor, Topic, TopicSpec,
    UniqueId, Vec3, Visibility, World,
};

const ABILITIES: &str = include_str!("../../../docs/abilities.md");
const CHAT: &str = include_str!("../../../docs/chat.md");
const CREATURES: &str = include_str!("../../../docs/creatures.md");
const LEDGER: &str = include_str!("../../../docs/ledger.md");
const PLATFORMS: &str = include_str!("../../../docs/platforms.md");
const SHARED_ACTORS: &str = include_str!("../../../docs/shared-actors.md");
const VISIBILITY: &str = include_str!("../../../docs/visibility.md");

const HEALTH: Field<i64> = Field::new("health");
const STAMINA: Resource = Resource("stamina");
const DASH: Ability = Ability("dash");

struct Runners;

impl Game for Runners {
    type State = ();
    type Command = ();
    type Event = ();
    type Message = ();

    fn kinds(&self) -> Vec<KindSpec> {
        vec![KindSpec::character(Kind("runner")).owner_field(HEALTH, 0)]
    }

    fn resources(&self) -> Vec<ResourceSpec> {
        vec![ResourceSpec::new(STAMINA, 100.0, 20.0)]
    }

    fn abilities(&self) -> Vec<AbilitySpec> {
        let dash = AbilitySpec::new(DASH).dash(18.0, Duration::from_millis(250));
        vec![dash.cost(STAMINA, 30.0).cooldown(Duration::from_secs(2))]
    }

    fn join(&self, cx: &mut Context<Self>, player: EntityId, _: Arrival) {
        cx.grant(player, DASH);
    }
}

/// A page's blocks of code in one language.
fn listings(page: &'static str, language: &str) -> Vec<&'static str> {
    let blocks = page.split("```").skip(1).step_by(2);
    blocks.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

/// The sample's wolf, as a game outside this repository would write it.
fn wolf_source() -> String {
    include_str!("../src/wolf.rs").replace("tickmesh_core", "tickmesh")
}

#[test]
fn every_line_of_rust_in_the_pages_is_here_or_in_the_sample() {
    let wolf = wolf_source();
    let sources = [
        include_str!("manual.rs"),
        include_str!("../src/abilities.rs"),
        include_str!("../src/lib.rs"),
        include_str!("../src/ranking.rs"),
        wolf.as_str(),
    ];
    for page in [ABILITIES, CHAT, CREATURES, PLATFORMS, SHARED_ACTORS, VISIBILITY] {
        let listings = listings(page, "rust");
        assert!(!listings.is_empty());
        for line in listings.into_iter().flat_map(str::lines).map(str::trim).filter(|line| !line.starts_with("//")) {
            assert!(sources.iter().any(|source| source.contains(line)), "only the manual has: {line}");
        }
    }
}

#[test]
fn a_dash_with_a_cost_and_a_cooldown_takes_under_15_lines() {
    assert!(listings(ABILITIES, "rust")[0].lines().count() < 15);

    let mut game = Harness::strict(Runners, World::load("field:200").unwrap());
    let ada = game.join("ada");
    game.cx().teleport(ada, Vec3::ZERO, None);
    game.run(Duration::from_secs(1));

    for _ in 0..2 {
        game.use_ability(ada, DASH);
        game.run(Duration::from_millis(500));
    }

    let distance_m = game.cx().position(ada).unwrap().length();
    assert!((4.0..6.0).contains(&distance_m), "only the first dash was ready, but it went {distance_m} m");
    assert!(game.cx().resource(ada, STAMINA).unwrap() < 100.0);
}

const GUARD: Kind = Kind("guard");

struct Guards;

impl Game for Guards {
    type State = ();
    type Command = ();
    type Event = ();
    type Message = ();

    fn kinds(&self) -> Vec<KindSpec> {
        vec![KindSpec::character(Kind("player")), KindSpec::creature(GUARD).senses(10.0).placed()]
    }

    fn sensed(&self, cx: &mut Context<Self>, guard: EntityId, player: EntityId, is_in_range: bool) {
        if is_in_range {
            cx.order(guard, Order::follow(player).speed(6.0));
        }
    }
}

#[test]
fn three_guards_follow_a_player_who_comes_near() {
    let world = World::parse(listings(CREATURES, "toml")[0], "yard.toml".as_ref()).unwrap();
    let mut game = Harness::strict(Guards, world);
    let (ada, place) = (game.join("ada"), Vec3::X * 7.0);
    game.cx().teleport(ada, place, None);
    game.run(Duration::from_secs(4));

    let guards = game.cx().entities(GUARD);
    assert_eq!(guards.len(), 3);
    for guard in guards {
        let distance_m = game.cx().position(guard).unwrap().distance(place);
        assert!(distance_m < 3.0, "a guard is still {distance_m} m away");
    }
}

#[test]
fn the_manual_shows_the_whole_wolf_as_it_is() {
    let wolf = wolf_source();
    assert!(listings(CREATURES, "rust").contains(&wolf.as_str()), "copy wolf.rs into docs/creatures.md");
}

fn raise_hoist(cx: &mut Context<Runners>) {
    cx.drive_platform("hoist", Vec3::new(-10.0, 6.0, 0.0), 0.0, Duration::from_secs(3));
}

#[test]
fn the_world_file_loads_and_the_rules_drive_its_hoist() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("yard.toml");
    std::fs::write(&path, listings(PLATFORMS, "toml")[0]).unwrap();
    let mut game = Harness::strict(Runners, World::load(&path).unwrap());

    raise_hoist(&mut game.cx());
    game.run(Duration::from_secs(4));

    assert_eq!(game.cx().platform("hoist").unwrap().position(), Vec3::new(-10.0, 6.0, 0.0));
}

fn join_party(cx: &mut Context<Runners>, player: EntityId) {
    let party = Group::named("party:42");
    cx.set_member(player, party, true);
    cx.show_field(player, HEALTH, party, true);
    cx.set_visibility(player, Visibility::Only(vec![party]));
}

#[test]
fn only_its_party_sees_a_player_and_its_health() {
    let mut game = Harness::strict(Runners, World::load("field:200").unwrap());
    let (ada, bo, cy) = (game.join("ada"), game.join("bo"), game.join("cy"));
    game.cx().set(ada, HEALTH, 80);
    join_party(&mut game.cx(), ada);
    join_party(&mut game.cx(), bo);

    game.run_ticks(1);
    assert!(game.sees(bo, ada) && !game.sees(cy, ada));
    assert_eq!(game.field_seen_by(bo, ada, HEALTH), Some(80));
}

#[derive(Default, Serialize, Deserialize)]
struct Fund {
    gold: i64,
}

#[derive(Serialize, Deserialize)]
struct Donate {
    gold: u32,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Event {
    Raised(i64),
    Refused(String),
}

impl SharedActor for Fund {
    type Game = Town;
    type Message = Donate;
    const KIND: &'static str = "fund";

    fn handle(&mut self, cx: &mut ActorContext<Self>, Donate { gold }: Donate) -> Result<(), Refusal> {
        self.gold += i64::from(gold);
        if self.gold > 100 {
            return Err("the bridge needs only 100 gold".into());
        }
        cx.pay(Payment::new("donation").pass(cx.player()?, cx.holder(), "gold", gold.into()))
    }

    fn view(&self) -> Option<Event> {
        Some(Event::Raised(self.gold))
    }
}

struct Town;

impl Game for Town {
    type State = ();
    type Command = Donate;
    type Event = Event;
    type Message = ();

    fn kinds(&self) -> Vec<KindSpec> {
        vec![KindSpec::character(Kind("player"))]
    }

    fn actors(&self) -> Vec<ActorSpec<Self>> {
        vec![ActorSpec::of::<Fund>()]
    }

    fn join(&self, cx: &mut Context<Self>, player: EntityId, _: Arrival) {
        cx.watch::<Fund>(player, "bridge", true);
    }

    fn command(&self, cx: &mut Context<Self>, player: EntityId, donation: Donate) {
        cx.tell::<Fund>(player, "bridge", &donation);
    }

    fn refused(&self, cx: &mut Context<Self>, player: EntityId, refused: &Refused) {
        cx.event(player, Delivery::Reliable, &Event::Refused(refused.why.to_string()));
    }
}

#[test]
fn the_fund_takes_what_a_player_has_and_refuses_the_rest() {
    assert!(include_str!("manual.rs").contains(listings(SHARED_ACTORS, "rust")[0]), "the manual has another fund");

    let mut game = Harness::strict(Town, World::load("field:200").unwrap());
    let (ada, bo) = (game.join("ada"), game.join("bo"));
    game.cx().pay(ada, Payment::new("purse").give(ada, "gold", 50), &());

    for _ in 0..2 {
        game.command(ada, &Donate { gold: 30 });
        game.run(Duration::from_secs(1));
    }

    assert_eq!(game.actor::<Fund>("bridge").gold, 30);
    assert_eq!(game.balance(Holder::named("fund", "bridge"), "gold"), 30);
    assert_eq!(game.events(bo).pop(), Some(Event::Raised(30)));
    assert_eq!(game.events(ada).pop(), Some(Event::Refused("there is not enough to pay with".into())));
}

const WORLD: Topic = Topic("world");

struct Talkers;

impl Game for Talkers {
    type State = ();
    type Command = String;
    type Event = String;
    type Message = ();

    fn kinds(&self) -> Vec<KindSpec> {
        vec![KindSpec::character(Kind("player"))]
    }

    fn topics(&self) -> Vec<TopicSpec> {
        vec![TopicSpec::new(WORLD, Duration::from_secs(5), 3)]
    }

    fn join(&self, cx: &mut Context<Self>, player: EntityId, _: Arrival) {
        cx.subscribe(player, WORLD, "", true);
    }

    fn command(&self, cx: &mut Context<Self>, player: EntityId, text: String) {
        let line = format!("{}: {text}", cx.name(player).unwrap_or_default());
        if let Err(why) = cx.publish(player, WORLD, "", &line) {
            cx.event(player, Delivery::Reliable, &why.to_string());
        }
    }
}

#[test]
fn the_world_hears_three_lines_at_once_and_the_fourth_is_refused() {
    let mut game = Harness::strict(Talkers, World::load("field:200").unwrap());
    let (ada, bo) = (game.join("ada"), game.join("bo"));

    for _ in 0..4 {
        game.command(ada, &"hello");
    }

    assert_eq!(game.events(bo), ["ada: hello"; 3]);
    assert_eq!(game.events(ada).pop().unwrap(), "you are talking too fast");
}

#[derive(Serialize, Deserialize)]
struct Sword {
    damage: u32,
}

fn forge_and_sell(cx: &mut Context<Town>, smith: EntityId, buyer: EntityId) {
    let sword = UniqueId::random(cx.rng());
    let forging = Payment::new("forge").give_unique(smith, sword, "sword", &Sword { damage: 12 });
    let sale = Payment::new("sale").pass_unique(smith, buyer, sword).pass(buyer, smith, "gold", 40);
    for payment in [Payment::new("purse").give(buyer, "gold", 50), forging, sale] {
        cx.pay(smith, payment, &());
    }
}

#[test]
fn a_sword_is_made_and_then_sold_for_gold() {
    let listing = listings(LEDGER, "rust").into_iter().find(|listing| listing.contains("give_unique")).unwrap();
    assert!(listing.lines().all(|line| include_str!("manual.rs").contains(line)), "the manual has another sword");

    let mut game = Harness::strict(Town, World::load("field:200").unwrap());
    let (ada, bo) = (game.join("ada"), game.join("bo"));
    forge_and_sell(&mut game.cx(), ada, bo);
    game.run(Duration::from_secs(1));

    assert_eq!(game.uniques(bo)[0].read::<Sword>().unwrap().damage, 12);
    assert_eq!(game.balance(ada, "gold"), 40);
}
