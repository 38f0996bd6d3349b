//! A zone's way from loading to its stop.

use std::time::Duration;

use crate::format::zone::Stage;
use crate::hosting::CALL_TIMEOUT;
use crate::persistence::Ending;

/// An instance that is empty for this long closes.
const INSTANCE_IDLE: Duration = Duration::from_secs(10);
/// How long a closing zone goes on with the messages and payments that its rules keep making. A payment that is left
/// is saved with its entity.
const LAST_WORDS: Duration = Duration::from_secs(1);

/// What a zone is still busy with.
pub(super) struct Activity {
    pub(super) players: usize,
    pub(super) logins: usize,
    pub(super) has_handoffs: bool,
    pub(super) has_calls: bool,
    pub(super) has_mail: bool,
    pub(super) has_posts: bool,
    pub(super) has_transfers: bool,
    pub(super) has_payments: bool,
    /// Whether the world has no such zone or part, and it has passed on all that it can.
    pub(super) is_emptied: bool,
    pub(super) is_instance: bool,
}

pub(super) struct Lifecycle {
    stage: Stage,
    /// When it last had a player.
    occupied_at: Duration,
    closed_at: Duration,
    is_still: bool,
}

impl Lifecycle {
    pub(super) fn new(now: Duration) -> Self {
        Self { stage: Stage::Loading, occupied_at: now, closed_at: now, is_still: false }
    }

    /// Goes on from where it stood on another server.
    pub(super) fn resume(&mut self, stage: Stage, occupied_at: Duration) {
        self.stage = stage;
        self.occupied_at = occupied_at;
    }

    pub(super) fn stage(&self) -> Stage {
        self.stage
    }

    pub(super) fn occupied_at(&self) -> Duration {
        self.occupied_at
    }

    pub(super) fn is_loading(&self) -> bool {
        self.stage == Stage::Loading
    }

    pub(super) fn is_running(&self) -> bool {
        self.stage == Stage::Running
    }

    pub(super) fn is_closing(&self) -> bool {
        self.stage == Stage::Closing
    }

    /// Set for the last round of saving. No tick runs and no mail is taken from then on, so the round misses nothing.
    pub(super) fn is_still(&self) -> bool {
        self.is_still
    }

    pub(super) fn is_gone(&self) -> bool {
        self.stage == Stage::Gone
    }

    pub(super) fn ending(&self) -> Ending {
        match self.stage {
            Stage::Closing if self.is_still => Ending::Now,
            Stage::Closing => Ending::Soon,
            _ => Ending::No,
        }
    }

    pub(super) fn start(&mut self) {
        self.stage = Stage::Running;
    }

    pub(super) fn close(&mut self, now: Duration) {
        self.stage = Stage::Closing;
        self.closed_at = now;
    }

    pub(super) fn stop(&mut self) {
        self.stage = Stage::Gone;
    }

    pub(super) fn is_abandoned(&self, now: Duration, activity: &Activity) -> bool {
        let is_idle = activity.is_instance && now.saturating_sub(self.occupied_at) > INSTANCE_IDLE;
        (is_idle || activity.is_emptied) && !activity.has_handoffs
    }

    /// Whether nobody needs it any more. A player who has left may be waiting for the answer to a call or for
    /// mail, but the rules of an empty instance must not keep it open for ever.
    pub(super) fn should_close(&mut self, now: Duration, activity: &Activity) -> bool {
        if activity.players + activity.logins > 0 {
            self.occupied_at = now;
        }
        let is_owed = activity.has_calls || activity.has_mail;
        let has_waited = now.saturating_sub(self.occupied_at) > INSTANCE_IDLE + CALL_TIMEOUT;
        self.is_running() && self.is_abandoned(now, activity) && (!is_owed || has_waited)
    }

    /// Makes a closing zone still, once its players have left and it waits for nothing.
    pub(super) fn wind_down(&mut self, now: Duration, activity: &Activity) {
        let is_quiet = !activity.has_posts && !activity.has_mail && !activity.has_payments;
        let has_waited = now.saturating_sub(self.closed_at) > LAST_WORDS;
        self.is_still = activity.players == 0 && !activity.has_transfers && (is_quiet || has_waited);
    }
}
