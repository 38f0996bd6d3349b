//! Finds each place of a tile's grid where a body can stand, and which of its neighbours it can step to and back from.

use std::ops::Range;

use glam::{Vec2, Vec3, Vec3Swizzles};
use smallvec::SmallVec;
use tickmesh_world::{Footing, Rect, Triangle};

use crate::sheet::{self, bounds};
use crate::tile::{CELLS, Side};

/// A tile, and one more cell on each side, to tell where it leads out.
const WIDTH: usize = CELLS + 2;
/// Cells on the side of a block, whose places are all tested against the same triangles.
const BLOCK: usize = 10;
const BLOCKS: usize = WIDTH / BLOCK;
const _: () = assert!(BLOCKS * BLOCK == WIDTH);
/// Ground counts for cells whose middles are this many cells beyond its edge, which closes the gaps between planks.
const OVERHANG: f32 = 0.4;

pub(crate) struct Place {
    pub(crate) height_m: f32,
    /// By side.
    pub(crate) neighbours: [Option<u32>; 4],
}

pub(crate) struct Survey {
    /// The middle of the first cell.
    origin: Vec2,
    cell_m: f32,
    /// Where each cell's places begin.
    starts: Vec<u32>,
    places: Vec<Place>,
}

/// The triangles that a body in a block can touch.
#[derive(Default, Clone)]
struct Block {
    triangles: Vec<Triangle>,
    is_open: bool,
}

fn cells_of(block: usize) -> impl Iterator<Item = [usize; 2]> {
    let [x, z] = [block % BLOCKS * BLOCK, block / BLOCKS * BLOCK];
    (z..z + BLOCK).flat_map(move |z| (x..x + BLOCK).map(move |x| [x, z]))
}

/// The whole numbers from one number to another, below a limit.
fn between(low: f32, high: f32, limit: usize) -> Range<usize> {
    low.ceil() as usize..((high + 1.0).floor() as usize).min(limit)
}

impl Survey {
    /// How far beyond a tile the triangles that it is given must reach.
    pub(crate) fn margin_m(cell_m: f32, body: &Footing) -> f32 {
        body.radius_m() + 2.0 * cell_m
    }

    /// `corner` is the tile's least.
    pub(crate) fn new(corner: Vec2, cell_m: f32, triangles: &[Triangle], body: &mut Footing) -> Self {
        let mut survey = Self { origin: corner - cell_m / 2.0, cell_m, starts: vec![0], places: Vec::new() };
        let mut heights = vec![SmallVec::new(); WIDTH * WIDTH];
        for triangle in triangles.iter().filter(|triangle| body.is_ground(triangle)) {
            survey.spread(triangle, body, &mut heights);
        }
        let blocks = survey.blocks(triangles, body);
        for (index, block) in blocks.iter().enumerate() {
            body.set_triangles(if block.is_open { &[] } else { &block.triangles });
            for cell @ [x, z] in cells_of(index) {
                let heights = &mut heights[z * WIDTH + x];
                keep_uncovered(heights, body);
                if !block.is_open {
                    heights
                        .retain(|height_m| body.stand(survey.point(cell, *height_m)).map(|m| *height_m = m).is_some());
                }
            }
        }
        for heights in heights {
            survey.places.extend(heights.into_iter().map(|height_m| Place { height_m, neighbours: [None; 4] }));
            survey.starts.push(survey.places.len() as u32);
        }
        for (index, block) in blocks.iter().enumerate() {
            body.set_triangles(if block.is_open { &[] } else { &block.triangles });
            for cell in cells_of(index) {
                survey.link(cell, block, body);
            }
        }
        survey
    }

    pub(crate) fn places(&self) -> &[Place] {
        &self.places
    }

    /// The places of one of the tile's own cells.
    pub(crate) fn places_in(&self, [x, z]: [usize; 2]) -> Range<u32> {
        self.places_at([x + 1, z + 1])
    }

    fn places_at(&self, [x, z]: [usize; 2]) -> Range<u32> {
        self.starts[z * WIDTH + x]..self.starts[z * WIDTH + x + 1]
    }

    fn point(&self, [x, z]: [usize; 2], height_m: f32) -> Vec3 {
        Vec3::new(self.origin.x + x as f32 * self.cell_m, height_m, self.origin.y + z as f32 * self.cell_m)
    }

    /// Adds to each cell that a triangle covers the height at which feet rest on it.
    fn spread(&self, triangle: &Triangle, body: &Footing, heights: &mut [SmallVec<[f32; 2]>]) {
        let normal = (triangle[1] - triangle[0]).cross(triangle[2] - triangle[0]);
        let (slope, lift_m) = (-normal.xz() / normal.y * self.cell_m, body.lift_m(normal));
        let [a, b, c] = triangle.map(|corner| (corner.xz() - self.origin) / self.cell_m);
        let (low, high) = (a.min(b).min(c) - OVERHANG, a.max(b).max(c) + OVERHANG);
        let inward = |from: Vec2, to: Vec2| (from, (to - from).perp().normalize_or_zero() * -normal.y.signum());
        let edges = [inward(a, b), inward(b, c), inward(c, a)];
        let (min, max) = bounds(triangle);
        for z in between(low.y, high.y, WIDTH) {
            let (mut first, mut last) = (low.x, high.x);
            for (from, inward) in edges {
                let crossing = from.x - (OVERHANG + inward.y * (z as f32 - from.y)) / inward.x;
                if inward.x > 0.0 {
                    first = first.max(crossing);
                } else if inward.x < 0.0 {
                    last = last.min(crossing);
                }
            }
            for x in between(first, last, WIDTH) {
                let height_m = triangle[0].y + slope.dot(Vec2::new(x as f32, z as f32) - a);
                heights[z * WIDTH + x].push(height_m.clamp(min.y, max.y) + lift_m);
            }
        }
    }

    fn blocks(&self, triangles: &[Triangle], body: &Footing) -> Vec<Block> {
        let (block_m, reach_m) = (BLOCK as f32 * self.cell_m, body.radius_m() + self.cell_m);
        // From a block's first cell.
        let (before_m, after_m) = (reach_m, block_m - self.cell_m + reach_m);
        let mut blocks = vec![Block::default(); BLOCKS * BLOCKS];
        for triangle in triangles {
            let (min, max) = bounds(triangle);
            let low = (min.xz() - after_m - self.origin) / block_m;
            let high = (max.xz() + before_m - self.origin) / block_m;
            for z in between(low.y, high.y, BLOCKS) {
                for x in between(low.x, high.x, BLOCKS) {
                    blocks[z * BLOCKS + x].triangles.push(*triangle);
                }
            }
        }
        for (index, block) in blocks.iter_mut().enumerate() {
            let first = self.origin + Vec2::new((index % BLOCKS) as f32, (index / BLOCKS) as f32) * block_m;
            let area = Rect { min: first - before_m, max: first + after_m };
            block.is_open = sheet::find(&mut block.triangles, area, body).is_some();
        }
        blocks
    }

    /// Joins a cell's places to those of the next cell along each axis.
    fn link(&mut self, cell @ [x, z]: [usize; 2], block: &Block, body: &Footing) {
        let gentle_m = if block.is_open { body.height_m() / 2.0 } else { body.gentle_rise_m(self.cell_m) };
        for (side, next) in [(Side::East, [x + 1, z]), (Side::South, [x, z + 1])] {
            for here in self.places_at(cell).filter(|_| next[0] < WIDTH && next[1] < WIDTH) {
                let from = self.point(cell, self.places[here as usize].height_m);
                let is_joined = |&there: &u32| {
                    let to = self.point(next, self.places[there as usize].height_m);
                    (to.y - from.y).abs() <= gentle_m || body.can_step(from, to) && body.can_step(to, from)
                };
                if let Some(there) = self.places_at(next).find(is_joined) {
                    self.places[here as usize].neighbours[side as usize] = Some(there);
                    self.places[there as usize].neighbours[side.opposite() as usize] = Some(here);
                }
            }
        }
    }
}

/// Drops each height that has other ground too close above it.
fn keep_uncovered(heights: &mut SmallVec<[f32; 2]>, body: &Footing) {
    if heights.len() > 1 {
        heights.sort_unstable_by(|a, b| b.total_cmp(a));
        let mut above_m = f32::INFINITY;
        heights.retain(|&mut height_m| std::mem::replace(&mut above_m, height_m) - height_m >= body.height_m());
    }
}
