//! What the client does once a second: it measures loss, and tells the zone of its corrections.

use std::time::Duration;

use tickmesh_wire::LinkStats;
use tickmesh_wire::message::ToServer;

use crate::{Correction, Stats};

const INTERVAL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Reporter {
    due_at: Duration,
    /// As they were at the last report.
    link: LinkStats,
    corrections: u16,
    corrected_m: f64,
}

impl Reporter {
    pub(crate) fn note_new_stream(&mut self) {
        self.link = LinkStats::default();
    }

    pub(crate) fn note_correction(&mut self, correction: &Correction) {
        self.corrections = self.corrections.saturating_add(1);
        self.corrected_m += correction.distance_m();
    }

    /// When it is due, brings the losses in `stats` up to date, and returns what there is to tell.
    pub(crate) fn poll(
        &mut self,
        now: Duration,
        heard_at: Duration,
        link: LinkStats,
        stats: &mut Stats,
    ) -> Option<ToServer> {
        if now < self.due_at {
            return None;
        }
        let last = std::mem::replace(self, Self { due_at: now + INTERVAL, link, ..Self::default() });
        let recent = link.since(&last.link);
        // A second in which nothing got through has no gaps to count.
        let silent = f32::from(now >= heard_at + INTERVAL);
        let share = |lost: u64, fine: u64| if fine == 0 { silent } else { lost as f32 / (lost + fine) as f32 };
        stats.loss_down = (stats.loss_down + share(recent.missed, recent.received)) / 2.0;
        stats.loss_up = (stats.loss_up + share(recent.lost, recent.delivered)) / 2.0;
        let total_mm = (last.corrected_m * 1_000.0) as u32;
        (last.corrections > 0).then_some(ToServer::Corrections { count: last.corrections, total_mm })
    }
}
