//! How fresh an observer's news of the others is.

use std::collections::BTreeMap;

use tickmesh_client::{Client, Tier, Vec3};

/// Those whose mean age is reported.
const NEAREST: usize = 32;
/// A look reads every entity in view, so only one frame in so many has one. It shares no factor with a tier's period.
const FRAMES_PER_LOOK: u64 = 13;

#[derive(Debug, Default, Clone)]
pub(crate) struct Ages {
    frames: u64,
    near_samples: u64,
    near_ticks_sum: u64,
    /// How many of all in view were so many milliseconds old.
    all_ms: BTreeMap<u64, u64>,
}

impl Ages {
    /// An entity that is known exactly and is at rest has no age, since it is sent nothing.
    pub(crate) fn note_frame(&mut self, client: &Client) {
        self.frames += 1;
        let (Some(tick), Some(own), Some(surroundings), true) = (
            client.snapshot_tick(),
            client.confirmed(),
            client.surroundings(),
            self.frames.is_multiple_of(FRAMES_PER_LOOK),
        ) else {
            return;
        };
        let (own, mut all) = (own.position_m().as_vec3(), Vec::new());
        for figure in client.figures() {
            let has_moved = figure.drawn_tick < figure.newest_tick as f64 || figure.pose.velocity != Vec3::ZERO;
            let age_ticks =
                if figure.tier == Tier::Far || has_moved { tick.saturating_sub(figure.newest_tick) } else { 0 };
            *self.all_ms.entry(age_ticks * 1_000 / u64::from(surroundings.rate.hz())).or_default() += 1;
            all.push((figure.newest_position.distance(own), age_ticks));
        }
        if all.len() > NEAREST {
            all.select_nth_unstable_by(NEAREST, |a, b| a.0.total_cmp(&b.0));
            all.truncate(NEAREST);
        }
        self.near_samples += all.len() as u64;
        self.near_ticks_sum += all.iter().map(|(_, age_ticks)| age_ticks).sum::<u64>();
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.near_samples += other.near_samples;
        self.near_ticks_sum += other.near_ticks_sum;
        for (age_ms, count) in &other.all_ms {
            *self.all_ms.entry(*age_ms).or_default() += count;
        }
    }

    pub(crate) fn mean_near_ticks(&self) -> f64 {
        self.near_ticks_sum as f64 / self.near_samples.max(1) as f64
    }

    pub(crate) fn p99_ms(&self) -> u64 {
        p99(&self.all_ms)
    }
}

/// The value that 99% of some counted samples do not exceed.
pub(crate) fn p99(counts: &BTreeMap<u64, u64>) -> u64 {
    let (samples, mut below) = (counts.values().sum::<u64>(), 0);
    let found = counts.iter().find(|&(_, count)| {
        below += count;
        below * 100 >= samples * 99
    });
    found.map_or(0, |(value, _)| *value)
}
