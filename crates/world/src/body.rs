//! A character's shape against triangles.
//!
//! A ball at the feet rests on ground that is flat enough, which makes slopes and stairs smooth. Above step height a
//! cylinder is pushed sideways out of everything else. All of it is `f64` addition, multiplication, division and square
//! roots, which every platform rounds alike, and which stay exact enough 8 km from the origin.

use glam::{DVec2, DVec3, Vec3Swizzles};
use tickmesh_wire::Tuning;
use tickmesh_wire::motion::{STEPS_PER_M, to_grid};

use crate::scenery::Obstacle;
use crate::surroundings::level;
use crate::{Door, Surroundings, Triangle};

/// Pushed this much clear of a wall, so that rounding to the grid cannot put it back in.
const SKIN_M: f64 = 0.002;
/// Deeper than this in an obstacle, a character is caught in it. Rounding on a turning deck is far less.
const CAUGHT_M: f64 = 0.02;
/// Enough for a corner. A place that needs more is refused.
const MAX_PUSHES: usize = 8;
/// The least step height, in radii. With less, the ball could not roll half a radius over an edge, and the push that
/// takes it off a ledge would be too long to allow.
const MIN_STEP_RADII: f64 = 0.15;

struct Face {
    corners: [DVec3; 3],
    /// The upward unit normal, if it is flat enough to stand on.
    ground_normal: Option<DVec3>,
    /// How far above the feet it starts to push, at most. A gentle slope that is still too steep must stop the body
    /// before the ball has left the ground at its foot. Only an upright face may be passed over at more than a step.
    clearance_m: f64,
    low_m: f64,
    high_m: f64,
    /// Whether it pushes when it is too steep or too high to stand on.
    is_wall: bool,
}

pub(crate) struct Place {
    pub(crate) feet: DVec3,
    pub(crate) supported: bool,
}

#[derive(Default)]
struct Probe {
    /// The height at which the feet rest.
    ground_m: Option<f64>,
    /// From the nearest wall within the radius to the axis; zero if the axis passes through it.
    from_wall: Option<DVec2>,
    has_walls: bool,
    /// Whether it may have passed over a face that is a wall to one who starts here.
    is_lenient: bool,
}

/// A character's measures, and the faces that it may meet in one tick.
pub(crate) struct Body {
    faces: Vec<Face>,
    radius_m: f64,
    height_m: f64,
    step_m: f64,
    /// How far above the feet ground can be and still carry them: a step, or the steepest slope after one sub-step.
    reach_m: f64,
    /// The least upward part of the normal of ground.
    slope_cos: f64,
}

impl Body {
    pub(crate) fn new(tuning: &Tuning) -> Self {
        let (radius_m, height_m) = (tuning.radius_m, tuning.height_m);
        // The feet are rounded to the grid, and a step of exactly the tuned height must still be climbed.
        let step_m = tuning.step_height_m.max(radius_m * MIN_STEP_RADII) + SKIN_M;
        let (sin, cos) = libm::sincos(tuning.slope_limit_deg.to_radians());
        let reach_m = step_m.max(radius_m * (1.5 * sin + cos - 1.0) / cos + 0.01);
        Self { faces: Vec::with_capacity(8), radius_m, height_m, step_m, reach_m, slope_cos: cos }
    }

    /// For a move of so far along the ground, and so far up or down.
    pub(crate) fn gather(surroundings: &Surroundings, feet: DVec3, along_m: f64, upward_m: f64) -> Self {
        let mut body = Self::new(surroundings.tuning);
        for obstacle in body.add_level(surroundings, feet, along_m, upward_m) {
            body.add_obstacle(&obstacle, feet, along_m, upward_m, Self::is_caught);
        }
        body
    }

    /// For a short move in any direction, past all but the chosen obstacles.
    pub(crate) fn gather_some(
        surroundings: &Surroundings,
        feet: DVec3,
        distance_m: f64,
        is_chosen: impl Fn(&Obstacle) -> bool,
    ) -> Self {
        let mut body = Self::new(surroundings.tuning);
        for obstacle in body.add_level(surroundings, feet, distance_m, distance_m).iter().filter(|it| is_chosen(it)) {
            body.add_obstacle(obstacle, feet, distance_m, distance_m, Self::is_caught);
        }
        body
    }

    /// For being pushed by an obstacle that has just come against it.
    pub(crate) fn gather_unyielding(surroundings: &Surroundings, feet: DVec3) -> Self {
        let mut body = Self::new(surroundings.tuning);
        for obstacle in body.add_level(surroundings, feet, 0.0, 0.0) {
            body.add_obstacle(&obstacle, feet, 0.0, 0.0, |_, _| false);
        }
        body
    }

    /// The height at which feet rest on one obstacle alone.
    pub(crate) fn ground_on(surroundings: &Surroundings, obstacle: &Obstacle, feet: DVec3) -> Option<f64> {
        let mut body = Self::new(surroundings.tuning);
        body.add_obstacle(obstacle, feet, 0.0, 0.0, |_, _| false);
        body.probe(feet, feet).ground_m
    }

    /// The farthest that an obstacle may move at once, for its top to lift the feet and its side to push.
    pub(crate) fn stride_m(tuning: &Tuning) -> f64 {
        tuning.radius_m.min(tuning.step_height_m.max(tuning.radius_m * MIN_STEP_RADII)) / 2.0
    }

    /// Each sub-step goes at most one radius from where it began, pushes included, and climbs at most the reach.
    fn bounds(&self, feet: DVec3, along_m: f64, upward_m: f64) -> (DVec3, DVec3) {
        let steps = f64::from(self.steps_for(along_m)) + f64::from(self.steps_for(upward_m));
        let wide = self.radius_m * (1.0 + steps) + 0.01;
        let tall = self.reach_m * steps + upward_m;
        (feet - DVec3::new(wide, tall, wide), feet + DVec3::new(wide, tall + self.height_m, wide))
    }

    /// Adds the level and its doors, and returns the obstacles that are as near.
    fn add_level<'a>(
        &mut self,
        surroundings: &Surroundings<'a>,
        feet: DVec3,
        along_m: f64,
        upward_m: f64,
    ) -> Vec<Obstacle<'a>> {
        let Self { radius_m, height_m, reach_m, .. } = *self;
        let (min, max) = self.bounds(feet, along_m, upward_m);
        let bounds = (min.as_vec3(), max.as_vec3());
        let is_inside = |door: &Door| {
            let (min, max) = (door.min.as_dvec3(), door.max.as_dvec3());
            feet.xz().distance(feet.xz().clamp(min.xz(), max.xz())) < radius_m
                && min.y < feet.y + height_m
                && max.y > feet.y + reach_m
        };
        for triangle in surroundings.triangles(bounds, is_inside) {
            self.add_face(triangle.map(|corner| corner.as_dvec3()));
        }
        surroundings.obstacles(bounds)
    }

    /// An obstacle that has been put on the character, or has crushed it, still carries it but is no wall to it. If it
    /// were, [`Self::escape`] would lead into the level's walls as well.
    fn add_obstacle(
        &mut self,
        obstacle: &Obstacle,
        feet: DVec3,
        along_m: f64,
        upward_m: f64,
        is_caught: fn(&Self, DVec3) -> bool,
    ) {
        let others = std::mem::take(&mut self.faces);
        for corners in obstacle.triangles(self.bounds(feet, along_m, upward_m)) {
            self.add_face(corners);
        }
        if obstacle.contains(feet + DVec3::Y * (self.reach_m + self.height_m) / 2.0) || is_caught(self, feet) {
            self.faces.retain(|face| face.ground_normal.is_some());
            for face in &mut self.faces {
                face.is_wall = false;
            }
        }
        self.faces.splice(..0, others);
    }

    fn is_caught(&self, feet: DVec3) -> bool {
        self.depth_m(feet) > CAUGHT_M
    }

    /// Whether nothing would be in its way at a place. No door or obstacle lets it go, however deep in that it would be.
    pub(crate) fn has_room(surroundings: &Surroundings, feet: DVec3) -> bool {
        Self::intrusion_m(surroundings, feet) <= SKIN_M
    }

    /// How deep into it anything would reach at a place.
    pub(crate) fn intrusion_m(surroundings: &Surroundings, feet: DVec3) -> f64 {
        let mut body = Self::new(surroundings.tuning);
        let bounds = body.bounds(feet, 0.0, 0.0);
        let near = (bounds.0.as_vec3(), bounds.1.as_vec3());
        for triangle in surroundings.triangles(near, |_| false) {
            body.add_face(triangle.map(|corner| corner.as_dvec3()));
        }
        for obstacle in surroundings.obstacles(near) {
            obstacle.triangles(bounds).for_each(|corners| body.add_face(corners));
        }
        body.depth_m(feet)
    }

    pub(crate) fn set_faces(&mut self, triangles: &[Triangle]) {
        self.faces.clear();
        for triangle in triangles {
            self.add_face(triangle.map(|corner| corner.as_dvec3()));
        }
    }

    /// The height at which it rests at about a place, unless a wall is in its way there.
    pub(crate) fn rest_m(&self, feet: DVec3) -> Option<f64> {
        // A mesh asks this with the faces of a few square metres, on every floor of a tower.
        let probe_at = |feet: DVec3| {
            let is_near = |face: &&Face| {
                face.high_m >= feet.y - self.reach_m
                    && face.low_m <= feet.y + self.height_m + self.reach_m
                    && face.gap_m(feet.xz()) < self.radius_m + SKIN_M
            };
            self.probe_among(self.faces.iter().filter(is_near), feet, feet)
        };
        let probe = probe_at(feet);
        let rested = on_grid(feet.with_y(probe.ground_m.filter(|ground_m| *ground_m >= feet.y - self.reach_m)?));
        let from_wall = if (rested.y - feet.y).abs() <= SKIN_M { probe } else { probe_at(rested) }.from_wall;
        from_wall.is_none().then_some(rested.y)
    }

    /// How far it is in a wall.
    fn depth_m(&self, feet: DVec3) -> f64 {
        self.probe(feet, feet).from_wall.map_or(0.0, |way| self.radius_m - way.length())
    }

    #[inline]
    fn add_face(&mut self, corners @ [a, b, c]: [DVec3; 3]) {
        let normal = (b - a).cross(c - a);
        let length = normal.length();
        if length > 0.0 {
            let ground_normal = (normal.y.abs() >= self.slope_cos * length).then(|| normal / length.copysign(normal.y));
            let clearance_m = match ground_normal {
                Some(_) => self.step_m,
                None if normal.y.abs() < 0.01 * length => f64::INFINITY,
                None => self.step_m.min(1.5 * self.radius_m * normal.xz().length() / normal.y.abs()),
            };
            let (low_m, high_m) = (a.y.min(b.y).min(c.y), a.y.max(b.y).max(c.y));
            self.faces.push(Face { corners, ground_normal, clearance_m, low_m, high_m, is_wall: true });
        }
    }

    /// Sub-steps of half a radius cannot pass through anything.
    pub(crate) fn steps_for(&self, distance_m: f64) -> u32 {
        (distance_m * 2.0 / self.radius_m) as u32 + 1
    }

    /// Finds the free place nearest to `to`, a sub-step from `from`, and takes from `velocity` what went into walls.
    pub(crate) fn place(&self, from: DVec3, to: DVec3, keep_to_ground: bool, velocity: &mut DVec2) -> Option<Place> {
        let lowest_ground_m = to.y - if keep_to_ground { self.reach_m } else { 0.0 };
        let (mut feet, mut slowed) = (on_grid(to), *velocity);
        // A jump lifts the whole body. Stretched instead, it could not leave a gap that it has just slid into.
        let base = from.with_y(from.y.max(feet.y));
        for _ in 0..MAX_PUSHES {
            let probe = self.probe(feet, base);
            let ground_m = probe.ground_m.filter(|&ground_m| ground_m >= lowest_ground_m);
            let rested = on_grid(feet.with_y(ground_m.unwrap_or(to.y)));
            // The next move must find this place free as well, or it would count as inside a wall.
            let recheck = || (probe.is_lenient && rested == feet).then(|| self.probe(feet, feet).from_wall)?;
            if let Some(from_wall) = probe.from_wall.or_else(recheck) {
                let Some(outward) = from_wall.try_normalize() else { break };
                feet = on_grid(feet + level(outward * (self.radius_m + SKIN_M) - from_wall));
                slowed -= outward * slowed.dot(outward).min(0.0);
                // From a free place, less than a radius cannot be the other side of a wall.
                if feet.xz().distance(from.xz()) >= self.radius_m {
                    break;
                }
                continue;
            }
            if rested == feet || !(probe.has_walls || self.reach_m < self.radius_m) {
                *velocity = slowed;
                return Some(Place { feet: rested, supported: ground_m.is_some() });
            }
            feet = rested;
        }
        self.escape(from, to).map(|feet| Place { feet: on_grid(feet), supported: true })
    }

    /// Lets one who was put inside a wall walk out of it. No move leads inside, so this opens no way through.
    fn escape(&self, from: DVec3, to: DVec3) -> Option<DVec3> {
        let embedded = self.depth_m(from);
        (from.xz() != to.xz() && embedded > 0.0 && self.depth_m(to) <= embedded + 1e-9).then_some(to)
    }

    /// Steps are measured from the height of `from`, the place before this sub-step, so that they do not add up.
    fn probe(&self, feet: DVec3, from: DVec3) -> Probe {
        self.probe_among(self.faces.iter(), feet, from)
    }

    fn probe_among<'a>(&self, faces: impl Iterator<Item = &'a Face> + Clone, feet: DVec3, from: DVec3) -> Probe {
        let mut probe = Probe::default();
        let (base_m, reach_m, top_m) = (feet.y.min(from.y), from.y + self.reach_m, feet.y + self.height_m);
        let mut bottom_m = base_m + self.step_m;
        for face in faces.clone() {
            match face.ground_normal.map(|normal| (normal, face.rest(normal, feet.xz(), self.radius_m))) {
                Some((_, None)) => {}
                Some((normal, Some((rest_m, contact_m)))) if contact_m <= reach_m => {
                    probe.ground_m = Some(probe.ground_m.map_or(rest_m, |ground_m| ground_m.max(rest_m)));
                    // What is under the ramp that one is on, such as the side of the platform at its top, is no wall.
                    if face.high_m > bottom_m && face.plane_m(normal, from.xz()) <= from.y + SKIN_M {
                        let rim_m = face.plane_m(normal, feet.xz()) + self.radius_m * normal.xz().length() / normal.y;
                        bottom_m = bottom_m.max((rim_m.min(face.high_m) + SKIN_M).min(reach_m));
                    }
                }
                _ => probe.has_walls = true,
            }
        }
        // The ball touches ground up to a radius above the feet, which from lower down may be out of reach.
        probe.is_lenient = self.reach_m < self.radius_m || probe.has_walls && bottom_m > base_m + self.step_m;
        let mut nearest = self.radius_m * self.radius_m;
        for face in faces.filter(|face| probe.has_walls && face.is_wall && face.low_m < top_m) {
            let bottom_m = bottom_m.min(base_m + face.clearance_m);
            let is_out_of_reach = |normal| face.rest(normal, feet.xz(), self.radius_m).is_some_and(|at| at.1 > reach_m);
            if face.high_m > bottom_m && face.ground_normal.is_none_or(is_out_of_reach) {
                let from_wall = face.way_from(feet.xz(), bottom_m, top_m);
                // The deepest first: then a seam between two triangles of one wall never pushes along the wall.
                if from_wall.length_squared() < nearest {
                    (nearest, probe.from_wall) = (from_wall.length_squared(), Some(from_wall));
                }
            }
        }
        probe
    }
}

impl Face {
    /// The height of this face's plane over a point.
    fn plane_m(&self, normal: DVec3, point: DVec2) -> f64 {
        self.corners[0].y - normal.xz().dot(point - self.corners[0].xz()) / normal.y
    }

    /// How far a point is from this face's bounds along an axis, seen from above.
    #[inline]
    fn gap_m(&self, point: DVec2) -> f64 {
        let [a, b, c] = self.corners.map(|corner| corner.xz());
        (a.min(b).min(c) - point).max(point - a.max(b).max(c)).max_element()
    }

    /// Drops a ball onto this face: the height of the ball's lowest point, and of the point that it touches.
    fn rest(&self, normal: DVec3, axis: DVec2, radius_m: f64) -> Option<(f64, f64)> {
        if self.gap_m(axis) >= radius_m {
            return None;
        }
        let [a, b, c] = self.corners;
        let edges = [(a, b), (b, c), (c, a)];
        let contact = axis - normal.xz() * radius_m;
        let sides = edges.map(|(from, to)| (to.xz() - from.xz()).perp_dot(contact - from.xz()));
        if sides.iter().all(|&side| side >= 0.0) || sides.iter().all(|&side| side <= 0.0) {
            let contact_m = self.plane_m(normal, contact);
            return Some((contact_m + radius_m * (normal.y - 1.0), contact_m));
        }
        let on_edges = edges.into_iter().filter_map(|(from, to)| rest_on_edge(from, to, axis, radius_m));
        on_edges.max_by(|a, b| a.0.total_cmp(&b.0))
    }

    /// The way to `axis` from the nearest part of this face between two heights, seen from above.
    fn way_from(&self, axis: DVec2, bottom_m: f64, top_m: f64) -> DVec2 {
        let (mut outline, mut count) = ([DVec2::ZERO; 9], 0);
        for index in 0..3 {
            let (from, to) = (self.corners[index], self.corners[(index + 1) % 3]);
            let mut add = |point: DVec2| (outline[count], count) = (point - axis, count + 1);
            if (bottom_m..=top_m).contains(&from.y) {
                add(from.xz());
            }
            for height_m in if from.y < to.y { [bottom_m, top_m] } else { [top_m, bottom_m] } {
                if (from.y - height_m) * (to.y - height_m) < 0.0 {
                    add(from.xz() + (to.xz() - from.xz()) * ((height_m - from.y) / (to.y - from.y)));
                }
            }
        }
        let (mut nearest, mut turns) = (DVec2::MAX, [false; 2]);
        for index in 0..count {
            let (from, edge) = (outline[index], outline[(index + 1) % count] - outline[index]);
            let share =
                if edge == DVec2::ZERO { 0.0 } else { (-from.dot(edge) / edge.length_squared()).clamp(0.0, 1.0) };
            let point = from + edge * share;
            if index == 0 || point.length_squared() < nearest.length_squared() {
                nearest = point;
            }
            let turn = from.perp_dot(edge);
            turns = [turns[0] || turn > 1e-9, turns[1] || turn < -1e-9];
        }
        // An outline that turns only one way about the axis surrounds it.
        if turns[0] != turns[1] { DVec2::ZERO } else { -nearest }
    }
}

pub(crate) fn on_grid(place: DVec3) -> DVec3 {
    to_grid(place).as_dvec3() / STEPS_PER_M
}

/// Drops a ball onto a segment, in the upright plane through that segment.
fn rest_on_edge(from: DVec3, to: DVec3, axis: DVec2, radius_m: f64) -> Option<(f64, f64)> {
    let (edge, offset) = (to.xz() - from.xz(), axis - from.xz());
    let (aside, length_squared) = (edge.perp_dot(offset), edge.length_squared());
    if aside * aside >= radius_m * radius_m * length_squared {
        return None;
    }
    let (length, circle_squared) = (length_squared.sqrt(), radius_m * radius_m - aside * aside / length_squared);
    let (along, slope) = (edge.dot(offset) / length, (to.y - from.y) / length);
    let contact = (along + slope * (circle_squared / (1.0 + slope * slope)).sqrt()).clamp(0.0, length);
    let (contact_m, above_squared) = (from.y + slope * contact, circle_squared - (contact - along) * (contact - along));
    (above_squared > 0.0).then(|| (contact_m + above_squared.sqrt() - radius_m, contact_m))
}
