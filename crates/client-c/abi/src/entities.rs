//! The entities in view, and their fields.

use std::ffi::c_char;

use tickmesh_client::{Client, Entity, EntityId, Value};

use crate::client::with_session;
use crate::memory::{Growable, read_string, write, write_list, write_string, write_struct};
use crate::platforms::platform_id;
use crate::status::Failure;
use crate::status::TickmeshStatus::{NotFound, WrongType};
use crate::{TickmeshClient, TickmeshFieldType, TickmeshPose, TickmeshStance, TickmeshStatus};

/// The most entities that can be in view, the far tier aside.
pub const TICKMESH_MAX_ENTITIES: usize = 2048;
const _: () = assert!(TICKMESH_MAX_ENTITIES == tickmesh_wire::snapshot::MAX_SLOTS);
/// A buffer of this size holds any text field and its NUL.
pub const TICKMESH_TEXT_CAPACITY: usize = 129;
const _: () = assert!(TICKMESH_TEXT_CAPACITY == tickmesh_wire::schema::MAX_TEXT_BYTES + 1);

/// An entity in view.
#[repr(C)]
#[derive(Debug, Default, Clone, Copy)]
pub struct TickmeshEntity {
    /// World-wide, and never reused.
    pub id: u64,
    /// The index of its kind.
    pub kind: u32,
    /// 1 if it is a player's character, or else 0.
    pub is_character: u32,
    /// Where to draw it in this frame, interpolated.
    pub pose: TickmeshPose,
    /// Whether it stands, crouches, swims or climbs.
    pub stance: TickmeshStance,
    /// The id of the platform that it rides, or zero.
    pub platform: u32,
}

unsafe impl Growable for TickmeshEntity {
    const FIRST_BYTES: usize = 56;
}

impl From<Entity<'_>> for TickmeshEntity {
    fn from(Entity { id, kind_index, pose, stance, platform, .. }: Entity) -> Self {
        Self {
            id: id.0,
            kind: kind_index.into(),
            is_character: id.is_character().into(),
            pose: pose.into(),
            stance: stance.into(),
            platform: platform_id(platform),
        }
    }
}

fn find_entity(client: &Client, id: u64) -> Result<Entity<'_>, Failure> {
    client.entity(EntityId(id)).ok_or_else(|| NotFound.because(format_args!("entity {id} is not in view")))
}

/// Lists the entities in view, the player's own, the projectiles and the far tier aside.
///
/// Any thread. Keeps no pointer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickmesh_client_entities(
    client: Option<&TickmeshClient>,
    entities: *mut TickmeshEntity,
    entity_size: usize,
    capacity: usize,
    count: *mut usize,
) -> TickmeshStatus {
    with_session(client, |session| unsafe {
        let in_view = session.sight().flat_map(|client| client.entities()).map(Into::into);
        write_list(entities, entity_size, capacity, count, "entities", in_view)
    })
}

/// Gets one entity in view, which may be the player's own or a projectile, while playing. It takes constant time.
///
/// Any thread. Keeps no pointer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickmesh_client_entity(
    client: Option<&TickmeshClient>,
    id: u64,
    entity: *mut TickmeshEntity,
    entity_size: usize,
) -> TickmeshStatus {
    with_session(client, |session| unsafe {
        write_struct(entity, entity_size, "entity", || find_entity(session.playing()?, id).map(Into::into))
    })
}

/// Hands a field's newest value to `take`, which returns `None` if it wants another type.
unsafe fn with_field(
    client: Option<&TickmeshClient>,
    id: u64,
    name: *const c_char,
    take: impl FnOnce(&Value) -> Option<Result<(), Failure>>,
) -> TickmeshStatus {
    with_session(client, |session| {
        let name = unsafe { read_string(name, "name") }?;
        let entity = find_entity(session.playing()?, id)?;
        let value = entity.kind.field_index(name).and_then(|index| entity.fields.get(index));
        let value = value.ok_or_else(|| NotFound.because(format_args!("entity {id} has no field {name:?}")))?;
        take(value).ok_or_else(|| {
            WrongType.because(format_args!("the field {name:?} has the type {:?}", TickmeshFieldType::of(value)))
        })?
    })
}

/// Gets a bool field of an entity in view, while playing.
///
/// Any thread. Keeps no pointer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickmesh_client_get_bool(
    client: Option<&TickmeshClient>,
    id: u64,
    name: *const c_char,
    value: *mut bool,
) -> TickmeshStatus {
    unsafe {
        with_field(client, id, name, |field| match field {
            Value::Bool(held) => Some(write(value, "value", *held)),
            _ => None,
        })
    }
}

/// Gets an int field of an entity in view, while playing.
///
/// Any thread. Keeps no pointer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickmesh_client_get_int(
    client: Option<&TickmeshClient>,
    id: u64,
    name: *const c_char,
    value: *mut i64,
) -> TickmeshStatus {
    unsafe {
        with_field(client, id, name, |field| match field {
            Value::Int(held) => Some(write(value, "value", *held)),
            _ => None,
        })
    }
}

/// Gets a float field of an entity in view, while playing.
///
/// Any thread. Keeps no pointer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickmesh_client_get_float(
    client: Option<&TickmeshClient>,
    id: u64,
    name: *const c_char,
    value: *mut f32,
) -> TickmeshStatus {
    unsafe {
        with_field(client, id, name, |field| match field {
            Value::Float(held) => Some(write(value, "value", *held)),
            _ => None,
        })
    }
}

/// Gets an entity field of an entity in view, while playing. Zero is no entity.
///
/// Any thread. Keeps no pointer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickmesh_client_get_entity(
    client: Option<&TickmeshClient>,
    id: u64,
    name: *const c_char,
    value: *mut u64,
) -> TickmeshStatus {
    unsafe {
        with_field(client, id, name, |field| match field {
            Value::Entity(held) => Some(write(value, "value", held.unwrap_or_default().0)),
            _ => None,
        })
    }
}

/// Copies a text field of an entity in view, while playing.
///
/// Any thread. Keeps no pointer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickmesh_client_get_text(
    client: Option<&TickmeshClient>,
    id: u64,
    name: *const c_char,
    buffer: *mut c_char,
    capacity: usize,
    length: *mut usize,
) -> TickmeshStatus {
    unsafe {
        with_field(client, id, name, |field| match field {
            Value::Text(held) => Some(write_string(held, buffer, capacity, length)),
            _ => None,
        })
    }
}
