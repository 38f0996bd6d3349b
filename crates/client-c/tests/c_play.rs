//! What a C caller sees of a session, in a library with a game's own movement.
#![allow(unsafe_code, reason = "it calls the C ABI")]

#[path = "../examples/double_jump.rs"]
mod double_jump;
mod harness;

use std::f32::consts::FRAC_PI_2;
use std::time::Duration;

use harness::{ME, Stage, get, list, ok, resting, text, welcome};
use tickmesh_client_abi::*;
use tickmesh_wire::crowd::{self, End, Member, Page, Seat, Stride, Tiers};
use tickmesh_wire::message::{Message, ToClient};
use tickmesh_wire::motion::Angles;
use tickmesh_wire::notice::{Goodbye, Notice, Reason};
use tickmesh_wire::schema::{KindInfo, Shape, Size, Value};
use tickmesh_wire::snapshot::{Basis, FlightLimits, Mode, SnapCause};
use tickmesh_wire::{Capabilities, EntityId, Short, ZoneId};
use tickmesh_world::{Quat, Vec3};

const SHIP: u64 = 1 << 32 | 5;

#[test]
fn controls_move_the_player_at_once_and_reach_the_server() {
    let mut stage = Stage::playing();
    (stage.controls.forward, stage.controls.look.yaw) = (1.0, FRAC_PI_2);
    stage.controls.buttons = TICKMESH_BUTTON_SPRINT | TICKMESH_BUTTON_GAME << 3;

    stage.until(|stage| stage.player().pose.position.x < -2.0);

    let (player, input) = (stage.player(), stage.newest_input.unwrap());
    assert_eq!((player.id, player.mode, player.grounded, player.tick_rate), (ME, TickmeshMode::Walking, 1, 30));
    assert!((player.pose.velocity.x + 8.0).abs() < 0.01, "{player:?}");
    assert_eq!(player.server_position, TickmeshVec3::default());
    assert_eq!((input.buttons, input.axes), (Buttons::SPRINT | Buttons::game(3), [0, 127]));
}

#[test]
fn a_games_own_movement_is_announced_and_predicted() {
    let mut stage = Stage::playing();
    assert_eq!(stage.hello.unwrap().versions.movement, Movement::new(1, walk).version());
    stage.snap(SnapCause::Teleport, Mode::Walking, Vec3::Y * 1_000.0);
    stage.until(|stage| stage.player().pose.velocity.y < -1.0);

    stage.controls.buttons = TICKMESH_BUTTON_JUMP;
    stage.until(|stage| stage.player().custom != 0);

    assert!(stage.player().pose.velocity.y > 0.0, "the standard movement cannot jump in the air");
}

#[test]
fn entities_and_every_type_of_field_can_be_read() {
    let mut stage = Stage::playing();
    let name = Value::Text("Åsa 龍".into());
    let fields = vec![name, Value::Int(-5), Value::Bool(true), Value::Float(0.5), Value::Entity(Some(EntityId(SHIP)))];
    stage.entities = vec![
        resting(ME, 0, Vec3::ZERO, fields.clone()),
        resting(8, 0, Vec3::X, fields),
        resting(SHIP, 1, Vec3::Z, vec![]),
    ];
    stage.show_entities();
    let (client, mut entities, mut count) = (stage.client(), [TickmeshEntity::default(); 4], 0);

    unsafe {
        ok(tickmesh_client_entities(client, entities.as_mut_ptr(), size_of::<TickmeshEntity>(), 4, &mut count));
        let seen = entities[..count].iter().map(|it| (it.id, it.kind, it.is_character, Vec3::from(it.pose.position)));
        assert_eq!(seen.collect::<Vec<_>>(), [(8, 0, 1, Vec3::X), (SHIP, 1, 0, Vec3::Z)]);
        assert_eq!(get(|to, size| tickmesh_client_entity(client, ME, to, size)).id, ME);

        assert_eq!(
            text(|to, size, len| tickmesh_client_get_text(client, 8, c"name".as_ptr(), to, size, len)),
            "Åsa 龍"
        );
        assert_eq!(get(|to, _| tickmesh_client_get_int(client, ME, c"gold".as_ptr(), to)), -5);
        assert!(get(|to, _| tickmesh_client_get_bool(client, 8, c"armed".as_ptr(), to)));
        assert_eq!(get(|to, _| tickmesh_client_get_float(client, 8, c"heat".as_ptr(), to)), 0.5);
        assert_eq!(get(|to, _| tickmesh_client_get_entity(client, 8, c"target".as_ptr(), to)), SHIP);
    }
}

#[test]
fn the_games_kinds_can_be_listed() {
    let stage = Stage::playing();
    let client = stage.client();

    unsafe {
        assert_eq!(get(|to, _| tickmesh_client_kind_count(client, to)), 2);
        assert_eq!(get(|to, _| tickmesh_client_find_kind(client, c"ship".as_ptr(), to)), 1);
        assert_eq!(text(|to, size, length| tickmesh_client_kind_name(client, 1, to, size, length)), "ship");
        let [player, ship] = [0, 1].map(|kind| get(|to, size| tickmesh_client_kind(client, kind, to, size)));
        assert_eq!((player.shape, player.half_extents.y, player.field_count), (TickmeshShape::Character, 0.9, 5));
        assert_eq!((ship.shape, ship.half_extents), (TickmeshShape::Ball, Vec3::splat(2.0).into()));
        let gold = get(|to, size| tickmesh_client_field(client, 0, 1, to, size));
        assert_eq!((gold.field_type, gold.owner_only), (TickmeshFieldType::Int, 1));
        assert_eq!(text(|to, size, length| tickmesh_client_field_name(client, 0, 1, to, size, length)), "gold");
    }
}

#[test]
fn a_creature_has_its_own_size_and_does_not_crouch() {
    let mut rat = KindInfo::new("rat", Shape::Character);
    rat.size = Some(Size { radius_m: 0.125, height_m: 0.5 });
    let mut welcome = welcome();
    welcome.kinds.push(rat);
    welcome.tuning.crouch_height_m = 1.0;
    let stage = Stage::connecting(c"field:100").join_with(welcome);
    let client = stage.client();

    let [player, rat] = [0, 2].map(|kind| get(|to, size| unsafe { tickmesh_client_kind(client, kind, to, size) }));

    assert_eq!((player.half_extents.y, player.crouch_height_m), (0.9, 1.0));
    assert_eq!((Vec3::from(rat.half_extents), rat.crouch_height_m), (Vec3::new(0.125, 0.25, 0.125), 0.0));
}

#[test]
fn the_map_its_doors_and_rays_follow_the_server() {
    let mut stage = Stage::connecting(c"frontier").join();
    let look = |stage: &Stage| unsafe {
        let (client, before_the_door) = (stage.client(), Vec3::new(-76.0, 1.0, -70.0).into());
        let is_open = get(|to, _| tickmesh_client_is_door_open(client, c"north-west hut".as_ptr(), to));
        let free_m = get(|to, _| tickmesh_client_cast_ray(client, before_the_door, (Vec3::Z * -3.0).into(), 5.0, to));
        (is_open, free_m.round())
    };
    assert_eq!(look(&stage), (false, 2.0));

    stage.header.switches = vec![0];
    stage.show();

    assert_eq!(look(&stage), (true, 5.0));
    assert_eq!(text(|to, size, length| unsafe { tickmesh_client_map_name(stage.client(), to, size, length) }), "main");
}

#[test]
fn a_ship_is_steered_and_placed() {
    let mut stage = Stage::playing();
    let limits = FlightLimits::new(40.0, 30.0, 2.0);
    stage.snap(SnapCause::Authority, Mode::Flying(EntityId(SHIP), limits), Vec3::Y * 20.0);
    let player = stage.player();
    assert_eq!((player.mode, player.ship, player.ship_speed_m_s), (TickmeshMode::Flying, SHIP, 40.0));

    stage.controls.helm = TickmeshHelm::Steer as u32;
    (stage.controls.helm_vector, stage.controls.helm_rotation) = ((Vec3::X * 9.0).into(), Quat::IDENTITY.into());
    stage.until(|stage| stage.newest_input.and_then(|input| input.flight).is_some_and(|at| at.x > 0));

    let (place, turn) = (Vec3::new(0.0, 20.0, 1.0), Quat::from_rotation_y(1.0));
    stage.controls.helm = TickmeshHelm::Place as u32;
    (stage.controls.helm_vector, stage.controls.helm_rotation) = (place.into(), turn.into());
    stage.snap(SnapCause::Rejected, Mode::Flying(EntityId(SHIP), limits), Vec3::Y * 20.0);
    stage.until(|stage| stage.newest_input.unwrap().flight == Some(Motion::at(place).position));
    assert_eq!(stage.newest_input.unwrap().angles, Angles::from_quat(turn));
}

#[test]
fn commands_arrive_and_freeing_logs_out() {
    let mut stage = Stage::playing();
    ok(stage.command(TickmeshDelivery::Reliable as u32, br#""a""#));
    stage.until(|stage| stage.commands.len() == 1);
    ok(stage.command(TickmeshDelivery::Unreliable as u32, br#""b""#));
    stage.until(|stage| stage.commands.len() == 2);
    assert_eq!(stage.commands, [br#""a""#, br#""b""#]);

    stage.free();

    stage.until(|stage| stage.has_left);
}

#[test]
fn events_carry_their_details() {
    let mut stage = Stage::playing();
    stage.say(&Message::Game(b"\"a\xFF\0b\"".as_slice().into()));
    assert_eq!(stage.event(TickmeshEventType::Game).1, "\"a\u{FFFD}\0b\"");
    stage.say(&Message::System(ToClient::Broadcast("back at noon".into())));
    assert_eq!(stage.event(TickmeshEventType::Broadcast).1, "back at noon");
    stage.say(&Message::System(ToClient::Zone(ZoneId(42))));
    assert_eq!((stage.event(TickmeshEventType::Zone).0.zone, stage.player().zone), (42, 42));
    stage.snap(SnapCause::Teleport, Mode::Walking, Vec3::X);
    assert_eq!(stage.event(TickmeshEventType::Snapped).0.cause, TickmeshSnapCause::Teleport as u32);

    let number = stage.player().next_input;
    stage.until(|stage| stage.player().next_input != number);
    stage.header.basis = Basis::Input { number: Short(number as u16), waiting: 0, drifted: false };
    stage.header.motion = Motion::at(Vec3::X * 4.0);
    stage.show();
    assert_eq!((stage.event(TickmeshEventType::Corrected).0.distance_m.round(), stage.stats().corrections), (3.0, 1));

    stage.restart_stream();
    stage.say(&Message::System(ToClient::Welcome(welcome())));
    stage.event(TickmeshEventType::Restarted);
    assert_eq!(stage.state(), TickmeshState::Connecting);

    let mut goodbye = Goodbye::from(Reason::Maintenance).detail("patch day");
    goodbye.retry_after = Some(Duration::from_secs(90));
    stage.send(&Notice::Goodbye(goodbye).encode());
    let (event, words) = stage.event(TickmeshEventType::Disconnected);
    assert_eq!((event.reason, event.retry_after_s), (TickmeshReason::Maintenance as u32, 90));
    assert!(words.contains("patch day"), "{words}");
}

#[test]
fn a_look_a_rotation_and_a_vector_mean_the_same_in_each_engine() {
    let close = |a: Vec3, b: Vec3| assert!(a.distance(b) < 1e-3, "{a} is not {b}");
    let (look, point) = (TickmeshLook { yaw: 0.7, pitch: -0.3 }, Vec3::new(1.0, 2.0, -3.0));
    let facing = Angles::from_radians(look.yaw, look.pitch, 0.0).forward();
    let turn = Angles::from_radians(0.7, -0.3, 1.1).to_quat();

    let unity = |vector: Vec3| Vec3::from(tickmesh_vec3_to_unity(vector.into()));
    close(unity(point), Vec3::new(1.0, 2.0, 3.0));
    close(Quat::from(tickmesh_quat_to_unity(turn.into())) * unity(point), unity(turn * point));
    let TickmeshLook { yaw, pitch } = tickmesh_look_to_unity(look);
    close(Quat::from_rotation_y(yaw.to_radians()) * Quat::from_rotation_x(pitch.to_radians()) * Vec3::Z, unity(facing));

    let unreal = |vector: Vec3| Vec3::from(tickmesh_vec3_to_unreal(vector.into()));
    close(unreal(point), Vec3::new(300.0, 100.0, 200.0));
    close(Quat::from(tickmesh_quat_to_unreal(turn.into())) * unreal(point), unreal(turn * point));
    let TickmeshLook { yaw, pitch } = tickmesh_look_to_unreal(look);
    let ((sin_yaw, cos_yaw), (sin_pitch, cos_pitch)) = (yaw.to_radians().sin_cos(), pitch.to_radians().sin_cos());
    close(Vec3::new(cos_pitch * cos_yaw, cos_pitch * sin_yaw, sin_pitch), unreal(facing) / 100.0);

    close(tickmesh_vec3_from_unity(unity(point).into()).into(), point);
    close(tickmesh_vec3_from_unreal(unreal(point).into()).into(), point);
    assert_eq!(tickmesh_quat_from_unity(tickmesh_quat_to_unity(turn.into())), turn.into());
    assert_eq!(tickmesh_quat_from_unreal(tickmesh_quat_to_unreal(turn.into())), turn.into());
    let wrapped = |look: TickmeshLook| TickmeshLook { yaw: look.yaw + 360.0, pitch: look.pitch + 360.0 };
    let (unity, unreal) = (wrapped(tickmesh_look_to_unity(look)), wrapped(tickmesh_look_to_unreal(look)));
    for back in [tickmesh_look_from_unity(unity), tickmesh_look_from_unreal(unreal)] {
        close(Vec3::new(back.yaw, back.pitch, 0.0), Vec3::new(look.yaw, look.pitch, 0.0));
    }
}

#[test]
fn with_the_option_a_crowd_is_listed_in_every_tier() {
    let options = TickmeshOptions { crowds: 1, ..Default::default() };
    let mut stage = Stage::connecting_with(c"field", Some(&options), size_of::<TickmeshOptions>()).join();
    assert!(stage.hello.unwrap().capabilities.contains(Capabilities::CROWDS));
    stage.entities = [2, 3].map(|id| resting(id, 0, Vec3::X * id as f32, Vec::new())).into();
    Tiers { reach_m: 50, near: Some(vec![0b01]) }.write(&mut stage.tail);
    Page::write_start(0, true, &mut stage.tail);
    Seat::Taken(Member { id: EntityId(4), badge: 7, ..Member::default() }).write(0, &mut stage.tail);
    let stride = Stride { end: End::At(crowd::to_grid(Vec3::X * 40.0)), knees: Vec::new(), is_jump: false, yaw: None };
    Page::write_edition(Short(stage.header.tick.0.wrapping_sub(30)), None, &[stride], &mut stage.tail);
    stage.show();

    let figures = |stage: &Stage| {
        list(|to, size, capacity, count| unsafe { tickmesh_client_figures(stage.client(), to, size, capacity, count) })
    };
    stage.until(|stage| figures(stage).len() == 3);
    let seen = figures(&stage).into_iter().map(|it| (it.id, it.tier, it.pose.position.x, it.badge));
    let expected =
        [(2, TickmeshTier::Near, 2.0, 0), (3, TickmeshTier::Middle, 3.0, 0), (4, TickmeshTier::Far, 40.0, 7)];
    assert_eq!(Vec::from_iter(seen), expected);
}
