//! Brings a player into the simulation and out of it again, and tells the rules of each step.

use std::time::Duration;

use tickmesh_wire::EntityId;

use super::rules::{Arrival, Hook};
use super::{Entity, Login, Output, Simulation, switch, views};
use crate::format::Epoch;
use crate::format::travel::Place;

/// The longest that the rules can keep a character whose session has ended.
const MAX_LINGER: Duration = Duration::from_secs(600);

/// Brings a character into the world. `exit` is where it entered the instance that it is in.
pub(super) fn join(simulation: &mut Simulation, entity: Entity, exit: Option<Place>, login: Login, arrival: Arrival) {
    let id = entity.id;
    simulation.admit(entity);
    let place = simulation.scene.place_of(id).expect("it was just admitted");
    simulation.players.join(id, place, exit, login);
    simulation.run(Hook::Join(id, arrival));
}

/// Gives a character that is in the world to a new login.
pub(super) fn take_over(simulation: &mut Simulation, player: EntityId, epoch: Epoch, login: Login) {
    // To the rules, one who had logged out leaves and comes back.
    let had_left = simulation.players.is_lingering(player);
    if had_left {
        simulation.run(Hook::Leave(player));
    }
    simulation.ships().set_flying(player, false);
    simulation.set_epoch(player, epoch);
    simulation.players.take_over(player, login);
    if simulation.switch.holds(player) {
        switch::settle_player(simulation, player);
    }
    views::show_again(simulation, player);
    if had_left {
        simulation.run(Hook::Join(player, Arrival::Login));
    }
}

/// Gives a player the name that an operator has given it.
pub(super) fn rename(simulation: &mut Simulation, id: EntityId, name: String) {
    if let Some(player) = simulation.players.get_mut(id).filter(|player| player.name() != name) {
        player.set_name(name);
        simulation.run(Hook::Renamed(id));
    }
}

/// Keeps a dismissed player in the world for another pass if the rules want that, and returns whether they do.
pub(super) fn hold_back(simulation: &mut Simulation, player: EntityId) -> bool {
    let now = simulation.time();
    let Some(gone_for) = simulation.players.gone_for(player, now) else { return false };
    let stays = gone_for < MAX_LINGER && simulation.rules.clone().stays(simulation, player, gone_for);
    if stays && simulation.players.begin_lingering(player, now) {
        simulation.outputs.push(Output::Lingers(player));
    }
    stays
}

/// Gives the rules their last word on a player.
pub(super) fn announce_leaver(simulation: &mut Simulation, player: EntityId) {
    simulation.run(Hook::Leave(player));
}

/// Readies a player to be saved and removed, once what the rules last asked for it has been routed.
pub(super) fn prepare_to_leave(simulation: &mut Simulation, player: EntityId) {
    for effect in simulation.posts.take_outcomes(player) {
        simulation.affect(player, effect);
    }
    simulation.ships().vacate(player);
}
