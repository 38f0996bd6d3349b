//! Decides who may log in to a world that is full, and in which order the others wait.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use tickmesh_wire::{EntityId, ZoneId};

use super::room::Room;
use crate::format::ticket::TOKEN_LIFETIME;

/// Characters that wait at once. Every control replica reads them all each second.
pub const MAX_WAITING: u32 = 50_000;
/// A login is in its zone's reported count this long after its claim, or else that server has lost its lease.
pub const COUNTED_AFTER: Duration = Duration::from_secs(3);
/// A character whose connection was lost goes to the front for this long.
pub const RETURN_WINDOW: Duration = Duration::from_secs(5 * 60);
/// A lapsed entry holds nobody up, but gets its place back within this time, so that an outage keeps the order.
pub const LAPSED_KEPT: Duration = Duration::from_secs(2 * 60);
/// How late a caller may be. At the front, this is about how long one who has walked away keeps a slot empty.
const PATIENCE: Duration = Duration::from_secs(10);

/// When to ask again from a place. The longest queue makes under 2,000 calls a second.
pub fn ask_again_in(place: u32) -> Duration {
    Duration::from_secs((place / 50 + 1).min(30).into())
}

/// How far an entry has come. Earlier stages are served first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// It has a token, and holds a slot until its zone counts it.
    Admitted,
    /// It waits at the front, having lost its connection.
    Returning,
    /// It waits.
    Waiting,
}

/// A character in the queue, as the database has it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Entry {
    /// Who.
    pub character: EntityId,
    /// Where it will enter.
    pub zone: ZoneId,
    /// How far it has come.
    pub stage: Stage,
    /// When it first asked.
    pub since: Duration,
    /// When it lapses.
    pub until: Duration,
}

impl Entry {
    /// The same, having just been told its place.
    pub fn renewed(self, now: Duration, place: u32) -> Self {
        Self { until: now + ask_again_in(place) + PATIENCE, ..self }
    }
}

/// A call for a token.
#[derive(Debug, Clone, Copy)]
pub struct Applicant {
    /// Its entry, if it has none yet.
    pub entry: Entry,
    /// Whether the caller takes a place in the queue for an answer.
    pub can_wait: bool,
}

/// What an applicant is told.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// It gets a token.
    Enter,
    /// It waits at this place, of which 1 is next.
    Wait(u32),
    /// There is no slot, and it cannot wait.
    Full,
    /// [`MAX_WAITING`] are ahead of it.
    TooLong,
}

/// Everyone's place at one moment.
#[derive(Debug)]
pub struct Line {
    /// What is left after those who may enter.
    room: Room,
    /// Of those who have a slot or a place.
    verdicts: BTreeMap<EntityId, Verdict>,
    waiting: u32,
    waiting_by_zone: BTreeMap<ZoneId, u32>,
}

impl Line {
    /// How many wait for a slot.
    pub fn waiting(&self) -> u32 {
        self.waiting
    }

    /// Whether nobody waits or holds a slot.
    pub fn is_empty(&self) -> bool {
        self.verdicts.is_empty()
    }

    /// Whether a character waits or has a slot.
    pub fn contains(&self, character: EntityId) -> bool {
        self.verdicts.contains_key(&character)
    }

    /// Answers an applicant who is clearly not to enter, and puts a new one at the back. The others need [`decide`].
    pub fn hold_back(&mut self, Applicant { entry, can_wait }: Applicant) -> Option<Verdict> {
        match self.verdicts.get(&entry.character).copied() {
            Some(Verdict::Wait(place)) => Some(if can_wait { Verdict::Wait(place) } else { Verdict::Full }),
            None if entry.stage == Stage::Waiting && self.waiting > 0 && !self.room.has_slot(entry.zone) => {
                let verdict = self.serve(&entry, can_wait);
                self.remember(entry.character, verdict);
                Some(verdict)
            }
            _ => None,
        }
    }

    /// Gives the next in order a slot or a place.
    fn serve(&mut self, entry: &Entry, can_wait: bool) -> Verdict {
        if entry.stage == Stage::Admitted || self.room.has_slot(entry.zone) {
            self.room.take(entry.zone);
            return Verdict::Enter;
        } else if !can_wait {
            return Verdict::Full;
        } else if self.waiting >= MAX_WAITING {
            return Verdict::TooLong;
        }
        let in_zone = self.waiting_by_zone.entry(entry.zone).or_default();
        *in_zone += 1;
        self.waiting += 1;
        Verdict::Wait(if self.room.is_world_full() { self.waiting } else { *in_zone })
    }

    fn remember(&mut self, character: EntityId, verdict: Verdict) {
        if matches!(verdict, Verdict::Enter | Verdict::Wait(_)) {
            self.verdicts.insert(character, verdict);
        }
    }
}

/// What [`decide`] found.
#[derive(Debug)]
pub struct Decision {
    /// Everyone's place.
    pub line: Line,
    /// For each applicant.
    pub verdicts: BTreeMap<EntityId, Verdict>,
    /// The entries to store before any applicant is told.
    pub changed: Vec<Entry>,
}

/// Gives out the free slots in order. Of two stored entries of one character, the later counts.
pub fn decide(now: Duration, room: Room, stored: impl IntoIterator<Item = Entry>, asking: &[Applicant]) -> Decision {
    let asking: BTreeMap<_, _> = asking.iter().map(|it| (it.entry.character, it)).collect();
    let mut stored: BTreeMap<_, _> = stored.into_iter().map(|it| (it.character, it)).collect();
    stored.retain(|id, it| now < it.until || it.stage != Stage::Admitted && asking.contains_key(id));

    let mut entries: Vec<_> = stored.values().filter(|it| !asking.contains_key(&it.character)).copied().collect();
    for (id, Applicant { entry, .. }) in &asking {
        entries.push(stored.get(id).map_or(*entry, |old| Entry { zone: entry.zone, ..*old }));
    }
    entries.sort_by_key(|it| (it.stage, it.since, it.character));

    let mut line = Line { room, verdicts: BTreeMap::new(), waiting: 0, waiting_by_zone: BTreeMap::new() };
    let (mut verdicts, mut changed) = (BTreeMap::new(), Vec::new());
    for entry in entries {
        let applicant = asking.get(&entry.character);
        let takes_part = stored.contains_key(&entry.character) || applicant.is_some_and(|it| it.can_wait);
        let verdict = line.serve(&entry, takes_part);
        // With no limit on the world, a caller outside the queue goes by the zones' counts, so its token holds no slot.
        let is_kept = takes_part || line.room.limits_world();
        if is_kept {
            line.remember(entry.character, verdict);
        }
        let Some(applicant) = applicant else { continue };
        let verdict = if applicant.can_wait || verdict == Verdict::Enter { verdict } else { Verdict::Full };
        verdicts.insert(entry.character, verdict);
        match verdict {
            Verdict::Enter if is_kept => {
                changed.push(Entry { stage: Stage::Admitted, until: now + TOKEN_LIFETIME + COUNTED_AFTER, ..entry });
            }
            Verdict::Wait(place) => changed.push(entry.renewed(now, place)),
            _ => {}
        }
    }
    Decision { line, verdicts, changed }
}
