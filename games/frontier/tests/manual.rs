//! The listings of the manual's pages on abilities, creatures, platforms and visibility are code that runs.

use std::time::Duration;

use tickmesh_core::game::{
    Ability, AbilitySpec, Arrival, Context, EntityId, Field, Game, Group, Harness, Kind, KindSpec, Order, Resource,
    ResourceSpec, Vec3, Visibility, World,
};

const ABILITIES: &str = include_str!("../../../docs/abilities.md");
const CREATURES: &str = include_str!("../../../docs/creatures.md");
const PLATFORMS: &str = include_str!("../../../docs/platforms.md");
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
    let sources =
        [include_str!("manual.rs"), include_str!("../src/abilities.rs"), include_str!("../src/lib.rs"), wolf.as_str()];
    for page in [ABILITIES, CREATURES, PLATFORMS, VISIBILITY] {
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
