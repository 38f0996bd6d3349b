//! `dev`, with bots, other clients, and crashes.

use std::collections::BTreeSet;
use std::io::{ErrorKind, Read, Write};
use std::net::{TcpStream, UdpSocket};
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use rand::{RngExt, SeedableRng};
use tickmesh::client::{Controls, EntityId, Movement, Reason, World};
use tickmesh_frontier::{Command, Event, Goods};
use tickmesh_wire::notice::{Hello, Notice};

use crate::harness::*;
use crate::player::{Player, token};

fn free_udp_address() -> String {
    UdpSocket::bind(ANY).unwrap().local_addr().unwrap().to_string()
}

#[test]
fn bots_play_with_no_correction_and_leave_nothing_behind() {
    let folder = tempfile::tempdir().unwrap();
    let (mut dev, control) = dev(&folder.path().join("a folder?#%"), "--bots 5");
    wait("its own bots", || control.list("players").len() == 5);
    let series = || dev.get("/metrics").1.lines().filter(|line| !line.starts_with('#')).count();
    let series_before = series();
    let bots = control.bots(40, "--script walk,cross,trade");
    wait("trades and handoffs", || dev.metric("zone_ledger_commits") > 60.0 && dev.metric("zone_handoffs") > 20.0);
    let report = bots.report();
    assert_eq!(counts(&report, ["connected", "disconnects", "corrections"]), [40, 0, 0]);
    assert!(counts(&report, ["checks", "trades", "handoffs"]).iter().all(|&count| count > 0), "{report}");
    assert!(report["mean_distance_m"].as_f64() > Some(2.0), "{report}");
    assert!((1.0..=1_200.0).contains(&dev.metric("gateway_largest_datagram_bytes")));
    wait("the gauges", || dev.metric("gateway_clients") == 5.0 && dev.metric("zone_players") == 5.0);
    // These are killed, and so never log out.
    drop(control.bots(10, ""));
    control.admin("settings --grace 1s");
    wait("their grace to end", || control.list("players").len() <= 5);
    assert_eq!(series(), series_before, "clients left series behind");
    assert!(dev.log().contains("granted_bytes") && dev.get("/healthz").0 == 200 && dev.get("/").1.contains("<html"));
    dev.terminate();
}

#[test]
fn http_headers_that_are_too_long_or_never_end_lose_their_connection() {
    let folder = tempfile::tempdir().unwrap();
    let (dev, _) = dev(folder.path(), "--world field");
    for rest in [format!("{}\r\n\r\n", "x".repeat(100_000)), String::new()] {
        let (mut stream, mut answer) = (TcpStream::connect(dev.text("http")).unwrap(), String::new());
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        _ = write!(stream, "GET /healthz HTTP/1.0\r\nCookie: {rest}");
        let end = stream.read_to_string(&mut answer).map_err(|error| error.kind());
        assert!(
            matches!(end, Ok(_) | Err(ErrorKind::ConnectionReset)) && !answer.contains("200 OK"),
            "{end:?} {answer}"
        );
    }
    assert_eq!(dev.get("/healthz").0, 200);
}

#[test]
fn a_client_plays_over_ipv6() {
    let folder = tempfile::tempdir().unwrap();
    let address =
        if UdpSocket::bind("[::1]:0").is_ok() { "[::1]:0" } else { return eprintln!("this machine has no IPv6") };
    let (_dev, control) = dev(folder.path(), &format!("--world field --udp {address}"));
    Player::join(&control, "field", "six").plays_for(30);
}

#[test]
fn through_the_lag_proxy_a_changed_address_resumes_the_same_avatar() {
    let (folder, public) = (tempfile::tempdir().unwrap(), free_udp_address());
    let (dev, control) = dev(folder.path(), &format!("--world field --public-udp {public}"));
    let lag = || {
        Process::start(&mut tickmesh(&format!(
            "lag --listen {public} --to {} --link rtt=40ms,loss=5% --for 5m",
            dev.text("udp")
        )))
    };
    let mut proxy = lag();
    let player = Player::join(&control, "field", "roamer");
    player.seat().controls = Controls::walking([1.0, 0.0], 0.0, 0.0);
    for round in 1..=4 {
        player.plays_for(45);
        proxy.terminate();
        // A new proxy sends from new ports.
        proxy = lag();
        player.say(&Command::Say { text: round.to_string() });
        wait("a resume", || player.seat().client.stats().resumes >= round);
    }
    player.plays_for(30);
    let said = player
        .take_game_counts()
        .into_iter()
        .filter_map(|it| if let Event::Said { text, .. } = it { Some(text) } else { None });
    assert_eq!(said.collect::<Vec<_>>(), ["1", "2", "3", "4"]);
    assert_eq!((dev.metric("zone_logins"), player.seat().client.stats().corrections), (1.0, 0));
    assert!(player.seat().client.stats().round_trip >= Duration::from_millis(40));
}

#[test]
fn an_independent_netcode_client_gets_in_with_a_token_from_control_and_only_once() {
    let folder = tempfile::tempdir().unwrap();
    let (dev, control) = dev(folder.path(), "--world field");
    let (token, start) = (token(&control, "outsider").0.try_into().unwrap(), Instant::now());
    let mut clients =
        [(); 2].map(|()| netcode::Client::new(ANY.parse::<std::net::SocketAddr>().unwrap(), 0.0).unwrap());

    clients[0].connect(&token).unwrap();
    let receive = |client: &mut netcode::Client| {
        client.update(start.elapsed().as_secs_f64());
        client.receive_packet().map(|(payload, _)| payload)
    };
    let versions = World::load("field").unwrap().versions(&Movement::default());
    assert_eq!(Notice::decode(&until("a greeting", || receive(&mut clients[0]))), Ok(Notice::Greeting(versions)));
    clients[0]
        .send_packet(&Notice::Hello(Hello { versions, path: 1, zone: None, capabilities: Default::default() }).encode())
        .unwrap();
    until("a zone's packet", || receive(&mut clients[0]).filter(|payload| !Notice::is_notice(payload)));

    clients[0].disconnect();
    wait("its leaving", || dev.metric("gateway_clients") == 0.0);
    clients[1].connect(&token).unwrap();
    wait("a refusal", || {
        receive(&mut clients[1]).is_none() && dev.metric("gateway_dropped_total{reason=\"token_reused") > 0.0
    });
    assert_eq!(dev.metric("gateway_clients"), 0.0);
}

#[test]
fn after_a_stop_everyone_is_where_they_were_with_what_they_had() {
    let (folder, name) = (tempfile::tempdir().unwrap(), "Ærø 龍 مرحبا 🙂");
    let (mut first, control) = dev(folder.path(), "");
    let player = Player::join(&control, "frontier", name);
    control.admin(&format!("teleport {} 70 0 -60", player.id));
    control.admin(&format!("grant {} gold 7", player.id));
    wait("the gold", || player.gold() == Some(1_007) && player.position().x == 70.0);
    wait("the entities", || first.metric("zone_entities") == 65.0);
    first.terminate();
    assert_eq!(player.goodbye().0, Reason::ShuttingDown);

    let (second, control) = dev(folder.path(), "");
    let player = Player::join(&control, "frontier", name);
    assert_eq!((player.position().to_array(), &control.list("players")[0]["name"]), ([70.0, 0.0, -60.0], &name.into()));
    wait("the gold and the entities", || player.gold() == Some(1_007) && second.metric("zone_entities") == 65.0);
}

/// `TICKMESH_TEST_KILLS` says how many times.
#[test]
fn after_a_kill_during_trading_totals_hold_and_each_confirmed_trade_is_there_once() {
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), rand::rngs::Xoshiro256PlusPlus::seed_from_u64(1));
    let url = format!("sqlite:{}/tickmesh.sqlite", folder.path().display());
    let (mut confirmed, mut last_seen) = (BTreeSet::new(), None::<f32>);
    for _ in 0..std::env::var("TICKMESH_TEST_KILLS").map_or(5, |kills| kills.parse().unwrap()) {
        let (mut dev, control) = dev(folder.path(), "--world field:15000");
        let players = ["a", "b", "c"].map(|name| Player::join(&control, "field:15000", name));
        assert!(
            last_seen.is_none_or(|x| (x - players[0].position().x).abs() <= 5.0 * 5.0),
            "its position was over 5 s old"
        );
        wait("the purses", || players.iter().all(|player| player.gold() > Some(0)));
        players[0].seat().controls = Controls::walking([1.0, 0.0], 0.0, 0.0);
        let (before, mut kill_at) = (confirmed.len(), None);
        // The first round is long enough to walk out of reach of its first checkpoint.
        let span = Duration::from_millis(if last_seen.is_none() { 7_000 } else { rng.random_range(0..700) });
        wait("a moment during trading", || {
            for (player, other) in players.iter().zip(players.iter().cycle().skip(1)) {
                let (give, take) = (Goods { item: "gold".into(), amount: 3 }, Goods { item: "gems".into(), amount: 1 });
                player.say(&Command::Offer { to: EntityId(other.id), give, take });
                player.take_game_counts().into_iter().for_each(|event| match event {
                    Event::Offered(offer) => player.say(&Command::Accept { offer: offer.id }),
                    // After a kill, a player whose last save had a receipt is told again.
                    Event::Settled { key, done: true } => _ = confirmed.insert(format!("'{key}'")),
                    _ => {}
                });
            }
            confirmed.len() > before && Instant::now() > *kill_at.get_or_insert(Instant::now() + span)
        });
        last_seen = Some(players[0].position().x);
        dev.signal(Signal::SIGKILL);
        dev.exit();
        assert_eq!(sql(&url, "SELECT sum(amount) FROM balances GROUP BY item ORDER BY item"), [300, 3_000]);
        assert_eq!(
            sql(
                &url,
                &format!("SELECT count(*) FROM moves WHERE key IN ({})", Vec::from_iter(confirmed.clone()).join(","))
            ),
            [2 * confirmed.len() as i64]
        );
    }
}

#[test]
#[ignore = "needs TICKMESH_TEST_LEVELS"]
fn bots_walk_in_real_levels_with_no_correction() {
    let folder = std::path::PathBuf::from(std::env::var("TICKMESH_TEST_LEVELS").unwrap());
    for level in ["dungeon.obj", "nav_test.obj", "town_model.gltf", "OrientationTest.glb"] {
        let mut sim = tickmesh("sim --count 20 --duration 1m --link rtt=100ms,loss=10% --json --world");
        let report = serde_json::from_str(&run(sim.arg(folder.join(level))).unwrap()).unwrap();
        assert_eq!(counts(&report, ["connected", "corrections", "snaps"]), [20, 0, 0], "{level}");
        assert!(counts(&report, ["checks"])[0] > 10_000, "{level}: prediction was hardly compared: {report}");
        assert!(report["mean_distance_m"].as_f64() > Some(100.0), "{level}: {report}");
    }
}
