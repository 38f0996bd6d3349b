//! A traveller, who takes each platform that has a path there and back, and walks and jumps on it meanwhile. In a world
//! with none it only walks.

use std::time::Duration;

use rand::RngExt;
use tickmesh_client::{Angles, Buttons, Controls, Placement, Platform, Stance, Vec3, Volume};
use tickmesh_lab::{Frame, Legs, Script, Walk};

/// Of the platforms, it takes the one it is at this many times before it goes on to the next.
const ROUNDS: u32 = 2;
/// It waits this far from the platform's edge.
const WAITING_GAP_M: f32 = 1.2;

#[derive(Default, Clone, Copy, PartialEq)]
enum Step {
    #[default]
    Approach,
    Wait,
    Board,
    /// Until the platform has come to the other stop.
    Ride,
    Alight,
}

#[derive(Default)]
pub(super) struct Traveller {
    step: Step,
    /// Counts its rides. An even one starts at a platform's first stop.
    rides: Option<u32>,
    /// Where on the deck it is going, and until when.
    stroll: (Vec3, Duration),
    legs: Legs,
    walk: Walk,
}

/// One way of one platform.
struct Trip {
    index: u16,
    deck: Placement,
    half_size: Vec3,
    from: Vec3,
    to: Vec3,
}

impl Trip {
    fn find(frame: &Frame, ride: u32) -> Option<Self> {
        let has_path = |(_, (platform, _)): &(u16, (&Platform, Placement))| platform.stops().len() > 1;
        let all: Vec<_> = (0..).zip(frame.client.platforms()).filter(has_path).collect();
        let &(index, (platform, deck)) = all.get(((ride / (2 * ROUNDS)) as usize).checked_rem(all.len())?)?;
        let [first, last] = [platform.stops().first()?.position, platform.stops().last()?.position];
        let (from, to) = if ride.is_multiple_of(2) { (first, last) } else { (last, first) };
        Some(Self { index, deck, half_size: platform.hull().bounds().1, from, to })
    }

    /// Firm ground beside a stop, level with it.
    fn landing(&self, frame: &Frame, stop: Vec3) -> Option<Vec3> {
        let level = &frame.client.surroundings()?.map.level;
        let sides =
            [Vec3::X, Vec3::NEG_X, Vec3::Z, Vec3::NEG_Z].map(|side| stop + side * (self.half_size + WAITING_GAP_M));
        let is_firm = |place: &Vec3| level.cast_ray(place + Vec3::Y * 0.3, Vec3::NEG_Y, 0.6).is_some();
        sides.into_iter().find(is_firm)
    }

    fn is_at(&self, stop: Vec3) -> bool {
        self.deck.position().distance(stop) < 0.01
    }
}

/// Straight there, over any edge.
fn go(here: Vec3, goal: Vec3) -> Controls {
    let way = (goal - here).with_y(0.0);
    Controls::walking([0.0, (way.length() * 2.0).min(1.0)], Angles::facing(way).radians()[0], 0.0)
}

/// The water that a place is in or over.
fn lake_at(frame: &Frame, place: Vec3) -> Option<Volume> {
    let water = &frame.client.surroundings()?.map.water;
    water.iter().find(|lake| lake.contains(place.with_y(lake.max.y).as_dvec3())).copied()
}

impl Traveller {
    /// It leaves a lake by its north bank, and comes to a jetty round the west bank.
    fn approach(&mut self, frame: &mut Frame, here: Vec3, goal: Vec3) -> Controls {
        let is_in_line = (here - goal).abs().cmplt(Vec3::new(16.0, 0.5, 2.5)).all();
        let next = match lake_at(frame, goal) {
            _ if here.distance(goal) < 3.0 && is_in_line => return go(here, goal),
            _ if is_in_line => goal,
            _ if lake_at(frame, here).is_some() => return go(here, here + Vec3::NEG_Z),
            Some(lake) if here.x > lake.min.x - 3.0 => here.with_x(lake.min.x - 4.0),
            Some(_) => here.with_z(goal.z),
            None => goal,
        };
        self.legs.to(frame, next, Buttons::SPRINT)
    }

    fn on_deck(&mut self, frame: &mut Frame, trip: &Trip, here: Vec3) -> Controls {
        let mut buttons = Buttons::NONE;
        if frame.now >= self.stroll.1 {
            let mut share = || frame.rng.random_range(-1.0..1.0);
            let spot = Vec3::new(share(), 0.0, share()) * (trip.half_size - 1.0);
            self.stroll = (spot, frame.now + Duration::from_millis(frame.rng.random_range(1_000..2_500)));
            buttons = if frame.rng.random_bool(0.4) { Buttons::JUMP } else { Buttons::NONE };
        }
        let goal = trip.deck.to_world(self.stroll.0.as_dvec3()).as_vec3();
        if (goal - here).with_y(0.0).length() < 0.2 { Controls::default() } else { go(here, goal) }.pressing(buttons)
    }
}

impl Script for Traveller {
    fn frame(&mut self, frame: &mut Frame) -> Controls {
        let rides = *self.rides.get_or_insert_with(|| 2 * frame.rng.random_range(0..2 * ROUNDS));
        let (Some(trip), Some(motion)) = (Trip::find(frame, rides), frame.client.predicted()) else {
            return self.walk.frame(frame);
        };
        let (Some(start), Some(end)) = (trip.landing(frame, trip.from), trip.landing(frame, trip.to)) else {
            return self.walk.frame(frame);
        };
        let here = motion.position_m().as_vec3();
        let is_aboard = motion.ride.is_some_and(|ride| ride.platform == trip.index);
        let has_reached = |place: Vec3| here.distance(place) < 0.6;
        // A crash, or a step too late, can leave it anywhere. It can always walk or swim to a first stop.
        let is_lost = !is_aboard && here.distance(start) > 8.0 && here.distance(end) > 8.0
            || !is_aboard && motion.grounded && (here.y - start.y).abs() > 1.0 && self.step != Step::Alight
            || motion.stance == Stance::Swimming;
        self.step = match self.step {
            Step::Approach if has_reached(start) => Step::Wait,
            Step::Approach => Step::Approach,
            _ if is_lost => {
                self.rides = Some(rides & !1);
                Step::Approach
            }
            // It boards only one that it has seen arrive.
            Step::Wait if !trip.is_at(trip.from) => Step::Board,
            Step::Board if is_aboard => Step::Ride,
            Step::Ride if trip.is_at(trip.to) => Step::Alight,
            Step::Ride | Step::Alight if !is_aboard && motion.grounded && here.distance(start) < here.distance(end) => {
                Step::Approach
            }
            Step::Alight if has_reached(end) => {
                frame.count("rides", 1);
                self.rides = Some(rides + 1);
                Step::Approach
            }
            step => step,
        };
        match self.step {
            Step::Approach => self.approach(frame, here, start),
            Step::Board if trip.is_at(trip.from) => go(here, trip.from),
            Step::Wait | Step::Board => Controls::default(),
            Step::Ride => self.on_deck(frame, &trip, here),
            Step::Alight => go(here, end),
        }
    }
}
