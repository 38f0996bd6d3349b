//! The player's resources, abilities, cast and modifiers. All come from its prediction, so none waits for the server.

use std::time::Duration;

use macroquad::prelude::{Color, Vec2, draw_rectangle, vec2};
use tickmesh_client::{AbilityState, Client, ResourceState};
use tickmesh_frontier::MANA;

use crate::keys;
use crate::text::{self, ALARM, COLUMN, DIM, GOLD, INK, ROW, SAFE, SERVER};

const WIDTH: f32 = 29.0 * COLUMN;
/// Room for the longest name of a key.
const INDENT: f32 = 6.0 * COLUMN;

/// A line of text over a bar.
struct Row<'a> {
    key: &'a str,
    name: &'a str,
    value: String,
    color: Color,
    /// How much of the bar is filled, from 0 to 1.
    share: f32,
}

/// The resources and the abilities that the player knows, down and right from a corner.
pub fn draw_known(client: &Client, corner: Vec2) {
    let rows: Vec<_> = client.resources().map(resource).chain(client.abilities().map(ability)).collect();
    draw_rows(&rows, corner, Vec2::ZERO, INDENT);
}

/// The cast and the modifiers, down from the middle of their upper edge.
pub fn draw_active(client: &Client, top: Vec2) {
    let modifiers = client.modifiers().map(|modifier| Row {
        key: "",
        name: &modifier.spec.name,
        value: seconds(modifier.left),
        color: if modifier.spec.mounts { SAFE } else { ALARM },
        share: 0.0,
    });
    let rows: Vec<_> = modifiers.chain(client.abilities().filter_map(cast)).collect();
    draw_rows(&rows, top, vec2(0.5, 0.0), 0.0);
}

fn resource(ResourceState { spec, amount, .. }: ResourceState) -> Row {
    let color = if spec.name == MANA.0 { SERVER } else { SAFE };
    Row { key: "", name: &spec.name, value: format!("{}", amount.floor()), color, share: amount / spec.max }
}

fn ability(AbilityState { spec, is_ready, charges, cooldown_left, .. }: AbilityState) -> Row {
    let mut value = seconds(cooldown_left);
    if spec.charges > 1 {
        value += &format!(" {charges}/{}", spec.charges);
    }
    let color = if is_ready { INK } else { DIM.with_alpha(0.7) };
    Row { key: keys::label(&spec.name), name: &spec.name, value, color, share: share(cooldown_left, spec.cooldown) }
}

fn cast(AbilityState { spec, cast_left, .. }: AbilityState) -> Option<Row> {
    let left = cast_left?;
    Some(Row { key: "", name: &spec.name, value: seconds(left), color: GOLD, share: 1.0 - share(left, spec.cast_time) })
}

fn share(part: Duration, whole: Duration) -> f32 {
    if whole.is_zero() { 0.0 } else { part.div_duration_f32(whole).min(1.0) }
}

/// Nothing, for what is over or has no end.
fn seconds(left: Duration) -> String {
    if left.is_zero() || left == Duration::MAX { String::new() } else { format!("{:.1} s", left.as_secs_f32()) }
}

fn draw_rows(rows: &[Row], at: Vec2, anchor: Vec2, indent: f32) {
    if rows.is_empty() {
        return;
    }
    let top = text::panel(at, anchor, vec2(WIDTH, rows.len() as f32 * ROW));
    for (index, row) in rows.iter().enumerate() {
        let at = top + Vec2::Y * ROW * index as f32;
        draw_rectangle(
            at.x + indent,
            at.y + 1.0,
            (WIDTH - indent) * row.share,
            ROW - 1.0,
            row.color.with_alpha(0.25 * row.color.a),
        );
        text::write(row.key, at, GOLD);
        text::write(row.name, at + Vec2::X * indent, row.color);
        text::write(&row.value, at + Vec2::X * (WIDTH - text::width(&row.value)), row.color);
    }
}
