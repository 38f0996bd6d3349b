//! The events that the application has yet to take.

use std::collections::VecDeque;

use crate::Event;

/// Past it the session ends, since no event may be lost.
const MAX_BYTES: usize = 32 << 20;
/// What an event counts as beside its contents.
pub(crate) const OVERHEAD_BYTES: usize = 256;

#[derive(Default)]
pub(crate) struct EventQueue {
    events: VecDeque<Event>,
    bytes: usize,
}

impl EventQueue {
    pub(crate) fn is_full(&self) -> bool {
        self.bytes > MAX_BYTES
    }

    pub(crate) fn push(&mut self, event: Event) {
        self.bytes += weight(&event);
        // What the game sent from its `join` can arrive before the first snapshot.
        let place = if event == Event::Joined { self.events.iter().position(waits_for_joined) } else { None };
        self.events.insert(place.unwrap_or(self.events.len()), event);
    }

    pub(crate) fn pop(&mut self, is_joining: bool) -> Option<Event> {
        let next = self.events.iter().position(|event| !(is_joining && waits_for_joined(event)))?;
        self.events.remove(next).inspect(|event| self.bytes -= weight(event))
    }
}

fn waits_for_joined(event: &Event) -> bool {
    matches!(event, Event::Game(_) | Event::Broadcast(_))
}

fn weight(event: &Event) -> usize {
    OVERHEAD_BYTES
        + match event {
            Event::Game(json) => json.len(),
            Event::Broadcast(text) => text.len(),
            _ => 0,
        }
}
