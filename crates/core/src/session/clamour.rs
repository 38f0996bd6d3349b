//! Unreliable events in a crowd. The zone only lists them, and each session takes the nearest that reach its player, so
//! that their cost grows with the crowd and not with its square.

use std::sync::OnceLock;

use bytes::Bytes;
use glam::Vec3;
use smallvec::SmallVec;

use crate::format::effect::Announcement;
use crate::frame::Tree;

/// What one player is sent in a pass. At 60 bytes each, they take a tenth of a crowd's bandwidth.
const HEARD: usize = 2;
/// Of one pass. More are dropped.
const MAX_ANNOUNCEMENTS: usize = 1 << 16;

/// Those of one pass.
#[derive(Default)]
pub(crate) struct Clamour {
    announcements: Vec<Announcement>,
    largest_radius_m: f32,
    tree: OnceLock<Tree>,
}

impl Clamour {
    pub(super) fn push(&mut self, announcement: Announcement) {
        if self.announcements.len() < MAX_ANNOUNCEMENTS {
            self.largest_radius_m = self.largest_radius_m.max(announcement.radius_m);
            self.announcements.push(announcement);
        }
    }

    /// The events for a player at a place, in the order that they were made.
    pub(crate) fn heard_at(&self, position: Vec3) -> impl Iterator<Item = &Bytes> {
        let mut nearest = SmallVec::<[(f32, u32); HEARD + 1]>::new();
        if !self.announcements.is_empty() {
            let centres = || Tree::new(self.announcements.iter().map(|it| it.centre).zip(0..).collect());
            let bound = self.largest_radius_m.powi(2).next_up();
            self.tree.get_or_init(centres).search(position, bound, |index, squared, bound| {
                if squared <= self.announcements[index as usize].radius_m.powi(2) {
                    nearest.insert(nearest.partition_point(|other| other.0 <= squared), (squared, index));
                    nearest.truncate(HEARD);
                    *bound = nearest.get(HEARD - 1).map_or(*bound, |last| last.0);
                }
            });
            nearest.sort_unstable_by_key(|(_, index)| *index);
        }
        nearest.into_iter().map(|(_, index)| &self.announcements[index as usize].json)
    }
}
