//! Which doors and borders are open.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Doors {
    open: BTreeSet<u16>,
    border_switches: Vec<u16>,
    /// Others' doors that were open as the world changed.
    assumed: Vec<u16>,
    switches: Vec<u16>,
}

impl Doors {
    pub(super) fn new(open: impl IntoIterator<Item = u16>) -> Self {
        let mut doors = Self { open: open.into_iter().collect(), ..Self::default() };
        doors.update_switches();
        doors
    }

    /// Of the zone's own doors.
    pub(super) fn open(&self) -> &BTreeSet<u16> {
        &self.open
    }

    /// The open doors and closed borders, ascending.
    pub(super) fn switches(&self) -> &[u16] {
        &self.switches
    }

    /// Opens or closes an own door. Returns whether that changed it.
    pub(super) fn set(&mut self, door: u16, is_open: bool) -> bool {
        let has_changed = if is_open { self.open.insert(door) } else { self.open.remove(&door) };
        self.update_switches();
        has_changed
    }

    pub(super) fn set_border_switches(&mut self, switches: Vec<u16>) {
        self.border_switches = switches;
        self.update_switches();
    }

    pub(super) fn set_assumed(&mut self, doors: Vec<u16>) {
        self.assumed = doors;
        self.update_switches();
    }

    fn update_switches(&mut self) {
        self.switches.clear();
        self.switches.extend(self.open.iter().chain(&self.border_switches).chain(&self.assumed));
        self.switches.sort_unstable();
        self.switches.dedup();
    }
}
