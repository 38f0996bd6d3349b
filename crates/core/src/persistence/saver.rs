//! Decides what a zone saves and when. A round saves all that had changed when it began, in pieces of bounded size,
//! one at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tickmesh_wire::{EntityId, Tick};

use crate::format::storage::{Checkpointed, MAX_PIECE_ROWS, Orphan, Row};
use crate::format::zone::{SaverImage, SentPiece};
use crate::hosting::STORE_PATIENCE;

/// From the start of one round to the start of the next, unless a round takes longer.
const INTERVAL: Duration = Duration::from_secs(3);
/// The wait after a failure, and between the rounds of a zone that is closing.
const RETRY: Duration = Duration::from_millis(200);
/// Pieces double again while the database takes less than this for one, which is half of the time that it has.
const PROMPT: Duration = Duration::from_millis(2_500);
/// Rows of entities that are no longer here. Past it, while the database is away, a despawn is forgotten.
const MAX_KEPT: usize = 100_000;

/// What one request to the database carries.
#[derive(Default)]
struct Piece {
    sent: SentPiece,
    ends_round: bool,
    /// A zone that has moved saves everything again, so these two need not move with it.
    ids: Vec<EntityId>,
    doors: BTreeSet<u16>,
}

impl Piece {
    fn rows(&self) -> usize {
        self.ids.len().max(self.sent.orphans)
    }
}

#[derive(Default)]
struct Round {
    unsent: BTreeSet<EntityId>,
    /// Those who have left since it began. Somebody may be waiting to load them, so they need not wait for its end.
    leavers: BTreeSet<EntityId>,
    unsaved_rows: usize,
    /// Whether the database refused a row, or found one locked.
    has_refusals: bool,
    is_last: bool,
}

/// What a zone is to do about saving now.
pub(super) enum Due {
    Nothing,
    /// An empty request, to learn whether the database is back.
    Probe,
    Round,
    Piece,
}

/// The last round that a zone has saved to its end.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct SavedRound {
    /// Counts the rounds on this server from 1.
    pub number: u64,
    /// The entities in it that were too large, or that the database refused.
    pub unsaved_rows: usize,
}

#[derive(Default)]
pub(crate) struct Saver {
    due_at: Duration,
    piece: Option<Piece>,
    /// What has not changed since this tick is saved, or is in the round under way.
    saved_through: Tick,
    /// Last rows, of entities that have left or ended, each with a version. They stay until they are confirmed.
    kept: BTreeMap<EntityId, (Row, u64)>,
    versions: u64,
    /// Whether the zone has loaded, and so has its first entities.
    has_loaded: bool,
    is_populated: bool,
    is_saved_for_good: bool,
    /// After a failure, requests are empty until one is answered, so that an outage costs the tick nothing.
    is_probing: bool,
    /// Orphans to adopt. Each stays until a request for it is answered, since the database names it only until then.
    orphans: Vec<Orphan>,
    /// Orphans that were adopted and left in the database.
    unloaded: Vec<Orphan>,
    round: Option<Round>,
    last_round: SavedRound,
    changed_doors: BTreeSet<u16>,
    /// The rows in a piece, if the database has been too slow for the usual number.
    reduced_rows: Option<usize>,
    /// Whether the last piece that had rows failed. One failure may be an outage, which smaller pieces do not help.
    has_failed: bool,
}

impl Saver {
    pub(super) fn into_image(self, occupied_at: Duration) -> SaverImage {
        SaverImage {
            due_at: self.due_at,
            piece: self.piece.map(|piece| piece.sent),
            saved_through: self.saved_through,
            kept: self.kept,
            versions: self.versions,
            has_loaded: self.has_loaded,
            is_populated: self.is_populated,
            is_saved_for_good: self.is_saved_for_good,
            is_probing: self.is_probing,
            unreadable: BTreeSet::new(),
            occupied_at,
            orphans: self.orphans,
            unloaded: self.unloaded,
        }
    }

    pub(crate) fn has_loaded(&self) -> bool {
        self.has_loaded
    }

    pub(crate) fn awaits(&self, request: u64) -> bool {
        self.piece.as_ref().is_some_and(|piece| piece.sent.request == request)
    }

    /// The entities whose rows the database is writing, and so has locked.
    pub(super) fn saving(&self) -> &[EntityId] {
        self.piece.as_ref().map_or(&[], |piece| &piece.ids)
    }

    pub(super) fn is_overdue(&self, now: Duration) -> bool {
        self.piece.as_ref().is_some_and(|piece| now.saturating_sub(piece.sent.sent_at) > STORE_PATIENCE)
    }

    /// Whether the last request failed.
    pub(crate) fn is_failing(&self) -> bool {
        self.is_probing
    }

    /// Whether the zone's first entities are saved. Until then none may leave, or a crash would spawn them twice.
    pub(crate) fn is_populated(&self) -> bool {
        self.is_populated
    }

    /// Whether the zone's last round is saved.
    pub(super) fn is_saved_for_good(&self) -> bool {
        self.is_saved_for_good
    }

    /// Whether a character that is live nowhere has a newer state here than in the database.
    pub(crate) fn is_pending(&self, id: EntityId) -> bool {
        self.kept.get(&id).is_some_and(|(row, _)| row.zone_generation == 0)
    }

    /// How many last rows wait.
    pub(crate) fn len(&self) -> usize {
        self.kept.len()
    }

    pub(super) fn saved_through(&self) -> Tick {
        self.saved_through
    }

    pub(crate) fn last_round(&self) -> SavedRound {
        self.last_round
    }

    /// The number of the first round that will have all that has changed so far.
    pub(crate) fn next_round(&self) -> u64 {
        self.last_round.number + 1 + u64::from(self.round.is_some())
    }

    pub(crate) fn has_orphans(&self) -> bool {
        !self.orphans.is_empty()
    }

    /// While an entity is being adopted its generation is about to change.
    pub(crate) fn is_adopting(&self, id: EntityId) -> bool {
        self.orphans.iter().any(|orphan| orphan.id == id)
    }

    pub(super) fn save_soon(&mut self) {
        self.due_at = Duration::ZERO;
    }

    pub(super) fn note_loaded(&mut self) {
        self.has_loaded = true;
        self.save_soon();
    }

    pub(super) fn note_door(&mut self, door: u16) {
        self.changed_doors.insert(door);
    }

    pub(super) fn note_unloaded(&mut self, row: &Row) {
        self.unloaded.push(Orphan { id: row.id, generation: row.epoch.generation.saturating_sub(1) });
    }

    pub(crate) fn unloaded(&self) -> impl Iterator<Item = EntityId> {
        self.unloaded.iter().map(|orphan| orphan.id)
    }

    pub(super) fn retry_unloaded(&mut self) {
        self.orphans.append(&mut self.unloaded);
    }

    pub(super) fn note_unsaved(&mut self, rows: usize) {
        if let Some(round) = &mut self.round {
            round.unsaved_rows += rows;
        }
    }

    /// Returns false if too many wait already.
    pub(super) fn keep(&mut self, row: Row) -> bool {
        if self.kept.len() >= MAX_KEPT && !row.id.is_character() {
            return false;
        }
        if row.zone_generation == 0 {
            match &mut self.round {
                Some(round) => _ = round.leavers.insert(row.id),
                None => self.save_soon(),
            }
        }
        if self.kept.get(&row.id).is_none_or(|(kept, _)| kept.epoch <= row.epoch) {
            self.versions += 1;
            self.kept.insert(row.id, (row, self.versions));
        }
        true
    }

    pub(super) fn kept(&self, id: EntityId) -> Option<&Row> {
        self.kept.get(&id).map(|(row, _)| row)
    }

    pub(super) fn due(&self, now: Duration) -> Due {
        let is_time = now >= self.due_at;
        if self.piece.is_some() || self.is_probing && !is_time {
            Due::Nothing
        } else if self.is_probing {
            Due::Probe
        } else if self.round.is_none() && self.has_loaded && is_time {
            Due::Round
        } else if self.round.is_some() || !self.has_loaded || self.has_orphans() {
            Due::Piece
        } else {
            Due::Nothing
        }
    }

    /// Begins a round of these entities and of all that are kept.
    pub(super) fn begin_round(&mut self, now: Duration, tick: Tick, mut unsent: BTreeSet<EntityId>, end: Ending) {
        unsent.extend(self.kept.keys());
        self.round = Some(Round { unsent, is_last: end == Ending::Now, ..Round::default() });
        self.saved_through = tick;
        self.due_at = now + if end == Ending::No { INTERVAL } else { RETRY };
    }

    pub(super) fn max_rows(&self) -> usize {
        self.reduced_rows.unwrap_or(MAX_PIECE_ROWS)
    }

    /// The database goes through all the zone's rows to find orphans, so a round asks for them only once.
    pub(super) fn max_orphans(&self) -> usize {
        if self.round.is_none() || self.ends_round() { self.max_rows() } else { 0 }
    }

    /// The next entity for a piece that has so many. Every other one is a leaver, and of the rest players come first.
    pub(super) fn pop_unsent(&mut self, taken: usize) -> Option<EntityId> {
        let round = self.round.as_mut()?;
        let is_leavers_turn = taken % 2 == 1 && !round.leavers.is_empty() || round.unsent.is_empty();
        if is_leavers_turn { round.leavers.pop_first() } else { round.unsent.pop_first() }
    }

    /// Whether the piece that is being filled ends a round, and so completes what `Game::populate` spawned.
    pub(super) fn ends_round(&self) -> bool {
        self.round.as_ref().is_some_and(|round| round.unsent.is_empty())
    }

    /// The orphans that the next piece adopts.
    pub(super) fn next_orphans(&self) -> &[Orphan] {
        &self.orphans[..self.orphans.len().min(self.max_rows())]
    }

    /// The doors that the next piece saves.
    pub(super) fn changed_doors(&self) -> &BTreeSet<u16> {
        &self.changed_doors
    }

    /// Notes that a piece goes out with these entities, and with those orphans and doors.
    pub(super) fn send(&mut self, now: Duration, request: u64, ids: Vec<EntityId>) {
        let sent = SentPiece {
            request,
            sent_at: now,
            tick: self.saved_through,
            kept: ids.iter().filter_map(|id| Some((*id, self.kept.get(id)?.1))).collect(),
            is_last: self.ends_round() && self.round.as_ref().is_some_and(|round| round.is_last),
            orphans: self.next_orphans().len(),
        };
        let doors = std::mem::take(&mut self.changed_doors);
        self.piece = Some(Piece { sent, ends_round: self.ends_round(), ids, doors });
    }

    /// Notes a request that saves nothing.
    pub(super) fn send_empty(&mut self, now: Duration, request: u64) {
        let sent = SentPiece { request, sent_at: now, tick: self.saved_through, ..SentPiece::default() };
        self.piece = Some(Piece { sent, ..Piece::default() });
    }

    /// The piece may or may not have been committed. It goes again, and after a second failure in smaller parts.
    pub(super) fn handle_failure(&mut self, now: Duration) {
        let Some(mut piece) = self.piece.take() else { return };
        if piece.rows() > 0 {
            if self.has_failed {
                self.reduced_rows = Some(piece.rows().div_ceil(4));
            }
            self.has_failed = true;
        }
        if let Some(round) = &mut self.round {
            round.unsent.extend(piece.ids);
        }
        self.changed_doors.append(&mut piece.doors);
        self.due_at = now + RETRY;
        self.is_probing = true;
    }

    /// Takes the answer to a piece. Returns whether that ended the zone's last round.
    pub(super) fn handle_saved(&mut self, now: Duration, found: &mut Checkpointed) -> bool {
        let Some(piece) = self.piece.take() else { return false };
        if piece.rows() > 0 {
            self.has_failed = false;
            if now.saturating_sub(piece.sent.sent_at) < PROMPT {
                self.reduced_rows = self.reduced_rows.map(|rows| 2 * rows).filter(|&rows| rows < MAX_PIECE_ROWS);
            }
        }
        let failed = BTreeSet::from_iter(&found.failed);
        for (id, version) in piece.sent.kept {
            if self.kept.get(&id).is_some_and(|kept| kept.1 == version) && !failed.contains(&id) {
                self.kept.remove(&id);
            }
        }
        self.orphans.drain(..piece.sent.orphans.min(self.orphans.len()));
        if self.orphans.is_empty() {
            self.orphans = std::mem::take(&mut found.orphans);
        }
        self.is_populated = found.populated;
        self.is_probing = false;
        let mut has_refusals = false;
        if let Some(round) = &mut self.round {
            round.unsaved_rows += found.failed.len();
            round.has_refusals |= !found.failed.is_empty();
            has_refusals = round.has_refusals;
        }
        if let Some(round) = self.round.take_if(|_| piece.ends_round) {
            self.last_round = SavedRound { number: self.last_round.number + 1, unsaved_rows: round.unsaved_rows };
            if !round.leavers.is_empty() {
                self.save_soon();
            }
        }
        let is_done = piece.sent.is_last && !has_refusals && self.kept.is_empty();
        self.is_saved_for_good |= is_done;
        is_done
    }
}

impl From<SaverImage> for Saver {
    fn from(image: SaverImage) -> Self {
        Self {
            due_at: image.due_at,
            piece: image.piece.map(|sent| Piece { sent, ..Piece::default() }),
            saved_through: image.saved_through,
            kept: image.kept,
            versions: image.versions,
            has_loaded: image.has_loaded,
            is_populated: image.is_populated,
            is_saved_for_good: image.is_saved_for_good,
            is_probing: image.is_probing,
            // The last server may have been unable to read what this one can.
            orphans: [image.orphans, image.unloaded].concat(),
            ..Self::default()
        }
    }
}

/// Whether a zone is on its way to stop.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ending {
    No,
    /// It still has players, or waits for the ledger or for its messages.
    Soon,
    Now,
}
