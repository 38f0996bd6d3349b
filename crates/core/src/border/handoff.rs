//! Moves an entity to another zone, over a border or through a portal, with no database on the way.
//!
//! The source stops simulating when it sends, and keeps saving the entity as its own until the handoff is acknowledged.
//! A refusal is a handoff back. If the destination restarts first, nobody knows whether it passed the entity on, so the
//! source only saves it as live nowhere, and a recovery with a new generation brings it back. It does the same
//! for a player who waits because the two zones cannot reach each other.

use std::time::Duration;

use tickmesh_wire::worlds::WorldNumber;
use tickmesh_wire::{EntityId, Plausible, ZoneId};

use super::{Border, Readiness};
use crate::format::effect::Effect;
use crate::format::peer::{Handoff, Mail, Travellers};
use crate::format::player::PlayerImage;
use crate::format::storage::{NewInstance, Request, Row};
use crate::format::travel::{Destination, TravelFailure};
use crate::format::{self, Settings};
use crate::hosting::Outbox;
use crate::simulation::{Change, Entity, Recorded, Simulation};
use crate::tally::Count;

/// How often the database is asked to open an instance that is not up yet.
const REOPEN_INTERVAL: Duration = Duration::from_millis(500);

/// An entity that is to go to another zone.
#[derive(Clone, Copy)]
pub(crate) struct Departure {
    pub(crate) id: EntityId,
    pub(crate) zone: ZoneId,
}

impl Border {
    /// The entities that belong in another zone, and that it can take now.
    pub(crate) fn departures(
        &mut self,
        now: Duration,
        settings: &Settings,
        simulation: &mut Recorded,
        outbox: &mut Outbox,
    ) -> Vec<Departure> {
        let mut departures = self.tend_journeys(now, settings, simulation, outbox);
        departures.extend(crossings(simulation));
        departures.retain(|&Departure { id, zone }| {
            self.peers.want(now, zone);
            let is_player = simulation.players().contains(id);
            let takes_it = if is_player { self.peers.is_open(now, zone) } else { self.peers.is_up(now, zone) };
            // Zones hear of a world or a layout within a moment of each other, and no border is a wall meanwhile.
            let agrees = self.peers.agrees(zone, simulation.site().number(), simulation.territory().revision_of(zone));
            takes_it && agrees && !simulation.switch().holds(id)
        });
        departures
    }

    fn tend_journeys(
        &mut self,
        now: Duration,
        settings: &Settings,
        simulation: &mut Recorded,
        outbox: &mut Outbox,
    ) -> Vec<Departure> {
        let mut departures = Vec::new();
        let mut overdue = Vec::new();
        let mut unopened = Vec::new();
        let world = simulation.site().number();
        for (id, journey) in simulation.journeys_mut() {
            if now > journey.until {
                overdue.push(Departure { id, zone: journey.zone });
                continue;
            }
            if now >= journey.open_at && !self.peers.is_up(now, journey.zone) {
                let key = match &journey.destination {
                    Some(Destination::Instance { key, .. }) => Some(key.clone()),
                    _ => None,
                };
                journey.open_at = now + REOPEN_INTERVAL;
                unopened.push(NewInstance {
                    zone: journey.zone,
                    key,
                    map: journey.map,
                    world,
                    opener: Some(id),
                    max_instances: settings.max_instances,
                    max_per_player: settings.instances_per_player,
                });
            }
            departures.push(Departure { id, zone: journey.zone });
        }
        for instance in unopened {
            if simulation.site().world().maps.get(usize::from(instance.map)).is_some_and(|map| map.instanced) {
                outbox.ask_store(Request::OpenInstance(instance));
            }
        }
        for Departure { id, zone } in overdue {
            simulation.apply(Change::FailJourney(id, zone, TravelFailure::TimedOut));
        }
        departures
    }

    /// Mails what the simulation and the sessions have given up. `rows` are saved for it meanwhile.
    pub(crate) fn hand_off(
        &mut self,
        now: Duration,
        to: Departure,
        travellers: &Travellers,
        rows: Vec<Row>,
        outbox: &mut Outbox,
    ) {
        for entity in &travellers.entities {
            self.whereabouts.leave_trail(now, entity.id, to.zone);
        }
        let handoff = Handoff { id: to.id, rows, contents: format::encode(travellers), sendings: 1, sent_at: now };
        self.peers.mail(to.zone, Mail::Handoff(handoff), outbox);
    }

    /// Gives up a player's handoff if it was sent by a time. Returns whether there was one.
    pub(crate) fn take_back(&mut self, player: EntityId, sent_by: Duration) -> bool {
        let Some(handoff) = self.peers.take_back(player, sent_by) else { return false };
        self.abandon(handoff);
        true
    }

    pub(super) fn handle_handoff(
        &mut self,
        now: Duration,
        from: ZoneId,
        handoff: Handoff,
        readiness: Readiness,
        simulation: &mut Recorded,
        outbox: &mut Outbox,
    ) {
        if handoff.id == EntityId(0) {
            return;
        }
        let is_returning = handoff.sendings > 1;
        let (entities, mut player, world) = match unpack(&handoff, simulation) {
            Ok(unpacked) => unpacked,
            Err(why) => {
                outbox.warn(format!("entity {} cannot come here: {why}", handoff.id));
                return self.refuse(now, from, handoff, outbox);
            }
        };
        if is_returning {
            self.peers.note_refusal(from);
            let journey = player.as_mut().and_then(|player| player.avatar.journey.take());
            if let Some(destination) = journey.and_then(|journey| journey.destination) {
                simulation.post(handoff.id, Effect::TravelFailed(destination, TravelFailure::Refused));
            }
        } else if readiness.is_running && (player.is_none() || simulation.players().len() < readiness.capacity) {
            outbox.count(Count::Handoffs, 1);
        } else {
            return self.refuse(now, from, handoff, outbox);
        }
        let avatar = player.as_ref().map(|player| (handoff.id, player.session, player.avatar.clone()));
        if simulation.arrive(entities, avatar, world) {
            self.arrivals.extend(player.map(|player| (handoff.id, player)));
        }
    }

    fn refuse(&mut self, now: Duration, from: ZoneId, mut handoff: Handoff, outbox: &mut Outbox) {
        outbox.count(Count::RefusedHandoffs, 1);
        if handoff.sendings > 1 {
            return self.abandon(handoff);
        }
        handoff.sendings += 1;
        handoff.sent_at = now;
        for row in &mut handoff.rows {
            row.epoch = row.epoch.next_hop();
        }
        self.whereabouts.leave_trail(now, handoff.id, from);
        self.peers.mail(from, Mail::Handoff(handoff), outbox);
    }
}

/// The own entities that are well over a border. A ship with a pilot goes when the pilot does.
fn crossings(simulation: &Simulation) -> Vec<Departure> {
    let territory = simulation.territory();
    let mut departures = Vec::new();
    if territory.is_whole_map() {
        return departures;
    }
    for entity in simulation.scene().iter_own().filter(|entity| entity.pilot.is_none()) {
        if let Some(zone) =
            territory.next_owner(entity.position()).filter(|_| !simulation.players().has_journey(entity.id))
        {
            departures.push(Departure { id: entity.id, zone });
        }
    }
    departures
}

/// The entities, each at the epoch of its new owner; the player; and the world that they left.
fn unpack(
    handoff: &Handoff,
    simulation: &Simulation,
) -> Result<(Vec<Entity>, Option<PlayerImage>, WorldNumber), String> {
    let Travellers { entities, player, world } = format::decode(&handoff.contents)?;
    if !player.is_plausible() {
        return Err("a time or a count in it is out of range".into());
    }
    let mut unpacked = Vec::new();
    for mut image in entities {
        image.epoch.hop = image.epoch.hop.saturating_add(handoff.sendings.into());
        // Release 1 gives no such tick, but the row that it will save has one.
        image.row_tick = handoff.rows.iter().map(|row| row.tick).fold(image.row_tick, Ord::max);
        unpacked.push(Entity::from_image(image, simulation.rules(), simulation.site().rate())?);
    }
    Ok((unpacked, player, world))
}
