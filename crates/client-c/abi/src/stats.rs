//! What the client counts.

use tickmesh_client::Stats;

use crate::client::with_session;
use crate::memory::{Growable, write_struct};
use crate::{TickmeshClient, TickmeshStatus};

/// Totals since the first spawn, and the present state of the link.
#[repr(C)]
#[derive(Debug, Default, Clone, Copy)]
pub struct TickmeshStats {
    /// Ticks predicted.
    pub ticks: u64,
    /// Comparisons with the server's state.
    pub checks: u64,
    /// Comparisons that failed.
    pub corrections: u64,
    /// Snaps, the first spawn aside.
    pub snaps: u64,
    /// Changes of zone.
    pub handoffs: u64,
    /// Changes of connection.
    pub resumes: u64,
    /// Snapshots that were the newest when they came.
    pub snapshots: u64,
    /// Ticks on which the server had no input.
    pub starved_ticks: u64,
    /// UDP payload received.
    pub bytes_down: u64,
    /// UDP payload sent.
    pub bytes_up: u64,
    /// Datagrams that were ignored.
    pub dropped: u64,
    /// The time since the first spawn.
    pub played_s: f64,
    /// The length of the player's path, by the server's positions and without its snaps.
    pub distance_m: f64,
    /// The present round trip.
    pub round_trip_s: f32,
    /// How far behind the newest snapshot others are drawn.
    pub draw_delay_s: f32,
    /// The longest wait for a snapshot.
    pub max_snapshot_gap_s: f32,
    /// The share of the server's packets that were lost lately, from 0 to 1.
    pub loss_down: f32,
    /// The share of the client's packets that were lost lately, from 0 to 1.
    pub loss_up: f32,
    /// The present depth of the server's buffer of inputs.
    pub buffer_ticks: u32,
    /// Uses of abilities that were predicted, and that the server confirmed.
    pub abilities: u64,
    /// Modifiers, pushes and impulses that the rules gave or ended, once the player has had an ability or a modifier.
    pub surprises: u64,
    /// Ticks on which the server had the player standing on a platform.
    pub ridden_ticks: u64,
    /// Published worlds that the player went on in.
    pub world_changes: u64,
}

unsafe impl Growable for TickmeshStats {
    const FIRST_BYTES: usize = 128;
}

impl From<Stats> for TickmeshStats {
    fn from(stats: Stats) -> Self {
        Self {
            ticks: stats.ticks,
            checks: stats.checks,
            corrections: stats.corrections,
            snaps: stats.snaps,
            handoffs: stats.handoffs,
            resumes: stats.resumes,
            snapshots: stats.snapshots,
            starved_ticks: stats.starved_ticks,
            bytes_down: stats.bytes_down,
            bytes_up: stats.bytes_up,
            dropped: stats.dropped,
            played_s: stats.played.as_secs_f64(),
            distance_m: stats.distance_m,
            round_trip_s: stats.round_trip.as_secs_f32(),
            draw_delay_s: stats.draw_delay.as_secs_f32(),
            max_snapshot_gap_s: stats.max_snapshot_gap.as_secs_f32(),
            loss_down: stats.loss_down,
            loss_up: stats.loss_up,
            buffer_ticks: stats.buffer_ticks.into(),
            abilities: stats.abilities,
            surprises: stats.surprises,
            ridden_ticks: stats.ridden_ticks,
            world_changes: stats.world_changes,
        }
    }
}

/// Gets the statistics, in any state. They stop changing when the session ends.
///
/// Any thread. Keeps no pointer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickmesh_client_stats(
    client: Option<&TickmeshClient>,
    stats: *mut TickmeshStats,
    stats_size: usize,
) -> TickmeshStatus {
    with_session(client, |session| unsafe {
        write_struct(stats, stats_size, "stats", || Ok(session.client().stats().into()))
    })
}
