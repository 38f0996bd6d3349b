//! What is written over the scene.

use std::time::Duration;

use macroquad::prelude::{BLACK, Color, Vec2, draw_line, draw_rectangle, get_fps, screen_height, screen_width, vec2};
use tickmesh_client::{Entity, Mode, Shape, Surroundings, Vec3};
use tickmesh_frontier::{GEMS, GOLD as PURSE, HEALTH, HOSTILE, NAME};

use crate::camera::Camera;
use crate::game::Game;
use crate::keys::HELP;
use crate::text::{self, ALARM, COLUMN, DIM, GOLD, INK, ROW, SAFE, SERVER};
use crate::{abilities, figures, scene, stage};

const MARGIN: f32 = 12.0;
/// Where the panels go that are below the status and below the player's name.
const KNOWN_TOP: f32 = MARGIN + 11.5 * ROW;
const ACTIVE_TOP: f32 = MARGIN + 4.25 * ROW;
const NAMES_WITHIN_M: f32 = 60.0;
/// How far frontier's shots go.
const RANGE_M: f32 = 60.0;
const HIT_MARK: Duration = Duration::from_millis(250);

pub fn draw(game: &Game, camera: Option<&Camera>) {
    let (client, screen) = (&game.net.client, vec2(screen_width(), screen_height()));
    if let (Some(camera), Some(surroundings)) = (camera, client.surroundings()) {
        let others = scene::others(game);
        others.iter().for_each(|entity| _ = draw_name(entity, camera, &surroundings));
        draw_server_label(game, camera, &surroundings);
        draw_crosshair(game, camera, &surroundings, &others);
        draw_status(game, &surroundings);
        draw_self(game, vec2(screen.x / 2.0, MARGIN));
        abilities::draw_known(client, vec2(MARGIN, KNOWN_TOP));
        abilities::draw_active(client, vec2(screen.x / 2.0, ACTIVE_TOP));
    }
    game.graph.draw(&client.stats(), vec2(screen.x - MARGIN, MARGIN));
    game.chat.show(game.now, MARGIN, screen.y - MARGIN);
    let help = if game.keys.hides_help { &[("F1", "keys")][..] } else { &HELP };
    table(screen - MARGIN, Vec2::ONE, &help.iter().map(|&(key, does)| (key, does.into(), INK)).collect::<Vec<_>>());
    if let Some(place) = game.queue_place() {
        return banner(&format!("The world is full: place {place} in the queue"), "F10 quits", screen);
    }
    match client.goodbye() {
        Some(goodbye) => banner(&format!("Disconnected: {goodbye}"), "Enter logs in again", screen),
        None if camera.is_none() => banner("Connecting", "F10 quits", screen),
        None => {}
    }
}

fn table(at: Vec2, anchor: Vec2, rows: &[(&str, String, Color)]) {
    let indent = rows.iter().map(|(name, ..)| text::width(name)).fold(0.0, f32::max) + COLUMN;
    let width = indent + rows.iter().map(|(_, value, _)| text::width(value)).fold(0.0, f32::max);
    let top = text::panel(at, anchor, vec2(width, rows.len() as f32 * ROW));
    for (index, (name, value, color)) in rows.iter().enumerate() {
        let at = top + Vec2::Y * ROW * index as f32;
        text::write(name, at, DIM);
        text::write(value, at + Vec2::X * indent, *color);
    }
}

fn banner(message: &str, hint: &str, screen: Vec2) {
    let rows = text::wrap(message, 64).take(8).map(|row| ("", row, GOLD)).chain([("", hint.into(), DIM)]);
    table(screen * vec2(0.5, 0.4), Vec2::splat(0.5), &rows.collect::<Vec<_>>());
}

fn health_bar(corner: Vec2, size: Vec2, health: i64) {
    let (share, color) = ((health as f32 / 100.0).clamp(0.0, 1.0), if health > 30 { SAFE } else { ALARM });
    draw_rectangle(corner.x - 1.0, corner.y - 1.0, size.x + 2.0, size.y + 2.0, BLACK.with_alpha(0.55));
    draw_rectangle(corner.x, corner.y, size.x * share, size.y, color);
}

fn draw_name(entity: &Entity, camera: &Camera, surroundings: &Surroundings) -> Option<()> {
    let (health, (centre, half)) = (entity.get(HEALTH)?, figures::bounds(entity, surroundings));
    let head = entity.pose.position + centre + Vec3::Y * (half.y + 0.2);
    let is_seen = head.distance(camera.position) < NAMES_WITHIN_M && surroundings.is_clear(camera.position, head);
    let at = camera.project(head).filter(|_| is_seen)?.round();
    health_bar(at - vec2(18.0, 4.0), vec2(36.0, 3.0), health);
    let color = if entity.get(HOSTILE) == Some(true) { ALARM } else { INK };
    text::label(&entity.get(NAME)?, at - Vec2::Y * 6.0, color);
    Some(())
}

fn draw_server_label(game: &Game, camera: &Camera, surroundings: &Surroundings) -> Option<()> {
    let (avatar, server) = (scene::avatar(game)?, game.net.client.confirmed()?.position_m().as_vec3());
    let (centre, half) = figures::bounds(&avatar, surroundings);
    let is_apart = server.distance(avatar.pose.position) > 2.0 * half.x && !game.keys.is_first_person;
    let at = camera.project(server + centre + camera.rotation * Vec3::NEG_X * half.x * 1.5).filter(|_| is_apart)?;
    text::label("server", at - Vec2::X * 4.0 * COLUMN, SERVER);
    Some(())
}

/// A shot leaves from the eyes and not from the camera, so the crosshair goes on what it would meet.
fn draw_crosshair(game: &Game, camera: &Camera, surroundings: &Surroundings, others: &[Entity]) -> Option<()> {
    let (eye, aim) = (scene::eye(game).filter(|_| game.net.client.mode() == Some(Mode::Walking))?, camera.forward());
    let met = others.iter().filter(|entity| entity.kind.shape != Shape::None).filter_map(|entity| {
        let (centre, half) = figures::bounds(entity, surroundings);
        let way = entity.pose.position + centre - eye;
        Some(way.dot(aim)).filter(|&along_m| along_m > 0.0 && (aim * along_m - way).abs().cmple(half).all())
    });
    let range_m = met.chain(surroundings.cast_ray(eye, aim, RANGE_M)).fold(RANGE_M, f32::min);
    let at = camera.project(eye + aim * range_m)?;
    let (spread, color) = match game.attacked.filter(|&(at, _)| game.now < at + HIT_MARK) {
        Some((_, has_met)) => (8.0, if has_met { ALARM } else { INK }),
        None => (4.0, INK),
    };
    for arm in [Vec2::X, Vec2::Y, Vec2::NEG_X, Vec2::NEG_Y] {
        let (from, to) = (at + arm * spread, at + arm * (spread + 6.0));
        draw_line(from.x, from.y, to.x, to.y, 4.0, BLACK.with_alpha(0.4));
        draw_line(from.x, from.y, to.x, to.y, 2.0, color);
    }
    Some(())
}

fn draw_status(game: &Game, surroundings: &Surroundings) -> Option<()> {
    let (client, map, trouble) = (&game.net.client, surroundings.map, game.keys.trouble);
    let (stats, predicted, shown) = (client.stats(), client.pose()?.position, game.pose()?.position);
    let zone = match map.zones.iter().position(|zone| Some(zone.id) == client.zone()) {
        Some(index) => ("zone", map.zones[index].name.clone(), stage::zone_color(index)),
        None => ("instance", map.name.clone(), INK),
    };
    let behind_m = predicted.distance(client.confirmed()?.position_m().as_vec3());
    let (prediction, color) = if game.keys.hides_prediction { ("off", ALARM) } else { ("on", SAFE) };
    let added = if trouble.lag_ms + trouble.loss_percent > 0 { GOLD } else { INK };
    let mut stance = format!("{:?}", game.stance()?).to_lowercase();
    if let Some(ride) = client.predicted()?.ride {
        stance += &format!(" on {}", map.platforms.get(usize::from(ride.platform))?.name());
    }
    let rows = [
        zone,
        ("at", format!("{:.1}, {:.1}, {:.1}", shown.x, shown.y, shown.z), INK),
        ("stance", stance, INK),
        ("server", format!("{behind_m:.2} m behind"), SERVER),
        ("prediction", prediction.into(), color),
        ("added", format!("{} ms, {}% loss", trouble.lag_ms, trouble.loss_percent), added),
        ("others", format!("{}, {} ms late", client.entities().count(), stats.draw_delay.as_millis()), INK),
        ("handoffs", stats.handoffs.to_string(), INK),
        ("snaps", stats.snaps.to_string(), INK),
        ("frames", format!("{} a second", get_fps()), INK),
    ];
    table(Vec2::splat(MARGIN), Vec2::ZERO, &rows);
    Some(())
}

fn draw_self(game: &Game, top: Vec2) -> Option<()> {
    let client = &game.net.client;
    let me = client.entity(client.me()?)?;
    let (state, color) = match client.mode()? {
        Mode::Seated(_) => ("F to fly", GOLD),
        Mode::Flying(..) => ("flying", SERVER),
        _ if me.get(HOSTILE)? => ("fighting", ALARM),
        _ => ("at peace", DIM),
    };
    let (name, width): (String, _) = (me.get(NAME)?.chars().take(16).collect(), 26.0 * COLUMN);
    let at = text::panel(top, vec2(0.5, 0.0), vec2(width, 2.0 * ROW + 14.0));
    text::write(&name, at, INK);
    text::write(state, at + Vec2::X * (width - text::width(state)), color);
    health_bar(at + Vec2::Y * (ROW + 3.0), vec2(width, 7.0), me.get(HEALTH)?);
    text::write(&format!("{} gold, {} gems", me.get(PURSE)?, me.get(GEMS)?), at + Vec2::Y * (ROW + 14.0), DIM);
    Some(())
}
