//! Finds what is near a point. It is rebuilt whole each pass, so that a row of cells is one run of memory.

use glam::{Vec2, Vec3, Vec3Swizzles};
use tickmesh_world::Rect;

/// Cells on a side. A larger zone gets larger cells.
const MAX_SIDE: f32 = 128.0;

#[derive(Clone)]
pub(super) struct Grid {
    origin: Vec2,
    cells_per_m: f32,
    size: [usize; 2],
    /// Where each cell's entries end.
    ends: Vec<u32>,
    entries: Vec<(Vec3, u32)>,
}

impl Grid {
    pub(super) fn new(bounds: Rect, cell_m: f32) -> Self {
        let extent = bounds.max - bounds.min;
        let cells_per_m = 1.0 / cell_m.max(extent.max_element() / MAX_SIDE);
        let size = (extent * cells_per_m).to_array().map(|cells| cells as usize + 1);
        Self { origin: bounds.min, cells_per_m, size, ends: vec![0; size[0] * size[1]], entries: Vec::new() }
    }

    /// What is outside the bounds is in the nearest cell.
    fn cell(&self, place: Vec2) -> [usize; 2] {
        let cell = (place - self.origin) * self.cells_per_m;
        [0, 1].map(|axis| (cell[axis] as usize).min(self.size[axis] - 1))
    }

    fn cell_index(&self, position: Vec3) -> usize {
        let [column, row] = self.cell(position.xz());
        row * self.size[0] + column
    }

    pub(super) fn rebuild(&mut self, entries: impl Iterator<Item = (Vec3, u32)> + Clone) {
        if self.entries.is_empty() && entries.clone().next().is_none() {
            return;
        }
        self.ends.fill(0);
        for (position, _) in entries.clone() {
            let cell = self.cell_index(position);
            self.ends[cell] += 1;
        }
        let mut total = 0;
        for end in &mut self.ends {
            total += std::mem::replace(end, total);
        }
        self.entries.resize(total as usize, (Vec3::ZERO, 0));
        for entry in entries {
            let cell = self.cell_index(entry.0);
            self.entries[self.ends[cell] as usize] = entry;
            self.ends[cell] += 1;
        }
    }

    pub(super) fn entries(&self) -> &[(Vec3, u32)] {
        &self.entries
    }

    /// The entries of the cells that a ball meets, row by row.
    pub(super) fn rows(&self, centre: Vec3, radius_m: f32) -> impl Iterator<Item = &[(Vec3, u32)]> {
        let (low, high) = (self.cell(centre.xz() - radius_m.abs()), self.cell(centre.xz() + radius_m.abs()));
        (low[1]..=high[1]).map(|row| row * self.size[0]).map(move |row| {
            let start = (row + low[0]).checked_sub(1).map_or(0, |before| self.ends[before]);
            &self.entries[start as usize..self.ends[row + high[0]] as usize]
        })
    }

    pub(super) fn scan(&self, centre: Vec3, radius_m: f32, mut visit: impl FnMut(u32, f32)) {
        for row in self.rows(centre, radius_m) {
            for &(position, index) in row {
                let distance_squared = position.distance_squared(centre);
                if distance_squared <= radius_m * radius_m {
                    visit(index, distance_squared);
                }
            }
        }
    }
}
