//! Searches for the ways that creatures have asked for, within a budget for each tick.
//!
//! Each request is first given a short search. Those that need more wait for one another, and hold up no short one.

use std::collections::VecDeque;

use glam::Vec3;
use serde::{Deserialize, Serialize};
use tickmesh_nav::{Outcome, Search};
use tickmesh_wire::EntityId;

use super::mind::Errand;
use super::navigator::sunk;
use super::orders;
use crate::simulation::Simulation;
use crate::tally::Count;

/// In rectangles of the mesh. Each of the two queues has this much, which takes about a millisecond.
const STEPS_PER_TICK: u32 = 4_000;
const SHORT_STEPS: u32 = 300;
/// A search that has come this far finds no way.
const MAX_STEPS: u32 = 200_000;
/// What it costs to find both ends and to try the straight line.
const START_STEPS: u32 = 2;

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Request {
    creature: EntityId,
    ticket: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Planner {
    short: VecDeque<Request>,
    long: VecDeque<Request>,
    /// Of the first long request.
    #[serde(skip)]
    running: Option<Search>,
    tickets: u64,
}

impl Planner {
    /// Has the long search under way begin again.
    pub(super) fn restart(&mut self) {
        self.running = None;
    }

    pub(super) fn copy(&self) -> Self {
        Self { short: self.short.clone(), long: self.long.clone(), running: None, tickets: self.tickets }
    }

    /// A creature that waits already keeps its place, and changes its aim.
    pub(super) fn ask(&mut self, creature: EntityId, errand: &mut Errand, aim: Vec3) {
        errand.aim = Some(aim);
        if errand.ticket.is_none() {
            self.tickets += 1;
            errand.ticket = Some(self.tickets);
            self.short.push_back(Request { creature, ticket: self.tickets });
        }
    }
}

pub(super) fn run(simulation: &mut Simulation) {
    let mut spent = 0;
    while spent < STEPS_PER_TICK
        && let Some(request) = simulation.creatures.planner.short.pop_front()
    {
        simulation.tally.add(Count::PathSearches, 1);
        if advance(simulation, request, None, SHORT_STEPS, &mut spent).is_some() {
            simulation.creatures.planner.long.push_back(request);
        }
    }
    let until = spent + STEPS_PER_TICK;
    while spent < until
        && let Some(&request) = simulation.creatures.planner.long.front()
    {
        let search = simulation.creatures.planner.running.take();
        match advance(simulation, request, search, until - spent, &mut spent) {
            Some(search) => simulation.creatures.planner.running = Some(search),
            None => _ = simulation.creatures.planner.long.pop_front(),
        }
    }
    simulation.tally.add(Count::PathSearchSteps, spent.into());
}

/// Begins a search or goes on with one. Returns it if it has not ended.
fn advance(
    simulation: &mut Simulation,
    Request { creature: id, ticket }: Request,
    search: Option<Search>,
    budget: u32,
    spent: &mut u32,
) -> Option<Search> {
    let creature = simulation.scene.at_mut(simulation.scene.place_of(id)?)?;
    let (position, kind) = (creature.position(), creature.kind);
    let mind = creature.mind.as_mut().filter(|mind| mind.errand.ticket == Some(ticket))?;
    let ways = simulation.creatures.navigator.ways(kind);
    let graph = ways.graph();
    *spent += START_STEPS;
    let map = simulation.site.map();
    let begin = || {
        let from = graph.relocate(sunk(map, position), &mut mind.node)?;
        Some(Search::new(ways, from, graph.locate(sunk(map, mind.errand.aim?))?))
    };
    let (mut outcome, mut version) = (Outcome::NoWay, ways.version());
    if let Some(mut search) = search.or_else(begin) {
        version = search.version();
        let before = search.spent();
        let ended = search.run(ways, budget);
        *spent += search.spent() - before;
        match ended {
            Some(ended) => outcome = ended,
            None if search.spent() < MAX_STEPS => return Some(search),
            None => {}
        }
    }
    let route = if let Outcome::Found(route) = outcome { Some(route) } else { None };
    if !mind.errand.handle_search(route, ways, version) {
        orders::fail(simulation, id);
    }
    None
}
