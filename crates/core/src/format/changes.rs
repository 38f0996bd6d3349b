//! What has changed from one directory to the next.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tickmesh_wire::ZoneId;

use super::directory::{Directory, Placement};
use super::layout::Layout;

/// Those that are gone have no value.
type Entries<T> = Vec<(ZoneId, Option<T>)>;

#[derive(Serialize, Deserialize)]
pub(crate) struct Changes {
    zones: Entries<Placement>,
    layouts: Entries<Layout>,
    /// All else, if any of it has changed.
    rest: Option<Directory>,
}

fn compare<T: Clone + PartialEq>(before: &BTreeMap<ZoneId, T>, after: &BTreeMap<ZoneId, T>) -> Entries<T> {
    let gone = before.keys().filter(|zone| !after.contains_key(zone)).map(|&zone| (zone, None));
    let changed = after.iter().filter(|&(zone, value)| before.get(zone) != Some(value));
    gone.chain(changed.map(|(&zone, value)| (zone, Some(value.clone())))).collect()
}

fn patch<T>(map: &mut BTreeMap<ZoneId, T>, entries: Entries<T>) {
    for (zone, value) in entries {
        match value {
            Some(value) => map.insert(zone, value),
            None => map.remove(&zone),
        };
    }
}

impl Changes {
    pub(crate) fn between(before: &Directory, after: &Directory) -> Self {
        let rest = |whole: &Directory| Directory { zones: BTreeMap::new(), layouts: Arc::default(), ..whole.clone() };
        Self {
            zones: compare(&before.zones, &after.zones),
            layouts: compare(&before.layouts, &after.layouts),
            rest: Some(rest(after)).filter(|it| *it != rest(before)),
        }
    }

    pub(crate) fn apply(self, directory: &mut Directory) {
        if let Some(rest) = self.rest {
            let Directory { zones, layouts, .. } = std::mem::take(directory);
            *directory = Directory { zones, layouts, ..rest };
        }
        patch(&mut directory.zones, self.zones);
        if !self.layouts.is_empty() {
            patch(Arc::make_mut(&mut directory.layouts), self.layouts);
        }
    }
}
