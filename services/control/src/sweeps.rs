//! Removes from the database what is no longer needed. Replicas may do so at the same time.

use std::time::Duration;

use tickmesh_core::format::actor::to_micros;
use tickmesh_service::Clock;
use tickmesh_store::{Store, StoreError};
use tickmesh_wire::TickRate;

/// How long a despawned entity's row stays to refuse a late save.
const TOMBSTONE_LIFETIME: Duration = Duration::from_secs(24 * 3_600);
/// Between the end of one sweep and the start of the next.
const INTERVAL: Duration = Duration::from_secs(3_600);
const RETRY: Duration = Duration::from_secs(60);
const STRAY_INTERVAL: Duration = Duration::from_secs(10);
/// How long a pack that no version has waits to be published.
const UPLOAD_LIFETIME: Duration = Duration::from_secs(3_600);

/// How long records are kept. `None` is for ever.
#[derive(Debug, Default, Clone, Copy)]
pub struct Retention {
    /// The ledger's moves and keys.
    pub ledger: Option<Duration>,
    /// The audit log.
    pub audit: Option<Duration>,
}

/// Removes old records once an hour, and looks for stray entities after a publish.
pub(crate) struct Sweeper {
    store: Store,
    rate: TickRate,
    clock: Clock,
    retention: Retention,
}

impl Sweeper {
    pub(crate) fn new(store: Store, rate: TickRate, clock: Clock, retention: Retention) -> Self {
        Self { store, rate, clock, retention }
    }

    pub(crate) async fn keep_sweeping(&self) {
        tokio::join!(self.keep_forgetting(), self.keep_rehoming());
    }

    /// Control's rounds already say when the database is away.
    async fn keep_rehoming(&self) {
        loop {
            tokio::time::sleep(STRAY_INTERVAL).await;
            if let (Ok(stored), Ok(cluster)) = (self.store.worlds().read().await, self.store.cluster().read().await)
                && stored.publications.may_leave_strays(self.clock.now(), &cluster)
            {
                _ = self.store.worlds().rehome_strays().await;
            }
        }
    }

    async fn keep_forgetting(&self) {
        loop {
            let swept = self.sweep().await.inspect_err(|error| tracing::warn!(%error, "old records were not removed"));
            tokio::time::sleep(if swept.is_ok() { INTERVAL } else { RETRY }).await;
        }
    }

    async fn sweep(&self) -> Result<(), StoreError> {
        self.store
            .retention()
            .forget_despawned(self.rate.tick_at(self.clock.now().saturating_sub(TOMBSTONE_LIFETIME)))
            .await?;
        self.store.retention().forget_shared(to_micros(self.clock.now().saturating_sub(TOMBSTONE_LIFETIME))).await?;
        let packs = self.store.worlds().read().await?.publications.packs();
        self.store.worlds().forget_packs(&packs, UPLOAD_LIFETIME).await?;
        if let Some(age) = self.retention.audit {
            self.store.retention().forget_audit(age).await?;
        }
        if let Some(age) = self.retention.ledger {
            let keys = self.store.retention().forget_transfers(age).await?;
            tracing::info!(keys, "the ledger's old keys and moves are removed");
        }
        Ok(())
    }
}
