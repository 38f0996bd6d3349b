//! A mesh as one zone has it. The tiles that an open door or a collider touches are built again, for that zone alone.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use glam::Vec3;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use tickmesh_world::{Footing, Surroundings};

use crate::graph::{Graph, Node, Spot};
use crate::mesh::Mesh;
use crate::survey::Survey;
use crate::tile::Tile;

/// A mesh with a zone's changes.
pub struct Ways {
    mesh: Arc<Mesh>,
    changes: FxHashMap<u32, Tile>,
    /// The longest waiting first.
    stale: VecDeque<u32>,
    /// Each region that a change has joined to another, with one of a lower number.
    joined: FxHashMap<u32, u32>,
    version: u32,
}

/// All of a [`Ways`] but its mesh.
#[derive(Serialize, Deserialize)]
pub struct Changes {
    tiles: FxHashMap<u32, Tile>,
    stale: VecDeque<u32>,
    joined: FxHashMap<u32, u32>,
    version: u32,
}

impl Ways {
    /// As another zone had it.
    pub fn with_changes(mesh: Arc<Mesh>, Changes { tiles, stale, mut joined, version }: Changes) -> Self {
        // A circle could only come from a forged file.
        joined.retain(|region, lower| *lower < *region);
        Self { mesh, changes: tiles, stale, joined, version }
    }

    /// A copy of them.
    pub fn changes(&self) -> Changes {
        Changes {
            tiles: self.changes.clone(),
            stale: self.stale.clone(),
            joined: self.joined.clone(),
            version: self.version,
        }
    }

    /// With no change yet.
    pub fn new(mesh: Arc<Mesh>) -> Self {
        Self { mesh, changes: FxHashMap::default(), stale: VecDeque::new(), joined: FxHashMap::default(), version: 0 }
    }

    /// To read it.
    pub fn graph(&self) -> Graph<'_> {
        Graph::new(&self.mesh, &self.changes)
    }

    /// It is another after each change.
    pub fn version(&self) -> u32 {
        self.version
    }

    /// How many changed tiles have yet to be built. Each raises the version by one.
    pub fn stale_tiles(&self) -> usize {
        self.stale.len()
    }

    pub(crate) fn has_changes(&self) -> bool {
        !self.changes.is_empty()
    }

    /// Notes that something solid has come or gone within a box.
    pub fn note_change(&mut self, surroundings: &Surroundings, (min, max): (Vec3, Vec3)) {
        let grid = &self.mesh.grid;
        let margin_m = Survey::margin_m(grid.cell_m, &Footing::new(surroundings.tuning));
        for tile in grid.tiles_in(grid.point(min - margin_m), grid.point(max + margin_m)) {
            if !self.stale.contains(&tile) {
                self.stale.push_back(tile);
            }
        }
    }

    /// Builds up to so many of the tiles that have changed, and returns how many.
    pub fn refresh(&mut self, surroundings: &Surroundings, limit: usize) -> usize {
        let tiles: Vec<_> = std::iter::from_fn(|| self.stale.pop_front()).take(limit).collect();
        for &index in &tiles {
            self.changes.insert(index, self.mesh.grid.build(surroundings, index));
            self.number_regions(index);
            self.version = self.version.wrapping_add(1);
        }
        tiles.len()
    }

    /// Gives each connected part of a new tile the region of what it leads to, and joins all those.
    fn number_regions(&mut self, tile: u32) {
        for first in 0..self.graph().tile(tile).floors.len() as u32 {
            if self.graph().tile(tile).floors[first as usize].region != 0 {
                continue;
            }
            let (mut part, mut open, mut beyond) = (BTreeSet::from([first]), vec![first], BTreeSet::new());
            while let Some(floor) = open.pop() {
                self.graph().portals(Node { tile, floor }, |portal| {
                    if portal.to.tile != tile {
                        beyond.insert(self.region_of(portal.to));
                    } else if part.insert(portal.to.floor) {
                        open.push(portal.to.floor);
                    }
                });
            }
            // Those that lead nowhere share a number, so that the numbers do not run out.
            let region = beyond.pop_first().unwrap_or(u32::MAX - tile);
            self.joined.extend(beyond.into_iter().map(|other| (other, region)));
            let floors = &mut self.changes.get_mut(&tile).expect("it was just built").floors;
            for floor in part {
                floors[floor as usize].region = region;
            }
        }
    }

    fn region_of(&self, node: Node) -> u32 {
        let mut region = self.graph().floor(node).map_or(0, |floor| floor.region);
        while let Some(&lower) = self.joined.get(&region) {
            region = lower;
        }
        region
    }

    /// No way leads between spots whose regions differ. One may be lacking within a region too, since a change never
    /// parts one.
    pub fn region(&self, spot: Spot) -> u32 {
        self.region_of(spot.node)
    }

    /// The place on the ground at a spot.
    pub fn ground(&self, surroundings: &Surroundings, spot: Spot) -> Vec3 {
        let (position, graph) = (self.graph().position(spot), self.graph());
        let reach_m = graph.slack_m(spot) + graph.grid().height_m / 4.0;
        let drop_m = surroundings.cast_ray(position + Vec3::Y * reach_m, Vec3::NEG_Y, 2.0 * reach_m);
        let position = position + Vec3::Y * drop_m.map_or(0.0, |drop_m| reach_m - drop_m);
        surroundings.standing_place(position).unwrap_or(position)
    }
}
