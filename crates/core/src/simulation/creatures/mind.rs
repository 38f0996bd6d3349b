//! One creature's order, and how far it has got with that.

use bytes::Bytes;
use glam::{Vec2, Vec3};
use serde::{Deserialize, Serialize};
use tickmesh_nav::{Node, Progress, Route, Ways};
use tickmesh_wire::input::{Buttons, Input};
use tickmesh_wire::motion::{Angles, Motion, Stance};
use tickmesh_wire::{Tick, TickRate};

use crate::format::intent::{Goal, Intent, Order};

/// With no progress for so many thoughts, a creature is stuck.
const STALLED_THOUGHTS: u8 = 5;
/// In the air for so many, it has fallen off its way.
const FALLING_THOUGHTS: u8 = 4;
/// After so many setbacks that brought it no nearer, there is no way.
const MAX_SETBACKS: u8 = 5;
/// A follower's route ends a little nearer than it need be, so that it is sure to count as close.
const FOLLOW_SHARE: f32 = 0.8;

#[derive(Default, Clone, Serialize, Deserialize)]
pub(crate) struct Mind {
    pub(crate) intent: Intent,
    /// Until then a player keeps it in view from afar.
    pub(in crate::simulation) watched_until: Tick,
    /// Where it was last found on the mesh.
    pub(super) node: Node,
    /// What the crowd adds to its steering.
    pub(super) push: Vec2,
    pub(super) errand: Errand,
}

/// All that is forgotten with an order, at a border, and in sleep.
#[derive(Default, Clone, Serialize, Deserialize)]
pub(super) struct Errand {
    pub(super) route: Option<Route>,
    /// Where the route that it has or has asked for leads.
    pub(super) aim: Option<Vec3>,
    /// Its place in the planner's queues.
    pub(super) ticket: Option<u64>,
    pub(super) has_arrived: bool,
    /// The way to whom it is close to.
    pub(super) facing: Option<Vec2>,
    /// Whether its target is near enough, but behind something.
    pub(super) is_blocked: bool,
    /// The version of the mesh that has every change which was waiting when a search first ended.
    awaited_version: Option<u32>,
    /// When a wanderer goes on, or a follower gives up on a target that is not here.
    pub(super) deadline: Option<Tick>,
    setbacks: Setbacks,
}

#[derive(Default, Clone, Serialize, Deserialize)]
struct Setbacks {
    /// The least that has been left of this route.
    nearest_m: Option<f32>,
    stalled: u8,
    falling: u8,
    count: u8,
    /// What was left at the first of them.
    left_m: f32,
    /// For how many more thoughts it steps aside, to get past what stopped it.
    sidestep: u8,
}

impl Errand {
    pub(super) fn follow(&mut self, route: Route) {
        self.route = Some(route);
        self.setbacks.nearest_m = None;
    }

    /// Takes what a search on this version of the mesh has found. Returns false if there is surely no way. While a
    /// change has yet to be built, a door may be only half open, so it searches again after that.
    pub(super) fn handle_search(&mut self, route: Option<Route>, ways: &Ways, version: u32) -> bool {
        self.ticket = None;
        self.awaited_version.get_or_insert(ways.version().wrapping_add(ways.stale_tiles() as u32));
        self.awaited_version.take_if(|awaited| has_reached(version, *awaited));
        let goes_on = route.is_some() || self.awaited_version.is_some();
        if let Some(route) = route {
            self.follow(route);
        }
        goes_on
    }

    /// Drops a route that a change has cut, or may have shortened.
    pub(super) fn check_route(&mut self, ways: &Ways) {
        let is_outdated = self.awaited_version.is_some_and(|awaited| has_reached(ways.version(), awaited));
        self.route.take_if(|route| is_outdated || !route.is_open(ways));
    }

    /// Notes how it gets on, once in each thought. A route on which it is stuck, or from which it has fallen, is dropped.
    pub(super) fn check_progress(&mut self, motion: &Motion, is_crowded: bool) {
        let setbacks = &mut self.setbacks;
        setbacks.sidestep = setbacks.sidestep.saturating_sub(1);
        let Some(route) = &self.route else { return };
        let left_m = route.left_m(motion.position_m().as_vec3());
        let is_nearer = setbacks.nearest_m.is_none_or(|nearest_m| left_m < nearest_m - 0.01);
        setbacks.nearest_m = if is_nearer { Some(left_m) } else { setbacks.nearest_m };
        setbacks.stalled = if is_nearer { 0 } else { setbacks.stalled + 1 };
        setbacks.falling = if has_footing(motion) { 0 } else { setbacks.falling + 1 };
        if setbacks.stalled >= STALLED_THOUGHTS || setbacks.falling >= FALLING_THOUGHTS {
            (setbacks.stalled, setbacks.falling) = (0, 0);
            self.route = None;
            if !is_crowded {
                self.note_setback(left_m);
            }
        }
    }

    pub(super) fn note_setback(&mut self, left_m: f32) {
        let setbacks = &mut self.setbacks;
        if setbacks.count == 0 || left_m < setbacks.left_m - 1.0 {
            (setbacks.count, setbacks.left_m) = (0, left_m);
        }
        setbacks.count += 1;
        setbacks.sidestep = setbacks.count;
    }

    pub(super) fn forget_setbacks(&mut self) {
        self.setbacks.count = 0;
    }

    pub(super) fn is_hopeless(&self) -> bool {
        self.setbacks.count >= MAX_SETBACKS
    }
}

fn has_reached(version: u32, awaited: u32) -> bool {
    version.wrapping_sub(awaited) as i32 >= 0
}

pub(super) fn has_footing(motion: &Motion) -> bool {
    motion.grounded || motion.stance == Stance::Swimming
}

impl Mind {
    pub(crate) fn new(intent: Intent) -> Box<Self> {
        Box::new(Self { intent, ..Self::default() })
    }

    pub(in crate::simulation) fn set_order(&mut self, order: Option<Order<Bytes>>) {
        self.intent.order = order;
        self.errand = Errand::default();
    }

    /// Forgets its way, and keeps its order.
    pub(in crate::simulation) fn forget_way(&mut self) {
        self.node = Node::default();
        self.errand = Errand::default();
        self.push = Vec2::ZERO;
    }

    /// Whether it stays awake with no player near.
    pub(super) fn is_busy(&self, now: Tick) -> bool {
        match self.intent.order.as_ref().map(|order| &order.goal) {
            Some(Goal::GoTo(_)) => true,
            Some(Goal::Follow { target, .. }) if target.is_character() => true,
            _ => now < self.watched_until,
        }
    }

    pub(in crate::simulation) fn speed_m_s(&self) -> Option<f32> {
        self.intent.order.as_ref()?.speed_m_s
    }

    /// Its input for this tick, unless it has nothing to do.
    pub(in crate::simulation) fn steer(&mut self, motion: &Motion, speed_m_s: f32, rate: TickRate) -> Option<Input> {
        let mut way = Vec2::ZERO;
        if let (Some(route), Some(order)) = (&mut self.errand.route, &self.intent.order) {
            let share = match order.goal {
                Goal::Follow { .. } if self.errand.is_blocked => 0.0,
                Goal::Follow { .. } => FOLLOW_SHARE,
                _ => 1.0,
            };
            match route.steer(motion.position_m().as_vec3(), speed_m_s * rate.seconds() as f32, order.within_m * share)
            {
                Progress::Going(towards) => way = towards,
                Progress::Arrived => {
                    self.errand.route = None;
                    self.errand.has_arrived = true;
                }
            }
        }
        let Setbacks { sidestep, count, .. } = self.errand.setbacks;
        if sidestep > 0 {
            way += way.perp() * if count % 2 == 0 { 1.5 } else { -1.5 };
        }
        let wish = (way + self.push).clamp_length_max(1.0);
        let forward = self.errand.facing.or(way.try_normalize()).or(wish.try_normalize())?;
        let axes = [wish.dot(forward.perp()), wish.dot(forward)].map(|share| (share * 127.0) as i8);
        Some(Input::new(
            Buttons::NONE,
            axes,
            Angles::from_radians(Vec2::new(-forward.y, -forward.x).to_angle(), 0.0, 0.0),
        ))
    }
}
