//! The lifts, ferries and turning decks of the player's map.

use std::ffi::c_char;

use tickmesh_client::{Placement, Platform};

use crate::client::with_session;
use crate::memory::{Growable, write_list, write_string};
use crate::status::TickmeshStatus::NotFound;
use crate::{TickmeshClient, TickmeshQuat, TickmeshStatus, TickmeshVec3};

/// A moving platform in this frame.
#[repr(C)]
#[derive(Debug, Default, Clone, Copy)]
pub struct TickmeshPlatform {
    /// Its place among its map's, counted from 1.
    pub id: u32,
    /// Where to draw its origin.
    pub position: TickmeshVec3,
    /// How it is turned.
    pub rotation: TickmeshQuat,
    /// The least corner of the box that holds its shape, about its origin and before it is turned.
    pub solid_min: TickmeshVec3,
    /// The greatest corner of that box.
    pub solid_max: TickmeshVec3,
}

unsafe impl Growable for TickmeshPlatform {
    const FIRST_BYTES: usize = 56;
}

/// Zero is left for no platform, which is also what a library that lacks the field gives.
pub(crate) fn platform_id(index: Option<u16>) -> u32 {
    index.map_or(0, |index| u32::from(index) + 1)
}

fn describe(id: u32, platform: &Platform, placement: Placement) -> TickmeshPlatform {
    let (min, max) = platform.hull().bounds();
    TickmeshPlatform {
        id,
        position: placement.position().into(),
        rotation: placement.rotation().into(),
        solid_min: min.into(),
        solid_max: max.into(),
    }
}

/// Lists all platforms of the player's map, in order of id.
///
/// Any thread. Keeps no pointer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickmesh_client_platforms(
    client: Option<&TickmeshClient>,
    platforms: *mut TickmeshPlatform,
    platform_size: usize,
    capacity: usize,
    count: *mut usize,
) -> TickmeshStatus {
    with_session(client, |session| unsafe {
        let placed = (1..).zip(session.sight().flat_map(|client| client.platforms()));
        let described = placed.map(|(id, (platform, placement))| describe(id, platform, placement));
        write_list(platforms, platform_size, capacity, count, "platforms", described)
    })
}

/// Copies the name of a platform of the player's map, while playing.
///
/// Any thread. Keeps no pointer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickmesh_client_platform_name(
    client: Option<&TickmeshClient>,
    id: u32,
    buffer: *mut c_char,
    capacity: usize,
    length: *mut usize,
) -> TickmeshStatus {
    with_session(client, |session| {
        let found = (1..).zip(session.playing()?.platforms()).find(|&(each, _)| id == each);
        let (_, (platform, _)) =
            found.ok_or_else(|| NotFound.because(format_args!("this map has no platform {id}")))?;
        unsafe { write_string(platform.name(), buffer, capacity, length) }
    })
}
