//! What a C caller sees of abilities, stances, platforms, solids, projectiles and entity events.
#![allow(unsafe_code, reason = "it calls the C ABI")]

mod harness;

use std::ffi::{CStr, c_char};
use std::ptr::null_mut;
use std::sync::Arc;
use std::time::Duration;

use harness::{ME, Stage, get, list, ok, resting, text, welcome};
use tickmesh_client_abi::*;
use tickmesh_wire::ability::{
    Ability, AbilitySpec, Catalog, Countdown, Known, Modifier, ModifierSpec, Resource, ResourceSpec, Status,
};
use tickmesh_wire::message::{Message, ToClient};
use tickmesh_wire::schema::{Ballistics, Kind, KindInfo, Shape, Solid, Value};
use tickmesh_wire::snapshot::{Change, Mode, SnapCause};
use tickmesh_world::{Quat, Vec3, projectile};

tickmesh_client_abi::export!(Movement::default());

const ALL_EVENTS: TickmeshOptions =
    TickmeshOptions { tolerance_m: 0.0, patience_s: 0.0, ability_events: 1, entity_events: 1, crowds: 0 };
const FLAME: u32 = 2;
const ICE: u32 = 3;
const CAROUSEL: u32 = 1;
const HOUR: Duration = Duration::from_secs(3_600);

/// Its times are long and its mana does not come back, so that a slow machine reads the same numbers.
fn catalog() -> Catalog {
    let (mana, mounted) = (Resource("mana"), Modifier("mounted"));
    Catalog {
        resources: vec![ResourceSpec::new(mana, 100.0, 0.0)],
        abilities: vec![
            AbilitySpec::new(Ability("blink")).blink(8.0).cost(mana, 15.0).cooldown(HOUR).charges(2),
            AbilitySpec::new(Ability("fireball")).launches(Kind("flame"), 25.0),
            AbilitySpec::new(Ability("mount")).applies(mounted, Duration::MAX),
            AbilitySpec::new(Ability("prière")).cast_time(Duration::from_secs(500)),
        ],
        modifiers: vec![ModifierSpec::new(mounted).mount(2.0), ModifierSpec::new(Modifier("rooted")).root()],
    }
}

/// A player at the origin of haven who has every ability. `size` is that of its program's options.
fn adept(size: usize) -> Stage {
    let (mut flame, mut ice) = (KindInfo::new("flame", Shape::None), KindInfo::new("ice", Shape::None));
    flame.ballistics = Some(Ballistics::new(0.5, 0.0, Duration::from_secs(60)));
    projectile::declare(&mut flame);
    ice.solid = Some(Solid::Boxes(vec![(Vec3::new(-2.0, 0.0, -0.5), Vec3::new(2.0, 3.0, 0.5))]));
    let mut welcome = welcome();
    welcome.kinds.extend([flame, ice]);
    welcome.tuning.crouch_height_m = 1.0;

    let mut stage = Stage::connecting_with(c"haven", Some(&ALL_EVENTS), size).join_with(welcome);
    stage.say(&Message::System(ToClient::Catalog(Arc::new(catalog()))));
    let abilities = (0..4).map(|index| Known { index, ..Known::default() }).collect();
    stage.header.status = Some(Arc::new(Status { abilities, ..Status::default() }));
    teleport(&mut stage, Vec3::ZERO);
    stage
}

fn new_program() -> Stage {
    adept(size_of::<TickmeshOptions>())
}

fn teleport(stage: &mut Stage, position: Vec3) {
    stage.snap(SnapCause::Teleport, Mode::Walking, position);
}

fn name(bytes: &[c_char]) -> &str {
    unsafe { CStr::from_ptr(bytes.as_ptr()) }.to_str().unwrap()
}

fn use_ability(stage: &Stage, name: &CStr) -> bool {
    get(|to, _| unsafe { tickmesh_client_use_ability(stage.client(), name.as_ptr(), to) })
}

fn abilities(stage: &Stage) -> Vec<TickmeshAbilityState> {
    list(|to, size, room, count| unsafe { tickmesh_client_abilities(stage.client(), to, size, room, count) })
}

fn modifiers(stage: &Stage) -> Vec<TickmeshModifierState> {
    list(|to, size, room, count| unsafe { tickmesh_client_modifiers(stage.client(), to, size, room, count) })
}

fn entities(stage: &Stage) -> Vec<TickmeshEntity> {
    list(|to, size, room, count| unsafe { tickmesh_client_entities(stage.client(), to, size, room, count) })
}

fn neighbour(gold: i64) -> (Change, tickmesh_wire::entity::EntityState) {
    resting(8, 0, Vec3::X, vec![Value::Text("Ann".into()), Value::Int(gold)])
}

#[test]
fn an_ability_happens_with_no_answer_and_spends_its_charges_and_its_cost() {
    let mut stage = new_program();
    let names = Vec::from_iter(abilities(&stage).iter().map(|it| name(&it.name).to_owned()));
    assert_eq!(names, ["blink", "fireball", "mount", "prière"]);

    for charges in [1, 0] {
        assert!(use_ability(&stage, c"blink"));
        assert_eq!(stage.event(TickmeshEventType::Used).1, "blink");
        assert_eq!(abilities(&stage)[0].charges, charges);
    }

    let blink = abilities(&stage)[0];
    assert_eq!((blink.is_ready, blink.max_charges, blink.cooldown_s), (0, 2, 3_600.0));
    assert!((3_500.0..3_600.0).contains(&blink.cooldown_left_s), "{blink:?}");
    assert!(!use_ability(&stage, c"blink"));
    assert_eq!(stage.player().predicted_position.z.round(), -16.0);
    let mana =
        list(|to, size, room, count| unsafe { tickmesh_client_resources(stage.client(), to, size, room, count) });
    assert_eq!((mana.len(), name(&mana[0].name), mana[0].amount, mana[0].max_amount), (1, "mana", 70.0, 100.0));
}

#[test]
fn a_cast_counts_down_and_holds_up_the_other_abilities() {
    let mut stage = new_program();

    ok(unsafe { tickmesh_client_use_ability(stage.client(), c"prière".as_ptr(), null_mut()) });

    stage.until(|stage| (1.0..499.95).contains(&abilities(stage)[3].cast_left_s));
    assert_eq!((abilities(&stage)[3].cast_time_s, abilities(&stage)[0].cast_left_s), (500.0, 0.0));
    assert!(!use_ability(&stage, c"blink"));
}

#[test]
fn modifiers_from_the_rules_and_from_an_ability_are_listed() {
    let mut stage = new_program();
    Arc::make_mut(stage.header.status.as_mut().unwrap()).modifiers.push(Countdown { index: 1, ticks: 3_000 });
    teleport(&mut stage, Vec3::ZERO);

    assert!(use_ability(&stage, c"mount"));
    stage.event(TickmeshEventType::Used);

    let [rooted, mounted] = modifiers(&stage).try_into().unwrap();
    assert_eq!((name(&rooted.name), rooted.roots, rooted.stuns, rooted.mounts), ("rooted", 1, 0, 0));
    assert!((50.0..100.0).contains(&rooted.left_s), "{rooted:?}");
    assert_eq!((name(&mounted.name), mounted.left_s, mounted.mounts), ("mounted", f32::INFINITY, 1));
}

#[test]
fn the_players_own_projectile_is_there_at_once() {
    let mut stage = new_program();
    stage.controls.look.pitch = 1.0;

    assert!(use_ability(&stage, c"fireball"));
    stage.event(TickmeshEventType::Used);

    let client = stage.client();
    let flying = list(|to, size, room, count| unsafe { tickmesh_client_projectiles(client, to, size, room, count) });
    let [flame] = flying.try_into().unwrap();
    assert_eq!((flame.entity, flame.shooter, flame.kind, flame.radius_m), (0, ME, FLAME, 0.5));
    assert_eq!(Vec3::from(flame.pose.velocity).length().round(), 25.0);
    let kind = get(|to, size| unsafe { tickmesh_client_kind(client, FLAME, to, size) });
    assert_eq!((kind.is_projectile, kind.is_solid, kind.crouch_height_m), (1, 0, 0.0));
}

#[test]
fn the_player_crouches_swims_and_climbs() {
    let mut stage = new_program();
    stage.controls.crouch = 1;
    stage.until(|stage| stage.newest_input.is_some_and(|input| input.crouch));
    stage.until(|stage| stage.player().stance == TickmeshStance::Crouching);
    assert_eq!(stage.player().eye_height_m, 0.9);
    assert_eq!(get(|to, size| unsafe { tickmesh_client_kind(stage.client(), 0, to, size) }).crouch_height_m, 1.0);

    stage.controls.crouch = 0;
    teleport(&mut stage, Vec3::new(0.0, -2.0, 33.0));
    stage.until(|stage| stage.player().stance == TickmeshStance::Swimming);

    stage.controls.forward = 1.0;
    teleport(&mut stage, Vec3::new(-24.0, 0.0, 17.5));
    stage.until(|stage| stage.player().stance == TickmeshStance::Climbing);
}

#[test]
fn a_platform_is_listed_and_carries_the_player() {
    let mut stage = new_program();
    assert_eq!(stage.player().platform, 0);
    teleport(&mut stage, Vec3::new(22.0, 0.5, 5.0));
    let carousel = |stage: &Stage| unsafe {
        list(|to, size, room, count| tickmesh_client_platforms(stage.client(), to, size, room, count))[0]
    };
    let on_deck = |stage: &Stage| {
        let (deck, feet) = (carousel(stage), Vec3::from(stage.player().predicted_position));
        Quat::from(deck.rotation).inverse() * (feet - Vec3::from(deck.position))
    };
    stage.until(|stage| stage.player().platform == CAROUSEL && stage.player().grounded == 1);
    let boarded = on_deck(&stage);

    stage.until(|stage| (stage.player().pose.position.z - 5.0).abs() > 0.3);

    assert!(on_deck(&stage).distance(boarded) < 0.01, "{boarded} became {}", on_deck(&stage));
    let TickmeshPlatform { id, solid_min, solid_max, .. } = carousel(&stage);
    assert_eq!((id, solid_min.x, solid_max.y), (CAROUSEL, -3.0, 2.5));
    let name = text(|to, size, length| unsafe { tickmesh_client_platform_name(stage.client(), id, to, size, length) });
    assert_eq!(name, "carousel");
}

#[test]
fn a_solid_is_described_and_stops_a_ray() {
    let mut stage = new_program();
    stage.entities = vec![resting(1 << 32 | 5, ICE as u16, Vec3::Z * -4.0, vec![])];
    stage.show_entities();
    let client = stage.client();

    let ice = get(|to, size| unsafe { tickmesh_client_kind(client, ICE, to, size) });
    assert_eq!((ice.is_solid, ice.is_projectile, ice.solid_min.x, ice.solid_max.y), (1, 0, -2.0, 3.0));
    let free_m = get(|to, _| unsafe { tickmesh_client_cast_ray(client, Vec3::Y.into(), Vec3::NEG_Z.into(), 9.0, to) });
    assert!((free_m - 3.5).abs() < 0.01, "{free_m}");
}

#[test]
fn an_entity_enters_changes_and_leaves() {
    let mut stage = new_program();
    stage.entities = vec![neighbour(1)];
    stage.show();
    assert_eq!(stage.event(TickmeshEventType::Entered).0.entity, 8);

    stage.entities = vec![neighbour(2)];
    stage.show();
    let (event, field) = stage.event(TickmeshEventType::Changed);
    assert_eq!((event.entity, field.as_str()), (8, "gold"));

    stage.entities = vec![resting(9, 0, Vec3::X, vec![])];
    stage.show();
    assert_eq!(stage.event(TickmeshEventType::Left).0.entity, 8);
}

#[test]
fn a_program_of_release_1_gets_no_new_event_and_no_new_field() {
    // Its options end after 8 bytes. What lies past them asks for every event.
    let mut stage = adept(8);
    stage.entities = vec![neighbour(1)];
    stage.show_entities();
    assert!(use_ability(&stage, c"mount"));
    stage.entities = vec![neighbour(2)];
    stage.show();
    stage.until(|stage| modifiers(stage).len() == 1 && entities(stage).len() == 1);

    let events = Vec::from_iter(std::iter::from_fn(|| stage.poll()).map(|(event, _)| event.event_type));
    assert_eq!(events, [TickmeshEventType::Snapped]);
    let client = stage.client();
    let fits = |size: usize, call: &dyn Fn(*mut u8, usize) -> TickmeshStatus| {
        let mut room = [0xAA; 256];
        ok(call(room.as_mut_ptr(), size));
        assert!(room[..size].iter().any(|&byte| byte != 0xAA) && room[size..].iter().all(|&byte| byte == 0xAA));
    };
    unsafe {
        fits(144, &|to, size| tickmesh_client_player(client, to.cast(), size));
        fits(128, &|to, size| tickmesh_client_stats(client, to.cast(), size));
        fits(56, &|to, size| tickmesh_client_entities(client, to.cast(), size, 1, &mut 0));
        fits(32 + 2 * size_of::<usize>(), &|to, size| tickmesh_client_poll_event(client, to.cast(), size));
        fits(20, &|to, size| tickmesh_client_kind(client, ICE, to.cast(), size));
    }
}
