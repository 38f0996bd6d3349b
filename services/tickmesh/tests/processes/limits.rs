//! The limits that only the services' own threads, sockets and clocks enforce.

use std::net::TcpListener;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tickmesh::game::{EntityId, World, ZoneId};
use tickmesh_core::cluster::node::Node;
use tickmesh_core::format;
use tickmesh_core::format::directory::Report;
use tickmesh_core::format::mesh;
use tickmesh_core::format::order::{Order, PlayerReport};
use tickmesh_proto::mesh::mesh_service_server::{MeshService, MeshServiceServer};
use tickmesh_proto::mesh::registry_service_client::RegistryServiceClient;
use tickmesh_proto::mesh::{
    AskRequest, AskResponse, HeartbeatRequest, LinkRequest, LinkResponse, ObeyRequest, ObeyResponse,
};
use tickmesh_service::{Heartbeat, Secret, Tls, Transport, bind_tcp, incoming};
use tickmesh_wire::ServerId;
use tokio::runtime::Runtime;
use tokio::sync::watch;
use tonic::client::GrpcService;
use tonic::{Code, Request, Response, Status, Streaming};

use crate::harness::*;
use crate::player::{Player, token};

pub(crate) const STAND_IN: ServerId = ServerId(7);

pub(crate) fn secret() -> Secret {
    SECRET.parse().unwrap()
}

pub(crate) fn transport() -> Transport {
    Tls::default().load().unwrap()
}

/// A port, and its URL.
pub(crate) fn listen() -> (TcpListener, String) {
    let listener = bind_tcp("", ANY.parse().unwrap()).unwrap();
    let url = transport().url(listener.local_addr().unwrap());
    (listener, url)
}

/// A zone server that keeps its lease and lists so many players, but takes no zone, order or change.
struct StandIn(u64);

#[tonic::async_trait]
impl MeshService for StandIn {
    type LinkStream = Streaming<LinkResponse>;

    async fn link(&self, _: Request<Streaming<LinkRequest>>) -> Result<Response<Self::LinkStream>, Status> {
        std::future::pending().await
    }

    async fn ask(&self, _: Request<AskRequest>) -> Result<Response<AskResponse>, Status> {
        std::future::pending().await
    }

    type RecordStream = tokio_stream::Empty<Result<tickmesh_proto::mesh::RecordResponse, Status>>;

    async fn record(
        &self,
        _: Request<tickmesh_proto::mesh::RecordRequest>,
    ) -> Result<Response<Self::RecordStream>, Status> {
        std::future::pending().await
    }

    async fn attend(
        &self,
        _: Request<tickmesh_proto::mesh::AttendRequest>,
    ) -> Result<Response<tickmesh_proto::mesh::AttendResponse>, Status> {
        std::future::pending().await
    }

    async fn obey(&self, request: Request<ObeyRequest>) -> Result<Response<ObeyResponse>, Status> {
        let Ok(Order::Report(one)) = format::decode(&request.get_ref().order) else {
            return std::future::pending().await;
        };
        let player = |id| PlayerReport {
            id: EntityId(id),
            account: String::new(),
            name: String::new(),
            zone: ZoneId(1),
            map: 0,
            position: Default::default(),
            gateway: STAND_IN,
            silence: Duration::ZERO,
            link: Default::default(),
            buffer_ticks: 0,
            starved_ticks: 0,
            corrections: 0,
            budget_bytes_s: 0.0,
            used_bytes_s: 0.0,
            visible: 0,
            recent: None,
        };
        let players = Vec::from_iter((1..=self.0).filter(|_| one.is_none()).map(player));
        Ok(Response::new(ObeyResponse { players: format::encode(&players), unsaved_rows: 0 }))
    }
}

impl StandIn {
    /// It stays for as long as the result is kept.
    fn join(self, control: &Control) -> (Runtime, watch::Sender<Report>) {
        let (runtime, (listener, url)) = (Runtime::new().unwrap(), listen());
        let (status, reports) = watch::channel(Node::new(STAND_IN, url).report());
        let _context = runtime.enter();
        let server = transport().server().unwrap().add_service(MeshServiceServer::new(self));
        runtime.spawn(server.serve_with_incoming(incoming(listener).unwrap()));
        let (process, urls) = (Default::default(), std::slice::from_ref(&control.0));
        let heartbeat = Heartbeat::new((&process, "zone"), urls, (&transport(), &secret()), None).unwrap();
        runtime.spawn(heartbeat.run(reports, watch::Sender::default()));
        wait("its lease", || control.list("servers").iter().any(|it| it["id"] == *STAND_IN.to_string()));
        (runtime, status)
    }
}

#[test]
fn calls_give_up_on_a_server_that_does_not_follow_and_what_they_asked_for_stands() {
    let folder = tempfile::tempdir().unwrap();
    let (_dev, control) = dev(folder.path(), "--world field");
    let (player, zone) = (Player::join(&control, "field", "ada"), control.list("zones").remove(0));
    let _stand_in = StandIn(0).join(&control);
    let calls = [
        ("broadcast hello".to_owned(), "Unavailable", "server 7 did not answer", 2),
        ("settings --crowd-limit 9".to_owned(), "DeadlineExceeded", "has not happened yet", 10),
        (format!("move-zone {} 7", zone["name"].as_str().unwrap()), "DeadlineExceeded", "has not happened yet", 10),
    ];
    std::thread::scope(|scope| {
        for (verb, code, words, limit_s) in &calls {
            scope.spawn(|| {
                let (start, error) = (Instant::now(), control.try_admin(verb).unwrap_err());
                assert!(error.contains(*code) && error.contains(*words), "{error}");
                assert!(start.elapsed() >= Duration::from_secs(*limit_s), "it gave up early: {error}");
            });
        }
    });
    wait("the words", || player.seat().events.contains(&tickmesh::client::Event::Broadcast("hello".into())));
    assert_eq!(control.admin("settings")["settings"]["crowd_limit"], 9);
    let now = control.list("zones").remove(0);
    assert_eq!((&now["server_id"], &now["target_server_id"]), (&zone["server_id"], &json!("7")));
}

#[test]
fn the_live_map_shows_20_000_players_of_more() {
    let folder = tempfile::tempdir().unwrap();
    let (dev, control) = dev(folder.path(), "--world field");
    let _stand_in = StandIn(20_001).join(&control);
    // A busy machine may miss the 2 s for a server's answer.
    let shown = until("the players", || {
        let (_, page) = dev.get_with("/map/live", &format!("Authorization: Bearer {KEY}\r\n"));
        Some(serde_json::from_str::<Value>(&page).ok()?["players"].as_array()?.len()).filter(|&count| count > 0)
    });
    assert_eq!(shown, 20_000);
}

#[test]
fn a_logins_token_is_for_sixty_seconds() {
    let folder = tempfile::tempdir().unwrap();
    let (_dev, control) = dev(folder.path(), "--world field");
    let (token, _) = token(&control, "ada");
    // Where the netcode standard puts them.
    let [created_s, expires_s] = [21, 29].map(|at| u64::from_le_bytes(*token[at..].first_chunk().unwrap()));
    assert_eq!(expires_s - created_s, 60);
}

#[test]
fn a_new_zone_server_that_does_not_answer_gets_no_lease() {
    let folder = tempfile::tempdir().unwrap();
    let ((dev, control), (_silent, url)) = (dev(folder.path(), "--world field"), listen());
    let (report, start) = (format::encode(&Node::new(STAND_IN, url).report()), Instant::now());
    let status = Runtime::new().unwrap().block_on(async {
        let request = secret().sign(HeartbeatRequest { version: mesh::VERSION, report, ..Default::default() });
        RegistryServiceClient::connect(control.0.clone()).await.unwrap().heartbeat(request).await.unwrap_err()
    });
    assert!(status.message().contains("it does not answer") && start.elapsed().as_millis() >= 500, "{status}");
    assert!(status.code() == Code::Unavailable && dev.metric("control_refused_servers") >= 1.0);
    assert!(control.list("servers").iter().all(|it| it["id"] != "7"));
}

#[test]
fn a_message_over_1_gib_breaks_its_stream_before_it_is_read() {
    let folder = tempfile::tempdir().unwrap();
    let (_dev, control) = dev(folder.path(), "--world field");
    let zone_server = control.list("servers").into_iter().find(|it| it["zones"] != json!([])).unwrap();
    let url = zone_server["address"].as_str().unwrap();
    // Only gRPC's prefix with the length is sent, so a length that is allowed fails as cut short.
    for (prefix, code) in [("\0\x40\0\0\0", Code::Internal), ("\0\x40\0\0\x01", Code::OutOfRange)] {
        let mut request = tonic::codegen::http::Request::post("/tickmesh.mesh.v1.MeshService/Link")
            .body(tonic::body::Body::new(format!("{prefix}x")))
            .unwrap();
        *request.headers_mut() = secret().sign(()).metadata().clone().into_headers();
        let response = Runtime::new().unwrap().block_on(async {
            let mut channel = transport().endpoint(url).unwrap().connect().await.unwrap();
            std::future::poll_fn(|cx| channel.poll_ready(cx)).await.unwrap();
            channel.call(request).await.unwrap()
        });
        assert_eq!(Status::from_header_map(response.headers()).unwrap().code(), code);
    }
}

#[test]
fn of_a_thousand_warnings_a_burst_is_logged_and_all_are_counted() {
    let folder = tempfile::tempdir().unwrap();
    dev(folder.path(), "--world field").0.terminate();
    let zone = World::load("field").unwrap().maps[0].zones[0].id.0 as i64;
    let rows = Vec::from_iter((0..1_000).map(|number| format!("({}, {zone}, x'c1')", (1i64 << 40) + number)));
    let url = format!("sqlite:{}/tickmesh.sqlite", folder.path().display());
    sql(&url, &format!("INSERT INTO entities (id, zone, saved) VALUES {}", rows.join(",")));

    let start = Instant::now();
    let (mut dev, _) = dev(folder.path(), "--world field");
    wait("the rows", || dev.metric("zone_failed_rows") >= 1_000.0);
    dev.terminate();
    wait("the end of the log", || dev.log().contains("a zone stops here"));
    let logged = dev.log().matches("a zone warns").count() as u64;
    assert!((20..=22 + 2 * start.elapsed().as_secs()).contains(&logged), "{logged}");
}

/// Only Linux has a loopback address for each client.
#[test]
#[ignore = "needs a hard limit of over 16,400 open files"]
#[cfg(target_os = "linux")]
fn lag_carries_16_384_clients_and_drops_further_ones() {
    use std::net::{Ipv4Addr, SocketAddr, UdpSocket};

    let (_, most) = nix::sys::resource::getrlimit(nix::sys::resource::Resource::RLIMIT_NOFILE).unwrap();
    assert!(most > 16_400, "`lag` needs a socket for each client; raise `ulimit -Hn` from {most}");
    // An address of its own, so that `lag` takes no ports from the other tests.
    let server = UdpSocket::bind("127.0.0.2:0").unwrap();
    server.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let arguments = format!("lag --listen {ANY} --to {} --link rtt=0ms --for 5m", server.local_addr().unwrap());
    let lag = Process::start(&mut tickmesh(&arguments));
    let proxy: SocketAddr =
        until("its address", || lag.log().split_once("forwarding ")?.1.split(' ').next()?.parse().ok());
    let client = |number: u32| UdpSocket::bind((Ipv4Addr::from_bits(0x7F01_0000 + number), 0)).unwrap();
    let send = |client: &UdpSocket, number: u32| _ = client.send_to(&number.to_le_bytes(), proxy).unwrap();
    let arrive = |numbers: std::ops::Range<u32>| {
        for _ in numbers.clone() {
            let mut bytes = [0; 4];
            server.recv(&mut bytes).unwrap();
            assert!(numbers.contains(&u32::from_le_bytes(bytes)));
        }
    };
    let first = client(0);
    send(&first, 0);
    arrive(0..1);
    // In batches that a socket's buffer holds, since a round trip for each would be slow on a busy machine.
    for start in (1..16_384).step_by(127) {
        (start..start + 127).for_each(|number| send(&client(number), number));
        arrive(start..start + 127);
    }
    send(&client(16_384), 16_384);
    for _ in 0..3 {
        send(&first, 0);
        arrive(0..1);
    }
}
