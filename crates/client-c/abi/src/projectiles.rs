//! The projectiles to draw.

use tickmesh_client::Projectile;

use crate::client::with_session;
use crate::memory::{Growable, write_list};
use crate::{TickmeshClient, TickmeshPose, TickmeshStatus};

/// A projectile in flight.
#[repr(C)]
#[derive(Debug, Default, Clone, Copy)]
pub struct TickmeshProjectile {
    /// The same in every frame of its flight, also when the server confirms it.
    pub key: u64,
    /// Its entity, for its fields. It is zero for one that the player has just launched.
    pub entity: u64,
    /// Who launched it, or zero.
    pub shooter: u64,
    /// The index of its kind.
    pub kind: u32,
    /// It hits an entity that it comes this near to.
    pub radius_m: f32,
    /// Where to draw it in this frame. It faces the way that it flies.
    pub pose: TickmeshPose,
}

unsafe impl Growable for TickmeshProjectile {
    const FIRST_BYTES: usize = 72;
}

impl From<Projectile<'_>> for TickmeshProjectile {
    fn from(projectile: Projectile) -> Self {
        Self {
            key: projectile.key,
            entity: projectile.entity.unwrap_or_default().0,
            shooter: projectile.shooter.unwrap_or_default().0,
            kind: projectile.kind_index.into(),
            radius_m: projectile.kind.ballistics.map_or(0.0, |ballistics| ballistics.radius_m),
            pose: projectile.pose.into(),
        }
    }
}

/// Lists the projectiles to draw in this frame. The player's own are here from the frame in which it launches them.
///
/// Any thread. Keeps no pointer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickmesh_client_projectiles(
    client: Option<&TickmeshClient>,
    projectiles: *mut TickmeshProjectile,
    projectile_size: usize,
    capacity: usize,
    count: *mut usize,
) -> TickmeshStatus {
    with_session(client, |session| unsafe {
        let flying = session.sight().flat_map(|client| client.projectiles()).map(Into::into);
        write_list(projectiles, projectile_size, capacity, count, "projectiles", flying)
    })
}
