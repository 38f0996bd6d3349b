//! The projectiles to draw: the player's own from the moment that it launches them, and others' from their launch.

use tickmesh_wire::message::Welcome;
use tickmesh_wire::schema::KindInfo;
use tickmesh_wire::{EntityId, InputNumber};
use tickmesh_world::Surroundings;
use tickmesh_world::projectile::{INPUT, SHOOTER, Trajectory};

use crate::Pose;
use crate::others::Others;
use crate::slot::Slot;

/// One that is heard of later than this after its launch has come into view from afar, and is drawn where it is.
const MAX_CATCH_UP_S: f64 = 1.2;

/// A projectile in flight.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Projectile<'a> {
    /// The same in every frame of its flight, also when the server confirms it.
    pub key: u64,
    /// Its entity, for its fields. One that the player has just launched has none yet.
    pub entity: Option<EntityId>,
    /// Its kind.
    pub kind: &'a KindInfo,
    /// That kind's place in [`crate::Client::kinds`].
    pub kind_index: u16,
    /// Who launched it.
    pub shooter: Option<EntityId>,
    /// Where to draw it in this frame. It faces the way that it flies.
    pub pose: Pose,
}

/// One that the player has launched, and that the server has yet to show.
pub(crate) struct OwnShot {
    pub(crate) input: InputNumber,
    kind: u16,
    trajectory: Trajectory,
}

impl OwnShot {
    /// It ends at the first wall. Whom it hits is for the server to say.
    pub(crate) fn new(input: InputNumber, kind: u16, mut trajectory: Trajectory, surroundings: &Surroundings) -> Self {
        for tick in (0..trajectory.lasts.ceil() as u32).map(f64::from) {
            let (from, way) = (trajectory.position(tick), trajectory.position(tick + 1.0) - trajectory.position(tick));
            if let Some(wall_m) = way.try_normalize().and_then(|it| surroundings.cast_ray(from, it, way.length())) {
                trajectory.lasts = tick + f64::from(wall_m / way.length());
                break;
            }
        }
        Self { input, kind, trajectory }
    }

    /// Whether it still has to be drawn from the prediction.
    pub(crate) fn is_needed(&self, welcome: &Welcome, others: &Others, drawn: f64) -> bool {
        drawn < self.trajectory.launched + self.trajectory.lasts
            && !others.iter().any(|slot| own_input(slot, welcome) == Some(self.input.short().0))
    }

    pub(crate) fn draw<'a>(&self, welcome: &'a Welcome, drawn: f64) -> Option<Projectile<'a>> {
        Some(Projectile {
            key: own_key(self.input.short().0),
            entity: None,
            kind: welcome.kinds.get(usize::from(self.kind))?,
            kind_index: self.kind,
            shooter: Some(welcome.you),
            pose: pose(&self.trajectory, drawn - self.trajectory.launched),
        })
    }
}

/// No entity has such an id.
fn own_key(input: u16) -> u64 {
    u64::MAX << 16 | u64::from(input)
}

/// The input with which the player launched what is in a slot.
fn own_input(slot: &Slot, welcome: &Welcome) -> Option<u16> {
    let kind = welcome.kinds.get(usize::from(slot.kind)).filter(|kind| kind.ballistics.is_some())?;
    INPUT.get(kind, slot.history.newest_fields())?.try_into().ok()
}

pub(crate) fn pose(trajectory: &Trajectory, age: f64) -> Pose {
    Pose { position: trajectory.position(age), rotation: trajectory.rotation(age), velocity: trajectory.velocity(age) }
}

/// The flight of what is in a slot, if it is a projectile, and how many ticks into it to draw it. Another player's is
/// heard of late, so it starts from its launch at twice its speed until it has caught up.
pub(crate) fn flight(slot: &Slot, welcome: &Welcome, drawn: f64) -> Option<(Trajectory, f64)> {
    let (kind, fields) = (welcome.kinds.get(usize::from(slot.kind))?, slot.history.newest_fields());
    let trajectory = Trajectory::of(kind, &slot.history.newest()?.transform, fields, drawn, welcome.rate)?;
    let late = slot.heard_at - trajectory.launched;
    let catches_up = late * welcome.rate.seconds() <= MAX_CATCH_UP_S && own_input(slot, welcome).is_none();
    let behind = if catches_up { (late - (drawn - slot.heard_at).max(0.0)).max(0.0) } else { 0.0 };
    Some((trajectory, drawn - trajectory.launched - behind))
}

pub(crate) fn draw<'a>(slot: &Slot, welcome: &'a Welcome, drawn: f64) -> Option<Projectile<'a>> {
    let (trajectory, age) = flight(slot, welcome, drawn).filter(|(it, age)| (0.0..it.lasts).contains(age))?;
    let kind = welcome.kinds.get(usize::from(slot.kind))?;
    Some(Projectile {
        key: own_input(slot, welcome).map_or(slot.id.0, own_key),
        entity: Some(slot.id),
        kind,
        kind_index: slot.kind,
        shooter: SHOOTER.get(kind, slot.history.newest_fields())?,
        pose: pose(&trajectory, age),
    })
}
