//! Control's metrics.

use std::sync::Mutex;

use prometheus::{IntCounter, IntCounterVec, IntGauge, IntGaugeVec};
use tickmesh_core::cluster::placement::Change;
use tickmesh_core::format::layout::Layout;
use tickmesh_service::Metrics;
use tickmesh_wire::ZoneId;
use tickmesh_world::World;
use tonic::Status;

use crate::view::View;

/// gRPC's status codes, by number.
const CODES: &str = "ok cancelled unknown invalid_argument deadline_exceeded not_found already_exists permission_denied \
    resource_exhausted failed_precondition aborted out_of_range unimplemented internal unavailable data_loss unauthenticated";
const STATES: [&str; 3] = ["running", "moving", "waiting"];

pub(crate) struct ControlMetrics {
    pub(crate) database_up: IntGauge,
    pub(crate) tokens: IntCounter,
    pub(crate) login_queue: IntGauge,
    pub(crate) refused_servers: IntCounter,
    servers: IntGaugeVec,
    zones: IntGaugeVec,
    instances: IntGauge,
    parts: IntGauge,
    part_players: IntGaugeVec,
    shown_parts: Mutex<Vec<ZoneId>>,
    players: IntGauge,
    maintenance: IntGauge,
    world_version: IntGauge,
    publishing: IntGauge,
    downloading: IntGauge,
    changes: IntCounterVec,
    requests: IntCounterVec,
}

impl ControlMetrics {
    pub(crate) fn new(metrics: &Metrics) -> Self {
        let changes = ["expire", "restart", "confirm", "aim", "reshape"];
        Self {
            database_up: metrics.gauge("control_database_up", "Whether this replica can reach the database."),
            tokens: metrics.counter("control_tokens_total", "Connect tokens issued."),
            login_queue: metrics.gauge("control_login_queue", "Characters that wait for a slot."),
            refused_servers: metrics
                .counter("control_refused_servers_total", "Heartbeats of servers that may not join."),
            servers: metrics.gauges("control_servers", "Servers with a lease.", "kind", ["gateway", "zone"]),
            zones: metrics.gauges("control_zones", "Zones and open instances.", "state", STATES),
            instances: metrics.gauge("control_instances", "Open instances."),
            parts: metrics.gauge("control_parts", "Parts of the zones that are split."),
            part_players: metrics.gauges("control_part_players", "Players in each of those.", "part", [""; 0]),
            shown_parts: Mutex::default(),
            players: metrics.gauge("control_players", "Players in the world."),
            maintenance: metrics.gauge("control_maintenance", "Whether logins are refused for maintenance."),
            world_version: metrics.gauge("control_world_version", "The number of the present version of the world."),
            publishing: metrics
                .gauge("control_world_publishing", "Whether some server has yet to run the newest world."),
            downloading: metrics.gauge("control_players_downloading", "Players whose clients lack the newest world."),
            changes: metrics.counters(
                "control_changes_total",
                "Changes to placement that this replica made.",
                "kind",
                changes,
            ),
            requests: metrics.counters("control_requests_total", "Admin and account calls.", "code", CODES.split(' ')),
        }
    }

    pub(crate) fn count_change(&self, change: Change) {
        let kind = match change {
            Change::Expire { .. } => "expire",
            Change::Restart { .. } => "restart",
            Change::Confirm { .. } => "confirm",
            Change::Aim { .. } => "aim",
        };
        self.changes.with_label_values(&[kind]).inc();
    }

    pub(crate) fn count_reshaping(&self) {
        self.changes.with_label_values(&["reshape"]).inc();
    }

    fn show_parts(&self, view: &View, world: &World) {
        let parts: Vec<_> = view.directory.layouts.values().flat_map(Layout::parts).collect();
        if std::mem::replace(&mut *self.shown_parts.lock().expect("no holder panics"), parts.clone()) != parts {
            self.part_players.reset();
        }
        self.parts.set(parts.len() as i64);
        for part in parts {
            let name = view.directory.zone_name(world, part);
            self.part_players.with_label_values(&[name]).set(view.cluster.players(part).into());
        }
    }

    pub(crate) fn count_request<T>(&self, outcome: &Result<T, Status>) {
        let code = outcome.as_ref().err().map_or(0, |status| status.code() as usize);
        self.requests.with_label_values(&[CODES.split(' ').nth(code).unwrap_or("unknown")]).inc();
    }

    pub(crate) fn show(&self, view: &View, world: &World) {
        let (cluster, zone_servers, mut states) = (&view.cluster, view.directory.servers.len(), [0; 3]);
        for (&zone, placement) in &cluster.zones {
            states[if placement.target.is_some() { 1 } else { 2 * usize::from(!cluster.is_running(zone)) }] += 1;
        }
        for (state, count) in STATES.iter().zip(states) {
            self.zones.with_label_values(&[state]).set(count);
        }
        self.servers.with_label_values(&["zone"]).set(zone_servers as i64);
        self.servers.with_label_values(&["gateway"]).set((cluster.servers.len() - zone_servers) as i64);
        let is_instanced = |map: u16| world.maps.get(usize::from(map)).is_some_and(|map| map.instanced);
        self.instances.set(cluster.zones.values().filter(|placement| is_instanced(placement.map)).count() as i64);
        self.world_version.set(view.publications.current().map_or(0, |version| version.number.into()));
        self.publishing.set(view.directory.is_publishing().into());
        self.downloading.set(cluster.followers().map(|zone| i64::from(zone.downloading)).sum());
        self.players.set(cluster.zones.keys().map(|&zone| i64::from(cluster.players(zone))).sum());
        self.show_parts(view, world);
        self.maintenance.set(view.directory.maintenance.is_some().into());
    }
}
