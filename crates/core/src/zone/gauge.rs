//! Measures a zone's load: the time that it takes, and where its crowd is.

use std::collections::VecDeque;
use std::time::Duration;

use glam::{Vec2, Vec3Swizzles};

use crate::format::load::{Load, SHARES, Spread};
use crate::session::GROUP_SIZE;
use crate::simulation::Simulation;

/// The load is the median of so many windows, so that a stall of the process is none.
const WINDOWS: usize = 9;
/// Fewer are no crowd.
const LEAST_SPREAD: usize = 4;

pub(super) struct Gauge {
    threads: u32,
    window_began_at: Duration,
    own_time: Duration,
    sessions_time: Duration,
    /// Millicores, and thousandths of a tick.
    windows: VecDeque<[u32; 2]>,
}

impl Gauge {
    pub(super) fn new(now: Duration, threads: usize) -> Self {
        let (own_time, sessions_time, windows) = Default::default();
        Self { threads: threads.max(1) as u32, window_began_at: now, own_time, sessions_time, windows }
    }

    pub(super) fn add(&mut self, own_time: Duration, sessions_time: Duration) {
        self.own_time += own_time;
        self.sessions_time += sessions_time;
    }

    /// Ends a window.
    pub(super) fn read(&mut self, now: Duration, simulation: &Simulation) -> Load {
        let span = now.saturating_sub(std::mem::replace(&mut self.window_began_at, now));
        let (own, sessions) = (std::mem::take(&mut self.own_time), std::mem::take(&mut self.sessions_time));
        let permille = |time: Duration| (1e3 * time.div_duration_f32(span)) as u32;
        self.windows.drain(..(self.windows.len() + 1).saturating_sub(WINDOWS));
        let in_use = (simulation.players().len().div_ceil(GROUP_SIZE) as u32).clamp(1, self.threads);
        self.windows.push_back([own + sessions, own + sessions / in_use].map(permille));
        let [millicores, tick_permille] = [0, 1].map(|which| {
            let mut values: Vec<_> = self.windows.iter().map(|window| window[which]).collect();
            values.sort_unstable();
            // Until there are enough, as after a migration, the lower of the middle ones.
            values[(values.len() - 1) / 2]
        });
        Load { millicores, tick_permille, spread: spread(simulation) }
    }
}

/// Of the players, or where there are hardly any, of all that is awake.
fn spread(simulation: &Simulation) -> Option<Spread> {
    if !simulation.rules().is_elastic() || simulation.site().is_instance() {
        return None;
    }
    let has_players = simulation.players().len() >= LEAST_SPREAD;
    let crowd = simulation.scene().iter_own().filter(|entity| entity.id.is_character() || !has_players);
    let places: Vec<Vec2> = crowd.map(|entity| entity.position().xz()).collect();
    let borders = |axis: usize| {
        let mut values: Vec<_> = places.iter().map(|place| place[axis].round() as i32).collect();
        values.sort_unstable();
        std::array::from_fn(|share| values[(share * (values.len() - 1) + SHARES / 2) / SHARES])
    };
    (places.len() >= LEAST_SPREAD).then(|| Spread([0, 1].map(borders)))
}
