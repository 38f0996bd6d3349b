//! The player's abilities, resources and modifiers, as its prediction has them.

use std::ffi::c_char;
use std::time::Duration;

use tickmesh_client::{AbilityState, ModifierState, ResourceState};

use crate::client::with_session;
use crate::memory::{Growable, read_string, write, write_list};
use crate::status::TickmeshStatus::NotFound;
use crate::{TickmeshClient, TickmeshStatus};

/// The most abilities that a player can have.
pub const TICKMESH_MAX_ABILITIES: usize = 48;
/// The most resources that a game can have.
pub const TICKMESH_MAX_RESOURCES: usize = 8;
/// The most modifiers that a player can have, each stack counted.
pub const TICKMESH_MAX_MODIFIERS: usize = 16;
const _: () = assert!(
    TICKMESH_MAX_ABILITIES == tickmesh_wire::ability::MAX_KNOWN_ABILITIES
        && TICKMESH_MAX_RESOURCES == tickmesh_wire::ability::MAX_RESOURCES
        && TICKMESH_MAX_MODIFIERS == tickmesh_wire::ability::MAX_ACTIVE_MODIFIERS
);
/// Holds the name of an ability, a resource or a modifier, which has at most 64 bytes, and its NUL.
pub const TICKMESH_NAME_CAPACITY: usize = 72;

/// An ability that the player has.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct TickmeshAbilityState {
    /// As the game declared it.
    pub name: [c_char; TICKMESH_NAME_CAPACITY],
    /// 1 if it could be started now, with its cost, its cooldown and all that forbids it, or else 0.
    pub is_ready: u32,
    /// How many uses it has left.
    pub charges: u32,
    /// How many it has at most.
    pub max_charges: u32,
    /// Until the next charge comes back. It is zero when all are there.
    pub cooldown_left_s: f32,
    /// How long one charge takes to come back.
    pub cooldown_s: f32,
    /// Until it happens. It is zero unless it is being cast.
    pub cast_left_s: f32,
    /// From the press until it happens.
    pub cast_time_s: f32,
}

unsafe impl Growable for TickmeshAbilityState {
    const FIRST_BYTES: usize = 100;
}

/// How much the player has of a resource, such as stamina or mana.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct TickmeshResourceState {
    /// As the game declared it.
    pub name: [c_char; TICKMESH_NAME_CAPACITY],
    /// From zero to `max_amount`.
    pub amount: f32,
    /// How much the player has when it is full.
    pub max_amount: f32,
}

unsafe impl Growable for TickmeshResourceState {
    const FIRST_BYTES: usize = 80;
}

/// One stack of a modifier that the player has.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct TickmeshModifierState {
    /// As the game declared it.
    pub name: [c_char; TICKMESH_NAME_CAPACITY],
    /// Until it ends. It is infinite if it lasts until the rules remove it.
    pub left_s: f32,
    /// 1 if it is a root, so that the player cannot move itself, or else 0.
    pub roots: u32,
    /// 1 if it is a stun, so that the player can neither move, turn nor use an ability, or else 0.
    pub stuns: u32,
    /// 1 if it seats the player on a mount, or else 0.
    pub mounts: u32,
}

unsafe impl Growable for TickmeshModifierState {
    const FIRST_BYTES: usize = 88;
}

/// The client refuses a catalog with a name that would not fit.
fn c_name(name: &str) -> [c_char; TICKMESH_NAME_CAPACITY] {
    let mut bytes = [0; TICKMESH_NAME_CAPACITY];
    for (to, byte) in bytes[..TICKMESH_NAME_CAPACITY - 1].iter_mut().zip(name.bytes()) {
        *to = byte as c_char;
    }
    bytes
}

impl From<AbilityState<'_>> for TickmeshAbilityState {
    fn from(state: AbilityState) -> Self {
        Self {
            name: c_name(&state.spec.name),
            is_ready: state.is_ready.into(),
            charges: state.charges.into(),
            max_charges: state.spec.charges.into(),
            cooldown_left_s: state.cooldown_left.as_secs_f32(),
            cooldown_s: state.spec.cooldown.as_secs_f32(),
            cast_left_s: state.cast_left.unwrap_or_default().as_secs_f32(),
            cast_time_s: state.spec.cast_time.as_secs_f32(),
        }
    }
}

impl From<ResourceState<'_>> for TickmeshResourceState {
    fn from(state: ResourceState) -> Self {
        Self { name: c_name(&state.spec.name), amount: state.amount, max_amount: state.spec.max }
    }
}

impl From<ModifierState<'_>> for TickmeshModifierState {
    fn from(state: ModifierState) -> Self {
        Self {
            name: c_name(&state.spec.name),
            left_s: if state.left == Duration::MAX { f32::INFINITY } else { state.left.as_secs_f32() },
            roots: state.spec.roots.into(),
            stuns: state.spec.stuns.into(),
            mounts: state.spec.mounts.into(),
        }
    }
}

/// Asks for an ability to start with the next input, while playing, and gets whether it will. It will not if it is not
/// ready, if that input has another already, or if it is a sprint, which follows its button. The call fails with
/// NOT_FOUND unless the player has the ability. `will_start` may be NULL.
///
/// Any thread. Keeps no pointer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickmesh_client_use_ability(
    client: Option<&TickmeshClient>,
    name: *const c_char,
    will_start: *mut bool,
) -> TickmeshStatus {
    with_session(client, |session| {
        let name = unsafe { read_string(name, "name") }?;
        if !session.playing()?.abilities().any(|ability| ability.spec.name == name) {
            return Err(NotFound.because(format_args!("the player has no ability {name:?}")));
        }
        let is_accepted = session.open()?.use_ability(name);
        if will_start.is_null() { Ok(()) } else { unsafe { write(will_start, "will_start", is_accepted) } }
    })
}

/// Lists the abilities that the player has been granted, in the game's order, as its prediction has them.
///
/// Any thread. Keeps no pointer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickmesh_client_abilities(
    client: Option<&TickmeshClient>,
    abilities: *mut TickmeshAbilityState,
    ability_size: usize,
    capacity: usize,
    count: *mut usize,
) -> TickmeshStatus {
    with_session(client, |session| unsafe {
        let states = session.sight().flat_map(|client| client.abilities()).map(Into::into);
        write_list(abilities, ability_size, capacity, count, "abilities", states)
    })
}

/// Lists every resource of the game with its predicted amount, once the player has had an ability or a modifier.
///
/// Any thread. Keeps no pointer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickmesh_client_resources(
    client: Option<&TickmeshClient>,
    resources: *mut TickmeshResourceState,
    resource_size: usize,
    capacity: usize,
    count: *mut usize,
) -> TickmeshStatus {
    with_session(client, |session| unsafe {
        let states = session.sight().flat_map(|client| client.resources()).map(Into::into);
        write_list(resources, resource_size, capacity, count, "resources", states)
    })
}

/// Lists the player's modifiers, oldest first, as its prediction has them.
///
/// Any thread. Keeps no pointer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickmesh_client_modifiers(
    client: Option<&TickmeshClient>,
    modifiers: *mut TickmeshModifierState,
    modifier_size: usize,
    capacity: usize,
    count: *mut usize,
) -> TickmeshStatus {
    with_session(client, |session| unsafe {
        let states = session.sight().flat_map(|client| client.modifiers()).map(Into::into);
        write_list(modifiers, modifier_size, capacity, count, "modifiers", states)
    })
}
