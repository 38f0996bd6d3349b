//! The mesh of one map for one size of body, with its doors closed and no collider placed.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use glam::{UVec2, Vec2, Vec3, Vec3Swizzles};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use tickmesh_wire::{TickRate, Tuning};
use tickmesh_world::{Map, Surroundings};

use crate::graph::{Graph, Node};
use crate::tile::{CELLS, Side, Tile};

/// Where a mesh's tiles are. A *point* is a place on the ground in cells from the origin.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Grid {
    origin: Vec2,
    pub(crate) cell_m: f32,
    pub(crate) radius_m: f32,
    pub(crate) height_m: f32,
    tiles: UVec2,
}

impl Grid {
    fn new(map: &Map, tuning: &Tuning) -> Self {
        let (radius_m, height_m) = (tuning.radius_m as f32, tuning.height_m as f32);
        // Half a radius finds any door that is a quarter wider than the body. No wall fits between cells of a whole one.
        let cell_m = (radius_m / 2.0).clamp(radius_m.min(0.15), 0.5);
        let (min, max) = map.level.bounds();
        let tiles = ((max - min).xz() / (cell_m * CELLS as f32)).as_uvec2() + 1;
        Self { origin: min.xz(), cell_m, radius_m, height_m, tiles }
    }

    pub(crate) fn point(&self, position: Vec3) -> Vec2 {
        (position.xz() - self.origin) / self.cell_m
    }

    pub(crate) fn position(&self, point: Vec2, height_m: f32) -> Vec3 {
        let place = self.origin + point * self.cell_m;
        Vec3::new(place.x, height_m, place.y)
    }

    /// The point at a tile's least corner.
    pub(crate) fn corner(&self, tile: u32) -> Vec2 {
        UVec2::new(tile % self.tiles.x, tile / self.tiles.x).as_vec2() * CELLS as f32
    }

    pub(crate) fn beside(&self, tile: u32, side: Side) -> Option<u32> {
        let mut place = UVec2::new(tile % self.tiles.x, tile / self.tiles.x);
        place[side.axis()] = place[side.axis()].checked_add_signed(if side.is_far() { 1 } else { -1 })?;
        place.cmplt(self.tiles).all().then_some(place.y * self.tiles.x + place.x)
    }

    /// The tiles that a box of points meets, or else the nearest.
    pub(crate) fn tiles_in(&self, min: Vec2, max: Vec2) -> impl Iterator<Item = u32> + use<> {
        let [low, high] = [min, max].map(|point| (point / CELLS as f32).as_uvec2().min(self.tiles - 1));
        let width = self.tiles.x;
        (low.y..=high.y).flat_map(move |z| (low.x..=high.x).map(move |x| z * width + x))
    }

    pub(crate) fn build(&self, surroundings: &Surroundings, tile: u32) -> Tile {
        Tile::new(surroundings, self.position(self.corner(tile), 0.0).xz(), self.cell_m)
    }
}

/// Where a body of one size can walk on a map.
#[derive(Debug, Serialize, Deserialize)]
pub struct Mesh {
    pub(crate) grid: Grid,
    pub(crate) tiles: Vec<Tile>,
}

impl Mesh {
    /// Builds it on all cores.
    pub fn new(map: &Map, tuning: &Tuning) -> Self {
        let (grid, surroundings) = (Grid::new(map, tuning), Surroundings::new(map, tuning, TickRate::default(), &[]));
        let tiles: Vec<_> = (0..grid.tiles.element_product()).map(|_| OnceLock::new()).collect();
        let next = AtomicU32::new(0);
        let work = || {
            loop {
                let index = next.fetch_add(1, Ordering::Relaxed);
                let Some(tile) = tiles.get(index as usize) else { return };
                tile.get_or_init(|| grid.build(&surroundings, index));
            }
        };
        std::thread::scope(|scope| {
            for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
                scope.spawn(work);
            }
        });
        let mut mesh = Self { grid, tiles: tiles.into_iter().filter_map(OnceLock::into_inner).collect() };
        mesh.number_regions();
        mesh
    }

    /// From 1, since a floor starts with none.
    fn number_regions(&mut self) {
        let (mut region, mut open, no_changes) = (0, Vec::new(), FxHashMap::default());
        for tile in 0..self.tiles.len() as u32 {
            for floor in 0..self.tiles[tile as usize].floors.len() as u32 {
                if self.tiles[tile as usize].floors[floor as usize].region == 0 {
                    region += 1;
                    open.push(Node { tile, floor });
                }
                while let Some(node) = open.pop() {
                    let floor = &mut self.tiles[node.tile as usize].floors[node.floor as usize];
                    if std::mem::replace(&mut floor.region, region) == 0 {
                        Graph::new(self, &no_changes).portals(node, |portal| open.push(portal.to));
                    }
                }
            }
        }
    }
}
