//! The parts of a zone, and what passes between them.

use std::sync::Arc;
use std::time::Duration;

use rand::rngs::ChaCha20Rng;
use rand::{RngExt, SeedableRng};
use tickmesh_wire::message::ToClient;
use tickmesh_wire::notice::{Goodbye, Reason};
use tickmesh_wire::{DropReason, EntityId};

use super::lifecycle::{Activity, Lifecycle};
use super::strain::Strain;
use super::{Env, publishing};
use crate::border::{Border, Departure, Readiness};
use crate::format::directory::Directory;
use crate::format::layout::home_of;
use crate::format::news::News;
use crate::format::peer::{PeerMessage, Travellers};
use crate::format::player::PlayerImage;
use crate::format::storage::Reply;
use crate::frame::Ticks;
use crate::hosting::excerpt::Since;
use crate::hosting::{Event, Outbox, Start};
use crate::persistence::{Checkpoints, Commits, Inboxes, Readings, Transfers};
use crate::session::{Mail, Offers, Relief, Roster, Session, Terms};
use crate::simulation::{Change, Output, Recorded, Simulation, Site, TickInput};

/// Between two recordings that the rules ask for.
const RECORDING_PAUSE: Duration = Duration::from_secs(10);

/// Each part keeps its own state private. A character whose login `is_claiming` it stays put, since its generation is
/// about to change.
pub(super) struct Parts {
    pub(super) now: Duration,
    pub(super) directory: Arc<Directory>,
    pub(super) lifecycle: Lifecycle,
    pub(super) strain: Strain,
    pub(super) simulation: Recorded,
    /// When the rules last had a recording kept.
    recorded_at: Option<Duration>,
    pub(super) roster: Roster,
    pub(super) border: Border,
    pub(super) checkpoints: Checkpoints,
    pub(super) transfers: Transfers,
    pub(super) commits: Commits,
    pub(super) inboxes: Inboxes,
    pub(super) readings: Readings,
    pub(super) outbox: Outbox,
}

impl Parts {
    pub(super) fn new(now: Duration, env: &Env, start: &Start, site: Site, seed: [u8; 32]) -> Self {
        let Start { zone, epoch, ref directory, .. } = *start;
        let site = Arc::new(site);
        let terms = Terms {
            world: site.shared_world().clone(),
            directory: directory.clone(),
            offers: Offers::new(directory),
            zone,
            epoch,
            map: site.map_index(),
            token_key: env.token_key,
            max_command_bytes: env.rules.max_command_bytes(),
            commands_per_second: env.rules.commands_per_second(),
            catalog: env.rules.catalog().clone(),
            catalog_hash: env.rules.catalog_hash(),
            has_platforms: !site.map().platforms.is_empty(),
            kinds: env.rules.kinds().iter().map(|spec| spec.info.clone()).collect(),
            relief: Relief::None,
        };
        let secrets = &mut ChaCha20Rng::from_seed(seed);
        let tick = site.rate().tick_at(now);
        let simulation = Simulation::new(site, env.rules.clone(), epoch.generation, tick, secrets);
        Self {
            now,
            directory: Arc::default(),
            lifecycle: Lifecycle::new(now),
            strain: Strain::default(),
            simulation: Recorded::new(simulation, directory.settings.recording_mib),
            recorded_at: None,
            roster: Roster::new(terms, env.threads, secrets.random()),
            border: Border::new(zone),
            checkpoints: Checkpoints::default(),
            transfers: Transfers::new(secrets),
            commits: Commits::default(),
            inboxes: Inboxes::default(),
            readings: Readings::default(),
            outbox: Outbox::new(zone, epoch),
        }
    }

    /// Passes on what the parts have for each other, until there is nothing left.
    pub(super) fn settle(&mut self) {
        for row in self.border.take_last_rows() {
            self.checkpoints.keep(row, &mut self.outbox);
        }
        for (id, image) in self.border.take_arrivals() {
            self.resume_session(id, image);
            self.roster.send(id, Mail::Tell(Box::new(ToClient::Zone(home_of(self.outbox.zone())))));
        }
        loop {
            let outputs = self.simulation.take_outputs();
            if outputs.is_empty() {
                return;
            }
            for output in outputs {
                self.route(output);
            }
        }
    }

    fn route(&mut self, output: Output) {
        let Self {
            now,
            directory,
            simulation,
            roster,
            border,
            checkpoints,
            transfers,
            commits,
            inboxes,
            readings,
            outbox,
            ..
        } = self;
        match output {
            Output::Event(player, delivery, json) => roster.send(player, Mail::Event(delivery, json)),
            Output::Line(player, json) => roster.send(player, Mail::Line(json)),
            Output::Clamour(announcement) => {
                border.share_clamour(&announcement, simulation);
                roster.announce(announcement);
            }
            Output::PlayerGone(id) if !simulation.players().contains(id) => roster.stop(id, None, outbox),
            Output::Post(to, post) => border.send_post(*now, to, post, simulation, outbox),
            Output::PostToLeaver(to, post) if border.trail(to).is_some() => {
                border.send_post(*now, to, post, simulation, outbox);
            }
            Output::PostToZone(zone, post) => border.send_to_zone(zone, post, outbox),
            Output::SetDoor { zone, door, is_open } => {
                let name = simulation.site().map().doors.get(usize::from(door)).map(|door| door.name.as_str());
                border.set_door(
                    zone,
                    door,
                    name.filter(|_| !directory.newest_world().is_unpublished()),
                    is_open,
                    outbox,
                );
            }
            Output::Admitted(id) => border.handle_admitted(id),
            Output::Removed(id, epoch) => border.retract_ghost(id, epoch, simulation),
            Output::DoorChanged(door) => {
                checkpoints.note_door(door);
                border.announce_status();
            }
            Output::CoursesChanged => border.announce_status(),
            Output::Despawned(entity) => commits.note_despawned(*entity, checkpoints, simulation, outbox),
            Output::Transfer(entity, transfer) => transfers.begin(entity, transfer, simulation, outbox),
            Output::Receipts(character, receipts) => transfers.ask_again(character, receipts, outbox),
            Output::ReceiptOfAbsent(character, receipt) => transfers.ask_for_absent(character, receipt, outbox),
            Output::Pending(id) => commits.note_due(id),
            Output::CheckMessages(id) => inboxes.note_entities([id]),
            Output::ReadActor(address) => inboxes.note_actor(address),
            Output::News(news) => outbox.push(Event::News(news)),
            Output::Reading(reading) => readings.begin(reading, simulation, outbox),
            Output::Lingers(id) => {
                roster.hang_up(id, simulation.players().pending_goodbyes().get(&id).cloned(), outbox)
            }
            Output::Call(call) => outbox.push(Event::Call(call)),
            Output::Warning(text) => outbox.warn(text),
            Output::Record(cause) if self.recorded_at.is_none_or(|at| *now >= at + RECORDING_PAUSE) => {
                self.recorded_at = Some(*now);
                if let Err(why) = self.keep_recording(&format!("the rules asked for it: {cause}")) {
                    self.outbox.warn(format!("the rules asked for a recording, but {why}"));
                }
            }
            Output::Record(cause) => {
                outbox.warn(format!("the rules asked for a recording too soon after the last: {cause}"))
            }
            Output::PlayerGone(_) | Output::PostToLeaver(..) => {}
        }
    }

    /// Has the server write the recording to a file.
    pub(super) fn keep_recording(&mut self, cause: &str) -> Result<(), String> {
        let excerpt = self.simulation.excerpt(self.outbox.epoch(), Since::FirstKeyframe, cause)?;
        self.outbox.push(Event::Recorded(Box::new(excerpt)));
        Ok(())
    }

    /// Goes on with a session from another zone or server.
    pub(super) fn resume_session(&mut self, id: EntityId, mut image: PlayerImage) {
        let replaced = std::mem::take(&mut image.replaced);
        let session = Session::from_image(id, image, self.simulation.site().rate(), self.simulation.tick() + 1);
        self.roster.start(self.now, session, replaced, &mut self.outbox);
    }

    pub(super) fn stop(&mut self, event: Event) {
        self.lifecycle.stop();
        self.outbox.push(event);
    }

    pub(super) fn close(&mut self) {
        if self.lifecycle.is_loading() {
            self.stop(Event::Stopped);
        } else if self.lifecycle.is_running() {
            self.lifecycle.close(self.now);
            self.border.announce_status();
            self.checkpoints.save_soon();
        }
    }

    pub(super) fn handle_directory(&mut self, directory: Arc<Directory>) {
        let revision = |simulation: &Simulation| simulation.territory().revision_of(simulation.site().id());
        let before = revision(&self.simulation);
        if *self.simulation.territory().layouts() != directory.layouts {
            self.simulation.apply(Change::Layouts(directory.layouts.clone()));
        }
        self.simulation.set_budget(directory.settings.recording_mib);
        if revision(&self.simulation) != before {
            self.border.announce_status();
        }
        self.border.handle_directory(&directory, &mut self.simulation);
        self.roster.handle_directory(directory.clone());
        self.directory = directory;
    }

    fn readiness(&self) -> Readiness {
        Readiness {
            is_running: self.lifecycle.is_running(),
            capacity: self.directory.settings.zone_capacity as usize,
            takes_mail: !self.lifecycle.is_still(),
        }
    }

    pub(super) fn handle_peer(&mut self, mut message: PeerMessage, is_claiming: impl Fn(EntityId) -> bool) {
        self.border.meet(message.from, message.from_generation);
        if self.lifecycle.is_loading() {
            return self.outbox.count_drop(DropReason::Stale);
        }
        for announcement in message.ghosts.clamour.drain(..) {
            self.roster.announce(announcement);
        }
        let readiness = self.readiness();
        let is_pinned = |id| is_claiming(id) || self.checkpoints.saver().is_adopting(id);
        self.border.handle_message(self.now, message, readiness, &mut self.simulation, &mut self.outbox, is_pinned);
    }

    /// Drops an own entity of which a later generation exists.
    pub(super) fn fence(&mut self, id: EntityId, generation: u32, is_claiming: impl Fn(EntityId) -> bool) {
        self.simulation.fence(id, generation, |id| is_claiming(id) || self.checkpoints.saver().is_adopting(id));
    }

    pub(super) fn handle_saved(&mut self, reply: Option<Reply>, logins: usize, is_claiming: impl Fn(EntityId) -> bool) {
        let found = match reply {
            Some(Reply::Checkpointed(found)) => found,
            Some(Reply::Done) => return self.stop(Event::Stopped),
            _ => return self.checkpoints.handle_failure(self.now, &mut self.outbox),
        };
        let saved = self.checkpoints.handle_saved(self.now, found, &mut self.simulation, &mut self.outbox);
        for (id, generation) in saved.fenced {
            self.fence(id, generation, &is_claiming);
        }
        if self.lifecycle.is_loading() && self.checkpoints.saver().has_loaded() {
            self.lifecycle.start();
            self.border.announce_status();
        } else if saved.was_last && !self.lifecycle.is_abandoned(self.now, &self.activity(logins)) {
            // A zone that nobody needs first has the database close it.
            self.stop(Event::Stopped);
        }
    }

    pub(super) fn step(&mut self, ticks: Ticks) {
        for (player, goodbye) in self.roster.take_goodbyes() {
            self.simulation.apply(Change::Dismiss(player, goodbye));
        }
        let (frame, outputs) = self.simulation.step(TickInput {
            ticks,
            players: self.roster.take_inputs(),
            border_switches: self.border.switches(self.now, &self.simulation),
            congested: self.border.congested(&self.simulation),
            is_ledger_busy: self.commits.is_full(),
            max_rewind: self.directory.settings.max_rewind,
            is_paused: self.lifecycle.is_loading() || self.lifecycle.is_still(),
        });
        for output in outputs {
            self.route(output);
        }
        self.settle();
        self.roster.publish(self.now, &frame, &mut self.outbox);
    }

    pub(super) fn do_chores(&mut self) {
        self.simulation.apply(Change::Tidy);
        self.border.forget_old_trails(self.now);
        self.border.tend_searches(self.now, &mut self.simulation);
        if let Some(why) = self.directory.maintenance.as_ref().filter(|_| self.directory.maintenance_kicks) {
            for player in self.simulation.players().ids() {
                self.simulation.apply(Change::Dismiss(player, Goodbye::from(Reason::Maintenance).detail(why)));
            }
        }
        self.settle();
    }

    pub(super) fn report_players(&mut self) {
        if !self.lifecycle.is_loading() {
            let followers = publishing::count_followers(self);
            self.outbox.push(Event::Players(self.simulation.players().len() as u32, followers));
        }
    }

    /// Saves and removes the players who are to leave.
    pub(super) fn end_sessions(&mut self, is_claiming: impl Fn(EntityId) -> bool) {
        let players = self.simulation.players();
        let leavers = if self.lifecycle.is_closing() {
            players.ids()
        } else {
            players.pending_goodbyes().keys().copied().collect()
        };
        for player in leavers.into_iter().filter(|&player| !is_claiming(player)) {
            if !self.lifecycle.is_closing() && self.simulation.hold_back(player) {
                continue;
            }
            self.simulation.apply(Change::AnnounceLeaver(player));
            self.settle();
            self.simulation.apply(Change::PrepareToLeave(player));
            self.settle();
            if self.simulation.players().is_staying(player) {
                // The zone is closing, and the row is to say so.
                self.simulation.apply(Change::Dismiss(player, Reason::ShuttingDown.into()));
            }
            let row = self.checkpoints.save_leaver(player, &mut self.simulation, &mut self.outbox);
            if let (Some(character), Some(row)) = (self.simulation.scene().own(player), row) {
                self.commits.note_leaver(character, row);
            }
            let goodbye = self.simulation.players().pending_goodbyes().get(&player).cloned();
            self.roster.stop(player, Some(goodbye.unwrap_or(Reason::ShuttingDown.into())), &mut self.outbox);
            self.simulation.apply(Change::Remove(player));
        }
        self.settle();
    }

    /// Shares ghosts, and hands over what belongs in other zones.
    pub(super) fn cross_borders(&mut self, ticks: Ticks, is_claiming: impl Fn(EntityId) -> bool) {
        if !self.lifecycle.is_loading() {
            self.border.share_ghosts(ticks, &self.simulation);
        }
        if !self.lifecycle.is_running() || !self.checkpoints.saver().is_populated() {
            return;
        }
        for departure in
            self.border.departures(self.now, &self.directory.settings, &mut self.simulation, &mut self.outbox)
        {
            let is_player = self.simulation.players().contains(departure.id);
            if !is_player || !is_claiming(departure.id) && self.roster.recall(departure.id) {
                self.hand_off(departure);
            }
        }
        self.settle();
    }

    fn hand_off(&mut self, departure: Departure) {
        let Self { now, simulation, roster, border, checkpoints, outbox, .. } = self;
        let ids = simulation.prepare_to_depart(departure.id);
        let rows = ids.iter().filter_map(|&id| checkpoints.row_of(id, simulation, outbox)).collect();
        let (entities, avatar) = simulation.depart(&ids, departure.zone);
        let player = avatar.map(|avatar| roster.pack(*now, departure.id, avatar, outbox));
        border.hand_off(
            *now,
            departure,
            &Travellers { entities, player, world: simulation.site().number() },
            rows,
            outbox,
        );
    }

    fn activity(&self, logins: usize) -> Activity {
        Activity {
            players: self.simulation.players().len(),
            logins,
            has_handoffs: self.border.has_handoffs(),
            has_calls: self.simulation.has_calls(),
            has_mail: self.border.mail_len() > 0,
            has_posts: self.simulation.queued_posts() + self.border.seeking_len() > 0,
            has_transfers: self.transfers.len() > 0,
            has_payments: self.commits.len() + self.readings.len() > 0,
            is_emptied: self.is_emptied() && logins == 0,
            is_instance: self.simulation.site().is_instance(),
        }
    }

    /// What waits to respawn stays, and reaches its new zone through the database. So does what a zone of the world
    /// before could still leave there, which is why this waits until none is left.
    fn is_emptied(&self) -> bool {
        let Self { simulation, checkpoints, directory, .. } = self;
        simulation.territory().is_retired()
            && directory.world() == simulation.site().number()
            && !directory.is_publishing()
            && !simulation.switch().is_resettling()
            && !checkpoints.saver().has_orphans()
            && simulation.scene().iter_own().next().is_none()
    }

    /// Sends the database the transfers and the checkpoint that are due, and takes a closing zone towards its end.
    pub(super) fn save(&mut self, logins: usize) {
        self.commits.report_refusals(&mut self.simulation);
        self.settle();
        self.transfers.send_due(self.now, &mut self.outbox);
        self.readings.send_due(self.now, &mut self.outbox);
        // Until it is populated, a crash would remove a row that a payment had saved.
        if self.checkpoints.saver().is_populated() && !self.lifecycle.is_still() {
            self.commits.send_due(self.now, &mut self.checkpoints, &mut self.simulation, &mut self.outbox);
        }
        self.poll();
        if self.lifecycle.should_close(self.now, &self.activity(logins)) {
            self.close();
        }
        if self.lifecycle.is_closing() && !self.lifecycle.is_still() {
            self.simulation.apply(Change::FailCalls(Duration::MAX));
            self.border.tend_searches(Duration::MAX, &mut self.simulation);
            self.settle();
            self.lifecycle.wind_down(self.now, &self.activity(logins));
        }
        let in_transit = self.border.rows_in_transit();
        self.checkpoints.send_due(
            self.now,
            self.lifecycle.ending(),
            in_transit,
            &mut self.simulation,
            &mut self.outbox,
        );
    }

    /// Asks for the messages and views that are wanted.
    pub(super) fn poll(&mut self) {
        if self.lifecycle.is_running() {
            self.inboxes.send_due(self.now, &self.simulation, &mut self.outbox);
        }
    }

    pub(super) fn handle_news(&mut self, news: &Arc<News>) {
        if self.lifecycle.is_running() {
            self.simulation.apply(Change::News(news.clone()));
            self.settle();
            // At once, so that an actor's answer does not wait for the end of the next pass.
            self.poll();
        }
    }

    /// Sends what the pass has left for other zones and for the sessions.
    pub(super) fn send_messages(&mut self) {
        self.border.send_messages(self.now, self.readiness(), &self.simulation, &mut self.outbox);
        self.roster.finish_pass(self.now, &mut self.outbox);
        // After the handoffs, which these follow.
        let strays = self.roster.take_stray_packets();
        self.border.forward_packets(strays.iter().map(|(id, packet)| packet.to_up_packet(*id)), 0, &mut self.outbox);
    }
}
