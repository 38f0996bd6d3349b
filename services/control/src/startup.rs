//! Makes the database this world's and this secret's, and finds the world time.

use std::time::Duration;

use tickmesh_core::cluster::publishing::Startup;
use tickmesh_core::format::directory::Role;
use tickmesh_core::format::worlds::Version;
use tickmesh_service::{Clock, Secret, ServiceError};
use tickmesh_store::{StoreError, StoredPublications, WORLD};

use crate::Config;
use crate::orders::probe;

/// The names of the cluster-wide values.
pub(crate) const SECRET: &str = "secret";
pub(crate) const CLOCK_OFFSET: &str = "clock_offset_us";
/// Several heartbeats.
const WATCH: Duration = Duration::from_millis(1_500);

/// Why this replica does not start.
enum Refusal {
    Store(StoreError),
    Words(String),
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

async fn zone_servers(config: &Config) -> Result<Vec<String>, StoreError> {
    let rows = config.store.cluster().read().await?.servers.into_values();
    Ok(rows.filter_map(|row| if let Role::Zone(url) = row.report.role { Some(url) } else { None }).collect())
}

async fn answers(config: &Config, secret: &Secret, url: &str) -> bool {
    probe(&config.transport, secret, url).await.is_ok()
}

/// Whether another replica is renewing leases, or a zone server runs on without one.
async fn has_live_servers(config: &Config) -> Result<bool, StoreError> {
    let before = config.store.cluster().read().await?.servers;
    for url in zone_servers(config).await? {
        if answers(config, &config.secret, &url).await {
            return Ok(true);
        }
    }
    if !before.is_empty() {
        tokio::time::sleep(WATCH).await;
    }
    let after = config.store.cluster().read().await?.servers;
    Ok(after.iter().any(|(id, row)| before.get(id).is_some_and(|was| was.beats < row.beats)))
}

/// Returns the present version.
async fn settle_world(config: &Config, now: Duration) -> Result<Version, Refusal> {
    let Config { store, world, rules, .. } = config;
    let pack = world.pack().map_err(|error| Refusal::Words(error.to_string()))?;
    let own = Version::new(now, world, &pack, rules.movement());
    let mut is_live = None;
    loop {
        let StoredPublications { revision, mut publications } = store.worlds().read().await?;
        let running = store.cluster().values().await?.get(WORLD).and_then(|text| text.parse().ok());
        match publications.startup(&own, running, config.is_alone) {
            Startup::KeepPublished => {
                let current = publications.current().expect("it is kept").clone();
                tracing::info!(version = current.number, "the world that was last published runs in place of --world");
                return Ok(current);
            }
            Startup::Replace => {}
            // Finding out takes time, in which another replica may have cut over.
            Startup::CutOver if is_live.is_none() => {
                is_live = Some(has_live_servers(config).await?);
                continue;
            }
            Startup::CutOver if is_live == Some(true) => {
                return Err(Refusal::Words(
                    "another world is running on this database; give the same --world and use `admin world publish`, \
                     or stop every service to cut over"
                        .into(),
                ));
            }
            Startup::CutOver => {
                if let Some(current) = publications.current().filter(|current| current.is_published) {
                    tracing::warn!(
                        version = current.number,
                        "--world replaces a published world; a rollback restores it"
                    );
                }
                store.cluster().set_zones(&world.zones().map(|(map, area)| (area.id, map)).collect::<Vec<_>>()).await?;
                tracing::info!("the database now holds this world's zones");
            }
        }
        store.worlds().put_pack(&pack).await?;
        publications.start_with(own.clone());
        if store.worlds().replace(revision, &publications, None).await? {
            return Ok(publications.current().expect("it was just set").clone());
        }
    }
}

async fn settle_secret(config: &Config) -> Result<(), Refusal> {
    let (cluster, own) = (config.store.cluster(), config.secret.fingerprint());
    let stored = cluster.values().await?.remove(SECRET);
    if stored.as_ref() == Some(&own) {
        return Ok(());
    } else if let Some(old) = config.secret.second().filter(|second| stored == Some(second.fingerprint())) {
        for url in zone_servers(config).await? {
            if !answers(config, &config.secret, &url).await && answers(config, old, &url).await {
                return Err(Refusal::Words(format!(
                    "the zone server at {url} does not accept this TICKMESH_SECRET yet; first give it to every service as \
                     TICKMESH_SECOND_SECRET"
                )));
            }
        }
    } else if has_live_servers(config).await? && cluster.values().await?.get(SECRET) != Some(&own) {
        return Err(Refusal::Words(
            "the cluster runs with another TICKMESH_SECRET; give the same, or change it in steps with TICKMESH_SECOND_SECRET"
                .into(),
        ));
    }
    Ok(cluster.set_values(&[(SECRET, Some(own))]).await?)
}

/// What a replica learns as it starts.
pub(crate) struct Prepared {
    pub(crate) clock: Clock,
    /// The database's identity.
    pub(crate) database: u64,
    pub(crate) version: Version,
}

async fn try_prepare(config: &Config) -> Result<Prepared, Refusal> {
    let store = &config.store;
    if config.is_alone {
        store.cluster().leave(None).await?;
    }
    let offset_us =
        store.cluster().values().await?.get(CLOCK_OFFSET).and_then(|offset| offset.parse().ok()).unwrap_or(0);
    let clock = Clock::starting_at(shifted(store.clock().await?, offset_us));
    // The secret first, so that a replica of another cluster changes nothing.
    settle_secret(config).await?;
    let version = settle_world(config, clock.now()).await?;
    Ok(Prepared { clock, database: store.cluster().identity(rand::random()).await?, version })
}

pub(crate) async fn prepare(config: &Config) -> Result<Prepared, ServiceError> {
    try_prepare(config).await.map_err(|refusal| match refusal {
        Refusal::Store(error) => ServiceError(error.to_string()),
        Refusal::Words(words) => ServiceError(words),
    })
}

pub(crate) fn shifted(time: Duration, offset_us: i64) -> Duration {
    Duration::from_micros((time.as_micros() as u64).saturating_add_signed(offset_us))
}
