//! A running world that is changed, and a running cluster's secret.

use std::path::Path;

use nix::sys::signal::Signal;
use serde_json::Value;
use tickmesh::client::{Config, Event, Reason};
use tickmesh_proto::admin::UploadWorldRequest;
use tickmesh_proto::admin::admin_service_client::AdminServiceClient;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Code;

use crate::harness::*;
use crate::player::{Player, token};

/// Writes a world of strips from west to east on a floor of this height, and returns its path.
fn write_world(folder: &Path, zones: i32, floor_m: f32, rest: &str) -> String {
    let corners = [(-30, -30), (-30, 30), (30, 30), (30, -30)].map(|(x, z)| format!("v {x} {floor_m} {z}\n"));
    std::fs::write(folder.join("floor.obj"), corners.concat() + "f 1 2 3 4\n").unwrap();
    let edge = |index| index * 60 / zones - 30;
    let zone =
        |index| format!("{{ name = 'z{index}', min = [{}, -30], max = [{}, 30] }},", edge(index), edge(index + 1));
    let text = format!("level.path = 'floor.obj'\nzones = [{}]\n{rest}", (0..zones).map(zone).collect::<String>());
    std::fs::write(folder.join("w.toml"), text).unwrap();
    folder.join("w.toml").to_str().unwrap().into()
}

fn join_with_no_files(control: &Control, name: &str) -> Player {
    let player = Player::connect_with(Config::without_world(), token(control, name));
    player.plays();
    player
}

#[track_caller]
fn stands_at(player: &Player, height_m: f32) {
    wait("the new floor", || (player.position().y - height_m).abs() < 0.05);
    player.plays();
}

fn address(control: &Control) -> &str {
    control.0.trim_start_matches("http://")
}

fn version(control: &Control) -> Value {
    control.admin("world status")["current"]["number"].clone()
}

#[test]
fn a_save_in_dev_is_walked_on_and_a_broken_one_changes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let flags = format!("--world {}", write_world(folder.path(), 1, 0.0, ""));
    let (mut server, control) = dev(&folder.path().join("data"), &flags);
    let player = join_with_no_files(&control, "ada");
    write_world(folder.path(), 2, 3.0, "");
    stands_at(&player, 3.0);

    let saved = version(&control);
    std::fs::write(folder.path().join("floor.obj"), "v 0 0 0\nf 1 2 3\n").unwrap();
    wait("the error", || server.log().lines().any(|it| it.contains("floor.obj") && it.contains("running world stays")));
    assert_eq!(version(&control), saved);
    write_world(folder.path(), 2, -2.0, "data.prices.sword = 9");
    stands_at(&player, -2.0);
    assert!(player.seat().client.world().unwrap().data.to_json().contains(r#""sword":9"#));
    assert_eq!(player.seat().events.iter().filter(|event| **event == Event::Joined).count(), 1);

    server.terminate();
    write_world(folder.path(), 1, 5.0, "");
    let (_server, control) = dev(&folder.path().join("data"), &flags);
    assert_eq!(join_with_no_files(&control, "bo").position().y.round(), 5.0);
}

#[test]
fn a_publish_says_what_will_change_and_whom_it_turns_away_and_a_rollback_undoes_it() {
    let folder = tempfile::tempdir().unwrap();
    let (old, pack) = (write_world(folder.path(), 2, 0.0, ""), folder.path().join("old.pack"));
    run(tickmesh(&format!("world pack {old} --out")).arg(&pack)).unwrap();
    let (_server, control) = dev(&folder.path().join("data"), &format!("--world {}", pack.display()));
    let (follower, fixed) = (join_with_no_files(&control, "ada"), Player::join(&control, pack.to_str().unwrap(), "bo"));
    wait("both to be counted", || {
        counts(&control.admin("world status"), ["players", "players_not_following"]) == [2, 1]
    });

    let new = write_world(folder.path(), 3, 2.0, "movement.jump_speed_m_s = 9");
    let preview = run(&mut control.command(&format!("world publish {new} --dry-run"))).unwrap();
    for part in
        ["jump_speed_m_s goes from", "triangles change", "zones added: \"z2\"", "1 of 2 players", "level_mismatch"]
    {
        assert!(preview.contains(part), "{preview}");
    }
    assert_eq!(version(&control), 1);

    control.admin(&format!("world publish {new} --note higher"));
    assert_eq!((fixed.goodbye().0, control.list("zones").len()), (Reason::LevelMismatch, 3));
    stands_at(&follower, 2.0);
    assert_eq!(control.admin(&format!("world publish {new}"))["unchanged"], true);

    control.admin("world rollback");
    stands_at(&follower, 0.0);
    let history = control.list("world history");
    assert_eq!(Vec::from_iter(history.iter().map(|it| it["note"].clone())), ["back to version 1", "higher", ""]);
    assert_eq!((&history[0]["pack"], control.list("zones").len()), (&history[2]["pack"], 2));
    Player::join(&control, pack.to_str().unwrap(), "bo");
}

#[test]
fn a_bad_world_or_pack_is_refused_with_the_cause_and_the_running_world_stays() {
    let folder = tempfile::tempdir().unwrap();
    let (_server, control) = dev(&folder.path().join("data"), "--world field:40");
    let player = join_with_no_files(&control, "ada");
    let refused = |path: &str, cause: &str| {
        let why = control.try_admin(&format!("world publish {path}")).unwrap_err();
        assert!(why.contains(cause), "{why}");
    };
    for (rest, cause) in
        [("tick_rate = 60", "cut-over"), ("data.wolf.health = 0", "wolf.health"), ("doors = 3", "w.toml:3")]
    {
        refused(&write_world(folder.path(), 1, 0.0, rest), cause);
    }
    let whole = tickmesh::client::World::load("haven").unwrap().pack().unwrap().bytes().to_vec();
    let altered = [&whole[..90], &[!whole[90]], &whole[91..]].concat();
    for (bytes, cause) in [(whole[..90].to_vec(), "cut short"), (altered, "altered"), (vec![], "cut short")] {
        let path = folder.path().join("bad.pack");
        std::fs::write(&path, &bytes).unwrap();
        refused(path.to_str().unwrap(), cause);
        // Control checks it too, for a caller that does not.
        let status = tokio::runtime::Runtime::new().unwrap().block_on(async {
            let mut request = tonic::Request::new(tokio_stream::iter([UploadWorldRequest { piece: bytes }]));
            request.metadata_mut().insert("authorization", format!("Bearer {KEY}").parse().unwrap());
            let mut client = AdminServiceClient::connect(control.0.clone()).await.unwrap();
            client.upload_world(request).await.unwrap_err()
        });
        assert!(status.message().contains(cause), "{status}");
    }
    assert!(control.try_admin("world rollback").unwrap_err().contains("no version before"));
    player.plays();
    assert_eq!(version(&control), 1);
}

#[test]
#[ignore = "needs TICKMESH_TEST_DATABASE"]
fn a_cluster_is_redrawn_under_its_players_and_keeps_the_published_world_over_restarts() {
    let (folder, other, mut site) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap(), Site::new());
    site.flags = format!("--world {}", write_world(folder.path(), 4, 0.0, ""));
    let (control, mut replica, mut zones, _) = site.start(2, 0);
    let web =
        || Process::start(&mut keyed(&format!("gateway --control {} --udp {ANY} --http {ANY} --web {ANY}", control.0)));
    let mut gateway = web().ready();
    let bots = control.bots(20, &format!("--world server --script cross --cache {}", other.path().display()));
    control.admin(&format!("world publish {}", write_world(other.path(), 6, 0.0, "movement.walk_speed_m_s = 7")));
    assert_eq!((control.list("zones").len(), control.list("players").len() > 15), (6, true));
    control.admin("world rollback");
    let player = join_with_no_files(&control, "ada");
    player.plays_for(30);
    assert_eq!(counts(&bots.report(), ["connected", "disconnects", "corrections", "world_changes"]), [20, 0, 0, 40]);

    control.admin(&format!("world publish {}", write_world(other.path(), 3, 4.0, "")));
    stands_at(&player, 4.0);
    let newcomer = site.zone(&control).ready();
    zones.iter_mut().for_each(Process::terminate);
    stands_at(&player, 4.0);

    drop(player);
    newcomer.signal(Signal::SIGKILL);
    gateway.terminate();
    replica.terminate();
    let _all = [site.control(address(&control)).ready(), site.zone(&control).ready(), web().ready()];
    stands_at(&join_with_no_files(&control, "bo"), 4.0);
    assert_eq!((version(&control), control.list("zones").len()), (4.into(), 3));
}

#[test]
#[ignore = "needs TICKMESH_TEST_DATABASE"]
fn the_secret_is_changed_in_three_rounds_with_nobody_noticing() {
    const NEW: &str = "another-secret-of-at-least-32-characters";
    let site = Site::new();
    let (control, replica, zones, gateways) = site.start(2, 1);
    let mut all: Vec<_> = [replica].into_iter().chain(zones).chain(gateways).collect();
    let command = |index: usize| match index {
        0 => keyed(&format!("control --database {} --grpc {} --http {ANY}", site.url, address(&control))),
        1 | 2 => site.zone_command(&control),
        _ => keyed(&format!("gateway --control {} --udp {ANY} --http {ANY}", control.0)),
    };
    let start = |index: usize, (first, second): (&str, Option<&str>)| {
        Process::start(
            command(index).env("TICKMESH_SECRET", first).envs(second.map(|it| ("TICKMESH_SECOND_SECRET", it))),
        )
    };
    let (bots, player) = (control.bots(10, "--script cross"), Player::join(&control, "frontier", "ada"));
    let too_early = keyed(&format!("control --database {} --grpc {ANY} --http {ANY}", site.url))
        .envs([("TICKMESH_SECRET", NEW), ("TICKMESH_SECOND_SECRET", SECRET)])
        .output();
    assert!(String::from_utf8_lossy(&too_early.unwrap().stderr).contains("does not accept this TICKMESH_SECRET yet"));

    for secrets in [(SECRET, Some(NEW)), (NEW, Some(SECRET)), (NEW, None)] {
        for (index, process) in all.iter_mut().enumerate() {
            let early = (index > 0).then(|| start(index, secrets).ready());
            process.terminate();
            *process = early.unwrap_or_else(|| start(index, secrets).ready());
            player.plays_for(15);
        }
    }
    Player::join(&control, "frontier", "bo");
    assert_eq!(counts(&bots.report(), ["connected", "disconnects", "corrections"]), [10, 0, 0]);
    let mut stale = start(3, (SECRET, None));
    assert!(!stale.exit().success());
    wait("the reason", || stale.log().contains("TICKMESH_SECRET"));
}

#[test]
fn a_publish_waits_10_minutes_at_most_with_a_note_of_200_bytes_and_gives_20_warnings() {
    let folder = tempfile::tempdir().unwrap();
    let (_server, control) = dev(&folder.path().join("data"), "--world field:40");
    let world = write_world(folder.path(), 1, 0.0, "markers = [{ name = 'chset', position = [0, 0, 0], count = 21 }]");
    let preview = |flags: &str| control.try_admin(&format!("world publish {world} --dry-run {flags}"));
    let note = |bytes: usize| format!("--note {}", "x".repeat(bytes));

    let warnings = preview(&format!("--wait 10m {}", note(200))).unwrap()["warnings"].to_string();
    assert_eq!(warnings.matches("did you mean").count(), 20, "{warnings}");
    for (flags, cause) in [
        ("--wait 600001ms".into(), "wait_ms is 600001; give at most 600000"),
        (note(201), "note has 201 bytes; give 0 to 200"),
    ] {
        let why = preview(&flags).unwrap_err();
        assert!(why.contains("InvalidArgument") && why.contains(cause), "{why}");
    }
}

#[test]
fn of_three_uploads_at_once_one_is_refused_as_unavailable() {
    let folder = tempfile::tempdir().unwrap();
    let (_server, control) = dev(folder.path(), "--world field:40");
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let (mut senders, mut uploads) = (Vec::new(), tokio::task::JoinSet::new());
        for _ in 0..3 {
            let (sender, pieces) = tokio::sync::mpsc::channel::<UploadWorldRequest>(1);
            let mut request = tonic::Request::new(ReceiverStream::new(pieces));
            request.metadata_mut().insert("authorization", format!("Bearer {KEY}").parse().unwrap());
            let mut client = AdminServiceClient::connect(control.0.clone()).await.unwrap();
            uploads.spawn(async move { client.upload_world(request).await.unwrap_err() });
            senders.push(sender);
        }
        let refusal = uploads.join_next().await.unwrap().unwrap();
        assert!(refusal.code() == Code::Unavailable && refusal.message().contains("two other worlds"), "{refusal}");

        // The other two are read to their ends, and have nothing in them.
        drop(senders);
        for status in uploads.join_all().await {
            assert!(status.message().contains("cut short"), "{status}");
        }
    });
}
