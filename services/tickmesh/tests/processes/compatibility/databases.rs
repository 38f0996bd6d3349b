//! The binary on copies of old databases.

use std::time::SystemTime;

use serde_json::Value;
use tickmesh_frontier::Command;

use super::{ALL, Fixtures, holds, release_2, sees};
use crate::harness::*;
use crate::player::{Player, token};

/// Puts the world's clock ten years on, so that the saved timer is due whatever this machine's date is.
const TEN_YEARS_S: i64 = 315_360_000;

/// Puts the world's clock an hour after the story, if the fixtures say when that was. Some of their timers are then
/// due, and others are not.
fn set_clock(url: &str, stored: &Value) {
    let now_s = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() as i64;
    let offset_us = 1_000_000 * stored["made_unix_s"].as_i64().map_or(TEN_YEARS_S, |made_s| made_s + 3_600 - now_s);
    sql(url, &format!("INSERT INTO cluster_values (name, value) VALUES ('clock_offset_us', '{offset_us}')"));
}

pub(super) fn answers_as_then(control: &Control, answers: &Value) {
    for (question, then) in answers.as_object().unwrap() {
        let now = control.admin(question);
        assert!(holds(&now, then), "`admin {question}` was {then} and is {now}");
    }
}

fn everything_is_there(control: &Control, fixtures: &Fixtures, stored: &Value) {
    let world = fixtures.path("world.toml");
    release_1_is_there(control, &world, stored.clone());
    if fixtures.0 != "1" {
        release_2::is_there(control, &world, stored);
    }
}

fn release_1_is_there(control: &Control, world: &str, mut stored: Value) {
    wait("the zones", || control.list("zones").iter().all(|zone| zone["running"] == true));
    answers_as_then(control, &stored["answers"]);
    let works = |key: &str, verb: &str| {
        run(control.command(verb).env("TICKMESH_API_KEY", stored["keys"][key].as_str().unwrap())).is_ok()
    };
    assert_eq!([works("viewer", "status"), works("viewer", "save"), works("lost", "status")], [true, false, false]);
    assert!(control.try_admin("token cheat cheat").unwrap_err().contains("banned"));

    let [ada, _bo] = ["ada", "Bø龍"].map(|name| Player::join(control, world, name));
    let mut entities = stored["sight"].as_object_mut().unwrap().values_mut();
    let pickup = entities.find(|entity| entity["kind"] == "pickup").unwrap();
    assert_eq!(std::mem::replace(&mut pickup["ripe"], true.into()), false, "only its saved timer can ripen it");
    wait("the stored characters and entities", || sees(&ada.seat().client, &stored["sight"]));

    // The first pays nothing, since its key is used. The offer, which costs 30, was in her game state.
    control.admin("grant 1 gold 7 --idempotency-key prize");
    ada.say(&Command::Accept { offer: stored["offer"].as_u64().unwrap() });
    wait("the trade", || ada.gold() == Some(1_007 - 30));
    assert!(token(control, "newcomer").1 > 3, "an id was given out again");
}

#[test]
fn a_stored_sqlite_database_opens_whole() {
    for fixtures in ALL {
        let (folder, world) = (tempfile::tempdir().unwrap(), fixtures.path("world.toml"));
        let copy = folder.path().join("tickmesh.sqlite");
        std::fs::write(&copy, std::fs::read(fixtures.path("tickmesh.sqlite")).unwrap()).unwrap();
        let stored = fixtures.json("sqlite.json");
        set_clock(&format!("sqlite:{}", copy.display()), &stored);

        let (_dev, control) = dev(folder.path(), &format!("--world {world}"));
        everything_is_there(&control, &fixtures, &stored);
    }
}

#[test]
#[ignore = "needs TICKMESH_TEST_DATABASE"]
fn a_stored_postgres_dump_opens_whole() {
    for fixtures in ALL {
        let (mut site, world) = (Site::new(), fixtures.path("world.toml"));
        sql(&site.database, &fixtures.text("postgres.sql"));
        let stored = fixtures.json("postgres.json");
        set_clock(&site.database, &stored);
        site.flags = format!("--world {world}");

        let (control, _replica, _zones, _gateways) = site.start(1, 1);
        everything_is_there(&control, &fixtures, &stored);
    }
}
