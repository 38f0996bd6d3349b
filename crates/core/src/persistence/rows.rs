//! Turns entities into rows, and rows into entities.

use glam::Vec3;
use tickmesh_wire::motion::{Angles, Motion, Stance};
use tickmesh_wire::notice::Reason;
use tickmesh_wire::schema::Value;
use tickmesh_wire::{Tick, TickRate, ZoneId};
use tickmesh_world::{Map, Surroundings, World};

use super::by_name;
use crate::format;
use crate::format::contacts::{Contacts, Standing};
use crate::format::directory::Directory;
use crate::format::entity::{SavedEntity, SavedRide};
use crate::format::question::EntityReport;
use crate::format::storage::{Character, MAX_SAVED_BYTES, Owner, Row};
use crate::format::travel::Place;
use crate::simulation::rules::Rules;
use crate::simulation::{Entity, Mind, Revival, Simulation};

/// An entity made from its row, and what else the row says.
pub(super) struct Stored {
    pub(super) entity: Entity,
    pub(super) place: Place,
    pub(super) level: Option<u64>,
    pub(super) is_despawned: bool,
    pub(super) ride: Option<SavedRide>,
    exit: Option<Place>,
}

/// A character made from its row, and where it belongs.
pub(crate) struct Revived {
    pub(crate) entity: Entity,
    pub(crate) zone: ZoneId,
    pub(crate) map: u16,
    pub(crate) exit: Option<Place>,
    /// Whether a wall may have been built where it stands.
    pub(crate) is_from_other_level: bool,
}

pub(super) fn to_saved(entity: &Entity, rules: &Rules, map: &Map, rate: TickRate, level: u64) -> SavedEntity {
    let info = &rules.kind(entity.kind).info;
    SavedEntity {
        kind: info.name.clone(),
        place: Place { map: map.name.clone(), position: entity.position() },
        angles: entity.motion.angles,
        custom: entity.motion.custom,
        fields: info.fields.iter().map(|field| field.name.clone()).zip(entity.fields.all.iter().cloned()).collect(),
        owner: entity.owner,
        timers: entity.timers.clone(),
        state: rules.pack(entity.state.as_deref()),
        exit: None,
        level: Some(level),
        receipts: entity.receipts.clone(),
        pending: entity.pending.clone(),
        placed: entity.placed.clone(),
        is_despawned: false,
        was_cut_off: false,
        status: entity.status.as_ref().map(|status| by_name::save_status(status, rules.catalog(), rate)),
        audience: entity.audience.as_ref().map(|audience| by_name::save_audience(audience, info)),
        ride: entity.motion.ride.and_then(|ride| by_name::save_ride(ride, map)),
        is_crouching: entity.motion.stance == Stance::Crouching,
        intent: entity.intent(),
        returns_at: entity.returns_at,
        standing: entity.contacts.as_ref().map(|it| it.standing.clone()).filter(|it| *it != Standing::default()),
    }
}

/// The entity has just been stamped.
pub(super) fn to_row(entity: &Entity, simulation: &Simulation, zone_generation: u32) -> Result<Row, String> {
    let site = simulation.site();
    let player = simulation.players().get(entity.id);
    let exit = player.and_then(|player| player.exit().cloned());
    let is_despawned = simulation.scene().get(entity.id).is_none();
    let reason = simulation.players().pending_goodbyes().get(&entity.id).map(|goodbye| goodbye.reason);
    let was_cut_off = matches!(reason, Some(Reason::TimedOut | Reason::TooSlow | Reason::ShuttingDown));
    let saved = to_saved(entity, simulation.rules(), site.map(), site.rate(), site.level());
    // One that has yet to be fitted into a new world is checked when it is loaded.
    let level = saved.level.filter(|_| !simulation.switch().holds(entity.id));
    let saved = format::encode(&SavedEntity { exit, level, is_despawned, was_cut_off, ..saved });
    // What waits for the ledger has limits of its own, and must not cost the game its state.
    let awaits_transfer = !entity.receipts.is_empty() || !entity.pending.is_empty();
    let bytes =
        saved.len() - if awaits_transfer { format::encode(&(&entity.receipts, &entity.pending)).len() } else { 0 };
    if bytes > MAX_SAVED_BYTES {
        return Err(format!("it takes {bytes} bytes, and the limit is {MAX_SAVED_BYTES}"));
    }
    Ok(Row {
        id: entity.id,
        epoch: entity.epoch,
        tick: entity.row_tick,
        zone: simulation.site().id(),
        zone_generation,
        session: player.map(|player| player.session()),
        saved: Some(saved),
        owner: player.map(|player| Owner { account: player.account().into(), name: player.name().into() }),
        awaits_transfer,
    })
}

pub(super) fn from_row(row: &Row, rules: &Rules, rate: TickRate, now: Tick) -> Result<Stored, String> {
    let bytes = row.saved.as_deref().unwrap_or_default();
    let saved: SavedEntity = format::decode(bytes).map_err(|why| format!("its row does not decode: {why}"))?;
    let kind = if row.id.is_character() { Some(0) } else { rules.find_kind(&saved.kind) };
    let kind = kind.ok_or_else(|| format!("the game has no kind {:?}", saved.kind))?;
    let mut motion = Motion::at(saved.place.position);
    motion.angles = saved.angles;
    motion.custom = saved.custom;
    motion.stance = if saved.is_crouching { Stance::Crouching } else { Stance::Standing };
    let mut entity = Entity::new(row.id, kind, rules, row.epoch, motion);
    for (name, value) in saved.fields {
        entity.set_field(&rules.kind(kind).info, &name, value);
    }
    entity.owner = saved.owner;
    entity.timers = saved.timers;
    entity.receipts = saved.receipts;
    entity.pending = saved.pending;
    entity.contacts = saved.standing.map(|standing| Box::new(Contacts { standing, ..Contacts::default() }));
    entity.placed = saved.placed;
    entity.mind = saved.intent.map(Mind::new);
    entity.returns_at = saved.returns_at;
    entity.row_tick = row.tick;
    entity.revival = Some(Revival { saved: row.tick, loaded: now });
    entity.state = Some(rules.unpack(&saved.state)?);
    entity.status = saved.status.map(|status| by_name::load_status(status, rules.catalog(), rate));
    entity.audience = saved.audience.map(|audience| by_name::load_audience(audience, &rules.kind(kind).info));
    let SavedEntity { place, level, is_despawned, exit, ride, .. } = saved;
    Ok(Stored { entity, place, level, is_despawned, ride, exit })
}

/// An entity as a game master sees it.
pub(crate) fn describe(entity: &Entity, rules: &Rules, zone: ZoneId, map: &str, has_state: bool) -> EntityReport {
    let to_json = |value: &Value| match value {
        Value::Bool(it) => serde_json::json!(it),
        Value::Int(it) => serde_json::json!(it),
        Value::Float(it) => serde_json::json!(it),
        Value::Entity(it) => serde_json::json!(it),
        Value::Text(it) => serde_json::json!(it),
        _ => serde_json::Value::Null,
    };
    let info = &rules.kind(entity.kind).info;
    let fields = info.fields.iter().map(|field| field.name.clone()).zip(entity.fields.all.iter().map(to_json));
    EntityReport {
        id: entity.id,
        kind: info.name.clone(),
        zone,
        map: map.into(),
        position: entity.position(),
        fields: serde_json::Value::Object(fields.collect()).to_string(),
        state: has_state.then(|| rules.show_state(&rules.pack(entity.state.as_deref()))),
    }
}

/// A character goes back to where it was; failing that to its instance's exit; failing that to a spawn point.
pub(crate) fn revive_character(
    character: &Character,
    simulation: &Simulation,
    directory: &Directory,
) -> Result<Revived, String> {
    let row = &character.row;
    let (rules, world, territory) = (simulation.rules(), simulation.site().world(), simulation.territory());
    let mut is_from_other_level = false;
    let (mut entity, place, mut ride, exit) = if row.saved.is_some() {
        let Stored { entity, place, ride, exit, level, .. } = from_row(row, rules, world.rate, simulation.tick())?;
        is_from_other_level = level != Some(simulation.site().level());
        (entity, Some(place), ride, exit)
    } else {
        let mut entity = Entity::new(row.id, 0, rules, row.epoch, Motion::default());
        entity.state = Some(match &character.first_state {
            Some(bytes) => rules.unpack(&format::decode(bytes)?)?,
            None => rules.default_state(),
        });
        (entity, None, None, None)
    };
    for place in [place, exit.clone()].into_iter().flatten() {
        let ride = ride.take();
        let Some(index) = world.map_index(&place.map) else { continue };
        let map = &world.maps[usize::from(index)];
        let ride = ride.and_then(|ride| by_name::load_ride(&ride, map));
        let is_open = directory.zones.get(&row.zone).is_some_and(|placement| placement.map == index)
            && (map.instanced || map.zones.iter().any(|area| territory.has_part(area, row.zone)));
        if (ride.is_some() || has_ground(world, map, place.position)) && (is_open || !map.instanced) {
            // The cuts may have moved since it left. While it has a session, its part may still have it.
            let is_there = is_open && (map.instanced || row.session.is_some() || !territory.is_split(row.zone));
            let zone = if is_there { row.zone } else { territory.destination(map, place.position) };
            entity.jump_to(place.position);
            entity.board(ride);
            return Ok(Revived { entity, zone, map: index, exit, is_from_other_level });
        }
    }
    let spawn = world.maps[0].spawn(row.id.0);
    entity.motion.angles = Angles::from_radians(spawn.yaw, 0.0, 0.0);
    entity.jump_to(spawn.position);
    let zone = territory.destination(&world.maps[0], spawn.position);
    Ok(Revived { entity, zone, map: 0, exit, is_from_other_level: false })
}

/// Whether there is ground under a saved position, which a new level may have taken away.
pub(super) fn has_ground(world: &World, map: &Map, position: Vec3) -> bool {
    let surroundings = Surroundings::new(map, &world.tuning, world.rate, &[]);
    position.is_finite()
        && (surroundings.standing_place(position).is_some()
            || map.level.cast_ray(position + Vec3::Y * 0.5, Vec3::NEG_Y, f32::MAX).is_some())
}
