//! What a creature has been told to do. That is all of it that is saved and handed over; its path is found again.

use std::time::Duration;

use bytes::Bytes;
use glam::Vec3;
use serde::{Deserialize, Serialize};
use tickmesh_wire::EntityId;

/// Stops of one patrol.
const MAX_STOPS: usize = 256;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum Goal {
    GoTo(Vec3),
    Follow { target: EntityId, is_close: bool },
    Flee { threat: EntityId, distance_m: f32 },
    Wander { centre: Vec3, radius_m: f32, pause: Duration },
    Patrol { stops: Vec<Vec3>, next: usize },
}

/// What a creature is to do, and the messages of type `M` that it is to be sent about it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[must_use]
pub struct Order<M> {
    pub(crate) goal: Goal,
    pub(crate) within_m: f32,
    pub(crate) speed_m_s: Option<f32>,
    pub(crate) on_arrival: Option<M>,
    pub(crate) on_no_way: Option<M>,
}

impl<M> Order<M> {
    fn new(goal: Goal) -> Self {
        Self { goal, within_m: 0.0, speed_m_s: None, on_arrival: None, on_no_way: None }
    }

    /// Walks to a place, and stops. It stays awake until then.
    pub fn go_to(place: Vec3) -> Self {
        Self::new(Goal::GoTo(place))
    }

    /// Keeps within 2 m of an entity, and faces it. It arrives each time that it catches up. There is no way to one that
    /// has been out of its zone's sight for 5 s. One that follows a player stays awake.
    pub fn follow(target: EntityId) -> Self {
        Self::new(Goal::Follow { target, is_close: false }).within(2.0)
    }

    /// Runs from an entity until it is so far away or gone, and stops. A creature that is cornered has no way.
    pub fn flee(threat: EntityId, distance_m: f32) -> Self {
        Self::new(Goal::Flee { threat, distance_m })
    }

    /// Walks from place to place within a circle, and rests for about `pause` at each.
    pub fn wander(centre: Vec3, radius_m: f32, pause: Duration) -> Self {
        Self::new(Goal::Wander { centre, radius_m, pause })
    }

    /// Walks round 1 to 256 places for ever, and arrives at each.
    pub fn patrol(stops: impl IntoIterator<Item = Vec3>) -> Self {
        Self::new(Goal::Patrol { stops: stops.into_iter().take(MAX_STOPS + 1).collect(), next: 0 })
    }

    /// Arrives this far before the place or the entity.
    pub fn within(self, distance_m: f32) -> Self {
        Self { within_m: distance_m, ..self }
    }

    /// Goes at up to 100 m/s, and not at the world's walking speed.
    pub fn speed(self, speed_m_s: f32) -> Self {
        Self { speed_m_s: Some(speed_m_s), ..self }
    }

    /// Sends the creature a message when it arrives.
    pub fn on_arrival(self, message: M) -> Self {
        Self { on_arrival: Some(message), ..self }
    }

    /// Sends the creature a message when there is no way. The order has ended by then.
    pub fn on_no_way(self, message: M) -> Self {
        Self { on_no_way: Some(message), ..self }
    }

    /// Whether all its numbers are within their limits.
    pub(crate) fn is_sound(&self) -> bool {
        let is_distance = |distance_m: f32| distance_m >= 0.0 && distance_m.is_finite();
        let has_goal = match &self.goal {
            Goal::GoTo(place) => place.is_finite(),
            Goal::Follow { .. } => true,
            Goal::Flee { distance_m, .. } => is_distance(*distance_m),
            Goal::Wander { centre, radius_m, .. } => centre.is_finite() && is_distance(*radius_m),
            Goal::Patrol { stops, next } => {
                (next + 1..=MAX_STOPS).contains(&stops.len()) && stops.iter().all(|stop| stop.is_finite())
            }
        };
        has_goal && is_distance(self.within_m) && self.speed_m_s.is_none_or(|speed| speed > 0.0 && speed <= 100.0)
    }
}

impl<M: Serialize> Order<M> {
    pub(crate) fn encode(self) -> Order<Bytes> {
        let Self { goal, within_m, speed_m_s, on_arrival, on_no_way } = self;
        let [on_arrival, on_no_way] = [on_arrival, on_no_way].map(|message| message.as_ref().map(super::encode));
        Order { goal, within_m, speed_m_s, on_arrival, on_no_way }
    }
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Intent {
    pub(crate) order: Option<Order<Bytes>>,
    /// The players that the rules have been told are in its range.
    pub(crate) sensed: Vec<EntityId>,
}
