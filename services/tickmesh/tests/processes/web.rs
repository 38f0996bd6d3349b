//! The public HTTP side, and the SDK's downloads.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc;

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
