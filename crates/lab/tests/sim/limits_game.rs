//! What a game may declare, at each limit and past it.

use std::sync::LazyLock;

use tickmesh_core::Rules;
use tickmesh_core::format;
use tickmesh_core::game::*;
use tickmesh_core::tally::Count;

use tickmesh_lab::{Inspect, Setup, Sim};

use crate::world::*;

const PLAYER: Kind = Kind("player");
const THING: Kind = Kind("thing");
const SIGN: Kind = Kind("sign");

/// A game of a player and these kinds. What it has spawned changes in every field on every tick.
struct Declared {
    kinds: Vec<KindSpec>,
    spawns: Vec<(Kind, Vec3)>,
}

impl Game for Declared {
    type State = ();
    type Command = ();
    type Event = ();
    type Message = ();

    fn kinds(&self) -> Vec<KindSpec> {
        [vec![KindSpec::character(PLAYER)], self.kinds.clone()].concat()
    }

    fn start(&self, cx: &mut Context<Self>) {
        self.spawns.iter().for_each(|&(kind, place)| _ = cx.spawn(kind, place, ()).unwrap());
    }

    fn join(&self, cx: &mut Context<Self>, player: EntityId, _: Arrival) {
        cx.teleport(player, Vec3::ZERO, None);
    }

    fn tick(&self, cx: &mut Context<Self>) {
        let tick = cx.world().rate.tick_at(cx.time()).0;
        for thing in cx.entities(THING) {
            cx.set(thing, Field::new(name(0)), (tick % 16) as i64);
        }
        for sign in cx.entities(SIGN) {
            (0..3).for_each(|n| _ = cx.set(sign, Field::new(name(n)), format!("{tick:0128}")));
            (3..24).for_each(|n| _ = cx.set(sign, Field::new(name(n)), i64::MAX - tick as i64));
        }
    }
}

fn name(number: usize) -> &'static str {
    static NAMES: LazyLock<Vec<String>> = LazyLock::new(|| (0..1_024).map(|number| number.to_string()).collect());
    &NAMES[number]
}

fn prop(kind: Kind, texts: usize, numbers: usize) -> KindSpec {
    let spec = KindSpec::prop(kind, Shape::None);
    let spec = (0..texts).fold(spec, |spec, n| spec.field(Field::new(name(n)), String::new()));
    (texts..texts + numbers).fold(spec, |spec, n| spec.field(Field::new(name(n)), 0_i64))
}

fn props(count: usize, fields: usize) -> Vec<KindSpec> {
    (0..count).map(|n| prop(Kind(name(n)), 0, fields)).collect()
}

fn refusal(kinds: Vec<KindSpec>) -> Option<String> {
    Rules::new(Declared { kinds, spawns: Vec::new() }).err()
}

#[track_caller]
fn assert_limit<T: std::fmt::Debug>(declare: impl Fn(&T) -> KindSpec, (within, past): (&[T], &[T]), cause: &str) {
    within.iter().for_each(|value| assert_eq!(refusal(vec![declare(value)]), None, "{value:?}"));
    for value in past {
        let why = refusal(vec![declare(value)]).unwrap_or_default();
        assert!(why.contains("\"thing\"") && why.contains(cause), "{value:?}: {why}");
    }
}

#[test]
fn a_game_has_at_most_1024_kinds() {
    assert_eq!(refusal(props(1_023, 0)), None);
    assert!(refusal(props(1_024, 0)).unwrap().contains("1 to 1024 kinds"));
}

#[test]
fn kinds_that_would_not_fit_a_welcome_are_refused_and_the_most_that_do_reach_a_client() {
    let counts: Vec<_> = (0..1_024).collect();
    let most = counts.partition_point(|&count| refusal(props(count, 24)).is_none()) - 1;
    let mut sim = Sim::new(Setup::new(field(60, 30), Declared { kinds: props(most, 24), spawns: Vec::new() }, 1));
    let bot = sim.add_bot(sim.bot_setup());
    sim.wait(secs(60), |sim| sim.bot(bot).client().is_some_and(|client| client.is_in_control()));
    let kinds = sim.client(bot).kinds();
    assert!(kinds.len() == most + 1 && format::encode(&kinds).len() > 254 * 1_024);
    assert!(refusal(props(most + 1, 24)).unwrap().contains("the limit is 261120"));
}

#[test]
fn a_kind_has_at_most_24_fields_of_which_3_are_text() {
    let counts: (&[_], &[_]) = (&[(0, 24), (3, 21)], &[(0, 25), (3, 22), (4, 0)]);
    assert_limit(|&(texts, numbers)| prop(THING, texts, numbers), counts, "the limit is 24, of which 3");
}

#[test]
fn a_ships_speed_acceleration_and_radius_have_ranges() {
    let ranges = [(1.0_f32, 1_000.0_f32), (1.0, 10_000.0), (0.25, 50.0)];
    for (index, (low, high)) in ranges.into_iter().enumerate() {
        let ship = |&value: &f32| {
            let mut limits = [10.0; 3];
            limits[index] = value;
            prop(THING, 0, 0).flyable(FlightLimits::new(limits[0], limits[1], limits[2]))
        };
        assert_limit(ship, (&[low, high], &[low.next_down(), high.next_up(), f32::NAN]), &format!("{low} to {high} m"));
    }
}

#[test]
fn a_body_weighs_from_a_gram_to_under_a_million_tonnes() {
    let masses: (&[_], &[_]) = (&[0.001, 1e9_f32.next_down()], &[0.001_f32.next_down(), 1e9, f32::NAN]);
    assert_limit(|&mass_kg| KindSpec::body(THING, Shape::Ball(1.0), mass_kg), masses, "0.001 to under 1000000000");
}

#[test]
fn text_past_128_bytes_is_cut_at_a_character() {
    let game = Declared { kinds: vec![prop(THING, 1, 0)], spawns: vec![(THING, Vec3::ZERO)] };
    let mut zone = Harness::new(game, field(60, 30));
    let (thing, text) = (zone.cx().entities(THING)[0], Field::<String>::new(name(0)));
    for (messages, end, kept_bytes) in [(128, "", 128), (128, "y", 128), (125, "龍", 128), (126, "龍", 126)] {
        let whole = "x".repeat(messages) + end;
        assert!(zone.cx().set(thing, text, whole.clone()));
        assert_eq!(zone.cx().get(thing, text).unwrap(), whole[..kept_bytes]);
    }
}

#[test]
fn a_far_entity_that_is_larger_than_a_snapshot_still_gets_its_turns_in_a_crowd() {
    // The nearest 32 are assured of a place in the larger snapshot, and not in the smaller.
    for snapshot_bytes in [100, 380] {
        let crowd = (0..120).map(|n| (THING, at((n % 12) as f32, (n / 12) as f32)));
        let spawns = crowd.chain([(SIGN, at(45.0, 0.0))]).collect();
        let game = Declared { kinds: vec![prop(THING, 0, 1), prop(SIGN, 3, 21)], spawns };
        let mut sim = Sim::new(Setup::new(field(100, 30), game, 1));
        sim.settings.snapshot_bytes = snapshot_bytes;
        let bot = sim.join("");
        let tick_on_sign = |sim: &Sim| {
            let sign = sim.client(bot).entities().find(|it| it.kind_name() == SIGN.0)?;
            sign.get(Field::<String>::new(name(2)))?.parse::<u64>().ok()
        };
        let (snapshots, truncated) = (sim.stats(bot).snapshots, sim.tally().get(Count::TruncatedSnapshots));
        for _ in 0..5 {
            let before = tick_on_sign(&sim);
            sim.wait(secs(5), |sim| tick_on_sign(sim) > before);
        }
        let truncated = sim.tally().get(Count::TruncatedSnapshots) - truncated;
        assert!(truncated + 1 >= sim.stats(bot).snapshots - snapshots, "some snapshots had room for all");
        assert_eq!(sim.sees(bot, THING.0).len(), 120);
    }
}

#[test]
fn a_projectiles_radius_gravity_and_lifetime_have_ranges() {
    let arrow = |&(radius_m, gravity_m_s2, lifetime_ms): &(f32, f32, u64)| {
        KindSpec::projectile(THING, Ballistics::new(radius_m, gravity_m_s2, ms(lifetime_ms)))
    };
    let values: (&[_], &[_]) = (
        &[(0.0, -200.0, 100), (10.0, 200.0, 60_000)],
        &[
            (-0.01, 0.0, 100),
            (10.01, 0.0, 100),
            (0.0, -200.1, 100),
            (0.0, 200.1, 100),
            (0.0, 0.0, 99),
            (0.0, 0.0, 60_001),
        ],
    );
    assert_limit(arrow, values, "a radius of 0 to 10 m, gravity of -200 to 200 m/s², and a lifetime of 0.1 to 60 s");
}

#[test]
fn a_solid_has_1_to_64_boxes_within_30_metres() {
    // With a depth of 10 m, the far corner is 30 m away.
    let wall = |&(count, depth_m): &(usize, f32)| {
        KindSpec::solid(THING, Solid::Boxes(vec![(Vec3::ZERO, Vec3::new(20.0, 20.0, depth_m)); count]))
    };
    let boxes: (&[_], &[_]) = (&[(1, 10.0), (64, 10.0)], &[(0, 10.0), (65, 10.0), (1, 10.01)]);
    assert_limit(wall, boxes, "1 to 64 boxes within 30 m");
}

#[test]
fn a_badge_is_a_bool_or_an_integer_that_everyone_is_told_of() {
    const FLAG: Field<bool> = Field::new("flag");
    const TEAM: Field<i64> = Field::new("team");
    const TITLE: Field<String> = Field::new("title");
    let bare = || prop(THING, 0, 0);
    let badges: (&[_], &[_]) = (
        &[bare().field(FLAG, false).badge(FLAG), bare().field(TEAM, 0).badge(TEAM)],
        &[bare().field(TITLE, String::new()).badge(TITLE), bare().owner_field(TEAM, 0).badge(TEAM), bare().badge(TEAM)],
    );
    assert_limit(KindSpec::clone, badges, "has a badge that is no bool or integer");
}

#[test]
fn a_creatures_size_its_senses_and_a_spawners_delay_have_ranges() {
    let sized = |&(radius_m, height_m): &(f32, f32)| KindSpec::creature(THING).size(radius_m, height_m);
    let sizes: (&[_], &[_]) = (&[(0.1, 0.2), (4.0, 20.0)], &[(0.099, 1.0), (4.01, 20.0), (1.0, 1.99), (1.0, 20.01)]);
    assert_limit(sized, sizes, "a radius of 0.1 to 4 m, and a height from twice that to 20 m");

    let ranges_m: (&[f32], &[f32]) = (&[0.01], &[0.0, -1.0]);
    assert_limit(|&range_m| KindSpec::creature(THING).senses(range_m), ranges_m, "give a distance over 0");

    let delays_ms: (&[u64], &[u64]) = (&[1_000], &[999]);
    assert_limit(|&delay_ms| prop(THING, 0, 0).placed().respawns(ms(delay_ms)), delays_ms, "a delay of 1 s or more");
}
