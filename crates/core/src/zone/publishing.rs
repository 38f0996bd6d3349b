//! Takes a zone over to a published world, and deals with the clients that cannot follow it there.

use std::sync::Arc;

use tickmesh_wire::notice::{Goodbye, Reason};

use super::login::Logins;
use super::parts::Parts;
use crate::format::worlds::{Followers, NO_PACKS};
use crate::hosting::LoadedWorld;
use crate::simulation::{Change, Site, switch};

pub(super) fn switch(world: LoadedWorld, parts: &mut Parts) {
    let Parts { simulation, checkpoints, roster, border, outbox, .. } = parts;
    let before = simulation.site();
    let map = world.world.map_index(&before.map().name);
    let map = map.filter(|&map| world.world.maps[usize::from(map)].instanced == before.is_instance());
    let site = Arc::new(Site::new(world, before.id(), map));
    if !switch::keeps_map(before, &site) {
        let others = simulation.scene().iter_all_own().map(|entity| entity.id).filter(|id| !id.is_character());
        checkpoints.put_away(others.collect(), simulation, outbox);
    }
    roster.set_world(site.shared_world().clone(), site.map_index());
    simulation.switch_world(site);
    checkpoints.handle_new_world(simulation, outbox);
    border.announce_status();
    parts.settle();
}

/// A client that cannot download the world stays if its geometry is the same. It learns new tuning from a new stream.
pub(super) fn tend_clients(parts: &mut Parts, logins: &mut Logins) {
    let (site, players) = (parts.simulation.site(), parts.simulation.players());
    let behind = players.iter().filter(|(id, it)| it.world() != Some(site.number()) && players.is_staying(*id));
    let behind: Vec<_> =
        behind.map(|(id, player)| (id, player.world(), player.follows_world(), player.capabilities())).collect();
    for (id, named, follows, capabilities) in behind {
        let change = parts.simulation.switch().last_change().filter(|change| named == Some(change.from));
        let has_level = change.is_some_and(|change| !change.has_new_level);
        let lack = capabilities.explain_lack(parts.simulation.rules().needs(parts.simulation.site().world()));
        if follows {
            if change.is_some_and(|change| change.has_new_level) && !parts.directory.serves_packs() {
                parts.simulation.apply(Change::Dismiss(id, Goodbye::from(Reason::LevelMismatch).detail(NO_PACKS)));
            }
        } else if !has_level || lack.is_some() {
            let why = lack.as_deref().unwrap_or("a new world has been published");
            parts.simulation.apply(Change::Dismiss(id, Goodbye::from(Reason::LevelMismatch).detail(why)));
        } else if change.is_some_and(|change| change.has_new_tuning) {
            logins.restart_stream(id, parts);
        } else {
            parts.simulation.apply(Change::NameWorld(id));
        }
    }
}

pub(super) fn count_followers(parts: &Parts) -> Followers {
    let (players, newest) = (parts.simulation.players(), parts.directory.newest_world());
    let mut followers = Followers { world: parts.simulation.site().number(), newest, ..Followers::default() };
    for (_, player) in players.iter().filter(|(id, _)| players.is_staying(*id)) {
        followers.fixed += u32::from(!player.follows_world());
        followers.downloading += u32::from(player.follows_world() && !player.is_ready_for(newest));
    }
    followers
}
