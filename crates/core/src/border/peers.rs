//! Numbers, repeats and acknowledges the mail between zones, and knows which of them are up.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use tickmesh_wire::worlds::WorldNumber;
use tickmesh_wire::{DropReason, EntityId, ZoneId};

use crate::format;
use crate::format::directory::Directory;
use crate::format::mesh::ZoneMessage;
use crate::format::peer::{GhostNews, Handoff, Mail, PeerMessage, Status, Travellers};
use crate::format::zone::{Peer, PeersImage};
use crate::hosting::{Event, Outbox};
use crate::simulation::MAX_QUEUED;

const STATUS_INTERVAL: Duration = Duration::from_millis(200);
/// A zone that is silent for this long is down, and its border is a wall. A migration is far shorter.
const SILENCE: Duration = Duration::from_millis(1_200);
/// Mail that is not acknowledged by now is sent again.
const RESEND: Duration = Duration::from_millis(250);
/// Unacknowledged mail for one zone. Past it, the rules' messages for that zone are refused.
const BACKED_UP: usize = 16_384;
/// With room for every message that was accepted before then.
const MAX_MAIL: usize = BACKED_UP + MAX_QUEUED;
/// The most in one message. With more than this waiting, no entity is handed over.
const MAIL_PER_MESSAGE: usize = 1_024;

pub(super) struct Peers {
    own: ZoneId,
    directory: Arc<Directory>,
    /// Those that it has dealings with, since a world may have thousands.
    zones: BTreeMap<ZoneId, Peer>,
    /// The players to ask every zone for.
    sought: BTreeSet<EntityId>,
}

impl Peers {
    pub(super) fn new(own: ZoneId) -> Self {
        Self { own, directory: Arc::default(), zones: BTreeMap::new(), sought: BTreeSet::new() }
    }

    pub(super) fn take_image(&mut self) -> PeersImage {
        PeersImage { zones: std::mem::take(&mut self.zones), sought: std::mem::take(&mut self.sought) }
    }

    pub(super) fn load_image(&mut self, PeersImage { zones, sought }: PeersImage) {
        (self.zones, self.sought) = (zones, sought);
    }

    /// Returns the zones that it had dealings with, and that have closed.
    pub(super) fn handle_directory(&mut self, directory: Arc<Directory>) -> Vec<ZoneId> {
        let before = std::mem::replace(&mut self.directory, directory);
        let has_closed = |zone: &ZoneId| before.zones.contains_key(zone) && !self.directory.zones.contains_key(zone);
        self.zones.keys().copied().filter(has_closed).collect()
    }

    pub(super) fn known(&self) -> Vec<ZoneId> {
        self.zones.keys().copied().collect()
    }

    fn listed_generation(&self, zone: ZoneId) -> Option<u32> {
        Some(self.directory.zones.get(&zone).filter(|_| zone != self.own)?.epoch.generation)
    }

    fn peer(&mut self, zone: ZoneId) -> Option<&mut Peer> {
        if !self.zones.contains_key(&zone) {
            self.zones.insert(zone, Peer { generation: self.listed_generation(zone)?, ..Peer::default() });
        }
        self.zones.get_mut(&zone)
    }

    /// What a zone said when it last ran, if that was lately.
    fn recent_status(&self, now: Duration, zone: ZoneId) -> Option<&Status> {
        let peer = self.zones.get(&zone).filter(|peer| peer.outbox.len() < MAIL_PER_MESSAGE)?;
        let (status, heard_at) = peer.status.as_ref()?;
        (status.is_running && now < *heard_at + SILENCE).then_some(status)
    }

    fn status(&self, now: Duration, zone: ZoneId) -> Option<&Status> {
        self.recent_status(now, zone).filter(|_| !self.zones[&zone].is_away)
    }

    /// A zone that restarts promptly is not, since a wall that comes and goes corrects those who are crossing.
    pub(super) fn is_walled_off(&self, now: Duration, zone: ZoneId) -> bool {
        self.recent_status(now, zone).is_none_or(|status| !status.has_room)
    }

    pub(super) fn is_up(&self, now: Duration, zone: ZoneId) -> bool {
        self.status(now, zone).is_some()
    }

    /// Whether a zone is up and has room for a player.
    pub(super) fn is_open(&self, now: Duration, zone: ZoneId) -> bool {
        self.status(now, zone).is_some_and(|status| status.has_room)
    }

    pub(super) fn backed_up(&self) -> impl Iterator<Item = ZoneId> {
        self.zones.iter().filter(|(_, peer)| peer.outbox.len() >= BACKED_UP).map(|(&zone, _)| zone)
    }

    pub(super) fn is_full(&self, zone: ZoneId) -> bool {
        self.zones.get(&zone).is_some_and(|peer| peer.outbox.len() >= MAX_MAIL)
    }

    /// None are known while it has another world.
    pub(super) fn open_doors(&self, zone: ZoneId, world: WorldNumber) -> &[u16] {
        self.last_status(zone).filter(|status| status.world == world).map_or(&[], |status| &status.open_doors)
    }

    /// Whether a zone has this world, and this revision of its own layout.
    pub(super) fn agrees(&self, zone: ZoneId, world: WorldNumber, layout: u64) -> bool {
        self.last_status(zone).is_some_and(|status| (status.world, status.layout) == (world, layout))
    }

    fn last_status(&self, zone: ZoneId) -> Option<&Status> {
        self.zones.get(&zone)?.status.as_ref().map(|(status, _)| status)
    }

    /// Zero for a zone that runs nowhere yet.
    pub(super) fn generation(&self, zone: ZoneId) -> u32 {
        self.zones.get(&zone).map(|peer| peer.generation).or_else(|| self.listed_generation(zone)).unwrap_or(0)
    }

    pub(super) fn mail_len(&self) -> usize {
        self.zones.values().map(|peer| peer.outbox.len()).sum()
    }

    /// Those that have been mailed and not acknowledged.
    pub(super) fn handoffs(&self) -> impl Iterator<Item = &Handoff> {
        let mail = self.zones.values().flat_map(|peer| &peer.outbox);
        mail.filter_map(|mail| if let Mail::Handoff(handoff) = mail { Some(handoff) } else { None })
    }

    /// Takes a zone as full until it next says otherwise.
    pub(super) fn note_refusal(&mut self, zone: ZoneId) {
        if let Some((status, _)) = self.zones.get_mut(&zone).and_then(|peer| peer.status.as_mut()) {
            status.has_room = false;
        }
    }

    /// Asks a zone for its status for a while, even if it is no neighbour.
    pub(super) fn want(&mut self, now: Duration, zone: ZoneId) {
        if let Some(peer) = self.peer(zone) {
            peer.wanted_until = now + SILENCE;
        }
    }

    pub(super) fn announce_status(&mut self) {
        for peer in self.zones.values_mut() {
            peer.status_at = Duration::ZERO;
        }
    }

    pub(super) fn seek(&mut self, player: EntityId) {
        self.sought.insert(player);
    }

    pub(super) fn ghost_news(&mut self, zone: ZoneId) -> Option<&mut GhostNews> {
        self.peer(zone).map(|peer| &mut peer.ghosts)
    }

    /// Notes a zone's generation. Returns the mail that an earlier one did not acknowledge.
    pub(super) fn meet(&mut self, zone: ZoneId, generation: u32) -> VecDeque<Mail> {
        self.peer(zone);
        let peer = self.zones.entry(zone).or_default();
        if generation <= peer.generation {
            return VecDeque::new();
        }
        let status = peer.status.take();
        std::mem::replace(peer, Peer { generation, status, is_away: true, ..Peer::default() }).outbox
    }

    /// Returns the mail that the zone did not acknowledge.
    pub(super) fn forget(&mut self, zone: ZoneId) -> VecDeque<Mail> {
        self.zones.remove(&zone).unwrap_or_default().outbox
    }

    pub(super) fn mail(&mut self, zone: ZoneId, mail: Mail, outbox: &mut Outbox) {
        match self.peer(zone) {
            Some(peer) if peer.outbox.len() < MAX_MAIL || matches!(mail, Mail::Handoff(_)) => {
                peer.outbox.push_back(mail)
            }
            Some(_) => outbox.count_drop(DropReason::QueueFull),
            None => outbox.count_drop(DropReason::NoRoute),
        }
    }

    /// Takes back a handoff that was sent by a time. An empty one keeps its place, since mail is numbered.
    pub(super) fn take_back(&mut self, id: EntityId, sent_by: Duration) -> Option<Handoff> {
        let mut mail = self.zones.values_mut().flat_map(|peer| &mut peer.outbox);
        let handoff = mail.find_map(|mail| match mail {
            Mail::Handoff(handoff) if handoff.id == id && handoff.sent_at <= sent_by => Some(handoff),
            _ => None,
        })?;
        let contents = format::encode(&Travellers::default());
        let empty = Handoff { id: EntityId(0), rows: Vec::new(), contents, sendings: 1, sent_at: Duration::ZERO };
        Some(std::mem::replace(handoff, empty))
    }

    /// Takes a message whose `sought` are all here, and leaves in it only the mail that is new. Returns the handoffs
    /// that it acknowledges.
    pub(super) fn handle_message(&mut self, now: Duration, message: &mut PeerMessage) -> Vec<Handoff> {
        let peer = self.zones.entry(message.from).or_default();
        if let Some(status) = message.status.take() {
            peer.owes_status |= status.wants_reply;
            peer.is_away = !status.is_running;
            if status.is_running {
                peer.status = Some((status, now));
            }
        }
        peer.found.append(&mut message.sought);
        peer.owes_ack |= !message.mail.is_empty();
        // Mail after a gap is dropped; it comes again with what is missing.
        let known = peer.received.checked_sub(message.first).map_or(usize::MAX, |known| known as usize);
        message.mail.drain(..known.min(message.mail.len()));
        peer.received += message.mail.len() as u64;

        let count = message.received.saturating_sub(peer.acknowledged).min(peer.outbox.len() as u64) as usize;
        peer.acknowledged += count as u64;
        peer.sent = peer.sent.saturating_sub(count);
        if count > 0 {
            peer.sent_at = now;
        }
        let delivered = peer.outbox.drain(..count);
        delivered.filter_map(|mail| if let Mail::Handoff(handoff) = mail { Some(handoff) } else { None }).collect()
    }

    pub(super) fn send_messages(&mut self, now: Duration, status: &Status, neighbours: &[ZoneId], outbox: &mut Outbox) {
        let sought: Vec<_> = std::mem::take(&mut self.sought).into_iter().collect();
        let directory = self.directory.clone();
        for &zone in
            neighbours.iter().chain(directory.zones.keys().take(if sought.is_empty() { 0 } else { usize::MAX }))
        {
            self.peer(zone);
        }
        for (&zone, peer) in self.zones.iter_mut().filter(|(_, peer)| peer.generation > 0) {
            if peer.sent == 0 || now > peer.sent_at + RESEND {
                peer.sent = 0;
                peer.sent_at = now;
            }
            let wants_reply = now < peer.wanted_until && now >= peer.status_at;
            let has_status = peer.owes_status || wants_reply || now >= peer.status_at && neighbours.contains(&zone);
            let mail: Vec<_> = peer.outbox.iter().take(MAIL_PER_MESSAGE).skip(peer.sent).cloned().collect();
            let has_ghosts =
                !peer.ghosts.seen.is_empty() || !peer.ghosts.gone.is_empty() || !peer.ghosts.clamour.is_empty();
            let has_search = !sought.is_empty() || !peer.found.is_empty();
            if !(peer.owes_ack || has_status || has_ghosts || has_search || !mail.is_empty()) {
                continue;
            }
            peer.owes_ack = false;
            peer.owes_status = false;
            if has_status {
                peer.status_at = now + STATUS_INTERVAL;
            }
            let first = peer.acknowledged + peer.sent as u64;
            peer.sent += mail.len();
            let message = PeerMessage {
                from: outbox.zone(),
                from_generation: outbox.epoch().generation,
                to_generation: peer.generation,
                received: peer.received,
                first,
                mail,
                ghosts: std::mem::take(&mut peer.ghosts),
                status: has_status.then(|| Status { wants_reply, ..status.clone() }),
                sought: sought.clone(),
                found: std::mem::take(&mut peer.found),
            };
            outbox.push(Event::ToZone(zone, ZoneMessage::Peer(Box::new(message))));
        }
        // Mail is numbered for as long as both generations last, so a zone that has had or sent any is kept.
        self.zones.retain(|zone, peer| {
            let has_mail = peer.acknowledged + peer.received > 0 || !peer.outbox.is_empty();
            let is_heard = peer.status.as_ref().is_some_and(|(_, at)| now < *at + SILENCE);
            let is_listed = directory.zones.get(zone).is_some_and(|it| it.epoch.generation == peer.generation);
            has_mail || is_heard || !is_listed || now < peer.wanted_until || neighbours.contains(zone)
        });
    }
}
