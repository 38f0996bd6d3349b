//! Says how one world differs from another, for whoever is about to publish it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::data::Tables;
use crate::{Map, World};

/// A sentence names so many, and counts the rest.
const MAX_NAMES: usize = 8;

impl World {
    /// What would change if this world replaced another, in sentences.
    #[doc(hidden)]
    pub fn changes_from(&self, before: &Self) -> Vec<String> {
        let mut changes = Vec::new();
        if self.rate != before.rate {
            changes.push(format!("the tick rate goes from {} to {} Hz", before.rate.hz(), self.rate.hz()));
        }
        if self.view_radius_m != before.view_radius_m {
            changes.push(format!("view_radius_m goes from {} to {}", before.view_radius_m, self.view_radius_m));
        }
        for ((key, old, ..), (_, new, ..)) in before.tuning.ranges().into_iter().zip(self.tuning.ranges()) {
            if old != new {
                changes.push(format!("{key} goes from {old} to {new}"));
            }
        }
        let both = [before, self];
        changes.extend(compare("maps", both.map(|world| world.maps.iter().map(|map| (&*map.name, map.instanced)))));
        for map in &self.maps {
            let Some(old) = before.maps.iter().find(|old| old.name == map.name) else { continue };
            changes.extend(map_changes(old, map).into_iter().map(|change| format!("map {:?}: {change}", map.name)));
        }
        changes.extend(compare("meshes", both.map(|world| world.meshes.iter().map(|(name, it)| (&**name, it)))));
        changes.extend(data_changes(before.data.tables(), self.data.tables()));
        changes
    }
}

/// A table is named as changed only if the values that are listed are not all of its changes.
fn data_changes(before: &Tables, after: &Tables) -> Vec<String> {
    let (mut values, mut listed) = (Vec::new(), BTreeSet::new());
    for (name, new) in after {
        if before.get(name).is_some_and(|old| list_changed_values(name, old, new, &mut values)) {
            listed.insert(name);
        }
    }
    let rest = [before, after]
        .map(|tables| tables.iter().filter(|(name, _)| !listed.contains(name)).map(|(name, it)| (name.as_str(), it)));
    let mut changes = compare("data", rest);
    changes.append(&mut values);
    changes
}

/// Adds the first few numbers, truths and short texts that differ. Returns whether nothing else does.
fn list_changed_values(key: &str, old: &Value, new: &Value, sentences: &mut Vec<String>) -> bool {
    let is_short =
        |value: &Value| !value.is_array() && !value.is_object() && value.as_str().is_none_or(|it| it.len() <= 40);
    if old == new {
        return true;
    } else if sentences.len() >= MAX_NAMES {
        return false;
    } else if is_short(old) && is_short(new) {
        sentences.push(format!("data {key} goes from {old} to {new}"));
        return true;
    }
    let (Value::Object(old), Value::Object(new)) = (old, new) else { return false };
    let mut is_all = old.len() == new.len();
    for (name, old) in old {
        is_all &= new.get(name).is_some_and(|new| list_changed_values(&format!("{key}.{name}"), old, new, sentences));
    }
    is_all
}

fn map_changes(before: &Map, map: &Map) -> Vec<String> {
    let both = [before, map];
    let mut changes = Vec::new();
    let counted = [
        ("triangles", before.level != map.level, both.map(|map| map.level.triangles().len())),
        ("spawn points", before.spawns != map.spawns, both.map(|map| map.spawns.len())),
        ("volumes of water", before.water != map.water, both.map(|map| map.water.len())),
        ("ladders", before.ladders != map.ladders, both.map(|map| map.ladders.len())),
    ];
    for (subjects, differ, [old, new]) in counted {
        if differ {
            let counts = if old == new { String::new() } else { format!(", from {old} to {new} of them") };
            changes.push(format!("the {subjects} change{counts}"));
        }
    }
    changes.extend(compare("zones", both.map(|map| map.zones.iter().map(|zone| (&*zone.name, zone)))));
    changes.extend(compare("doors", both.map(|map| map.doors.iter().map(|door| (&*door.name, door)))));
    changes.extend(compare("platforms", both.map(|map| map.platforms.iter().map(|it| (it.name(), it)))));
    changes.extend(compare("markers", both.map(|map| map.markers.iter().map(|marker| (&*marker.id, marker)))));
    changes.extend(compare("areas", both.map(|map| map.areas.iter().map(|area| (&*area.id, area)))));
    changes
}

/// Of the named things before and after.
fn compare<'a, T: PartialEq>(subjects: &str, both: [impl Iterator<Item = (&'a str, T)>; 2]) -> Vec<String> {
    let [before, after] = both.map(BTreeMap::from_iter);
    let added = after.keys().filter(|name| !before.contains_key(*name));
    let changed = after.keys().filter(|name| before.get(*name).is_some_and(|old| *old != after[*name]));
    let removed = before.keys().filter(|name| !after.contains_key(*name));
    let sorts: [(_, Vec<_>); 3] =
        [("added", added.collect()), ("changed", changed.collect()), ("removed", removed.collect())];
    let mut sentences = Vec::new();
    for (verb, names) in sorts.into_iter().filter(|(_, names)| !names.is_empty()) {
        let shown: Vec<_> = names.iter().take(MAX_NAMES).map(|name| format!("{name:?}")).collect();
        let rest =
            if names.len() > MAX_NAMES { format!(" and {} more", names.len() - MAX_NAMES) } else { String::new() };
        sentences.push(format!("{subjects} {verb}: {}{rest}", shown.join(", ")));
    }
    sentences
}
