//! The scripts that suit any game: `walk`, `romp`, `cross` and `flock`.

use std::f32::consts::{PI, TAU};
use std::time::Duration;

use glam::Vec3Swizzles;
use rand::RngExt;
use tickmesh_client::{Angles, Buttons, Client, Controls, Vec3};
use tickmesh_wire::TickRate;
use tickmesh_wire::input::Input;
use tickmesh_world::{Map, Vec2, walk};

use crate::script::{Frame, Script};

/// A way is tried for [`LOOK_AHEAD_STEPS`] tenths of a second, and tried again after this long.
const LOOK_INTERVAL: Duration = Duration::from_millis(250);
const LOOK_AHEAD_STEPS: u8 = 5;
/// Far enough past a border to be handed off, with the time that takes.
const OVERSHOOT_M: f32 = 3.5;
/// The radius of a flock's round and of the flock itself, as shares of the way from the map's middle to its edge.
const FLOCK_RING: f32 = 0.4;
const FLOCK_SPREAD: f32 = 0.55;
/// Its share of the walking speed, so that all keep up.
const FLOCK_PACE: f64 = 0.8;

/// Follows a heading as closely as it can without walking off a ledge or into a wall.
#[derive(Debug, Default)]
pub struct Legs {
    wanted: f32,
    heading: Option<f32>,
    look_at: Duration,
}

/// How far a heading leads, unless it leads off the ground.
fn progress_m(client: &Client, yaw: f32, buttons: Buttons) -> Option<f64> {
    let (mut surroundings, start) = (client.surroundings()?, client.predicted()?);
    surroundings.rate = TickRate::try_from(10).ok()?;
    let input = Input::new(buttons, [0, 127], Angles::from_radians(yaw, 0.0, 0.0));
    let mut motion = start;
    for _ in 0..LOOK_AHEAD_STEPS {
        walk(&surroundings, &mut motion, &input);
        if !motion.grounded && start.grounded {
            return None;
        }
    }
    Some(motion.position_m().distance(start.position_m()))
}

impl Legs {
    /// The controls that lead along `yaw`, or round what is in the way.
    pub fn towards(&mut self, frame: &Frame, yaw: f32, buttons: Buttons) -> Controls {
        if frame.now >= self.look_at || ((yaw - self.wanted + PI).rem_euclid(TAU) - PI).abs() > 0.5 {
            (self.wanted, self.look_at) = (yaw, frame.now + LOOK_INTERVAL);
            let enough_m = frame.client.surroundings().map_or(0.0, |it| it.tuning.walk_speed_m_s * 0.25);
            let turns = [0.0, 0.6, 1.2, 1.8, -0.6, -1.2, -1.8, 2.5, -2.5, PI].map(|turn| yaw + turn);
            let leads = |least_m| turns.into_iter().find(|&yaw| progress_m(frame.client, yaw, buttons) > Some(least_m));
            self.heading = leads(enough_m).or_else(|| leads(0.1));
        }
        Controls::walking([0.0, self.heading.map_or(0.0, |_| 1.0)], self.heading.unwrap_or(yaw), 0.0).pressing(buttons)
    }

    /// The controls that lead to a place.
    pub fn to(&mut self, frame: &Frame, place: Vec3, buttons: Buttons) -> Controls {
        let here = frame.client.predicted().map_or(place, |motion| motion.position_m().as_vec3());
        self.towards(frame, Angles::facing(place - here).radians()[0], buttons)
    }
}

/// Walks, with a new heading about once a second.
#[derive(Debug, Default)]
pub struct Walk {
    legs: Legs,
    yaw: f32,
    turn_at: Duration,
}

impl Script for Walk {
    fn frame(&mut self, frame: &mut Frame) -> Controls {
        if frame.now >= self.turn_at {
            self.turn_at = frame.now + Duration::from_millis(frame.rng.random_range(500..1_500));
            self.yaw = frame.rng.random_range(0.0..TAU);
        }
        let controls = self.legs.towards(frame, self.yaw, Buttons::NONE);
        self.yaw = controls.yaw;
        controls
    }
}

/// Walks as [`Walk`] does, sprints half of the time, and jumps or dodges about once a second.
#[derive(Debug, Default)]
pub struct Romp {
    walk: Walk,
    is_sprinting: bool,
    act_at: Duration,
}

impl Script for Romp {
    fn frame(&mut self, frame: &mut Frame) -> Controls {
        let mut buttons = Buttons::NONE;
        if frame.now >= self.act_at {
            self.act_at = frame.now + Duration::from_millis(frame.rng.random_range(500..1_500));
            self.is_sprinting = frame.rng.random();
            buttons = if frame.rng.random() { Buttons::JUMP } else { Buttons::DODGE };
        }
        self.walk.frame(frame).pressing(if self.is_sprinting { buttons | Buttons::SPRINT } else { buttons })
    }
}

/// Runs to the nearest border, and then goes back and forth over it and along it. With no border, it walks.
#[derive(Debug, Default)]
pub struct Cross {
    walk: Walk,
    goal: Option<(Vec3, Duration)>,
}

/// The nearest point, clear of its ends, of any edge that two zones share, and that edge's normal.
fn nearest_border(map: &Map, here: Vec2) -> Option<(Vec2, Vec2)> {
    let own = map.zone_at(Vec3::new(here.x, 0.0, here.y));
    let edges = map.zones.iter().filter(|other| other.id != own.id).filter_map(|other| {
        let (low, high) = (own.rect.min.max(other.rect.min), own.rect.max.min(other.rect.max));
        let along = (high - low).try_normalize().filter(|_| (high - low).min_element() == 0.0)?;
        let margin = along * (low.distance(high) / 2.0).min(2.0 * OVERSHOOT_M);
        Some((here.min(high - margin).max(low + margin), along.perp()))
    });
    edges.min_by(|a, b| a.0.distance(here).total_cmp(&b.0.distance(here)))
}

impl Script for Cross {
    fn frame(&mut self, frame: &mut Frame) -> Controls {
        let here = frame.client.predicted().unwrap_or_default().position_m().as_vec3().with_y(0.0);
        if self.goal.is_none_or(|(goal, until)| goal.distance(here) < 0.8 || frame.now > until) {
            let flat = Vec2::new(here.x, here.z);
            self.goal = frame.client.surroundings().and_then(|it| nearest_border(it.map, flat)).map(|(at, normal)| {
                let over = normal * (OVERSHOOT_M + 0.8).copysign((at - flat).dot(normal));
                let goal = at + over + normal.perp() * frame.rng.random_range(-2.0..2.0);
                (Vec3::new(goal.x, 0.0, goal.y), frame.now + Duration::from_secs(3))
            });
        }
        match self.goal {
            Some((goal, _)) if goal.distance(here) > 4.0 * OVERSHOOT_M => {
                self.walk.legs.to(frame, goal, Buttons::SPRINT)
            }
            Some((goal, _)) => self.walk.legs.to(frame, goal, Buttons::NONE),
            None => self.walk.frame(frame),
        }
    }
}

/// Travels with all the other bots, as a loose crowd: round and round the map, each at a place of its own among them.
#[derive(Debug, Default)]
pub struct Flock {
    legs: Legs,
    /// Where it keeps, from the flock's middle.
    offset: Vec2,
    shift_at: Duration,
}

impl Script for Flock {
    fn frame(&mut self, frame: &mut Frame) -> Controls {
        let client = &*frame.client;
        let (Some(surroundings), Some(tick), Some(pose)) = (client.surroundings(), client.drawn_tick(), client.pose())
        else {
            return Controls::default();
        };
        let (min, max) = surroundings.map.level.bounds();
        let half_m = (max - min).xz().min_element() / 2.0;
        // Every bot knows the world's time, so they agree on the flock's place with no word between them.
        let (ring_m, speed_m_s) = (FLOCK_RING * half_m, FLOCK_PACE * surroundings.tuning.walk_speed_m_s);
        let turned = tick * surroundings.rate.seconds() * speed_m_s / f64::from(ring_m) % f64::from(TAU);
        let middle = min.midpoint(max).xz() + Vec2::from_angle(turned as f32) * ring_m;
        if frame.now >= self.shift_at {
            self.shift_at = frame.now + Duration::from_secs(frame.rng.random_range(20..60));
            let from_middle_m = FLOCK_SPREAD * half_m * frame.rng.random::<f32>().sqrt();
            self.offset = Vec2::from_angle(frame.rng.random_range(0.0..TAU)) * from_middle_m;
        }
        let goal = middle + self.offset;
        let is_behind = goal.distance(pose.position.xz()) > 10.0;
        self.legs.to(frame, Vec3::new(goal.x, 0.0, goal.y), if is_behind { Buttons::SPRINT } else { Buttons::NONE })
    }
}
