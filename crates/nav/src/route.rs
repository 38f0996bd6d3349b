//! A way as a line of corners, and the steering that follows it.

use glam::{Vec2, Vec3, Vec3Swizzles};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::graph::{Graph, Portal, Spot};
use crate::ways::Ways;

/// How many corners ahead a straight line is tried.
const LOOK_AHEAD: usize = 6;
/// A corner has been reached within this share of a radius.
const CORNER_RADII: f32 = 0.25;

/// What a creature on a route is to do in this tick.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Progress {
    /// Walk this way, at this share of its speed.
    Going(Vec2),
    /// It is near enough to the end.
    Arrived,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Corner {
    position: Vec3,
    /// Along the route to its end.
    left_m: f32,
}

/// A way that is being followed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Route {
    /// The end first. The last is the one that has just been passed.
    corners: SmallVec<[Corner; 2]>,
    radius_m: f32,
    version: u32,
}

impl Route {
    fn new(ways: &Ways, spots: &[Spot]) -> Self {
        let mut corners = SmallVec::<[Corner; 2]>::new();
        for position in spots.iter().rev().map(|&spot| ways.graph().position(spot)) {
            let left_m = corners.last().map_or(0.0, |next| next.left_m + next.position.distance(position));
            corners.push(Corner { position, left_m });
        }
        Self { corners, radius_m: ways.graph().grid().radius_m, version: ways.version() }
    }

    /// Between two spots that have a straight line between them.
    pub fn straight(ways: &Ways, from: Spot, to: Spot) -> Self {
        Self::new(ways, &[from, to])
    }

    pub(crate) fn through(ways: &Ways, from: Spot, portals: &[Portal], to: Spot) -> Self {
        Self::new(ways, &straighten(ways.graph(), &pull_taut(from, portals, to)))
    }

    /// The changes since this version of the mesh have yet to be checked.
    pub(crate) fn found_at(self, version: u32) -> Self {
        Self { version, ..self }
    }

    /// From the corner that was last passed.
    pub fn length_m(&self) -> f32 {
        self.corners[self.corners.len() - 1].left_m
    }

    fn next(&self) -> Corner {
        self.corners[self.corners.len() - 2]
    }

    /// How far there is to go from a position.
    pub fn left_m(&self, position: Vec3) -> f32 {
        self.next().left_m + self.next().position.xz().distance(position.xz())
    }

    /// The direction of the next corner.
    pub fn heading(&self, position: Vec3) -> Vec2 {
        (self.next().position - position).xz().normalize_or_zero()
    }

    /// For a creature that goes `stride_m` in a tick, and has arrived `within_m` of the end.
    pub fn steer(&mut self, position: Vec3, stride_m: f32, within_m: f32) -> Progress {
        let near_m = CORNER_RADII * self.radius_m;
        loop {
            let (last, next) = (self.corners[self.corners.len() - 1].position.xz(), self.next().position.xz());
            let way = next - position.xz();
            let distance_m = way.length();
            let has_passed = distance_m < self.radius_m + stride_m && way.dot(next - last) < 0.0;
            let is_there = distance_m <= near_m || has_passed;
            if distance_m + self.next().left_m <= within_m || is_there && self.corners.len() == 2 {
                return Progress::Arrived;
            } else if !is_there {
                // It slows so as to land on the corner, since beyond that may be a drop.
                return Progress::Going(way / distance_m.max(stride_m));
            }
            self.corners.pop();
        }
    }

    /// For one who has been pushed off it. Heads for the corner after the next if that is in a straight line, and
    /// returns false if not even the next is.
    pub fn rejoin(&mut self, graph: Graph, from: Spot) -> bool {
        let is_in_line = |corner: &Corner| {
            let point = graph.grid().point(corner.position);
            let end = graph.trace(from, point);
            let gap_m = (graph.position(end).y - corner.position.y).abs() - graph.slack_m(end);
            end.point == point && gap_m < graph.grid().height_m
        };
        let Some(index) =
            (self.corners.len().saturating_sub(3)..self.corners.len() - 1).find(|&it| is_in_line(&self.corners[it]))
        else {
            return false;
        };
        self.corners.truncate(index + 2);
        self.corners[index + 1].position = graph.position(from);
        true
    }

    /// Whether no change to the mesh has cut it.
    pub fn is_open(&mut self, ways: &Ways) -> bool {
        let graph = ways.graph();
        let is_open = |leg: &[Corner]| {
            let ends = graph.locate(leg[1].position).zip(graph.locate(leg[0].position));
            ends.is_some_and(|(from, to)| graph.is_straight(from, to))
        };
        std::mem::replace(&mut self.version, ways.version()) == ways.version() || self.corners.windows(2).all(is_open)
    }
}

/// A portal's left and right ends. They are the middles of its end cells, where the body was tested.
fn posts(portal: &Portal) -> [Spot; 2] {
    let inset = (portal.ends[1] - portal.ends[0]).normalize() / 2.0;
    let [low, high] = [portal.ends[0] + inset, portal.ends[1] - inset].map(|point| Spot { node: portal.to, point });
    if portal.side.is_far() == (portal.side.axis() == 0) { [high, low] } else { [low, high] }
}

/// The shortest line through the portals. A funnel from the last corner narrows until one side crosses the other.
fn pull_taut(from: Spot, portals: &[Portal], to: Spot) -> Vec<Spot> {
    let gates: Vec<_> = portals.iter().map(posts).chain([[to; 2]]).collect();
    let mut corners = vec![from];
    let mut first = 0;
    'corner: while first < gates.len() {
        let apex = corners[corners.len() - 1].point;
        // The gate that each side of the funnel rests on.
        let mut sides = [first; 2];
        for index in first + 1..gates.len() {
            for (side, inward) in [(0, -1.0), (1, 1.0)] {
                let turn = |from: usize| {
                    inward * (gates[sides[from]][from].point - apex).perp_dot(gates[index][side].point - apex)
                };
                if turn(side) < 0.0 {
                    continue;
                } else if turn(1 - side) > 0.0 {
                    corners.push(gates[sides[1 - side]][1 - side]);
                    first = sides[1 - side] + 1;
                    continue 'corner;
                }
                sides[side] = index;
            }
        }
        break;
    }
    corners.push(to);
    corners
}

/// Drops the corners that are only where rectangles meet.
fn straighten(graph: Graph, corners: &[Spot]) -> Vec<Spot> {
    let (mut kept, mut at) = (vec![corners[0]], 0);
    while at + 1 < corners.len() {
        let mut farther = (at + 2..corners.len().min(at + 1 + LOOK_AHEAD)).rev();
        at = farther.find(|&index| graph.is_straight(corners[at], corners[index])).unwrap_or(at + 1);
        kept.push(corners[at]);
    }
    kept
}
