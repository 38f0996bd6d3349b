//! What release 2 added to a database, as `checks/fixtures/story.py` left it an hour before.

use serde_json::{Value, json};
use tickmesh::client::{self, Vec3};

use super::databases::answers_as_then;
use super::holds;
use crate::harness::*;
use crate::player::Player;

/// Sends a command as JSON, which outlasts changes to the sample's types.
fn send(player: &Player, command: Value) {
    player.seat().client.send_command(client::Delivery::Reliable, command.to_string()).unwrap();
}

/// The game's events of one name that a player has had.
fn events(player: &Player, name: &str) -> Vec<Value> {
    let read = |event: &client::Event| match event {
        client::Event::Game(json) => serde_json::from_slice::<Value>(json).unwrap().get(name).cloned(),
        _ => None,
    };
    player.seat().events.iter().filter_map(read).collect()
}

/// Waits for a player's first event of this name.
#[track_caller]
fn first(player: &Player, name: &str) -> Value {
    until(name, || events(player, name).into_iter().next())
}

/// Sends a command, and waits for the next event of this name.
#[track_caller]
fn ask(player: &Player, command: Value, name: &str) -> Value {
    let before = events(player, name).len();
    send(player, command);
    until(name, || events(player, name).into_iter().nth(before))
}

pub(super) fn is_there(control: &Control, world: &str, stored: &Value) {
    answers_as_then(control, &stored["inspections"]);
    let zones = json!(control.list("zones"));
    assert!(holds(&zones, &stored["zones"]), "{zones}");
    markers_have_their_entities(control, stored);
    let wolves = wolf_positions(control);

    let [cy, di, ed] = ["cy", "di", "ed"].map(|name| Player::join(control, world, name));
    places_are_kept(&cy, &di, &ed);
    // From here Ed wakes the wolves, and they do not sense him. So only their saved orders can move them.
    control.admin(&format!("teleport {} -50 0 -28", ed.id));
    auctions_go_on(&cy, &di, &stored["lots"]);
    guild_and_party_go_on(control, &cy, &ed);
    mail_and_chest_pay_once(&cy, &stored["lots"]["sold"]["sword"]);
    mutes_and_ignores_hold(control, world, [&cy, &di], &ed);
    a_first_login_has_the_creation_data(control, world);
    wait("a wolf to roam", || wolf_positions(control) != wolves);
    the_published_world_runs_and_rolls_back(control, &cy);
}

fn entities(control: &Control, flags: &str) -> Vec<Value> {
    control.admin(&format!("entities {flags}"))["entities"].as_array().unwrap().clone()
}

fn wolf_positions(control: &Control) -> Vec<[i64; 2]> {
    let metres = |wolf: &Value| ["x", "z"].map(|axis| wolf["position"][axis].as_f64().unwrap() as i64);
    entities(control, "west --kind wolf").iter().map(metres).collect()
}

fn markers_have_their_entities(control: &Control, stored: &Value) {
    wait("the same entities, with none doubled", || {
        let all = ["west", "east"].into_iter().flat_map(|zone| entities(control, zone));
        let placed = all.filter(|it| it["kind"] != "player").map(|it| (it["id"].to_string(), it["kind"].clone()));
        Value::from_iter(placed) == stored["placed"]
    });
}

fn places_are_kept(cy: &Player, di: &Player, ed: &Player) {
    assert!(cy.position().abs_diff_eq(Vec3::new(-60.0, 0.0, 32.0), 0.05), "{}", cy.position());
    let is_open = |door| di.seat().client.surroundings().unwrap().is_door_open(door);
    wait("the open door", || is_open("gate"));
    assert!(!is_open("wicket"));
    wait("the ride on the carousel", || di.seat().client.confirmed().unwrap().ride.is_some());
    assert!((di.position().distance(Vec3::new(60.0, 0.25, 0.0)) - 2.0).abs() < 0.1, "{}", di.position());

    // An empty instance closes after 10 s, so a slow machine finds Ed at his exit already.
    if ed.seat().client.surroundings().unwrap().map.instanced {
        send(ed, json!({ "portal": { "party": "" } }));
    }
    wait("the way out of the instance", || ed.position().abs_diff_eq(Vec3::new(5.0, 0.0, 29.0), 0.05));
}

/// The auction of ten minutes closes by its stored timer, and the long one does not.
fn auctions_go_on(cy: &Player, di: &Player, lots: &Value) {
    assert_eq!(first(di, "won"), json!({ "lot": lots["due"]["id"], "sword": lots["due"]["sword"] }));
    let open = ask(cy, json!({ "auction": { "browse": { "after": null } } }), "lots");
    assert!(holds(&open, &json!([{ "value": lots["open"] }])), "{open}");
    let ranking = until("the second sale's points", || {
        cy.plays();
        Some(ask(cy, json!("ranking"), "ranking")).filter(|it| it["top"][1].is_array())
    });
    assert_eq!(ranking, json!({ "top": [["ed", 40], ["cy", 25]], "rank": 2 }));
}

fn guild_and_party_go_on(control: &Control, cy: &Player, ed: &Player) {
    let guild = json!({ "members": [4, 5], "motto": "Be kind; 狼", "gold": 150 });
    assert_eq!(first(cy, "guild"), guild);
    assert_eq!(first(ed, "party"), json!({ "members": [[4, 100], [6, 100]] }));

    // The key is used, so the motto stays.
    let repeat = [r#"{"set_motto": {"motto": "Howl"}}"#];
    run(control.command("command-actor --idempotency-key first guild wolves").args(repeat)).unwrap();
    let gold = cy.gold().unwrap();
    send(cy, json!({ "guild": { "name": "wolves", "message": { "withdraw": { "gold": 150 } } } }));
    wait("the bank's gold", || cy.gold() == Some(gold + 150));
    let emptied = until("the empty bank", || events(cy, "guild").into_iter().find(|it| it["gold"] == 0));
    assert_eq!(emptied["motto"], guild["motto"]);
}

fn mail_and_chest_pay_once(cy: &Player, sword: &Value) {
    let gold = cy.gold().unwrap();
    assert_eq!(ask(cy, json!("use"), "looted"), json!({ "done": false }));

    let letters = ask(cy, json!({ "mail": { "list": { "after": null } } }), "letters");
    let letter = json!({ "from": 5, "text": "Have it back; 剣", "gold": 3, "sword": sword });
    assert!(holds(&letters, &json!([{ "value": letter }])), "{letters}");
    ask(cy, json!({ "mail": { "take": { "letter": letters[0]["value"]["id"] } } }), "got_mail");
    wait("the letter's gold", || cy.gold() == Some(gold + 3));
    assert_eq!(ask(cy, json!("swords"), "swords"), json!([[sword, { "damage": 7 }]]));
}

fn mutes_and_ignores_hold(control: &Control, world: &str, muted: [&Player; 2], ed: &Player) {
    let line = json!({ "chat": { "channel": "world", "text": "hello" } });
    for player in muted {
        assert_eq!(ask(player, line.clone(), "refused"), json!({ "why": "you are muted" }));
    }

    ask(ed, line.clone(), "chat");
    for name in ["Bø龍", "ada"] {
        ask(&Player::join(control, world, name), line.clone(), "chat");
    }
    assert_eq!(until("a second line", || events(ed, "chat").into_iter().nth(1))["name"], "ada", "Ed ignores Bo");
}

fn a_first_login_has_the_creation_data(control: &Control, world: &str) {
    let flo = Player::join(control, world, "flo");
    let exported = control.admin(&format!("export-character {}", flo.id));
    assert_eq!(exported["state"]["choices"], json!({ "class": "ranger", "hair": 9 }));
}

/// A sword costs 9 in the published world, and 6 in the first, whose pack is stored too.
fn the_published_world_runs_and_rolls_back(control: &Control, cy: &Player) {
    let forge = |price: i64| {
        let gold = cy.gold().unwrap();
        send(cy, json!("forge"));
        assert_eq!(gold - until("the smith's price", || cy.gold().filter(|&left| left != gold)), price);
    };
    let sprint_speed_m_s = || Some(cy.seat().client.surroundings()?.tuning.sprint_speed_m_s);
    assert_eq!(sprint_speed_m_s(), Some(10.0));
    forge(9);

    control.admin("world rollback");
    wait("the first world's tuning", || sprint_speed_m_s() == Some(9.0));
    cy.plays();
    forge(6);
}
