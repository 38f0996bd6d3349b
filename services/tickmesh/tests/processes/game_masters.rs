//! What a game master can see and do, with players who are online and with those who are not.

use nix::sys::signal::Signal;
use serde_json::{Value, json};
use tickmesh::client::{EntityId, Reason};
use tickmesh::game::{Harness, World};
use tickmesh_frontier::{Channel, Command, Event, Frontier, NAME, guild};
use tickmesh_proto::admin::admin_service_client::AdminServiceClient;
use tickmesh_proto::admin::send_command_request::Target;
use tickmesh_proto::admin::{ListEntitiesRequest, ListUniqueItemsRequest, SendCommandRequest};
use tonic::Code;

use crate::harness::*;
use crate::player::Player;

const GIVE_SWORD: &str = r#"{"give_sword":{"damage":7}}"#;

/// One of the API's strings that hold JSON.
#[track_caller]
fn parse(text: &Value) -> Value {
    serde_json::from_str(text.as_str().unwrap()).unwrap()
}

#[track_caller]
fn assert_fails(control: &Control, verb: &str, words: &[&str]) {
    let error = control.try_admin(verb).expect_err(verb);
    assert!(words.iter().all(|word| error.contains(word)), "{verb}: {error}");
}

/// Returns the sword's id, once the ledger has it.
fn give_sword(control: &Control, player: u64) -> String {
    let answer = parse(&control.admin(&format!("command-entity {player} {GIVE_SWORD}"))["answer"]);
    let sword = answer.as_str().unwrap().to_owned();
    wait("the sword", || control.try_admin(&format!("unique-item {sword}")).is_ok());
    sword
}

fn found_guild(control: &Control, player: &Player, name: &str) {
    player.say(&Command::Guild { name: name.into(), message: guild::Message::Join });
    wait("the guild", || parse(&control.admin(&format!("actor guild {name}"))["state"])["members"] != json!([]));
}

fn log_out(control: &Control, player: Player) {
    let id = player.id;
    control.admin(&format!("kick {id}"));
    assert_eq!(player.goodbye().0, Reason::Kicked);
    wait("the logout", || control.try_admin(&format!("player {id}")).is_err());
}

fn is_at(player: &Player, x: f32, z: f32) -> bool {
    let position = player.position();
    (position.x - x).abs() < 0.5 && (position.z - z).abs() < 0.5
}

fn signed<T>(message: T) -> tonic::Request<T> {
    let mut request = tonic::Request::new(message);
    request.metadata_mut().insert("authorization", format!("Bearer {KEY}").parse().unwrap());
    request
}

#[test]
fn every_call_but_finding_needs_the_operate_role_and_is_audited() {
    let folder = tempfile::tempdir().unwrap();
    let (_dev, control) = dev(folder.path(), "--world haven");
    let [read, operate] = ["read", "operate"]
        .map(|role| control.admin(&format!("create-key {role} {role}"))["secret"].as_str().unwrap().to_owned());
    let with = |key: &str, verb: &str| run(control.command(verb).env("TICKMESH_API_KEY", key));
    for (verb, action) in [
        ("command-entity 1 {}", "SendCommand"),
        ("entity 1", "GetEntity"),
        ("entities north-west", "ListEntities"),
        ("actor guild wolves", "GetActor"),
        ("unique-item 0000000000000001", "GetUniqueItem"),
        ("unique-items 1", "ListUniqueItems"),
        ("rename-character 1 a", "RenameCharacter"),
        ("move-character 1 0 0 0", "MoveCharacter"),
        ("delete-character-by-id 1", "DeleteCharacterById"),
        ("export-character 1", "ExportCharacter"),
        ("mute 1 1h", "MuteCharacter"),
    ] {
        assert!(with("", verb).unwrap_err().contains("Unauthenticated"), "{verb}");
        assert!(with(&read, verb).unwrap_err().contains("PermissionDenied"), "{verb}");
        _ = with(&operate, verb);
        let newest = control.list("audit --limit 1").remove(0);
        assert!(newest["actor"] == "operate" && newest["action"] == action, "{verb}: {newest}");
    }
    assert!(with("", "find-characters ada").unwrap_err().contains("Unauthenticated"));
    with(&read, "find-characters ada").unwrap();

    let ada = Player::join(&control, "haven", "ada");
    with(&operate, &format!("delete-character-by-id {}", ada.id)).unwrap();
    assert_eq!(ada.goodbye().0, Reason::NoSuchCharacter);
    assert!(control.list("characters ada").is_empty());
    assert_fails(&control, &format!("entity {}", ada.id), &["NotFound"]);
}

#[test]
fn commands_reach_a_player_and_a_zone_and_their_effects_can_be_seen() {
    let folder = tempfile::tempdir().unwrap();
    let (_dev, control) = dev(folder.path(), "--world haven");
    let ada = Player::join(&control, "haven", "ada");
    let id = ada.id;

    let shown = control.admin(&format!("entity {id}"));
    assert!(shown["live"] == true && parse(&shown["entity"]["state"]).is_object(), "{shown}");
    assert_eq!(parse(&shown["entity"]["fields"])["name"], "ada");
    let zone = shown["entity"]["zone"].as_str().unwrap();
    let census = control.admin(&format!(r#"command-zone {zone} "census""#));
    assert_eq!(parse(&census["answer"]), json!({ "players": 1 }));
    let players = control.list(&format!("entities {zone} --kind {}", shown["entity"]["kind"].as_str().unwrap()));
    assert!(players.len() == 1 && players[0]["id"] == id && players[0]["state"] == "", "{players:?}");

    let sword = give_sword(&control, id);
    let held = control.list(&format!("unique-items {id}"));
    assert!(held.len() == 1 && held[0]["id"] == *sword && held[0]["item"] == "sword", "{held:?}");
    let item = control.admin(&format!("unique-item {sword}"));
    assert_eq!(parse(&item["unique_item"]["data"]), json!({ "damage": 7 }));
    assert!(item["entries"][0]["from"] == "world" && item["entries"][0]["to"] == format!("character:{id}"), "{item}");
    let table = run(&mut control.command(&format!("unique-item {sword}"))).unwrap();
    assert!(table.contains(&sword) && table.contains("FROM"), "{table}");

    log_out(&control, ada);
    let shown = control.admin(&format!("entity {id}"));
    assert!(shown["live"] == false && parse(&shown["entity"]["state"]).is_object(), "{shown}");
    assert_fails(&control, &format!("command-entity {id} {GIVE_SWORD}"), &["NotFound", "not in the world"]);
}

#[test]
fn a_command_for_an_actor_is_answered_and_takes_effect_once_under_its_key() {
    let folder = tempfile::tempdir().unwrap();
    let (_dev, control) = dev(folder.path(), "--world haven");
    let set_motto = |motto: &str, key: &str| {
        let command = json!({ "set_motto": { "motto": motto } });
        format!("command-actor guild wolves {command} --idempotency-key {key}")
    };
    assert_fails(&control, &set_motto("early", "zero"), &["FailedPrecondition", "there is no such guild"]);

    let ada = Player::join(&control, "haven", "ada");
    found_guild(&control, &ada, "wolves");
    let first = control.admin(&set_motto("first", "one"));
    control.admin(&set_motto("second", "two"));
    let repeat = control.admin(&set_motto("first", "one"));

    assert!(first["repeated"] == false && repeat["repeated"] == true && first["answer"] == repeat["answer"]);
    assert_fails(&control, &set_motto("third", "one"), &["AlreadyExists", "another command"]);
    let shown = control.admin("actor guild wolves");
    assert!(parse(&shown["state"])["motto"] == "second" && shown["holder"] == "named:guild:wolves", "{shown}");
}

#[test]
fn a_character_is_found_and_renamed_online_or_not() {
    let folder = tempfile::tempdir().unwrap();
    let (_dev, control) = dev(folder.path(), "--world haven");
    let ada = Player::join(&control, "haven", "ada");
    let id = ada.id;
    control.admin("create-character bo Ada");
    control.admin("create-character ada second");

    let found = control.list("find-characters Ada");
    assert!(found.len() == 2 && found[0]["account_id"] == "bo" && found[0]["online"] == false, "{found:?}");
    assert!(found[1]["character_id"] == id && found[1]["online"] == true && found[1]["map"] == "main", "{found:?}");

    assert_fails(&control, &format!("rename-character {id} second"), &["AlreadyExists"]);
    assert_eq!(control.admin(&format!("rename-character {id} Lovelace"))["character"]["name"], "Lovelace");
    wait("the new name", || {
        let seat = ada.seat();
        seat.client.entity(EntityId(id)).and_then(|own| own.get(NAME)).is_some_and(|name| name == "Lovelace")
    });
    control.admin("save");
    ada.plays();

    log_out(&control, ada);
    wait("the last save", || control.list("find-characters lovelace")[0]["online"] == false);
    control.admin(&format!("rename-character {id} ada"));
    assert_eq!(Player::join(&control, "haven", "ada").id, id);
}

#[test]
fn a_character_is_moved_online_or_not() {
    let folder = tempfile::tempdir().unwrap();
    let (_dev, control) = dev(folder.path(), "--world haven");
    let ada = Player::join(&control, "haven", "ada");
    let id = ada.id;

    assert_eq!(control.admin(&format!("move-character {id} 10 0 -12"))["online"], true);
    wait("the teleport", || is_at(&ada, 10.0, -12.0));
    log_out(&control, ada);
    assert_eq!(control.admin(&format!("move-character {id} -10 0 -12"))["online"], false);

    assert_eq!(control.admin(&format!("entity {id}"))["entity"]["position"]["x"], -10.0);
    let ada = Player::join(&control, "haven", "ada");
    assert!(is_at(&ada, -10.0, -12.0), "it is at {}", ada.position());

    let fresh = control.admin("create-character bo bo")["character"]["id"].clone();
    assert_fails(&control, &format!("move-character {fresh} 0 0 0"), &["FailedPrecondition", "has not played yet"]);
}

#[test]
fn a_character_whose_session_a_crash_left_behind_is_moved_as_saved() {
    let folder = tempfile::tempdir().unwrap();
    let (first, control) = dev(folder.path(), "--world haven");
    let ada = Player::join(&control, "haven", "ada");
    let id = ada.id;
    control.admin("save");
    drop((first, ada));
    let (_second, control) = dev(folder.path(), "--world haven");
    assert_eq!(control.admin(&format!("character {id}"))["in_session"], true);

    assert_eq!(control.admin(&format!("move-character {id} -10 0 -12"))["online"], false);

    assert_eq!(control.admin(&format!("character {id}"))["in_session"], false);
    assert!(is_at(&Player::join(&control, "haven", "ada"), -10.0, -12.0));
}

#[test]
fn an_export_has_the_newest_state_and_a_test_can_import_it() {
    let folder = tempfile::tempdir().unwrap();
    let (_dev, control) = dev(folder.path(), "--world haven");
    let ada = Player::join(&control, "haven", "ada");
    let (id, file) = (ada.id, folder.path().join("ada.bin"));
    let sword = give_sword(&control, id);
    control.admin(&format!("grant {id} gold 1"));
    control.admin(&format!("teleport {id} 10 0 -12"));
    wait("the teleport", || is_at(&ada, 10.0, -12.0));

    let document = control.admin(&format!("export-character {id} --out {}", file.display()));

    assert!(document["account_id"] == "ada" && document["fields"]["name"] == "ada", "{document}");
    assert!(document["map"] == "main" && document["position"]["x"] == 10.0, "{document}");
    assert!(document["state"].is_object() && document["balances"] != json!([]), "{document}");
    assert_eq!(document["unique_items"], json!([{ "id": sword, "item": "sword", "data": { "damage": 7 } }]));
    let mut game = Harness::new(Frontier, World::load("field").unwrap());
    let imported = game.import(&std::fs::read(&file).unwrap()).unwrap();
    assert!((game.cx().position(imported).unwrap().x - 10.0).abs() < 0.5);

    let fresh = control.admin("create-character bo bo")["character"]["id"].clone();
    let document = control.admin(&format!("export-character {fresh}"));
    assert!(document["position"].is_null() && document["state"].is_object(), "{document}");
    assert_fails(&control, &format!("export-character {fresh} --out {}", file.display()), &["has not played yet"]);
}

#[test]
fn a_mute_waits_for_a_character_that_is_offline_and_zero_ends_it() {
    let folder = tempfile::tempdir().unwrap();
    let (_dev, control) = dev(folder.path(), "--world haven");
    let id = control.admin("create-character ada ada")["character"]["id"].clone();
    control.admin(&format!("mute {id} 1h"));
    let (ada, bo) = (Player::join(&control, "haven", "ada"), Player::join(&control, "haven", "bo"));
    bo.say(&Command::Listen(true));
    // Playing on keeps the lines within the game's rate of commands.
    let chat = |text: &str| {
        ada.say(&Command::Chat { channel: Channel::World, text: text.into() });
        ada.plays_for(15);
    };

    wait("the mute", || {
        chat("before");
        ada.take_game_counts().iter().any(|event| matches!(event, Event::Refused { why } if why.contains("muted")))
    });
    chat("during");
    control.admin(&format!("mute {id} 0s"));

    let mut heard = Vec::new();
    wait("the end of the mute", || {
        chat("after");
        for event in bo.take_game_counts() {
            if let Event::Chat { text, .. } = event {
                heard.push(text);
            }
        }
        heard.iter().any(|text| text == "after")
    });
    assert!(heard.iter().all(|text| text != "during"), "{heard:?}");
}

#[test]
fn wrong_requests_name_their_causes_and_players_text_stays_text() {
    let folder = tempfile::tempdir().unwrap();
    let (dev, control) = dev(folder.path(), "--world haven");
    let ada = Player::join(&control, "haven", "ada");
    let (long, huge) = ("x".repeat(201), "1".repeat(16_385));
    for verb in ["entity 9", "unique-items 9", "rename-character 9 a", "move-character 9 0 0 0", "mute 9 1h"] {
        assert_fails(&control, verb, &["NotFound", "there is no"]);
    }
    for verb in
        ["delete-character-by-id 9", "export-character 9", "entities a", "command-zone a {}", "unique-item 0123"]
    {
        assert_fails(&control, verb, &["NotFound", "there is no"]);
    }
    for (verb, cause) in [
        ("command-entity 1 {", "not JSON"),
        (format!("command-entity 1 {huge}").as_str(), "16384"),
        ("command-actor gild a {}", "no actor"),
        ("command-actor guild a {}", "does not decode"),
        (format!("command-actor guild a {{}} --idempotency-key {long}").as_str(), "1 to 100"),
        ("actor @operator a", "no actor"),
        (format!("actor guild {long}").as_str(), "160 bytes"),
        ("unique-item sword", "hexadecimal"),
        ("unique-items guild:wolves", "named:NAME"),
        (format!("find-characters {long}").as_str(), "1 to 200"),
        (format!("rename-character 1 {long}").as_str(), "1 to 200"),
        ("move-character 1 9999 0 0", "outside the map"),
        ("move-character 1 0 0 0 --map crypt", "instanced"),
    ] {
        assert_fails(&control, verb, &["InvalidArgument", cause]);
    }

    let text = "<script>\u{1b}[2J\u{9b}\n";
    let refusal = run(control.command("command-entity 1").arg(json!(format!("{text}\0")).to_string())).unwrap_err();
    assert!(refusal.contains("FailedPrecondition") && refusal.contains("<script>"), "{refusal}");
    found_guild(&control, &ada, "wolves");
    run(control.command("command-actor guild wolves").arg(json!({ "set_motto": { "motto": text } }).to_string()))
        .unwrap();
    run(control.command("rename-character 1").arg(text)).unwrap();
    wait("the new name", || run(&mut control.command("entity 1")).unwrap().contains("<script>"));

    let mut shown = vec![refusal, run(control.command("find-characters").arg(text)).unwrap()];
    for verb in ["entity 1", "--json entity 1", "actor guild wolves", "export-character 1", "audit"] {
        shown.push(run(&mut control.command(verb)).unwrap());
    }
    assert!(shown.iter().all(|output| output.contains("<script>")), "{shown:?}");
    assert!(shown.iter().chain([&dev.log()]).all(|output| !output.contains(['\0', '\u{1b}', '\u{9b}'])));
    assert_eq!(control.admin("export-character 1")["name"], text);
}

#[test]
fn long_lists_come_in_pages_and_only_an_actor_takes_a_key() {
    let folder = tempfile::tempdir().unwrap();
    let (_dev, control) = dev(folder.path(), "--world haven");
    let database = format!("sqlite:{}", folder.path().join("tickmesh.sqlite").display());
    let numbers = "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 1001)";
    let items = "INSERT INTO uniques SELECT printf('%016x', n), 'sword', 'named:armoury', '{}', 1001 FROM numbers";
    let history = "INSERT INTO unique_moves SELECT printf('%016x', 1), n, n, 'k', 'world', 'world', NULL FROM numbers";
    sql(&database, &format!("{numbers} {items}; {numbers} {history}"));

    assert_eq!(control.list("unique-items named:armoury").len(), 1_001);
    assert_eq!(control.admin("unique-item 0000000000000001")["entries"].as_array().unwrap().len(), 1_001);

    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let mut admin = AdminServiceClient::connect(control.0.clone()).await.unwrap();
        let mut request = ListEntitiesRequest { zone: "north-west".into(), page_size: 1, ..Default::default() };
        let first = admin.list_entities(signed(request.clone())).await.unwrap().into_inner();
        request.page_token = first.next_page_token.clone();
        let second = admin.list_entities(signed(request)).await.unwrap().into_inner();
        assert!(first.entities.len() == 1 && second.entities[0].id > first.entities[0].id);

        let foreign =
            ListUniqueItemsRequest { holder: "world".into(), page_size: 1, page_token: first.next_page_token };
        assert_eq!(admin.list_unique_items(signed(foreign)).await.unwrap_err().code(), Code::InvalidArgument);
        for (target, key) in [(None, ""), (Some(Target::Zone("north-west".into())), "once")] {
            let request = SendCommandRequest { target, command: r#""census""#.into(), key: key.into() };
            assert_eq!(admin.send_command(signed(request)).await.unwrap_err().code(), Code::InvalidArgument);
        }
    });
}

#[test]
#[ignore = "needs TICKMESH_TEST_DATABASE"]
fn a_command_for_an_actor_waits_in_the_database_while_no_zone_server_runs() {
    let mut site = Site::new();
    site.flags = "--world haven".into();
    let (control, _replica, zones, _gateways) = site.start(1, 1);
    let ada = Player::join(&control, "haven", "ada");
    found_guild(&control, &ada, "wolves");
    control.admin("create-character ada second");
    assert_fails(&control, &format!("rename-character {} second", ada.id), &["AlreadyExists"]);
    control.admin("save");
    let id = ada.id;
    zones[0].signal(Signal::SIGKILL);
    drop(ada);
    wait("its lease to end", || control.admin("status")["zone_servers"] == 0);

    let command = r#"command-actor guild wolves {"set_motto":{"motto":"late"}} --idempotency-key late"#;
    assert_fails(&control, command, &["DeadlineExceeded", "will be handled", r#"key "late""#]);
    assert_eq!(control.admin(&format!("move-character {id} -10 0 -12"))["online"], false);
    let _successor = site.zone(&control).ready();
    control.settle();

    assert_eq!(control.admin(command)["repeated"], true);
    assert_eq!(parse(&control.admin("actor guild wolves")["state"])["motto"], "late");
    assert!(is_at(&Player::join(&control, "haven", "ada"), -10.0, -12.0));
}

#[test]
fn a_refusals_reason_the_characters_of_a_name_and_an_exports_items_are_cut_at_their_limits() {
    let folder = tempfile::tempdir().unwrap();
    let (_dev, control) = dev(folder.path(), "--world haven");
    control.settle();
    // The game's reason quotes the command.
    let refusal = control.try_admin(&format!("command-zone north-west \"{}\"", "x".repeat(2_000))).unwrap_err();
    let reason = refusal.split_once("the game refuses the command: ").and_then(|(_, rest)| rest.split_once("..."));
    assert_eq!(reason.map(|(kept, _)| kept.len()), Some(1_024), "{refusal}");

    let create =
        |number: u32| control.admin(&format!("create-character account{number} ada"))["character"]["id"].take();
    let ids: Vec<_> = (0..17).map(create).collect();
    assert_eq!(control.list("find-characters ada").len(), 16);

    let (id, database) = (&ids[0], format!("sqlite:{}", folder.path().join("tickmesh.sqlite").display()));
    for (first, last, has_more) in [(1, 10_000, false), (10_001, 10_001, true)] {
        let numbers = format!("numbers (n) AS (SELECT {first} UNION ALL SELECT n + 1 FROM numbers WHERE n < {last})");
        let items = format!("SELECT printf('%016x', n), 'sword', 'character:{id}', '0', 1 FROM numbers");
        sql(&database, &format!("WITH RECURSIVE {numbers} INSERT INTO uniques {items}"));
        let document = control.admin(&format!("export-character {id}"));
        assert_eq!(document["unique_items"].as_array().unwrap().len(), 10_000);
        assert_eq!(document["has_more_unique_items"], has_more);
    }
}
