//! The local player, and the map that it is on.

use std::ffi::c_char;

use tickmesh_client::{Client, Mode, Stance, Vec3};

use crate::client::{not_playing, with_session};
use crate::memory::{Growable, read_string, write, write_string, write_struct};
use crate::platforms::platform_id;
use crate::status::TickmeshStatus::{InvalidArgument, NotFound};
use crate::{TickmeshClient, TickmeshLook, TickmeshPose, TickmeshStatus, TickmeshVec3};

/// Who moves the player. It changes only with a snap.
#[repr(u32)]
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum TickmeshMode {
    /// Both sides, by the movement function.
    #[default]
    Walking = 0,
    /// The server, which carries the player in a ship.
    Seated = 1,
    /// The client, which flies a ship by the helm in its controls.
    Flying = 2,
}

/// How a character holds itself.
#[repr(u32)]
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum TickmeshStance {
    /// Upright, on the ground or in the air.
    #[default]
    Standing = 0,
    /// Lower and slower.
    Crouching = 1,
    /// In deep water.
    Swimming = 2,
    /// On a ladder.
    Climbing = 3,
}

impl From<Stance> for TickmeshStance {
    fn from(stance: Stance) -> Self {
        match stance {
            Stance::Crouching => Self::Crouching,
            Stance::Swimming => Self::Swimming,
            Stance::Climbing => Self::Climbing,
            _ => Self::Standing,
        }
    }
}

/// The local player in this frame.
#[repr(C)]
#[derive(Debug, Default, Clone, Copy)]
pub struct TickmeshPlayer {
    /// Its entity.
    pub id: u64,
    /// The ship that it is in, unless it is walking.
    pub ship: u64,
    /// The zone that runs it, or zero until the server has said.
    pub zone: u64,
    /// Where to draw it, or its ship: predicted, and smooth between ticks and corrections.
    pub pose: TickmeshPose,
    /// Exactly where its latest input left it. The next input's shot starts `eye_height_m` above this.
    pub predicted_position: TickmeshVec3,
    /// Where the server's newest snapshot has it.
    pub server_position: TickmeshVec3,
    /// Where it looks in that snapshot. Turn the camera to this on joining and on a snap.
    pub server_look: TickmeshLook,
    /// Who moves it.
    pub mode: TickmeshMode,
    /// 1 if the server has accepted a move since the last snap, or else 0.
    pub in_control: u32,
    /// 1 if it stands on something, or else 0.
    pub grounded: u32,
    /// Ticks left of a dodge.
    pub dodge_ticks: u32,
    /// Ticks until the next dodge.
    pub cooldown_ticks: u32,
    /// The state of a game's own movement function.
    pub custom: u32,
    /// The low 16 bits of the next input's number, which the game's rules see too.
    pub next_input: u32,
    /// Ticks per second.
    pub tick_rate: u32,
    /// From the feet to the eyes, in its stance.
    pub eye_height_m: f32,
    /// While flying, the ship's top speed.
    pub ship_speed_m_s: f32,
    /// While flying, the ship's fastest gain of velocity.
    pub ship_acceleration_m_s2: f32,
    /// While flying, the ball about the ship's centre that must stay clear of the level.
    pub ship_radius_m: f32,
    /// Whether it stands, crouches, swims or climbs.
    pub stance: TickmeshStance,
    /// The id of the platform that it rides, or zero.
    pub platform: u32,
}

unsafe impl Growable for TickmeshPlayer {
    const FIRST_BYTES: usize = 144;
}

fn describe(client: &Client) -> Option<TickmeshPlayer> {
    let (predicted, server, surroundings) = (client.predicted()?, client.confirmed()?, client.surroundings()?);
    let [yaw, pitch, _] = server.angles.radians();
    let (mode, limits) = match client.mode()? {
        Mode::Seated(_) => (TickmeshMode::Seated, None),
        Mode::Flying(_, limits) => (TickmeshMode::Flying, Some(limits)),
        _ => (TickmeshMode::Walking, None),
    };
    Some(TickmeshPlayer {
        id: client.me()?.0,
        ship: client.mode()?.ship().unwrap_or_default().0,
        zone: client.zone().unwrap_or_default().0,
        pose: client.pose()?.into(),
        predicted_position: predicted.position_m().as_vec3().into(),
        server_position: server.position_m().as_vec3().into(),
        server_look: TickmeshLook { yaw, pitch },
        mode,
        in_control: client.is_in_control().into(),
        grounded: predicted.grounded.into(),
        dodge_ticks: predicted.dodge_ticks.into(),
        cooldown_ticks: predicted.cooldown_ticks.into(),
        custom: predicted.custom,
        next_input: client.next_input()?.into(),
        tick_rate: surroundings.rate.hz(),
        eye_height_m: surroundings.tuning.eye_height_m_in(predicted.stance),
        ship_speed_m_s: limits.map_or(0.0, |limits| limits.speed_m_s),
        ship_acceleration_m_s2: limits.map_or(0.0, |limits| limits.acceleration_m_s2),
        ship_radius_m: limits.map_or(0.0, |limits| limits.radius_m),
        stance: predicted.stance.into(),
        platform: platform_id(predicted.ride.map(|ride| ride.platform)),
    })
}

/// Gets the local player, while playing.
///
/// Any thread. Keeps no pointer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickmesh_client_player(
    client: Option<&TickmeshClient>,
    player: *mut TickmeshPlayer,
    player_size: usize,
) -> TickmeshStatus {
    with_session(client, |session| unsafe {
        write_struct(player, player_size, "player", || describe(session.playing()?).ok_or_else(not_playing))
    })
}

/// Copies the name of the map that the player is on, while playing. It changes only with a snap.
///
/// Any thread. Keeps no pointer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickmesh_client_map_name(
    client: Option<&TickmeshClient>,
    buffer: *mut c_char,
    capacity: usize,
    length: *mut usize,
) -> TickmeshStatus {
    with_session(client, |session| {
        let surroundings = session.playing()?.surroundings().ok_or_else(not_playing)?;
        unsafe { write_string(&surroundings.map.name, buffer, capacity, length) }
    })
}

/// Gets whether a door of the player's map can be passed, while playing. Doors far from the player read as closed.
///
/// Any thread. Keeps no pointer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickmesh_client_is_door_open(
    client: Option<&TickmeshClient>,
    name: *const c_char,
    is_open: *mut bool,
) -> TickmeshStatus {
    with_session(client, |session| {
        let name = unsafe { read_string(name, "name") }?;
        let surroundings = session.playing()?.surroundings().ok_or_else(not_playing)?;
        let door = surroundings.map.doors.iter().find(|door| door.name == name);
        let door = door.ok_or_else(|| NotFound.because(format_args!("this map has no door {name:?}")))?;
        unsafe { write(is_open, "is_open", surroundings.is_door_open(&door.name)) }
    })
}

/// Gets how far a ray goes before it meets the level, a closed door, a platform or a solid entity, while playing.
/// That is `range_m` if it meets none.
///
/// Any thread. Keeps no pointer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickmesh_client_cast_ray(
    client: Option<&TickmeshClient>,
    origin: TickmeshVec3,
    direction: TickmeshVec3,
    range_m: f32,
    distance_m: *mut f32,
) -> TickmeshStatus {
    with_session(client, |session| {
        let (origin, direction) = (Vec3::from(origin), Vec3::from(direction).try_normalize());
        let Some(direction) = direction.filter(|_| origin.is_finite() && (0.0..=f32::MAX).contains(&range_m)) else {
            return Err(InvalidArgument.because("a ray must be finite, with a direction and a range of 0 or more"));
        };
        let hit_m = session.playing()?.surroundings().ok_or_else(not_playing)?.cast_ray(origin, direction, range_m);
        unsafe { write(distance_m, "distance_m", hit_m.unwrap_or(range_m)) }
    })
}
