//! The ground about the players who have a far tier. Pages hold only what is on it.

use std::time::Duration;

use glam::{IVec2, Vec2, Vec3, Vec3Swizzles};
use rustc_hash::{FxHashMap, FxHashSet};

/// The ground about a player stays for one to two of these after it has gone.
const MEMORY: Duration = Duration::from_secs(2);
/// The reach is this many cells.
const REACH: i32 = 3;

#[derive(Default)]
pub(crate) struct Region {
    reach_m: f32,
    /// The cells in which players have been, lately and before that.
    viewers: [FxHashSet<IVec2>; 2],
    forget_at: Duration,
    /// True for the cells within reach of those, and false for a rim of one cell.
    cells: FxHashMap<IVec2, bool>,
}

impl Region {
    /// Adds the ground within `reach_m` of each viewer, and forgets what none has been near for a while.
    pub(crate) fn update(&mut self, now: Duration, viewers: impl IntoIterator<Item = Vec2>, reach_m: f32) {
        if reach_m != self.reach_m {
            let scale = self.reach_m / reach_m;
            let convert = |cell: &IVec2| ((cell.as_vec2() + 0.5) * scale).floor().as_ivec2();
            self.viewers = self.viewers.each_ref().map(|cells| cells.iter().map(convert).collect());
            self.reach_m = reach_m;
            self.cover_again();
        }
        if now >= self.forget_at {
            self.forget_at = now + MEMORY;
            self.viewers = [FxHashSet::default(), std::mem::take(&mut self.viewers[0])];
            self.cover_again();
        }
        for viewer in viewers {
            let cell = self.cell(viewer);
            if self.viewers[0].insert(cell) && !self.viewers[1].contains(&cell) {
                cover(&mut self.cells, cell);
            }
        }
    }

    fn cover_again(&mut self) {
        self.cells.clear();
        for &cell in self.viewers.iter().flatten() {
            cover(&mut self.cells, cell);
        }
    }

    fn cell(&self, place: Vec2) -> IVec2 {
        (place * REACH as f32 / self.reach_m).floor().as_ivec2()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.cells.is_empty()
    }

    /// Whether an entity here gets a seat.
    pub(super) fn admits(&self, position: Vec3) -> bool {
        self.cells.get(&self.cell(position.xz())) == Some(&true)
    }

    /// Whether it keeps one. It does so a little farther out, so that one at the edge does not come and go.
    pub(super) fn keeps(&self, position: Vec3) -> bool {
        self.cells.contains_key(&self.cell(position.xz()))
    }
}

fn cover(cells: &mut FxHashMap<IVec2, bool>, centre: IVec2) {
    let steps = || -REACH - 1..=REACH + 1;
    for offset in steps().flat_map(|x| steps().map(move |y| IVec2::new(x, y))) {
        *cells.entry(centre + offset).or_default() |= offset.abs().max_element() <= REACH;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_holds_the_ground_about_each_viewer_for_a_while_and_none_between() {
        let (west, east) = (Vec2::new(-500.1, 0.1), Vec2::new(499.9, -0.1));
        let at = |place: Vec2| Vec3::new(place.x, 0.0, place.y);
        let mut region = Region::default();
        region.update(Duration::ZERO, [west, east], 60.0);
        for offset in [Vec2::X, Vec2::Y, Vec2::NEG_X, Vec2::NEG_Y, Vec2::ONE, Vec2::NEG_ONE] {
            for viewer in [west, east] {
                assert!(region.admits(at(viewer + 60.0 * offset)) && region.keeps(at(viewer + 80.0 * offset)));
                assert!(!region.admits(at(viewer + 80.0 * offset)) && !region.keeps(at(viewer + 100.0 * offset)));
            }
        }
        assert!(!region.keeps(Vec3::ZERO));

        region.update(MEMORY, [east], 60.0);
        assert!(region.admits(at(west)));
        region.update(2 * MEMORY, [], 60.0);
        assert!(!region.keeps(at(west)) && region.admits(at(east)));
        region.update(3 * MEMORY, [], 60.0);
        assert!(region.is_empty());
    }

    #[test]
    fn another_reach_forgets_no_viewer() {
        let mut region = Region::default();
        region.update(Duration::ZERO, [Vec2::new(500.0, -500.0)], 60.0);
        region.update(Duration::ZERO, [], 150.0);
        assert!(region.admits(Vec3::new(640.0, 0.0, -640.0)) && !region.keeps(Vec3::ZERO));
    }
}
