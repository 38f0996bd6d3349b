//! A game's declarations together, and what is wrong with them.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{AbilityMove, AbilitySpec, MAX_ABILITIES, MAX_MODIFIERS, MAX_RESOURCES, ModifierSpec, ResourceSpec};
use super::{MAX_ACTIVE_MODIFIERS, Status};
use crate::schema::MAX_PROJECTILE_SPEED_M_S;

const MAX_NAME_BYTES: usize = 64;
/// No character moves faster.
const MAX_SPEED_M_S: f32 = 100.0;
const DAY: Duration = Duration::from_secs(86_400);

/// All that a game declares. The wire and a running zone know each by its place here.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "each is what it holds")]
pub struct Catalog {
    pub resources: Vec<ResourceSpec>,
    pub abilities: Vec<AbilitySpec>,
    pub modifiers: Vec<ModifierSpec>,
}

impl Catalog {
    /// Whether the game declares nothing.
    pub fn is_empty(&self) -> bool {
        self.resources.is_empty() && self.abilities.is_empty() && self.modifiers.is_empty()
    }

    /// An ability's place, by its name.
    pub fn find_ability(&self, name: &str) -> Option<u16> {
        self.abilities.iter().position(|spec| spec.name == name).map(|index| index as u16)
    }

    /// A modifier's place, by its name.
    pub fn find_modifier(&self, name: &str) -> Option<u16> {
        self.modifiers.iter().position(|spec| spec.name == name).map(|index| index as u16)
    }

    /// A resource's place, by its name.
    pub fn find_resource(&self, name: &str) -> Option<usize> {
        self.resources.iter().position(|spec| spec.name == name)
    }

    /// Finds the first that is wrong, and says why.
    pub fn check(&self) -> Result<(), String> {
        check_all(("resource", MAX_RESOURCES), &self.resources, |spec| &spec.name, check_resource)?;
        check_all(("modifier", MAX_MODIFIERS), &self.modifiers, |spec| &spec.name, check_modifier)?;
        check_all(("ability", MAX_ABILITIES), &self.abilities, |spec| &spec.name, |spec| self.check_ability(spec))
    }

    fn check_ability(&self, spec: &AbilitySpec) -> Result<(), String> {
        for (at, (name, amount)) in spec.costs.iter().enumerate() {
            let resource =
                self.find_resource(name).ok_or(format!("costs {name:?}, which is not in Game::resources"))?;
            within(&format!("a cost in {name:?}"), *amount, 0.0, self.resources[resource].max)?;
            if spec.costs[..at].iter().any(|(other, _)| other == name) {
                return Err(format!("has two costs in {name:?}; give one"));
            }
        }
        if let Some((name, _)) = spec.modifier.as_ref().filter(|(name, _)| self.find_modifier(name).is_none()) {
            return Err(format!("applies {name:?}, which is not in Game::modifiers"));
        }
        if let Some((_, speed_m_s)) = spec.projectile {
            within("a projectile's speed", speed_m_s, 0.0, MAX_PROJECTILE_SPEED_M_S)?;
        }
        within("a number of charges", spec.charges.into(), 1.0, 255.0)?;
        lasts("a cooldown", spec.cooldown, Duration::ZERO, 30 * DAY)?;
        lasts("a cast time", spec.cast_time, Duration::ZERO, Duration::from_secs(600))?;
        let follows_button = matches!(spec.movement, Some(AbilityMove::AirJump { .. } | AbilityMove::Sprint));
        if follows_button && !spec.cast_time.is_zero() {
            return Err("follows a button, and cannot have a cast time".into());
        } else if spec.movement == Some(AbilityMove::Sprint) && (spec.modifier.is_some() || spec.projectile.is_some()) {
            return Err("is a sprint, and can only have costs and a cooldown".into());
        } else if spec.needs_standing && spec.cast_time.is_zero() {
            return Err("is cast standing, but has no cast time; give one".into());
        }
        spec.movement.map_or(Ok(()), check_move)
    }
}

fn check_all<T>(
    (sort, limit): (&str, usize),
    specs: &[T],
    name_of: impl Fn(&T) -> &String,
    check: impl Fn(&T) -> Result<(), String>,
) -> Result<(), String> {
    let mut names = BTreeSet::new();
    for (index, spec) in specs.iter().enumerate() {
        let name = name_of(spec);
        let outcome = if index == limit {
            Err(format!("is one too many; the limit is {limit}"))
        } else if name.is_empty() || name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
            Err(format!("needs a name of 1 to {MAX_NAME_BYTES} bytes, on one line"))
        } else if !names.insert(name) {
            Err("is declared twice".into())
        } else {
            check(spec)
        };
        outcome.map_err(|problem| format!("the {sort} {name:?} {problem}"))?;
    }
    Ok(())
}

fn check_resource(spec: &ResourceSpec) -> Result<(), String> {
    within("a maximum", spec.max, 0.01, Status::MAX_AMOUNT)?;
    within("a regeneration", spec.regeneration_per_s, 0.0, Status::MAX_AMOUNT)
}

fn check_modifier(spec: &ModifierSpec) -> Result<(), String> {
    for (what, factor) in
        [("a speed factor", spec.speed), ("a gravity factor", spec.gravity), ("a jump factor", spec.jump)]
    {
        within(what, factor, 0.0, 10.0)?;
    }
    within("a number of stacks", spec.stacks.into(), 1.0, MAX_ACTIVE_MODIFIERS as f32)
}

fn check_move(movement: AbilityMove) -> Result<(), String> {
    let speed = |speed_m_s| within("a speed", speed_m_s, 0.1, MAX_SPEED_M_S);
    match movement {
        AbilityMove::Dash { speed_m_s, duration } | AbilityMove::Charge { speed_m_s, duration } => {
            speed(speed_m_s)?;
            lasts("a duration", duration, Duration::from_millis(1), Duration::from_secs(60))
        }
        AbilityMove::Blink { distance_m } => within("a distance", distance_m, 0.1, 50.0),
        AbilityMove::Leap { forward_m_s, upward_m_s } => {
            within("a forward speed", forward_m_s, -MAX_SPEED_M_S, MAX_SPEED_M_S).and(speed(upward_m_s))
        }
        AbilityMove::AirJump { speed_m_s } => speed(speed_m_s),
        AbilityMove::Sprint => Ok(()),
    }
}

fn within(what: &str, value: f32, low: f32, high: f32) -> Result<(), String> {
    if (low..=high).contains(&value) { Ok(()) } else { Err(format!("has {what} of {value}; give {low} to {high}")) }
}

fn lasts(what: &str, span: Duration, low: Duration, high: Duration) -> Result<(), String> {
    if (low..=high).contains(&span) { Ok(()) } else { Err(format!("has {what} of {span:?}; give {low:?} to {high:?}")) }
}
