//! All that is in view, in every tier, for instanced drawing.

use tickmesh_client::{Figure, Tier};

use crate::client::with_session;
use crate::memory::{Growable, write_list};
use crate::{TickmeshClient, TickmeshPose, TickmeshStance, TickmeshStatus};

/// How closely the client follows an entity.
#[repr(u32)]
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum TickmeshTier {
    /// Exact, in every snapshot. Outside a crowd, all are.
    #[default]
    Near = 0,
    /// Exact, five times a second.
    Middle = 1,
    /// Within half a metre, once a second, and with no fields but its badge.
    Far = 2,
}

/// An entity in view in any tier.
#[repr(C)]
#[derive(Debug, Default, Clone, Copy)]
pub struct TickmeshFigure {
    /// World-wide, and never reused.
    pub id: u64,
    /// The index of its kind.
    pub kind: u32,
    /// Unless it is FAR, it is among the entities too, and has fields.
    pub tier: TickmeshTier,
    /// Where to draw it in this frame. One that is far is turned only by its yaw.
    pub pose: TickmeshPose,
    /// Whether it stands, crouches, swims or climbs.
    pub stance: TickmeshStance,
    /// The value of the field that the game has made its kind's badge, or zero.
    pub badge: u32,
}

unsafe impl Growable for TickmeshFigure {
    const FIRST_BYTES: usize = 64;
}

impl From<Figure> for TickmeshFigure {
    fn from(Figure { id, kind_index, tier, pose, stance, badge, .. }: Figure) -> Self {
        let tier = match tier {
            Tier::Near => TickmeshTier::Near,
            Tier::Middle => TickmeshTier::Middle,
            _ => TickmeshTier::Far,
        };
        Self { id: id.0, kind: kind_index.into(), tier, pose: pose.into(), stance: stance.into(), badge: badge.into() }
    }
}

/// Lists the entities in view and, with the option `crowds`, the far tier, which may have tens of thousands.
///
/// Any thread. Keeps no pointer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickmesh_client_figures(
    client: Option<&TickmeshClient>,
    figures: *mut TickmeshFigure,
    figure_size: usize,
    capacity: usize,
    count: *mut usize,
) -> TickmeshStatus {
    with_session(client, |session| unsafe {
        let in_view = session.sight().flat_map(|client| client.figures()).map(Into::into);
        write_list(figures, figure_size, capacity, count, "figures", in_view)
    })
}
