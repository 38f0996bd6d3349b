//! Where a zone's load is, as its parts have reported it.

use tickmesh_world::Rect;

use crate::format::load::{SHARES, Spread};

/// What all of the ground weighs, so that where there is nobody the cuts divide that.
const GROUND: f32 = 1e-4;

/// The share of a crowd that is below a place. `borders` are those of its equal shares.
fn share_below(borders: &[i32; SHARES + 1], at: f32) -> f32 {
    let share = |pair: &[i32]| ((at - pair[0] as f32) / (pair[1] as f32 - pair[0] as f32).max(0.5)).clamp(0.0, 1.0);
    borders.windows(2).map(share).sum::<f32>() / SHARES as f32
}

/// How far most of a crowd reaches along an axis.
pub(super) fn width_m(spread: &Spread, axis: usize) -> f32 {
    spread.0[axis][SHARES - 1] as f32 - spread.0[axis][1] as f32
}

pub(super) struct Crowd {
    rect: Rect,
    /// Each part's, with its weight.
    spreads: Vec<(Spread, f32)>,
}

impl Crowd {
    pub(super) fn new(rect: Rect, spreads: Vec<(Spread, f32)>) -> Self {
        Self { rect, spreads }
    }

    /// Takes each part's x and z to be independent, which the next cut makes good where they are not.
    pub(super) fn weight_in(&self, rect: Rect) -> f32 {
        let within = |Spread(borders): &Spread, axis: usize| {
            share_below(&borders[axis], rect.max[axis]) - share_below(&borders[axis], rect.min[axis])
        };
        let ground = ((rect.max - rect.min) / (self.rect.max - self.rect.min)).element_product() * GROUND;
        ground + self.spreads.iter().map(|(it, weight)| weight * within(it, 0) * within(it, 1)).sum::<f32>()
    }

    /// Where a cut has a share of a rectangle's weight below it.
    pub(super) fn cut(&self, rect: Rect, axis: usize, share: f32) -> f32 {
        let (wanted, mut low, mut high) = (self.weight_in(rect) * share, rect.min[axis], rect.max[axis]);
        for _ in 0..20 {
            let mut below = rect;
            below.max[axis] = low.midpoint(high);
            *(if self.weight_in(below) < wanted { &mut low } else { &mut high }) = below.max[axis];
        }
        low.midpoint(high)
    }
}
