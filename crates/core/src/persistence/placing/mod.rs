//! Gives each marker of a placed kind one entity, for good. A zone server does it as it starts, for the whole world, so
//! the zones and their names play no part in it.

mod strays;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use tickmesh_wire::EntityId;
use tickmesh_world::{Map, Marker, World};

use self::strays::{Origin, Stray};
use super::rows::to_saved;
use crate::format::entity::SavedEntity;
use crate::format::placement::{Placement, Placements};
use crate::format::storage::{MAX_PIECE_ROWS, Row};
use crate::format::{self, Epoch};
use crate::simulation::rules::Rules;
use crate::simulation::{Entity, markers};

/// What a marker is known by in the list.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Key<'a> {
    map: &'a str,
    kind: &'a str,
    marker: &'a str,
}

impl<'a> Key<'a> {
    fn of(placement: &'a Placement) -> Self {
        Self { map: &placement.map, kind: &placement.kind, marker: &placement.marker }
    }
}

/// A marker of a placed kind.
#[derive(Clone, Copy)]
struct Spot<'a> {
    map_index: u16,
    index: usize,
    map: &'a Map,
    marker: &'a Marker,
}

impl<'a> Spot<'a> {
    fn key(self) -> Key<'a> {
        Key { map: &self.map.name, kind: &self.marker.name, marker: &self.marker.id }
    }

    fn placement(self, entity: EntityId) -> Placement {
        Placement {
            map: self.map.name.clone(),
            kind: self.marker.name.clone(),
            marker: self.marker.id.clone(),
            entity,
            position: self.marker.position,
            has_own_id: self.marker.has_own_id(),
        }
    }
}

/// What the database is to store in one transaction.
pub struct PlacingStep {
    /// The new list of placements.
    pub list: Bytes,
    /// The new entities, each live nowhere.
    pub rows: Vec<Row>,
}

/// The way from the stored list of placements to one that covers a world.
pub struct Placing<'a> {
    world: &'a World,
    rules: &'a Rules,
    list: Vec<Placement>,
    /// The markers that have no entity yet.
    vacant: Vec<Spot<'a>>,
    strays: Vec<Stray>,
    /// The kinds that the world has markers of, and that have never been placed.
    new_kinds: BTreeSet<&'a str>,
}

fn spots<'a>(world: &'a World, rules: &'a Rules) -> impl Iterator<Item = Spot<'a>> {
    let maps = (0..).zip(&world.maps).filter(|(_, map)| !map.instanced);
    let all = maps.flat_map(|(map_index, map)| {
        map.markers.iter().enumerate().map(move |(index, marker)| Spot { map_index, index, map, marker })
    });
    all.filter(|spot| rules.placed_kind(&spot.marker.name).is_some())
}

impl<'a> Placing<'a> {
    /// `stored` is the list that the database has, if any.
    pub fn new(world: &'a World, rules: &'a Rules, stored: Option<&[u8]>) -> Result<Self, String> {
        let list: Vec<Placement> = stored.map(format::decode).transpose()?.unwrap_or_default();
        let listed: BTreeSet<_> = list.iter().map(Key::of).collect();
        let present: BTreeSet<_> = spots(world, rules).map(Spot::key).collect();
        let vacant: Vec<_> = spots(world, rules).filter(|spot| !listed.contains(&spot.key())).collect();
        let listed_kinds: BTreeSet<_> = list.iter().map(|placement| placement.kind.as_str()).collect();
        let kinds = vacant.iter().map(|spot| spot.marker.name.as_str());
        let new_kinds = kinds.filter(|kind| !listed_kinds.contains(kind)).collect();
        let mut strays = Vec::new();
        for placement in list.iter().filter(|placement| !present.contains(&Key::of(placement))) {
            let Placement { map, kind, entity, position, has_own_id, .. } = placement.clone();
            let origin = if has_own_id { Origin::MarkerWithId } else { Origin::MarkerWithoutId };
            strays.push(Stray { map, kind, entity, position, origin });
        }
        Ok(Self { world, rules, list, vacant, strays, new_kinds })
    }

    /// Whether every marker has its entity.
    pub fn is_done(&self) -> bool {
        self.vacant.is_empty()
    }

    /// Whether a kind is placed for the first time, so that [`Self::offer`] must be given all the saved entities.
    pub fn wants_rows(&self) -> bool {
        !self.new_kinds.is_empty()
    }

    /// Takes a saved entity that is no character. It may be one that `Game::populate` once spawned at a marker,
    /// unless a player owns it.
    pub fn offer(&mut self, entity: EntityId, saved: &[u8]) {
        if let Ok(SavedEntity { kind, place, owner: None, .. }) = format::decode(saved)
            && self.new_kinds.contains(kind.as_str())
        {
            self.strays.push(Stray {
                map: place.map,
                kind,
                entity,
                position: place.position,
                origin: Origin::Unplaced,
            });
        }
    }

    /// Goes some of the way. No zone may ever run at `generation`, since the new entities' ids begin with it.
    pub fn step(&mut self, generation: u32) -> PlacingStep {
        if !self.strays.is_empty() {
            self.take_over_strays();
        }
        let level = self.world.versions(self.rules.movement()).level;
        let mut rows = Vec::new();
        for (number, spot) in (1..).zip(self.vacant.drain(..self.vacant.len().min(MAX_PIECE_ROWS))) {
            let id = EntityId(u64::from(generation) << 32 | number);
            let kind = self.rules.placed_kind(&spot.marker.name).expect("only placed kinds have spots");
            let mut entity = Entity::new(id, kind, self.rules, Epoch::default(), markers::motion_at(spot.marker));
            entity.placed = Some(markers::describe(spot.marker, true));
            let saved = format::encode(&to_saved(&entity, self.rules, spot.map, self.world.rate, level));
            rows.push(Row {
                id,
                zone: spot.map.zone_at(spot.marker.position).id,
                saved: Some(saved),
                ..Row::default()
            });
            self.list.push(spot.placement(id));
        }
        PlacingStep { list: format::encode(&self.list), rows }
    }

    fn take_over_strays(&mut self) {
        let heirs = strays::pair(&mut self.vacant, std::mem::take(&mut self.strays));
        self.list.retain(|placement| !heirs.contains_key(&placement.entity));
        self.list.extend(heirs.into_iter().map(|(entity, spot)| spot.placement(entity)));
    }

    /// The outcome, once it is done.
    pub fn finish(self) -> Placements {
        let spots: BTreeMap<_, _> = spots(self.world, self.rules).map(|spot| (spot.key(), spot)).collect();
        let mut placements = Placements::default();
        for placement in &self.list {
            if let Some(spot) = spots.get(&Key::of(placement)) {
                placements.add(placement.entity, spot.map_index, spot.index);
            } else if self.rules.placed_kind(&placement.kind).is_some() {
                placements.retire(placement.entity);
            }
        }
        placements
    }
}
