//! Packs players' moves, which are most of a recording. Each is written as its difference from the same player's last.

use bytes::Bytes;
use glam::IVec3;
use rustc_hash::FxHashMap;
use tickmesh_wire::bits::{BitReader, BitWriter};
use tickmesh_wire::input::{Buttons, Input, VIEW_STEPS};
use tickmesh_wire::motion::Angles;
use tickmesh_wire::snapshot::SnapCause;
use tickmesh_wire::{DropReason, EntityId, InputNumber, Short, Tick};

use crate::frame::{Move, Sight, Step};

/// What changes most comes first, and what rises with the tick is relative to that.
type Words = [i64; 20];

fn view_at(tick: Tick) -> u16 {
    (tick.0 as u16).wrapping_mul(VIEW_STEPS as u16)
}

fn to_words(one: &Move, first: Tick) -> Words {
    let (sort, number, input) = match one.step {
        Step::Input(number, input) => (i64::from(input.flight.is_some()), number.0.wrapping_sub(one.tick.0), input),
        Step::Idle => (2, 0, Input::default()),
        Step::Lost(cause) => (3 + cause as i64, 0, Input::default()),
    };
    let (Angles([yaw, pitch, roll]), flight) = (input.angles, input.flight.unwrap_or_default());
    [
        (input.view.0.wrapping_sub(view_at(one.tick)) as i16).into(),
        (one.sight.lag_ticks * Sight::LAG_STEPS) as i64,
        yaw.into(),
        pitch.into(),
        input.axes[0].into(),
        input.axes[1].into(),
        input.buttons.0.into(),
        one.sight.sent_tick - one.tick,
        number as i64,
        one.tick - first,
        one.sight.banked_ticks.into(),
        sort,
        one.snap.into(),
        input.crouch.into(),
        input.ability.map_or(-1, i64::from),
        input.world.map_or(-1, i64::from),
        roll.into(),
        flight.x.into(),
        flight.y.into(),
        flight.z.into(),
    ]
}

fn from_words(player: EntityId, words: Words, first: Tick) -> Option<Move> {
    let [view, lag, yaw, pitch, right, forward, buttons, sent, number, late, banked, sort, snap, rest @ ..] = words;
    let [crouch, ability, world, roll, x, y, z] = rest;
    let tick = Tick(first.0.wrapping_add_signed(late));
    let angles = Angles([yaw, pitch, roll].map(|angle| angle as i16));
    let mut input = Input::new(Buttons(buttons as u16), [right as i8, forward as i8], angles);
    input.view = Short(view_at(tick).wrapping_add(view as u16));
    input.flight = (sort == 1).then(|| IVec3::new(x as i32, y as i32, z as i32));
    input.crouch = crouch != 0;
    input.ability = ability.try_into().ok();
    input.world = world.try_into().ok();
    let step = match sort {
        0 | 1 => Step::Input(InputNumber(tick.0.wrapping_add_signed(number)), input),
        2 => Step::Idle,
        _ => Step::Lost(SnapCause::from_repr(sort.wrapping_sub(3).try_into().ok()?)?),
    };
    let (sent_tick, lag_ticks) = (Tick(tick.0.wrapping_add_signed(sent)), lag as f32 / Sight::LAG_STEPS);
    Some(Move {
        player,
        tick,
        snap: snap as u8,
        step,
        sight: Sight { sent_tick, lag_ticks, banked_ticks: banked as u16 },
    })
}

/// Each player's last move since the keyframe.
#[derive(Default)]
pub(crate) struct Moves {
    last: FxHashMap<EntityId, Words>,
    writer: BitWriter,
}

impl Moves {
    pub(super) fn pack(&mut self, moves: &[Move], first: Tick) -> Bytes {
        let (writer, mut before) = (&mut self.writer, EntityId(0));
        writer.clear();
        writer.unsigned(moves.len() as u64);
        for one in moves {
            writer.signed(one.player.0.wrapping_sub(std::mem::replace(&mut before, one.player).0) as i64);
            let words = to_words(one, first);
            let last = std::mem::replace(self.last.entry(one.player).or_default(), words);
            let count = (0..words.len()).rposition(|index| words[index] != last[index]).map_or(0, |index| index + 1);
            writer.unsigned(count as u64);
            for (word, last) in words.iter().zip(last).take(count) {
                writer.signed(word.wrapping_sub(last));
            }
        }
        Bytes::copy_from_slice(writer.finish())
    }

    pub(super) fn unpack(&mut self, bytes: &[u8], first: Tick) -> Result<Vec<Move>, DropReason> {
        let (mut reader, mut player, mut moves) = (BitReader::new(bytes), EntityId(0), Vec::new());
        for _ in 0..reader.count(4 * bytes.len())? {
            player.0 = player.0.wrapping_add_signed(reader.signed()?);
            let words = self.last.entry(player).or_default();
            let count = reader.count(words.len())?;
            for word in &mut words[..count] {
                *word = word.wrapping_add(reader.signed()?);
            }
            moves.push(from_words(player, *words, first).ok_or(DropReason::Malformed)?);
        }
        Ok(moves)
    }
}
