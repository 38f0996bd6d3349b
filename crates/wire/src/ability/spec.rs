//! What a game declares.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::schema::Kind;

/// The name of something that a player can do. Saved characters know it by this.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Ability(pub &'static str);

impl AsRef<str> for Ability {
    fn as_ref(&self) -> &str {
        self.0
    }
}

/// The name of something that abilities spend, such as stamina or mana.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Resource(pub &'static str);

/// The name of something that changes how a character moves for a time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Modifier(pub &'static str);

/// All about one resource. Every character starts with it full.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ResourceSpec {
    /// Its name.
    pub name: String,
    /// How much a character has when it is full.
    pub max: f32,
    /// How much comes back each second.
    pub regeneration_per_s: f32,
}

impl ResourceSpec {
    /// Amounts count in hundredths, up to 100,000.
    pub fn new(resource: Resource, max: f32, regeneration_per_s: f32) -> Self {
        Self { name: resource.0.into(), max, regeneration_per_s }
    }
}

/// How an ability moves its user.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is explained at the method of `AbilitySpec` that makes it")]
pub enum AbilityMove {
    Dash { speed_m_s: f32, duration: Duration },
    Charge { speed_m_s: f32, duration: Duration },
    Blink { distance_m: f32 },
    Leap { forward_m_s: f32, upward_m_s: f32 },
    AirJump { speed_m_s: f32 },
    Sprint,
}

/// All about one ability.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AbilitySpec {
    /// Its name.
    pub name: String,
    /// How it moves its user.
    pub movement: Option<AbilityMove>,
    /// Each resource that it spends, with the amount.
    pub costs: Vec<(String, f32)>,
    /// How long one charge takes to come back.
    pub cooldown: Duration,
    /// How often it can be used in a row.
    pub charges: u8,
    /// From the press until it happens.
    pub cast_time: Duration,
    /// Whether walking or jumping ends its cast.
    pub needs_standing: bool,
    /// A modifier that it gives its user, and for how long.
    pub modifier: Option<(String, Duration)>,
    /// The kind of projectile that it launches, and at how many metres a second.
    pub projectile: Option<(String, f32)>,
}

impl AbilitySpec {
    /// One that is free and does nothing but tell the rules.
    pub fn new(ability: Ability) -> Self {
        Self {
            name: ability.0.into(),
            movement: None,
            costs: Vec::new(),
            cooldown: Duration::ZERO,
            charges: 1,
            cast_time: Duration::ZERO,
            needs_standing: false,
            modifier: None,
            projectile: None,
        }
    }

    fn moving(self, movement: AbilityMove) -> Self {
        Self { movement: Some(movement), ..self }
    }

    /// Runs the way that the player steers, or else faces.
    pub fn dash(self, speed_m_s: f32, duration: Duration) -> Self {
        self.moving(AbilityMove::Dash { speed_m_s, duration })
    }

    /// Runs the way that the player faces, and turns with it, until the time is up or a wall is in the way.
    pub fn charge(self, speed_m_s: f32, duration: Duration) -> Self {
        self.moving(AbilityMove::Charge { speed_m_s, duration })
    }

    /// Goes ahead at once, as far as one could walk in a straight line. It crosses gaps, and no walls.
    pub fn blink(self, distance_m: f32) -> Self {
        self.moving(AbilityMove::Blink { distance_m })
    }

    /// Jumps from the ground the way that the player faces, with no steering until it lands.
    pub fn leap(self, forward_m_s: f32, upward_m_s: f32) -> Self {
        self.moving(AbilityMove::Leap { forward_m_s, upward_m_s })
    }

    /// Jumps again when the jump button is pressed in the air. With no cooldown, its charges come back on landing.
    pub fn air_jump(self, speed_m_s: f32) -> Self {
        self.moving(AbilityMove::AirJump { speed_m_s })
    }

    /// Makes the sprint button pay this ability's cost each second. One who runs out is tired for the cooldown, and
    /// for at least a second.
    pub fn sprint(self) -> Self {
        self.moving(AbilityMove::Sprint)
    }

    /// Spends some of a resource, and cannot be used without it.
    pub fn cost(mut self, resource: Resource, amount: f32) -> Self {
        self.costs.push((resource.0.into(), amount));
        self
    }

    /// Has each use take this long to come back. It counts only while the character is in the world.
    pub fn cooldown(self, cooldown: Duration) -> Self {
        Self { cooldown, ..self }
    }

    /// Lets it be used so many times in a row. The charges come back one after another.
    pub fn charges(self, charges: u8) -> Self {
        Self { charges, ..self }
    }

    /// Has it happen, and be paid for, this long after the press. A stun ends the cast.
    pub fn cast_time(self, cast_time: Duration) -> Self {
        Self { cast_time, ..self }
    }

    /// Has walking or jumping end its cast too.
    pub fn standing(self) -> Self {
        Self { needs_standing: true, ..self }
    }

    /// Gives its user a modifier. [`Duration::MAX`] lasts until the rules remove it.
    pub fn applies(self, modifier: Modifier, duration: Duration) -> Self {
        Self { modifier: Some((modifier.0.into(), duration)), ..self }
    }

    /// Launches a projectile from the eyes along the aim. The user's client shows it at once.
    pub fn launches(self, kind: Kind, speed_m_s: f32) -> Self {
        Self { projectile: Some((kind.0.into(), speed_m_s)), ..self }
    }
}

/// All about one modifier. The factors of all that a character has are multiplied.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ModifierSpec {
    /// Its name.
    pub name: String,
    /// The factor for walking, sprinting, crouching, swimming and climbing.
    pub speed: f32,
    /// The factor for gravity.
    pub gravity: f32,
    /// The factor for the speed of a jump.
    pub jump: f32,
    /// Whether the character cannot move itself.
    pub roots: bool,
    /// Whether it can neither move, turn nor use an ability.
    pub stuns: bool,
    /// Whether it sits on a mount.
    pub mounts: bool,
    /// How many of it count at once.
    pub stacks: u8,
}

impl ModifierSpec {
    /// One that changes nothing, and does not stack.
    pub fn new(modifier: Modifier) -> Self {
        let name = modifier.0.into();
        Self { name, speed: 1.0, gravity: 1.0, jump: 1.0, roots: false, stuns: false, mounts: false, stacks: 1 }
    }

    /// Multiplies top speeds.
    pub fn speed(self, factor: f32) -> Self {
        Self { speed: factor, ..self }
    }

    /// Multiplies gravity.
    pub fn gravity(self, factor: f32) -> Self {
        Self { gravity: factor, ..self }
    }

    /// Multiplies the speed of a jump.
    pub fn jump(self, factor: f32) -> Self {
        Self { jump: factor, ..self }
    }

    /// Stops the character, and forbids the abilities that move it. It can still be pushed.
    pub fn root(self) -> Self {
        Self { roots: true, ..self }
    }

    /// Roots it, ends its cast, and forbids turning and every ability.
    pub fn stun(self) -> Self {
        Self { stuns: true, ..self }
    }

    /// Seats it on a mount of this speed, which gains speed slowly and cannot dodge, crouch or climb. Using an ability
    /// or swimming ends it.
    pub fn mount(self, speed_factor: f32) -> Self {
        Self { mounts: true, ..self.speed(speed_factor) }
    }

    /// Lets up to so many count at once, each with its own time. One more replaces the one that ends first.
    pub fn stacks(self, stacks: u8) -> Self {
        Self { stacks, ..self }
    }
}
