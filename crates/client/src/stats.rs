//! What the client counts.

use std::time::Duration;

/// Totals since the first spawn, and the present state of the link.
#[derive(Debug, Default, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Stats {
    /// Ticks predicted.
    pub ticks: u64,
    /// Comparisons with the server's state.
    pub checks: u64,
    /// Comparisons that failed.
    pub corrections: u64,
    /// Comparisons that differed, and were left alone under [`crate::Config::tolerance_m`].
    pub tolerated_checks: u64,
    /// Snaps, the first spawn aside.
    pub snaps: u64,
    /// Changes of zone.
    pub handoffs: u64,
    /// Changes of connection.
    pub resumes: u64,
    /// Snapshots that were the newest when they came.
    pub snapshots: u64,
    /// Ticks on which the server had no input, by its own report.
    pub starved_ticks: u64,
    /// The server's buffer depth at each snapshot, added up.
    pub buffer_ticks_sum: u64,
    /// The entities in view at each snapshot, added up.
    pub visible_sum: u64,
    /// The moving ones among them that are not far, added up.
    pub moving_sum: u64,
    /// The ticks since each of those was updated, added up.
    pub age_ticks_sum: u64,
    /// The length of the player's path, by the server's positions and without its snaps.
    pub distance_m: f64,
    /// The longest wait for a snapshot, one that is still open included.
    pub max_snapshot_gap: Duration,
    /// UDP payload received.
    pub bytes_down: u64,
    /// UDP payload sent.
    pub bytes_up: u64,
    /// The largest datagram either way, the handshake included.
    pub max_datagram_bytes: usize,
    /// Datagrams that were ignored.
    pub dropped: u64,
    /// The time since the first spawn.
    pub played: Duration,
    /// The present round trip.
    pub round_trip: Duration,
    /// The share of the server's packets that were lost lately.
    pub loss_down: f32,
    /// The share of the client's packets that were lost lately.
    pub loss_up: f32,
    /// The present depth of the server's buffer.
    pub buffer_ticks: u16,
    /// How far behind the newest snapshot others are drawn.
    pub draw_delay: Duration,
    /// Uses of abilities that were predicted, and that the server confirmed.
    pub abilities: u64,
    /// Modifiers, pushes and impulses that the rules gave or ended, once the player has had an ability or a modifier.
    pub surprises: u64,
    /// Ticks between two snapshots that both had the player standing on a platform.
    pub ridden_ticks: u64,
    /// Published worlds that the player went on in.
    pub world_changes: u64,
}
