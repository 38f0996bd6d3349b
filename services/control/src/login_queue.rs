//! Takes calls for tokens through the login queue.
//!
//! One who must go on waiting is answered from the line as it was last read, for one small write. The others are
//! decided in batches, each in one transaction.

use std::sync::Mutex;
use std::time::Duration;

use tickmesh_core::cluster::queue::{self, Applicant, Decision, Entry, Line, RETURN_WINDOW, Stage, Verdict};
use tickmesh_core::cluster::room::Headcount;
use tickmesh_core::format::entity::was_cut_off;
use tickmesh_store::{Profile, StoreError};
use tickmesh_wire::{EntityId, ZoneId};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until, timeout_at};
use tonic::Status;

use crate::requests::{store_failed, unavailable};
use crate::{Control, lock};

/// The longest between two readings of the queue.
const INTERVAL: Duration = Duration::from_secs(1);
/// The shortest, for each character that waits, so that reading a long queue takes a small share of the time.
const PAUSE_PER_ENTRY: Duration = Duration::from_micros(100);
/// Calls that wait for the next batch. More are refused.
const MAX_BATCH: usize = 4_096;

struct Call {
    applicant: Applicant,
    reply: oneshot::Sender<Result<Verdict, Status>>,
}

/// This replica's side of the queue.
pub(crate) struct LoginQueue {
    /// `None` until it has been read.
    line: Mutex<Option<Line>>,
    calls: mpsc::Sender<Call>,
    inbox: tokio::sync::Mutex<mpsc::Receiver<Call>>,
}

impl LoginQueue {
    pub(crate) fn new() -> Self {
        let (calls, inbox) = mpsc::channel(MAX_BATCH);
        Self { line: Mutex::default(), calls, inbox: inbox.into() }
    }

    /// Whether a character that is in no session may enter a zone.
    pub(crate) async fn ask(
        &self,
        control: &Control,
        character: EntityId,
        zone: ZoneId,
        can_wait: bool,
    ) -> Result<Verdict, Status> {
        let (view, now) = (control.views.fresh()?, control.clock.now());
        let settings = view.directory.settings;
        let is_unused = settings.world_capacity == 0 && lock(&self.line).as_ref().is_some_and(Line::is_empty);
        if !can_wait && view.cluster.players(zone) >= settings.zone_capacity {
            return Ok(Verdict::Full);
        } else if !can_wait && is_unused {
            return Ok(Verdict::Enter);
        }

        let is_known = lock(&self.line).as_ref().is_some_and(|line| line.contains(character));
        let is_returning = can_wait && !is_known && has_lost_connection(control, character, now).await?;
        let stage = if is_returning { Stage::Returning } else { Stage::Waiting };
        let applicant = Applicant { entry: Entry { character, zone, stage, since: now, until: now }, can_wait };
        let held_back = lock(&self.line).as_mut().and_then(|line| line.hold_back(applicant));
        match held_back {
            Some(Verdict::Wait(place)) => {
                let (table, entry) = (control.store.login_queue(), applicant.entry.renewed(now, place));
                let stored = if is_known { table.renew(entry).await } else { table.join(entry).await };
                // If not, the table knows more of this character than the line does.
                if stored.map_err(store_failed)? {
                    return Ok(Verdict::Wait(place));
                }
            }
            Some(refusal) => return Ok(refusal),
            None => {}
        }

        let (reply, answer) = oneshot::channel();
        self.calls.try_send(Call { applicant, reply }).map_err(|_| unavailable("too many logins at once", 1))?;
        answer.await.map_err(|_| unavailable("control is stopping", 1))?
    }

    pub(crate) async fn keep_deciding(&self, control: &Control) {
        let mut inbox = self.inbox.lock().await;
        let mut headcount = Headcount::default();
        let mut batch: Vec<Call> = Vec::new();
        loop {
            let started_at = Instant::now();
            let applicants: Vec<_> = batch.iter().map(|call| call.applicant).collect();
            let verdicts = match decide(control, &mut headcount, &applicants).await {
                Ok(Decision { line, verdicts, .. }) => {
                    control.metrics.login_queue.set(line.waiting().into());
                    *lock(&self.line) = Some(line);
                    Ok(verdicts)
                }
                Err(error) => Err(store_failed(error)),
            };
            for Call { applicant, reply } in batch.drain(..) {
                _ = reply.send(match &verdicts {
                    Ok(verdicts) => Ok(verdicts[&applicant.entry.character]),
                    Err(status) => Err(status.clone()),
                });
            }
            let waiting = lock(&self.line).as_ref().map_or(0, Line::waiting);
            sleep_until(started_at + INTERVAL.min(PAUSE_PER_ENTRY * waiting)).await;
            _ = timeout_at(started_at + INTERVAL, inbox.recv_many(&mut batch, MAX_BATCH)).await;
        }
    }
}

/// A crash leaves a session in the row of a player who never comes back, and that is no slot for ever.
pub(crate) async fn is_in_session(control: &Control, profile: &Profile) -> Result<bool, Status> {
    let since = control.world().rate.tick_at(control.clock.now().saturating_sub(RETURN_WINDOW));
    Ok(profile.in_session
        && control.store.login_queue().has_played_since(profile.id, since).await.map_err(store_failed)?)
}

async fn has_lost_connection(control: &Control, character: EntityId, now: Duration) -> Result<bool, Status> {
    let since = control.world().rate.tick_at(now.saturating_sub(RETURN_WINDOW));
    let saved = control.store.login_queue().left_since(character, since).await.map_err(store_failed)?;
    Ok(saved.is_some_and(|saved| was_cut_off(&saved)))
}

async fn decide(control: &Control, headcount: &mut Headcount, asking: &[Applicant]) -> Result<Decision, StoreError> {
    // Outside the transaction, so that replicas do not wait for each other's reading of a long queue.
    let mut entries = control.store.login_queue().entries().await?;
    let is_idle = entries.is_empty() && asking.is_empty();
    entries.retain(|entry| entry.stage != Stage::Admitted);
    let now = control.clock.now();
    let decide = move |admitted: Vec<Entry>| {
        // After the holds are read, so that a login whose hold has ended is in the count.
        let view = control.views.last();
        let room = headcount.room(now, &view.cluster, &view.directory.settings);
        queue::decide(now, room, entries.into_iter().chain(admitted), asking)
    };
    if is_idle { Ok(decide(Vec::new())) } else { control.store.login_queue().admit(now, decide).await }
}
