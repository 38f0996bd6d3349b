//! Abilities, modifiers, projectiles, solids, platforms and audiences, as the rules see them.

use std::panic::catch_unwind;
use std::path::Path;
use std::time::Duration;

use tickmesh_core::game::*;

const PLAYER: Kind = Kind("player");
const CREATURE: Kind = Kind("creature");
const CRATE: Kind = Kind("crate");
const ARROW: Kind = Kind("arrow");
const WALL: Kind = Kind("wall");
const BEAM: Kind = Kind("beam");
const SHIP: Kind = Kind("ship");
const HEALTH: Field<i64> = Field::new("health");
const MANA: Resource = Resource("mana");
const DASH: Ability = Ability("dash");
const SPELL: Ability = Ability("spell");
const SHOOT: Ability = Ability("shoot");
const PRAY: Ability = Ability("pray");
const SLOW: Modifier = Modifier("slow");
const ROOT: Modifier = Modifier("root");
const STUN: Modifier = Modifier("stun");

/// It may declare one more ability.
#[derive(Default)]
struct Arena(Option<AbilitySpec>);

impl Game for Arena {
    /// The aim of each use, or what each arrow hit.
    type State = Vec<(String, Vec3)>;
    type Command = ();
    type Event = ();
    type Message = ();

    fn kinds(&self) -> Vec<KindSpec> {
        vec![
            KindSpec::character(PLAYER).owner_field(HEALTH, 100),
            KindSpec::character(CREATURE).persistent(),
            KindSpec::body(CRATE, Shape::Box(Vec3::splat(0.5)), 20.0),
            KindSpec::projectile(ARROW, Ballistics::new(0.1, 0.0, secs(1))),
            KindSpec::solid(WALL, Solid::Boxes(vec![(Vec3::new(-0.2, 0.0, -5.0), Vec3::new(0.2, 3.0, 5.0))])),
            KindSpec::solid(BEAM, Solid::Boxes(vec![(Vec3::new(-2.0, 1.1, -5.0), Vec3::new(2.0, 3.0, 5.0))])),
            KindSpec::prop(SHIP, Shape::None).flyable(FlightLimits::new(10.0, 10.0, 1.0)),
        ]
    }

    fn resources(&self) -> Vec<ResourceSpec> {
        vec![ResourceSpec::new(MANA, 100.0, 10.0)]
    }

    fn abilities(&self) -> Vec<AbilitySpec> {
        let declared = [
            AbilitySpec::new(DASH).dash(20.0, ms(200)).cooldown(secs(2)).charges(2),
            AbilitySpec::new(SPELL).cost(MANA, 40.0),
            AbilitySpec::new(SHOOT).launches(ARROW, 30.0),
            AbilitySpec::new(PRAY).cast_time(secs(1)).standing(),
        ];
        self.0.clone().into_iter().chain(declared).collect()
    }

    fn modifiers(&self) -> Vec<ModifierSpec> {
        vec![
            ModifierSpec::new(SLOW).speed(0.5).stacks(2),
            ModifierSpec::new(ROOT).root(),
            ModifierSpec::new(STUN).stun(),
        ]
    }

    fn join(&self, cx: &mut Context<Self>, player: EntityId, arrival: Arrival) {
        if arrival == Arrival::New {
            [DASH, SPELL, SHOOT, PRAY].into_iter().for_each(|ability| cx.grant(player, ability));
        }
    }

    fn used(&self, cx: &mut Context<Self>, player: EntityId, usage: &Usage) {
        cx.count(usage.ability.0, 1);
        cx.state_mut(player).unwrap().push((usage.ability.0.into(), usage.aim));
    }

    fn stops(&self, cx: &Context<Self>, _: EntityId, target: EntityId) -> bool {
        cx.kind(target) != Some(CRATE)
    }

    fn landed(&self, cx: &mut Context<Self>, _: EntityId, hit: Option<Hit>) {
        let name = hit.and_then(|hit| cx.kind(hit.entity?)).map_or("nothing", |kind| kind.0);
        cx.count(name, 1);
    }
}

fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

fn secs(count: u64) -> Duration {
    Duration::from_secs(count)
}

fn world(text: &str) -> World {
    World::parse(&format!("level.builtin = 'field:200'\n{text}"), Path::new("test.toml")).unwrap()
}

/// One player at the origin, who faces east.
fn start(text: &str) -> (Harness<Arena>, EntityId) {
    let mut game = Harness::strict(Arena::default(), world(text));
    let ada = game.join("ada");
    game.cx().teleport(ada, Vec3::ZERO, None);
    game.hold(ada, east(0));
    game.run(ms(200));
    (game, ada)
}

fn east(pace: i8) -> Input {
    Input::new(Buttons::NONE, [0, pace], Angles::facing(Vec3::X))
}

fn spawn(game: &mut Harness<Arena>, kind: Kind, place: [f32; 3]) -> EntityId {
    game.cx().spawn(kind, place.into(), Vec::new()).unwrap()
}

/// How far east an entity goes in a span.
fn distance_m(game: &mut Harness<Arena>, entity: EntityId, span: Duration) -> f32 {
    let before = game.cx().position(entity).unwrap();
    game.run(span);
    game.cx().position(entity).unwrap().x - before.x
}

#[test]
fn a_client_that_asks_in_every_input_beats_neither_a_cooldown_nor_a_cost() {
    // Two charges and one each 2 s; 100 mana and 10 a second, at 40 a use.
    for (ability, expected) in [(DASH, 2 + 5), (SPELL, 5)] {
        let (mut game, ada) = start("");
        (0..330).for_each(|_| game.use_ability(ada, ability));
        assert_eq!(game.counted(ability.0), expected, "{ability:?}");
    }
}

#[test]
fn the_rules_get_each_use_with_its_aim_and_none_of_what_they_took_away() {
    let (mut game, ada) = start("");
    game.use_ability(ada, SPELL);
    assert!((game.cx().resource(ada, MANA).unwrap() - 60.0).abs() < 0.5);
    game.cx().revoke(ada, SPELL);
    game.use_ability(ada, SPELL);
    let uses = game.cx().state(ada).unwrap().clone();
    assert!(uses.len() == 1 && uses[0].1.distance(Vec3::X) < 0.001, "{uses:?}");
}

#[test]
fn a_cast_takes_its_time_and_a_step_or_a_stun_ends_it() {
    let (mut game, ada) = start("");
    game.use_ability(ada, PRAY);
    game.run_ticks(29);
    assert_eq!(game.counted(PRAY.0), 0);
    game.run_ticks(1);
    assert_eq!(game.counted(PRAY.0), 1);

    game.use_ability(ada, PRAY);
    game.cx().add_modifier(ada, STUN, ms(100));
    game.run(secs(2));
    game.use_ability(ada, PRAY);
    game.hold(ada, east(127));
    game.run(secs(2));
    assert_eq!(game.counted(PRAY.0), 1);
}

#[test]
fn slows_stack_up_to_their_limit_and_end_in_time_for_players_and_creatures() {
    let (mut game, ada) = start("");
    let creature = spawn(&mut game, CREATURE, [0.0, 0.0, 5.0]);
    game.hold(ada, east(127));
    game.cx().steer(creature, east(127));
    game.run(secs(1));
    for walker in [ada, creature] {
        let full_m = distance_m(&mut game, walker, secs(1));
        (0..3).for_each(|_| game.cx().add_modifier(walker, SLOW, secs(2)));
        game.run(ms(500));
        assert!((distance_m(&mut game, walker, secs(1)) / full_m - 0.25).abs() < 0.01);
        game.run(secs(1));
        assert!((distance_m(&mut game, walker, secs(1)) / full_m - 1.0).abs() < 0.01);
    }
}

#[test]
fn a_root_stops_walking_and_dashing_but_not_a_spell_or_a_pull() {
    let (mut game, ada) = start("");
    game.hold(ada, east(127));
    game.cx().add_modifier(ada, ROOT, Duration::MAX);
    game.use_ability(ada, DASH);
    game.use_ability(ada, SPELL);
    assert_eq!((distance_m(&mut game, ada, secs(5)), game.counted(DASH.0), game.counted(SPELL.0)), (0.0, 0, 1));
    game.cx().pull(ada, Vec3::X * -10.0, ms(500));
    assert!((distance_m(&mut game, ada, secs(2)) + 10.0).abs() < 0.1);
    game.cx().remove_modifier(ada, ROOT);
    assert!(distance_m(&mut game, ada, secs(1)) > 4.0);
}

#[test]
fn cooldowns_resources_and_modifiers_outlast_a_logout_and_a_new_order_of_declaration() {
    let (mut game, ada) = start("");
    [DASH, DASH, SPELL, SPELL].into_iter().for_each(|ability| game.use_ability(ada, ability));
    game.cx().revoke(ada, PRAY);
    game.cx().add_modifier(ada, SLOW, secs(5));
    let saved = game.export(ada).unwrap();

    let mut game = Harness::strict(Arena(Some(AbilitySpec::new(Ability("new")))), world(""));
    let ada = game.import(&saved).unwrap();
    game.use_ability(ada, DASH);
    assert_eq!(game.counted(DASH.0), 0);
    assert!(game.cx().resource(ada, MANA).unwrap() < 40.0 && game.cx().has_modifier(ada, SLOW));
    assert_eq!([SHOOT, PRAY, Ability("new")].map(|it| game.cx().has_ability(ada, it)), [true, false, false]);
    game.run(secs(5));
    assert!(!game.cx().has_modifier(ada, SLOW));
}

#[test]
fn a_wrong_ability_is_refused_at_the_start_by_name_and_cause() {
    let spec = || AbilitySpec::new(Ability("odd"));
    for (spec, cause) in [
        (spec().cost(Resource("rage"), 1.0), "\"rage\", which is not in Game::resources"),
        (spec().cost(MANA, 101.0), "of 101; give 0 to 100"),
        (spec().dash(f32::NAN, ms(100)), "a speed of NaN"),
        (spec().dash(5.0, Duration::ZERO), "a duration"),
        (spec().blink(51.0), "a distance of 51"),
        (spec().charges(0), "a number of charges"),
        (spec().standing(), "no cast time"),
        (spec().applies(Modifier("haste"), secs(1)), "not in Game::modifiers"),
        (spec().launches(CRATE, 5.0), "\"crate\""),
        (AbilitySpec::new(DASH), "declared twice"),
    ] {
        let name = format!("the ability {:?}", spec.name);
        let panic = catch_unwind(|| drop(Harness::new(Arena(Some(spec)), world("")))).unwrap_err();
        let text = panic.downcast_ref::<String>().unwrap();
        assert!(text.contains(&name) && text.contains(cause), "{text}");
    }
}

#[test]
fn an_arrow_lands_once_on_the_first_thing_that_stops_it_and_is_then_gone() {
    let (mut game, ada) = start("");
    let mut shoot = |obstacle: Option<(Kind, [f32; 3])>| {
        obstacle.map(|(kind, place)| spawn(&mut game, kind, place));
        game.run(ms(100));
        game.use_ability(ada, SHOOT);
        game.run(secs(3));
        assert_eq!(game.cx().entities(ARROW), []);
        ["nothing", "creature", "wall"].map(|name| game.counted(name))
    };
    assert_eq!(shoot(None), [1, 0, 0]);
    assert_eq!(shoot(Some((CREATURE, [20.0, 0.0, 0.0]))), [1, 1, 0]);
    assert_eq!(shoot(Some((CRATE, [5.0, 1.7, 0.0]))), [1, 2, 0]);
    assert_eq!(shoot(Some((WALL, [10.0, 0.0, 0.0]))), [1, 2, 1]);
}

#[test]
fn a_solid_blocks_players_and_crates_until_it_is_removed_and_traps_nobody() {
    let (mut game, ada) = start("");
    let (wall, thrown) = (spawn(&mut game, WALL, [5.0, 0.0, 0.0]), spawn(&mut game, CRATE, [3.0, 0.6, 3.0]));
    game.cx().impulse(thrown, Vec3::X * 10.0);
    game.hold(ada, east(127));
    game.run(secs(3));
    assert!([ada, thrown].iter().all(|&it| (2.0..4.8).contains(&game.cx().position(it).unwrap().x)));
    game.cx().despawn(wall);
    assert!(distance_m(&mut game, ada, secs(1)) > 4.0);
    let here = game.cx().position(ada).unwrap();
    spawn(&mut game, WALL, here.into());
    assert!(distance_m(&mut game, ada, secs(1)) > 4.0);
}

#[test]
fn players_creatures_and_crates_that_have_come_to_rest_ride_a_platform_that_the_rules_drive() {
    let (mut game, ada) =
        start("platforms = [{ name = 'raft', size = [8, 0.2, 8], stops = [{ position = [20, 1, 0] }] }]");
    game.cx().teleport(ada, Vec3::new(20.0, 1.1, 0.0), None);
    let riders = [ada, spawn(&mut game, CREATURE, [20.0, 1.1, 2.0]), spawn(&mut game, CRATE, [20.0, 1.6, -2.0])];
    game.run(secs(10));
    let before = riders.map(|it| game.cx().position(it).unwrap());
    game.cx().drive_platform("raft", Vec3::new(30.0, 6.0, 0.0), 0.0, secs(8));
    game.run(secs(10));
    assert_eq!(game.cx().platform("raft").unwrap().position(), Vec3::new(30.0, 6.0, 0.0));
    for (rider, before) in riders.into_iter().zip(before) {
        let way = game.cx().position(rider).unwrap() - before;
        assert!(way.distance(Vec3::new(10.0, 5.0, 0.0)) < 0.3, "{rider} went {way}");
    }
}

#[test]
fn one_who_logs_out_on_a_ferry_comes_back_on_it() {
    let stops = "[{ position = [-50, 5, 0], wait_s = 1 }, { position = [50, 5, 0], wait_s = 1 }]";
    let (mut game, ada) =
        start(&format!("platforms = [{{ name = 'it', size = [9, 1, 9], speed_m_s = 3, stops = {stops} }}]"));
    let deck = game.cx().platform("it").unwrap().position();
    game.cx().teleport(ada, deck + Vec3::Y * 0.1, None);
    game.run(secs(1));
    game.leave(ada);
    game.run(secs(10));
    game.rejoin(ada);
    game.run(secs(1));
    let (here, now) = (game.cx().position(ada).unwrap(), game.cx().platform("it").unwrap().position());
    assert!(now.distance(deck) > 5.0 && here.distance(now) < 2.0, "{here}, with the deck at {now}");
}

#[test]
fn groups_decide_who_sees_an_entity_and_a_field_also_after_a_logout() {
    let (mut game, ada) = start("");
    let ([bo, cy], party) = (["bo", "cy"].map(|name| game.join(name)), Group::named("party"));
    assert!(game.cx().set_member(bo, party, true) && game.cx().show_field(ada, HEALTH, party, true));
    game.run_ticks(1);
    game.cx().set(ada, HEALTH, 7);
    game.run_ticks(1);
    assert_eq!([ada, bo, cy].map(|it| game.field_seen_by(it, ada, HEALTH)), [Some(7), Some(7), Some(100)]);

    for (visibility, expected) in
        [(Visibility::Only(vec![party]), [true, true, false]), (Visibility::Except(vec![party]), [true, false, true])]
    {
        game.cx().set_visibility(ada, visibility);
        for player in [ada, bo] {
            game.leave(player);
            game.rejoin(player);
        }
        assert_eq!([ada, bo, cy].map(|it| game.sees(it, ada)), expected);
    }
}

#[test]
fn a_list_past_its_limit_is_refused_and_a_solid_cannot_hide() {
    let mut game = Harness::new(Arena::default(), world(""));
    let (ada, wall) = (game.join("ada"), spawn(&mut game, WALL, [5.0, 0.0, 0.0]));
    let joined = (0..70).filter(|number| game.cx().set_member(ada, Group::named(&number.to_string()), true));
    assert_eq!(joined.count(), 64);
    assert!(!game.cx().set_visibility(wall, Visibility::Only(Vec::new())));
}

#[test]
fn one_who_crouches_under_a_solid_cannot_stand_up_into_it() {
    let (mut game, ada) = start("movement.crouch_height_m = 1.0");
    spawn(&mut game, BEAM, [3.0, 0.0, 0.0]);
    let mut crawl = east(127);
    crawl.crouch = true;
    game.hold(ada, crawl);
    game.run(secs(1));
    game.hold(ada, east(0));
    game.run(secs(1));
    assert!(game.cx().motion(ada).is_some_and(|it| it.position_m().x > 2.0 && it.stance == Stance::Crouching));
}

#[test]
fn a_ship_is_no_way_out_of_a_root() {
    let (mut game, ada) = start("");
    let ship = spawn(&mut game, SHIP, [1.0, 1.0, 0.0]);
    game.cx().add_modifier(ada, ROOT, secs(1));
    assert!(!game.cx().board(ada, ship));
    game.run(secs(2));
    assert!(game.cx().board(ada, ship));
}

#[test]
fn the_arrow_of_a_hidden_shooter_is_hidden_and_one_that_leaves_the_world_still_lands() {
    let (mut game, ada) = start("");
    let bo = game.join("bo");
    game.cx().set_visibility(ada, Visibility::Only(Vec::new()));
    game.use_ability(ada, SHOOT);
    let arrow = game.cx().entities(ARROW)[0];
    assert_eq!(
        [ada, bo].map(|it| (game.sees(it, arrow), game.cx().can_see(it, arrow))),
        [(true, true), (false, false)]
    );
    game.cx().despawn(arrow);
    game.cx().launch(ARROW, None, Vec3::NEG_Y, Vec3::NEG_Y * 100.0, Vec::new());
    game.run(secs(3));
    assert_eq!(game.counted("nothing"), 1);
}
