//! A* over a mesh's rectangles. It can stop at any point and go on in a later tick.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use glam::Vec2;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::graph::{Graph, Node, Portal, Spot};
use crate::route::Route;
use crate::ways::Ways;

/// A goal that a change has shut in is found to be so, if its room has no more rectangles than this.
const ROOM_NODES: usize = 256;

/// How a search has ended.
pub enum Outcome {
    /// With a way.
    Found(Route),
    /// With none.
    NoWay,
}

struct Visit {
    /// Where the best way so far enters the rectangle.
    entry: Vec2,
    cost: f32,
    before: Option<(Node, Portal)>,
    is_closed: bool,
}

/// A search that is under way.
pub struct Search {
    from: Spot,
    to: Spot,
    /// Each with the bits of its estimate, which sort as the number does.
    open: BinaryHeap<Reverse<(u32, Node)>>,
    visits: FxHashMap<Node, Visit>,
    spent: u32,
}

impl Search {
    /// It has done nothing yet.
    pub fn new(from: Spot, to: Spot) -> Self {
        Self { from, to, open: BinaryHeap::new(), visits: FxHashMap::default(), spent: 0 }
    }

    /// How many rectangles it has looked at.
    pub fn spent(&self) -> u32 {
        self.spent
    }

    /// Goes on for about so many rectangles.
    pub fn run(&mut self, ways: &Ways, budget: u32) -> Option<Outcome> {
        let (graph, until) = (ways.graph(), self.spent.saturating_add(budget));
        if self.spent == 0 {
            self.spent = 1;
            if ways.region(self.from) != ways.region(self.to) {
                return Some(Outcome::NoWay);
            } else if graph.is_straight(self.from, self.to) {
                return Some(Outcome::Found(Route::straight(ways, self.from, self.to)));
            }
            self.visits
                .insert(self.from.node, Visit { entry: self.from.point, cost: 0.0, before: None, is_closed: false });
            self.open.push(Reverse((0, self.from.node)));
        }
        while self.spent < until {
            let Some(Reverse((_, node))) = self.open.pop() else { return Some(Outcome::NoWay) };
            if node == self.to.node {
                return Some(Outcome::Found(self.route(ways)));
            }
            self.expand(graph, node);
            self.spent += 1;
            if self.spent as usize == ROOM_NODES && ways.has_changes() && self.is_shut_in(graph) {
                return Some(Outcome::NoWay);
            }
        }
        None
    }

    fn expand(&mut self, graph: Graph, node: Node) {
        let Some(visit) = self.visits.get_mut(&node).filter(|visit| !visit.is_closed) else { return };
        visit.is_closed = true;
        let (here, cost, goal) = (visit.entry, visit.cost, self.to.point);
        graph.portals(node, |portal| {
            let entry = crossing(here, goal, &portal);
            let cost = cost + here.distance(entry);
            let estimate = cost + entry.distance(goal);
            let is_better = |known: &Visit| !known.is_closed && estimate < known.cost + known.entry.distance(goal);
            if self.visits.get(&portal.to).is_none_or(is_better) {
                self.visits.insert(portal.to, Visit { entry, cost, before: Some((node, portal)), is_closed: false });
                self.open.push(Reverse((estimate.to_bits(), portal.to)));
            }
        });
    }

    fn is_shut_in(&self, graph: Graph) -> bool {
        let (mut room, mut open) = (FxHashSet::from_iter([self.to.node]), vec![self.to.node]);
        while let Some(node) = open.pop() {
            if room.len() > ROOM_NODES || node == self.from.node {
                return false;
            }
            graph.portals(node, |portal| {
                if room.insert(portal.to) {
                    open.push(portal.to);
                }
            });
        }
        true
    }

    fn route(&mut self, ways: &Ways) -> Route {
        let back = std::iter::successors(self.visits[&self.to.node].before, |(node, _)| self.visits[node].before);
        let mut portals: Vec<_> = back.map(|(_, portal)| portal).collect();
        portals.reverse();
        // Straightening it crosses each of them a few times.
        self.spent += 2 * portals.len() as u32;
        Route::through(ways, self.from, &portals, self.to)
    }
}

/// The point of a portal by which the way from one point to another is shortest.
fn crossing(from: Vec2, to: Vec2, portal: &Portal) -> Vec2 {
    let axis = portal.side.axis();
    let [before, after] = [from, to].map(|point| (point[axis] - portal.ends[0][axis]).abs());
    from.lerp(to, before / (before + after).max(f32::MIN_POSITIVE)).clamp(portal.ends[0], portal.ends[1])
}
