//! Takes entities out of the simulation for another zone, and brings in those that come from one.

use tickmesh_wire::worlds::WorldNumber;
use tickmesh_wire::{DropReason, EntityId, ZoneId};

use super::{Entity, Simulation, areas, contacts, news, switch};
use crate::format::effect::Effect;
use crate::format::entity::{EntityImage, Ghost};
use crate::format::player::AvatarImage;
use crate::format::ticket::SessionId;
use crate::format::travel::{Place, TravelFailure};

/// Ends a player's journey if it still leads to this zone, and tells the rules why.
pub(crate) fn fail_journey(simulation: &mut Simulation, player: EntityId, zone: ZoneId, why: TravelFailure) {
    if let Some(destination) = simulation.players.end_journey(player, zone).and_then(|journey| journey.destination) {
        simulation.post(player, Effect::TravelFailed(destination, why));
    }
}

/// Readies an entity to go to another zone. Returns it, and the ship that goes with it.
pub(crate) fn prepare_to_depart(simulation: &mut Simulation, id: EntityId) -> Vec<EntityId> {
    if simulation.players.contains(id) {
        news::note_heard(simulation, id);
    }
    if simulation.players.has_journey(id) {
        areas::leave_all(simulation, id);
        if let Some(entity) = simulation.scene.own(id).filter(|_| !simulation.site.is_instance()) {
            simulation
                .players
                .set_exit(id, Place { map: simulation.site.map().name.clone(), position: entity.position() });
        }
        if simulation.players.ship_of(id).is_some() {
            simulation.ships().disembark(id);
        }
    }
    [id].into_iter().chain(simulation.players.ship_of(id)).collect()
}

/// Gives up what [`prepare_to_depart`] named.
pub(crate) fn depart(
    simulation: &mut Simulation,
    ids: &[EntityId],
    zone: ZoneId,
) -> (Vec<EntityImage>, Option<AvatarImage>) {
    let is_portal = simulation.players.has_journey(ids[0]);
    let avatar = simulation.players.remove(ids[0]);
    let entities = ids
        .iter()
        .filter_map(|&id| simulation.scene.get(id))
        .map(|it| it.to_image(&simulation.rules, simulation.site.rate()))
        .collect();
    for &id in ids {
        if is_portal {
            simulation.remove(id);
        } else if let Some(entity) = simulation.scene.own_mut(id) {
            // It stays with its history, so that those who watch it see nothing happen.
            simulation.timers.remove_entity(entity);
            entity.become_ghost(Ghost { zone, heard: simulation.tick });
            simulation.scene.sync_body(id);
        }
    }
    (entities, avatar)
}

/// Takes what another zone gave up while it had a world. Returns whether a player came with it and is here now.
pub(crate) fn arrive(
    simulation: &mut Simulation,
    mut entities: Vec<Entity>,
    player: Option<(EntityId, SessionId, AvatarImage)>,
    world: WorldNumber,
) -> bool {
    if world == simulation.site.number() {
        return admit(simulation, entities, player);
    }
    switch::convert(simulation, &mut entities, world);
    let ids: Vec<_> = entities.iter().map(|entity| entity.id).collect();
    let has_player = admit(simulation, entities, player);
    for id in ids {
        switch::welcome(simulation, id);
    }
    has_player
}

fn admit(
    simulation: &mut Simulation,
    entities: Vec<Entity>,
    player: Option<(EntityId, SessionId, AvatarImage)>,
) -> bool {
    let is_portal = player.as_ref().is_some_and(|(.., avatar)| avatar.journey.is_some());
    let mut admitted = Vec::new();
    for mut entity in entities {
        if simulation.scene.get(entity.id).is_some_and(|known| known.epoch.generation > entity.epoch.generation) {
            simulation.tally.drop(DropReason::Stale);
            continue;
        }
        if is_portal {
            // What was recorded is of another map.
            entity.track = Default::default();
            entity.watchers.clear();
        }
        // A ship has its pilot only if the player's entity, which comes first, was admitted.
        entity.pilot = entity.pilot.filter(|pilot| admitted.contains(pilot));
        admitted.push(entity.id);
        simulation.admit(entity);
    }
    let Some((id, session, mut avatar)) = player.filter(|(id, ..)| admitted.contains(id)) else { return false };
    let journey = avatar.journey.take();
    if is_portal && !simulation.site.is_instance() {
        avatar.exit = None;
    }
    let ship = avatar.mode.ship();
    seat(simulation, id, session, avatar);
    if let Some(journey) = journey {
        simulation.affect(id, Effect::Teleport(journey.position, None));
    } else if ship.is_some_and(|ship| !admitted.contains(&ship)) {
        simulation.ships().disembark(id);
    }
    news::catch_up(simulation, id);
    true
}

pub(super) fn seat(simulation: &mut Simulation, id: EntityId, session: SessionId, avatar: AvatarImage) {
    if let Some(place) = simulation.scene.place_of(id).filter(|_| simulation.scene.own(id).is_some()) {
        simulation.players.insert(id, place, session, avatar);
        simulation.ships().sync(id);
        contacts::enlist(simulation, id);
    }
}
