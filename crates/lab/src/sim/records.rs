//! What is noted of the servers as they run.

use tickmesh_core::hosting::excerpt::Excerpt;
use tickmesh_core::tally::Tally;
use tickmesh_core::zone::Zone;
use tickmesh_wire::ServerId;

use super::stopwatch::{Job, Stopwatch};
use super::timeline::{Setback, Timeline};
use super::witness::{Sighting, Witness};
use crate::bot::Bot;

const MAX_WARNINGS: usize = 100;
const MAX_RECORDINGS: usize = 10;

#[derive(Default)]
pub(super) struct Records {
    tally: Tally,
    warnings: Vec<String>,
    recordings: Vec<Vec<u8>>,
    timeline: Timeline,
    witness: Witness,
    pub(super) stopwatch: Stopwatch,
}

impl Records {
    pub(super) fn count(&mut self, tally: &Tally) {
        self.tally.merge(tally);
    }

    pub(super) fn warn(&mut self, text: String) {
        if self.warnings.len() < MAX_WARNINGS {
            self.warnings.push(text);
        }
    }

    pub(super) fn keep(&mut self, excerpt: &Excerpt) {
        if self.recordings.len() < MAX_RECORDINGS {
            self.recordings.extend(excerpt.to_file());
        }
    }

    pub(super) fn recordings(&self) -> &[Vec<u8>] {
        &self.recordings
    }

    /// Looks at a zone that has run its ticks, and has yet to finish its pass.
    pub(super) fn note_pass(&mut self, server: ServerId, zone: &Zone) {
        self.stopwatch.time(Job::Notes, || {
            self.witness.record(zone.tick(), zone);
            self.timeline.record(zone.tick(), server, zone);
        });
    }

    /// Looks at what a bot has just drawn.
    pub(super) fn note_frame(&mut self, index: usize, bot: &Bot) {
        self.witness.look(index, bot);
    }

    pub(super) fn tally(&self) -> &Tally {
        &self.tally
    }

    pub(super) fn warnings(&self) -> &[String] {
        &self.warnings
    }

    pub(super) fn sighting(&self) -> Sighting {
        self.witness.sighting()
    }

    pub(super) fn take_setbacks(&mut self) -> Vec<Setback> {
        self.timeline.take_setbacks()
    }
}
