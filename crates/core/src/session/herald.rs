//! Gathers what all of a zone's sessions read after a pass, beside the frame: the far tier, and the events of a crowd.

use std::sync::Arc;
use std::time::Duration;

use glam::Vec2;

use super::clamour::Clamour;
use super::far::{Pages, Region};
use super::work::{Outlook, Relief, Terms};
use crate::format::effect::Announcement;
use crate::frame::Frame;

#[derive(Default)]
pub(super) struct Herald {
    /// A zone with no crowd has none.
    pages: Option<Pages>,
    region: Region,
    /// Where the players with a far tier have been since the last pass.
    viewers: Vec<Vec2>,
    clamour: Clamour,
}

impl Herald {
    pub(super) fn note_far_viewers(&mut self, viewers: Vec<Vec2>) {
        self.viewers.extend(viewers);
    }

    pub(super) fn announce(&mut self, announcement: Announcement) {
        self.clamour.push(announcement);
    }

    pub(super) fn outlook(&mut self, now: Duration, frame: &Arc<Frame>, terms: &Terms) -> Outlook {
        self.region.update(now, self.viewers.drain(..), Pages::reach_m(terms));
        if self.region.is_empty() {
            self.pages = None;
        }
        let update = || self.pages.get_or_insert_with(Pages::new).update(frame, &self.region, terms);
        let editions = (!self.region.is_empty() && terms.relief == Relief::None).then(update);
        Outlook { frame: frame.clone(), editions, clamour: std::mem::take(&mut self.clamour) }
    }
}
