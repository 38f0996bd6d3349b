//! Reads a mesh: where a position is on it, what lies beside a floor, and how far a straight line gets.

use glam::{Vec2, Vec3};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::mesh::{Grid, Mesh};
use crate::tile::{CELLS, Floor, Link, Side, Tile};

/// A position is on the mesh if ground is this near beside the body's edge. One by a wall is not over any.
const BESIDE_M: f32 = 0.5;
/// Or this far below it, as in a jump; or this far above it.
const BELOW_M: f32 = 3.0;
const ABOVE_M: f32 = 1.0;
/// More than a point is rounded by, 16 km from the origin.
const ROUNDING: f32 = 0.02;

/// One rectangle of a mesh.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Node {
    pub(crate) tile: u32,
    pub(crate) floor: u32,
}

/// A place on a mesh.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Spot {
    /// The rectangle that it is in.
    pub node: Node,
    /// In cells from the mesh's origin.
    pub point: Vec2,
}

/// A stretch of a rectangle's side that leads into another.
#[derive(Debug, Clone, Copy)]
pub struct Portal {
    /// The other.
    pub to: Node,
    /// The lesser point first.
    pub ends: [Vec2; 2],
    pub(crate) side: Side,
}

/// A rectangle of a mesh, in the world's measures.
#[derive(Debug, Clone, Copy)]
pub struct Patch {
    /// Its middle.
    pub spot: Spot,
    /// Its least corner, at the height of its middle.
    pub min: Vec3,
    /// Its greatest.
    pub max: Vec3,
}

impl Patch {
    /// Seen from above.
    pub fn area_m2(&self) -> f32 {
        (self.max.x - self.min.x) * (self.max.z - self.min.z)
    }
}

/// A mesh, with the tiles that have changed.
#[derive(Clone, Copy)]
pub struct Graph<'a> {
    mesh: &'a Mesh,
    changes: &'a FxHashMap<u32, Tile>,
}

impl<'a> Graph<'a> {
    pub(crate) fn new(mesh: &'a Mesh, changes: &'a FxHashMap<u32, Tile>) -> Self {
        Self { mesh, changes }
    }

    pub(crate) fn grid(self) -> &'a Grid {
        &self.mesh.grid
    }

    /// The side of a cell.
    pub fn cell_m(self) -> f32 {
        self.grid().cell_m
    }

    pub(crate) fn tile(self, index: u32) -> &'a Tile {
        self.changes.get(&index).unwrap_or(&self.mesh.tiles[index as usize])
    }

    /// A node from before its tile changed may have none.
    pub(crate) fn floor(self, node: Node) -> Option<&'a Floor> {
        self.tile(node.tile).floors.get(node.floor as usize)
    }

    fn bounds(self, tile: u32, floor: &Floor) -> [Vec2; 2] {
        let corner = self.grid().corner(tile);
        [floor.min, floor.max].map(|cell| corner + Vec2::from(cell.map(f32::from)))
    }

    /// Its height is good enough to tell floors apart, and not to stand on.
    pub fn position(self, spot: Spot) -> Vec3 {
        let within = spot.point - self.grid().corner(spot.node.tile);
        self.grid().position(spot.point, self.floor(spot.node).map_or(0.0, |floor| floor.height_m(within)))
    }

    /// How far the ground may be above or below that.
    pub fn slack_m(self, spot: Spot) -> f32 {
        self.floor(spot.node).map_or(0.0, |floor| floor.slack_m)
    }

    /// Whether two spots at one point are on one floor.
    pub(crate) fn is_level(self, a: Spot, b: Spot) -> bool {
        let gap_m = || (self.position(a).y - self.position(b).y).abs() - self.slack_m(a) - self.slack_m(b);
        a.node == b.node || gap_m() <= self.grid().height_m / 2.0
    }

    /// Every rectangle.
    pub fn patches(self) -> impl Iterator<Item = Patch> {
        (0..self.mesh.tiles.len() as u32).flat_map(move |tile| self.patches_of(tile))
    }

    fn patches_of(self, tile: u32) -> impl Iterator<Item = Patch> {
        (0..).zip(&self.tile(tile).floors).map(move |(index, floor)| {
            let [min, max] = self.bounds(tile, floor);
            let spot = Spot { node: Node { tile, floor: index }, point: min.midpoint(max) };
            let [min, max] = [min, max].map(|point| self.grid().position(point, self.position(spot).y));
            Patch { spot, min, max }
        })
    }

    /// Of each rectangle within a distance along the ground, the spot that is nearest to a position.
    pub fn spots_near(self, position: Vec3, distance_m: f32) -> impl Iterator<Item = Spot> {
        let (point, reach) = (self.grid().point(position), distance_m / self.cell_m());
        self.grid().tiles_in(point - reach, point + reach).flat_map(move |tile| {
            let corner = self.grid().corner(tile);
            (0..).zip(&self.tile(tile).floors).filter_map(move |(index, floor)| {
                let [min, max] = [floor.min, floor.max].map(|cell| corner + Vec2::from(cell.map(f32::from)));
                let is_near = point.cmpge(min - reach).all() && point.cmple(max + reach).all();
                is_near.then(|| Spot { node: Node { tile, floor: index }, point: point.clamp(min + 0.1, max - 0.1) })
            })
        })
    }

    /// Where a position is on the mesh, if it is.
    pub fn locate(self, position: Vec3) -> Option<Spot> {
        self.locate_above(position, BELOW_M)
    }

    /// The same, with ground up to so far below it.
    pub fn locate_above(self, position: Vec3, drop_m: f32) -> Option<Spot> {
        let reach_m = self.grid().radius_m + self.cell_m() + BESIDE_M;
        let gap = |spot: Spot| {
            let (way, slack_m) = (self.position(spot) - position, self.slack_m(spot));
            let (aside_m, apart_m) = (way.with_y(0.0).length(), (way.y.abs() - slack_m).max(0.0));
            // What is below is where it will land.
            let (limit_m, weight) = if way.y < 0.0 { (drop_m, 0.3) } else { (ABOVE_M, 1.0) };
            (aside_m <= reach_m && apart_m <= limit_m).then_some((aside_m + weight * apart_m, spot))
        };
        let near = position.is_finite().then(|| self.spots_near(position, reach_m))?;
        near.filter_map(gap).min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, spot)| spot)
    }

    /// The same, quickly if it is still in the rectangle that it was last found in.
    pub fn relocate(self, position: Vec3, last: &mut Node) -> Option<Spot> {
        let spot = Spot { node: *last, point: self.grid().point(position) };
        let is_there = self.floor(*last).is_some_and(|floor| {
            let [min, max] = self.bounds(last.tile, floor);
            let is_over = spot.point.cmpge(min).all() && spot.point.cmple(max).all();
            is_over && (self.position(spot).y - position.y).abs() <= floor.slack_m + self.grid().height_m / 4.0
        });
        if is_there { Some(spot) } else { self.locate(position).inspect(|spot| *last = spot.node) }
    }

    /// Calls `visit` with each way out of a rectangle.
    pub fn portals(self, node: Node, mut visit: impl FnMut(Portal)) {
        let Some(floor) = self.floor(node) else { return };
        let (tile, corner) = (self.tile(node.tile), self.grid().corner(node.tile));
        let portal = |Link { side, from, until, floor: other }, tile| {
            let end = |along: u8| {
                let mut point = Vec2::splat(along.into());
                point[side.axis()] = floor.edge(side).into();
                corner + point
            };
            Portal { to: Node { tile, floor: other }, ends: [end(from), end(until)], side }
        };
        for &link in tile.links(floor) {
            visit(portal(link, node.tile));
        }
        for side in Side::ALL.into_iter().filter(|&side| usize::from(floor.edge(side)) % CELLS == 0) {
            let Some(beside) = self.grid().beside(node.tile, side) else { continue };
            for exit in tile.exits(side).filter(|exit| exit.floor == node.floor) {
                for entry in self.tile(beside).exits(side.opposite()) {
                    let (from, until) = (exit.from.max(entry.from), exit.until.min(entry.until));
                    if from >= until {
                        continue;
                    }
                    let portal = portal(Link { side, from, until, floor: entry.floor }, beside);
                    let point = portal.ends[0].midpoint(portal.ends[1]);
                    if self.is_level(Spot { node, point }, Spot { node: portal.to, point }) {
                        visit(portal);
                    }
                }
            }
        }
    }

    /// Walks straight towards a point, and returns where that ends: there, or at the edge of the mesh.
    pub fn trace(self, from: Spot, to: Vec2) -> Spot {
        let (mut node, way) = (from.node, to - from.point);
        // Each step goes to a later rectangle along the line, so it ends.
        while let Some(floor) = self.floor(node) {
            let [min, max] = self.bounds(node.tile, floor);
            let shares = (Vec2::select(way.cmpgt(Vec2::ZERO), max, min) - from.point) / way;
            let shares = Vec2::select(way.cmpeq(Vec2::ZERO), Vec2::INFINITY, shares);
            let axis = usize::from(shares.y < shares.x);
            if shares[axis] >= 1.0 {
                return Spot { node, point: to };
            }
            let side = Side::from(axis as u8 + if way[axis] > 0.0 { 0 } else { 2 });
            let (point, mut next) = (from.point + way * shares[axis], None);
            self.portals(node, |Portal { to, ends, side: its_side }| {
                let outside = (ends[0] - point).max(point - ends[1])[1 - axis];
                if its_side == side && outside <= next.map_or(ROUNDING, |(least, _)| least) {
                    next = Some((outside, to));
                }
            });
            match next {
                Some((_, next)) => node = next,
                None => return Spot { node, point: point.clamp(min + 0.5, max - 0.5) },
            }
        }
        from
    }

    /// Whether a straight line leads from one spot to another.
    pub fn is_straight(self, from: Spot, to: Spot) -> bool {
        let end = self.trace(from, to.point);
        end.point == to.point && self.is_level(end, to)
    }
}
