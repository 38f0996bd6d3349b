//! Wrong flags, variables and files.

use std::io::{BufRead, BufReader};
use std::net::{TcpListener, UdpSocket};
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::harness::*;

#[test]
fn each_mistake_gets_its_place_and_cause_and_a_failing_exit() {
    let (folder, tcp, udp) =
        (tempfile::tempdir().unwrap(), TcpListener::bind(ANY).unwrap(), UdpSocket::bind(ANY).unwrap());
    let (tcp, udp) = (tcp.local_addr().unwrap(), udp.local_addr().unwrap());
    let closed = TcpListener::bind(ANY).unwrap().local_addr().unwrap();
    std::fs::write(folder.path().join("w.toml"), "tick_rate = 30\r\n\r\nspeed = 1\r\n").unwrap();
    let (ports, service) = (format!("--udp {ANY} --grpc {ANY} --http {ANY}"), format!("--grpc {ANY} --http {ANY}"));
    let secret = ("TICKMESH_SECRET", SECRET);
    for (arguments, variable, words) in [
        ("world check w.toml".to_owned(), secret, "w.toml:3: unknown field `speed`"),
        ("world check".into(), ("TICKMESH_WORLD", "w.toml"), "w.toml:3: unknown field `speed`"),
        ("admin world publish".into(), ("TICKMESH_WORLD", "w.toml"), "required arguments were not provided"),
        ("world check missing.OBJ".into(), secret, "missing.OBJ: it cannot be read"),
        ("sim --count 1 --duration 1s --link rtt=1s,los=4%".into(), secret, "\"los=4%\" is not known"),
        ("sim --count 1 --duration 1s --script dance".into(), secret, "give one of walk, romp, cross, flock, duel"),
        ("sim --count 1 --duration 20".into(), secret, "give a time with its unit"),
        ("sim --duration 1s".into(), ("TICKMESH_COUNT", "many"), "TICKMESH_COUNT is set"),
        ("admin ban someone".into(), ("TICKMESH_BAN_FOR", "ever"), "TICKMESH_BAN_FOR is set"),
        (format!("admin --control {closed} ban someone"), ("TICKMESH_FOR", "ever"), "cannot be reached"),
        (format!("admin --control {closed} status"), ("TICKMESH_JSON", ""), "cannot be reached"),
        (format!("dev {ports} --crowd-limit 0"), secret, "the crowd limit is 0; give 1 to 1024"),
        (format!("dev {ports} --ledger-retention 1h"), secret, "give a day or more"),
        (format!("dev {ports} --public-udp play.example"), secret, "give the IP:PORT or HOST:PORT"),
        (format!("dev {ports} --public-udp a..b:7777"), secret, "--public-udp a..b:7777: failed to lookup"),
        (format!("dev --udp {udp} {service}"), secret, &format!("--udp {udp}: Address already in use")),
        (
            format!("dev --udp {ANY} --grpc {ANY} --http {tcp}"),
            secret,
            &format!("--http {tcp}: Address already in use"),
        ),
        (format!("dev {ports} --data w.toml"), secret, "--data w.toml must be a folder"),
        (format!("dev --udp 0.0.0.0:0 {service}"), ("", ""), "beyond loopback, so set TICKMESH_SECRET"),
        (
            format!("control --database x --grpc 0.0.0.0:0 --http {ANY}"),
            secret,
            "beyond loopback, so set TICKMESH_API_KEY",
        ),
        (format!("control --database mysql://u:hunter2@h/d {service}"), secret, "must look like postgres://"),
        (
            format!("zone --database x --control {closed} {service}"),
            ("TICKMESH_SECRET", "hunter2"),
            "32 characters or more",
        ),
        (format!("gateway --control ftp://{closed} --udp {ANY} --http {ANY}"), secret, "is no gRPC address"),
        (format!("admin --control {closed} status"), secret, "cannot be reached"),
        (format!("bots --control {closed} --count 1 --duration 1m"), secret, "cannot be reached"),
    ] {
        let variable = Some(variable).filter(|(name, _)| !name.is_empty());
        let error = run(tickmesh(&arguments).envs(variable).current_dir(folder.path())).expect_err(&arguments);
        assert!(
            error.contains(words) && !error.contains("hunter2") && !error.contains("panicked"),
            "{arguments}: {error}"
        );
    }
}

#[test]
fn a_server_that_takes_the_connection_and_never_answers_is_given_up() {
    let frozen = TcpListener::bind(ANY).unwrap();
    for scheme in ["http", "https"] {
        let mut admin =
            Process::start(&mut keyed(&format!("admin --control {scheme}://{} status", frozen.local_addr().unwrap())));
        assert!(!admin.exit().success());
        wait("its error", || admin.log().contains("cannot be reached"));
    }
}

#[test]
fn a_second_dev_on_one_folder_and_a_client_of_another_level_are_told_why() {
    let folder = tempfile::tempdir().unwrap();
    let (_dev, control) = dev(folder.path(), "--world field");
    let second = run(tickmesh(&format!("dev --udp {ANY} --grpc {ANY} --http {ANY} --data")).arg(folder.path()));
    assert!(second.unwrap_err().contains("in use by another"));
    let bots = run(&mut keyed(&format!("bots --control {} --count 2 --duration 1m", control.0)));
    assert!(bots.unwrap_err().contains("another level"));
}

#[test]
fn a_log_that_nobody_reads_ends_no_service_and_hides_no_failure() {
    let (closed, folder) = (|| std::io::pipe().unwrap().1, tempfile::tempdir().unwrap());
    assert_eq!(tickmesh("world check missing.obj").stderr(closed()).status().unwrap().code(), Some(1));
    let mut dev = tickmesh(&format!("dev --world field --udp {ANY} --grpc {ANY} --http {ANY} --data"));
    let mut dev = dev.arg(folder.path()).stdout(Stdio::piped()).stderr(closed()).spawn().unwrap();
    let is_up = BufReader::new(dev.stdout.take().unwrap()).lines().next().is_some();
    kill(Pid::from_raw(dev.id() as i32), Signal::SIGTERM).unwrap();
    assert_eq!((is_up, dev.wait().unwrap().code()), (true, Some(0)));
}

#[test]
fn every_flag_has_a_variable_and_help_shows_no_secret() {
    for verb in ["dev", "control", "zone", "gateway", "admin", "bots", "sim", "lag"] {
        let help = run(&mut keyed(&format!("{verb} --help"))).unwrap();
        let flags = help.lines().filter(|line| line.starts_with("      --")).count();
        assert!(
            flags > 3 && help.matches("[env:").count() == flags && !help.contains(SECRET) && !help.contains(KEY),
            "{help}"
        );
    }
    assert!(run(&mut tickmesh("completions bash")).unwrap().contains("move-zone"));
}

#[test]
fn settings_and_public_urls_are_taken_at_their_limits_and_refused_past_them() {
    let folder = tempfile::tempdir().unwrap();
    let url = |bytes: usize| format!("{:x<bytes$}", "http://127.0.0.1/");
    let bad_url = "URL of at most 200 bytes with no query";
    for (flag, cause) in [
        ("--max-parts 0".to_owned(), "parts is 0; give 1 to 64"),
        ("--max-parts 65".into(), "parts is 65; give 1 to 64"),
        ("--split-players 50001".into(), "split at is 50001; give 0 to 50000"),
        ("--recording-mib 1025".into(), "MiB is 1025; give 0 to 1024"),
        ("--crowd-kbit-s 1001".into(), "kbit/s is 1001; give 0 to 1000"),
        ("--world-capacity 1000001".into(), "capacity is 1000001; give 0 to 1000000"),
        (format!("--public-web {}", url(201)), bad_url),
        (format!("--public-packs {}", url(201)), bad_url),
        (format!("--public-web {}?a=1", url(20)), bad_url),
        (format!("--public-packs {}?a=1", url(20)), bad_url),
    ] {
        let mut command = keyed(&format!("dev --world field:40 --udp {ANY} --grpc {ANY} --http {ANY} {flag}"));
        let mut refused = Process::start(command.current_dir(folder.path()));
        assert!(!refused.exit().success(), "{flag}");
        wait(cause, || refused.log().contains(cause));
    }

    let most = "--max-parts 64 --split-players 50000 --recording-mib 1024 --crowd-kbit-s 1000 --world-capacity 1000000";
    let longest = url(200);
    let (_dev, control) =
        dev(folder.path(), &format!("--world field:40 {most} --public-web {longest} --public-packs {longest}"));
    wait("the gateway's URL", || control.admin("world status")["servers"].to_string().contains(&longest));
}
