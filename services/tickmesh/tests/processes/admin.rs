//! Each admin call's effect on a player, and its refusals.

use serde_json::json;
use tickmesh::client::{Event, Reason};
use tickmesh_frontier::Command;
use tickmesh_proto::admin::admin_service_client::AdminServiceClient;
use tickmesh_proto::admin::*;
use tonic::Code;

use crate::harness::*;
use crate::player::{Player, token};

const LOOKS: &str = "status,servers,zones,instances,players,player 1,character 1,ledger 1,bans,audit,events,settings";
const ACTS: &str = "keys,kick 1,ban a,unban a,teleport 1 0 0 0,broadcast a,grant 1 a 1,move-zone a,drain 1,cordon 1,\
    open-instance a b,close-instance a,maintenance on,save,settings --reset,record a --out a,create-key a read,revoke-key a";
const ACCOUNTS: &str = "token a a,characters a,create-character a b,delete-character a 1";

#[test]
fn every_call_refuses_no_key_a_weak_key_and_a_revoked_one() {
    let folder = tempfile::tempdir().unwrap();
    let (dev, control) = dev(folder.path(), "--world field");
    let [read, operate, tokens] = ["read", "operate", "issue-tokens"]
        .map(|role| control.admin(&format!("create-key {role} {role}"))["secret"].as_str().unwrap().to_owned());
    let with = |key: &str, verb: &str| run(control.command(verb).env("TICKMESH_API_KEY", key));
    for (verbs, weak) in [(LOOKS, vec![&tokens]), (ACTS, vec![&read, &tokens]), (ACCOUNTS, vec![&read, &operate])] {
        for verb in verbs.split(',') {
            assert!(["", "wrong"].iter().all(|key| with(key, verb).unwrap_err().contains("Unauthenticated")), "{verb}");
            assert!(weak.iter().all(|key| with(key, verb).unwrap_err().contains("PermissionDenied")), "{verb}");
        }
    }
    assert!(
        [(&read, "status"), (&operate, "status"), (&operate, "save"), (&tokens, "token a a")]
            .iter()
            .all(|(key, verb)| with(key, verb).is_ok())
    );
    assert_eq!((dev.get("/map/live").0, dev.get("/map/world").0), (401, 401));
    control.admin("revoke-key read");
    assert!(with(&read, "status").unwrap_err().contains("revoked") && control.list("keys")[2]["revoked"] == true);
    let audit = control
        .list("audit")
        .iter()
        .map(|it| format!("{} {} {}", it["actor"], it["action"], it["outcome"]).replace('"', ""))
        .collect::<Vec<_>>();
    assert_eq!((audit.len(), &*audit[0], &*audit[1]), (5, "TICKMESH_API_KEY RevokeKey ok", "operate SaveNow ok"));
    let stored = ["tickmesh.sqlite", "tickmesh.sqlite-wal"]
        .map(|name| String::from_utf8_lossy(&std::fs::read(folder.path().join(name)).unwrap()).into_owned());
    assert!(stored.iter().any(|text| text.contains("RevokeKey")), "what was stored is not in these files as text");
    assert!(
        [&stored[0], &stored[1], &dev.log()]
            .iter()
            .all(|text| [&*operate, KEY, SECRET].iter().all(|key| !text.contains(key)))
    );
}

#[test]
fn looks_and_acts_reach_a_player() {
    let folder = tempfile::tempdir().unwrap();
    let (dev, control) = dev(folder.path(), "");
    let events = Process::start(&mut control.command("events"));
    let (player, _other) = (Player::join(&control, "frontier", "ada"), Player::join(&control, "frontier", "bo"));
    let id = player.id;
    control.admin(&format!("teleport {id} -52 0 -77"));
    wait("the teleport", || control.list("players --in north-west").iter().any(|it| it["position"]["x"] == -52.0));
    wait("its rate", || {
        control.admin(&format!("player {id}"))["player"]["netcode"]["down_kbit_s"].as_f64() > Some(1.0)
    });
    wait("the counts", || {
        let servers = control.list("servers");
        control.admin("status")["players"] == 2 && !servers.is_empty() && servers.iter().all(|it| it["load"] == 2)
    });

    wait("the purse", || player.gold() == Some(1_000));
    let repeated =
        [(); 2].map(|()| control.admin(&format!("grant {id} gold -400 --idempotency-key fine"))["repeated"].clone());
    wait("the fine", || player.gold() == Some(600));
    assert_eq!((repeated, control.list(&format!("ledger {id}")).len()), ([json!(false), json!(true)], 3));
    assert_eq!(control.admin(&format!("character {id}"))["balances"][1], json!({ "item": "gold", "amount": 600 }));

    assert!(
        control.try_admin(&format!("grant {id} gold 1 --idempotency-key fine")).unwrap_err().contains("AlreadyExists")
    );

    assert_eq!(control.admin("broadcast hello")["recipients"], 2);
    wait("the words", || player.seat().events.contains(&Event::Broadcast("hello".into())));
    control.admin("settings --buffer-ticks 9");
    wait("the deeper buffer", || player.seat().client.stats().buffer_ticks >= 8);
    assert_eq!(control.admin("settings --reset")["settings"]["buffer_ticks"], 0);

    let instance = control.admin("open-instance crypt friends")["instance"]["name"].as_str().unwrap().to_owned();
    player.say(&Command::Portal { party: "friends".into() });
    wait("the portal", || control.list("instances").iter().any(|it| it["name"] == *instance && it["players"] == 1));
    wait("the instance to count under its map", || dev.metric("zone_players{zone=\"crypt\"}") == 1.0);
    assert!(!dev.get("/metrics").1.contains(&instance));
    control.admin("save");
    wait("the save", || control.admin(&format!("character {id}"))["zone"] == *instance);
    assert_eq!(control.admin(&format!("close-instance {instance}"))["evacuated"], 1);
    wait("the exit", || player.position().x == -52.0 && control.list("instances").is_empty());
    wait("the events", || {
        ["zone_started", "zone_closed", "CloseInstance"].iter().all(|word| events.log().contains(word))
    });
}

#[test]
fn each_way_of_ending_a_session_tells_the_player_why() {
    let folder = tempfile::tempdir().unwrap();
    let (_dev, control) = dev(folder.path(), "--world field");
    let join = || Player::join(&control, "field", "ada");
    for (act, reason, refusal, undo) in [
        ("kick 1 --reason why", Reason::Kicked, None, "status"),
        ("ban ada --reason why --for 1h", Reason::Banned, Some("PermissionDenied"), "unban ada"),
        ("maintenance on --kick --reason why", Reason::Maintenance, Some("Unavailable"), "maintenance off"),
    ] {
        let player = join();
        control.admin(act);
        assert_eq!(
            (player.goodbye(), control.list("bans").len()),
            ((reason, "why".into()), usize::from(reason == Reason::Banned))
        );
        match (control.try_admin("token ada ada"), refusal) {
            (Ok(_), None) => {}
            (Err(error), Some(code)) => assert!(error.contains(code), "{act}: {error}"),
            (answer, _) => panic!("after `{act}`, asking for a token gave {answer:?}"),
        }
        control.admin(undo);
    }
    let early = token(&control, "ada");
    control.admin("ban ada");
    assert_eq!(Player::connect("field", early).goodbye().0, Reason::Banned);
    control.admin("unban ada");
    let early = token(&control, "ada");
    control.admin("maintenance on");
    assert_eq!(Player::connect("field", early).goodbye().0, Reason::Maintenance);
    control.admin("maintenance off");

    let player = join();
    control.admin("create-character ada second");
    control.admin("settings --zone-capacity 1");
    wait("a full world", || control.try_admin("token bo bo").is_err_and(|error| error.contains("ResourceExhausted")));
    control.admin("delete-character ada 1");
    assert_eq!(
        (player.goodbye().0, &control.list("characters ada")[0]["name"]),
        (Reason::NoSuchCharacter, &json!("second"))
    );
}

#[test]
fn wrong_requests_get_the_right_status_and_names_stay_text() {
    let folder = tempfile::tempdir().unwrap();
    let (dev, control) = dev(folder.path(), "");
    let name = "<script>\u{1b}[2J\u{9b}\n";
    let _player = Player::join(&control, "frontier", name);
    let long = "x".repeat(201);
    for (code, verbs) in [
        (
            "NotFound",
            "player 9,character 9,ledger 9,kick 9,unban a,grant 9 a 1,move-zone a,move-zone north-west 5,drain x,cordon 5",
        ),
        (
            "NotFound",
            "open-instance a b,close-instance a,revoke-key a,delete-character a 1,players --in a,teleport 1 0 0 0 --map a",
        ),
        (
            "InvalidArgument",
            "teleport 1 NaN 0 0,teleport 1 9999 0 0,grant 1 a 0,open-instance main a,close-instance north-west",
        ),
        ("InvalidArgument", &format!("settings --buffer-ticks 17,settings --grace 1y,token a {long},ban {long}")),
        ("FailedPrecondition", "grant 1 nothing -1"),
        ("AlreadyExists", "create-key anonymous read"),
    ] {
        verbs.split(',').for_each(|verb| assert!(control.try_admin(verb).expect_err(verb).contains(code), "{verb}"));
    }
    run(control.command("ban").args([name, "--reason", name])).unwrap();
    let shown = ["character 1", "bans", "audit", "--json bans"].map(|verb| run(&mut control.command(verb)).unwrap());
    assert!(shown.iter().all(|text| text.contains("<script>")) && control.list("bans")[0]["account_id"] == name);
    assert!(shown.iter().chain([&dev.log()]).all(|text| !text.contains(['\u{1b}', '\u{9b}'])));
}

fn signed<T>(message: T) -> tonic::Request<T> {
    let mut request = tonic::Request::new(message);
    request.metadata_mut().insert("authorization", format!("Bearer {KEY}").parse().unwrap());
    request
}

#[test]
fn lists_page_and_a_reader_that_stalls_is_cut_off() {
    let folder = tempfile::tempdir().unwrap();
    let (_dev, control) = dev(folder.path(), "");
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let endpoint = tonic::transport::Endpoint::new(control.0.clone()).unwrap();
        let mut admin = AdminServiceClient::new(endpoint.connect().await.unwrap());
        let mut zones = async |page_size, page_token: &str| {
            admin.list_zones(signed(ListZonesRequest { page_size, page_token: page_token.into() })).await
        };
        let first = zones(3, "").await.unwrap().into_inner();
        let second = zones(3, &first.next_page_token).await.unwrap().into_inner();
        assert_eq!(
            (first.zones.len(), &*second.zones[0].name, second.zones.len(), &*second.next_page_token),
            (3, "south-west", 1, "")
        );
        for (size, token) in [(-1, ""), (1_001, ""), (1, "garbage")] {
            assert_eq!(zones(size, token).await.unwrap_err().code(), Code::InvalidArgument);
        }
        let foreign =
            admin.list_bans(signed(ListBansRequest { page_size: 1, page_token: first.next_page_token })).await;
        assert_eq!(foreign.unwrap_err().code(), Code::InvalidArgument);

        let mut reader = AdminServiceClient::new(endpoint.initial_stream_window_size(1_024).connect().await.unwrap());
        let mut stalled = reader.watch_events(signed(WatchEventsRequest {})).await.unwrap().into_inner();
        let mut lively = admin.watch_events(signed(WatchEventsRequest {})).await.unwrap().into_inner();
        for _ in 0..1_500 {
            admin.broadcast(signed(BroadcastRequest { text: "x".repeat(4_000) })).await.unwrap();
        }
        for _ in 0..1_500 {
            lively.message().await.unwrap().unwrap();
        }
        let status = loop {
            if let Err(status) = stalled.message().await {
                break status;
            }
        };
        assert_eq!(status.code(), Code::ResourceExhausted);
    });
}
