//! The world that a client predicts in.

use std::ffi::c_char;
use std::sync::Arc;

use tickmesh_client::World;

use crate::memory::{read_string, write};
use crate::status::{TickmeshStatus, guard};

/// A loaded world. It never changes, and any number of clients and threads may share it.
pub struct TickmeshWorld(pub(crate) Arc<World>);

/// Loads the same world as the server's: "frontier", "haven", "field", or a world file's or level's path. It blocks.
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
