//! Placed content, characters and saved state, as world files and builds change.

use std::path::Path;

use nix::sys::signal::Signal;
use serde_json::{Value, json};
use tickmesh::client::{Delivery, Vec3};
use tickmesh_frontier::{Command, Event, OPENED};

use crate::harness::*;
use crate::player::Player;

const ONE_ZONE: &str = "{ name = 'all', min = [-20, -20], max = [20, 20] }";
const HALVES: &str =
    "{ name = 'west', min = [-20, -20], max = [0, 20] }, { name = 'east', min = [0, -20], max = [20, 20] }";

/// Each chest is an id and a place on the X axis. Everything is in sight of everywhere.
fn write_world(folder: &Path, zones: &str, chests: &[(&str, i32)]) -> String {
    let chest = |(id, x): &(&str, i32)| format!("{{ id = '{id}', name = 'chest', position = [{x}, 0, 0] }},\n");
    let markers: String = chests.iter().map(chest).collect();
    let path = folder.join("world.toml");
    std::fs::write(&path, format!("level.builtin = 'field:40'\nzones = [{zones}]\nmarkers = [\n{markers}]")).unwrap();
    path.to_str().unwrap().into()
}

/// The place of each chest in view, with how often it has paid.
fn chests(player: &Player) -> Vec<(i32, i64)> {
    let seat = player.seat();
    let all = seat.client.entities().filter_map(|it| Some((it.newest_position.x.round() as i32, it.get(OPENED)?)));
    let mut all: Vec<_> = all.collect();
    all.sort();
    all
}

fn loot(control: &Control, player: &Player, x: i32) -> bool {
    control.admin(&format!("teleport {} {x} 0 1", player.id));
    wait("the teleport", || player.position().distance(Vec3::new(x as f32, 0.0, 1.0)) < 0.5);
    player.plays_for(15);
    // After a crash the chest may have told it again of an earlier payment.
    player.take_game_counts();
    player.say(&Command::Use);
    let looted = |event| if let Event::Looted { done } = event { Some(done) } else { None };
    until("the chest's answer", || player.take_game_counts().into_iter().find_map(looted))
}

#[test]
fn each_marker_has_one_chest_with_its_state_whatever_becomes_of_markers_and_zones() {
    let folder = tempfile::tempdir().unwrap();
    let renamed = HALVES.replace("west", "left");
    type Step<'a> = (&'a str, &'a [(&'a str, i32)], &'a [(i32, i64)], (i32, bool));
    let steps: [Step; 6] = [
        (ONE_ZONE, &[("a", -10), ("b", 10)], &[(-10, 0), (10, 0)], (10, true)),
        (HALVES, &[("a", -10), ("b", 10)], &[(-10, 0), (10, 1)], (10, false)),
        (HALVES, &[("a", -10), ("b", -16), ("c", 10)], &[(-16, 1), (-10, 0), (10, 0)], (-16, false)),
        (&renamed, &[("a", -10), ("c", 10)], &[(-10, 0), (10, 0)], (10, true)),
        (ONE_ZONE, &[("c", 10), ("b", 16)], &[(10, 1), (16, 1)], (16, false)),
        (HALVES, &[("a", -10), ("b", 16), ("c", 10)], &[(-10, 0), (10, 1), (16, 1)], (10, false)),
    ];
    for (zones, markers, expected, (x, pays)) in steps {
        let world = write_world(folder.path(), zones, markers);
        let (dev, control) = dev(folder.path(), &format!("--world {world}"));
        let ada = Player::join(&control, &world, "ada");
        wait(&format!("the chests {expected:?}"), || chests(&ada) == expected);
        assert_eq!(loot(&control, &ada, x), pays, "at {x} among {markers:?}");
        assert_eq!(chests(&ada).len(), markers.len());
        dev.signal(Signal::SIGKILL);
    }
    let url = format!("sqlite:{}", folder.path().join("tickmesh.sqlite").display());
    assert_eq!(sql(&url, "SELECT amount FROM balances WHERE item = 'gold'"), [1_200]);
}

#[test]
#[ignore = "needs TICKMESH_TEST_DATABASE"]
fn markers_change_under_a_player_as_zone_servers_are_replaced() {
    let (folder, mut site) = (tempfile::tempdir().unwrap(), Site::new());
    let world = write_world(folder.path(), HALVES, &[("a", -10), ("b", 10), ("c", 15)]);
    site.flags = format!("--world {world}");
    let (control, _replica, mut old, _gateways) = site.start(2, 1);
    let ada = Player::join(&control, &world, "ada");
    assert!(loot(&control, &ada, 10));

    write_world(folder.path(), HALVES, &[("a", -10), ("b", -16), ("d", 5)]);
    let _new = [site.zone(&control), site.zone(&control)].map(Process::ready);
    old.iter_mut().for_each(Process::terminate);
    wait("the new chests", || chests(&ada) == [(-16, 1), (-10, 0), (5, 0)]);
    assert!(!loot(&control, &ada, -16));
}

#[test]
fn the_entities_of_release_1_take_up_their_markers_and_follow_them() {
    let (folder, fixtures) = (tempfile::tempdir().unwrap(), Path::new("tests/fixtures/1"));
    for name in ["tickmesh.sqlite", "level.obj", "world.toml"] {
        std::fs::write(folder.path().join(name), std::fs::read(fixtures.join(name)).unwrap()).unwrap();
    }
    let (world, database) = (folder.path().join("world.toml"), folder.path().join("tickmesh.sqlite"));
    let ids = || {
        let select = "SELECT id FROM entities WHERE id >= 4294967296 AND saved IS NOT NULL ORDER BY id";
        sql(&format!("sqlite:{}", database.display()), select)
    };
    let (before, bytes) = (ids(), std::fs::read(&database).unwrap());
    let check = format!("data check --data {} --world {}", folder.path().display(), world.display());
    assert!(run(&mut tickmesh(&check)).unwrap().contains("0 unreadable"));
    assert!(std::fs::read(&database).unwrap() == bytes, "a check changed the database");

    let text = std::fs::read_to_string(&world).unwrap();
    for (text, x) in [(text.clone(), -4.0), (text.replace("[-4, 0.5, 0]", "[-7, 0.5, 0]"), -7.0)] {
        std::fs::write(&world, text).unwrap();
        let (mut dev, control) = dev(folder.path(), &format!("--world {}", world.display()));
        let ada = Player::join(&control, world.to_str().unwrap(), "ada");
        wait("the pick-up", || {
            ada.seat().client.entities().any(|it| it.kind_name() == "pickup" && (it.newest_position.x - x).abs() < 0.1)
        });
        dev.terminate();
        assert_eq!((ids(), before.len()), (before.clone(), 4));
    }
}

#[test]
fn an_entity_with_no_marker_and_no_ground_stays_in_the_database_and_is_reported() {
    let folder = tempfile::tempdir().unwrap();
    let stored = std::fs::read("tests/fixtures/1/tickmesh.sqlite").unwrap();
    std::fs::write(folder.path().join("tickmesh.sqlite"), stored).unwrap();
    let check = tickmesh("data check --world field:20 --data").arg(folder.path()).output().unwrap();
    assert!(String::from_utf8(check.stdout).unwrap().contains("no ground where it was saved (3 in all"));
    let (dev, _) = dev(folder.path(), "--world field:20");
    wait("the gauge", || dev.metric("zone_unloadable_entities") == 3.0);
    assert!(dev.log().contains("stays in the database: this level has no ground"));
}

#[test]
fn state_that_does_not_decode_fails_the_check_and_shows_in_a_gauge() {
    let folder = tempfile::tempdir().unwrap();
    dev(folder.path(), "--world haven").0.terminate();
    let data = format!("--data {} --world haven", folder.path().display());
    let url = format!("sqlite:{}", folder.path().join("tickmesh.sqlite").display());
    let verdict: Value =
        serde_json::from_str(&run(&mut tickmesh(&format!("data check {data} --json"))).unwrap()).unwrap();
    assert_eq!(counts(&verdict, ["characters", "entities", "unreadable"]), [0, 17, 0]);

    let (id, file) = (sql(&url, "SELECT min(id) FROM entities")[0], folder.path().join("chest"));
    run(&mut tickmesh(&format!("data export {id} --out {} {data}", file.display()))).unwrap();
    let mut game =
        tickmesh::game::Harness::strict(tickmesh_frontier::Frontier, tickmesh::game::World::load("field").unwrap());
    let chest = game.import(&std::fs::read(file).unwrap()).unwrap();
    assert_eq!(game.cx().get(chest, OPENED), Some(0));

    sql(&url, &format!("UPDATE entities SET saved = x'c1' WHERE id = {id}"));
    let output = tickmesh(&format!("data check {data}")).output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(!output.status.success() && text.contains("does not decode") && text.contains(&id.to_string()), "{text}");
    let (dev, _) = dev(folder.path(), "--world haven");
    wait("the gauge", || dev.metric("zone_unloadable_entities") == 1.0);
    assert!(run(&mut tickmesh("data check --data nowhere")).unwrap_err().contains("nowhere"));
}

#[test]
fn characters_have_data_and_summaries_and_mistakes_are_named() {
    let folder = tempfile::tempdir().unwrap();
    let (dev, control) = dev(folder.path(), "--world haven");
    let create = |data: &str| run(control.command("create-character ada ada --data").arg(data));
    let too_long = " ".repeat(16_385);
    for (data, expected) in [("{", "not JSON"), (r#"{"class":"bard"}"#, "bard"), (&too_long, "16384")] {
        assert!(create(data).unwrap_err().contains(expected), "{data}");
    }
    create(r#"{"class":"mage","hair":3}"#).unwrap();
    let summary =
        || serde_json::from_str::<Value>(control.list("characters ada")[0]["summary"].as_str().unwrap()).unwrap();
    assert_eq!(summary(), json!({ "class": "mage", "hair": 3, "quests": 0 }));
    let ada = Player::join(&control, "haven", "ada");
    control.admin("save");
    assert_eq!(summary()["class"], "mage");

    assert!(control.try_admin("grant 1 glod 5").unwrap_err().contains("did you mean \"gold\""));
    for _ in 0..15 {
        ada.seat().client.send_command(Delivery::Reliable, br#"{"by\n":{}}"#).unwrap();
    }
    wait("the commands", || dev.metric("zone_dropped_total{reason=\"command_invalid\"}") == 15.0);
    wait("the log", || dev.log().contains("does not decode: unknown variant"));
    assert!(dev.log().matches("does not decode").count() < 8 && dev.log().lines().all(|line| !line.starts_with('`')));
}

#[test]
fn questers_survive_kills_and_their_counts_are_reported() {
    let folder = tempfile::tempdir().unwrap();
    let (dev, control) = dev(folder.path(), "--world haven");
    let bots = control.bots(10, "--world haven --script quest");
    wait("quests", || dev.get("/metrics").1.contains("tickmesh_game_counts_total{name=\"quests\"}"));
    wait("the vendor's gauge", || dev.metric("game_values{name=\"vendor_gold\"}") >= 10.0);
    dev.signal(Signal::SIGKILL);
    assert_eq!(bots.report()["counts"]["chests"], 10);
    drop(dev);

    let (_dev, control) = crate::harness::dev(folder.path(), "--world haven");
    let mut medals = 0;
    for account in (0..10).map(|index| format!("bot-1-{index}")) {
        let character = control.list(&format!("characters {account}")).remove(0);
        let token = control.admin(&format!("token {account} {}", character["name"].as_str().unwrap()));
        let token =
            base64::Engine::decode(&base64::prelude::BASE64_STANDARD, token["token"].as_str().unwrap()).unwrap();
        let player = Player::connect("haven", (token, 0));
        player.plays();
        medals += until("the journal to agree with the ledger", || {
            player.say(&Command::Journal);
            player.plays_for(5);
            let Some(Event::Journal { quest, bag }) = player.take_game_counts().pop() else { return None };
            (bag.get("medals").copied().unwrap_or(0) == i64::from(quest.done)).then_some(quest.done)
        });
    }
    assert!(medals > 0);
}

#[test]
fn wrong_properties_and_script_arguments_end_a_run_with_the_cause() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.toml");
    let marker = "level.builtin = 'field'\n[[markers]]\nposition = [0, 50, 0]\n";
    std::fs::write(&path, format!("{marker}name = 'chest'\nproperties.gold = 'many'")).unwrap();
    for verb in ["world check", "sim --count 1 --duration 1s --world", "dev --world"] {
        let error = run(tickmesh(verb).arg(&path).current_dir(folder.path())).unwrap_err();
        assert!(error.contains("a.toml:2: marker \"chest\" has properties that the game cannot read"), "{error}");
    }
    std::fs::write(&path, format!("{marker}name = 'chset'")).unwrap();
    let report: Value = serde_json::from_str(&run(tickmesh("world check --json").arg(&path)).unwrap()).unwrap();
    let warnings = report["warnings"].to_string();
    assert!(
        warnings.contains("50 m above") && warnings.contains("did you mean") && report["triangles"] == 10,
        "{report}"
    );

    let sim = "sim --world haven --count 1 --duration 20s --script quest --script-arg";
    assert!(run(&mut tickmesh(&format!("{sim} logouts=often"))).unwrap_err().contains("a script failed the run"));
    assert!(
        String::from_utf8(tickmesh(&format!("{sim} lgouts=1")).output().unwrap().stderr).unwrap().contains("lgouts")
    );
    assert!(run(&mut tickmesh("--version")).unwrap().contains("(frontier "));
}

#[test]
fn a_check_lists_100_causes_and_counts_the_others() {
    let folder = tempfile::tempdir().unwrap();
    dev(folder.path(), "--world field:40").0.terminate();
    // Each row is one small number in MessagePack, which its cause quotes.
    let numbers = "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 102)";
    let rows = "INSERT INTO entities (id, saved) SELECT (1 << 50) + n, CAST(char(n) AS BLOB) FROM numbers";
    sql(&format!("sqlite:{}", folder.path().join("tickmesh.sqlite").display()), &format!("{numbers} {rows}"));

    let check = tickmesh("data check --world field:40 --json --data").arg(folder.path()).output().unwrap();
    let verdict: Value = serde_json::from_slice(&check.stdout).unwrap();
    let errors = verdict["errors"].as_object().unwrap();
    assert_eq!(errors.keys().filter(|cause| cause.contains("does not decode")).count(), 100, "{verdict}");
    assert!(errors["other causes"]["count"] == 2 && verdict["unreadable"] == 102, "{verdict}");
}
