//! Every service in one process, over the same links as in a cluster, with SQLite.

use std::fs::{File, TryLockError};
use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use clap::Args;
use tickmesh_control::Replica;
use tickmesh_core::Rules;
use tickmesh_gateway::{PublicAddress, Socket};
use tickmesh_service::{Process, Secret, Tls, bind_tcp};
use tickmesh_store::Store;

use crate::bots::{self, Plan, ScriptFlags, Scripts};
use crate::flags::{RetentionFlags, SettingFlags, WebFlags, WorldFlag};
use crate::log::LogFlags;
use crate::page::{self, Login};
use crate::remote::Remote;
use crate::runtime::cancel_on_signal;
use crate::services::{MAX_CLIENTS, check_api_key, cores, start_http};
use crate::watch::Watcher;

/// In the folder of `--data`.
pub(crate) const DATABASE_FILE: &str = "tickmesh.sqlite";

#[derive(Args)]
pub(crate) struct Flags {
    #[command(flatten)]
    world: WorldFlag,
    /// The folder for the database and for recordings
    #[arg(long, value_name = "DIR", default_value = "tickmesh-data")]
    data: PathBuf,
    /// How many bots to keep in the world
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = clap::value_parser!(u32).range(..=bots::MAX_BOTS))]
    bots: u32,
    /// What they do: a script, or several with commas between
    #[arg(long, value_name = "S", default_value = "walk", value_delimiter = ',')]
    script: Vec<String>,
    #[command(flatten)]
    scripting: ScriptFlags,
    /// Where to take clients' datagrams
    #[arg(long, value_name = "A", default_value = "127.0.0.1:7777")]
    udp: SocketAddr,
    /// The address or HOST:PORT to put in tokens, such as a NAT's or a proxy's [default: --udp]
    #[arg(long, value_name = "A")]
    public_udp: Option<PublicAddress>,
    /// Where to serve worlds and browsers, over TCP and UDP [default: a free port at the IP of --udp]
    #[arg(long, value_name = "A")]
    web: Option<SocketAddr>,
    #[command(flatten)]
    web_flags: WebFlags,
    /// Where to serve the admin and account APIs
    #[arg(long, value_name = "A", default_value = "127.0.0.1:7700")]
    grpc: SocketAddr,
    /// Where to serve the live map, the playable page, /metrics, /healthz and /readyz
    #[arg(long, value_name = "A", default_value = "127.0.0.1:7780")]
    http: SocketAddr,
    /// The folder of a built page to serve at /play/ [default: the sample's, examples/browser/dist]
    #[arg(long, value_name = "DIR", default_value = page::SAMPLE_FOLDER, hide_default_value = true)]
    page: PathBuf,
    /// The cluster's secret: 32 characters or more. Needed beyond loopback
    #[arg(long)]
    secret: Option<String>,
    /// The first admin key. Needed beyond loopback
    #[arg(long, value_name = "KEY")]
    api_key: Option<String>,
    #[command(flatten)]
    settings: SettingFlags,
    #[command(flatten)]
    retention: RetentionFlags,
    #[command(flatten)]
    logs: LogFlags,
}

/// Makes the folder, and keeps every other process out of it until the file is dropped.
fn lock(folder: &Path) -> anyhow::Result<File> {
    let file = std::fs::create_dir_all(folder).and_then(|()| File::create(folder.join("lock")));
    let file = file.with_context(|| format!("--data {} must be a folder that can be written", folder.display()))?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => {
            bail!("--data {} is in use by another `dev`; stop it, or give another folder", folder.display())
        }
        _ => Ok(file),
    }
}

/// An address at which this machine reaches a socket of its own.
fn local(bound: SocketAddr) -> SocketAddr {
    if bound.ip().is_unspecified() { (Ipv4Addr::LOCALHOST, bound.port()).into() } else { bound }
}

pub(crate) async fn run(flags: Flags, rules: Arc<Rules>, scripts: Scripts) -> anyhow::Result<()> {
    let listening = [("--udp", flags.udp), ("--grpc", flags.grpc), ("--http", flags.http)];
    let secret =
        match (flags.secret.filter(|it| !it.is_empty()), listening.iter().find(|(_, it)| !it.ip().is_loopback())) {
            (Some(secret), _) => secret.parse()?,
            (None, Some((flag, address))) => {
                bail!("{flag} {address} is beyond loopback, so set TICKMESH_SECRET and TICKMESH_API_KEY")
            }
            (None, None) => Secret::random(),
        };
    let (api_key, transport) = (check_api_key(flags.api_key, &listening)?, Tls::default().load()?);
    let (watcher, world) = Watcher::start(flags.world.path(), rules.clone())?;
    let (zone_world, settings) = (flags.world.prepare(world.clone(), &rules), flags.settings.settings()?);
    let scripts = scripts.find(&flags.script)?;
    let (control, replica) = (Process::default(), Replica::default());
    flags.logs.start(&control.metrics)?;
    let (listener, http, socket) =
        (bind_tcp("--grpc", flags.grpc)?, bind_tcp("--http", flags.http)?, Socket::bind(flags.udp)?);
    let (url, map, udp) = (transport.url(local(listener.local_addr()?)), local(http.local_addr()?), socket.address());
    let web = flags.web_flags.bind(flags.web.unwrap_or((flags.udp.ip(), 0).into()))?;
    let web_url = web.url_at(local(web.port.address()).to_string().rsplit_once(':').unwrap_or_default().0);
    let _lock = lock(&flags.data)?;
    let path = flags.data.join(DATABASE_FILE);
    let store = Store::sqlite(&path).await.with_context(|| format!("{} does not open", path.display()))?;
    store.check_writable().await.with_context(|| format!("{} cannot be written", path.display()))?;
    if udp.ip().is_unspecified() && flags.public_udp.is_none() {
        tracing::warn!("tokens name a loopback address; give --public-udp for players on other machines");
    }

    let (zone, gateway) = (control.sibling(), control.sibling());
    let guest_key = api_key.clone().filter(|_| flags.http.ip().is_loopback());
    let login = Login { transport: transport.clone(), control: url.clone(), guest_key, has_key: api_key.is_some() };
    start_http(http, &control, replica.routes().merge(page::routes(flags.page.clone(), login)))?;
    cancel_on_signal(zone.stop.clone())?;
    let zone_config = tickmesh_zone::Config {
        world: zone_world,
        rules: rules.clone(),
        store: store.clone(),
        listener: bind_tcp("the zone server's port", (Ipv4Addr::LOCALHOST, 0).into())?,
        public_address: None,
        threads: cores(),
        recordings: flags.data.join("recordings"),
        control: vec![url.clone()],
        secret: secret.clone(),
        transport: transport.clone(),
    };
    let gateway_config = tickmesh_gateway::Config {
        socket,
        public_address: flags.public_udp,
        max_clients: MAX_CLIENTS,
        web: Some(web),
        public_packs: flags.web_flags.public_packs,
        control: vec![url.clone()],
        secret: secret.clone(),
        transport: transport.clone(),
    };
    let remote = Remote::new(&transport, std::slice::from_ref(&url), api_key.as_deref())?;
    // What was published in an earlier run may be the present world.
    let mut bot_config = tickmesh_client::Config::without_world();
    bot_config.movement = *rules.movement();
    let plan = Plan::endless(bot_config, scripts, flags.scripting, flags.bots);
    let control_config = tickmesh_control::Config {
        world: world.into(),
        rules,
        settings,
        retention: flags.retention.retention(),
        store: store.clone(),
        is_alone: true,
        listener,
        api_key,
        secret,
        transport,
    };

    // Each stops the next when it ends: the zones save and say goodbye while the gateway and control still serve.
    let services = async {
        let control_run = async { (replica.run(control_config, control.clone()).await, zone.stop.cancel()).0 };
        let zone_run = async { (tickmesh_zone::run(zone_config, zone.clone()).await, gateway.stop.cancel()).0 };
        let gateway_run = async {
            (tickmesh_gateway::run(gateway_config, gateway.clone()).await, zone.stop.cancel(), control.stop.cancel()).0
        };
        let (control, zone, gateway) = tokio::join!(control_run, zone_run, gateway_run);
        anyhow::Ok(control.and(zone).and(gateway)?)
    };
    let players = async {
        let announcer = control.sibling();
        while !replica.is_world_up() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        announcer.set_ready(true);
        tokio::spawn(watcher.run(replica.clone()));
        // Standard output may be a full pipe too.
        tokio::task::spawn_blocking(move || {
            let play = format!("http://{map}/play/{}", page::remark(&flags.page, "index.html"));
            writeln!(std::io::stdout(), "udp   {udp}\ngrpc  {url}\nmap   http://{map}/\nweb   {web_url}/\nplay  {play}")
        });
        let stop = zone.stop.clone();
        if flags.bots > 0 {
            let played = bots::play(plan, remote, move |_, _| !stop.is_cancelled()).await;
            if let Err(error) = played.and_then(|(report, _)| bots::check_scripts(&report)) {
                tracing::error!("the bots stopped: {error:#}");
            }
        }
        std::future::pending().await
    };
    let outcome = tokio::select! {
        outcome = services => outcome,
        never = players => never,
    };
    store.close().await;
    outcome
}
