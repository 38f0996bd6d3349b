//! Reads and changes a saved entity without running a zone.

use glam::Vec3;
use tickmesh_wire::Tick;
use tickmesh_wire::motion::Motion;
use tickmesh_world::World;

use super::adoption::find_footing;
use super::rows::{Stored, describe, from_row};
use crate::format;
use crate::format::entity::SavedEntity;
use crate::format::payment::Pending;
use crate::format::question::EntityReport;
use crate::format::storage::Row;
use crate::format::travel::Place;
use crate::panics::catch_panic;
use crate::simulation::Entity;
use crate::simulation::rules::Rules;

/// Reads rows as zones would.
pub struct Audit<'a> {
    world: &'a World,
    rules: &'a Rules,
    level: u64,
}

impl<'a> Audit<'a> {
    /// For this game in this world.
    pub fn new(world: &'a World, rules: &'a Rules) -> Self {
        Self { world, rules, level: world.versions(rules.movement()).level }
    }

    /// Says why a row cannot be loaded whole. Otherwise it names the replicated fields that would start afresh.
    pub fn check(&self, row: &Row, first_state: Option<&[u8]>) -> Result<Vec<String>, String> {
        catch_panic(|| self.read(row, first_state)).map_err(|panic| format!("the rules panicked: {panic}"))?
    }

    /// An entity as it was saved, or a character as it was created.
    pub fn describe(&self, row: &Row, first_state: Option<&[u8]>) -> Result<EntityReport, String> {
        let read = || {
            if row.saved.is_some() {
                let Stored { entity, place, .. } = from_row(row, self.rules, self.world.rate, Tick(0))?;
                return Ok(describe(&entity, self.rules, row.zone, &place.map, true));
            }
            let mut entity = Entity::new(row.id, 0, self.rules, row.epoch, Motion::default());
            entity.state = Some(self.rules.unpack(&self.rules.first_state(first_state)?)?);
            Ok(describe(&entity, self.rules, row.zone, "", true))
        };
        catch_panic(read).map_err(|panic| format!("the rules panicked: {panic}"))?
    }

    /// A character's row with the character at another place, on a map that always runs. Its state is not read.
    pub fn relocate(&self, row: &Row, map: u16, position: Vec3) -> Result<Row, String> {
        let map = &self.world.maps[usize::from(map)];
        let saved: SavedEntity = format::decode(row.saved.as_deref().ok_or("it has not played yet")?)?;
        let saved = SavedEntity { place: Place { map: map.name.clone(), position }, exit: None, ride: None, ..saved };
        Ok(Row { zone: map.zone_at(position).id, saved: Some(format::encode(&saved)), ..row.clone() })
    }

    fn read(&self, row: &Row, first_state: Option<&[u8]>) -> Result<Vec<String>, String> {
        let Some(bytes) = &row.saved else {
            return self.rules.unpack(&self.rules.first_state(first_state)?).map(|_| Vec::new());
        };
        let Stored { mut entity, place, level, .. } = from_row(row, self.rules, self.world.rate, Tick(0))?;
        for (_, message) in &entity.timers {
            self.rules.check_message(message).map_err(|why| format!("a timer's message does not decode: {why}"))?;
        }
        for pending in entity.pending.iter().filter_map(Pending::payment) {
            let checked = self.rules.check_message(&pending.message);
            checked.map_err(|why| format!("a payment's message does not decode: {why}"))?;
        }
        let order = entity.intent().and_then(|intent| intent.order);
        for message in order.into_iter().flat_map(|order| [order.on_arrival, order.on_no_way]).flatten() {
            self.rules.check_message(&message).map_err(|why| format!("an order's message does not decode: {why}"))?;
        }
        // A character that has no place goes to a spawn point, and a placed entity goes with its marker.
        if !row.id.is_character() && entity.placed.is_none() {
            let map = self.world.map_index(&place.map).ok_or(format!("the world has no map {:?}", place.map))?;
            let map = &self.world.maps[usize::from(map)];
            if level != Some(self.level) && !find_footing(&mut entity, self.world, map, self.rules) {
                return Err("this level has no ground where it was saved".into());
            }
        }
        let SavedEntity { kind, fields, .. } = format::decode(bytes)?;
        let info = &self.rules.kind(entity.kind).info;
        let mut losses = Vec::new();
        for (name, value) in fields {
            if !entity.set_field(info, &name, value) {
                losses.push(format!("the kind {kind:?} no longer has the field {name:?} of that type"));
            }
        }
        Ok(losses)
    }
}
