//! Finds each place of a tile's grid where a body can stand, and which of its neighbours it can step to and back from.

use std::ops::Range;

use glam::{Vec2, Vec3, Vec3Swizzles};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tickmesh_world::{Footing, Triangle};

use crate::sheet::bounds;
use crate::tile::{CELLS, Side};

/// A tile, and one more cell on each side, to tell where it leads out.
const WIDTH: usize = CELLS + 2;
/// Cells on the side of a block, whose places are all tested against the same triangles.
const BLOCK: usize = 10;
const BLOCKS: usize = WIDTH / BLOCK;
const _: () = assert!(BLOCKS * BLOCK == WIDTH);
/// Ground counts for cells whose middles are this many cells beyond its edge, which closes the gaps between planks.
const OVERHANG: f32 = 0.4;
/// A sloping ceiling that is this many radii above the head clears the whole body.
const CEILING_RADII: f32 = 4.0;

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
    /// By cell, whether a body there may touch a wall, an edge or a ceiling. Elsewhere it needs no test.
    is_rough: Vec<bool>,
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
        let (origin, is_rough) = (corner - cell_m / 2.0, vec![false; WIDTH * WIDTH]);
        let mut survey = Self { origin, cell_m, starts: vec![0], places: Vec::new(), is_rough };
        let mut heights = vec![SmallVec::new(); WIDTH * WIDTH];
        for triangle in triangles.iter().filter(|triangle| body.is_ground(triangle)) {
            survey.spread(triangle, body, &mut heights);
        }
        survey.find_rough(triangles, body);
        let blocks = survey.blocks(triangles, body);
        for (index, block) in blocks.iter().enumerate() {
            body.set_triangles(block);
            for cell @ [x, z] in cells_of(index) {
                let (heights, is_rough) = (&mut heights[z * WIDTH + x], &mut survey.is_rough[z * WIDTH + x]);
                *is_rough |= keep_uncovered(heights, body) < body.height_m() + CEILING_RADII * body.radius_m();
                if *is_rough {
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
            body.set_triangles(block);
            for cell in cells_of(index) {
                survey.link(cell, body);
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

    /// Marks the cells near each triangle that is no ground, and near each edge at which ground ends.
    fn find_rough(&mut self, triangles: &[Triangle], body: &Footing) {
        let mut open_edges = FxHashMap::<_, i32>::default();
        for triangle @ &[a, b, c] in triangles {
            if !body.is_ground(triangle) {
                self.mark_rough(triangle, body);
                continue;
            }
            let [b, c] = if (b - a).xz().perp_dot((c - a).xz()) > 0.0 { [b, c] } else { [c, b] };
            for edge in [[a, b], [b, c], [c, a]] {
                // The triangle on the other side has this edge the other way round, and takes it off again.
                let [from, to] = edge.map(|end| end.to_array().map(f32::to_bits));
                *open_edges.entry((from.min(to), from.max(to))).or_default() += if from < to { 1 } else { -1 };
            }
        }
        for ((from, to), _) in open_edges.into_iter().filter(|&(_, count)| count != 0) {
            let [from, to] = [from, to].map(|end| Vec3::from(end.map(f32::from_bits)));
            self.mark_rough(&[from, to, to], body);
        }
    }

    fn mark_rough(&mut self, triangle: &Triangle, body: &Footing) {
        let ((min, max), reach_m) = (bounds(triangle), body.radius_m() + self.cell_m / 2.0);
        let [low, high] = [min.xz() - reach_m, max.xz() + reach_m].map(|corner| (corner - self.origin) / self.cell_m);
        let (columns, rows) = (between(low.x, high.x, WIDTH), between(low.y, high.y, WIDTH));
        for [x, z] in self.blocks_near(triangle, body) {
            let cut =
                |cells: &Range<usize>, block: usize| cells.start.max(block * BLOCK)..cells.end.min((block + 1) * BLOCK);
            for row in cut(&rows, z) {
                for column in cut(&columns, x) {
                    self.is_rough[row * WIDTH + column] = true;
                }
            }
        }
    }

    /// For each block, the triangles that a body in it can touch.
    fn blocks(&self, triangles: &[Triangle], body: &Footing) -> Vec<Vec<Triangle>> {
        let mut blocks = vec![Vec::new(); BLOCKS * BLOCKS];
        for triangle in triangles {
            for [x, z] in self.blocks_near(triangle, body) {
                blocks[z * BLOCKS + x].push(*triangle);
            }
        }
        blocks
    }

    /// Those in which a body can touch a triangle. A long, thin one is far from most of the blocks in its bounds.
    fn blocks_near(&self, triangle: &Triangle, body: &Footing) -> impl Iterator<Item = [usize; 2]> + use<> {
        let block_m = BLOCK as f32 * self.cell_m;
        let half_m = (block_m - self.cell_m) / 2.0;
        // In blocks, from the middle of the first.
        let corners @ [a, b, c] = triangle.map(|corner| (corner.xz() - self.origin - half_m) / block_m);
        let reach = (half_m + body.radius_m() + self.cell_m) / block_m;
        let bands = [b - a, c - b, a - c].map(|edge| {
            let (normal, slack) = (edge.perp(), reach * edge.abs().element_sum());
            let depths = Vec3::from(corners.map(|corner| corner.dot(normal)));
            (normal, depths.min_element() - slack..=depths.max_element() + slack)
        });
        let (low, high) = (a.min(b).min(c) - reach, a.max(b).max(c) + reach);
        let all = between(low.y, high.y, BLOCKS).flat_map(move |z| between(low.x, high.x, BLOCKS).map(move |x| [x, z]));
        all.filter(move |&[x, z]| {
            bands.iter().all(|(normal, band)| band.contains(&normal.dot(Vec2::new(x as f32, z as f32))))
        })
    }

    /// Joins a cell's places to those of the next cell along each axis.
    fn link(&mut self, cell @ [x, z]: [usize; 2], body: &Footing) {
        for (side, next) in [(Side::East, [x + 1, z]), (Side::South, [x, z + 1])] {
            for here in self.places_at(cell).filter(|_| next[0] < WIDTH && next[1] < WIDTH) {
                let is_rough = self.is_rough[z * WIDTH + x] || self.is_rough[next[1] * WIDTH + next[0]];
                let gentle_m = if is_rough { body.gentle_rise_m(self.cell_m) } else { body.height_m() / 2.0 };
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

/// Drops each height that has other ground too close above it. Returns the least headroom of the others.
fn keep_uncovered(heights: &mut SmallVec<[f32; 2]>, body: &Footing) -> f32 {
    let (mut above_m, mut least_m) = (f32::INFINITY, f32::INFINITY);
    if heights.len() > 1 {
        heights.sort_unstable_by(|a, b| b.total_cmp(a));
        heights.retain(|&mut height_m| {
            let headroom_m = std::mem::replace(&mut above_m, height_m) - height_m;
            if headroom_m >= body.height_m() {
                least_m = least_m.min(headroom_m);
            }
            headroom_m >= body.height_m()
        });
    }
    least_m
}
