//! A zone's side of its sessions: in which group each is, what waits for the groups, and what they have sent.
//!
//! A session that is to move is first *recalled*: it comes back with its group's batch, and the zone holds it for that
//! pass and writes its snapshot. So at the end of the pass the session and its character are at the same tick, and can
//! be packed together.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;
use tickmesh_wire::notice::Goodbye;
use tickmesh_wire::{DropReason, EntityId};
use tickmesh_world::World;

use super::briefing::Offers;
use super::group::Group;
use super::herald::Herald;
use super::meter::LinkReport;
use super::player::Session;
use super::work::{Batch, Ending, Mail, Order, Outlook, Packet, Relief, Task, Terms, Work};
use crate::format::directory::Directory;
use crate::format::effect::Announcement;
use crate::format::packets::UpPacket;
use crate::format::player::{AvatarImage, Link, PlayerImage};
use crate::format::ticket::SessionId;
use crate::frame::{Frame, Inputs, Ticks};
use crate::hosting::Outbox;
use crate::tally::Count;

/// With more players than this, a zone gives them to the other threads. With under half as many, it takes them back.
const SMALL_ZONE: usize = 128;
/// A further thread is used for each so many, since each has to be woken, and encodes entities for itself.
pub(crate) const GROUP_SIZE: usize = 256;
/// Packets that wait for a group, for each of its players. More are dropped and counted.
const MAX_PACKETS: usize = 256;
/// Orders that wait for a group that is overdue. Past it the zone stops, since none may be dropped.
const MAX_ORDERS: usize = 1 << 20;
/// Sessions that a player is remembered to have replaced.
const MAX_REPLACED: usize = 16;

struct Member {
    group: usize,
    link: Link,
    /// The last few sessions that this one replaced, whose logins may still be on their way.
    replaced: Vec<SessionId>,
    report: Box<LinkReport>,
}

#[derive(Default, Clone, Copy, PartialEq)]
enum Answer {
    #[default]
    Given,
    /// It has been asked for the batch of this pass.
    Awaited,
    /// The zone has stepped without its batch. It is sent nothing until that comes.
    Overdue,
}

/// What waits for one group.
#[derive(Default)]
struct Queue {
    players: usize,
    orders: Vec<(EntityId, Order)>,
    packets: Vec<(EntityId, Packet)>,
    answer: Answer,
    /// Sessions that have ended since it was asked, so that what it says of them no longer counts.
    ended: Vec<EntityId>,
    missed_outlook: Option<Arc<Outlook>>,
}

pub(crate) struct Roster {
    terms: Arc<Terms>,
    members: FxHashMap<EntityId, Member>,
    /// One for each thread, the zone's own first. The last is for the sessions that the zone holds.
    queues: Vec<Queue>,
    held: Group,
    is_spread: bool,
    /// Those who are to be recalled, or to stay held.
    wanted: BTreeSet<EntityId>,
    wants_all: bool,
    inputs: Inputs,
    goodbyes: Vec<(EntityId, Goodbye)>,
    herald: Herald,
    work: Vec<(usize, Work)>,
}

impl Roster {
    /// With no threads, the zone holds every session.
    pub(crate) fn new(terms: Terms, threads: usize, seed: [u8; 32]) -> Self {
        let terms = Arc::new(terms);
        Self {
            held: Group::new(terms.clone(), seed),
            terms,
            members: FxHashMap::default(),
            queues: (0..=threads).map(|_| Queue::default()).collect(),
            is_spread: false,
            wanted: BTreeSet::new(),
            wants_all: threads == 0,
            inputs: Inputs::default(),
            goodbyes: Vec::new(),
            herald: Herald::default(),
            work: Vec::new(),
        }
    }

    fn held_group(&self) -> usize {
        self.queues.len() - 1
    }

    pub(crate) fn handle_directory(&mut self, directory: Arc<Directory>) {
        let terms = Arc::make_mut(&mut self.terms);
        terms.offers = Offers::new(&directory);
        terms.directory = directory;
    }

    /// The next frame is of this map of this world.
    pub(crate) fn set_world(&mut self, world: Arc<World>, map: u16) {
        let terms = Arc::make_mut(&mut self.terms);
        terms.has_platforms = !world.maps[usize::from(map)].platforms.is_empty();
        terms.world = world;
        terms.map = map;
    }

    pub(crate) fn set_relief(&mut self, relief: Relief) {
        Arc::make_mut(&mut self.terms).relief = relief;
    }

    /// Offers an unreliable event in a crowd to every session, with the next frame.
    pub(crate) fn announce(&mut self, announcement: Announcement) {
        self.herald.announce(announcement);
    }

    pub(crate) fn link_of(&self, player: EntityId) -> Option<Link> {
        Some(self.members.get(&player)?.link)
    }

    pub(crate) fn report_of(&self, player: EntityId) -> Option<&LinkReport> {
        Some(&self.members.get(&player)?.report)
    }

    pub(crate) fn replaced_by(&self, player: EntityId) -> &[SessionId] {
        self.members.get(&player).map_or(&[], |member| &member.replaced)
    }

    /// Runs a session, in place of any that its player has. `replaced` has the newest first.
    pub(crate) fn start(
        &mut self,
        now: Duration,
        session: Box<Session>,
        mut replaced: Vec<SessionId>,
        outbox: &mut Outbox,
    ) {
        let id = session.id();
        self.stop(id, None, outbox);
        replaced.truncate(MAX_REPLACED);
        self.reconsider_spread();
        let group = self.choose_group();
        self.members
            .insert(id, Member { group, link: session.link(), replaced, report: Box::new(session.report(now)) });
        self.queues[group].players += 1;
        self.order(group, id, Order::Start(session));
    }

    /// Ends a session. With a goodbye, its gateway hangs up after its last snapshot.
    pub(crate) fn stop(&mut self, id: EntityId, mut goodbye: Option<Goodbye>, outbox: &mut Outbox) {
        let Some(member) = self.members.remove(&id) else { return };
        self.inputs.forget(id);
        self.goodbyes.retain(|(player, _)| *player != id);
        let queue = &mut self.queues[member.group];
        queue.players -= 1;
        if queue.answer != Answer::Given {
            queue.ended.push(id);
            // The session may be on its way here, and miss the order.
            if goodbye.is_some() {
                outbox.hang_up(member.link, goodbye.take());
            }
        }
        self.order(member.group, id, Order::End(Ending::Stop(goodbye)));
    }

    fn reconsider_spread(&mut self) {
        let limit = if self.is_spread { SMALL_ZONE / 2 } else { SMALL_ZONE };
        self.is_spread = self.held_group() > 1 && self.members.len() > limit;
    }

    fn choose_group(&self) -> usize {
        let threads = self.held_group();
        if self.wants_all {
            return self.held_group();
        } else if !self.is_spread {
            return 0;
        }
        let in_use = self.members.len().div_ceil(GROUP_SIZE).clamp(1, threads - 1);
        (1..=in_use).min_by_key(|&group| self.queues[group].players).unwrap_or(0)
    }

    fn order(&mut self, group: usize, id: EntityId, order: Order) {
        let queue = &mut self.queues[group];
        let is_stuck = queue.answer == Answer::Overdue && queue.orders.len() >= MAX_ORDERS;
        assert!(!is_stuck, "{MAX_ORDERS} events wait for a thread that does not answer");
        queue.orders.push((id, order));
    }

    pub(crate) fn send(&mut self, id: EntityId, mail: Mail) {
        if let Some(member) = self.members.get(&id) {
            self.order(member.group, id, Order::Mail(mail));
        }
    }

    /// Ends a player's connection, though its character stays.
    pub(crate) fn hang_up(&mut self, id: EntityId, goodbye: Option<Goodbye>, outbox: &mut Outbox) {
        if let Some(link) = self.link_of(id) {
            outbox.hang_up(link, goodbye);
            self.send(id, Mail::Detach);
        }
    }

    /// Goes on with a session over its client's newest path, and hangs up on the other.
    pub(crate) fn resume(&mut self, id: EntityId, link: Link, outbox: &mut Outbox) {
        let Some(member) = self.members.get_mut(&id) else { return };
        if link.path > member.link.path {
            outbox.count(Count::Resumes, 1);
            outbox.hang_up(std::mem::replace(&mut member.link, link), None);
        }
        if link == member.link {
            self.send(id, Mail::Attach(link));
        } else {
            outbox.hang_up(link, None);
        }
    }

    /// Keeps a packet for the next pass. Returns false if its player is not here.
    pub(crate) fn handle_packet(&mut self, at: Duration, packet: &UpPacket, outbox: &mut Outbox) -> bool {
        let Some(member) = self.members.get(&packet.character) else { return false };
        let queue = &mut self.queues[member.group];
        if queue.packets.len() < MAX_PACKETS * queue.players {
            queue
                .packets
                .push((packet.character, Packet { at, session: packet.session, payload: packet.payload.into() }));
        } else {
            outbox.count_drop(DropReason::QueueFull);
        }
        true
    }

    /// Asks each group for its inputs. Returns false if one still owes those of an earlier pass.
    pub(crate) fn collect(&mut self, now: Duration, ticks: Ticks, outbox: &mut Outbox) -> bool {
        self.reconsider_spread();
        for group in 0..self.queues.len() {
            let queue = &mut self.queues[group];
            if queue.answer == Answer::Given && queue.players > 0 {
                queue.answer = Answer::Awaited;
                self.dispatch(now, group, Task::Collect(ticks), outbox);
            }
        }
        self.queues.iter().all(|queue| queue.answer != Answer::Overdue)
    }

    fn recalls_from(&self, group: usize) -> Vec<EntityId> {
        if group == self.held_group() {
            return Vec::new();
        }
        let is_misplaced = self.is_spread == (group == 0);
        if self.wants_all || is_misplaced {
            return self.members.iter().filter(|(_, member)| member.group == group).map(|(&id, _)| id).collect();
        }
        self.wanted.iter().copied().filter(|id| self.members.get(id).is_some_and(|it| it.group == group)).collect()
    }

    /// Sends a group its orders and a task. The zone does the held sessions' work itself, at once.
    fn dispatch(&mut self, now: Duration, group: usize, task: Task, outbox: &mut Outbox) {
        let orders = std::mem::take(&mut self.queues[group].orders);
        let mut work = Work { terms: self.terms.clone(), task, orders, packets: Vec::new(), recalls: Vec::new() };
        // Only with a request for inputs, since a packet's commands need a batch to come back in.
        if matches!(work.task, Task::Collect(_)) {
            let packets = &mut self.queues[group].packets;
            work.packets = std::mem::replace(packets, Vec::with_capacity(packets.len() + packets.len() / 8));
            work.recalls = self.recalls_from(group);
        }
        if group != self.held_group() {
            return self.work.push((group, work));
        }
        let results = self.held.run(now, work);
        outbox.add_tally(&results.tally);
        for event in results.events {
            outbox.push(event);
        }
        if let Some(batch) = results.batch {
            self.handle_batch(now, group, batch, outbox);
        }
    }

    pub(crate) fn handle_batch(&mut self, now: Duration, group: usize, mut batch: Batch, outbox: &mut Outbox) {
        if let Some(text) = batch.panic {
            std::panic::resume_unwind(Box::new(text));
        }
        let queue = &mut self.queues[group];
        queue.answer = Answer::Given;
        for id in queue.ended.drain(..) {
            batch.forget(id);
        }
        self.inputs.append(&mut batch.inputs);
        self.goodbyes.append(&mut batch.goodbyes);
        self.herald.note_far_viewers(batch.far_viewers);
        for (id, report) in batch.reports {
            if let Some(member) = self.members.get_mut(&id) {
                *member.report = report;
            }
        }
        self.regroup(batch.recalled, group, Self::held_group);
        if let Some(outlook) = self.queues[group].missed_outlook.take() {
            self.dispatch(now, group, Task::Replicate { outlook, has_last_batch: false }, outbox);
        }
    }

    /// Puts sessions that have left a group in others, with all that waits for them.
    fn regroup(&mut self, sessions: impl IntoIterator<Item = Box<Session>>, from: usize, choose: fn(&Self) -> usize) {
        let mut moved = FxHashMap::default();
        for session in sessions {
            let (id, to) = (session.id(), choose(self));
            let Some(member) = self.members.get_mut(&id) else { continue };
            member.group = to;
            self.queues[from].players -= 1;
            self.queues[to].players += 1;
            self.queues[to].orders.push((id, Order::Start(session)));
            moved.insert(id, to);
        }
        if moved.is_empty() {
            return;
        }
        for (id, order) in std::mem::take(&mut self.queues[from].orders) {
            self.queues[*moved.get(&id).unwrap_or(&from)].orders.push((id, order));
        }
        for (id, packet) in std::mem::take(&mut self.queues[from].packets) {
            self.queues[*moved.get(&id).unwrap_or(&from)].packets.push((id, packet));
        }
    }

    /// Whether a batch that was asked for in this pass has yet to come.
    pub(crate) fn is_waiting(&self) -> bool {
        self.queues.iter().any(|queue| queue.answer == Answer::Awaited)
    }

    /// What the players do, by the batches that have come. The others are overdue from now on.
    pub(crate) fn take_inputs(&mut self) -> Inputs {
        for queue in self.queues.iter_mut().filter(|queue| queue.answer != Answer::Given) {
            queue.answer = Answer::Overdue;
            queue.missed_outlook = None;
        }
        std::mem::take(&mut self.inputs)
    }

    /// The sessions that cannot go on.
    pub(crate) fn take_goodbyes(&mut self) -> Vec<(EntityId, Goodbye)> {
        std::mem::take(&mut self.goodbyes)
    }

    /// Has every group write snapshots of a frame. One that is overdue does so when its batch has come.
    pub(crate) fn publish(&mut self, now: Duration, frame: &Arc<Frame>, outbox: &mut Outbox) {
        self.wanted.clear();
        let outlook = Arc::new(self.herald.outlook(now, frame, &self.terms));
        for group in 0..self.queues.len() {
            let queue = &mut self.queues[group];
            if queue.answer == Answer::Overdue {
                queue.missed_outlook = Some(outlook.clone());
            } else if queue.players > 0 {
                self.dispatch(now, group, Task::Replicate { outlook: outlook.clone(), has_last_batch: true }, outbox);
            }
        }
    }

    /// Whether a session is held, and so can be packed. If not, it will be in the next pass.
    pub(crate) fn recall(&mut self, id: EntityId) -> bool {
        self.wanted.insert(id);
        self.members.get(&id).is_some_and(|member| member.group == self.held_group())
    }

    /// The same for all sessions, from now on.
    pub(crate) fn recall_all(&mut self) -> bool {
        self.wants_all = true;
        self.queues[self.held_group()].players == self.members.len()
    }

    /// Undoes [`Self::recall_all`].
    pub(crate) fn release_all(&mut self) {
        self.wants_all = self.held_group() == 0;
    }

    /// Gives up a session that is held.
    pub(crate) fn pack(
        &mut self,
        now: Duration,
        id: EntityId,
        avatar: AvatarImage,
        outbox: &mut Outbox,
    ) -> PlayerImage {
        let held = self.held_group();
        self.flush(now, held, outbox);
        let member = self.members.remove(&id).expect("every player has a session");
        self.queues[held].players -= 1;
        self.held.take(id).expect("it was recalled").into_image(avatar, member.replaced)
    }

    fn flush(&mut self, now: Duration, group: usize, outbox: &mut Outbox) {
        if self.queues[group].answer == Answer::Given && !self.queues[group].orders.is_empty() {
            self.dispatch(now, group, Task::Nothing, outbox);
        }
    }

    /// Ends a pass: gives the held sessions that are not to move back to the groups, and sends the orders that wait.
    pub(crate) fn finish_pass(&mut self, now: Duration, outbox: &mut Outbox) {
        self.flush(now, self.held_group(), outbox);
        if !self.wants_all {
            let unwanted = self.held.ids().into_iter().filter(|id| !self.wanted.contains(id));
            let mut sessions: Vec<_> = unwanted.filter_map(|id| self.held.take(id)).collect();
            for session in &mut sessions {
                session.note_stepped();
            }
            self.regroup(sessions, self.held_group(), Self::choose_group);
        }
        for group in 0..self.held_group() {
            self.flush(now, group, outbox);
        }
    }

    /// The packets that came for held sessions which have moved on since.
    pub(crate) fn take_stray_packets(&mut self) -> Vec<(EntityId, Packet)> {
        let held = self.held_group();
        self.queues[held].packets.extract_if(.., |(id, _)| !self.members.contains_key(id)).collect()
    }

    /// What to send to each group, in order.
    pub(crate) fn take_work(&mut self) -> Vec<(usize, Work)> {
        std::mem::take(&mut self.work)
    }

    /// The orders that wait for the first group, for a harness that stands in for it.
    pub(crate) fn take_first_orders(&mut self) -> Vec<(EntityId, Order)> {
        std::mem::take(&mut self.queues[0].orders)
    }
}
