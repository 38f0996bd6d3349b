//! Abilities, resources, modifiers, audiences and what moves or blocks a character, at each limit and past it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::time::Duration;

use tickmesh_core::game::*;
use tickmesh_core::{Rules, format};
use tickmesh_wire::ability::Catalog;

use crate::world::{ms, secs};

const ARROW: Kind = Kind("arrow");
const SIGN: Kind = Kind("sign");
const WALL: Kind = Kind("wall");
const HEALTH: Field<i64> = Field::new("health");
const MANA: Resource = Resource("mana");

struct Declared(Catalog);

impl Game for Declared {
    type State = ();
    type Command = ();
    type Event = ();
    type Message = ();

    fn kinds(&self) -> Vec<KindSpec> {
        vec![
            KindSpec::character(Kind("player")).owner_field(HEALTH, 100),
            KindSpec::projectile(ARROW, Ballistics::new(0.1, 0.0, secs(1))),
            KindSpec::prop(SIGN, Shape::None),
            // It reaches 10 m from its upright axis.
            KindSpec::solid(WALL, Solid::Boxes(vec![(Vec3::ZERO, Vec3::new(6.0, 1.0, 8.0))])),
        ]
    }

    fn resources(&self) -> Vec<ResourceSpec> {
        self.0.resources.clone()
    }

    fn abilities(&self) -> Vec<AbilitySpec> {
        self.0.abilities.clone()
    }

    fn modifiers(&self) -> Vec<ModifierSpec> {
        self.0.modifiers.clone()
    }
}

/// The numbers from 0, each padded to so many bytes.
fn names(count: usize, bytes: usize) -> Vec<&'static str> {
    (0..count).map(|number| &*format!("{number:0bytes$}").leak()).collect()
}

fn abilities(names: &[&'static str]) -> Catalog {
    Catalog { abilities: names.iter().map(|&name| AbilitySpec::new(Ability(name))).collect(), ..Catalog::default() }
}

fn modifiers(names: &[&'static str]) -> Catalog {
    Catalog { modifiers: names.iter().map(|&name| ModifierSpec::new(Modifier(name))).collect(), ..Catalog::default() }
}

fn resources(names: &[&'static str]) -> Catalog {
    let resources = names.iter().map(|&name| ResourceSpec::new(Resource(name), 1.0, 1.0)).collect();
    Catalog { resources, ..Catalog::default() }
}

fn mana(max: f32, regeneration_per_s: f32) -> Catalog {
    Catalog { resources: vec![ResourceSpec::new(MANA, max, regeneration_per_s)], ..Catalog::default() }
}

fn ability(declare: impl FnOnce(AbilitySpec) -> AbilitySpec) -> Catalog {
    Catalog { abilities: vec![declare(AbilitySpec::new(Ability("it")))], ..mana(100.0, 0.0) }
}

fn modifier(declare: impl FnOnce(ModifierSpec) -> ModifierSpec) -> Catalog {
    Catalog { modifiers: vec![declare(ModifierSpec::new(Modifier("it")))], ..Catalog::default() }
}

#[track_caller]
fn assert_taken(catalog: Catalog) {
    assert_eq!(Rules::new(Declared(catalog)).err(), None);
}

#[track_caller]
fn assert_refused(catalog: Catalog, cause: &str) {
    let why = Rules::new(Declared(catalog)).err().unwrap_or_default();
    assert!(why.contains(cause), "{cause}: {why}");
}

/// A strict harness with one player at the origin. `more` is added to its world file.
fn start(catalog: Catalog, more: &str) -> (Harness<Declared>, EntityId) {
    let text = format!("level.builtin = 'field:200'\nspawns = [{{ position = [0, 0, 0] }}]\n{more}");
    let mut game = Harness::strict(Declared(catalog), World::parse(&text, Path::new("test.toml")).unwrap());
    let ada = game.join("ada");
    (game, ada)
}

/// What the zone warns of in the next second, which ends a strict harness.
fn warning(game: &mut Harness<Declared>) -> Option<String> {
    catch_unwind(AssertUnwindSafe(|| game.run(secs(1)))).err().map(|panic| *panic.downcast::<String>().unwrap())
}

#[test]
fn a_game_has_at_most_1024_abilities_1024_modifiers_and_8_resources_with_names_of_1_to_64_bytes() {
    type Declare = fn(&[&'static str]) -> Catalog;
    let sorts: [(Declare, usize); 3] = [(abilities, 1_024), (modifiers, 1_024), (resources, 8)];
    for (declare, limit) in sorts {
        assert_taken(declare(&names(limit, 1)));
        assert_refused(declare(&names(limit + 1, 1)), &format!("\"{limit}\" is one too many; the limit is {limit}"));
        assert_taken(declare(&names(1, 64)));
        assert_refused(declare(&names(1, 65)), "needs a name of 1 to 64 bytes");
        assert_refused(declare(&[""]), "needs a name of 1 to 64 bytes");
    }
}

#[test]
fn abilities_and_modifiers_together_take_at_most_255_kib_to_describe() {
    let names = names(1_024, 64);
    let catalog = |count: usize| Catalog { modifiers: modifiers(&names[..count]).modifiers, ..abilities(&names) };
    let counts: Vec<_> = (0..=1_024).collect();
    let too_many = counts.partition_point(|&count| format::encode(&catalog(count)).len() <= 255 << 10);
    assert_taken(catalog(too_many - 1));
    assert_refused(catalog(too_many), "bytes to describe, and the limit is 261120");
}

#[test]
fn each_number_of_a_resource_an_ability_or_a_modifier_has_a_range() {
    type Declare = fn(f32) -> Catalog;
    let ranges: [(&str, f32, f32, Declare); 13] = [
        ("a maximum", 0.01, 100_000.0, |value| mana(value, 0.0)),
        ("a regeneration", 0.0, 100_000.0, |value| mana(1.0, value)),
        ("a cost in \"mana\"", 0.0, 100.0, |value| ability(|it| it.cost(MANA, value))),
        ("a speed", 0.1, 100.0, |value| ability(|it| it.dash(value, secs(1)))),
        ("a speed", 0.1, 100.0, |value| ability(|it| it.charge(value, secs(1)))),
        ("a speed", 0.1, 100.0, |value| ability(|it| it.leap(1.0, value))),
        ("a speed", 0.1, 100.0, |value| ability(|it| it.air_jump(value))),
        ("a forward speed", -100.0, 100.0, |value| ability(|it| it.leap(value, 1.0))),
        ("a distance", 0.1, 50.0, |value| ability(|it| it.blink(value))),
        ("a projectile's speed", 0.0, 1_000.0, |value| ability(|it| it.launches(ARROW, value))),
        ("a speed factor", 0.0, 10.0, |value| modifier(|it| it.speed(value))),
        ("a gravity factor", 0.0, 10.0, |value| modifier(|it| it.gravity(value))),
        ("a jump factor", 0.0, 10.0, |value| modifier(|it| it.jump(value))),
    ];
    for (what, low, high, declare) in ranges {
        for (limit, past) in [(low, low.next_down()), (high, high.next_up())] {
            assert_taken(declare(limit));
            assert_refused(declare(past), &format!("has {what} of {past}; give {low} to {high}"));
        }
    }
    for (limit, past) in [(1, 0), (16, 17)] {
        assert_taken(modifier(|it| it.stacks(limit)));
        assert_refused(modifier(|it| it.stacks(past)), &format!("a number of stacks of {past}; give 1 to 16"));
    }
}

#[test]
fn a_cooldown_a_cast_a_dash_and_a_charge_have_a_longest_time() {
    type Declare = fn(Duration) -> Catalog;
    let limits: [(&str, Duration, Declare); 4] = [
        ("a cooldown", secs(30 * 86_400), |span| ability(|it| it.cooldown(span))),
        ("a cast time", secs(600), |span| ability(|it| it.cast_time(span))),
        ("a duration", secs(60), |span| ability(|it| it.dash(1.0, span))),
        ("a duration", secs(60), |span| ability(|it| it.charge(1.0, span))),
    ];
    for (what, limit, declare) in limits {
        assert_taken(declare(limit));
        assert_refused(declare(limit + ms(1)), &format!("has {what} of {:?}; give", limit + ms(1)));
    }
}

#[test]
fn a_49th_ability_is_not_granted_and_is_a_mistake() {
    let names = names(49, 1);
    let (mut game, ada) = start(abilities(&names), "");
    for &name in &names[..48] {
        game.cx().grant(ada, Ability(name));
    }
    assert_eq!(warning(&mut game), None);
    game.cx().grant(ada, Ability("48"));
    assert_eq!(["0", "47", "48"].map(|name| game.cx().has_ability(ada, Ability(name))), [true, true, false]);
    assert!(warning(&mut game).unwrap().contains("\"48\" was not granted to a character that has 48 abilities"));
}

#[test]
fn a_17th_modifier_replaces_the_one_that_ends_first_only_if_it_would_outlast_that() {
    let names = names(17, 1);
    let (mut game, ada) = start(modifiers(&names), "");
    for &name in &names[..16] {
        game.cx().add_modifier(ada, Modifier(name), secs(if name == "7" { 10 } else { 20 }));
    }
    for (span, left_out) in [(secs(9), "16"), (secs(11), "7")] {
        game.cx().add_modifier(ada, Modifier("16"), span);
        let missing = names.iter().copied().filter(|&name| !game.cx().has_modifier(ada, Modifier(name)));
        assert_eq!(Vec::from_iter(missing), [left_out]);
    }
}

#[test]
fn a_push_is_capped_at_100_metres_a_second() {
    let [slower_m, limit_m, past_m] = [99.0_f32, 100.0, 1_000.0].map(|speed_m_s| {
        let (mut game, ada) = start(Catalog::default(), "");
        game.cx().push(ada, Vec3::X * speed_m_s, ms(500));
        game.run(ms(500));
        game.cx().position(ada).unwrap().x
    });
    assert!((46.0..51.0).contains(&limit_m), "{limit_m} m in half a second");
    assert!(slower_m < limit_m && (past_m - limit_m).abs() < 0.01, "{slower_m}, {limit_m}, {past_m}");
}

#[test]
fn a_platform_that_is_driven_faster_than_30_metres_a_second_takes_longer() {
    let raft = "platforms = [{ name = 'raft', size = [2, 1, 2], stops = [{ position = [-30, 5, 20] }] }]";
    for (span, expected_ticks) in [(secs(3), 90), (secs(2), 60), (secs(1), 60)] {
        let (mut game, _) = start(Catalog::default(), raft);
        game.cx().drive_platform("raft", Vec3::new(30.0, 5.0, 20.0), 0.0, span);
        let mut places = Vec::new();
        for _ in 0..150 {
            places.push(game.cx().platform("raft").unwrap().position().x);
            game.run_ticks(1);
        }
        let ticks = places.windows(2).filter(|step| step[0] != step[1]).count();
        assert!(ticks.abs_diff(expected_ticks) <= 1 && places[149] == 30.0, "{span:?} took {ticks} ticks");
    }
}

#[test]
fn a_65th_group_or_entity_in_any_list_of_an_audience_is_refused_and_is_a_mistake() {
    fn group(number: u32) -> Group {
        Group::named(&number.to_string())
    }
    type Lengthen = fn(&mut Harness<Declared>, EntityId, u32) -> bool;
    let lists: [Lengthen; 5] = [
        |game, ada, length| game.cx().set_member(ada, group(length), true),
        |game, ada, length| game.cx().set_visibility(ada, Visibility::Only((0..length).map(group).collect())),
        |game, ada, length| game.cx().set_visibility(ada, Visibility::Except((0..length).map(group).collect())),
        |game, ada, length| game.cx().show_field(ada, HEALTH, group(length), true),
        |game, ada, _| {
            let sign = game.cx().spawn(SIGN, Vec3::ZERO, ()).unwrap();
            game.cx().keep_in_view(ada, sign, true)
        },
    ];
    for lengthen in lists {
        let (mut game, ada) = start(Catalog::default(), "");
        assert!((1..=64).all(|length| lengthen(&mut game, ada, length)));
        assert_eq!(warning(&mut game), None);
        assert!(!lengthen(&mut game, ada, 65));
        assert!(warning(&mut game).unwrap().contains("over 64 groups, or entities to keep in view"));
    }
}

#[test]
fn a_solid_that_reaches_past_half_the_view_radius_is_a_mistake() {
    let [limit, past] = ["view_radius_m = 20", "view_radius_m = 19.9"].map(|view| {
        let (mut game, _) = start(Catalog::default(), view);
        game.cx().spawn(WALL, Vec3::X * 5.0, ()).unwrap();
        warning(&mut game)
    });
    assert_eq!(limit, None);
    assert!(past.unwrap().contains("a \"wall\" is wider than the view radius"));
}
