//! Drives platforms. Any zone of a map can, and neighbours pass on the newest course that they know of each.

use std::f32::consts::TAU;
use std::sync::Arc;
use std::time::Duration;

use glam::Vec3;
use serde::{Deserialize, Serialize};
use tickmesh_wire::course::{Berth, Course, Courses, Leg};
use tickmesh_wire::motion::{STEPS_PER_M, to_grid};
use tickmesh_world::MAX_PLATFORM_SPEED_M_S;

use super::{Output, Simulation};

/// A leg starts at least this much later, so that clients have heard of it by then and predict it exactly.
const NOTICE: Duration = Duration::from_millis(500);
/// Legs are issued only this often, which limits how many a course can have.
const INTERVAL: Duration = Duration::from_millis(250);
/// Longer than any player's platforms can be behind.
const MEMORY: Duration = Duration::from_secs(3);
/// More than those three can make.
const MAX_LEGS: usize = 32;

/// Where the rules last sent a platform. It waits for the next interval, since each new course goes to every client.
#[derive(Serialize, Deserialize)]
pub(super) struct Drive {
    to: Berth,
    duration: Duration,
}

pub(super) fn drive(simulation: &mut Simulation, name: &str, to: Vec3, yaw: f32, duration: Duration) {
    let site = simulation.site.clone();
    let map = site.map();
    let Some(index) = map.platform_index(name) else {
        let known = site.world().maps.iter().flat_map(|map| &map.platforms);
        return simulation.mistakes.note_unknown("platform", name, known.map(|platform| platform.name()));
    };
    let platform = &map.platforms[usize::from(index)];
    if platform.stops().len() > 1 {
        return simulation
            .mistakes
            .note(format!("the rules drove the platform {name:?}, which has a path; give it one stop"));
    } else if !to.is_finite() || !yaw.is_finite() {
        return simulation.mistakes.note(format!("the rules drove the platform {name:?} to what is no place"));
    }
    let to = Berth { position: to_grid(to.as_dvec3()), yaw: (yaw / TAU * 65_536.0).round() as i32 };
    simulation.drives.insert(index, Drive { to, duration });
}

/// Whether the drives that wait are to be issued at this tick.
pub(super) fn is_due(simulation: &Simulation) -> bool {
    simulation.tick.0.is_multiple_of(simulation.site.rate().ticks_in(INTERVAL) as u64)
}

pub(super) fn issue_drives(simulation: &mut Simulation) {
    for (index, drive) in std::mem::take(&mut simulation.drives) {
        issue(simulation, index, drive);
    }
}

fn issue(simulation: &mut Simulation, index: u16, Drive { to, duration }: Drive) {
    let (site, now, rate) = (simulation.site.clone(), simulation.tick, simulation.site.rate());
    let (platform, start) = (&site.map().platforms[usize::from(index)], now + rate.ticks_in(NOTICE));
    let Some(from) = simulation.surroundings(start.0 as f64).berth(index) else { return };
    let way_m = (to.position.as_dvec3().distance(from.position.as_dvec3()) / STEPS_PER_M) as f32;
    let swing_m = to.yaw.abs_diff(from.yaw) as f32 / 65_536.0 * TAU * platform.hull().radius_m();
    let quickest = Duration::from_secs_f32((way_m + swing_m) / MAX_PLATFORM_SPEED_M_S);
    let ticks = rate.fractional(duration.max(quickest)).ceil() as u32;

    let before = simulation.scene.scenery().courses().get(&index);
    let mut legs = before.map_or_else(Vec::new, |course| course.legs.clone());
    if legs.last().is_some_and(|leg| leg.to == to) {
        return;
    }
    legs.retain(|leg| leg.start < start);
    legs.push(Leg { start, ticks, from, to });
    legs.drain(..legs.partition_point(|leg| leg.start < now - rate.ticks_in(MEMORY)).saturating_sub(1));
    let issued = (before.map_or(now, |course| now.max(course.issued.0 + 1)), site.id());
    learn(simulation, &Courses::from([(index, Course { issued, legs })]));
}

/// Takes those of the courses that are newer than this zone's.
pub(crate) fn learn(simulation: &mut Simulation, courses: &Courses) {
    let (known, count) = (simulation.scene.scenery().courses(), simulation.site.map().platforms.len());
    let is_news = |(index, course): &(&u16, &Course)| {
        usize::from(**index) < count
            && course.legs.len() <= MAX_LEGS
            && known.get(index).is_none_or(|known| known.issued < course.issued)
    };
    if courses.iter().any(|course| is_news(&course)) {
        let mut all = Courses::clone(known);
        all.extend(courses.iter().filter(is_news).map(|(&index, course)| (index, course.clone())));
        simulation.scene.set_courses(Arc::new(all));
        simulation.outputs.push(Output::CoursesChanged);
    }
}
