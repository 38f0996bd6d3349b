//! Turns a creature's order into the next place to go, and tells the rules how it has ended.

use std::f32::consts::TAU;
use std::time::Duration;

use bytes::Bytes;
use glam::{Vec2, Vec3, Vec3Swizzles};
use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;
use tickmesh_nav::{Node, Route, Spot, Ways};
use tickmesh_wire::{EntityId, Tick};
use tickmesh_world::character::modifiers::is_rooted;
use tickmesh_world::{Map, Surroundings};

use super::mind::{Errand, Mind, has_footing};
use super::navigator::{self, in_circle};
use crate::format::effect::Effect;
use crate::format::intent::{Goal, Order};
use crate::simulation::{Entity, Scene, Simulation};
use crate::tally::Count;

/// Longer than a player takes to come back after its zone has restarted.
const TARGET_PATIENCE: Duration = Duration::from_secs(5);
/// A follower looks for a new way when its target has moved this far, or this share of the distance to it.
const DRIFT_M: f32 = 0.5;
const DRIFT_SHARE: f32 = 0.15;
/// One that flees tries so many directions, each for so far.
const ESCAPES: u8 = 12;
const ESCAPE_M: f32 = 10.0;

/// What a thought has come to.
enum Verdict {
    GoOn,
    Seek(Vec3),
    /// The order goes on.
    Arrived,
    Done,
    NoWay,
}

/// Gives an own creature an order, or ends the one that it has.
pub(in crate::simulation) fn give(simulation: &mut Simulation, id: EntityId, order: Option<Order<Bytes>>) {
    let Some(entity) = simulation.scene.own_mut(id) else { return };
    let Some(mind) = &mut entity.mind else {
        let kind = simulation.rules.kind(entity.kind).kind.0;
        return simulation
            .mistakes
            .note(format!("the rules gave an order to a {kind:?}, which is no KindSpec::creature"));
    };
    let is_sound = order.as_ref().is_none_or(Order::is_sound);
    mind.set_order(order);
    entity.stand_still();
    if !is_sound {
        simulation.tally.add(Count::FailedOrders, 1);
        // Through the queue, since a hook is running.
        if let Some(message) = take(simulation, id).and_then(|order| order.on_no_way) {
            simulation.post(id, Effect::Message(message));
        }
    }
}

/// Ends an order for which there is no way.
pub(super) fn fail(simulation: &mut Simulation, id: EntityId) {
    simulation.tally.add(Count::FailedOrders, 1);
    let message = take(simulation, id).and_then(|order| order.on_no_way);
    tell(simulation, id, message);
}

fn take(simulation: &mut Simulation, id: EntityId) -> Option<Order<Bytes>> {
    let mind = simulation.scene.own_mut(id)?.mind.as_mut()?;
    let order = mind.intent.order.take();
    mind.set_order(None);
    order
}

/// At once, or a checkpoint could have neither the order nor what the rules do about its end.
fn tell(simulation: &mut Simulation, id: EntityId, message: Option<Bytes>) {
    if let Some(message) = message {
        simulation.affect(id, Effect::Message(message));
    }
}

pub(super) fn think(simulation: &mut Simulation, place: usize) {
    let Some(creature) = simulation.scene.at_mut(place) else { return };
    let is_held = creature.status.as_ref().is_some_and(|status| is_rooted(status, simulation.rules.catalog()));
    let Some(mut mind) = creature.mind.take_if(|mind| mind.intent.order.is_some() && !is_held) else { return };
    let (id, kind) = (creature.id, creature.kind);
    navigator::prepare(simulation, kind);
    let verdict = decide(simulation, place, &mut mind).unwrap_or(Verdict::NoWay);
    let mut message = None;
    match verdict {
        Verdict::Seek(aim) => simulation.creatures.planner.ask(id, &mut mind.errand, aim),
        Verdict::Arrived => message = mind.intent.order.as_ref().and_then(|order| order.on_arrival.clone()),
        _ => {}
    }
    simulation.scene.at_mut(place).expect("a thought moves no entity").mind = Some(mind);
    match verdict {
        Verdict::Done => message = take(simulation, id).and_then(|order| order.on_arrival),
        Verdict::NoWay => fail(simulation, id),
        _ => {}
    }
    tell(simulation, id, message);
}

/// `None` if the creature is off the mesh.
fn decide(simulation: &mut Simulation, place: usize, mind: &mut Mind) -> Option<Verdict> {
    let Simulation { scene, creatures, site, doors, rng, tick, .. } = simulation;
    let (creature, order) = (scene.at(place)?, mind.intent.order.as_mut()?);
    let (errand, ways) = (&mut mind.errand, creatures.navigator.ways(creature.kind));
    errand.check_progress(&creature.motion, mind.push != Vec2::ZERO);
    errand.check_route(ways);
    if errand.is_hopeless() {
        return Some(Verdict::NoWay);
    } else if !has_footing(&creature.motion) {
        return Some(Verdict::GoOn);
    }
    let surroundings = site.surroundings(doors.switches()).with_scenery(scene.scenery(), tick.0 as f64);
    let has_arrived = std::mem::take(&mut errand.has_arrived);
    let (map, now, node) = (site.map(), *tick, &mut mind.node);
    let mut thought = Thought { scene, map, surroundings, ways, now, creature, node, errand, has_arrived };
    match &mut order.goal {
        Goal::GoTo(_) if has_arrived => Some(Verdict::Done),
        Goal::GoTo(place) => Some(thought.seek(*place)),
        Goal::Patrol { stops, next } if has_arrived => {
            *next = (*next + 1) % stops.len();
            *thought.errand = Errand::default();
            Some(Verdict::Arrived)
        }
        Goal::Patrol { stops, next } => Some(thought.seek(*stops.get(*next)?)),
        Goal::Follow { target, is_close } => Some(thought.follow(*target, is_close, order.within_m)),
        Goal::Flee { threat, distance_m } => thought.flee(*threat, *distance_m),
        Goal::Wander { centre, radius_m, pause } => thought.wander(*centre, *radius_m, *pause, rng),
    }
}

struct Thought<'a> {
    scene: &'a Scene,
    map: &'a Map,
    surroundings: Surroundings<'a>,
    ways: &'a Ways,
    now: Tick,
    creature: &'a Entity,
    node: &'a mut Node,
    errand: &'a mut Errand,
    /// At the end of a route, since the last thought.
    has_arrived: bool,
}

impl Thought<'_> {
    fn is_under_way(&self) -> bool {
        self.errand.route.is_some() || self.errand.ticket.is_some()
    }

    fn seek(&self, place: Vec3) -> Verdict {
        if self.is_under_way() { Verdict::GoOn } else { Verdict::Seek(place) }
    }

    fn spot(&mut self) -> Option<Spot> {
        self.ways.graph().relocate(navigator::sunk(self.map, self.creature.position()), self.node)
    }

    /// How far a straight line from a spot gets.
    fn trace(&self, from: Spot, way_m: Vec2) -> Spot {
        self.ways.graph().trace(from, from.point + way_m / self.ways.graph().cell_m())
    }

    fn follow(&mut self, target: EntityId, is_close: &mut bool, within_m: f32) -> Verdict {
        let Some(goal) = self.scene.present(target).map(Entity::position) else {
            let patience = self.surroundings.rate.ticks_in(TARGET_PATIENCE);
            let is_over = self.now >= *self.errand.deadline.get_or_insert(self.now + patience);
            return if is_over { Verdict::NoWay } else { Verdict::GoOn };
        };
        let (here, was_close) = (self.creature.position(), *is_close);
        let (distance_m, knees) = (here.distance(goal), Vec3::Y * self.surroundings.tuning.step_height_m as f32);
        *is_close = match was_close {
            true => distance_m <= within_m + DRIFT_M,
            false => distance_m <= within_m.max(DRIFT_M) && self.surroundings.is_clear(here + knees, goal + knees),
        };
        if *is_close {
            *self.errand = Errand::default();
            self.errand.facing = (goal - here).xz().try_normalize();
            return if was_close { Verdict::GoOn } else { Verdict::Arrived };
        }
        self.errand.facing = None;
        self.errand.deadline = None;
        self.errand.is_blocked = distance_m <= within_m;
        if self.errand.aim.is_none_or(|aim| aim.distance(goal) > DRIFT_M.max(DRIFT_SHARE * distance_m)) {
            self.errand.forget_setbacks();
            return Verdict::Seek(goal);
        } else if self.has_arrived {
            // The mesh ends short of its target.
            self.errand.note_setback(0.0);
        }
        self.seek(goal)
    }

    fn flee(&mut self, threat: EntityId, safe_m: f32) -> Option<Verdict> {
        let here = self.creature.position();
        let Some(danger) = self.scene.present(threat).map(Entity::position).filter(|it| it.distance(here) < safe_m)
        else {
            return Some(Verdict::Done);
        };
        let gain_m = |place: Vec3| place.distance(danger) - here.distance(danger);
        if self.is_under_way() && self.errand.aim.is_some_and(|aim| gain_m(aim) > 0.0) {
            return Some(Verdict::GoOn);
        }
        let (from, graph) = (self.spot()?, self.ways.graph());
        let ways = (0..ESCAPES).map(|index| Vec2::from_angle(TAU * f32::from(index) / f32::from(ESCAPES)) * ESCAPE_M);
        let ends = ways.map(|way| self.trace(from, way)).map(|end| (gain_m(graph.position(end)), end));
        let (_, end) = ends.filter(|&(gain_m, _)| gain_m > DRIFT_M).max_by(|a, b| a.0.total_cmp(&b.0))?;
        self.errand.aim = Some(graph.position(end));
        self.errand.follow(Route::straight(self.ways, from, end));
        Some(Verdict::GoOn)
    }

    fn wander(
        &mut self,
        centre: Vec3,
        radius_m: f32,
        pause: Duration,
        rng: &mut Xoshiro256PlusPlus,
    ) -> Option<Verdict> {
        if self.is_under_way() {
            return Some(Verdict::GoOn);
        }
        // One that has just woken is anywhere in its pause, so that a pack does not set off as one.
        let least = if self.has_arrived { 0.5 } else { 0.0 };
        let pause_ticks = self.surroundings.rate.fractional(pause.min(Duration::from_secs(86_400)));
        let until = || self.now + (pause_ticks * rng.random_range(least..1.5)) as i64;
        if self.now < *self.errand.deadline.get_or_insert_with(until) {
            return Some(if self.has_arrived { Verdict::Arrived } else { Verdict::GoOn });
        }
        *self.errand = Errand::default();
        let offset = (centre - self.creature.position()).xz();
        if offset.length() > radius_m + 1.0 {
            return Some(Verdict::Seek(centre));
        }
        // It takes no search, and a line between two places of a circle stays within that.
        let from = self.spot()?;
        self.errand.follow(Route::straight(self.ways, from, self.trace(from, offset + in_circle(rng, radius_m))));
        Some(Verdict::GoOn)
    }
}
