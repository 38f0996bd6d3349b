//! Finds the character that a connection wants: live in this zone, down its trail, or in the database.

use std::collections::BTreeMap;
use std::time::Duration;

use tickmesh_wire::message::{ToClient, Welcome};
use tickmesh_wire::notice::{Goodbye, Reason};
use tickmesh_wire::snapshot::SnapCause;
use tickmesh_wire::worlds::WorldNumber;
use tickmesh_wire::{Capabilities, DropReason, EntityId, ServerId, ZoneId};

use super::parts::Parts;
use crate::format::Epoch;
use crate::format::directory::Directory;
use crate::format::layout::home_of;
use crate::format::mesh::{Attach, LOGIN_LIMIT, MAX_HOPS, Message, Search, ZoneMessage};
use crate::format::player::Link;
use crate::format::storage::{Character, Reply, Request};
use crate::format::ticket::{SessionId, Ticket};
use crate::format::zone::PendingLogin;
use crate::hosting::{Event, STORE_PATIENCE};
use crate::persistence::{Revived, revive_character};
use crate::session::{Mail, Relief, Session};
use crate::simulation::rules::Arrival;
use crate::simulation::{Change, Login, Site};
use crate::tally::Count;

/// Logins that wait for the database at once. More are ignored, and their gateways ask again.
const MAX_LOGINS: usize = 1_024;
/// Other logins of one character that wait their turn.
const MAX_RIVALS: usize = 16;
/// A player whom no zone has answered for this long, in a handoff that is as old, is taken back. A frozen server has
/// lost its lease by then, and a gateway has searched by its detour several times.
const HANDOFF_PATIENCE: Duration = Duration::from_secs(3);
const CLAIM_RETRY: Duration = Duration::from_millis(250);
/// More than two servers' clocks differ by.
const MAX_SKEW: Duration = Duration::from_millis(150);

/// By character.
#[derive(Default)]
pub(super) struct Logins(BTreeMap<EntityId, PendingLogin>);

impl Logins {
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    /// While a claim is under way its character stays put, since its generation is about to change.
    pub(super) fn is_claiming(&self, character: EntityId) -> bool {
        self.0.get(&character).is_some_and(|login| login.claim.is_some())
    }

    pub(super) fn kick(&mut self, account: &str, goodbye: &Goodbye) {
        for login in self.0.values_mut().filter(|login| login.claim.as_deref() == Some(account)) {
            login.kick = Some(goodbye.clone());
        }
    }

    pub(super) fn handle_attach(&mut self, attach: Attach, parts: &mut Parts) {
        let Attach { ticket, link, search, .. } = attach;
        let character = ticket.character;
        if !attach.capabilities.contains(Capabilities::FOLLOWS_WORLD) && !has_level(&attach, parts.simulation.site()) {
            // If it has the world that this zone is about to go over to, the gateway will ask again.
            if attach.level != Some(parts.directory.versions.level) {
                parts.outbox.hang_up(link, Some(Reason::LevelMismatch.into()));
            }
        } else if let Some(login) = self.0.get_mut(&character) {
            let is_new = login.rivals.iter().chain([&login.attach]).all(|other| other.link != link);
            if is_new && login.rivals.len() < MAX_RIVALS {
                login.rivals.push(attach);
            } else if is_new {
                parts.outbox.count_drop(DropReason::QueueFull);
            }
        } else if let Some(player) = parts.simulation.players().get(character) {
            let is_lingering = parts.simulation.players().is_lingering(character);
            if player.session() == ticket.session && is_lingering {
                parts.outbox.hang_up(link, Some(Reason::SessionEnded.into()));
            } else if player.session() == ticket.session {
                parts.simulation.apply(Change::AddCapabilities(character, attach.capabilities));
                parts.roster.resume(character, link, &mut parts.outbox);
            } else if ticket.resume || parts.roster.replaced_by(character).contains(&ticket.session) {
                parts.outbox.hang_up(link, Some(Reason::Replaced.into()));
            } else if parts.simulation.players().can_be_taken_over(character) {
                self.ask_for(attach, None, parts);
            }
        } else if parts.border.is_handing_off(character) {
            wait_for_handoff(attach, parts);
        } else if !parts.lifecycle.is_running() || parts.checkpoints.saver().is_pending(character) {
            // Its newest state is on its way somewhere, and the gateway will ask again.
        } else if let Some(zone) = parts.border.trail(character)
            && search != Search::Over
            && parts.border.is_placed(zone)
        {
            forward(zone, attach, parts);
        } else {
            self.ask_for(attach, None, parts);
        }
    }

    /// Starts a player's stream again, with a new welcome. A stream is known by its character's generation, so that takes
    /// a claim.
    pub(super) fn restart_stream(&mut self, id: EntityId, parts: &mut Parts) {
        let (simulation, link) = (&parts.simulation, parts.roster.link_of(id));
        let (Some(player), Some(entity), Some(link)) = (simulation.players().get(id), simulation.scene().own(id), link)
        else {
            return;
        };
        if !self.0.contains_key(&id) && self.len() < MAX_LOGINS {
            let ticket = Ticket { character: id, session: player.session(), resume: true, zone: parts.outbox.zone() };
            let attach =
                Attach { level: Some(simulation.site().level()), ..Attach::new(ticket, link, player.capabilities()) };
            self.ask(attach, Some((player.account().into(), entity.epoch)), parts);
        }
    }

    /// Reads a character, or claims one that has been read.
    fn ask_for(&mut self, attach: Attach, read: Option<&Character>, parts: &mut Parts) {
        self.ask(attach, read.map(|read| (read.account.clone(), read.row.epoch)), parts);
    }

    /// A claim is of an account's character, at an epoch.
    fn ask(&mut self, attach: Attach, claim: Option<(String, Epoch)>, parts: &mut Parts) {
        if self.len() >= MAX_LOGINS {
            return parts.outbox.count_drop(DropReason::QueueFull);
        }
        let Ticket { character, session, .. } = attach.ticket;
        let (claim, epoch) = claim.unzip();
        let Epoch { generation, hop } = epoch.unwrap_or_default();
        // One that is not here was taken for lost, and may show that it is not while a slow claim is on its way.
        let last_hop = (!parts.simulation.players().contains(character)).then_some(hop);
        let request = parts.outbox.ask_store(match claim {
            Some(_) => Request::Claim { character, generation, session, last_hop },
            None => Request::Load(character),
        });
        let login =
            PendingLogin { attach, request, asked_at: parts.now, claim, generation, kick: None, rivals: Vec::new() };
        self.0.insert(character, login);
    }

    /// Takes the requests that the database has not answered in time for failed.
    pub(super) fn tend(&mut self, parts: &mut Parts) {
        let overdue = self.0.values().filter(|login| parts.now > login.asked_at + STORE_PATIENCE);
        for request in overdue.map(|login| login.request).collect::<Vec<_>>() {
            self.handle_reply(request, None, parts);
        }
    }

    pub(super) fn handle_reply(&mut self, request: u64, reply: Option<Reply>, parts: &mut Parts) {
        let Some((id, login)) = self.0.extract_if(.., |_, login| login.request == request).next() else { return };
        let is_claim = login.claim.is_some();
        if reply.is_none() && is_claim && parts.simulation.players().contains(id) {
            return self.claim_again(login, parts);
        }
        let attach = login.attach;
        let outcome = match reply {
            Some(Reply::Character(Some(character))) if is_claim => enter(attach, character, login.kick, parts),
            Some(Reply::Character(Some(character))) => self.consider(attach, &character, parts),
            // It has changed since it was read, and the gateway will ask again.
            Some(Reply::Character(None)) if is_claim => Ok(()),
            Some(Reply::Character(None)) if attach.ticket.resume => Err(Reason::SessionEnded.into()),
            Some(Reply::Character(None)) => Err(Reason::NoSuchCharacter.into()),
            // A player who is already in the world waits for the database; one who is not is told at once.
            _ if attach.ticket.resume => Ok(()),
            _ => Err(Goodbye::from(Reason::Unavailable).detail("the database did not answer")),
        };
        if let Err(goodbye) = outcome {
            parts.outbox.hang_up(attach.link, Some(goodbye));
        }
        for rival in login.rivals {
            self.handle_attach(rival, parts);
        }
    }

    /// A claim that was committed unheard would fence the character that is playing here, and cost it its newest state.
    fn claim_again(&mut self, mut login: PendingLogin, parts: &mut Parts) {
        let Ticket { character, session, .. } = login.attach.ticket;
        if parts.now > login.asked_at + STORE_PATIENCE {
            login.request = parts.outbox.ask_store(Request::Claim {
                character,
                generation: login.generation,
                session,
                last_hop: None,
            });
            login.asked_at = parts.now;
        } else {
            // It becomes overdue after a pause.
            login.asked_at = login.asked_at.min((parts.now + CLAIM_RETRY).saturating_sub(STORE_PATIENCE));
        }
        self.0.insert(character, login);
    }

    /// Decides what to do about a character that has been read, and of which nothing has been changed.
    fn consider(&mut self, attach: Attach, character: &Character, parts: &mut Parts) -> Result<(), Goodbye> {
        let (ticket, row) = (attach.ticket, &character.row);
        if let Some(goodbye) = refusal(ticket, character, &parts.directory) {
            return Err(goodbye);
        } else if ticket.resume && row.session != Some(ticket.session) {
            return Err(if row.session.is_some() { Reason::Replaced } else { Reason::SessionEnded }.into());
        }
        // A database that lost its newest commits may have given the id to another account.
        let is_stranger = parts.simulation.players().get(row.id).is_some_and(|it| it.account() != character.account);
        parts.fence(row.id, if is_stranger { u32::MAX } else { row.epoch.generation }, |id| self.is_claiming(id));
        if let Some(player) = parts.simulation.players().get(row.id) {
            if !ticket.resume
                && player.session() != ticket.session
                && parts.simulation.players().can_be_taken_over(row.id)
            {
                self.ask_for(attach, Some(character), parts);
            }
            return Ok(());
        } else if parts.checkpoints.saver().is_pending(row.id) || parts.border.is_handing_off(row.id) {
            return Ok(());
        }
        let mut home = revive(character, parts)?.zone;
        // A zone that a publish has removed still runs its players for a moment.
        if attach.search == Search::FromGuess
            && row.zone != parts.outbox.zone()
            && parts.directory.zones.contains_key(&row.zone)
        {
            home = row.zone;
        }
        let is_full = parts.simulation.players().len() + self.len() >= parts.directory.settings.zone_capacity as usize;
        if home != parts.outbox.zone() || attach.search == Search::FromGuess && parts.border.trail(row.id).is_some() {
            let search = if attach.search == Search::FromGuess { Search::FromRow } else { Search::Over };
            forward(home, Attach { search, ..attach }, parts);
        } else if attach.sent_at.is_some_and(|at| parts.border.has_left_since(row.id, at.saturating_sub(MAX_SKEW))) {
            // It has been live since this search began, and the next one will find it.
        } else if !ticket.resume && is_full {
            return Err(Reason::Full.into());
        } else if !ticket.resume && parts.strain.relief() == Relief::Logins {
            parts.outbox.count(Count::OverloadRefusals, 1);
            return Err(Goodbye::from(Reason::Full).detail("the zone is overloaded, and cannot hold its tick"));
        } else {
            self.ask_for(attach, Some(character), parts);
        }
        Ok(())
    }
}

impl From<BTreeMap<EntityId, PendingLogin>> for Logins {
    fn from(image: BTreeMap<EntityId, PendingLogin>) -> Self {
        Self(image)
    }
}

impl From<Logins> for BTreeMap<EntityId, PendingLogin> {
    fn from(logins: Logins) -> Self {
        logins.0
    }
}

/// The destination may have the player, and only its acknowledgement be missing. Or it may never get the handoff.
fn wait_for_handoff(attach: Attach, parts: &mut Parts) {
    let character = attach.ticket.character;
    // Without the database it could not come back anyway.
    if attach.waited >= HANDOFF_PATIENCE
        && !parts.checkpoints.saver().is_failing()
        && parts.border.take_back(character, parts.now.saturating_sub(HANDOFF_PATIENCE))
    {
        parts.settle();
    } else if attach.via_gateway
        && attach.search == Search::FromGuess
        && let Some(zone) = parts.border.trail(character)
    {
        forward(zone, attach, parts);
    }
}

fn forward(zone: ZoneId, attach: Attach, parts: &mut Parts) {
    if attach.hops >= MAX_HOPS {
        return parts.outbox.count_drop(DropReason::NoRoute);
    }
    let message = ZoneMessage::Attach(Attach { hops: attach.hops + 1, ..attach });
    if attach.via_gateway {
        parts.outbox.push(Event::ToGateway(attach.link.gateway, Message::ToZone { zone, hops: 0, message }));
    } else {
        parts.outbox.push(Event::ToZone(zone, message));
    }
}

/// A gateway of release 1 does not say, and has checked it.
fn has_level(attach: &Attach, site: &Site) -> bool {
    attach.level.is_none_or(|level| level == site.level())
}

/// The zone's world, if a client needs no more than its welcome to play there. Any other is told of it in its snapshots.
fn world_of(attach: &Attach, site: &Site) -> Option<WorldNumber> {
    let downloads = attach.capabilities.contains(Capabilities::TAKES_ANY_WORLD)
        || attach.capabilities.contains(Capabilities::FOLLOWS_WORLD) && !site.number().is_unpublished();
    (has_level(attach, site) && !downloads).then_some(site.number())
}

/// Why an operator keeps a character out.
fn refusal(ticket: Ticket, character: &Character, directory: &Directory) -> Option<Goodbye> {
    if let Some(why) = &character.ban {
        return Some(Goodbye::from(Reason::Banned).detail(why));
    }
    let why = directory.maintenance.as_ref().filter(|_| !ticket.resume || directory.maintenance_kicks)?;
    Some(Goodbye::from(Reason::Maintenance).detail(why))
}

fn revive(character: &Character, parts: &mut Parts) -> Result<Revived, Goodbye> {
    revive_character(character, &parts.simulation, &parts.directory).map_err(|why| {
        parts.outbox.warn(format!("character {} cannot log in: {why}", character.row.id));
        parts.outbox.count(Count::FailedRows, 1);
        Goodbye::from(Reason::UnreadableCharacter).detail(&why)
    })
}

/// Puts a character that has been claimed in play.
fn enter(attach: Attach, character: Character, kick: Option<Goodbye>, parts: &mut Parts) -> Result<(), Goodbye> {
    let ticket = attach.ticket;
    let refusal = refusal(ticket, &character, &parts.directory).or(kick);
    let row = &character.row;
    // Its gateway has refused this login by now, so the session that is playing stays.
    let is_given_up = attach.sent_at.is_some_and(|at| parts.now.saturating_sub(at) > LOGIN_LIMIT);
    if is_given_up && parts.simulation.scene().own(row.id).is_some() {
        parts.simulation.apply(Change::SetEpoch(row.id, row.epoch));
        return Ok(());
    }
    let cause = if ticket.resume { SnapCause::Recovery } else { SnapCause::Spawn };
    let Character { account, name, balances, .. } = character.clone();
    let (capabilities, world) = (attach.capabilities, world_of(&attach, parts.simulation.site()));
    let login = Login { account, name, session: ticket.session, balances, cause, capabilities, world };
    let mut replaced = Vec::new();
    if let Some(old) = parts.simulation.players().get(row.id) {
        if old.session() != ticket.session {
            replaced.push(old.session());
            if let Some(link) = parts.roster.link_of(row.id) {
                parts.outbox.hang_up(link, Some(Reason::Replaced.into()));
            }
        }
        replaced.extend(parts.roster.replaced_by(row.id));
        parts.simulation.apply(Change::TakeOver(row.id, row.epoch, login));
    } else {
        let revived = revive(&character, parts)?;
        if revived.map != parts.simulation.site().map_index() {
            forward(revived.zone, Attach { search: Search::Over, ..attach }, parts);
            return Ok(());
        }
        let arrival = match (&row.saved, ticket.resume) {
            (None, _) => Arrival::New,
            (Some(_), true) => Arrival::Recovery,
            (Some(_), false) => Arrival::Login,
        };
        parts.simulation.join(revived.entity, revived.exit, login, arrival);
        if revived.is_from_other_level {
            parts.simulation.apply(Change::Rescue(row.id));
        }
    }
    // The events of `Game::join` wait among the simulation's outputs, so the welcome comes first.
    let session = new_session(attach, row.id, row.epoch.generation, parts);
    parts.roster.start(parts.now, session, replaced, &mut parts.outbox);
    parts.roster.send(row.id, Mail::Tell(Box::new(ToClient::Zone(home_of(parts.outbox.zone())))));
    parts.outbox.count(if ticket.resume { Count::Recoveries } else { Count::Logins }, 1);
    if let Some(goodbye) = refusal {
        parts.simulation.apply(Change::Dismiss(row.id, goodbye));
    }
    Ok(())
}

/// For a player who is in the simulation, and has no client.
pub(super) fn start_session(character: EntityId, parts: &mut Parts) {
    let ticket = Ticket { character, session: SessionId(0), resume: false, zone: parts.outbox.zone() };
    let link = Link { gateway: ServerId(0), client: character.0, path: 0 };
    let session = new_session(Attach::new(ticket, link, Capabilities::NONE), character, 0, parts);
    parts.roster.start(parts.now, session, Vec::new(), &mut parts.outbox);
}

fn new_session(Attach { ticket, link, .. }: Attach, you: EntityId, generation: u32, parts: &Parts) -> Box<Session> {
    let simulation = &parts.simulation;
    let world = simulation.site().world();
    let kinds = simulation.rules().kinds().iter().map(|spec| spec.info.clone()).collect();
    let welcome = Welcome { you, rate: world.rate, tick: simulation.tick(), tuning: world.tuning, kinds };
    let snap = simulation.players().get(you).expect("it has just entered").snap().number;
    let mut session = Session::new(parts.now, ticket.session, link, generation as u8, snap, welcome);
    if ticket.resume {
        session.note_recovered();
    }
    session
}
