//! Compares what a few bots draw of other players with where the zones really had them.

use std::collections::{BTreeMap, VecDeque};

use rustc_hash::FxHashMap;
use serde::Serialize;
use tickmesh_client::Vec3;
use tickmesh_core::zone::{Owned, Zone};
use tickmesh_wire::{EntityId, Tick};

use crate::ages::p99;
use crate::bot::Bot;

const OBSERVERS: usize = 4;
/// Four seconds at the highest tick rate, which is more than anything is drawn late.
const HISTORY_TICKS: usize = 512;
/// A step in one frame that is this far from the true one is seen as a jump.
const JUMP_M: f32 = 0.3;
/// A longer step in one tick is a teleport, and has no path.
const TELEPORT_M: f32 = 5.0;
/// One who was this near and is gone in the next frame has vanished, and not walked out of sight.
const NEAR_M: f32 = 25.0;
/// Errors are counted by the millimetre, up to this many.
const BUCKETS: u64 = 10_000;

/// How well other players were drawn.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Sighting {
    /// How many times a player was drawn in a frame.
    pub drawn_samples: u64,
    /// How far from where it truly was at the tick that it was drawn at, on average.
    pub mean_drawn_error_m: f64,
    /// The same at the 99th percentile.
    pub p99_drawn_error_m: f64,
    /// How far the newest update of a player ever was from the truth at its tick.
    pub max_update_error_m: f64,
    /// Samples in which a player who moved was drawn standing.
    pub drawn_freezes: u64,
    /// Samples in which one was drawn 30 cm or more off its true step.
    pub drawn_jumps: u64,
    /// Times that a player within 25 m was gone in the next frame, or was there twice.
    pub drawn_vanishings: u64,
    /// How far behind the newest snapshot others were drawn.
    pub mean_draw_delay_ms: f64,
}

#[derive(Default)]
pub(super) struct Witness {
    paths: FxHashMap<EntityId, VecDeque<(Tick, Vec3)>>,
    /// For each observer, the drawn and true place of each player in its last frame.
    last: [FxHashMap<EntityId, (Vec3, Option<Vec3>)>; OBSERVERS],
    errors_mm: BTreeMap<u64, u64>,
    sums: Sighting,
}

impl Witness {
    pub(super) fn record(&mut self, tick: Tick, zone: &Zone) {
        for Owned { id, position, .. } in zone.owned().filter(|it| it.id.is_character()) {
            let path = self.paths.entry(id).or_default();
            if path.back().is_none_or(|(last, _)| *last < tick) {
                path.push_back((tick, position));
                path.drain(..path.len().saturating_sub(HISTORY_TICKS));
            }
        }
    }

    fn truth(&self, id: EntityId, tick: f64) -> Option<Vec3> {
        let path = self.paths.get(&id)?;
        let after = path.len() - path.iter().rev().take_while(|(at, _)| at.0 as f64 > tick).count();
        let (&(from, start), &(to, end)) = (path.get(after.checked_sub(1)?)?, path.get(after)?);
        (start.distance(end) < TELEPORT_M)
            .then(|| start.lerp(end, ((tick - from.0 as f64) / (to - from) as f64) as f32))
    }

    pub(super) fn look(&mut self, index: usize, bot: &Bot) {
        let Some(client) = bot.client().filter(|_| index < OBSERVERS && bot.is_observer()) else { return };
        let (Some(tick), Some(own), Some(surroundings)) = (client.drawn_tick(), client.pose(), client.surroundings())
        else {
            return;
        };
        let (mut last, delay) = (std::mem::take(&mut self.last[index]), client.stats().draw_delay);
        self.last[index].reserve(last.len());
        for entity in client.figures().filter(|entity| entity.id.is_character()) {
            let (drawn, truth) = (entity.pose.position, self.truth(entity.id, entity.drawn_tick));
            let before = last.remove(&entity.id);
            self.sums.drawn_vanishings += u64::from(self.last[index].insert(entity.id, (drawn, truth)).is_some());
            let path = self.paths.get(&entity.id).into_iter().flat_map(|path| path.iter().rev().take(32));
            if let Some((_, position)) = path.into_iter().find(|(at, _)| at.0 == entity.newest_tick) {
                self.sums.max_update_error_m =
                    self.sums.max_update_error_m.max(position.distance(entity.newest_position).into());
            }
            let (Some(truth), Some((was_drawn, Some(was_true)))) = (truth, before) else { continue };
            let (step, true_step) = (drawn - was_drawn, truth - was_true);
            self.sums.drawn_samples += 1;
            self.sums.mean_drawn_error_m += f64::from(drawn.distance(truth));
            self.sums.mean_draw_delay_ms +=
                (delay.as_secs_f64() + (tick - entity.drawn_tick) * surroundings.rate.seconds()) * 1e3;
            *self.errors_mm.entry(((drawn.distance(truth) * 1e3).ceil() as u64).min(BUCKETS)).or_default() += 1;
            self.sums.drawn_freezes += u64::from(true_step.length() > 0.03 && step.length() < 0.1 * true_step.length());
            self.sums.drawn_jumps += u64::from(step.distance(true_step) >= JUMP_M && true_step.length() < TELEPORT_M);
        }
        self.sums.drawn_vanishings += last.values().filter(|(at, _)| at.distance(own.position) < NEAR_M).count() as u64;
    }

    pub(super) fn sighting(&self) -> Sighting {
        let samples = self.sums.drawn_samples.max(1);
        Sighting {
            mean_drawn_error_m: self.sums.mean_drawn_error_m / samples as f64,
            mean_draw_delay_ms: self.sums.mean_draw_delay_ms / samples as f64,
            p99_drawn_error_m: p99(&self.errors_mm) as f64 / 1e3,
            ..self.sums
        }
    }
}
