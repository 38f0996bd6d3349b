//! One real run, from which the seeds come: four players log in, fight, trade, fly and cross a border, while their zone
//! migrates, is lost, and restarts from its checkpoints.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use rand::SeedableRng;
use rand::rngs::ChaCha20Rng;
use tickmesh_client::{Client, Config, Controls, Delivery, Helm, KindInfo, PathId, Quat, Vec3, World};
use tickmesh_core::Settings;
use tickmesh_core::cluster::gateway::{Gateway, GatewayConfig};
use tickmesh_core::cluster::placement::Change;
use tickmesh_core::format::directory::{Directory, GatewayInfo};
use tickmesh_core::format::mesh::{Message, ZoneMessage};
use tickmesh_core::format::order::Order;
use tickmesh_core::format::ticket::{SessionId, TOKEN_LIFETIME, Ticket};
use tickmesh_core::memory_store::MemoryStore;
use tickmesh_frontier::{Command, Goods, SHOOT};
use tickmesh_wire::netcode::ConnectToken;
use tickmesh_wire::{EntityId, ServerId, ZoneId};

use super::host::{ENV, Entry, Host, next_tick_at};
use super::steps::{Forger, TICK, step};

const START: Duration = Duration::from_secs(1_800_000_000);
/// The ticks at which the west zone is told to move, is lost, and is restarted.
const MIGRATION: usize = 90;
const CRASH: usize = 120;
const RESTART: usize = 145;
/// Short, since every input plays one whole.
const TAPE_TICKS: usize = 20;
/// The servers that it moves to and restarts on.
const HEIR: ServerId = ServerId(3);
const RESCUER: ServerId = ServerId(4);
/// No socket is ever opened.
pub(super) const GATEWAY: GatewayInfo =
    GatewayInfo { id: ServerId(9), address: SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 9), web: None };

pub(super) static RECORDING: LazyLock<Recording> = LazyLock::new(record);

pub(super) struct Recording {
    /// One who walks and one who flies, both in the zone that migrates.
    pub(super) players: [Traffic; 2],
    pub(super) migration: Tape,
    pub(super) recovery: Tape,
    pub(super) directory: Directory,
    pub(super) kinds: Vec<KindInfo>,
}

/// What reached one zone server.
#[derive(Clone)]
pub(super) struct Tape {
    pub(super) server: ServerId,
    pub(super) start: Duration,
    pub(super) entries: Vec<Entry>,
}

/// One player's packets, as steps.
#[derive(Clone)]
pub(super) struct Traffic {
    pub(super) token: ConnectToken,
    pub(super) start: Duration,
    /// To it, until it was in the world and for a while after.
    pub(super) joining: Vec<u8>,
    pub(super) down: Vec<u8>,
    /// From it, after the migration.
    pub(super) up: Vec<u8>,
}

pub(super) fn gateway(directory: &Directory) -> Gateway {
    let (id, public_address, token_key) = (GATEWAY.id, GATEWAY.address, ENV.token_key);
    let mut gateway = Gateway::new(GatewayConfig {
        id,
        public_address,
        token_key,
        second_token_key: None,
        pack_url: None,
        challenge_key: [9; 32],
        max_clients: 16,
    });
    gateway.handle_directory(directory);
    gateway
}

pub(super) fn config(world: Arc<World>) -> Config {
    let mut config = Config::new(world);
    config.crowds = true;
    config.follows_world = true;
    config
}

pub(super) fn address(player: usize, path: PathId) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, (player as u32 * 1_000 + path.0) as u16).into()
}

pub(super) fn commands() -> Vec<Vec<u8>> {
    let (goods, to) = (|item: &str| Goods { item: item.into(), amount: 1 }, EntityId(2));
    let commands = [
        Command::Say { text: "hello".into() },
        Command::Offer { to, give: goods("gold"), take: goods("gems") },
        Command::Whisper { to, text: "psst".into() },
        Command::Use,
        Command::Accept { offer: 1 },
        Command::Hostile(false),
        Command::Portal { party: "us".into() },
        Command::CallShip,
        Command::Fly(true),
    ];
    commands.iter().map(|command| serde_json::to_vec(command).unwrap()).collect()
}

/// What a player does at a tick. The second crosses the border just after the migration.
fn lead(player: usize, tick: usize, client: &mut Client) -> Controls {
    let command = match (player, tick) {
        (0, _) if tick.is_multiple_of(6) => Some(tick / 6 % 5),
        (2, 25) => Some(7),
        (2, 30) => Some(8),
        _ => None,
    };
    command.into_iter().for_each(|index| _ = client.send_command(Delivery::Reliable, commands().remove(index)));
    match player {
        0 if tick.is_multiple_of(10) => Controls::default().pressing(SHOOT),
        0 => Controls::walking([0.0, if tick % 20 < 10 { 0.5 } else { -0.5 }], 0.0, 0.0),
        1 if tick > MIGRATION - 25 => Controls::walking([-1.0, 0.0], 0.0, 0.0),
        _ => Controls::default().flying(Helm::Steer(Vec3::Y * 0.5, Quat::IDENTITY)),
    }
}

struct Cluster {
    now: Duration,
    store: MemoryStore,
    gateway: Gateway,
    hosts: BTreeMap<ServerId, Host>,
    tapes: Vec<Tape>,
    /// What arrives before the next tick.
    queue: Vec<(ServerId, Entry)>,
    players: Vec<(Client, Traffic)>,
}

impl Cluster {
    fn directory(&self) -> Directory {
        // So that a few players are a crowd, with all its tiers.
        let mut settings = Settings::default();
        settings.crowd_limit = 1;
        let directory = self.store.cluster().directory(
            ENV.world.versions(ENV.rules.movement()),
            ENV.rules.needs(&ENV.world),
            settings,
        );
        let servers = self.hosts.keys().map(|&id| (id, id.to_string())).collect();
        Directory { servers, gateways: vec![GATEWAY], ..directory }
    }

    fn start(&mut self, server: ServerId, zone: Option<ZoneId>) {
        if let Some(zone) = zone {
            self.store.apply(Change::Restart { zone, epoch: self.store.cluster().zones[&zone].epoch, server });
        }
        self.hosts.insert(server, Host::new(self.now, server));
        self.tapes.push(Tape { server, start: self.now, entries: Vec::new() });
        let directory = self.directory();
        self.gateway.handle_directory(&directory);
        self.queue.extend(self.hosts.keys().map(|&id| (id, Entry::Directory(directory.clone()))));
    }

    fn log_in(&mut self, zone: ZoneId) {
        let name = format!("player-{}", self.players.len());
        let character = self.store.create_character(&name, &name, None);
        let rng = &mut ChaCha20Rng::seed_from_u64(character.0);
        let ticket = Ticket { character, session: SessionId::random(rng), resume: false, zone };
        let token = ticket.seal(&GATEWAY, self.now, TOKEN_LIFETIME, &ENV.token_key, rng);
        let client = Client::new(self.now, config(ENV.world.clone()), &token.to_bytes()).unwrap();
        self.players.push((client, Traffic { token, start: self.now, joining: vec![], down: vec![], up: vec![] }));
    }

    fn run_players(&mut self, tick: usize) {
        for (index, (client, traffic)) in self.players.iter_mut().enumerate() {
            let ([up, _], controls) = (Forger::pair(&traffic.token), lead(index, tick, client));
            let is_taped = (MIGRATION + 2..MIGRATION + TAPE_TICKS).contains(&tick);
            client.update(self.now, &controls);
            while let Some(mut transmit) = client.poll_transmit() {
                traffic.up.extend(up.open(&transmit.bytes).filter(|_| is_taped).unwrap_or_default());
                self.gateway.handle_datagram(self.now, address(index, transmit.path), &mut transmit.bytes);
            }
            traffic.up.extend(if is_taped { step(TICK, &[]) } else { Vec::new() });
            traffic.note_down(tick, client, step(TICK, &[]));
        }
    }

    fn run_servers(&mut self) {
        let from_gateway = self.gateway.take_messages().into_iter();
        self.queue.extend(from_gateway.map(|(to, message)| (to, Entry::Message(GATEWAY.id, message))));
        self.queue.extend(self.hosts.keys().map(|&id| (id, Entry::Tick)));
        for (to, entry) in std::mem::take(&mut self.queue) {
            let is_taped = |tape: &&mut Tape| {
                tape.server == to && ENV.world.rate.ticks_in(self.now - tape.start) <= TAPE_TICKS as i64
            };
            self.tapes.iter_mut().filter(is_taped).for_each(|tape| tape.entries.push(entry.clone()));
            self.hosts.entry(to).and_modify(|host| host.handle(entry));
        }
        for (&from, host) in &mut self.hosts {
            assert_eq!(host.warnings, [""; 0]);
            for (to, message) in host.sent.drain(..) {
                if to == GATEWAY.id {
                    self.gateway.handle_message(self.now, from, message);
                } else {
                    self.queue.push((to, Entry::Message(from, message)));
                }
            }
            for (fence, id, request) in host.requests.drain(..) {
                let reply = Some(Box::new(self.store.execute(fence, request)));
                let message = ZoneMessage::Stored { generation: fence.generation, id, reply };
                self.queue.push((from, Entry::Message(from, Message::ToZone { zone: fence.zone, hops: 0, message })));
            }
        }
    }

    fn run_tick(&mut self, tick: usize) {
        self.now = next_tick_at(self.now);
        self.run_players(tick);
        self.gateway.handle_time(self.now);
        self.run_servers();
        self.gateway.flush_datagrams(|datagrams| {
            for (to, bytes) in datagrams {
                let (client, traffic) = &mut self.players[usize::from(to.remote.port() / 1_000)];
                traffic.note_down(tick, client, Forger::pair(&traffic.token)[1].open(bytes).unwrap_or_default());
                client.handle_datagram(self.now, PathId((to.remote.port() % 1_000).into()), &mut bytes.to_vec());
            }
        });
    }
}

impl Traffic {
    fn note_down(&mut self, tick: usize, client: &Client, step: Vec<u8>) {
        if tick < 54 {
            if client.me().is_some() { &mut self.down } else { &mut self.joining }.extend(step);
        }
    }
}

fn record() -> Recording {
    let (hosts, tapes, queue, players) = Default::default();
    let (store, gateway) = (MemoryStore::default(), gateway(&Directory::default()));
    let mut cluster = Cluster { now: START, store, gateway, hosts, tapes, queue, players };
    let ([west, east], mut directory) = ([0, 1].map(|index| ENV.world.maps[0].zones[index].id), Directory::default());
    cluster.store.add_zones([(west, 0), (east, 0)]);
    cluster.start(ServerId(1), Some(west));
    cluster.start(ServerId(2), Some(east));
    let mut kinds = Vec::new();
    for tick in 0..RESTART + TAPE_TICKS {
        match tick {
            4 => [west, east, west].into_iter().for_each(|zone| cluster.log_in(zone)),
            MIGRATION => {
                cluster.start(HEIR, None);
                cluster.log_in(west);
                let invite = Message::MigrationAccept { zone: west, at: cluster.now, world: Default::default() };
                cluster.queue.push((ServerId(1), Entry::Message(HEIR, invite)));
                directory = cluster.directory();
                kinds = cluster.players[0].0.kinds().into();
            }
            _ if tick == MIGRATION + 12 => {
                let place = Order::Teleport(EntityId(1), "main".into(), Vec3::new(-4.0, 0.0, -3.0));
                let orders = [Order::Save, Order::Broadcast("hello".into()), place];
                cluster.queue.extend(orders.map(|order| (HEIR, Entry::Order(order))));
                // Late in its second, so that one change is enough to put it at the end of time.
                let invite = Message::MigrationAccept {
                    zone: east,
                    at: START + Duration::from_millis(999),
                    world: Default::default(),
                };
                cluster.queue.push((HEIR, Entry::Message(ServerId(2), invite)));
            }
            CRASH => drop(cluster.hosts.remove(&HEIR)),
            RESTART => cluster.start(RESCUER, Some(west)),
            _ => {}
        }
        cluster.run_tick(tick);
    }
    let [migration, recovery] = [2, 3].map(|index| cluster.tapes[index].clone());
    let players = [0, 2].map(|index| cluster.players[index].1.clone());
    Recording { players, migration, recovery, directory, kinds }
}
