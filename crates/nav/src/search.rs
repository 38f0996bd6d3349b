//! A* over a mesh's rectangles. It can stop at any point and go on in a later tick.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use glam::Vec2;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::graph::{Graph, Node, Portal, Spot};
use crate::route::Route;
use crate::ways::Ways;

/// A search that has taken this long starts to ask whether a change has shut its goal in.
const DOUBT_STEPS: u32 = 256;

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

/// All that the goal leads to. It grows beside the search, so one for a goal that is shut in ends with the smaller side.
struct Room {
    nodes: FxHashSet<Node>,
    open: Vec<Node>,
}

/// A search that is under way.
pub struct Search {
    from: Spot,
    to: Spot,
    /// Each with the bits of its estimate, which sort as the number does.
    open: BinaryHeap<Reverse<(u32, Node)>>,
    visits: FxHashMap<Node, Visit>,
    /// Until it has met the search.
    room: Option<Room>,
    version: u32,
    spent: u32,
}

impl Search {
    /// It has done nothing yet.
    pub fn new(ways: &Ways, from: Spot, to: Spot) -> Self {
        let (open, visits) = Default::default();
        Self { from, to, open, visits, room: None, version: ways.version(), spent: 0 }
    }

    /// The version of the mesh that it began on.
    pub fn version(&self) -> u32 {
        self.version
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
            if self.spent == DOUBT_STEPS && ways.has_changes() {
                self.room = Some(Room { nodes: FxHashSet::from_iter([self.to.node]), open: vec![self.to.node] });
            }
            if self.is_shut_in(graph) {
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

    /// Grows the goal's room by one rectangle, and returns whether that was all of it.
    fn is_shut_in(&mut self, graph: Graph) -> bool {
        let Some(Room { nodes, open }) = &mut self.room else { return false };
        let Some(node) = open.pop() else { return true };
        self.spent += 1;
        graph.portals(node, |portal| {
            if nodes.insert(portal.to) {
                open.push(portal.to);
            }
        });
        self.room.take_if(|_| self.visits.contains_key(&node));
        false
    }

    fn route(&mut self, ways: &Ways) -> Route {
        let back = std::iter::successors(self.visits[&self.to.node].before, |(node, _)| self.visits[node].before);
        let mut portals: Vec<_> = back.map(|(_, portal)| portal).collect();
        portals.reverse();
        // Straightening it crosses each of them a few times.
        self.spent += 2 * portals.len() as u32;
        Route::through(ways, self.from, &portals, self.to).found_at(self.version)
    }
}

/// The point of a portal by which the way from one point to another is shortest.
fn crossing(from: Vec2, to: Vec2, portal: &Portal) -> Vec2 {
    let axis = portal.side.axis();
    let [before, after] = [from, to].map(|point| (point[axis] - portal.ends[0][axis]).abs());
    from.lerp(to, before / (before + after).max(f32::MIN_POSITIVE)).clamp(portal.ends[0], portal.ends[1])
}
