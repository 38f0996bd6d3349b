//! The public HTTP side, and the SDK's downloads.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc;
use std::time::{Duration, UNIX_EPOCH};

use tickmesh::client::{Config, World};

use crate::harness::*;
use crate::player::{Player, token};

/// The address of a gateway's HTTP side, and the path of the present pack.
fn find_pack(control: &Control) -> (String, String) {
    let status = control.admin("world status");
    let url =
        status["servers"].as_array().unwrap().iter().find_map(|it| it["web_url"].as_str()?.strip_prefix("http://"));
    (url.unwrap().into(), format!("/worlds/{}.pack", status["current"]["pack"].as_str().unwrap()))
}

/// The head of the answer, in lower case, and its body.
fn ask(address: &str, request: &str, headers: &str) -> (String, Vec<u8>) {
    let (mut stream, mut answer) = (TcpStream::connect(address).unwrap(), Vec::new());
    write!(stream, "{request} HTTP/1.1\r\nhost: test\r\nconnection: close\r\n{headers}\r\n").unwrap();
    stream.read_to_end(&mut answer).unwrap();
    let body = answer.split_off(answer.windows(4).position(|it| it == b"\r\n\r\n").unwrap() + 4);
    (String::from_utf8(answer).unwrap().to_lowercase(), body)
}

#[test]
fn it_serves_packs_for_any_cache_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let (_server, control) = dev(folder.path(), "--world haven");
    let ((address, path), pack) = (find_pack(&control), World::load("haven").unwrap().pack().unwrap());
    let get = |headers: &str| ask(&address, &format!("GET {path}"), headers);
    let (head, body) = get("");
    assert!(body == *pack.bytes() && head.contains("public, max-age=31536000, immutable"), "{head}");
    assert_eq!(get("range: bytes=10-19\r\n").1, pack.bytes()[10..20]);
    assert!(get("range: bytes=999999999-\r\n").0.contains(" 416 "));
    assert!(get(&format!("if-none-match: \"{}\"\r\n", pack.id())).0.contains(" 304 "));

    let unknown = format!("/worlds/{}.pack", "0".repeat(64));
    for other in
        ["/", "/metrics", "/readyz", "/worlds/", "/worlds/../tickmesh.sqlite", "/worlds/%2e%2e%2f%ff", &unknown]
    {
        let (head, _) = ask(&address, &format!("GET {other}"), "");
        assert!(head.contains(" 404 ") && head.contains("no-store"), "{other}: {head}");
    }
    assert!(ask(&address, &format!("PUT {path}"), "").0.contains(" 405 "));
}

#[test]
fn an_address_that_has_had_its_share_is_told_when_to_come_back() {
    let folder = tempfile::tempdir().unwrap();
    let (server, control) = dev(folder.path(), "--world haven --web-mib-per-minute 1");
    let (address, path) = find_pack(&control);
    let mut heads = (0..200).map(|_| ask(&address, &format!("GET {path}"), "").0);
    assert!(
        heads.find(|head| !head.contains(" 200 ")).is_some_and(|it| it.contains(" 429 ") && it.contains("retry-after"))
    );
    assert!((1e5..2e6).contains(&server.metric("gateway_pack_bytes_total")));

    let _idle: Vec<_> = (0..65).map(|_| TcpStream::connect(&address).unwrap()).collect();
    wait("a refusal", || server.metric("gateway_web_closed_total{reason=\"limit\"}") > 0.0);
}

#[test]
fn a_download_is_verified_resumed_reported_and_cached() {
    let (folder, cdn) = (tempfile::tempdir().unwrap(), TcpListener::bind(ANY).unwrap());
    let (_server, control) =
        dev(folder.path(), &format!("--world haven --public-packs http://{}", cdn.local_addr().unwrap()));
    let (pack, (go_on, may_go_on)) = (World::load("haven").unwrap().pack().unwrap().bytes().clone(), mpsc::channel());
    let size = pack.len();
    // It answers with wrong bytes, then with the first thousand, and then with the rest.
    let cdn = std::thread::spawn(move || {
        let answers =
            [(200, size, vec![7; size]), (200, size, pack[..1_000].into()), (206, size - 1_000, pack[1_000..].into())];
        answers.map(|(status, length, bytes)| {
            let mut stream = cdn.accept().unwrap().0;
            let request: String =
                BufReader::new(&stream).lines().map(Result::unwrap).take_while(|it| !it.is_empty()).collect();
            write!(stream, "HTTP/1.1 {status} OK\r\ncontent-length: {length}\r\nconnection: close\r\n\r\n").unwrap();
            stream.write_all(&bytes).unwrap();
            if bytes.len() < length {
                may_go_on.recv().unwrap();
            }
            request.contains("bytes=1000-")
        })
    });
    let mut config = Config::without_world();
    config.world_cache = Some(folder.path().join("cache"));
    let ada = Player::connect_with(config.clone(), token(&control, "ada"));
    wait("progress", || {
        ada.seat().client.download().is_some_and(|it| (it.received_bytes, it.total_bytes) == (1_000, size as u64))
    });
    go_on.send(()).unwrap();
    ada.plays();
    assert_eq!(cdn.join().unwrap(), [false, false, true]);

    // Nothing serves it any more.
    Player::connect_with(config, token(&control, "bo")).plays();
}

#[test]
fn a_gateway_lets_its_oldest_pack_go_for_a_fourth() {
    let folder = tempfile::tempdir().unwrap();
    let (_server, control) = dev(&folder.path().join("data"), "--world field:40");
    let ((address, first), world) = (find_pack(&control), folder.path().join("w.toml"));
    let status = |path: &str| ask(&address, &format!("GET {path}"), "").0[9..12].to_owned();
    let publish = |view_radius_m: u32| {
        std::fs::write(&world, format!("level.builtin = 'field:40'\nview_radius_m = {view_radius_m}")).unwrap();
        control.admin(&format!("world publish {}", world.display()));
        find_pack(&control).1
    };
    assert_eq!(status(&first), "200");
    let [second, third] = [71, 72].map(publish);
    assert_eq!(status(&first), "200");
    let fourth = publish(73);
    assert_eq!([first, second, third, fourth].map(|path| status(&path)), ["404", "200", "200", "200"]);
}

#[test]
fn a_request_with_over_8_kib_of_headers_is_closed_and_counted() {
    let folder = tempfile::tempdir().unwrap();
    let (server, control) = dev(folder.path(), "--world field:40");
    let (address, path) = find_pack(&control);
    let is_served = |bytes: usize| {
        let head = format!("GET {path} HTTP/1.1\r\nhost: test\r\nconnection: close\r\npadding: ");
        let request = format!("{head}{}\r\n\r\n", "x".repeat(bytes - head.len() - 4));
        let (mut stream, mut answer) = (TcpStream::connect(&address).unwrap(), Vec::new());
        stream.write_all(request.as_bytes()).unwrap();
        // A connection that is closed with bytes unread is reset.
        _ = stream.read_to_end(&mut answer);
        answer.starts_with(b"HTTP/1.1 200")
    };
    assert_eq!([8_192, 8_193].map(is_served), [true, false]);
    wait("the count", || server.metric("gateway_web_closed_total{reason=\"oversized\"}") == 1.0);
}

#[test]
fn a_fifth_pack_in_a_clients_cache_replaces_the_one_that_was_used_longest_ago() {
    let (folder, cache) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let (_server, control) = dev(folder.path(), "--world field:40");
    let earlier = [3_u64, 1, 4, 2].map(|used_at_s| {
        let path = cache.path().join(format!("{:064}.pack", 9 - used_at_s));
        File::create(&path).unwrap().set_modified(UNIX_EPOCH + Duration::from_secs(used_at_s)).unwrap();
        path
    });
    let mut config = Config::without_world();
    config.world_cache = Some(cache.path().into());
    Player::connect_with(config, token(&control, "ada")).plays();
    assert_eq!(earlier.map(|path| path.exists()), [true, false, true, true]);
    assert_eq!(cache.path().read_dir().unwrap().count(), 4);
}
