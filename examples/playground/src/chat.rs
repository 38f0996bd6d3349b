//! The line being typed, and the lines that were heard.

use std::collections::VecDeque;
use std::time::Duration;

use macroquad::input::utils::{register_input_subscriber, repeat_all_miniquad_input};
use macroquad::miniquad::{EventHandler, KeyMods};
use macroquad::prelude::*;
use tickmesh_frontier::{Channel, Command, guild};

use crate::text::{self, COLUMN, INK, ROW};

const COLUMNS: usize = 56;
/// Older rows are dropped.
const MAX_ROWS: usize = 8;
const MAX_DRAFT_CHARS: usize = 200;
const SHOWN_FOR: Duration = Duration::from_secs(15);

/// What a finished line asks for. Without a prefix, it is said to those who are near.
pub fn command(line: &str) -> Command {
    match line.split_once(' ') {
        Some(("/w", text)) => Command::Chat { channel: Channel::World, text: text.into() },
        Some(("/g", text)) => Command::Chat { channel: Channel::Guild, text: text.into() },
        Some(("/p", text)) => Command::Chat { channel: Channel::Party, text: text.into() },
        Some(("/guild", name)) => Command::Guild { name: name.trim().into(), message: guild::Message::Join },
        _ => Command::Say { text: line.into() },
    }
}

#[derive(Default)]
pub struct Chat {
    subscriber: Option<usize>,
    draft: Option<String>,
    finished: Vec<String>,
    rows: VecDeque<(Duration, Color, String)>,
}

impl Chat {
    pub fn is_open(&self) -> bool {
        self.draft.is_some()
    }

    /// Reads this frame's typing, and returns the lines that were finished.
    pub fn read(&mut self) -> Vec<String> {
        // As events, since the order of letters, Backspace and Enter within a frame matters.
        let subscriber = *self.subscriber.get_or_insert_with(register_input_subscriber);
        repeat_all_miniquad_input(self, subscriber);
        // macroquad keeps a second copy of each letter until it is taken.
        while get_char_pressed().is_some() {}
        std::mem::take(&mut self.finished)
    }

    /// Drops the draft, and this frame's typing.
    pub fn close(&mut self) {
        self.read();
        self.draft = None;
    }

    pub fn push(&mut self, now: Duration, color: Color, line: &str) {
        self.rows.extend(text::wrap(line, COLUMNS).take(MAX_ROWS / 2).map(|row| (now, color, row)));
        self.rows.drain(..self.rows.len().saturating_sub(MAX_ROWS));
    }

    /// Draws upwards from a corner.
    pub fn show(&self, now: Duration, left: f32, bottom: f32) {
        let prompt = self.draft.as_ref().map(|draft| {
            let hidden = draft.chars().count().saturating_sub(COLUMNS - 3);
            format!("> {}_", draft.chars().skip(hidden).collect::<String>())
        });
        let heard = self.rows.iter().filter(|(at, ..)| self.is_open() || now < *at + SHOWN_FOR);
        let rows: Vec<_> =
            heard.map(|(_, color, row)| (*color, row)).chain(prompt.iter().map(|it| (INK, it))).collect();
        let Some(columns) = rows.iter().map(|(_, row)| row.chars().count()).max() else { return };
        let size = vec2(columns as f32 * COLUMN, rows.len() as f32 * ROW);
        let at = text::panel(vec2(left, bottom), vec2(0.0, 1.0), size);
        for (index, (color, row)) in rows.into_iter().enumerate() {
            text::write(row, at + Vec2::Y * ROW * index as f32, color);
        }
    }
}

impl EventHandler for Chat {
    fn update(&mut self) {}

    fn draw(&mut self) {}

    fn char_event(&mut self, character: char, _: KeyMods, _: bool) {
        if let Some(draft) = self.draft.as_mut().filter(|draft| draft.chars().count() < MAX_DRAFT_CHARS) {
            draft.extend(Some(character).filter(|_| text::is_drawable(character)));
        }
    }

    fn key_down_event(&mut self, key: KeyCode, _: KeyMods, is_repeat: bool) {
        match (key, &mut self.draft) {
            (KeyCode::Enter, _) if is_repeat => {}
            (KeyCode::Enter, None) => self.draft = Some(String::new()),
            (KeyCode::Enter, draft) => self.finished.extend(draft.take().filter(|line| !line.trim().is_empty())),
            (KeyCode::Backspace, Some(draft)) => _ = draft.pop(),
            (KeyCode::Escape, draft) => *draft = None,
            _ => {}
        }
    }
}
