//! Runs control, a zone server or a gateway as a process of its own.

use std::net::{SocketAddr, TcpListener};
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use axum::Router;
use clap::Args;
use tickmesh_control::Replica;
use tickmesh_core::Rules;
use tickmesh_gateway::{PublicAddress, Socket};
use tickmesh_service::{Process, Secret, Tls, bind_tcp, serve_http};
use tickmesh_store::{DatabaseUrl, Store};

use crate::flags::{RetentionFlags, SettingFlags, WebFlags, WorldFlag};
use crate::log::LogFlags;
use crate::runtime::cancel_on_signal;

const MIN_KEY_CHARS: usize = 8;
pub(crate) const MAX_CLIENTS: usize = 20_000;

#[derive(Args)]
pub(crate) struct SharedFlags {
    /// Where to serve /metrics, /healthz and /readyz
    #[arg(long, value_name = "A")]
    http: SocketAddr,
    /// What the cluster's services share: 32 characters or more. Prefer the variable, which `ps` does not show
    #[arg(long)]
    secret: Option<String>,
    /// Another secret to accept, while the cluster changes from one to the other
    #[arg(long, value_name = "SECRET")]
    second_secret: Option<String>,
    #[command(flatten)]
    tls: Tls,
    #[command(flatten)]
    logs: LogFlags,
}

#[derive(Args)]
struct DatabaseFlags {
    /// PostgreSQL, as postgres://USER:PASSWORD@HOST/NAME; add ?sslmode=verify-full for TLS
    #[arg(long, value_name = "URL")]
    database: String,
    /// How many connections to open to it
    #[arg(long, value_name = "N", default_value = "8")]
    database_connections: NonZero<u32>,
}

#[derive(Args)]
pub(crate) struct ControlFlags {
    #[command(flatten)]
    database: DatabaseFlags,
    #[command(flatten)]
    world: WorldFlag,
    /// Where to serve gRPC
    #[arg(long, value_name = "A")]
    grpc: SocketAddr,
    /// The first admin key, which has every role. Needed beyond loopback
    #[arg(long, value_name = "KEY")]
    api_key: Option<String>,
    #[command(flatten)]
    shared: SharedFlags,
    #[command(flatten)]
    settings: SettingFlags,
    #[command(flatten)]
    retention: RetentionFlags,
}

#[derive(Args)]
pub(crate) struct ZoneFlags {
    #[command(flatten)]
    database: DatabaseFlags,
    #[command(flatten)]
    world: WorldFlag,
    /// Control's gRPC address, or several replicas' with commas between
    #[arg(long, value_name = "URL", value_delimiter = ',', required = true)]
    control: Vec<String>,
    /// Where to serve gRPC
    #[arg(long, value_name = "A")]
    grpc: SocketAddr,
    /// Where the other services reach that [default: --grpc, with the IP that control sees in place of 0.0.0.0]
    #[arg(long, value_name = "A", value_parser = public_address)]
    public_grpc: Option<SocketAddr>,
    /// How many threads run zones [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZero<u8>>,
    /// The folder for the recordings that a panic or the rules ask for. It is made when the first is written
    #[arg(long, value_name = "DIR", default_value = "tickmesh-recordings")]
    recordings: PathBuf,
    #[command(flatten)]
    shared: SharedFlags,
}

#[derive(Args)]
pub(crate) struct GatewayFlags {
    /// Control's gRPC address, or several replicas' with commas between
    #[arg(long, value_name = "URL", value_delimiter = ',', required = true)]
    control: Vec<String>,
    /// Where to take clients' datagrams
    #[arg(long, value_name = "A")]
    udp: SocketAddr,
    /// The address or HOST:PORT to put in tokens [default: --udp, with the IP that control sees in place of 0.0.0.0]
    #[arg(long, value_name = "A")]
    public_udp: Option<PublicAddress>,
    /// How many clients to take
    #[arg(long, value_name = "N", default_value_t = MAX_CLIENTS as u32, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    max_clients: u32,
    /// Where to serve worlds and browsers: HTTP and WebSocket over TCP, and WebTransport over UDP
    #[arg(long, value_name = "A")]
    web: Option<SocketAddr>,
    #[command(flatten)]
    web_flags: WebFlags,
    #[command(flatten)]
    shared: SharedFlags,
}

pub(crate) fn public_address(text: &str) -> Result<SocketAddr, &'static str> {
    let address = text.parse().ok().filter(|it: &SocketAddr| it.port() != 0 && !it.ip().is_unspecified());
    address.ok_or("give the IP:PORT that others send to, such as 203.0.113.7:7777")
}

pub(crate) fn cores() -> NonZero<usize> {
    std::thread::available_parallelism().unwrap_or(NonZero::<usize>::MIN)
}

/// The first admin key, which every address beyond loopback needs.
pub(crate) fn check_api_key(key: Option<String>, listening: &[(&str, SocketAddr)]) -> anyhow::Result<Option<String>> {
    let key = key.map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
    match (&key, listening.iter().find(|(_, address)| !address.ip().is_loopback())) {
        (Some(key), _) if key.len() < MIN_KEY_CHARS || !key.bytes().all(|byte| byte.is_ascii_graphic()) => {
            bail!(
                "TICKMESH_API_KEY must have {MIN_KEY_CHARS} or more ASCII characters, and no space; make one with `openssl rand -hex 32`"
            )
        }
        (None, Some((flag, address))) => bail!("{flag} {address} is beyond loopback, so set TICKMESH_API_KEY"),
        _ => Ok(key),
    }
}

impl SharedFlags {
    fn secret(&self) -> anyhow::Result<Secret> {
        let secret: Secret = self.secret.as_deref().unwrap_or_default().parse()?;
        let second = self.second_secret.as_deref().filter(|text| !text.trim().is_empty()).map(str::parse).transpose();
        Ok(secret.also_accepting(second.context("TICKMESH_SECOND_SECRET is held to the same rule")?))
    }

    /// Starts the log, the HTTP port and the watch for signals. Call it before anything slow: a container's first
    /// process never gets a SIGTERM that it does not yet watch for.
    fn start(&self, replica: Option<&Replica>) -> anyhow::Result<Process> {
        let process = Process::default();
        self.logs.start(&process.metrics)?;
        start_http(bind_tcp("--http", self.http)?, &process, replica.map(Replica::routes).unwrap_or_default())?;
        cancel_on_signal(process.stop.clone()).map(|()| process)
    }
}

pub(crate) fn start_http(listener: TcpListener, process: &Process, routes: Router) -> anyhow::Result<()> {
    tracing::info!(http = %listener.local_addr()?, "serving metrics and health");
    tokio::spawn(serve_http(listener, process.clone(), routes));
    Ok(())
}

impl DatabaseFlags {
    /// Waits for the database, unless the process is stopped first.
    async fn open(&self, process: &Process) -> anyhow::Result<Option<Store>> {
        for warning in self.database.parse::<DatabaseUrl>().context("--database")?.warnings() {
            tracing::warn!("--database: {warning}");
        }
        let open = async {
            for attempt in 0u64.. {
                match Store::postgres(&self.database, self.database_connections.get()).await {
                    Err(error) if error.may_pass() && attempt % 20 == 0 => {
                        tracing::warn!(%error, "waiting for the database")
                    }
                    Err(error) if error.may_pass() => {}
                    opened => return opened.context("--database"),
                }
                tokio::time::sleep(Duration::from_millis(500)).await;
            }
            unreachable!("the attempts never run out")
        };
        process.stop.run_until_cancelled(open).await.transpose()
    }
}

pub(crate) async fn control(flags: ControlFlags, rules: Arc<Rules>) -> anyhow::Result<()> {
    let (secret, transport) = (flags.shared.secret()?, flags.shared.tls.load()?);
    let api_key = check_api_key(flags.api_key, &[("--grpc", flags.grpc), ("--http", flags.shared.http)])?;
    let (listener, replica) = (bind_tcp("--grpc", flags.grpc)?, Replica::default());
    let process = flags.shared.start(Some(&replica))?;
    let (world, settings) = (flags.world.load(&rules)?, flags.settings.settings()?);
    if api_key.is_none() {
        tracing::warn!("TICKMESH_API_KEY is not set, so every program on this machine may manage the world");
    }
    let Some(store) = flags.database.open(&process).await? else { return Ok(()) };
    let config = tickmesh_control::Config {
        world,
        rules,
        settings,
        retention: flags.retention.retention(),
        store,
        is_alone: false,
        listener,
        api_key,
        secret,
        transport,
    };
    Ok(replica.run(config, process).await?)
}

pub(crate) async fn zone(flags: ZoneFlags, rules: Arc<Rules>) -> anyhow::Result<()> {
    let ZoneFlags { database, world, control, grpc, public_grpc: public_address, threads, recordings, shared } = flags;
    let (secret, transport) = (shared.secret()?, shared.tls.load()?);
    let (listener, process, world) = (bind_tcp("--grpc", grpc)?, shared.start(None)?, world.load_to_run(&rules)?);
    let Some(store) = database.open(&process).await? else { return Ok(()) };
    let threads = threads.map_or_else(cores, Into::into);
    let config = tickmesh_zone::Config {
        world,
        rules,
        store,
        listener,
        public_address,
        threads,
        recordings,
        control,
        secret,
        transport,
    };
    Ok(tickmesh_zone::run(config, process).await?)
}

pub(crate) async fn gateway(flags: GatewayFlags) -> anyhow::Result<()> {
    let GatewayFlags { control, udp, public_udp: public_address, max_clients, web, web_flags, shared } = flags;
    if let Some(flag) = web_flags.find_dependent().filter(|_| web.is_none()) {
        anyhow::bail!("{flag} needs --web, such as --web 0.0.0.0:7778");
    }
    let (secret, transport, process) = (shared.secret()?, shared.tls.load()?, shared.start(None)?);
    let config = tickmesh_gateway::Config {
        socket: Socket::bind(udp)?,
        public_address,
        max_clients: max_clients as usize,
        web: web.map(|address| web_flags.bind(address)).transpose()?,
        public_packs: web_flags.public_packs,
        control,
        secret,
        transport,
    };
    Ok(tickmesh_gateway::run(config, process).await?)
}
