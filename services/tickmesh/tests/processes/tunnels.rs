//! WebSocket and WebTransport at the gateway, and the page of `dev`.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use wtransport::endpoint::ConnectOptions;
use wtransport::tls::Sha256Digest;

use crate::harness::*;
use crate::player::{Player, token};

const TRANSPORTS: [&str; 2] = ["websocket", "webtransport"];

fn web_address(control: &Control) -> tickmesh::client::WebAddress {
    use tickmesh::client::{Client, Config, PathId};
    let client = Client::new(Duration::ZERO, Config::without_world(), &token(control, "probe").0).unwrap();
    client.web_address(PathId(1)).unwrap().clone()
}

fn closed(server: &Process, reason: &str) -> f64 {
    server.metric(&format!("gateway_web_closed_total{{reason=\"{reason}\"}}"))
}

/// Returns the connection and the head of the answer.
fn upgrade(server: &Process, origin: &str) -> (TcpStream, String) {
    let mut stream = TcpStream::connect(server.text("public_web").trim_start_matches("http://")).unwrap();
    let headers = "connection: upgrade\r\nupgrade: websocket\r\nsec-websocket-version: 13\r\nsec-websocket-key: AAAA";
    write!(stream, "GET /connect HTTP/1.1\r\nhost: test\r\norigin: {origin}\r\n{headers}\r\n\r\n").unwrap();
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        head.push(0);
        stream.read_exact(head.rchunks_mut(1).next().unwrap()).unwrap();
    }
    (stream, String::from_utf8(head).unwrap())
}

#[track_caller]
fn ends(mut stream: TcpStream) {
    stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let outcome = stream.read_to_end(&mut Vec::new()).map_err(|error| error.kind());
    assert!(matches!(outcome, Ok(_) | Err(std::io::ErrorKind::ConnectionReset)), "{outcome:?}");
}

#[test]
fn more_bots_than_an_address_may_have_connecting_play_over_each_transport_and_log_out() {
    let folder = tempfile::tempdir().unwrap();
    let (server, control) = dev(folder.path(), "--world field");
    for transport in TRANSPORTS {
        let bots = control.bots(70, &format!("--world server --transport {transport} --link rtt=40ms,loss=5%"));
        assert!(server.metric(&format!("gateway_tunnels{{transport=\"{transport}\"}}")) >= 70.0);
        let report = bots.report();
        assert_eq!(counts(&report, ["connected", "disconnects", "corrections"]), [70, 0, 0], "{report}");
        wait("the logouts", || control.list("players").is_empty() && server.metric("gateway_tunnels") == 0.0);
    }
    assert_eq!(closed(&server, "limit") + closed(&server, "malformed") + closed(&server, "oversized"), 0.0);
}

#[test]
fn a_websocket_from_a_wrong_origin_or_with_a_bad_frame_or_no_token_is_closed_and_counted() {
    let folder = tempfile::tempdir().unwrap();
    let (server, _) = dev(folder.path(), "--world field:40 --web-origin https://play.example");
    let (stream, head) = upgrade(&server, "https://other.example");
    assert!(head.contains(" 403 "), "{head}");
    ends(stream);

    // The heads of a binary frame of 1,201 bytes and of a text frame of none, with their masks.
    for frame in [&[0x82, 0xfe, 0x04, 0xb1, 0, 0, 0, 0][..], &[0x81, 0x80, 0, 0, 0, 0]] {
        let (mut stream, head) = upgrade(&server, "https://play.example");
        assert!(head.contains(" 101 "), "{head}");
        stream.write_all(frame).unwrap();
        ends(stream);
    }
    let mute = TcpStream::connect(server.text("public_web").trim_start_matches("http://")).unwrap();
    ends(upgrade(&server, "http://localhost:5173").0);
    ends(mute);
    let reasons = ["origin", "oversized", "malformed", "handshake"];
    wait("the counts", || reasons.map(|reason| closed(&server, reason)) == [1.0, 1.0, 1.0, 2.0]);
}

#[test]
fn so_is_a_webtransport_session() {
    let folder = tempfile::tempdir().unwrap();
    let (server, control) = dev(folder.path(), "--world field:40");
    let address = web_address(&control);
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let hashes = || address.certificate_hashes().iter().map(|&hash| Sha256Digest::new(hash));
        let config = wtransport::ClientConfig::builder().with_bind_address(ANY.parse().unwrap());
        let endpoint = wtransport::Endpoint::client(config.with_server_certificate_hashes(hashes()).build()).unwrap();
        let connect =
            |origin| endpoint.connect(ConnectOptions::builder(address.webtransport_url()).add_header("origin", origin));
        assert!(connect("https://other.example").await.is_err());

        let (mute, loud) = (connect("http://127.0.0.1").await.unwrap(), connect("http://127.0.0.1").await.unwrap());
        let mut stream = loud.open_uni().await.unwrap().await.unwrap();
        stream.write_all(&[0; 1_201]).await.unwrap();

        // This one begins a stream's header, never ends it, and keeps its connection alive.
        let config = wtransport::ClientConfig::builder().with_bind_default().with_server_certificate_hashes(hashes());
        let config = config.keep_alive_interval(Some(Duration::from_millis(500))).build().quic_config().clone();
        let gateway = server.text("public_web").trim_start_matches("http://").parse().unwrap();
        let endpoint = wtransport::quinn::Endpoint::client(ANY.parse().unwrap()).unwrap();
        let stalled = endpoint.connect_with(config, gateway, "localhost").unwrap().await.unwrap();
        let mut half = stalled.open_uni().await.unwrap();
        half.write_all(&[0x40]).await.unwrap();
        tokio::time::timeout(Duration::from_secs(60), async {
            tokio::join!(mute.closed(), loud.closed(), stalled.closed())
        })
        .await
        .unwrap();
    });
    wait("the counts", || {
        ["origin", "oversized", "handshake"].map(|reason| closed(&server, reason)) == [1.0, 1.0, 2.0]
    });
}

/// A TCP proxy that takes all that the gateway sends, as a large buffer does, and can be made to keep it.
#[derive(Default)]
struct Dam {
    is_shut: AtomicBool,
    kept_bytes: AtomicUsize,
}

impl Dam {
    fn serve(self: Arc<Self>, listener: TcpListener, to: String) {
        let (client, gateway) = (listener.accept().unwrap().0, TcpStream::connect(to).unwrap());
        let (mut up_from, mut up_to) = (client.try_clone().unwrap(), gateway.try_clone().unwrap());
        std::thread::spawn(move || std::io::copy(&mut up_from, &mut up_to));
        let (mut buffer, mut kept) = ([0; 4_096], Vec::new());
        while let Ok(length @ 1..) = (&gateway).read(&mut buffer) {
            kept.extend_from_slice(&buffer[..length]);
            if !self.is_shut.load(Ordering::SeqCst) {
                _ = (&client).write_all(&std::mem::take(&mut kept));
            }
            self.kept_bytes.store(kept.len(), Ordering::SeqCst);
        }
    }
}

#[test]
fn a_stalled_websocket_drops_snapshots_instead_of_queueing_them() {
    let (folder, listener, dam) =
        (tempfile::tempdir().unwrap(), TcpListener::bind(ANY).unwrap(), Arc::<Dam>::default());
    let (server, control) =
        dev(folder.path(), &format!("--world field:40 --public-web http://{}", listener.local_addr().unwrap()));
    let web = until("the address", || {
        Some(server.log().lines().find_map(|it| it.strip_prefix("web   http://"))?.trim_end_matches('/').to_owned())
    });
    let serving = dam.clone();
    std::thread::spawn(move || serving.serve(listener, web));
    let _bot = control.bots(1, "--world field:40 --transport websocket");

    dam.is_shut.store(true, Ordering::SeqCst);
    let dropped = || server.metric("gateway_tunnel_dropped_total{direction=\"down\"}");
    let before = dropped();
    wait("drops", || dropped() > before + 10.0);
    let kept_bytes = dam.kept_bytes.load(Ordering::SeqCst);
    wait("more drops", || dropped() > before + 40.0);
    assert_eq!(dam.kept_bytes.load(Ordering::SeqCst), kept_bytes);
}

/// Writes a certificate for loopback and its key. Returns the path of a copy of the certificate.
fn write_certificate(folder: &Path, name: &str) -> String {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    for (file, pem) in
        [("key.pem", made.signing_key.serialize_pem()), ("cert.pem", made.cert.pem()), (name, made.cert.pem())]
    {
        std::fs::write(folder.join(file), pem.replace('\n', "\r\n")).unwrap();
    }
    folder.join(name).to_str().unwrap().into()
}

#[test]
fn a_certificate_comes_from_files_and_is_read_again_with_nobody_noticing() {
    let folder = tempfile::tempdir().unwrap();
    let (old, at) = (write_certificate(folder.path(), "old.pem"), folder.path().display());
    let (server, control) =
        dev(folder.path(), &format!("--world field:40 --web-cert {at}/cert.pem --web-key {at}/key.pem"));
    let flags = |transport, authority: &str| format!("--world field:40 --transport {transport} --web-ca {authority}");
    let join = |authority: &str, seed: usize| {
        [0, 1].map(|index| control.bots(1, &format!("{} --seed {}", flags(TRANSPORTS[index], authority), seed + index)))
    };
    let early = join(&old, 10);
    std::fs::write(folder.path().join("cert.pem"), "half a file").unwrap();
    wait("a warning", || server.log().contains("the last good one stays"));
    let new = write_certificate(folder.path(), "new.pem");
    wait("the reload", || server.log().contains("has a new certificate"));

    for bots in join(&new, 20).into_iter().chain(early) {
        assert_eq!(counts(&bots.report(), ["playing_at_end", "disconnects"]), [1, 0]);
    }
    let mut doubter =
        keyed(&format!("bots --control {} --count 1 --duration 5s {}", control.0, flags("websocket", &old)));
    assert!(run(&mut doubter).unwrap_err().contains("certificate"));
    let mismatched = run(&mut keyed(&format!(
        "gateway --control {} --udp {ANY} --http {ANY} --web {ANY} --web-cert {old} --web-key {at}/key.pem",
        control.0
    )));
    assert!(mismatched.unwrap_err().contains("matching pair"));
}

#[test]
fn dev_says_that_its_page_is_missing_and_then_serves_it_and_logs_guests_in() {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("page");
    let (server, _) = dev(folder.path(), &format!("--world field:40 --page {}", page.display()));
    wait("the page's address", || {
        server.log().lines().any(|it| it.starts_with("play  http://") && it.contains("index.html"))
    });
    assert!(matches!(server.get("/play/"), (404, advice) if advice.contains("--page has no index.html")));
    std::fs::create_dir(&page).unwrap();
    std::fs::write(page.join("index.html"), "hello").unwrap();
    assert_eq!((server.get("/play/"), server.get("/play").0), ((200, "hello".into()), 307));
    assert_eq!(server.get("/play/../tickmesh.sqlite").0, 404);

    let log_in = |host: &str, content_type: &str| {
        let (mut stream, mut answer, body) =
            (TcpStream::connect(server.text("http")).unwrap(), String::new(), r#"{"name":"Zoë"}"#);
        let headers = format!("host: {host}\r\ncontent-type: {content_type}\r\ncontent-length: {}", body.len());
        write!(stream, "POST /play/token HTTP/1.0\r\n{headers}\r\n\r\n{body}").unwrap();
        stream.read_to_string(&mut answer).unwrap();
        (answer[9..12].to_owned(), answer.split_once("\r\n\r\n").unwrap().1.to_owned())
    };
    assert_eq!([log_in("other.example", "application/json").0, log_in("localhost", "text/plain").0], ["401", "415"]);
    let token = BASE64_STANDARD.decode(log_in("localhost", "application/json").1).unwrap();
    Player::connect("field:40", (token, 0)).plays();
}

#[test]
fn a_websocket_is_closed_past_1_000_stray_pings_and_pongs_or_2_000_dropped_datagrams() {
    // Frames with their masks. Only the datagram has a byte in it.
    const PING: &[u8] = &[0x89, 0x80, 0, 0, 0, 0];
    const PONG: &[u8] = &[0x8a, 0x80, 0, 0, 0, 0];
    const DATAGRAM: &[u8] = &[0x82, 0x81, 0, 0, 0, 0, 0];
    let folder = tempfile::tempdir().unwrap();
    let (server, _) = dev(folder.path(), "--world field:40");
    // Another 600 drops are forgiven each second, so the flood goes well past its limit.
    for (frame, within, more, reason) in [(PONG, 999, 1, "malformed"), (DATAGRAM, 2_000, 4_000, "flood")] {
        let (mut stream, _) = upgrade(&server, "http://localhost");
        let mut answer = [0; 2];
        stream.write_all(&[frame.repeat(within), PING.to_vec()].concat()).unwrap();
        stream.read_exact(&mut answer).unwrap();
        assert_eq!(answer, [0x8a, 0], "it still answers a ping");

        // It may be closed before all is written.
        _ = stream.write_all(&frame.repeat(more));
        ends(stream);
        wait(reason, || closed(&server, reason) == 1.0);
    }
    assert!(server.metric("gateway_tunnel_dropped_total{direction=\"up\"}") > 2_000.0);
}

#[test]
fn a_quic_client_waits_for_its_17th_unidirectional_stream() {
    let folder = tempfile::tempdir().unwrap();
    let (server, control) = dev(folder.path(), "--world field:40");
    let address = web_address(&control);
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let hashes = address.certificate_hashes().iter().map(|&hash| Sha256Digest::new(hash));
        let config = wtransport::ClientConfig::builder().with_bind_default().with_server_certificate_hashes(hashes);
        let config = config.build().quic_config().clone();
        let gateway = server.text("public_web").trim_start_matches("http://").parse().unwrap();
        let endpoint = wtransport::quinn::Endpoint::client(ANY.parse().unwrap()).unwrap();
        let connection = endpoint.connect_with(config, gateway, "localhost").unwrap().await.unwrap();
        // A stream that the gateway allows opens at once, with no round trip.
        let mut streams = Vec::new();
        while let Ok(stream) = tokio::time::timeout(Duration::ZERO, connection.open_uni()).await {
            streams.push(stream.unwrap());
        }
        assert_eq!(streams.len(), 16);
    });
}
