//! The game's kinds of entity, as the server declares them.

use std::ffi::c_char;

use tickmesh_client::{Client, FieldInfo, KindInfo, Shape, Size, Stance, Value, Vec3};

use crate::client::with_session;
use crate::memory::{Growable, read_string, write, write_string, write_struct};
use crate::status::Failure;
use crate::status::TickmeshStatus::NotFound;
use crate::{TickmeshClient, TickmeshStatus, TickmeshVec3};

/// A kind's hit box.
#[repr(u32)]
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum TickmeshShape {
    /// It has none.
    #[default]
    None = 0,
    /// An upright capsule, with the entity's position at its foot.
    Character = 1,
    /// A ball about the entity's position.
    Ball = 2,
    /// A box about the entity's position.
    Box = 3,
}

/// What a field holds, and so which tickmesh_client_get_ function reads it.
#[repr(u32)]
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is what it holds")]
pub enum TickmeshFieldType {
    #[default]
    Bool = 0,
    Int = 1,
    Float = 2,
    Entity = 3,
    Text = 4,
}

impl TickmeshFieldType {
    pub(crate) fn of(value: &Value) -> Self {
        match value {
            Value::Bool(_) => Self::Bool,
            Value::Int(_) => Self::Int,
            Value::Float(_) => Self::Float,
            Value::Entity(_) => Self::Entity,
            Value::Text(_) => Self::Text,
            _ => unreachable!("a release that adds a type of field adds it here"),
        }
    }
}

/// A kind of entity.
#[repr(C)]
#[derive(Debug, Default, Clone, Copy)]
pub struct TickmeshKind {
    /// Its hit box.
    pub shape: TickmeshShape,
    /// Half that shape's size along each axis. For CHARACTER, x and z are the kind's radius, and y is half its height.
    pub half_extents: TickmeshVec3,
    /// How many fields it has.
    pub field_count: u32,
    /// For the shape CHARACTER, the height of one who crouches. It is zero in a world where nobody can, and for a
    /// creature with a size of its own.
    pub crouch_height_m: f32,
    /// 1 if its entities are listed by tickmesh_client_projectiles, or else 0.
    pub is_projectile: u32,
    /// 1 if characters collide with its entities, or else 0.
    pub is_solid: u32,
    /// The least corner of the box that holds what they collide with, about the entity's position and before its yaw.
    pub solid_min: TickmeshVec3,
    /// The greatest corner of that box.
    pub solid_max: TickmeshVec3,
}

unsafe impl Growable for TickmeshKind {
    const FIRST_BYTES: usize = 20;
}

/// A field of a kind.
#[repr(C)]
#[derive(Debug, Default, Clone, Copy)]
pub struct TickmeshField {
    /// What it holds.
    pub field_type: TickmeshFieldType,
    /// 1 if only an entity's owner is told of it, while others read its initial value; or else 0.
    pub owner_only: u32,
}

unsafe impl Growable for TickmeshField {
    const FIRST_BYTES: usize = 8;
}

fn find_kind(client: &Client, kind: u32) -> Result<&KindInfo, Failure> {
    let found = client.kinds().get(kind as usize);
    found.ok_or_else(|| NotFound.because(format_args!("the game has no kind {kind}")))
}

fn find_field(client: &Client, kind: u32, field: u32) -> Result<&FieldInfo, Failure> {
    let found = find_kind(client, kind)?.fields.get(field as usize);
    found.ok_or_else(|| NotFound.because(format_args!("kind {kind} has no field {field}")))
}

/// Gets how many kinds the game has, while playing. Their indexes start at 0, which is the players'.
///
/// Any thread. Keeps no pointer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickmesh_client_kind_count(
    client: Option<&TickmeshClient>,
    count: *mut u32,
) -> TickmeshStatus {
    with_session(client, |session| unsafe { write(count, "count", session.playing()?.kinds().len() as u32) })
}

/// Gets the index of the kind with this name, while playing.
///
/// Any thread. Keeps no pointer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickmesh_client_find_kind(
    client: Option<&TickmeshClient>,
    name: *const c_char,
    kind: *mut u32,
) -> TickmeshStatus {
    with_session(client, |session| {
        let name = unsafe { read_string(name, "name") }?;
        let index = session.playing()?.kinds().iter().position(|kind| kind.name == name);
        let index = index.ok_or_else(|| NotFound.because(format_args!("the game has no kind {name:?}")))?;
        unsafe { write(kind, "kind", index as u32) }
    })
}

/// Describes a kind, while playing.
///
/// Any thread. Keeps no pointer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickmesh_client_kind(
    client: Option<&TickmeshClient>,
    kind: u32,
    info: *mut TickmeshKind,
    info_size: usize,
) -> TickmeshStatus {
    with_session(client, |session| {
        let describe = || {
            let world = session.world()?;
            let tuning = session.playing()?.surroundings().map(|around| *around.tuning).unwrap_or_default();
            let kind = find_kind(session.playing()?, kind)?;
            let Size { radius_m, height_m } = kind.size_in(&tuning, Stance::Standing);
            let (shape, half_extents) = match kind.shape {
                Shape::Character => (TickmeshShape::Character, Vec3::new(radius_m, height_m / 2.0, radius_m)),
                Shape::Ball(radius_m) => (TickmeshShape::Ball, Vec3::splat(radius_m)),
                Shape::Box(half_extents) => (TickmeshShape::Box, half_extents),
                _ => (TickmeshShape::None, Vec3::ZERO),
            };
            let may_crouch = shape == TickmeshShape::Character && kind.size.is_none();
            let hull = kind.solid.as_ref().and_then(|solid| world.hull(solid));
            let (solid_min, solid_max) = hull.map(|hull| hull.bounds()).unwrap_or_default();
            Ok(TickmeshKind {
                shape,
                half_extents: half_extents.into(),
                field_count: kind.fields.len() as u32,
                crouch_height_m: if may_crouch { tuning.crouch_height_m as f32 } else { 0.0 },
                is_projectile: kind.ballistics.is_some().into(),
                is_solid: kind.solid.is_some().into(),
                solid_min: solid_min.into(),
                solid_max: solid_max.into(),
            })
        };
        unsafe { write_struct(info, info_size, "info", describe) }
    })
}

/// Copies a kind's name, while playing.
///
/// Any thread. Keeps no pointer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickmesh_client_kind_name(
    client: Option<&TickmeshClient>,
    kind: u32,
    buffer: *mut c_char,
    capacity: usize,
    length: *mut usize,
) -> TickmeshStatus {
    with_session(client, |session| unsafe {
        write_string(&find_kind(session.playing()?, kind)?.name, buffer, capacity, length)
    })
}

/// Describes a kind's field, by its index, while playing.
///
/// Any thread. Keeps no pointer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickmesh_client_field(
    client: Option<&TickmeshClient>,
    kind: u32,
    field: u32,
    info: *mut TickmeshField,
    info_size: usize,
) -> TickmeshStatus {
    with_session(client, |session| unsafe {
        write_struct(info, info_size, "info", || {
            let field = find_field(session.playing()?, kind, field)?;
            Ok(TickmeshField { field_type: TickmeshFieldType::of(&field.initial), owner_only: field.owner_only.into() })
        })
    })
}

/// Copies the name of a kind's field, while playing.
///
/// Any thread. Keeps no pointer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickmesh_client_field_name(
    client: Option<&TickmeshClient>,
    kind: u32,
    field: u32,
    buffer: *mut c_char,
    capacity: usize,
    length: *mut usize,
) -> TickmeshStatus {
    with_session(client, |session| unsafe {
        write_string(&find_field(session.playing()?, kind, field)?.name, buffer, capacity, length)
    })
}
