//! Games that the binary does not have, on a control and a zone server in this process.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use tempfile::TempDir;
use tickmesh::game::{Context, EntityId, Game, Kind, KindSpec, Shape, Vec3, World};
use tickmesh_core::format::mesh::{Message, ZoneMessage};
use tickmesh_core::format::storage::NewInstance;
use tickmesh_core::replay::Replay;
use tickmesh_service::{Links, Process, ServiceError, serve_http};
use tickmesh_store::Store;
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;

use crate::harness::{until, wait};
use crate::limits::{STAND_IN, listen, secret, transport};

struct Hosted {
    runtime: Runtime,
    process: Process,
    store: Store,
    server: JoinHandle<Result<(), ServiceError>>,
    folder: TempDir,
}

impl Hosted {
    fn start(world: &Arc<World>, game: impl Game) -> Self {
        let (folder, runtime, process) = (tempfile::tempdir().unwrap(), Runtime::new().unwrap(), Process::default());
        let store = runtime.block_on(Store::sqlite(&folder.path().join("test.sqlite"))).unwrap();
        let (listener, control_url) = listen();
        let rules = Arc::new(tickmesh_core::Rules::new(game).unwrap());
        let config = tickmesh_control::Config {
            world: world.clone(),
            rules: rules.clone(),
            settings: Default::default(),
            retention: Default::default(),
            store: store.clone(),
            is_alone: true,
            listener,
            api_key: None,
            secret: secret(),
            transport: transport(),
        };
        let control = process.sibling();
        runtime.spawn(async { tickmesh_control::Replica::default().run(config, control).await });
        let config = tickmesh_zone::Config {
            world: world.clone(),
            rules,
            store: store.clone(),
            listener: listen().0,
            public_address: None,
            threads: 1.try_into().unwrap(),
            recordings: folder.path().join("recordings"),
            control: vec![control_url],
            secret: secret(),
            transport: transport(),
        };
        let server = runtime.spawn(tickmesh_zone::run(config, process.clone()));
        Self { runtime, process, store, server, folder }
    }

    fn stop(self) {
        self.process.stop.cancel();
        self.runtime.block_on(self.server).unwrap().unwrap();
    }
}

/// A game that starts with 14,096 calls that never end, and says when each has failed.
struct Caller(mpsc::Sender<Instant>);

impl Game for Caller {
    type State = ();
    type Command = ();
    type Event = ();
    type Message = ();

    fn kinds(&self) -> Vec<KindSpec> {
        vec![KindSpec::character(Kind("player")), KindSpec::prop(Kind("caller"), Shape::None)]
    }

    fn start(&self, cx: &mut Context<Self>) {
        let caller = cx.spawn(Kind("caller"), Vec3::ZERO, ()).unwrap();
        (0..14_096).for_each(|_| cx.call(caller, std::future::pending(), &()));
    }

    fn message(&self, _: &mut Context<Self>, _: EntityId, (): ()) {
        _ = self.0.send(Instant::now());
    }
}

#[test]
fn calls_past_4_096_fail_at_once_the_others_after_30_s_and_no_failure_is_lost() {
    let ((game, failures), start) = (mpsc::channel(), Instant::now());
    let hosted = Hosted::start(&Arc::new(World::load("field").unwrap()), Caller(game));
    let waits = Vec::from_iter((0..14_096).map(|_| failures.recv_timeout(Duration::from_secs(90)).unwrap() - start));
    assert_eq!(waits.iter().filter(|&&wait| wait >= Duration::from_secs(30)).count(), 4_096);
    hosted.stop();
}

/// A game whose first tick says that it has begun, and then holds its zone's thread for as long as the test lasts.
struct Stuck(mpsc::SyncSender<()>);

impl Game for Stuck {
    type State = ();
    type Command = ();
    type Event = ();
    type Message = ();

    fn kinds(&self) -> Vec<KindSpec> {
        vec![KindSpec::character(Kind("player"))]
    }

    fn tick(&self, _: &mut Context<Self>) {
        _ = self.0.send(()).and_then(|()| self.0.send(()));
    }
}

#[test]
fn a_zone_that_is_stuck_keeps_8_192_messages_counts_the_rest_and_fails_the_health_check() {
    let text = "level.builtin = 'field'\nmaps.cave = { instanced = true, level.builtin = 'field' }";
    let (world, (game, ticks)) = (Arc::new(World::parse(text, "test.toml".as_ref()).unwrap()), mpsc::sync_channel(0));
    let hosted = Hosted::start(&world, Stuck(game));
    let Hosted { runtime, process, store, .. } = &hosted;
    let context = runtime.enter();
    let (http, _) = listen();
    let address = http.local_addr().unwrap();
    runtime.spawn(serve_http(http, process.clone(), Default::default()));
    until("a tick", || ticks.try_recv().ok());

    let cluster = || runtime.block_on(store.cluster().read()).unwrap();
    let directory = cluster().directory(Default::default(), Default::default(), Default::default());
    let (links, mut inbox) = Links::new(STAND_IN, (&process.metrics, "test"), transport(), secret());
    links.follow(&directory.clone().into(), |_| true);
    let (to, mut knocks) = (*directory.servers.keys().next().unwrap(), Duration::ZERO);
    // Sends messages, and returns how many have been dropped in all. The router answers a knock after what came before.
    let mut send = |zone, count| {
        let message = ZoneMessage::Packets(Default::default(), 0);
        (0..count).for_each(|_| links.send(to, &Message::ToZone { zone, hops: 0, message: message.clone() }));
        knocks += Duration::from_secs(1);
        wait("an invitation", || {
            links.send(to, &Message::MigrationOffer { zone, at: knocks, world: Default::default() });
            std::iter::from_fn(|| inbox.try_recv().ok())
                .any(|(_, it)| matches!(it, Message::MigrationAccept { at, .. } if at == knocks))
        });
        let (mut stream, mut page) = (TcpStream::connect(address).unwrap(), String::new());
        write!(stream, "GET /metrics HTTP/1.0\r\n\r\n").and_then(|()| stream.read_to_string(&mut page)).unwrap();
        let count = page.lines().find_map(|it| it.strip_prefix("tickmesh_zone_dropped_total{reason=\"queue_full\"} "));
        count.unwrap().parse::<u32>().unwrap()
    };
    // Directories and the database's answers take a few places too.
    let zone = world.maps[0].zones[0].id;
    assert_eq!([0, 8_150].map(|count| send(zone, count)), [0, 0]);
    let dropped = send(zone, 1_042);
    assert!((1_000..=1_042).contains(&dropped), "{dropped}");
    // A zone whose actor has yet to start has the same room.
    let instance = world.maps[1].instance_id("key");
    let new = NewInstance {
        zone: instance,
        key: None,
        map: 1,
        world: Default::default(),
        opener: None,
        max_instances: 1,
        max_per_player: 1,
    };
    assert!(runtime.block_on(store.instances().open(new)).unwrap());
    wait("the instance", || cluster().servers[&to].report.holdings.iter().any(|it| it.zone == instance));
    let lost = send(instance, 8_150) - dropped;
    assert!(lost < 10, "{lost}");

    wait("the health check to fail", || {
        let (mut stream, mut page) = (TcpStream::connect(address).unwrap(), String::new());
        write!(stream, "GET /healthz HTTP/1.0\r\n\r\n").and_then(|()| stream.read_to_string(&mut page)).unwrap();
        page.starts_with("HTTP/1.0 503") && page.ends_with("a thread that runs zones is stuck\n")
    });
    drop((ticks, context));
    hosted.stop();
}

/// A game that panics every two seconds, and says when it has started again.
struct Brittle(mpsc::Sender<()>);

impl Game for Brittle {
    type State = ();
    type Command = ();
    type Event = ();
    type Message = ();

    fn kinds(&self) -> Vec<KindSpec> {
        vec![KindSpec::character(Kind("player")), KindSpec::prop(Kind("fuse"), Shape::None)]
    }

    fn start(&self, cx: &mut Context<Self>) {
        let fuse = cx.spawn(Kind("fuse"), Vec3::ZERO, ()).unwrap();
        cx.after(Duration::from_secs(2), fuse, &());
        _ = self.0.send(());
    }

    fn message(&self, _: &mut Context<Self>, _: EntityId, (): ()) {
        panic!("as planted");
    }
}

#[test]
fn a_panic_writes_a_file_that_repeats_it_and_a_folder_that_cannot_be_written_stops_nothing() {
    let (game, starts) = mpsc::channel();
    let hosted = Hosted::start(&Arc::new(World::load("field").unwrap()), Brittle(game.clone()));
    let folder = hosted.folder.path().join("recordings");
    std::fs::write(&folder, "in the way").unwrap();
    (0..2).for_each(|_| starts.recv_timeout(Duration::from_secs(60)).unwrap());
    std::fs::remove_file(&folder).unwrap();
    let rules = Arc::new(tickmesh_core::Rules::new(Brittle(game)).unwrap());
    let mut replay = until("a whole file", || {
        let file = std::fs::read(folder.read_dir().ok()?.next()?.ok()?.path()).ok()?;
        Replay::open(file.into(), rules.clone()).ok().filter(Replay::is_whole)
    });
    while let Some(pass) = replay.next_pass().unwrap() {
        assert_eq!(pass.difference, None);
    }
    assert!(replay.panic().is_some_and(|it| it.was_recorded && it.is_repeated && it.message == "as planted"));
    hosted.process.stop.cancel();
}

#[test]
fn an_eleventh_recording_removes_the_oldest_of_its_own_sort() {
    let hosted = Hosted::start(&Arc::new(World::load("field").unwrap()), Brittle(mpsc::channel().0));
    let folder = hosted.folder.path().join("recordings");
    let old = |sort: &str, number: u8| folder.join(format!("{sort}-1999-{number}.tmrec"));
    std::fs::create_dir_all(&folder).unwrap();
    for sort in ["asked", "panic"] {
        (0..10).for_each(|number| std::fs::write(old(sort, number), "").unwrap());
    }
    wait("a panic's file in place of the oldest", || {
        !old("panic", 0).exists() && folder.read_dir().unwrap().count() == 20
    });
    assert!(old("panic", 9).exists() && (0..10).all(|number| old("asked", number).exists()));
    hosted.process.stop.cancel();
}
