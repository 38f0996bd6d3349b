//! Declares a game's kinds of entity.

use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use tickmesh_wire::Tuning;
use tickmesh_wire::schema::{
    Ballistics, Field, FieldType, Kind, KindInfo, MAX_FIELDS, MAX_TEXT_BYTES, MAX_TEXT_FIELDS, Shape, Size, Solid,
    Value,
};
use tickmesh_wire::snapshot::FlightLimits;
use tickmesh_world::{Properties, WorldError, projectile};

/// What moves an entity.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Motor {
    /// Only the rules.
    None,
    /// The movement function.
    Legs,
    /// Rigid-body physics, with this mass.
    Body(f32),
}

/// All about one kind of entity.
#[derive(Debug, Clone)]
pub struct KindSpec {
    pub(crate) kind: Kind,
    pub(crate) info: KindInfo,
    pub(crate) motor: Motor,
    pub(crate) flight: Option<FlightLimits>,
    pub(crate) is_persistent: bool,
    pub(crate) is_creature: bool,
    pub(crate) sense_range_m: Option<f32>,
    pub(crate) respawn_delay: Option<Duration>,
    pub(crate) reports_areas: bool,
    has_long_list: bool,
    has_unfit_badge: bool,
    /// Set if it is placed.
    pub(super) check_properties: Option<CheckProperties>,
}

type CheckProperties = fn(&Properties) -> Result<(), WorldError>;

#[derive(Deserialize)]
struct NoProperties {}

impl KindSpec {
    /// Something that stays where the rules put it, and blocks no movement.
    pub fn prop(kind: Kind, shape: Shape) -> Self {
        Self {
            kind,
            info: KindInfo::new(kind.0, shape),
            motor: Motor::None,
            flight: None,
            is_persistent: false,
            is_creature: false,
            sense_range_m: None,
            respawn_delay: None,
            reports_areas: false,
            has_long_list: false,
            has_unfit_badge: false,
            check_properties: None,
        }
    }

    /// A player, or a character that the rules only [steer](super::Context::steer).
    pub fn character(kind: Kind) -> Self {
        Self { motor: Motor::Legs, ..Self::prop(kind, Shape::Character) }
    }

    /// A character that takes [orders](super::Context::order), finds its way and keeps apart from others. It sleeps while
    /// no player is near.
    pub fn creature(kind: Kind) -> Self {
        Self { is_creature: true, ..Self::character(kind) }
    }

    /// Gives a creature a size of its own: a radius of 0.1 to 4 m, and a height from twice that to 20 m. It climbs the
    /// world's step, up to half its height.
    pub fn size(mut self, radius_m: f32, height_m: f32) -> Self {
        self.info.size = Some(Size { radius_m, height_m });
        self
    }

    /// Has [`Game::sensed`](super::Game::sensed) told of the players within this distance of a creature. It is cut to the
    /// world's view radius.
    pub fn senses(self, range_m: f32) -> Self {
        Self { sense_range_m: Some(range_m), ..self }
    }

    /// Has [`Game::crossed`](super::Game::crossed) told when one enters or leaves an area.
    pub fn reports_areas(self) -> Self {
        Self { reports_areas: true, ..self }
    }

    /// Makes each marker of a [placed](Self::placed) kind a spawner: a despawned entity comes back there after a delay
    /// of 1 s or more. It has the same id and private state, and is new in all else.
    pub fn respawns(self, delay: Duration) -> Self {
        Self { respawn_delay: Some(delay), ..self }
    }

    /// A ball or box that falls, stacks and is pushed about.
    pub fn body(kind: Kind, shape: Shape, mass_kg: f32) -> Self {
        Self { motor: Motor::Body(mass_kg), ..Self::prop(kind, shape) }
    }

    /// A collider: something that stays where the rules put it, and blocks characters, bodies, rays and projectiles.
    /// One that appears on a character lets it walk out.
    pub fn solid(kind: Kind, solid: Solid) -> Self {
        let mut spec = Self::prop(kind, Shape::None);
        spec.info.solid = Some(solid);
        spec
    }

    /// Something that an ability or [`Context::launch`](super::Context::launch) sends flying. It takes five fields.
    pub fn projectile(kind: Kind, ballistics: Ballistics) -> Self {
        let mut spec = Self::prop(kind, Shape::None);
        spec.info.ballistics = Some(ballistics);
        projectile::declare(&mut spec.info);
        spec
    }

    /// Lets a player board it and fly it within these limits.
    pub fn flyable(self, limits: FlightLimits) -> Self {
        Self { flight: Some(limits), ..self }
    }

    /// Saves it, so that it outlasts a restart. Players always are.
    pub fn persistent(self) -> Self {
        Self { is_persistent: true, ..self }
    }

    /// Makes one stand at each marker that has this kind's name. It is persistent, exists once however the map is cut
    /// into zones, and follows its marker when the world file changes. One that the rules despawn is gone for good,
    /// unless it [`respawns`](Self::respawns).
    pub fn placed(self) -> Self {
        self.placed_with::<NoProperties>()
    }

    /// The same, for markers that have properties. A world is refused unless they all read as `P`.
    pub fn placed_with<P: DeserializeOwned>(self) -> Self {
        Self { check_properties: Some(|properties| properties.read::<P>().map(drop)), ..self.persistent() }
    }

    /// Adds a field that everyone in sight is told of.
    pub fn field<T: FieldType>(self, field: Field<T>, initial: T) -> Self {
        self.declare(field, initial, false)
    }

    /// Adds a field that only the entity's owner is told of. A player owns itself.
    pub fn owner_field<T: FieldType>(self, field: Field<T>, initial: T) -> Self {
        self.declare(field, initial, true)
    }

    /// Chooses the one field that players also get of an entity in their far tier, such as its team. It is a bool or an
    /// integer, which is kept within 0 to 65,535, and was declared before with [`Self::field`].
    pub fn badge<T: FieldType>(mut self, field: Field<T>) -> Self {
        let is_fit = |&index: &usize| {
            let field = &self.info.fields[index];
            !field.owner_only && matches!(field.initial, Value::Bool(_) | Value::Int(_))
        };
        self.info.badge = self.info.field_index(field.name()).filter(is_fit).map(|index| index as u8);
        self.has_unfit_badge = self.info.badge.is_none();
        self
    }

    fn declare<T: FieldType>(mut self, field: Field<T>, initial: T, is_owner_only: bool) -> Self {
        let initial = initial.into_value();
        self.has_long_list |= !fits::<T>(&initial);
        self.info.declare(field.name(), initial, is_owner_only);
        self
    }

    /// How a character of this kind moves. A creature neither crouches nor climbs.
    pub(crate) fn tuning(&self, world: &Tuning) -> Tuning {
        let mut tuning = *world;
        if let Some(Size { radius_m, height_m }) = self.info.size {
            (tuning.radius_m, tuning.height_m) = (radius_m.into(), height_m.into());
            tuning.step_height_m = tuning.step_height_m.min(tuning.height_m / 2.0);
        }
        if self.is_creature {
            (tuning.crouch_height_m, tuning.climb_speed_m_s) = (0.0, 0.0);
        }
        tuning
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        let fields = &self.info.fields;
        let texts = fields.iter().filter(|field| matches!(field.initial, Value::Text(_))).count();
        let is_solid = match self.info.shape {
            Shape::Ball(radius_m) => radius_m > 0.0 && radius_m.is_finite(),
            Shape::Box(half_m) => half_m.min_element() > 0.0 && half_m.is_finite(),
            _ => !matches!(self.motor, Motor::Body(_)),
        };
        let problem = if fields.len() > MAX_FIELDS || texts > MAX_TEXT_FIELDS {
            format!("has too many fields; the limit is {MAX_FIELDS}, of which {MAX_TEXT_FIELDS} may be text")
        } else if let Some((_, twice)) =
            (0..).zip(fields).find(|(at, field)| self.info.field_index(&field.name) != Some(*at))
        {
            format!("has two fields named {:?}", twice.name)
        } else if self.has_long_list {
            format!("has a list that starts with over {MAX_TEXT_BYTES} bytes")
        } else if self.has_unfit_badge {
            "has a badge that is no bool or integer which it has declared before with `field`".into()
        } else if !is_solid {
            "needs a ball or box of some size".into()
        } else if let Motor::Body(mass_kg) = self.motor
            && !(0.001..1e9).contains(&mass_kg)
        {
            format!("has a mass of {mass_kg} kg; give 0.001 to under 1000000000")
        } else if self.flight.is_some_and(|limits| !limits.is_valid() || self.motor == Motor::Legs) {
            "must be a prop or body to fly, at 1 to 1000 m/s, 1 to 10000 m/s² and a radius of 0.25 to 50 m".into()
        } else if self.info.solid.as_ref().is_some_and(|solid| !solid.is_valid() || self.flight.is_some()) {
            "needs 1 to 64 boxes within 30 m of its position, each with max past min, and cannot be flown".into()
        } else if self.info.ballistics.is_some_and(|ballistics| !ballistics.is_valid()) {
            "needs a radius of 0 to 10 m, gravity of -200 to 200 m/s², and a lifetime of 0.1 to 60 s".into()
        } else if self.info.ballistics.is_some() && (self.is_persistent || self.flight.is_some()) {
            "is a projectile, and cannot be persistent, placed or flown".into()
        } else if !self.is_creature && (self.info.size.is_some() || self.sense_range_m.is_some()) {
            "has a size or senses, and so must be a KindSpec::creature".into()
        } else if let Some(Size { radius_m, height_m }) = self.info.size
            && !((0.1..=4.0).contains(&radius_m) && (2.0 * radius_m..=20.0).contains(&height_m))
        {
            format!(
                "is {radius_m} m by {height_m} m; give a radius of 0.1 to 4 m, and a height from twice that to 20 m"
            )
        } else if let Some(range_m) = self.sense_range_m.filter(|range_m| range_m.is_nan() || *range_m <= 0.0) {
            format!("senses {range_m} m; give a distance over 0")
        } else if self.respawn_delay.is_some_and(|delay| delay.as_secs() == 0 || self.check_properties.is_none()) {
            "respawns, and so must be placed, with a delay of 1 s or more".into()
        } else {
            return Ok(());
        };
        Err(format!("the kind {:?} {problem}", self.kind.0))
    }
}

/// Whether a field can hold a value. A text is cut to fit, but a list cannot be.
pub(super) fn fits<T: FieldType>(value: &Value) -> bool {
    !T::IS_INDIVISIBLE || !matches!(value, Value::Text(text) if text.len() > MAX_TEXT_BYTES)
}
