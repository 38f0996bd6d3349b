//! Gathers what all of a zone's sessions read after a pass, beside the frame: the far tier, and the events of a crowd.

use std::sync::Arc;
use std::time::Duration;

use tickmesh_world::Rect;

use super::clamour::Clamour;
use super::far::Pages;
use super::work::{Outlook, Relief, Terms, join};
use crate::format::effect::Announcement;
use crate::frame::Frame;

/// Pages are kept for one to two of these after the last player has had a far tier.
const MEMORY: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Herald {
    /// A zone with no crowd has none.
    pages: Option<Pages>,
    /// Where the players with a far tier have been, lately and before that.
    viewers: [Option<Rect>; 2],
    forget_at: Duration,
    clamour: Clamour,
}

impl Herald {
    pub(super) fn note_far_viewers(&mut self, viewers: Option<Rect>) {
        self.viewers[0] = join(self.viewers[0], viewers);
    }

    pub(super) fn announce(&mut self, announcement: Announcement) {
        self.clamour.push(announcement);
    }

    pub(super) fn outlook(&mut self, now: Duration, frame: &Arc<Frame>, terms: &Terms) -> Outlook {
        if now >= self.forget_at {
            self.forget_at = now + MEMORY;
            self.viewers = [None, self.viewers[0]];
        }
        let viewers = join(self.viewers[0], self.viewers[1]);
        if viewers.is_none() {
            self.pages = None;
        }
        let update = |viewers| self.pages.get_or_insert_with(Pages::new).update(frame, viewers, terms);
        let editions = viewers.filter(|_| terms.relief == Relief::None).map(update);
        Outlook { frame: frame.clone(), editions, clamour: std::mem::take(&mut self.clamour) }
    }
}
