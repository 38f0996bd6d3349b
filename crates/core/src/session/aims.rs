//! Keeps what a client in a crowd had in its sights, until the inputs that it goes with are due.

use std::collections::VecDeque;

use tickmesh_wire::Short;
use tickmesh_wire::crowd::Aim;
use tickmesh_wire::input::InputHistory;

/// Two seconds of a held trigger at the usual rate. Past it, the oldest is dropped.
const CAPACITY: usize = 64;

/// Each with the number of its input. They do not move with their session, since a client repeats the newest.
#[derive(Default)]
pub(super) struct Aims(VecDeque<(Short, Aim)>);

impl Aims {
    pub(super) fn handle_inputs(&mut self, history: &InputHistory) {
        for &(place, aim) in history.aims.iter().rev() {
            let number = Short(history.newest.0.wrapping_sub(place.into()));
            if self.0.iter().all(|(other, _)| *other != number) {
                self.0.drain(..(self.0.len() + 1).saturating_sub(CAPACITY));
                self.0.push_back((number, aim));
            }
        }
    }

    /// Takes the aim of an input, and forgets those of earlier ones.
    pub(super) fn take(&mut self, number: Short) -> Option<Aim> {
        let found = self.0.iter().find(|(other, _)| *other == number).map(|(_, aim)| *aim);
        self.0.retain(|(other, _)| other.0.wrapping_sub(number.0) as i16 > 0);
        found
    }
}
