//! Finds what is near a place, among things that come and go.

use glam::{IVec2, Vec3, Vec3Swizzles};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// Things with positions, by square of the ground.
pub(super) struct Cells<T> {
    side_m: f32,
    cells: FxHashMap<IVec2, SmallVec<[(Vec3, T); 2]>>,
}

impl<T: Copy + PartialEq> Cells<T> {
    pub(super) fn new(side_m: f32) -> Self {
        Self { side_m, cells: FxHashMap::default() }
    }

    fn cell(&self, position: Vec3) -> IVec2 {
        (position.xz() / self.side_m).floor().as_ivec2()
    }

    pub(super) fn clear(&mut self) {
        self.cells.clear();
    }

    pub(super) fn insert(&mut self, position: Vec3, thing: T) {
        self.cells.entry(self.cell(position)).or_default().push((position, thing));
    }

    pub(super) fn remove(&mut self, position: Vec3, thing: T) {
        if let Some(cell) = self.cells.get_mut(&self.cell(position))
            && let Some(index) = cell.iter().position(|entry| entry.1 == thing)
        {
            cell.swap_remove(index);
        }
    }

    /// Those in the squares that a box meets.
    pub(super) fn in_box(&self, min: Vec3, max: Vec3) -> impl Iterator<Item = (Vec3, T)> {
        let (low, high) = (self.cell(min), self.cell(max));
        // A large box has more squares than are in use.
        let is_large = (high.as_vec2() - low.as_vec2() + 1.0).element_product() > self.cells.len() as f32;
        let squares = (!is_large).then(|| (low.y..=high.y).flat_map(move |z| (low.x..=high.x).map(move |x| [x, z])));
        let looked_up = squares.into_iter().flatten().filter_map(|cell| self.cells.get(&IVec2::from(cell)));
        let is_within = move |cell: &IVec2| cell.cmpge(low).all() && cell.cmple(high).all();
        let mut in_use: Vec<_> =
            is_large.then(|| self.cells.iter().filter(|(it, _)| is_within(it))).into_iter().flatten().collect();
        // In the same order either way, since a replay's map has another history.
        in_use.sort_unstable_by_key(|(cell, _)| (cell.y, cell.x));
        looked_up.chain(in_use.into_iter().map(|(_, things)| things)).flatten().copied()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (Vec3, T)> {
        self.in_box(Vec3::MIN, Vec3::MAX)
    }

    /// Those in a ball.
    pub(super) fn near(&self, centre: Vec3, radius_m: f32) -> impl Iterator<Item = (Vec3, T)> {
        let is_near = move |(position, _): &(Vec3, T)| position.distance_squared(centre) <= radius_m * radius_m;
        self.in_box(centre - radius_m, centre + radius_m).filter(is_near)
    }
}
