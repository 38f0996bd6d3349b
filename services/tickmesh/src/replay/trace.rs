//! What one entity did, and what was done to it, tick by tick.

use std::fmt;
use std::ops::RangeInclusive;

use serde::Serialize;
use serde_json::{Value, json};
use tickmesh_core::replay::{Pass, Replay, Shot};
use tickmesh_wire::{EntityId, Tick};

use crate::table;

#[derive(Serialize)]
pub(super) struct Line {
    tick: Tick,
    what: &'static str,
    value: Value,
}

impl fmt::Display for Line {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}  {:<8}  {}", self.tick.0, self.what, table::json(&self.value))
    }
}

pub(super) struct Tracer {
    entity: EntityId,
    span: RangeInclusive<Tick>,
    lines: Vec<Line>,
    /// Of each thing that is printed only when it changes.
    last: [Value; 4],
}

/// A command need not be JSON, since a client wrote it.
fn parse(text: &[u8]) -> Value {
    serde_json::from_slice(text).unwrap_or_else(|_| String::from_utf8_lossy(text).into())
}

/// With no more digits than an `f32` has.
fn plainly(value: &impl Serialize) -> Value {
    parse(&serde_json::to_vec(value).unwrap_or_default())
}

impl Tracer {
    pub(super) fn new(entity: EntityId, span: RangeInclusive<Tick>) -> Self {
        Self { entity, span, lines: Vec::new(), last: Default::default() }
    }

    fn concerns(&self, shot: &Shot) -> bool {
        let mut others = shot.hit.iter().chain(shot.near.iter().map(|it| &it.entity));
        shot.shooter == Some(self.entity) || others.any(|&id| id == self.entity)
    }

    pub(super) fn note(&mut self, pass: &Pass, replay: &Replay) {
        if !self.span.contains(&pass.tick) {
            return;
        }
        let (id, mut found) = (self.entity, Vec::new());
        let shots: Vec<_> = pass.shots.iter().filter(|shot| self.concerns(shot)).collect();
        let mut changed = |index: usize, value: Value| {
            (std::mem::replace(&mut self.last[index], value.clone()) != value).then_some(value)
        };
        for (_, input) in pass.inputs.iter().filter(|(player, _)| *player == id) {
            let (buttons, [yaw, pitch, _]) = (input.buttons.0, input.angles.radians());
            let ability = input.ability.map(|index| replay.ability_name(index).map_or(json!(index), Value::from));
            let value = json!({ "buttons": buttons, "axes": input.axes, "yaw": plainly(&yaw), "pitch": plainly(&pitch),
                "crouch": input.crouch, "ability": ability });
            found.extend(changed(0, value).map(|value| ("input", value)));
        }
        found.extend(pass.commands.iter().filter(|it| it.0 == id).map(|it| ("command", parse(&it.1))));
        found.extend(shots.iter().map(|shot| ("shot", plainly(shot))));
        found.extend(pass.events.iter().filter(|it| it.0 == id).map(|it| ("event", parse(&it.1))));
        let report = replay.entity(id);
        found.extend(changed(1, plainly(&report.as_ref().map(|it| it.position))).map(|value| ("position", value)));
        if let Some(report) = report {
            found.extend(changed(2, parse(report.fields.as_bytes())).map(|value| ("fields", value)));
            let state = report.state.map_or(Value::Null, |state| parse(state.unwrap_or_else(|why| why).as_bytes()));
            found.extend(changed(3, state).map(|value| ("state", value)));
        }
        self.lines.extend(found.into_iter().map(|(what, value)| Line { tick: pass.tick, what, value }));
    }

    pub(super) fn finish(self) -> anyhow::Result<Vec<Line>> {
        anyhow::ensure!(!self.lines.is_empty(), "entity {} is not in those ticks of the recording", self.entity);
        Ok(self.lines)
    }
}
