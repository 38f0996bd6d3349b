//! A caller's mistakes, and a panic, each give a code and a message.
#![allow(unsafe_code, reason = "it calls the C ABI")]

mod harness;

use std::ffi::CString;
use std::ptr::{dangling_mut, null, null_mut};

use harness::{Stage, fails, last_error, ok, resting, world};
use tickmesh_client_abi::TickmeshStatus::*;
use tickmesh_client_abi::*;
use tickmesh_wire::schema::Value;
use tickmesh_world::Vec3;

const CRASH: u32 = TICKMESH_BUTTON_GAME << 12;
const UP: TickmeshVec3 = TickmeshVec3 { x: 0.0, y: 1.0, z: 0.0 };

tickmesh_client_abi::export!(Movement::new(1, |surroundings, motion, input| {
    assert!(u32::from(input.buttons.0) != CRASH, "a bug in the game");
    walk(surroundings, motion, input);
}));

/// A session that sees the entities 8 and 9, of which 8 has every field.
fn in_company() -> Stage {
    let mut stage = Stage::connecting(c"frontier").join();
    let fields =
        vec![Value::Text("Ann".into()), Value::Int(1), Value::Bool(true), Value::Float(1.0), Value::Entity(None)];
    stage.entities = vec![resting(8, 0, Vec3::X, fields), resting(9, 0, Vec3::Z, vec![])];
    stage.show_entities();
    stage
}

/// Calls each function that reads from a playing client, with `to` as the place for its result.
fn each_reading(client: Option<&TickmeshClient>, to: *mut u8, check: impl Fn(TickmeshStatus)) {
    unsafe {
        check(tickmesh_client_player(client, to.cast(), 256));
        check(tickmesh_client_map_name(client, to.cast(), 256, null_mut()));
        check(tickmesh_client_is_door_open(client, c"north-west hut".as_ptr(), to.cast()));
        check(tickmesh_client_cast_ray(client, UP, UP, 1.0, to.cast()));
        check(tickmesh_client_entity(client, 8, to.cast(), 256));
        check(tickmesh_client_get_bool(client, 8, c"armed".as_ptr(), to.cast()));
        check(tickmesh_client_get_int(client, 8, c"gold".as_ptr(), to.cast()));
        check(tickmesh_client_get_float(client, 8, c"heat".as_ptr(), to.cast()));
        check(tickmesh_client_get_entity(client, 8, c"target".as_ptr(), to.cast()));
        check(tickmesh_client_get_text(client, 8, c"name".as_ptr(), to.cast(), 256, null_mut()));
        check(tickmesh_client_kind_count(client, to.cast()));
        check(tickmesh_client_find_kind(client, c"ship".as_ptr(), to.cast()));
        check(tickmesh_client_kind(client, 0, to.cast(), 256));
        check(tickmesh_client_kind_name(client, 0, to.cast(), 256, null_mut()));
        check(tickmesh_client_field(client, 0, 0, to.cast(), 256));
        check(tickmesh_client_field_name(client, 0, 0, to.cast(), 256, null_mut()));
    }
}

/// Calls each function that lists things, with room for one at `to`.
fn each_listing(client: Option<&TickmeshClient>, to: *mut u8, size: usize, count: *mut usize) -> [TickmeshStatus; 6] {
    unsafe {
        [
            tickmesh_client_entities(client, to.cast(), size, 1, count),
            tickmesh_client_abilities(client, to.cast(), size, 1, count),
            tickmesh_client_resources(client, to.cast(), size, 1, count),
            tickmesh_client_modifiers(client, to.cast(), size, 1, count),
            tickmesh_client_platforms(client, to.cast(), size, 1, count),
            tickmesh_client_projectiles(client, to.cast(), size, 1, count),
        ]
    }
}

#[test]
fn every_list_checks_its_arguments_and_is_empty_unless_playing() {
    let (stage, mut room, mut count) = (Stage::connecting(c"haven"), [0_u64; 32], 1);
    let to = room.as_mut_ptr().cast();
    assert_eq!((each_listing(stage.client(), to, 256, &mut count), count), ([Ok; 6], 0));

    let stage = stage.join();
    assert_eq!(each_listing(None, to, 256, &mut count), [NullPointer; 6]);
    assert_eq!(each_listing(stage.client(), null_mut(), 256, &mut count), [NullPointer; 6]);
    assert_eq!(each_listing(stage.client(), to, 256, null_mut()), [NullPointer; 6]);
    assert_eq!(each_listing(stage.client(), to, 8, &mut count), [ShortBuffer; 6]);
    let platforms = unsafe { tickmesh_client_platforms(stage.client(), to.cast(), 256, 1, &mut count) };
    fails(platforms, ShortBuffer, "1 platforms of 3");

    ok(tickmesh_client_disconnect(stage.client()));
    assert_eq!(each_listing(stage.client(), to, 256, &mut count), [Ok; 6]);
}

#[test]
fn null_pointers_are_refused() {
    let (mut stage, world, mut room) = (in_company(), world(c"field:20"), [0_u64; 32]);
    let (client, to, token) = (stage.client(), room.as_mut_ptr().cast::<u8>(), stage.token.as_ptr());
    let is_null = |status| fails(status, NullPointer, "is NULL");

    each_reading(client, to, ok);
    each_reading(None, to, is_null);
    each_reading(client, null_mut(), is_null);
    unsafe {
        for (client, to) in [(None, to), (client, null_mut())] {
            is_null(tickmesh_client_state(client, to.cast()));
            is_null(tickmesh_client_stats(client, to.cast(), 256));
            is_null(tickmesh_client_poll_event(client, to.cast(), 256));
            is_null(tickmesh_client_update(client, to.cast(), 256));
            is_null(tickmesh_client_send_command(client, 0, to.cast(), 2));
            is_null(tickmesh_client_offer_token(client, to, 256));
            is_null(tickmesh_client_entities(client, to.cast(), 256, 1, &mut 0));
            is_null(tickmesh_client_entities(client, null_mut(), 256, 0, to.cast()));
        }
        is_null(tickmesh_client_get_int(client, 8, null(), to.cast()));
        is_null(tickmesh_client_find_kind(client, null(), to.cast()));
        is_null(tickmesh_client_is_door_open(client, null(), to.cast()));
        is_null(tickmesh_client_use_ability(client, null(), to.cast()));
        is_null(tickmesh_client_use_ability(None, c"dash".as_ptr(), to.cast()));
        is_null(tickmesh_client_platform_name(None, 1, to.cast(), 256, null_mut()));
        is_null(tickmesh_client_disconnect(None));
        is_null(tickmesh_world_load(null(), to.cast()));
        is_null(tickmesh_world_load(c"field".as_ptr(), null_mut()));
        is_null(tickmesh_client_connect(None, token, 2048, null(), 0, to.cast()));
        is_null(tickmesh_client_connect(Some(&world), null(), 2048, null(), 0, to.cast()));
        is_null(tickmesh_client_connect(Some(&world), token, 2048, null(), 0, null_mut()));
    }
    tickmesh_world_free(None);
    tickmesh_client_free(None);
    stage.show();
}

#[test]
fn short_buffers_are_not_overrun_and_say_what_is_needed() {
    let (stage, mut room, mut needed) = (in_company(), [0xAA_u8; 256], 0);
    let (client, size) = (stage.client(), size_of::<TickmeshEntity>());

    unsafe {
        let status = tickmesh_client_get_text(client, 8, c"name".as_ptr(), room.as_mut_ptr().cast(), 3, &mut needed);
        fails(status, ShortBuffer, "4 are needed");
        assert_eq!(needed, 3);
        fails(tickmesh_client_map_name(client, null_mut(), 0, &mut needed), ShortBuffer, "5 are needed");
        fails(tickmesh_client_stats(client, room.as_mut_ptr().cast(), 8), ShortBuffer, "sizeof");
        fails(tickmesh_client_stats(client, room.as_mut_ptr().cast(), usize::MAX), InvalidArgument, "sizeof");
        fails(tickmesh_client_update(client, &stage.controls, 8), ShortBuffer, "sizeof");
        fails(tickmesh_client_entities(client, room.as_mut_ptr().cast(), 8, 9, &mut needed), ShortBuffer, "sizeof");
        assert_eq!(room, [0xAA; 256]);

        fails(tickmesh_client_entities(client, room.as_mut_ptr().cast(), size, 1, &mut needed), ShortBuffer, "of 2");
        assert_eq!((needed, &room[..8]), (2, &8_u64.to_ne_bytes()[..]));
        assert!(room[size..].iter().all(|&byte| byte == 0xAA));
    }
}

#[test]
fn a_failed_poll_loses_no_event() {
    let stage = Stage::playing();
    ok(tickmesh_client_disconnect(stage.client()));

    fails(unsafe { tickmesh_client_poll_event(stage.client(), &mut Default::default(), 4) }, ShortBuffer, "event");

    assert_eq!(stage.poll().unwrap().0.reason, TickmeshReason::Left as u32);
}

#[test]
fn a_caller_with_a_newer_header_works_until_it_sets_a_newer_field() {
    #[repr(C)]
    #[derive(Clone, Copy)]
    struct Newer<T>(T, u64);
    let (stage, mut count) = (in_company(), 0);
    let (mut entities, size) = ([Newer(TickmeshEntity::default(), 1); 2], size_of::<Newer<TickmeshEntity>>());

    ok(unsafe { tickmesh_client_entities(stage.client(), entities.as_mut_ptr().cast(), size, 2, &mut count) });
    assert_eq!(entities.map(|Newer(entity, added)| (entity.id, added)), [(8, 0), (9, 0)]);

    let mut controls = [0_u32; 20];
    ok(unsafe { tickmesh_client_update(stage.client(), controls.as_ptr().cast(), 80) });
    controls[19] = 1;
    fails(unsafe { tickmesh_client_update(stage.client(), controls.as_ptr().cast(), 80) }, InvalidArgument, "newer");
}

#[test]
fn invalid_utf8_is_refused() {
    let (stage, bad) = (in_company(), c"a\xFF".as_ptr());

    unsafe {
        fails(tickmesh_world_load(bad, &mut null_mut()), InvalidUtf8, "source");
        fails(tickmesh_client_get_int(stage.client(), 8, bad, &mut 0), InvalidUtf8, "name");
        fails(tickmesh_client_find_kind(stage.client(), bad, &mut 0), InvalidUtf8, "name");
        fails(tickmesh_client_is_door_open(stage.client(), bad, &mut false), InvalidUtf8, "name");
        fails(tickmesh_client_use_ability(stage.client(), bad, &mut false), InvalidUtf8, "name");
        fails(stage.command(0, b"\"\xC3\""), InvalidUtf8, "json");
    }
}

#[test]
fn a_bad_token_or_world_leaves_a_null_handle() {
    let (stage, world) = (Stage::playing(), world(c"field:20"));

    for (token, words) in [(&[][..], "cut short"), (&stage.token[..500], "cut short"), (&[b'T'; 2732], "base64")] {
        let (mut client, bytes) = (dangling_mut(), token.as_ptr());
        let status = unsafe { tickmesh_client_connect(Some(&world), bytes, token.len(), null(), 0, &mut client) };
        fails(status, InvalidToken, words);
        assert!(client.is_null());
        fails(unsafe { tickmesh_client_offer_token(stage.client(), bytes, token.len()) }, InvalidToken, words);
    }
    let mut world = dangling_mut();
    fails(unsafe { tickmesh_world_load(c"missing.toml".as_ptr(), &mut world) }, InvalidWorld, "missing.toml");
    assert!(world.is_null());
}

#[test]
fn calls_before_joining_and_after_leaving_are_in_the_wrong_state() {
    let (stage, mut room, mut count) = (Stage::connecting(c"field:20"), [0_u64; 32], 1);
    each_reading(stage.client(), room.as_mut_ptr().cast(), |status| fails(status, WrongState, "not in the world"));
    fails(stage.command(0, b"{}"), WrongState, "not in the world");

    let stage = in_company();
    ok(tickmesh_client_disconnect(stage.client()));
    ok(tickmesh_client_disconnect(stage.client()));

    let is_over = |status| fails(status, WrongState, "the session is over: the player left");
    each_reading(stage.client(), room.as_mut_ptr().cast(), is_over);
    is_over(stage.update());
    is_over(unsafe { tickmesh_client_use_ability(stage.client(), c"dash".as_ptr(), &mut false) });
    is_over(stage.command(0, b"{}"));
    is_over(unsafe { tickmesh_client_offer_token(stage.client(), stage.token.as_ptr(), stage.token.len()) });
    ok(unsafe { tickmesh_client_entities(stage.client(), null_mut(), 256, 0, &mut count) });
    assert_eq!((count, stage.stats().snapshots), (0, 2));
}

#[test]
fn what_does_not_exist_is_not_found() {
    let stage = in_company();
    let client = stage.client();

    unsafe {
        fails(tickmesh_client_get_int(client, 99, c"gold".as_ptr(), &mut 0), NotFound, "99 is not in view");
        fails(tickmesh_client_get_int(client, 8, c"mana".as_ptr(), &mut 0), NotFound, "mana");
        fails(tickmesh_client_get_int(client, 9, c"gold".as_ptr(), &mut 0), NotFound, "gold");
        fails(tickmesh_client_get_int(client, 8, c"name".as_ptr(), &mut 0), WrongType, "Text");
        fails(tickmesh_client_find_kind(client, c"dragon".as_ptr(), &mut 0), NotFound, "dragon");
        fails(tickmesh_client_kind_name(client, 2, null_mut(), 0, null_mut()), NotFound, "kind 2");
        fails(tickmesh_client_field_name(client, 0, 5, null_mut(), 0, null_mut()), NotFound, "field 5");
        fails(tickmesh_client_is_door_open(client, c"gate".as_ptr(), &mut false), NotFound, "gate");
        fails(tickmesh_client_use_ability(client, c"dash".as_ptr(), &mut false), NotFound, "no ability \"dash\"");
        fails(tickmesh_client_platform_name(client, 0, null_mut(), 0, null_mut()), NotFound, "platform 0");
    }
}

#[test]
fn numbers_out_of_range_are_refused() {
    let (mut stage, world, zero) = (Stage::playing(), world(c"field:20"), TickmeshControls::default());
    for (controls, words) in [
        (TickmeshControls { forward: f32::NAN, ..zero }, "finite"),
        (TickmeshControls { buttons: 1 << 16, ..zero }, "16 bits"),
        (TickmeshControls { helm: 3, ..zero }, "helm is 3"),
        (TickmeshControls { helm: 1, ..zero }, "unit quaternion"),
    ] {
        stage.controls = controls;
        fails(stage.update(), InvalidArgument, words);
    }
    fails(stage.command(2, b"{}"), InvalidArgument, "delivery is 2");
    fails(stage.command(0, b""), InvalidArgument, "empty");

    unsafe {
        fails(tickmesh_client_send_command(stage.client(), 0, c"".as_ptr(), usize::MAX), InvalidArgument, "negative");
        fails(tickmesh_client_cast_ray(stage.client(), UP, Default::default(), 1.0, &mut 0.0), InvalidArgument, "ray");
        let options = TickmeshOptions { patience_s: f32::INFINITY, ..Default::default() };
        let status = tickmesh_client_connect(Some(&world), stage.token.as_ptr(), 2048, &options, 8, &mut null_mut());
        fails(status, InvalidArgument, "patience_s");
    }
}

#[test]
fn commands_past_a_limit_are_refused() {
    let (stage, largest) = (Stage::playing(), vec![b' '; 256 * 1024]);

    fails(stage.command(TickmeshDelivery::Unreliable as u32, &largest[..801]), TooLarge, "800");
    let refused = (0..10).map(|_| stage.command(0, &largest)).find(|&status| status != Ok);
    fails(refused.unwrap(), Full, "later");
}

#[test]
fn a_panic_stays_inside_and_spoils_only_its_client() {
    let (mut stage, other) = (Stage::playing(), Stage::playing());
    stage.controls.buttons = CRASH;

    let statuses = std::iter::repeat_with(|| stage.update()).take(10_000);
    let mut statuses = statuses.inspect(|_| std::thread::sleep(std::time::Duration::from_millis(1)));
    fails(statuses.find(|&status| status != Ok).unwrap(), Panic, "a bug in the game");

    fails(stage.command(0, b"{}"), Panic, "free it");
    ok(other.update());
    stage.free();
    stage.until(|stage| stage.has_left);
}

#[test]
fn each_thread_has_its_own_message_and_a_long_one_is_cut_at_a_character() {
    let source = CString::new("é".repeat(2_000)).unwrap();
    fails(unsafe { tickmesh_world_load(source.as_ptr(), &mut null_mut()) }, InvalidWorld, "é");

    assert_eq!(last_error(), "é".repeat(511));
    assert_eq!(std::thread::spawn(last_error).join().unwrap(), "");
}
