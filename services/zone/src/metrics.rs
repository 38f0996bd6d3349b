//! The zone server's metrics. None is labelled by player or by instance.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use prometheus::{Counter, Gauge, Histogram, HistogramOpts, IntCounterVec, IntGauge, IntGaugeVec};
use strum::{EnumMessage, IntoEnumIterator};
use tickmesh_core::format::directory::Report;
use tickmesh_core::session::Relief;
use tickmesh_core::tally::{Count, Tally};
use tickmesh_core::zone::Census;
use tickmesh_service::{Metrics, count_by};
use tickmesh_wire::DropReason;
use tickmesh_wire::snapshot::SnapCause;
use tickmesh_world::World;

const PHASES: [&str; 5] = ["collect", "simulate", "replicate", "finish", "total"];
const PASS_BUCKETS: [f64; 16] =
    [0.0001, 0.00025, 0.0005, 0.001, 0.002, 0.004, 0.006, 0.008, 0.012, 0.016, 0.02, 0.025, 0.033, 0.05, 0.1, 0.5];
const ROUND_TRIP_BUCKETS: [f64; 13] = [0.005, 0.01, 0.02, 0.04, 0.06, 0.08, 0.1, 0.15, 0.2, 0.25, 0.35, 0.5, 1.0];
const BUFFER_BUCKETS: [f64; 12] = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0, 10.0, 12.0, 16.0, 32.0];

pub(crate) struct ZoneMetrics {
    /// Each count, its counter, and what turns it into the counter's unit.
    counts: Vec<(Count, Counter, f64)>,
    snaps: IntCounterVec,
    dropped: IntCounterVec,
    phases: [Histogram; 5],
    round_trip: Histogram,
    buffer: Histogram,
    by_zone: [IntGaugeVec; 5],
    queues: IntGaugeVec,
    overloaded: IntGaugeVec,
    hosted: IntGauge,
    busy: Gauge,
    game_counts: IntCounterVec,
    game_values: IntGaugeVec,
}

/// What one zone adds to one gauge, and takes back when it stops.
struct Part {
    gauge: IntGauge,
    added: i64,
}

impl Part {
    fn new(gauge: IntGauge) -> Self {
        Self { gauge, added: 0 }
    }

    fn set(&mut self, value: i64) {
        self.gauge.add(value.wrapping_sub(std::mem::replace(&mut self.added, value)));
    }
}

impl Drop for Part {
    fn drop(&mut self) {
        self.set(0);
    }
}

/// One zone's parts of the gauges.
pub(crate) struct Share {
    own: Vec<Part>,
    game: BTreeMap<&'static str, Part>,
}

/// Times a pass, which is over once the zone and all the groups that write its snapshots have let go of this.
pub(crate) struct PassTimer {
    metrics: Arc<ZoneMetrics>,
    began_at: Instant,
    collected_at: Instant,
    simulated_at: Instant,
    replicated_at: Mutex<Instant>,
    finished_at: OnceLock<Instant>,
}

impl PassTimer {
    /// For a pass that has just been simulated.
    pub(crate) fn start(metrics: Arc<ZoneMetrics>, began_at: Instant, collected_at: Instant) -> Arc<Self> {
        let simulated_at = Instant::now();
        let replicated_at = Mutex::new(simulated_at);
        Arc::new(Self { metrics, began_at, collected_at, simulated_at, replicated_at, finished_at: OnceLock::new() })
    }

    pub(crate) fn note_replicated(&self) {
        *self.replicated_at.lock().expect("no holder panics") = Instant::now();
    }

    pub(crate) fn note_finished(&self) {
        self.finished_at.get_or_init(Instant::now);
    }
}

impl Drop for PassTimer {
    fn drop(&mut self) {
        let replicated_at = *self.replicated_at.get_mut().expect("no holder panics");
        let finished_at = *self.finished_at.get_or_init(Instant::now);
        let spans = [
            self.collected_at - self.began_at,
            self.simulated_at - self.collected_at,
            replicated_at - self.simulated_at,
            finished_at - self.simulated_at,
            replicated_at.max(finished_at) - self.began_at,
        ];
        for (phase, span) in self.metrics.phases.iter().zip(spans) {
            phase.observe(span.as_secs_f64());
        }
    }
}

impl ZoneMetrics {
    pub(crate) fn new(metrics: &Metrics, world: &World) -> Self {
        let counter = |count: Count| {
            let (name, scale) =
                if count == Count::CorrectionMillimeters { ("correction_meters", 1e-3) } else { (count.into(), 1.0) };
            let options = metrics.options(&format!("zone_{name}_total"), count.get_documentation().unwrap_or_default());
            (count, metrics.add(Counter::with_opts(options)), scale)
        };
        let histogram = |name, help, buckets: &[f64]| {
            metrics.add(Histogram::with_opts(HistogramOpts::from(metrics.options(name, help)).buckets(buckets.into())))
        };
        let instanced = world.maps.iter().filter(|map| map.instanced).map(|map| &map.name);
        let labels: Vec<_> = world.zones().map(|(_, area)| &area.name).chain(instanced).collect();
        let passes = metrics.histograms(
            "zone_pass_seconds",
            "How long each part of a pass took.",
            ("phase", &PHASES),
            &PASS_BUCKETS,
        );
        metrics
            .add(Gauge::with_opts(metrics.options("zone_tick_interval_seconds", "The length of a tick.")))
            .set(world.rate.seconds());
        Self {
            counts: Count::iter().map(counter).collect(),
            snaps: metrics.counters_by::<SnapCause>("zone_snaps_total", "Snaps raised.", "cause"),
            dropped: metrics.counters_by::<DropReason>(
                "zone_dropped_total",
                "Packets and messages that were ignored.",
                "reason",
            ),
            phases: PHASES.map(|phase| passes.with_label_values(&[phase])),
            round_trip: histogram(
                "zone_round_trip_seconds",
                "Each player's round trip, once a second.",
                &ROUND_TRIP_BUCKETS,
            ),
            buffer: histogram(
                "zone_buffer_ticks",
                "Each player's jitter buffer depth, once a second.",
                &BUFFER_BUCKETS,
            ),
            by_zone: [
                metrics.gauges("zone_players", "Players in the world.", "zone", &labels),
                metrics.gauges("zone_entities", "Entities that zones own, players included.", "zone", &labels),
                metrics.gauges(
                    "zone_sleeping_entities",
                    "Those of them that sleep, or wait to respawn.",
                    "zone",
                    &labels,
                ),
                metrics.gauges("zone_ghosts", "Copies of neighbours' entities.", "zone", &labels),
                metrics.gauges(
                    "zone_unloadable_entities",
                    "Saved entities that this build cannot load.",
                    "zone",
                    &labels,
                ),
            ],
            queues: metrics.gauges("zone_queue_depth", "What waits in the zones' queues.", "queue", Census::QUEUES),
            overloaded: metrics.gauges(
                "zone_overloaded",
                "Zones that have given this up in order to hold their tick.",
                "step",
                Relief::STEPS.map(<&str>::from),
            ),
            hosted: metrics.gauge("zone_hosted", "Zones and instances that run here."),
            busy: metrics.add(Gauge::with_opts(
                metrics.options("zone_busy_ratio", "The share of its threads' time that this server's zones take."),
            )),
            game_counts: metrics.counters("game_counts_total", "What the game's rules have counted.", "name", [""; 0]),
            game_values: metrics.gauges("game_values", "The game's gauges, added up over the zones.", "name", [""; 0]),
        }
    }

    pub(crate) fn show_busy(&self, report: &Report) {
        self.busy.set(report.busy_ratio());
    }

    pub(crate) fn count_drop(&self, reason: DropReason) {
        self.dropped.with_label_values(&[<&str>::from(reason)]).inc();
    }

    pub(crate) fn count(&self, tally: &Tally) {
        for (count, counter, scale) in self.counts.iter().filter(|(count, ..)| tally.get(*count) > 0) {
            counter.inc_by(tally.get(*count) as f64 * scale);
        }
        count_by(&self.snaps, &tally.snaps);
        count_by(&self.dropped, &tally.dropped);
        count_by(&self.game_counts, &tally.game);
    }

    pub(crate) fn share(&self, label: &str) -> Share {
        let by_zone = self.by_zone.iter().map(|gauges| gauges.with_label_values(&[label]));
        let queues = Census::QUEUES.map(|queue| self.queues.with_label_values(&[queue]));
        let steps = Relief::STEPS.map(|step| self.overloaded.with_label_values(&[<&str>::from(step)]));
        let gauges = [self.hosted.clone()].into_iter().chain(by_zone).chain(queues).chain(steps);
        Share { own: gauges.map(Part::new).collect(), game: BTreeMap::new() }
    }

    pub(crate) fn take_census(&self, share: &mut Share, census: Census) {
        let values = [1, census.links.len(), census.entities, census.sleepers, census.ghosts, census.unloadable];
        let steps = Relief::STEPS.map(|step| usize::from(census.relief >= step));
        for (part, value) in share.own.iter_mut().zip(values.into_iter().chain(census.queues).chain(steps)) {
            part.set(value as i64);
        }
        for (name, value) in census.gauges {
            share.game.entry(name).or_insert_with(|| Part::new(self.game_values.with_label_values(&[name]))).set(value);
        }
        for (round_trip, buffer_ticks) in census.links {
            self.round_trip.observe(round_trip.as_secs_f64());
            self.buffer.observe(buffer_ticks.into());
        }
    }
}
