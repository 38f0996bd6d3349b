//! Unreliable events in a crowd. The zone only lists them, and each session takes the nearest that reach its player, so
//! that their cost grows with the crowd and not with its square.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use bytes::Bytes;
use glam::Vec3;
use smallvec::SmallVec;
use tickmesh_wire::Capabilities;

use crate::format::effect::Announcement;
use crate::frame::Tree;

/// What one player is sent in a pass. At 60 bytes each, they take a tenth of a crowd's bandwidth.
const HEARD: usize = 2;
/// For a client that has no far tier to make room for: as many as fill a packet.
const HEARD_WITHOUT_TIERS: usize = 18;
/// Of one pass. More are dropped.
const MAX_ANNOUNCEMENTS: usize = 1 << 16;

/// Those of one pass.
#[derive(Default)]
pub(crate) struct Clamour {
    announcements: Vec<Announcement>,
    /// By the power of two that their radius is at most, so that one loud event does not widen the search for all.
    trees: OnceLock<Vec<(u32, Tree)>>,
}

impl Clamour {
    pub(super) fn push(&mut self, announcement: Announcement) {
        if self.announcements.len() < MAX_ANNOUNCEMENTS {
            self.announcements.push(announcement);
        }
    }

    fn plant_trees(&self) -> Vec<(u32, Tree)> {
        let mut by_radius = BTreeMap::<_, Vec<_>>::new();
        for (announcement, index) in self.announcements.iter().zip(0..) {
            let radius_m = (announcement.radius_m.ceil() as u32).min(1 << 31).next_power_of_two();
            by_radius.entry(radius_m).or_default().push((announcement.centre, index));
        }
        by_radius.into_iter().map(|(radius_m, centres)| (radius_m, Tree::new(centres))).collect()
    }

    /// The events for a player at a place, in the order that they were made.
    pub(crate) fn heard_at(&self, position: Vec3, capabilities: Capabilities) -> impl Iterator<Item = &Bytes> {
        let most = if capabilities.contains(Capabilities::CROWDS) { HEARD } else { HEARD_WITHOUT_TIERS };
        let mut nearest = SmallVec::<[(f32, u32); HEARD + 1]>::new();
        for (radius_m, tree) in self.trees.get_or_init(|| self.plant_trees()) {
            tree.search(position, (*radius_m as f32).powi(2).next_up(), |index, squared, bound| {
                if squared <= self.announcements[index as usize].radius_m.powi(2) {
                    nearest.insert(nearest.partition_point(|other| other.0 <= squared), (squared, index));
                    nearest.truncate(most);
                    *bound = nearest.get(most - 1).map_or(*bound, |last| last.0.min(*bound));
                }
            });
        }
        nearest.sort_unstable_by_key(|(_, index)| *index);
        nearest.into_iter().map(|(_, index)| &self.announcements[index as usize].json)
    }
}
