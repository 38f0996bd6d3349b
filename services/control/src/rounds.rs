//! Ten times a second: writes the heartbeats, reads the cluster, and carries out the planner's changes.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tickmesh_core::Settings;
use tickmesh_core::cluster::bulletin::Bulletins;
use tickmesh_core::cluster::placement::{Cluster, PLAN_INTERVAL};
use tickmesh_core::cluster::shaping::{Shaper, Situation};
use tickmesh_core::format::directory::{Directory, Report};
use tickmesh_core::format::worlds::Publications;
use tickmesh_service::Clock;
use tickmesh_store::{Key, Store, StoreError, WORLD};
use tickmesh_wire::ServerId;
use tokio::sync::Notify;

use crate::startup::{CLOCK_OFFSET, SECRET, shifted};
use crate::view::{CUT_OVER, View};
use crate::{Control, lock};

/// The names of cluster-wide values. Each setting is a value of its own, so that two updates cannot undo each other.
pub(crate) const MAINTENANCE: &str = "maintenance";
pub(crate) const MAINTENANCE_KICKS: &str = "maintenance_kicks";
pub(crate) const SETTING: &str = "setting.";
/// How often keys, settings, the audit log and the clock are read.
const THOROUGH_INTERVAL: Duration = Duration::from_millis(500);

/// Runs one round at a time.
pub(crate) struct Rounds {
    /// Of the world that the replica was started with.
    fingerprint: u64,
    /// Heartbeats that the next round writes.
    reports: Mutex<BTreeMap<ServerId, Report>>,
    state: tokio::sync::Mutex<State>,
    urgency: Notify,
}

/// What one round leaves for the next.
struct State {
    store: Store,
    shaper: Shaper,
    bulletins: Bulletins,
    revision: u64,
    values: BTreeMap<String, String>,
    publications: Arc<Publications>,
    publications_revision: i64,
    keys: Arc<Vec<Key>>,
    last_audit: Option<i64>,
    thorough_at: Instant,
    failure: Option<String>,
}

/// Each setting that an operator can change, with its name in the API.
pub(crate) fn apply_setting(settings: &mut Settings, name: &str, value: u32) {
    let short = value.try_into().unwrap_or(u16::MAX);
    match name {
        "buffer_ticks" => settings.buffer_ticks = short,
        "max_rewind_ms" => settings.max_rewind = Duration::from_millis(value.into()),
        "crowd_limit" => settings.crowd_limit = short,
        "crowd_kbit_s" => settings.crowd_kbit_s = short,
        "snapshot_bytes" => settings.snapshot_bytes = short,
        "grace_s" => settings.grace = Duration::from_secs(value.into()),
        "zone_capacity" => settings.zone_capacity = value,
        "max_instances" => settings.max_instances = value,
        "instances_per_player" => settings.instances_per_player = value,
        "world_capacity" => settings.world_capacity = value,
        "split_players" => settings.split_players = value,
        "max_parts" => settings.max_parts = short,
        "recording_mib" => settings.recording_mib = short,
        _ => {}
    }
}

impl Rounds {
    pub(crate) fn new(store: Store, fingerprint: u64) -> Self {
        let state = State {
            store,
            shaper: Shaper::default(),
            bulletins: Bulletins::default(),
            revision: 0,
            values: BTreeMap::new(),
            publications: Arc::default(),
            publications_revision: 0,
            keys: Arc::default(),
            last_audit: None,
            thorough_at: Instant::now(),
            failure: None,
        };
        Self { fingerprint, reports: Mutex::default(), state: state.into(), urgency: Notify::new() }
    }

    pub(crate) fn queue_report(&self, report: Report) {
        lock(&self.reports).insert(report.id, report);
    }

    pub(crate) async fn keep_running(&self, control: &Control) {
        loop {
            _ = tokio::join!(tokio::time::timeout(PLAN_INTERVAL, self.urgency.notified()), self.run(control, false));
        }
    }

    /// Has the next round begin without a pause.
    pub(crate) fn hurry(&self) {
        self.urgency.notify_one();
    }

    pub(crate) async fn run(&self, control: &Control, is_thorough: bool) {
        let state = &mut *self.state.lock().await;
        let was_cut_over = control.views.is_cut_over();
        let failure = self.try_run(control, state, is_thorough).await.err().map(|error| error.to_string());
        match (std::mem::replace(&mut state.failure, failure), &state.failure) {
            (None, Some(why)) => tracing::warn!(why, "the database is away; play goes on, and logins are refused"),
            (Some(_), None) => tracing::info!("the database is back"),
            _ => {}
        }
        match (was_cut_over, control.views.is_cut_over()) {
            (false, true) => tracing::warn!("{CUT_OVER}"),
            (true, false) => tracing::info!("this replica has the cluster's world and secret again"),
            _ => {}
        }
    }

    async fn try_run(
        &self,
        control: &Control,
        state: &mut State,
        is_thorough: bool,
    ) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        if is_thorough || Instant::now() >= state.thorough_at {
            state.read_thoroughly(control).await?;
        }
        state.read_publications().await?;
        let running = state.publications.current().map(|version| version.fingerprint.to_string());
        let is_cut_over = state.values.get(WORLD) != running.as_ref()
            || !state.publications.admits(self.fingerprint)
            || !state.values.get(SECRET).is_some_and(|secret| control.secret.accepts(secret));
        control.views.set_cut_over(is_cut_over);
        if is_cut_over {
            // The values may have been read a moment too early.
            state.thorough_at = Instant::now();
            return Ok(());
        }
        let reports: Vec<_> = std::mem::take(&mut *lock(&self.reports)).into_values().collect();
        for holding in reports.iter().flat_map(|report| &report.holdings) {
            state.store.counters().note_generation(holding.epoch.generation);
        }
        if let Err(error) = state.store.cluster().heartbeat(&reports).await {
            // The next round tries them again. One with nothing to write would take the servers to have gone silent.
            let mut waiting = lock(&self.reports);
            for report in reports {
                waiting.entry(report.id).or_insert(report);
            }
            return Err(error.into());
        }
        let mut cluster = state.store.cluster().read().await?;
        let changes = control.planning.plan(&cluster);
        for &change in &changes {
            if state.store.cluster().apply(change).await? {
                control.metrics.count_change(change);
            }
        }
        if let Some((after, redrawing)) = state.publications.advance(control.clock.now(), &cluster) {
            state.store.worlds().replace(state.publications_revision, &after, redrawing.as_ref()).await?;
        }
        let settings = state.settings(control.defaults);
        let has_reshaped = state.reshape(control, &cluster, settings).await?;
        if has_reshaped || !changes.is_empty() {
            cluster = state.store.cluster().read().await?;
        }
        let cluster = state.match_publications(cluster).await?;
        let (maintenance, keys) = (state.values.get(MAINTENANCE).cloned(), state.keys.clone());
        let maintenance_kicks = state.values.contains_key(MAINTENANCE_KICKS);
        let directory = Directory {
            maintenance,
            maintenance_kicks,
            revision: state.revision,
            ..state.publications.directory(&cluster, control.rules.movement(), control.rules.own_needs(), settings)
        };
        state.bulletins.update(directory);
        let view = Arc::new(View::new(cluster, state.bulletins.clone(), state.publications.clone(), keys));
        if let Some(before) = control.views.publish(view.clone()) {
            control.events.tell_changes(&before, &view, &control.world());
        }
        control.metrics.show(&view, &control.world());
        control.orders.forget_departed(&view);
        Ok(())
    }

    /// Ends a lease at once, so that its zones and its tokens need not wait for it to run out.
    pub(crate) async fn end_lease(&self, server: ServerId) {
        let state = self.state.lock().await;
        lock(&self.reports).remove(&server);
        _ = state.store.cluster().leave(Some(server)).await;
    }
}

impl State {
    fn settings(&self, mut settings: Settings) -> Settings {
        for (name, value) in &self.values {
            if let Some(name) = name.strip_prefix(SETTING)
                && let Ok(value) = value.parse()
            {
                apply_setting(&mut settings, name, value);
            }
        }
        settings
    }

    /// Splits and merges what is due. Returns whether there was any.
    async fn reshape(&mut self, control: &Control, cluster: &Cluster, settings: Settings) -> Result<bool, StoreError> {
        let world = control.world();
        let situation = Situation::new(cluster, &world, settings, control.rules.is_elastic());
        let layouts = self.shaper.shape(control.clock.now(), &situation);
        for (zone, layout) in &layouts {
            if self.store.cluster().reshape(*zone, layout).await? && layout.is_changing() {
                control.metrics.count_reshaping();
            }
        }
        Ok(!layouts.is_empty())
    }

    /// Returns whether they have changed.
    async fn read_publications(&mut self) -> Result<bool, StoreError> {
        let Some(stored) = self.store.worlds().read_after(self.publications_revision).await? else { return Ok(false) };
        self.values = self.store.cluster().values().await?;
        self.publications = stored.publications.into();
        self.publications_revision = stored.revision;
        Ok(true)
    }

    /// A directory's zones must be those of its world, so they are read again if that has changed meanwhile.
    async fn match_publications(&mut self, mut cluster: Cluster) -> Result<Cluster, StoreError> {
        while self.read_publications().await? {
            cluster = self.store.cluster().read().await?;
        }
        Ok(cluster)
    }

    async fn read_thoroughly(&mut self, control: &Control) -> Result<(), StoreError> {
        self.store.counters().watch().await?;
        // The revision first, so that it never counts a change that the rest lacks.
        let revision = self.store.cluster().revision().await?;
        let values = self.store.cluster().values().await?;
        let keys = self.store.access().keys().await?;
        self.revision = revision;
        self.values = values;
        self.keys = keys.into();
        let entries = self
            .store
            .access()
            .audit(self.last_audit.unwrap_or(0) + 1..i64::MAX, self.last_audit.map_or(1, |_| 10_000))
            .await?;
        if self.last_audit.is_some() {
            for entry in entries.iter().rev() {
                control.events.tell_audit(entry);
            }
        }
        self.last_audit = entries.first().map(|entry| entry.id).or(self.last_audit).or(Some(0));
        self.follow_database_clock(&control.clock).await?;
        self.thorough_at = Instant::now() + THOROUGH_INTERVAL;
        Ok(())
    }

    /// Replicas agree by following the database's clock. When that jumps, the offset takes the jump, and not the world.
    async fn follow_database_clock(&self, clock: &Clock) -> Result<(), StoreError> {
        let (start, wall) = (Instant::now(), self.store.clock().await?);
        let offset_us = self.values.get(CLOCK_OFFSET).and_then(|offset| offset.parse().ok()).unwrap_or(0);
        let (time, now) = (shifted(wall, offset_us), clock.now());
        if start.elapsed() > Duration::from_millis(50) {
        } else if time.abs_diff(now) < Duration::from_millis(100) {
            clock.follow(time);
        } else {
            let offset_us = now.as_micros() as i64 - wall.as_micros() as i64;
            self.store.cluster().set_values(&[(CLOCK_OFFSET, Some(offset_us.to_string()))]).await?;
        }
        Ok(())
    }
}
