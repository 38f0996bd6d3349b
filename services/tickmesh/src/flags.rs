//! The flags that several verbs take, and the parsers of their values.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use etcetera::BaseStrategy;
use tickmesh_client::Config;
use tickmesh_control::Retention;
use tickmesh_core::{Rules, Settings};
use tickmesh_gateway::{Certificate, Origin, PublicUrl, WebConfig, WebPort};
use tickmesh_world::World;

use crate::bots::allow_many_sockets;
use crate::log::say;
use crate::table::plain;

#[derive(Args)]
pub(crate) struct WorldFlag {
    /// A world file, a .glb, .gltf or .obj level, a pack, or a built-in: frontier, haven or field
    #[arg(long, value_name = "W", required = false)]
    world: PathBuf,
    #[command(flatten)]
    cache: CacheFlag,
}

impl WorldFlag {
    pub(crate) fn load(&self, rules: &Rules) -> anyhow::Result<Arc<World>> {
        Ok(load_world(&self.world, rules)?.0.into())
    }

    pub(crate) fn path(&self) -> &Path {
        &self.world
    }

    /// With its spawn points and navigation meshes, as zones need it.
    pub(crate) fn load_to_run(&self, rules: &Rules) -> anyhow::Result<Arc<World>> {
        Ok(self.prepare(load_world(&self.world, rules)?.0, rules))
    }

    /// The same of a world that has been loaded.
    pub(crate) fn prepare(&self, mut world: World, rules: &Rules) -> Arc<World> {
        self.cache.choose_spawns(&mut world, rules);
        rules.load_meshes(&world);
        print_cache_warnings(rules);
        world.into()
    }

    /// For a client that joins with this world, or with none if it is `server`, and follows what is published.
    pub(crate) fn client_config(&self, rules: &Rules) -> anyhow::Result<Config> {
        let is_servers = self.world.as_os_str().eq_ignore_ascii_case("server");
        let mut config = if is_servers { Config::without_world() } else { Config::new(self.load(rules)?) };
        config.movement = *rules.movement();
        config.follows_world = true;
        config.crowds = true;
        config.world_cache = self.cache.folder();
        Ok(config)
    }
}

#[derive(Args)]
pub(crate) struct CacheFlag {
    /// A folder for navigation meshes and packs, which can be emptied at any time [default: tickmesh in the user's cache folder]
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
}

impl CacheFlag {
    fn folder(&self) -> Option<PathBuf> {
        self.cache.clone().or_else(|| Some(etcetera::choose_base_strategy().ok()?.cache_dir().join("tickmesh")))
    }

    /// Chooses those of bare levels. This and every later mesh is cached.
    pub(crate) fn choose_spawns(&self, world: &mut World, rules: &Rules) {
        if let Some(folder) = self.folder() {
            rules.meshes().cache_in(folder);
        }
        rules.choose_spawns(world);
    }
}

pub(crate) fn print_cache_warnings(rules: &Rules) {
    for warning in rules.meshes().take_warnings() {
        say(format_args!("warning: {}", plain(&warning)));
    }
}

/// Loads a world that the game accepts. Its warnings are returned, and printed on standard error.
pub(crate) fn load_world(source: &Path, rules: &Rules) -> anyhow::Result<(World, Vec<String>)> {
    check_world(World::load(source)?, rules)
}

/// The same of a world that has been loaded.
pub(crate) fn check_world(world: World, rules: &Rules) -> anyhow::Result<(World, Vec<String>)> {
    let mut warnings = world.warnings().to_vec();
    warnings.extend(rules.check_world(&world)?.iter().map(ToString::to_string));
    for warning in &warnings {
        say(format_args!("warning: {warning}"));
    }
    Ok((world, warnings))
}

pub(crate) fn duration(text: &str) -> Result<Duration, String> {
    let span = humantime::parse_duration(text).or(Err("give a time with its unit, such as 500ms, 20s or 10m"))?;
    if span.as_secs() < 1 << 32 { Ok(span) } else { Err("give a time under 136 years".into()) }
}

#[derive(Args)]
pub(crate) struct WebFlags {
    /// Where clients reach this gateway's --web, such as through a NAT or a proxy [default: its port at the public host]
    #[arg(long, value_name = "URL")]
    public_web: Option<PublicUrl>,
    /// Where clients download worlds, such as a CDN in front of any gateway's --web [default: --public-web]
    #[arg(long, value_name = "URL")]
    pub(crate) public_packs: Option<PublicUrl>,
    /// Serve --web over TLS, with this PEM certificate chain. It is read again when it changes
    #[arg(long, value_name = "FILE", requires = "web_key")]
    web_cert: Option<PathBuf>,
    /// That certificate's PEM private key
    #[arg(long, value_name = "FILE", requires = "web_cert")]
    web_key: Option<PathBuf>,
    /// The origins of pages that may connect, beside loopback and the gateway's host, with commas between; or *
    #[arg(long, value_name = "URL", value_delimiter = ',')]
    web_origin: Vec<Origin>,
    /// What one address may download from --web in a minute; 0 is no limit, as behind a CDN or a proxy
    #[arg(long, value_name = "MIB", default_value_t = 256)]
    web_mib_per_minute: u32,
}

impl WebFlags {
    /// The first that was given of those which mean nothing without `--web`.
    pub(crate) fn find_dependent(&self) -> Option<&'static str> {
        let given = [self.public_web.is_some(), self.web_cert.is_some(), !self.web_origin.is_empty()];
        ["--public-web", "--web-cert", "--web-origin"]
            .into_iter()
            .zip(given)
            .find_map(|(flag, is_given)| is_given.then_some(flag))
    }

    pub(crate) fn bind(&self, address: SocketAddr) -> anyhow::Result<WebConfig> {
        let certificate = match self.web_cert.clone().zip(self.web_key.clone()) {
            Some((chain, key)) => Certificate::from_files(chain, key)?,
            None => Certificate::self_signed(),
        };
        allow_many_sockets();
        Ok(WebConfig {
            port: WebPort::bind(address)?,
            public_url: self.public_web.clone(),
            certificate: certificate.into(),
            origins: self.web_origin.clone(),
            bytes_per_minute: u64::from(self.web_mib_per_minute) << 20,
        })
    }
}

#[derive(Args)]
#[command(next_help_heading = "Settings")]
pub(crate) struct SettingFlags {
    /// A fixed jitter buffer depth; 0, the default, adapts to each link
    #[arg(long, value_name = "N")]
    pub(crate) buffer_ticks: Option<u16>,
    /// How far back a shot may be tested; 0s turns lag compensation off [default: 1s]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub(crate) max_rewind: Option<Duration>,
    /// The most entities that a client follows at the full rate [default: 128]
    #[arg(long, value_name = "N")]
    pub(crate) crowd_limit: Option<u16>,
    /// The most that a client in a crowd is sent; 0 turns the far tier off [default: 400]
    #[arg(long, value_name = "N")]
    pub(crate) crowd_kbit_s: Option<u16>,
    /// The largest snapshot [default: 1100]
    #[arg(long, value_name = "N")]
    pub(crate) snapshot_bytes: Option<u16>,
    /// How long a silent player stays and can resume [default: 30s]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub(crate) grace: Option<Duration>,
    /// Players in one zone [default: 10000]
    #[arg(long, value_name = "N")]
    pub(crate) zone_capacity: Option<u32>,
    /// Players in the whole world; 0, the default, is no limit
    #[arg(long, value_name = "N")]
    pub(crate) world_capacity: Option<u32>,
    /// An elastic zone also splits above this many players; 0, the default, goes by its tick alone
    #[arg(long, value_name = "N")]
    pub(crate) split_players: Option<u32>,
    /// The most parts of one zone; 1 turns splitting off [default: 16]
    #[arg(long, value_name = "N")]
    pub(crate) max_parts: Option<u16>,
    /// The most memory that one zone's recording takes; 0 turns recording off [default: 24]
    #[arg(long, value_name = "MIB")]
    pub(crate) recording_mib: Option<u16>,
    /// Open instances in the cluster [default: 1000]
    #[arg(long, value_name = "N")]
    pub(crate) max_instances: Option<u32>,
    /// Open instances that one player has opened [default: 8]
    #[arg(long, value_name = "N")]
    pub(crate) instances_per_player: Option<u32>,
}

impl SettingFlags {
    pub(crate) fn settings(&self) -> anyhow::Result<Settings> {
        let mut it = Settings::default();
        it.buffer_ticks = self.buffer_ticks.unwrap_or(it.buffer_ticks);
        it.max_rewind = self.max_rewind.unwrap_or(it.max_rewind);
        it.crowd_limit = self.crowd_limit.unwrap_or(it.crowd_limit);
        it.crowd_kbit_s = self.crowd_kbit_s.unwrap_or(it.crowd_kbit_s);
        it.snapshot_bytes = self.snapshot_bytes.unwrap_or(it.snapshot_bytes);
        it.grace = self.grace.unwrap_or(it.grace);
        it.zone_capacity = self.zone_capacity.unwrap_or(it.zone_capacity);
        it.world_capacity = self.world_capacity.unwrap_or(it.world_capacity);
        it.split_players = self.split_players.unwrap_or(it.split_players);
        it.max_parts = self.max_parts.unwrap_or(it.max_parts);
        it.recording_mib = self.recording_mib.unwrap_or(it.recording_mib);
        it.max_instances = self.max_instances.unwrap_or(it.max_instances);
        it.instances_per_player = self.instances_per_player.unwrap_or(it.instances_per_player);
        it.check().map(|()| it).map_err(anyhow::Error::msg)
    }
}

#[derive(Args)]
#[command(next_help_heading = "Retention")]
pub(crate) struct RetentionFlags {
    /// Forget the ledger's moves and keys after this long, such as 90d [default: never]
    #[arg(long, value_name = "TIME", value_parser = retention)]
    ledger_retention: Option<Duration>,
    /// Forget the audit log's entries after this long [default: never]
    #[arg(long, value_name = "TIME", value_parser = retention)]
    audit_retention: Option<Duration>,
}

/// A zone repeats a transfer for as long as the database is away, and its key must outlast that.
fn retention(text: &str) -> Result<Duration, String> {
    let span = duration(text)?;
    if span >= Duration::from_secs(24 * 3_600) { Ok(span) } else { Err("give a day or more, such as 90d".into()) }
}

impl RetentionFlags {
    pub(crate) fn retention(&self) -> Retention {
        Retention { ledger: self.ledger_retention, audit: self.audit_retention }
    }
}
