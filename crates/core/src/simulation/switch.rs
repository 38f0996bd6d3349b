//! Takes a running simulation from one world to the next.
//!
//! A client hears of the switch half a round trip late, and has sent inputs meanwhile. Those are stepped in the world
//! before, as it stood at the switch, until one names the new world. So the switch itself corrects nobody.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use glam::Vec3;
use serde::{Deserialize, Serialize};
use tickmesh_wire::course::Courses;
use tickmesh_wire::motion::Ride;
use tickmesh_wire::snapshot::SnapCause;
use tickmesh_wire::worlds::WorldNumber;
use tickmesh_wire::{EntityId, Tick};
use tickmesh_world::{Map, Scenery, Surroundings};

use super::areas::Areas;
use super::creatures::{Creatures, sized};
use super::rules::{Hook, Motor};
use super::{Doors, Entity, Simulation, Site, courses, markers};
use crate::format::effect::Effect;
use crate::format::travel::Destination;
use crate::tally::Count;

/// How long a client can go on in the world before. It covers any playable round trip, and bounds a cheat.
const GRACE: Duration = Duration::from_secs(2);
/// How long doors that were open stay so, while their owners in the new world have yet to say.
const DOOR_GRACE: Duration = Duration::from_millis(500);
/// Entities that are fitted into the new world in one tick. Each takes some tens of microseconds.
const ENTITIES_PER_TICK: usize = 128;

/// The world before, as it stood at the switch.
pub(super) struct Former {
    site: Arc<Site>,
    switches: Vec<u16>,
    scenery: Scenery,
    ended: Tick,
    /// The players whose inputs are still stepped in it.
    stragglers: BTreeSet<EntityId>,
}

impl Former {
    /// Without its platforms and colliders.
    pub(super) fn level(&self) -> Surroundings<'_> {
        self.site.surroundings(&self.switches)
    }

    pub(super) fn scenery(&self) -> &Scenery {
        &self.scenery
    }

    fn surroundings(&self, tick: f64) -> Surroundings<'_> {
        self.level().with_scenery(&self.scenery, tick)
    }

    pub(super) fn has(&self, player: EntityId) -> bool {
        self.stragglers.contains(&player)
    }
}

/// What the last switch means to a client that cannot follow one.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Change {
    pub(crate) from: WorldNumber,
    pub(crate) has_new_level: bool,
    pub(crate) has_new_tuning: bool,
}

/// What is left to do of a switch.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Switch {
    #[serde(skip)]
    former: Option<Former>,
    /// The entities that have yet to be fitted into the new world, with the first last.
    unsettled: Vec<EntityId>,
    last_change: Option<Change>,
}

impl Switch {
    pub(super) fn former(&self) -> Option<&Former> {
        self.former.as_ref()
    }

    pub(crate) fn last_change(&self) -> Option<Change> {
        self.last_change
    }

    pub(crate) fn is_resettling(&self) -> bool {
        !self.unsettled.is_empty()
    }

    /// Whether an entity stays in this zone for now, since only this one knows the world that it comes from.
    pub(crate) fn holds(&self, id: EntityId) -> bool {
        if id.is_character() { self.former().is_some_and(|former| former.has(id)) } else { self.is_resettling() }
    }
}

/// Whether a zone is on the same map in both. If not, its entities are to be saved and removed before the switch.
pub(crate) fn keeps_map(before: &Site, site: &Site) -> bool {
    before.map().name == site.map().name && before.is_instance() == site.is_instance()
}

pub(crate) fn begin(simulation: &mut Simulation, site: Arc<Site>) {
    end_former(simulation);
    courses::issue_drives(simulation);
    let before = std::mem::replace(&mut simulation.site, site.clone());
    simulation.set_layouts(&simulation.territory.layouts().clone());
    let is_same_map = keeps_map(&before, &site);
    let mut former = Former {
        switches: simulation.doors.switches().into(),
        scenery: simulation.scene.scenery().clone(),
        ended: simulation.tick,
        stragglers: simulation.players.ids().into_iter().collect(),
        site: before.clone(),
    };
    let courses = if is_same_map { carry_courses(&former, site.map()) } else { Courses::new() };
    simulation.creatures = Creatures::default();
    simulation.areas = simulation.areas.take().map(|_| Areas::new(site.map()));
    let thrown =
        simulation.scene.set_site(site.clone(), courses, |entity| carry_ride(entity, before.map(), site.map()));
    carry_doors(simulation, &before, is_same_map);
    // A client that missed an earlier world is in none that this zone has.
    former.stragglers.retain(|&id| simulation.players.get(id).is_some_and(|it| it.world() == Some(before.number())));
    let lost: Vec<_> = simulation.players.ids().into_iter().filter(|&id| !former.has(id)).collect();
    simulation.switch.former = is_same_map.then_some(former);
    simulation.switch.last_change = Some(Change {
        from: before.number(),
        has_new_level: before.level() != site.level(),
        has_new_tuning: before.world().tuning != site.world().tuning,
    });
    if is_same_map {
        for &id in &thrown {
            simulation.players.snap(id, SnapCause::Teleport);
        }
        for id in thrown.into_iter().chain(lost) {
            settle_player(simulation, id);
        }
        markers::refurnish_instance(simulation, before.map());
        plan_journeys_again(simulation);
    } else {
        evacuate(simulation, &before);
    }
    resettle_all(simulation);
    simulation.tally.add(Count::WorldChanges, 1);
    simulation.run(Hook::WorldChanged(before.world()));
}

/// A platform that the rules have driven stays on its course.
fn carry_courses(former: &Former, map: &Map) -> Courses {
    let index_now = |index: u16| map.platform_index(former.site.map().platforms.get(usize::from(index))?.name());
    let courses = former.scenery.courses().iter().filter_map(|(&index, it)| Some((index_now(index)?, it.clone())));
    courses.filter(|&(index, _)| map.platforms[usize::from(index)].stops().len() == 1).collect()
}

/// Keeps a rider on the platform of the same name. Returns whether that is another one to its client.
fn carry_ride(entity: &mut Entity, before: &Map, map: &Map) -> bool {
    let Some(ride) = entity.motion.ride else { return false };
    let platform = before.platforms.get(usize::from(ride.platform)).filter(|_| before.name == map.name);
    if platform.is_some() && platform == map.platforms.get(usize::from(ride.platform)) {
        return false;
    }
    entity.board(platform.and_then(|it| map.platform_index(it.name())).map(|index| Ride::new(index, ride.position)));
    entity.note_warp();
    entity.touched = true;
    true
}

/// Doors stay as they are, by name. The new owner of each that this zone loses is told how.
fn carry_doors(simulation: &mut Simulation, before: &Site, is_same_map: bool) {
    let site = simulation.site.clone();
    let index_now = |door: u16| {
        let name = &before.map().doors.get(usize::from(door)).filter(|_| is_same_map)?.name;
        site.map().doors.iter().position(|door| door.name == *name).map(|index| index as u16)
    };
    let is_own = |door: &u16| site.door_owner(*door) == Some(site.id());
    let open: Vec<_> = simulation.doors.switches().iter().filter_map(|&switch| index_now(switch)).collect();
    simulation.doors = Doors::new(open.iter().copied().filter(is_own));
    simulation.doors.set_assumed(open.iter().copied().filter(|door| !is_own(door)).collect());
    simulation.scene.set_open_doors(simulation.doors.switches());
    for door in before.own_doors().filter_map(index_now).filter(|door| !is_own(door)) {
        simulation.set_door(door, open.contains(&door));
    }
}

fn plan_journeys_again(simulation: &mut Simulation) {
    for (player, destination) in simulation.players.take_destinations() {
        simulation.affect(player, Effect::Travel(destination));
    }
}

/// Sends away the players of a zone that has lost its map: to the same place if the world still has that.
fn evacuate(simulation: &mut Simulation, before: &Site) {
    let (site, map) = (simulation.site.clone(), &before.map().name);
    let is_still_there = !before.is_instance() && site.world().maps.iter().any(|it| it.name == *map && !it.instanced);
    simulation.players.take_destinations();
    for player in simulation.players.ids() {
        let position = simulation.scene.own(player).map(Entity::position);
        let destination =
            if is_still_there { Destination::Map { map: map.clone(), position } } else { Destination::Exit };
        simulation.affect(player, Effect::Teleport(site.map().spawn(player.0).position, None));
        simulation.affect(player, Effect::Travel(destination));
    }
}

/// Those that are awake come first.
pub(super) fn resettle_all(simulation: &mut Simulation) {
    let others = simulation.scene.iter_all_own().map(|entity| entity.id).filter(|id| !id.is_character());
    simulation.switch.unsettled = others.collect();
    simulation.switch.unsettled.reverse();
}

pub(super) fn run_tick(simulation: &mut Simulation) {
    if let Some(former) = &simulation.switch.former {
        let age = simulation.tick - former.ended;
        if age > simulation.site.rate().ticks_in(DOOR_GRACE) {
            simulation.doors.set_assumed(Vec::new());
        }
        if age > simulation.site.rate().ticks_in(GRACE) {
            end_former(simulation);
        }
    }
    for _ in 0..ENTITIES_PER_TICK {
        let Some(id) = simulation.switch.unsettled.pop() else { return };
        markers::follow_marker(simulation, id);
        rescue(simulation, id);
        simulation.scene.stir(id);
    }
}

fn end_former(simulation: &mut Simulation) {
    let stragglers = simulation.switch.former.as_mut().map(|former| std::mem::take(&mut former.stragglers));
    for player in stragglers.unwrap_or_default() {
        rescue(simulation, player);
    }
    simulation.switch.former = None;
    simulation.doors.set_assumed(Vec::new());
}

/// Has a player be stepped in the zone's world from now on.
pub(crate) fn settle_player(simulation: &mut Simulation, player: EntityId) {
    if let Some(former) = &mut simulation.switch.former {
        former.stragglers.remove(&player);
    }
    rescue(simulation, player);
}

/// A straggler cannot ride a platform that only the world before has there.
pub(super) fn check_ride(simulation: &mut Simulation, player: EntityId) {
    let Simulation { switch: Switch { former: Some(former), .. }, scene, site, .. } = simulation else { return };
    if former.has(player) && scene.own_mut(player).is_some_and(|it| carry_ride(it, former.site.map(), site.map())) {
        simulation.players.snap(player, SnapCause::Teleport);
        settle_player(simulation, player);
    }
}

/// Readies entities that left another zone while that had an earlier world.
pub(super) fn convert(simulation: &Simulation, entities: &mut [Entity], from: WorldNumber) {
    let former = simulation.switch.former().filter(|former| former.site.number() == from);
    for entity in entities {
        match former {
            Some(former) => _ = carry_ride(entity, former.site.map(), simulation.site.map()),
            None => entity.board(None),
        }
    }
}

/// Takes in an own entity that may not have seen this world yet.
pub(super) fn welcome(simulation: &mut Simulation, id: EntityId) {
    let named = simulation.players.get(id).map(|player| player.world());
    match (named, &mut simulation.switch.former) {
        (None, _) => simulation.switch.unsettled.push(id),
        (Some(named), Some(former)) if named == Some(former.site.number()) => _ = former.stragglers.insert(id),
        (Some(_), _) => rescue(simulation, id),
    }
}

/// Moves an own entity to the nearest safe place, if the new world is why it is in none.
pub(crate) fn rescue(simulation: &mut Simulation, id: EntityId) {
    let Some(entity) = simulation.scene.present(id).filter(|entity| entity.ghost.is_none()) else { return };
    let (spec, now, position) = (simulation.rules.kind(entity.kind), simulation.tick.0 as f64, entity.position());
    let is_safe_in = |surroundings: Surroundings| {
        let mut tuning = spec.tuning(surroundings.tuning);
        tuning.height_m = tuning.height_m_in(entity.motion.stance);
        sized(surroundings, &tuning).is_safe(position)
    };
    // A body is not shaped like a character, so only a change tells that it is in trouble.
    let was_safe =
        || simulation.switch.former().map_or(spec.motor == Motor::Legs, |it| is_safe_in(it.surroundings(now)));
    let is_carried = entity.motion.ride.is_some() || simulation.players.ship_of(id).is_some();
    if spec.motor == Motor::None || is_carried || is_safe_in(simulation.surroundings(now)) || !was_safe() {
        return;
    }
    let tuning = spec.tuning(&simulation.site.world().tuning);
    let surroundings = sized(simulation.surroundings(now), &tuning);
    let lift_m = if spec.motor == Motor::Legs { 0.0 } else { tuning.height_m as f32 / 2.0 };
    let refuge = surroundings.refuge(position) + Vec3::Y * lift_m;
    simulation.tally.add(Count::Rescues, 1);
    simulation.affect(id, Effect::Teleport(refuge, None));
}
