//! Separate processes on PostgreSQL: replaced, killed, frozen and refused.

use std::net::TcpListener;

use nix::sys::signal::Signal;
use tickmesh::client::{Controls, Reason};
use tickmesh_proto::mesh::HeartbeatRequest;
use tickmesh_proto::mesh::registry_service_client::RegistryServiceClient;

use crate::harness::*;
use crate::player::{Player, token};

fn host_of(control: &Control, player: &Player) -> String {
    control.settle();
    let zone = control.admin(&format!("player {}", player.id))["player"]["zone"].clone();
    control.list("zones").iter().find(|it| it["name"] == zone).unwrap()["server_id"].as_str().unwrap().into()
}

#[test]
#[ignore = "needs TICKMESH_TEST_DATABASE"]
fn all_start_at_once_on_an_empty_database_and_each_is_replaced_with_nobody_noticing() {
    let site = Site::new();
    let addresses = [(); 2].map(|()| TcpListener::bind(ANY).unwrap()).map(|it| it.local_addr().unwrap().to_string());
    let control = Control(addresses.join(","));
    let start = |index: usize| match index {
        0 | 1 => site.control(&addresses[index]),
        2 | 3 => site.zone(&control),
        _ => gateway(&control),
    };
    let all = (0..6).map(start).collect::<Vec<_>>().into_iter().map(Process::ready);
    let mut all: Vec<_> = all.collect();
    let (bots, player) = (control.bots(20, "--script cross,trade"), Player::join(&control, "frontier", "ada"));
    for (index, process) in all.iter_mut().enumerate() {
        let early = (index >= 2).then(|| start(index).ready());
        process.terminate();
        *process = early.unwrap_or_else(|| start(index).ready());
        player.plays_for(15);
    }
    let report = bots.report();
    assert_eq!(counts(&report, ["connected", "disconnects", "corrections"]), [20, 0, 0]);
    assert!(counts(&report, ["checks"])[0] > 20 * 15, "prediction was hardly compared: {report}");
    assert!(
        counts(&report, ["resumes"])[0] >= 20 && all[2..4].iter().all(|zone| zone.metric("zone_recoveries") == 0.0),
        "{report}"
    );
}

#[test]
#[ignore = "needs TICKMESH_TEST_DATABASE"]
fn a_killed_or_frozen_zone_server_and_a_killed_gateway_need_no_new_login() {
    let site = Site::new();
    let (control, _replica, mut zones, mut gateways) = site.start(3, 2);
    let player = Player::join(&control, "frontier", "ada");
    for signal in [Signal::SIGKILL, Signal::SIGSTOP] {
        player.plays_for(60);
        let (host, snaps) = (host_of(&control, &player), player.seat().client.stats().snaps);
        let old = zones.extract_if(.., |zone| zone.text("id") == host).next().unwrap();
        old.signal(signal);
        wait("a recovery", || player.seat().client.stats().snaps > snaps);
        if signal == Signal::SIGSTOP {
            old.signal(Signal::SIGCONT);
            wait("its deposal", || old.log().contains("a zone stops here"));
            zones.push(old);
        }
        player.plays_for(60);
        // While its zone moves to the server that has woken, the player is in no list.
        let players = until("the player", || Some(control.list("players")).filter(|all| !all.is_empty()));
        assert_eq!((player.seat().client.stats().snaps, players.len()), (snaps + 1, 1));
    }
    let through =
        until("the player", || control.try_admin(&format!("player {}", player.id)).ok())["player"]["gateway_id"]
            .clone();
    gateways.retain(|gateway| gateway.text("id") != through);
    wait("a resume", || player.seat().client.stats().resumes > 0);
    player.plays();
    assert_eq!(player.seat().client.stats().corrections, 0);

    // With every server gone, a new login needs no operator either.
    (zones, gateways) = (vec![site.zone(&control)], vec![gateway(&control)]);
    let new = [zones[0].text("id"), gateways[0].text("id")];
    wait("the new servers alone", || {
        let servers = control.list("servers");
        servers.len() == new.len() && servers.iter().all(|it| new.iter().any(|id| it["id"] == *id))
    });
    control.settle();
    Player::join(&control, "frontier", "ada");
}

#[test]
#[ignore = "needs TICKMESH_TEST_DATABASE"]
fn an_operator_splits_and_merges_a_zone_with_nobody_noticing() {
    let site = Site::new();
    let (control, replica, _zones, _gateways) = site.start(2, 1);
    let (bots, before) = (control.bots(12, "--script walk"), control.list("zones").len());
    let parts = control.admin("split north-west")["zones"].clone();
    assert_eq!([&parts[0]["name"], &parts[1]["name"]], ["north-west", "north-west/2"]);
    assert!(parts[1]["running"] == true && parts[1]["ground"] != parts[0]["ground"], "{parts}");
    assert_eq!((control.list("zones").len(), replica.metric("control_parts")), (before + 1, 2.0));
    assert!(control.try_admin("merge south-east").unwrap_err().contains("it is not split"));
    control.admin("merge north-west/2");
    assert_eq!(control.list("zones").len(), before);
    assert_eq!(counts(&bots.report(), ["connected", "disconnects", "corrections"]), [12, 0, 0]);
}

#[test]
#[ignore = "needs TICKMESH_TEST_DATABASE"]
fn ten_logins_race_over_two_gateways_and_one_avatar_is_left() {
    let site = Site::new();
    let (control, _replica, _zones, gateways) = site.start(2, 2);
    let mut tokens = Vec::new();
    for closed in gateways.iter().map(|it| it.text("id")) {
        control.admin(&format!("cordon {closed}"));
        tokens.extend((0..5).map(|_| token(&control, "ada")));
        control.admin(&format!("uncordon {closed}"));
    }
    let players: Vec<_> = tokens.into_iter().map(|token| Player::connect("frontier", token)).collect();
    let replaced = |player: &&Player| player.seat().client.goodbye().is_some_and(|it| it.reason == Reason::Replaced);
    wait("nine goodbyes", || players.iter().filter(replaced).count() == 9);
    players.iter().find(|player| !replaced(player)).unwrap().plays();
    wait("both gateways' counts", || gateways.iter().all(|it| it.metric("gateway_datagrams_total") > 0.0));
    assert_eq!(control.list("players").len(), 1);
}

#[test]
#[ignore = "needs TICKMESH_TEST_DATABASE"]
fn maintenance_is_in_effect_when_the_call_returns_whichever_replica_took_it() {
    let site = Site::new();
    let (control, _replica, _zones, _gateways) = site.start(1, 1);
    // No server sends its heartbeats to this one.
    let aside = site.control(ANY).ready();
    let other = Control(aside.text("grpc"));
    for (operator, name) in [(&other, "ada"), (&control, "bo")] {
        let early = token(&control, name);
        operator.admin("maintenance on");
        assert_eq!(Player::connect("frontier", early).goodbye().0, Reason::Maintenance);
        // It can only be slow to see the end if it has seen the start.
        wait("the other replica to refuse", || {
            other.try_admin(&format!("token {name} {name}")).is_err_and(|error| error.contains("maintenance"))
        });
        operator.admin("maintenance off");
        let refusal = other.try_admin(&format!("token {name} {name}")).err().unwrap_or_default();
        assert!(!refusal.contains("maintenance"), "{refusal}");
        Player::join(&control, "frontier", name);
    }
}

#[test]
#[ignore = "needs TICKMESH_TEST_DATABASE"]
fn a_zone_moves_to_a_server_that_has_only_just_started() {
    let site = Site::new();
    let (control, _replica, _zones, _gateways) = site.start(1, 0);
    let newcomer = site.zone(&control).ready();
    let to = newcomer.text("id");
    assert_eq!(control.admin(&format!("move-zone north-west {to}"))["zone"]["server_id"], to);
}

#[test]
#[ignore = "needs TICKMESH_TEST_DATABASE"]
fn an_operator_moves_cordons_and_drains_under_a_player() {
    let site = Site::new();
    let (control, _replica, zones, _gateways) = site.start(2, 2);
    let player = Player::join(&control, "frontier", "ada");
    player.seat().controls = Controls::walking([0.1, 0.0], 0.0, 0.0);
    let (from, seen) = (host_of(&control, &player), control.admin(&format!("player {}", player.id))["player"].clone());
    let (zone, to) =
        (seen["zone"].as_str().unwrap(), zones.iter().map(|it| it.text("id")).find(|id| *id != from).unwrap());
    control.admin(&format!("cordon {to}"));
    assert!(control.try_admin(&format!("move-zone {zone} {to}")).unwrap_err().contains("FailedPrecondition"));
    control.admin(&format!("uncordon {to}"));
    assert_eq!(control.admin(&format!("move-zone {zone} {to}"))["zone"]["server_id"], to);
    control.admin(&format!("drain {to}"));
    wait("the zones to leave", || control.list("zones").iter().all(|it| it["server_id"] == from));
    control.admin(&format!("drain {}", seen["gateway_id"].as_str().unwrap()));
    wait("the client to leave", || player.seat().client.stats().resumes == 1);
    player.plays();
    assert_eq!(
        (player.seat().client.stats().corrections, zones.iter().map(|it| it.metric("zone_recoveries")).sum()),
        (0, 0.0)
    );
}

#[test]
#[ignore = "needs TICKMESH_TEST_DATABASE"]
fn sigterm_with_an_open_stream_and_a_frozen_peer_fails_readiness_saves_and_exits() {
    let site = Site::new();
    let (control, mut replica, mut zones, mut gateways) = site.start(2, 1);
    let (events, player) = (Process::start(&mut control.command("events")), Player::join(&control, "frontier", "ada"));
    let (_bots, host) = (control.bots(10, "--script cross"), host_of(&control, &player));
    zones.sort_by_key(|zone| zone.text("id") != host);
    zones[1].signal(Signal::SIGSTOP);
    zones[0].signal(Signal::SIGTERM);
    wait("unreadiness", || zones[0].get("/readyz").0 == 503);
    assert!(zones[0].exit().success());
    wait("the stream to tell of it", || events.log().contains("server_left"));
    assert_eq!(player.goodbye().0, Reason::ShuttingDown);
    assert_eq!(
        sql(
            &site.database,
            &format!(
                "SELECT count(*) FROM entities WHERE id = {} AND session IS NULL AND saved IS NOT NULL",
                player.id
            )
        ),
        [1]
    );
    gateways[0].terminate();
    replica.terminate();
}

#[test]
#[ignore = "needs TICKMESH_TEST_DATABASE"]
fn a_server_with_the_wrong_secret_world_or_protocol_is_refused_with_the_reason() {
    let site = Site::new();
    let (control, replica, zones, _gateways) = site.start(1, 0);
    let other = "another-secret-of-at-least-32-characters";
    assert!(
        run(site.zone_command(&control).env("TICKMESH_SECRET", other))
            .unwrap_err()
            .contains("TICKMESH_SECRET is not this cluster's")
    );
    assert!(
        run(site.zone_command(&control).env("TICKMESH_WORLD", "field"))
            .unwrap_err()
            .contains("its world is not the cluster's")
    );
    let elsewhere = Site::new();
    assert!(run(&mut elsewhere.zone_command(&control)).unwrap_err().contains("its database is not the cluster's"));
    let closed = TcpListener::bind(ANY).unwrap().local_addr().unwrap().to_string();
    let hidden = Process::start(site.zone_command(&control).env("TICKMESH_PUBLIC_GRPC", closed));
    wait("its refusal", || hidden.log().contains("check --public-grpc"));
    let twin = format!("control --database {} --grpc {ANY} --http {ANY} --secret {other}", site.url);
    assert!(run(&mut keyed(&twin)).unwrap_err().contains("another TICKMESH_SECRET"));
    let second = format!("control --database {} --grpc {ANY} --http {ANY} --world field", site.url);
    assert!(run(&mut keyed(&second)).unwrap_err().contains("another world is running"));
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let request = SECRET
            .parse::<tickmesh_service::Secret>()
            .unwrap()
            .sign(HeartbeatRequest { version: 999, ..Default::default() });
        let status =
            RegistryServiceClient::connect(control.0.clone()).await.unwrap().heartbeat(request).await.unwrap_err();
        assert!(status.message().contains("protocol version 999"));
        let mut mesh =
            tickmesh_proto::mesh::mesh_service_client::MeshServiceClient::connect(zones[0].text("grpc")).await.unwrap();
        assert_eq!(
            mesh.obey(tickmesh_proto::mesh::ObeyRequest::default()).await.unwrap_err().code(),
            tonic::Code::Unauthenticated
        );
    });
    assert_eq!(control.list("servers").len(), 1);
    // With no control to count heartbeats, a running world is still not cut over.
    drop(replica);
    assert!(run(&mut keyed(&second)).unwrap_err().contains("another world is running"));
}

#[test]
#[ignore = "needs TICKMESH_TEST_DATABASE"]
fn a_cut_over_to_a_new_level_keeps_characters_and_tells_old_clients() {
    let mut site = Site::new();
    let (control, mut replica, mut zones, mut gateways) = site.start(1, 1);
    let player = Player::join(&control, "frontier", "ada");
    control.admin(&format!("teleport {} 70 0 -60", player.id));
    wait("the purse", || player.gold() == Some(1_000) && player.position().x == 70.0);
    control.admin("maintenance on --kick");
    [&mut zones[0], &mut gateways[0], &mut replica].into_iter().for_each(Process::terminate);

    site.flags = "--world field:50".into();
    let (control, _replica, _zones, _gateways) = site.start(1, 1);
    control.admin("maintenance off");
    assert_eq!(Player::connect("frontier", token(&control, "ada")).goodbye().0, Reason::LevelMismatch);
    let player = Player::join(&control, "field:50", "ada");
    assert!(player.position().abs().max_element() < 25.0 && control.list("zones").len() == 1);
    wait("the purse", || player.gold() == Some(1_000));
}

#[test]
#[ignore = "needs TICKMESH_TEST_DATABASE"]
fn every_link_works_over_tls() {
    let (mut site, folder) = (Site::new(), tempfile::tempdir().unwrap());
    let made = rcgen::generate_simple_self_signed(["tickmesh.test".to_owned()]).unwrap();
    let [cert, key] =
        [("cert.pem", made.cert.pem()), ("key.pem", made.signing_key.serialize_pem())].map(|(name, pem)| {
            std::fs::write(folder.path().join(name), pem).unwrap();
            folder.path().join(name).display().to_string()
        });
    let trust = format!("--tls-ca {cert} --tls-name tickmesh.test");
    site.flags = format!("--tls-cert {cert} --tls-key {key} {trust}");
    let replica = site.control(ANY).ready();
    let url = Control(replica.text("grpc"));
    let (zones, control) = ([(); 2].map(|()| site.zone(&url).ready()), Control(format!("{} {trust}", url.0)));
    let _gateway = gateway(&control).ready();
    wait("zones on both", || {
        zones.iter().all(|zone| zone.metric("zone_hosted") > 0.0 && zone.metric("link_peers") == 2.0)
    });
    assert_eq!(counts(&control.bots(4, "").report(), ["disconnects"]), [0]);
    assert!(
        url.try_admin("status").unwrap_err().contains("certificate")
            && Control(url.0.replace("https", "http")).try_admin("status").is_err()
    );
}
