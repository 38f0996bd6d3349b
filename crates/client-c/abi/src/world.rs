//! The world that a client predicts in.

use std::ffi::c_char;
use std::sync::Arc;

use tickmesh_client::World;

use crate::TickmeshVec3;
use crate::client::{TickmeshClient, with_session};
use crate::memory::{null, read_bytes, read_string, write, write_string};
use crate::status::{TickmeshStatus, guard};

/// A loaded world. It never changes, and any number of clients and threads may share it.
pub struct TickmeshWorld(pub(crate) Arc<World>);

/// Loads the same world as the server's: "frontier", "haven", "field", or the path of a world file, a level or a
/// pack. It blocks.
///
/// Any thread. The caller owns `*world`, and frees it with tickmesh_world_free. On failure it is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickmesh_world_load(source: *const c_char, world: *mut *mut TickmeshWorld) -> TickmeshStatus {
    guard(|| unsafe {
        write(world, "world", std::ptr::null_mut())?;
        let loaded = World::load(read_string(source, "source")?);
        let loaded = loaded.map_err(|error| TickmeshStatus::InvalidWorld.because(error))?;
        write(world, "world", Box::into_raw(Box::new(TickmeshWorld(loaded.into()))))
    })
}

/// Reads the bytes of a pack. It blocks.
///
/// Any thread. The caller owns `*world`, and frees it with tickmesh_world_free. On failure it is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickmesh_world_from_pack(
    pack: *const u8,
    pack_length: usize,
    world: *mut *mut TickmeshWorld,
) -> TickmeshStatus {
    guard(|| unsafe {
        write(world, "world", std::ptr::null_mut())?;
        let loaded = World::from_pack(read_bytes(pack, pack_length, "pack")?);
        let loaded = loaded.map_err(|error| TickmeshStatus::InvalidWorld.because(error))?;
        write(world, "world", Box::into_raw(Box::new(TickmeshWorld(loaded.into()))))
    })
}

/// Copies a world's game data, as one JSON object.
///
/// Any thread. Keeps no pointer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickmesh_world_data(
    world: Option<&TickmeshWorld>,
    buffer: *mut c_char,
    capacity: usize,
    length: *mut usize,
) -> TickmeshStatus {
    guard(|| unsafe { write_string(&world.ok_or_else(|| null("world"))?.0.data.to_json(), buffer, capacity, length) })
}

/// Copies the corners of a map's triangles, three for each and counter-clockwise from outside, as far as `capacity`
/// corners go. `*count` is set to how many there are in all.
///
/// Any thread. Keeps no pointer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickmesh_world_triangles(
    world: Option<&TickmeshWorld>,
    map: *const c_char,
    corners: *mut TickmeshVec3,
    capacity: usize,
    count: *mut usize,
) -> TickmeshStatus {
    guard(|| unsafe {
        let (world, name) = (&world.ok_or_else(|| null("world"))?.0, read_string(map, "map")?);
        let unknown = || TickmeshStatus::NotFound.because(format_args!("the world has no map {name:?}"));
        let level = &world.maps[usize::from(world.map_index(name).ok_or_else(unknown)?)].level;
        write(count, "count", 3 * level.triangles().len())?;
        if corners.is_null() && capacity > 0 {
            return Err(null("corners"));
        }
        for (index, corner) in level.triangles().flatten().take(capacity).enumerate() {
            write(corners.add(index), "corners", corner.into())?;
        }
        Ok(())
    })
}

/// Gets the world that a client is in, as after TICKMESH_EVENT_TYPE_WORLD_CHANGED. It fails with WRONG_STATE until a
/// client that began with none has the server's.
///
/// Any thread. The caller owns `*world`, and frees it with tickmesh_world_free. On failure it is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickmesh_client_world(
    client: Option<&TickmeshClient>,
    world: *mut *mut TickmeshWorld,
) -> TickmeshStatus {
    with_session(client, |session| unsafe {
        write(world, "world", std::ptr::null_mut())?;
        write(world, "world", Box::into_raw(Box::new(TickmeshWorld(session.world()?))))
    })
}

/// Gets how far the download of a world has come. Both are 0 while there is none.
///
/// Any thread. Keeps no pointer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickmesh_client_download(
    client: Option<&TickmeshClient>,
    received_bytes: *mut u64,
    total_bytes: *mut u64,
) -> TickmeshStatus {
    with_session(client, |session| unsafe {
        let download = session.client().download().unwrap_or_default();
        write(received_bytes, "received_bytes", download.received_bytes)?;
        write(total_bytes, "total_bytes", download.total_bytes)
    })
}

/// Frees a world. Its clients go on working. NULL is ignored.
///
/// Any thread, once no other call is using `world`. Takes ownership.
#[unsafe(no_mangle)]
pub extern "C" fn tickmesh_world_free(world: Option<Box<TickmeshWorld>>) {
    guard(|| {
        drop(world);
        Ok(())
    });
}
