//! A zone's dealings with other zones: ghosts, handoffs, and effects for entities that are elsewhere.

mod ghosts;
mod handoff;
mod peers;
mod whereabouts;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashSet;
use tickmesh_wire::course::Courses;
use tickmesh_wire::{DropReason, EntityId, ZoneId};

use self::ghosts::Teller;
pub(crate) use self::handoff::Departure;
use self::peers::Peers;
use self::whereabouts::Whereabouts;
use crate::format::Epoch;
use crate::format::directory::Directory;
use crate::format::effect::{Announcement, NOBODY, Post};
use crate::format::mesh::{MAX_HOPS, ZoneMessage};
use crate::format::packets::UpPacket;
use crate::format::peer::{GhostNews, Handoff, Mail, PeerMessage, Status};
use crate::format::player::PlayerImage;
use crate::format::storage::Row;
use crate::format::zone::{PeersImage, PostsImage};
use crate::frame::Ticks;
use crate::hosting::{Event, Outbox};
use crate::simulation::{Change, MAX_QUEUED, Recorded, Simulation};

/// Events in a crowd that one neighbour is told of in a pass.
const MAX_CLAMOUR: usize = 1_024;

/// What a zone can take from others just now.
#[derive(Clone, Copy)]
pub(crate) struct Readiness {
    pub(crate) is_running: bool,
    /// How many players it may have.
    pub(crate) capacity: usize,
    /// Mail that is not taken is not acknowledged either, and comes again.
    pub(crate) takes_mail: bool,
}

pub(crate) struct Border {
    zone: ZoneId,
    peers: Peers,
    whereabouts: Whereabouts,
    last_rows: Vec<Row>,
    arrivals: Vec<(EntityId, PlayerImage)>,
}

impl Border {
    pub(crate) fn new(zone: ZoneId) -> Self {
        let whereabouts = Whereabouts::default();
        Self { zone, peers: Peers::new(zone), whereabouts, last_rows: Vec::new(), arrivals: Vec::new() }
    }

    /// `queue` is the simulation's share of the posts.
    pub(crate) fn take_image(&mut self, queue: VecDeque<(EntityId, Post)>) -> (PeersImage, PostsImage) {
        (self.peers.take_image(), std::mem::take(&mut self.whereabouts).into_image(queue))
    }

    pub(crate) fn load_image(&mut self, peers: PeersImage, posts: PostsImage) {
        self.peers.load_image(peers);
        self.whereabouts = posts.into();
    }

    /// Rows to save of entities that are no longer here.
    pub(crate) fn take_last_rows(&mut self) -> Vec<Row> {
        std::mem::take(&mut self.last_rows)
    }

    /// Players who have come into the simulation, and need their sessions started.
    pub(crate) fn take_arrivals(&mut self) -> Vec<(EntityId, PlayerImage)> {
        std::mem::take(&mut self.arrivals)
    }

    /// What to save for the handoffs that have not been acknowledged. Until then this zone answers for them.
    pub(crate) fn rows_in_transit(&self) -> impl Iterator<Item = &Row> {
        self.peers.handoffs().flat_map(|handoff| &handoff.rows)
    }

    pub(crate) fn has_handoffs(&self) -> bool {
        self.peers.handoffs().next().is_some()
    }

    pub(crate) fn is_handing_off(&self, id: EntityId) -> bool {
        self.peers.handoffs().any(|handoff| handoff.id == id)
    }

    /// Where an entity went from here, lately.
    pub(crate) fn trail(&self, id: EntityId) -> Option<ZoneId> {
        self.whereabouts.trail(id)
    }

    pub(crate) fn has_left_since(&self, id: EntityId, time: Duration) -> bool {
        self.whereabouts.has_left_since(id, time)
    }

    pub(crate) fn is_placed(&self, zone: ZoneId) -> bool {
        self.peers.generation(zone) > 0
    }

    /// Mail that has not been acknowledged.
    pub(crate) fn mail_len(&self) -> usize {
        self.peers.mail_len()
    }

    /// Posts that wait while their player is looked for.
    pub(crate) fn seeking_len(&self) -> usize {
        self.whereabouts.seeking_len()
    }

    /// Tells the other zones of this one's state with the next message.
    pub(crate) fn announce_status(&mut self) {
        self.peers.announce_status();
    }

    /// The neighbours' open doors, and the borders that are walls because the zone behind is down or full.
    pub(crate) fn switches(&self, now: Duration, simulation: &Simulation) -> Vec<u16> {
        let (neighbours, world) = (simulation.territory().neighbours(), simulation.site().number());
        let mut switches: Vec<_> =
            neighbours.iter().flat_map(|it| self.peers.open_doors(it.id, world)).copied().collect();
        // The parts of one zone are listed together. While any is there, the others' entities wait on this side.
        let behind_borders: Vec<_> = neighbours.iter().filter(|it| it.switch.is_some()).collect();
        for parts in behind_borders.chunk_by(|a, b| a.switch == b.switch) {
            switches.extend(parts[0].switch.filter(|_| parts.iter().all(|it| self.peers.is_walled_off(now, it.id))));
        }
        switches
    }

    /// The entities of zones for which too much mail waits.
    pub(crate) fn congested(&self, simulation: &Simulation) -> FxHashSet<EntityId> {
        let zones: Vec<ZoneId> = self.peers.backed_up().collect();
        if zones.is_empty() {
            return FxHashSet::default();
        }
        let ghosts = simulation.scene().iter().filter(|entity| entity.ghost.is_some()).map(|entity| entity.id);
        let is_congested = |&id: &EntityId| self.owner_of(id, simulation).is_some_and(|zone| zones.contains(&zone));
        ghosts.chain(self.whereabouts.trailed()).filter(is_congested).collect()
    }

    /// The zone that has an entity, or knows more of it, unless that is this one or none is known.
    fn owner_of(&self, id: EntityId, simulation: &Simulation) -> Option<ZoneId> {
        // The trail comes first: what went down it before must not be overtaken.
        let ghost = simulation.scene().get(id).and_then(|entity| entity.ghost);
        self.trail(id).into_iter().chain(ghost.map(|ghost| ghost.zone)).find(|&zone| self.is_placed(zone))
    }

    pub(crate) fn handle_directory(&mut self, directory: &Arc<Directory>, simulation: &mut Recorded) {
        for zone in self.peers.handle_directory(directory.clone()) {
            // A later part may get its id.
            self.whereabouts.forget_trails_to(zone);
            // An instance acknowledges all that it takes before it closes, so the rest can go another way.
            for mail in self.peers.forget(zone) {
                match mail {
                    Mail::Post(to, post) => simulation.apply(Change::Post(to, post)),
                    Mail::Handoff(handoff) => self.abandon(handoff),
                    Mail::Door(..) | Mail::NamedDoor(..) => {}
                }
            }
        }
        for zone in self.peers.known() {
            if let Some(placement) = directory.zones.get(&zone) {
                self.meet(zone, placement.epoch.generation);
            }
        }
    }

    /// Notes a zone's generation. With a new one, what was mailed to the old may or may not have arrived.
    pub(crate) fn meet(&mut self, zone: ZoneId, generation: u32) {
        for mail in self.peers.meet(zone, generation) {
            if let Mail::Handoff(handoff) = mail {
                self.abandon(handoff);
            }
        }
    }

    /// Takes a message from a zone that has been met. `is_pinned` is as for [`Simulation::fence`].
    pub(crate) fn handle_message(
        &mut self,
        now: Duration,
        mut message: PeerMessage,
        readiness: Readiness,
        simulation: &mut Recorded,
        outbox: &mut Outbox,
        is_pinned: impl Fn(EntityId) -> bool,
    ) {
        let from = message.from;
        if message.from_generation != self.peers.generation(from) || message.to_generation != outbox.epoch().generation
        {
            return outbox.count_drop(DropReason::Stale);
        }
        if !readiness.takes_mail || simulation.queued_posts() > 2 * MAX_QUEUED {
            message.mail.clear();
        }
        message.sought.retain(|&id| simulation.scene().own(id).is_some());
        if let Some(status) = &message.status
            && !status.courses.is_empty()
            && status.world == simulation.site().number()
            && simulation.territory().neighbours().iter().any(|neighbour| neighbour.id == from)
        {
            simulation.apply(Change::Courses(status.courses.clone()));
        }
        for handoff in self.peers.handle_message(now, &mut message) {
            self.release(handoff, from);
        }
        let GhostNews { seen, gone, audiences, .. } = message.ghosts;
        for sighting in &seen {
            simulation.fence(sighting.id, sighting.epoch.generation, &is_pinned);
        }
        if !seen.is_empty() || !gone.is_empty() {
            simulation.apply(Change::Ghosts(from, seen, audiences, gone));
        }
        for mail in message.mail {
            match mail {
                Mail::Post(to, post) => simulation.apply(Change::Post(to, post)),
                Mail::Handoff(handoff) => self.handle_handoff(now, from, handoff, readiness, simulation, outbox),
                Mail::Door(door, is_open) => simulation.apply(Change::Door(door, is_open)),
                Mail::NamedDoor(name, is_open) => {
                    if let Some(door) = simulation.site().map().doors.iter().position(|door| door.name == name) {
                        simulation.apply(Change::Door(door as u16, is_open));
                    }
                }
            }
        }
        for player in message.found {
            let has_trail = self.trail(player).is_some_and(|zone| self.is_placed(zone));
            if !has_trail && simulation.scene().own(player).is_none() {
                self.whereabouts.leave_trail(now, player, from);
            }
            for (_, post) in self.whereabouts.end_searches(Duration::ZERO, |sought| sought == player) {
                simulation.apply(Change::Post(player, post));
            }
        }
    }

    /// Sends an effect after an entity that is not this zone's, or gives it back if the entity is nowhere.
    pub(crate) fn send_post(
        &mut self,
        now: Duration,
        to: EntityId,
        post: Post,
        simulation: &mut Recorded,
        outbox: &mut Outbox,
    ) {
        match self.owner_of(to, simulation) {
            _ if post.hops >= MAX_HOPS => outbox.count_drop(DropReason::NoRoute),
            Some(zone) if self.peers.is_full(zone) => outbox.count_drop(DropReason::QueueFull),
            Some(zone) => return self.peers.mail(zone, Mail::Post(to, Post { hops: post.hops + 1, ..post }), outbox),
            None if self.whereabouts.can_seek(to, &post) => {
                self.peers.seek(to);
                return self.whereabouts.seek(now, to, post);
            }
            None => {}
        }
        simulation.apply(Change::Undelivered(to, post.effect));
    }

    pub(crate) fn send_to_zone(&mut self, zone: ZoneId, post: Post, outbox: &mut Outbox) {
        if self.is_placed(zone) {
            self.peers.mail(zone, Mail::Post(NOBODY, post), outbox);
        }
    }

    /// Release 1 knows no name, and cannot be running once a world is published.
    pub(crate) fn set_door(&mut self, zone: ZoneId, door: u16, name: Option<&str>, is_open: bool, outbox: &mut Outbox) {
        let mail = name.map_or(Mail::Door(door, is_open), |name| Mail::NamedDoor(name.into(), is_open));
        self.peers.mail(zone, mail, outbox);
    }

    /// Sends packets, which so many zones have passed on, after players who have moved on.
    pub(crate) fn forward_packets<'a>(
        &self,
        packets: impl IntoIterator<Item = UpPacket<'a>>,
        hops: u8,
        outbox: &mut Outbox,
    ) {
        let mut onward = BTreeMap::new();
        for packet in packets {
            match self.trail(packet.character) {
                Some(zone) if hops < MAX_HOPS => packet.write(onward.entry(zone).or_default()),
                _ => outbox.count_drop(DropReason::NoRoute),
            }
        }
        for (zone, packets) in onward {
            outbox.push(Event::ToZone(zone, ZoneMessage::Packets(packets.into(), hops + 1)));
        }
    }

    /// An entity has become this zone's own.
    pub(crate) fn handle_admitted(&mut self, id: EntityId) {
        self.whereabouts.forget_trail(id);
    }

    /// Tells the neighbours that an own entity has left the map.
    pub(crate) fn retract_ghost(&mut self, id: EntityId, epoch: Epoch, simulation: &Simulation) {
        for neighbour in simulation.territory().neighbours() {
            if let Some(news) = self.peers.ghost_news(neighbour.id) {
                news.gone.push((id, epoch));
            }
        }
    }

    /// Passes an event in a crowd on to the neighbours whose players may be within its reach.
    pub(crate) fn share_clamour(&mut self, announcement: &Announcement, simulation: &Simulation) {
        for zone in simulation.territory().others_within(announcement.centre, announcement.radius_m) {
            if let Some(news) = self.peers.ghost_news(zone).filter(|news| news.clamour.len() < MAX_CLAMOUR) {
                news.clamour.push(announcement.clone());
            }
        }
    }

    pub(crate) fn share_ghosts(&mut self, ticks: Ticks, simulation: &Simulation) {
        let teller = Teller::new(simulation, ticks);
        for neighbour in simulation.territory().neighbours() {
            if let Some((reach, news)) = neighbour.reach.zip(self.peers.ghost_news(neighbour.id)) {
                teller.tell_neighbour(reach, news);
            }
        }
        for (entity, zone) in simulation.watched().filter(|(entity, _)| teller.is_due(entity)) {
            if let Some(news) = self.peers.ghost_news(zone) {
                teller.tell(entity, news);
            }
        }
    }

    /// Asks again for the players who are looked for, and gives up on those who have not been found by a time.
    pub(crate) fn tend_searches(&mut self, time: Duration, simulation: &mut Recorded) {
        for (to, post) in self.whereabouts.end_searches(time, |player| simulation.players().contains(player)) {
            if simulation.scene().own(to).is_some() {
                simulation.apply(Change::Post(to, post));
            } else {
                simulation.apply(Change::Undelivered(to, post.effect));
            }
        }
        for player in self.whereabouts.sought() {
            self.peers.seek(player);
        }
    }

    pub(crate) fn forget_old_trails(&mut self, now: Duration) {
        self.whereabouts.forget_old_trails(now);
    }

    /// Sends each other zone what there is for it.
    pub(crate) fn send_messages(
        &mut self,
        now: Duration,
        readiness: Readiness,
        simulation: &Simulation,
        outbox: &mut Outbox,
    ) {
        let status = Status {
            is_running: readiness.is_running,
            has_room: simulation.players().len() < readiness.capacity,
            open_doors: simulation.open_doors().iter().copied().collect(),
            wants_reply: false,
            courses: Courses::clone(simulation.scene().scenery().courses()),
            world: simulation.site().number(),
            layout: simulation.territory().revision_of(self.zone),
        };
        let neighbours: Vec<_> = simulation.territory().neighbours().iter().map(|neighbour| neighbour.id).collect();
        self.peers.send_messages(now, &status, &neighbours, outbox);
    }

    #[cfg(test)]
    pub(crate) fn leave_trail(&mut self, now: Duration, id: EntityId, zone: ZoneId) {
        self.whereabouts.leave_trail(now, id, zone);
    }

    /// The destination has the entities. One last save says so, in case it crashes before its own first save.
    fn release(&mut self, handoff: Handoff, zone: ZoneId) {
        let zone_generation = self.peers.generation(zone);
        let rows =
            handoff.rows.into_iter().map(|row| Row { epoch: row.epoch.next_hop(), zone, zone_generation, ..row });
        self.last_rows.extend(rows);
    }

    /// The handoff's fate is unknown, so its entities are saved as live nowhere.
    fn abandon(&mut self, handoff: Handoff) {
        self.whereabouts.forget_trail(handoff.id);
        self.last_rows.extend(handoff.rows.into_iter().map(|row| Row { zone: self.zone, zone_generation: 0, ..row }));
    }
}
