//! All that is done to a simulation from outside, as data.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tickmesh_wire::course::Courses;
use tickmesh_wire::notice::Goodbye;
use tickmesh_wire::worlds::WorldNumber;
use tickmesh_wire::{Capabilities, EntityId, InputNumber, Tick, ZoneId};

use super::digest::Digest;
use super::keyframe::{self, Whereabouts};
use super::moves::Moves;
use crate::format::Epoch;
use crate::format::actor::{Address, StoredMessage};
use crate::format::actor_storage::StoredActor;
use crate::format::audience::Audience;
use crate::format::effect::{Effect, Post};
use crate::format::layout::Layouts;
use crate::format::ledger::{Outcome, Receipt};
use crate::format::news::News;
use crate::format::payment::PendingPayment;
use crate::format::peer::Sighting;
use crate::format::player::AvatarImage;
use crate::format::travel::{Place, TravelFailure};
use crate::frame::{Aiming, Inputs, Ticks};
use crate::hosting::LoadedWorld;
use crate::simulation::entity::EntityCopy;
use crate::simulation::players::no_session;
use crate::simulation::rules::Arrival;
use crate::simulation::{
    Entity, Login, Simulation, TickInput, contacts, courses, logins, markers, news, payments, switch, travel, views,
};

/// What a zone does to its simulation between two steps, and needs no answer to.
#[derive(Serialize, Deserialize)]
pub(crate) enum Change {
    /// Whether it has been populated, its open doors, and an instance's key.
    Start(bool, Vec<String>, Option<String>),
    Layouts(Arc<Layouts>),
    Tidy,
    Post(EntityId, Post),
    Affect(EntityId, Effect),
    Undelivered(EntityId, Effect),
    FailCalls(Duration),
    Receipt(EntityId, Receipt),
    Paid(EntityId, PendingPayment, Outcome),
    Touch(EntityId),
    StampRow(EntityId),
    SetEpoch(EntityId, Epoch),
    /// Drops an own entity of which a later generation exists.
    Fence(EntityId),
    Remove(EntityId),
    TakeOver(EntityId, Epoch, Login),
    Rename(EntityId, String),
    AddCapabilities(EntityId, Capabilities),
    NameWorld(EntityId),
    Dismiss(EntityId, Goodbye),
    AnnounceLeaver(EntityId),
    PrepareToLeave(EntityId),
    FailJourney(EntityId, ZoneId, TravelFailure),
    /// A neighbour's entities, their audiences, and those that have gone.
    Ghosts(ZoneId, Vec<Sighting>, BTreeMap<EntityId, Arc<Audience>>, Vec<(EntityId, Epoch)>),
    Door(u16, bool),
    Courses(Courses),
    Rescue(EntityId),
    FollowMarker(EntityId),
    FollowMarkers,
    News(Arc<News>),
    ShowActor(Address, StoredActor),
}

impl Change {
    pub(super) fn apply(self, simulation: &mut Simulation) {
        match self {
            Self::Start(is_populated, doors, key) => simulation.start(is_populated, &doors, key),
            Self::Layouts(layouts) => simulation.set_layouts(&layouts),
            Self::Tidy => simulation.tidy(),
            Self::Post(to, post) => simulation.handle_post(to, post),
            Self::Affect(id, effect) => simulation.affect(id, effect),
            Self::Undelivered(to, effect) => simulation.handle_undelivered(to, effect),
            Self::FailCalls(time) => simulation.fail_calls(time),
            Self::Receipt(id, receipt) => simulation.give_receipt(id, receipt),
            Self::Paid(id, payment, outcome) => payments::tell_rules(simulation, id, &payment, outcome),
            Self::Touch(id) => simulation.touch(id),
            Self::StampRow(id) => simulation.stamp_row(id),
            Self::SetEpoch(id, epoch) => simulation.set_epoch(id, epoch),
            Self::Fence(id) => simulation.fence(id),
            Self::Remove(id) => _ = simulation.remove(id),
            Self::TakeOver(id, epoch, login) => logins::take_over(simulation, id, epoch, login),
            Self::Rename(id, name) => logins::rename(simulation, id, name),
            Self::AddCapabilities(id, capabilities) => simulation.add_capabilities(id, capabilities),
            Self::NameWorld(id) => simulation.note_world_named(id),
            Self::Dismiss(id, goodbye) => simulation.dismiss(id, goodbye),
            Self::AnnounceLeaver(id) => logins::announce_leaver(simulation, id),
            Self::PrepareToLeave(id) => logins::prepare_to_leave(simulation, id),
            Self::FailJourney(id, zone, why) => travel::fail_journey(simulation, id, zone, why),
            Self::Ghosts(zone, seen, audiences, gone) => {
                for sighting in seen {
                    let audience = audiences.get(&sighting.id);
                    simulation.handle_sighting(zone, sighting, audience);
                }
                for (id, epoch) in gone {
                    simulation.handle_ghost_gone(id, epoch);
                }
            }
            Self::Door(door, is_open) => simulation.set_door(door, is_open),
            Self::Courses(courses) => courses::learn(simulation, &courses),
            Self::Rescue(id) => switch::rescue(simulation, id),
            Self::FollowMarker(id) => markers::follow_marker(simulation, id),
            Self::FollowMarkers => markers::follow_markers(simulation),
            Self::News(news) => news::receive(simulation, &news),
            Self::ShowActor(address, actor) => views::show_stored(simulation, &address, &actor),
        }
    }
}

/// A call whose answer a replay has no use for, or whose arguments had to be copied.
#[derive(Serialize, Deserialize)]
pub(crate) enum Call {
    Admit(EntityCopy),
    Join(EntityCopy, Option<Place>, Login, Arrival),
    Arrive(Vec<EntityCopy>, Option<(EntityId, AvatarImage)>, WorldNumber),
    PrepareToDepart(EntityId),
    Depart(Vec<EntityId>, ZoneId),
    HoldBack(EntityId),
    Administer(Option<EntityId>, String),
    Deliver(EntityId, StoredMessage),
    TakePending(EntityId, Vec<u64>),
    SwitchWorld(Whereabouts),
}

impl Call {
    fn repeat(self, simulation: &mut Simulation, worlds: &BTreeMap<WorldNumber, LoadedWorld>) -> Result<(), String> {
        let rules = simulation.rules.clone();
        let entity = |copy| Entity::from_copy(copy, &rules);
        match self {
            Self::Admit(copy) => simulation.admit(entity(copy)?),
            Self::Join(copy, exit, login, arrival) => logins::join(simulation, entity(copy)?, exit, login, arrival),
            Self::Arrive(copies, player, world) => {
                let entities = copies.into_iter().map(entity).collect::<Result<_, _>>()?;
                travel::arrive(simulation, entities, player.map(|(id, avatar)| (id, no_session(), avatar)), world);
            }
            Self::PrepareToDepart(id) => _ = travel::prepare_to_depart(simulation, id),
            Self::Depart(ids, zone) => _ = travel::depart(simulation, &ids, zone),
            Self::HoldBack(id) => _ = logins::hold_back(simulation, id),
            Self::Administer(id, json) => _ = simulation.administer(id, &json),
            Self::Deliver(id, message) => _ = contacts::deliver(simulation, id, message),
            Self::TakePending(id, nonces) => _ = payments::take_pending(simulation, id, &nonces),
            Self::SwitchWorld(whereabouts) => switch::begin(simulation, whereabouts.site(worlds)?),
        }
        Ok(())
    }
}

/// What most passes have none of: commands, silent pilots, downloads, aims, border switches and congested entities.
type Rarities = (
    Vec<(EntityId, Bytes)>,
    Vec<EntityId>,
    Vec<(EntityId, WorldNumber)>,
    Vec<(EntityId, InputNumber, Aiming)>,
    Vec<u16>,
    Vec<EntityId>,
);

/// A [`TickInput`] without names, since they would be most of an idle zone's recording.
#[derive(Serialize, Deserialize)]
pub(crate) struct Step(Tick, u16, Bytes, Rarities, u64, [bool; 2]);

impl Step {
    pub(super) fn pack(input: &TickInput, moves: &mut Moves) -> Self {
        let TickInput { ticks, players, border_switches, congested, is_ledger_busy, max_rewind, is_paused } = input;
        let rarities = (
            players.commands.clone(),
            players.silent_pilots.clone(),
            players.downloads.clone(),
            players.aims.clone(),
            border_switches.clone(),
            congested.iter().copied().collect(),
        );
        let (moves, max_rewind_ns) = (moves.pack(&players.moves, ticks.first), max_rewind.as_nanos() as u64);
        Self(ticks.first, ticks.count() as u16, moves, rarities, max_rewind_ns, [*is_ledger_busy, *is_paused])
    }

    pub(crate) fn unpack(self, moves: &mut Moves) -> Result<TickInput, String> {
        let Self(first, count, packed, rarities, max_rewind_ns, [is_ledger_busy, is_paused]) = self;
        let (commands, silent_pilots, downloads, aims, border_switches, congested) = rarities;
        let moves = moves.unpack(&packed, first).or(Err("its moves do not decode"))?;
        Ok(TickInput {
            ticks: Ticks { first, last: first + i64::from(count.max(1) - 1) },
            players: Inputs { commands, moves, silent_pilots, downloads, aims },
            border_switches,
            congested: congested.into_iter().collect(),
            is_ledger_busy,
            max_rewind: Duration::from_nanos(max_rewind_ns),
            is_paused,
        })
    }
}

/// One item of a recording. `C` is a [`Change`], or a reference to one.
#[derive(Serialize, Deserialize)]
pub(crate) enum Entry<C = Change> {
    #[serde(rename = "c")]
    Change(C),
    Call(Box<Call>),
    #[serde(rename = "s")]
    Step(Step),
    /// What the step before came to.
    #[serde(rename = "f")]
    Frame(Digest),
    /// A keyframe was taken here.
    Settle,
    /// The zone panicked, with this message.
    Panic(String),
}

/// Repeats an entry that is neither a step nor its outcome.
pub(crate) fn repeat(
    entry: Entry,
    simulation: &mut Simulation,
    worlds: &BTreeMap<WorldNumber, LoadedWorld>,
) -> Result<(), String> {
    match entry {
        Entry::Change(change) => change.apply(simulation),
        Entry::Call(call) => call.repeat(simulation, worlds)?,
        Entry::Settle => _ = keyframe::settle(simulation),
        Entry::Step(_) | Entry::Frame(_) | Entry::Panic(_) => {}
    }
    Ok(())
}
