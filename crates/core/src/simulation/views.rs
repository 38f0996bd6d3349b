//! Sends players the views of the shared actors that they watch.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;
use std::time::Duration;

use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};
use tickmesh_wire::{Delivery, EntityId};

use super::{Output, Simulation};
use crate::format::actor::Address;
use crate::format::actor_storage::StoredActor;
use crate::format::effect::Effect;
use crate::format::news::View;

/// What one actor's views take of a watcher's link. Past it, some are skipped, but never the last.
const BYTES_PER_S: f64 = 1_024.0;
const LEAD: Duration = Duration::from_secs(1);

#[derive(Default, Serialize, Deserialize)]
struct Watch {
    /// With some who no longer are.
    watchers: BTreeSet<EntityId>,
    /// The newest that the zone knows of.
    view: Option<View>,
    /// When the views that have been sent will have gone out at their rate.
    drained_at: Duration,
    /// Whether the newest has yet to be sent.
    is_held: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Views(BTreeMap<Address, Watch>);

impl Views {
    pub(crate) fn watched(&self) -> impl Iterator<Item = &Address> {
        self.0.keys()
    }

    /// Of a watched actor, unless nothing is known of it yet.
    pub(crate) fn version(&self, address: &Address) -> Option<i64> {
        Some(self.0.get(address)?.view.as_ref()?.version)
    }
}

/// Shows an own entity the actors that it watches, from now on.
pub(super) fn watch(simulation: &mut Simulation, id: EntityId) {
    let Some(contacts) = simulation.scene.own(id).and_then(|entity| entity.contacts.as_ref()) else { return };
    for address in contacts.watched.iter().map(|watched| watched.address.clone()).collect::<Vec<_>>() {
        let watch = simulation.views.0.entry(address.clone()).or_default();
        watch.watchers.insert(id);
        match watch.view.clone() {
            Some(view) => tell(simulation, id, &address, &view),
            None => simulation.outputs.push(Output::ReadActor(address)),
        }
    }
}

/// For a character that has a new client.
pub(super) fn show_again(simulation: &mut Simulation, player: EntityId) {
    let contacts = simulation.scene.own_mut(player).and_then(|entity| entity.contacts.as_mut());
    for watched in contacts.into_iter().flat_map(|contacts| &mut contacts.watched) {
        watched.version = None;
    }
    watch(simulation, player);
}

/// Forgets those who no longer watch, and sends the views that were held back.
pub(super) fn tidy(simulation: &mut Simulation) {
    let Simulation { views, scene, .. } = simulation;
    views.0.retain(|address, Watch { watchers, .. }| {
        let contacts = |id| scene.own(id).and_then(|entity| entity.contacts.as_ref());
        watchers.retain(|&id| contacts(id).is_some_and(|it| it.watched.iter().any(|it| it.address == *address)));
        !watchers.is_empty()
    });
    let held = views.0.iter().filter(|(_, watch)| watch.is_held).map(|(address, _)| address.clone());
    for address in held.collect::<Vec<_>>() {
        send(simulation, &address);
    }
}

/// Takes what the database has of an actor.
pub(crate) fn show_stored(simulation: &mut Simulation, address: &Address, actor: &StoredActor) {
    let view = simulation.rules.shared().actor(address).and_then(|kind| kind.view(actor.state.as_ref()));
    let note = |why: &String| simulation.mistakes.note(format!("an actor of {:?} has no view: {why}", address.kind));
    let json = view.inspect_err(note).unwrap_or_default();
    show(simulation, address, View { version: actor.version, json });
}

pub(super) fn show(simulation: &mut Simulation, address: &Address, view: View) {
    let is_news = |watch: &&mut Watch| watch.view.as_ref().is_none_or(|known| known.version < view.version);
    let Some(watch) = simulation.views.0.get_mut(address).filter(is_news) else { return };
    watch.view = Some(view);
    send(simulation, address);
}

fn send(simulation: &mut Simulation, address: &Address) {
    let now = simulation.time();
    let Some(watch) = simulation.views.0.get_mut(address) else { return };
    watch.is_held = watch.drained_at > now + LEAD;
    let Some(view) = watch.view.clone().filter(|_| !watch.is_held) else { return };
    let bytes = view.json.as_ref().map_or(0, |json| json.len());
    watch.drained_at = now.max(watch.drained_at) + Duration::from_secs_f64(bytes as f64 / BYTES_PER_S);
    for player in watch.watchers.clone() {
        tell(simulation, player, address, &view);
    }
}

/// A player who has come from another zone may have been sent this view, or a later one.
fn tell(simulation: &mut Simulation, player: EntityId, address: &Address, view: &View) {
    let Some(contacts) = simulation.scene.own_mut(player).and_then(|entity| entity.contacts.as_mut()) else { return };
    let mut watched = contacts.watched.iter_mut();
    let Some(watched) = watched.find(|it| it.address == *address && it.version < Some(view.version)) else { return };
    let hash = FxBuildHasher.hash_one(&view.json);
    let is_other = watched.version.is_none() || watched.hash != hash;
    watched.version = Some(view.version);
    watched.hash = hash;
    if let Some(json) = view.json.clone().filter(|_| is_other) {
        simulation.affect(player, Effect::Event(Delivery::Reliable, json));
    }
}
