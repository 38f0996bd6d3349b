//! A game's kinds of entity and their replicated fields, in a form that any client can read.

use std::sync::Arc;
use std::time::Duration;

use glam::Vec3;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Tuning;
use crate::bits::{BitReader, BitWriter};
use crate::motion::Stance;
use crate::{DropReason, EntityId};

/// Fields in one kind.
pub const MAX_FIELDS: usize = 24;
/// Text fields in one kind. With [`MAX_FIELDS`] this keeps a whole entity within one packet.
pub const MAX_TEXT_FIELDS: usize = 3;
/// Bytes in a text field.
pub const MAX_TEXT_BYTES: usize = 128;
/// No projectile is launched faster.
pub const MAX_PROJECTILE_SPEED_M_S: f32 = 1_000.0;

/// The name of a kind of entity. Saved entities know their kind by it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Kind(pub &'static str);

/// The value of a replicated field.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[allow(missing_docs, reason = "each is what it holds")]
#[non_exhaustive]
pub enum Value {
    Bool(bool),
    Int(i64),
    Float(f32),
    Entity(Option<EntityId>),
    Text(Arc<str>),
}

impl PartialEq for Value {
    /// Floats are compared by their bits, so that a NaN is not a change on every tick.
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::Float(a), Self::Float(b)) => a.to_bits() == b.to_bits(),
            (Self::Entity(a), Self::Entity(b)) => a == b,
            (Self::Text(a), Self::Text(b)) => a == b,
            _ => false,
        }
    }
}

fn cut(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_TEXT_BYTES)]
}

impl Value {
    pub(crate) fn write(&self, writer: &mut BitWriter) {
        match self {
            Self::Bool(value) => writer.bits(u64::from(*value), 3),
            Self::Int(value) => {
                writer.bits(2, 3);
                writer.signed(*value);
            }
            Self::Float(value) => {
                writer.bits(3, 3);
                writer.bits(value.to_bits().into(), 32);
            }
            Self::Entity(None) => writer.bits(4, 3),
            Self::Entity(Some(id)) => {
                writer.bits(5, 3);
                id.write(writer);
            }
            Self::Text(text) => {
                writer.bits(6, 3);
                writer.bytes(cut(text).as_bytes());
            }
        }
    }

    pub(crate) fn read(reader: &mut BitReader) -> Result<Self, DropReason> {
        Ok(match reader.bits(3)? {
            tag @ (0 | 1) => Self::Bool(tag == 1),
            2 => Self::Int(reader.signed()?),
            3 => Self::Float(f32::from_bits(reader.bits(32)? as u32)),
            4 => Self::Entity(None),
            5 => Self::Entity(Some(EntityId::read(reader)?)),
            6 => Self::Text(String::from_utf8(reader.bytes(MAX_TEXT_BYTES)?).or(Err(DropReason::Malformed))?.into()),
            _ => return Err(DropReason::Malformed),
        })
    }
}

impl EntityId {
    pub(crate) fn write(self, writer: &mut BitWriter) {
        writer.unsigned(self.0 >> 32);
        writer.unsigned(self.0 & 0xFFFF_FFFF);
    }

    pub(crate) fn read(reader: &mut BitReader) -> Result<Self, DropReason> {
        Ok(Self(u64::from(reader.unsigned::<u32>()?) << 32 | u64::from(reader.unsigned::<u32>()?)))
    }
}

/// A Rust type that a replicated field can hold.
pub trait FieldType: Sized + Default {
    /// As a value. Clients get at most 128 bytes of a text, cut at a character.
    fn into_value(self) -> Value;
    /// From a value of the same type.
    fn from_value(value: &Value) -> Option<Self>;

    /// Whether it would be of no use if it were cut, so that a field refuses one that is too long.
    #[doc(hidden)]
    const IS_INDIVISIBLE: bool = false;
}

macro_rules! field_type {
    ($($type:ty => $variant:ident),*) => {$(
        impl FieldType for $type {
            fn into_value(self) -> Value {
                Value::$variant(self)
            }

            fn from_value(value: &Value) -> Option<Self> {
                if let Value::$variant(inner) = value { Some(*inner) } else { None }
            }
        }
    )*};
}
field_type!(bool => Bool, i64 => Int, f32 => Float, Option<EntityId> => Entity);

impl FieldType for String {
    fn into_value(self) -> Value {
        Value::Text(cut(&self).into())
    }

    fn from_value(value: &Value) -> Option<Self> {
        if let Value::Text(text) = value { Some(text.to_string()) } else { None }
    }
}

/// A list is a text field that holds a JSON array, so a client in any language can read it. It has 128 bytes.
impl<T: Serialize + DeserializeOwned> FieldType for Vec<T> {
    const IS_INDIVISIBLE: bool = true;

    fn into_value(self) -> Value {
        Value::Text(serde_json::to_string(&self).expect("a list must be something that JSON can hold").into())
    }

    fn from_value(value: &Value) -> Option<Self> {
        if let Value::Text(text) = value { serde_json::from_str(text).ok() } else { None }
    }
}

/// The name and type of a replicated field, for both the rules and a Rust client.
#[derive(Debug)]
pub struct Field<T> {
    name: &'static str,
    holds: std::marker::PhantomData<fn() -> T>,
}

impl<T> Clone for Field<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Field<T> {}

impl<T: FieldType> Field<T> {
    /// Names a field.
    pub const fn new(name: &'static str) -> Self {
        Self { name, holds: std::marker::PhantomData }
    }

    /// Its name.
    pub fn name(self) -> &'static str {
        self.name
    }

    /// Its value among an entity's fields, if that entity's kind has it.
    #[doc(hidden)]
    pub fn get(self, kind: &KindInfo, values: &[Value]) -> Option<T> {
        T::from_value(values.get(kind.field_index(self.name)?)?)
    }
}

/// One declared field.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FieldInfo {
    /// Its name.
    pub name: String,
    /// Its value in a new entity. Clients that may not see the field always read this.
    pub initial: Value,
    /// Whether only the entity's owner is told of it.
    pub owner_only: bool,
}

/// What rays and overlaps meet.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Shape {
    /// Nothing.
    None,
    /// An upright capsule of the tuning's size, with the entity's position at its foot.
    Character,
    /// A ball of this radius in metres, about the entity's position.
    Ball(f32),
    /// A box of these half extents in metres, about the entity's position.
    Box(Vec3),
}

/// What characters collide with, about an entity's position and turned by its yaw.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Solid {
    /// Up to 64 boxes, each given by its least and its greatest corner.
    Boxes(Vec<(Vec3, Vec3)>),
    /// The mesh that has this name under `[meshes]` in the world file.
    Mesh(String),
}

impl Solid {
    /// Whether it is a mesh, or 1 to 64 boxes of some size within 30 m of the origin.
    #[doc(hidden)]
    pub fn is_valid(&self) -> bool {
        let is_sound = |&(min, max): &(Vec3, Vec3)| min.cmplt(max).all() && min.abs().max(max.abs()).length() <= 30.0;
        match self {
            Self::Boxes(boxes) => (1..=64).contains(&boxes.len()) && boxes.iter().all(is_sound),
            Self::Mesh(_) => true,
        }
    }
}

/// How a projectile flies.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ballistics {
    /// It hits an entity that it comes this near to. The level stops only its centre.
    pub radius_m: f32,
    /// Downward acceleration.
    pub gravity_m_s2: f32,
    /// The longest that it flies.
    pub lifetime: Duration,
}

impl Ballistics {
    /// A radius, a downward acceleration, and the longest that it flies.
    pub const fn new(radius_m: f32, gravity_m_s2: f32, lifetime: Duration) -> Self {
        Self { radius_m, gravity_m_s2, lifetime }
    }

    /// Whether the radius is within 0 to 10 m, gravity within -200 to 200 m/s², and the lifetime within 0.1 to 60 s.
    #[doc(hidden)]
    pub fn is_valid(&self) -> bool {
        (0.0..=10.0).contains(&self.radius_m)
            && (-200.0..=200.0).contains(&self.gravity_m_s2)
            && (0.1..=60.0).contains(&self.lifetime.as_secs_f32())
    }
}

/// One kind of entity, as clients know it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct KindInfo {
    /// Its name.
    pub name: String,
    /// Its hit box.
    pub shape: Shape,
    /// Its replicated fields, in the order of an entity's values.
    pub fields: Vec<FieldInfo>,
    /// Set if characters collide with it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub solid: Option<Solid>,
    /// Set if it is a projectile. Its first five fields are then tickmesh's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ballistics: Option<Ballistics>,
    /// Set if it is a character of another size than a player's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<Size>,
    /// The place of the one field that the far tier carries.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub badge: Option<u8>,
}

/// The measures of a character's upright capsule.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Size {
    /// Half its width.
    pub radius_m: f32,
    /// From its feet to the top of its head.
    pub height_m: f32,
}

impl KindInfo {
    /// A kind with no fields yet.
    #[doc(hidden)]
    pub fn new(name: &str, shape: Shape) -> Self {
        Self { name: name.into(), shape, fields: Vec::new(), solid: None, ballistics: None, size: None, badge: None }
    }

    /// The size of a character of this kind: its own, or else that of the world's players in a stance.
    pub fn size_in(&self, tuning: &Tuning, stance: Stance) -> Size {
        self.size.unwrap_or(Size { radius_m: tuning.radius_m as f32, height_m: tuning.height_m_in(stance) as f32 })
    }

    /// The value of its badge among an entity's fields: 0 or 1 for a bool, and otherwise from 0 to 65,535.
    #[doc(hidden)]
    pub fn badge_of(&self, values: &[Value]) -> u16 {
        match self.badge.and_then(|index| values.get(usize::from(index))) {
            Some(&Value::Bool(value)) => value.into(),
            Some(&Value::Int(value)) => value.clamp(0, u16::MAX.into()) as u16,
            _ => 0,
        }
    }

    /// Adds a field.
    #[doc(hidden)]
    pub fn declare(&mut self, name: &str, initial: Value, owner_only: bool) {
        self.fields.push(FieldInfo { name: name.into(), initial, owner_only });
    }

    /// Where a field is among an entity's values.
    pub fn field_index(&self, name: &str) -> Option<usize> {
        self.fields.iter().position(|field| field.name == name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_text_of_a_games_own_type_is_cut_on_the_wire() {
        let mut writer = BitWriter::default();
        Value::Text("語".repeat(50).into()).write(&mut writer);
        assert_eq!(Value::read(&mut BitReader::new(writer.finish())), Ok(Value::Text("語".repeat(42).into())));
    }
}
