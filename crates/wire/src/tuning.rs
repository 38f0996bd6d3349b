//! The numbers that shape movement.

use serde::{Deserialize, Serialize};

use crate::motion::Stance;

/// How characters move. It comes from the world file, and the server sends it to each client that joins.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Tuning {
    /// Half a character's width.
    pub radius_m: f64,
    /// From the feet to the top of the head.
    pub height_m: f64,
    /// The highest step that is climbed without a jump.
    pub step_height_m: f64,
    /// The steepest ground that can be stood on.
    pub slope_limit_deg: f64,
    /// Top speed when walking.
    pub walk_speed_m_s: f64,
    /// Top speed when sprinting.
    pub sprint_speed_m_s: f64,
    /// How fast speed changes on the ground.
    pub ground_acceleration_m_s2: f64,
    /// How fast speed changes in the air.
    pub air_acceleration_m_s2: f64,
    /// Upward speed at the start of a jump.
    pub jump_speed_m_s: f64,
    /// Downward acceleration.
    pub gravity_m_s2: f64,
    /// Speed during a dodge.
    pub dodge_speed_m_s: f64,
    /// How long a dodge lasts.
    pub dodge_duration_s: f64,
    /// From the start of one dodge until the next may start.
    pub dodge_cooldown_s: f64,
    /// The height of one who crouches. At zero, nobody can.
    pub crouch_height_m: f64,
    /// Top speed when crouching.
    pub crouch_speed_m_s: f64,
    /// Top speed in water.
    pub swim_speed_m_s: f64,
    /// Speed on a ladder.
    pub climb_speed_m_s: f64,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            radius_m: 0.35,
            height_m: 1.8,
            step_height_m: 0.5,
            slope_limit_deg: 50.0,
            walk_speed_m_s: 5.0,
            sprint_speed_m_s: 8.0,
            ground_acceleration_m_s2: 80.0,
            air_acceleration_m_s2: 12.0,
            jump_speed_m_s: 7.0,
            gravity_m_s2: 20.0,
            dodge_speed_m_s: 14.0,
            dodge_duration_s: 0.25,
            dodge_cooldown_s: 1.0,
            crouch_height_m: 0.0,
            crouch_speed_m_s: 2.5,
            swim_speed_m_s: 3.0,
            climb_speed_m_s: 3.0,
        }
    }
}

impl Tuning {
    /// Each value with its key, and the least and most that it may be.
    #[doc(hidden)]
    pub fn ranges(&self) -> [(&'static str, f64, f64, f64); 17] {
        let lowest_crouch_m =
            if self.crouch_height_m == 0.0 { 0.0 } else { 2.0 * self.radius_m.max(self.step_height_m) };
        [
            ("radius_m", self.radius_m, 0.1, 4.0),
            ("height_m", self.height_m, 2.0 * self.radius_m, 20.0),
            ("step_height_m", self.step_height_m, 0.0, self.height_m / 2.0),
            ("slope_limit_deg", self.slope_limit_deg, 5.0, 65.0),
            ("walk_speed_m_s", self.walk_speed_m_s, 0.0, 100.0),
            ("sprint_speed_m_s", self.sprint_speed_m_s, 0.0, 100.0),
            ("ground_acceleration_m_s2", self.ground_acceleration_m_s2, 1.0, 10_000.0),
            ("air_acceleration_m_s2", self.air_acceleration_m_s2, 0.0, 10_000.0),
            ("jump_speed_m_s", self.jump_speed_m_s, 0.0, 100.0),
            ("gravity_m_s2", self.gravity_m_s2, 1.0, 200.0),
            ("dodge_speed_m_s", self.dodge_speed_m_s, 0.0, 100.0),
            ("dodge_duration_s", self.dodge_duration_s, 0.0, 5.0),
            ("dodge_cooldown_s", self.dodge_cooldown_s, 0.0, 300.0),
            ("crouch_height_m", self.crouch_height_m, lowest_crouch_m, self.height_m),
            ("crouch_speed_m_s", self.crouch_speed_m_s, 0.0, 100.0),
            ("swim_speed_m_s", self.swim_speed_m_s, 0.1, 100.0),
            ("climb_speed_m_s", self.climb_speed_m_s, 0.1, 100.0),
        ]
    }

    /// Finds a value out of range. The error is its key and a sentence.
    #[doc(hidden)]
    pub fn check(&self) -> Result<(), (&'static str, String)> {
        match self.ranges().into_iter().find(|&(_, value, low, high)| !(low..=high).contains(&value)) {
            Some((key, value, low, high)) => {
                Err((key, format!("{key} is {value}; give a number from {low} to {high}")))
            }
            None => Ok(()),
        }
    }

    /// From the feet to the eyes, where shots start.
    pub fn eye_height_m(&self) -> f32 {
        self.eye_height_m_in(Stance::Standing)
    }

    /// The same in any stance.
    pub fn eye_height_m_in(&self, stance: Stance) -> f32 {
        self.height_m_in(stance) as f32 * 0.9
    }

    /// From the feet to the top of the head, in a stance.
    pub fn height_m_in(&self, stance: Stance) -> f64 {
        if stance == Stance::Crouching && self.crouch_height_m > 0.0 { self.crouch_height_m } else { self.height_m }
    }
}
