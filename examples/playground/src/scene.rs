//! Draws the world as the SDK has it in this frame.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::f32::consts::FRAC_PI_2;
use std::sync::{Arc, Weak};

use macroquad::prelude::{
    BLACK, Color, Material, clear_background, draw_mesh, gl_use_default_material, gl_use_material, screen_width,
    set_camera, set_default_camera,
};
use tickmesh_client::{Angles, Entity, Quat, Shape, Surroundings, Vec3};
use tickmesh_frontier::{PLAYER, SHIP, SKIFF};

use crate::camera::Camera;
use crate::game::Game;
use crate::paint::{self, Brush, SIGHT_M, to_gl, vertex};
use crate::stage::Stage;
use crate::text::{GOLD, SERVER};
use crate::{figures, props};

/// The camera's place from the eyes: right, up and back.
const WALKING_BOOM: Vec3 = Vec3::new(1.2, 0.9, 7.0);
const FLYING_BOOM: Vec3 = Vec3::new(0.0, 3.0, 15.0);
/// Less than a ship's half height, so that nobody who stands by one is taken for its pilot.
const SEAT_M: f32 = 0.45;
const TRACER_S: f32 = 0.6;
const HAZE: Color = Color::from_hex(0xcfe3ee);
const ZENITH: Color = Color::from_hex(0x4f93d8);
const GLOOM: Color = Color::from_hex(0x14121f);

pub struct Scene {
    material: Material,
    /// By the map's name, each made when it is first seen.
    stages: HashMap<String, Stage>,
    /// The one that they are of.
    world: Weak<tickmesh_client::World>,
}

/// The player's character, or the ship that it is in, at the pose that it is shown with.
pub fn avatar(game: &Game) -> Option<Entity<'_>> {
    let client = &game.net.client;
    let mut avatar = client.entity(client.mode()?.ship().or(client.me())?)?;
    avatar.pose = game.pose()?;
    avatar.stance = game.stance()?;
    Some(avatar)
}

/// All else that is in view.
pub fn others(game: &Game) -> Vec<Entity<'_>> {
    let own_ship = game.net.client.mode().and_then(|mode| mode.ship());
    game.net.client.entities().filter(|entity| Some(entity.id) != own_ship).collect()
}

/// Where the player's shots start, or the top of its ship.
pub fn eye(game: &Game) -> Option<Vec3> {
    let client = &game.net.client;
    let on_foot_m = client.surroundings()?.tuning.eye_height_m_in(game.stance()?);
    let height_m = if client.mode()?.ship().is_some() { 0.5 } else { on_foot_m };
    Some(game.pose()?.position + Vec3::Y * height_m)
}

impl Scene {
    pub fn new() -> Self {
        Self { material: paint::material(), stages: HashMap::new(), world: Weak::new() }
    }

    /// Returns the camera, once the player is in the world.
    pub fn draw(&mut self, game: &Game) -> Option<Camera> {
        let client = &game.net.client;
        let (Some(surroundings), Some(eye)) = (client.surroundings(), eye(game)) else {
            clear_background(GLOOM);
            return None;
        };
        let (map, world, time_s) = (surroundings.map, client.world()?, game.now.as_secs_f32());
        if !std::mem::replace(&mut self.world, Arc::downgrade(world)).ptr_eq(&self.world) {
            self.stages.clear();
        }
        let boom = match client.mode()?.ship() {
            _ if game.keys.is_first_person => Vec3::ZERO,
            Some(_) => FLYING_BOOM,
            None => WALKING_BOOM,
        };
        let camera = Camera::behind(eye, game.keys.look(), boom, &surroundings);
        let (fog, sight_m) = if map.instanced { (GLOOM, SIGHT_M / 4.0) } else { (HAZE, SIGHT_M) };
        clear_background(fog);
        if !map.instanced {
            draw_sky(&camera);
        }
        set_camera(&camera.to_gl());
        gl_use_material(&self.material);
        self.material.set_uniform("Eye", to_gl(camera.position));
        self.material.set_uniform("Fog", fog.with_alpha(sight_m).to_vec());

        let stage = self.stages.entry(map.name.clone()).or_insert_with(|| Stage::new(map));
        stage.level.draw(&camera);
        stage.stripes.draw(&camera);
        draw_fixtures(&surroundings, time_s);
        props::draw_platforms(client);
        props::draw_ladders(map, &camera);
        // With the camera inside the player, its figure would fill the screen.
        let avatar = avatar(game).filter(|_| camera.position.distance(eye) > 0.8);
        let (mut solids, mut entities): (Vec<_>, Vec<_>) =
            others(game).into_iter().partition(|entity| entity.kind.solid.is_some());
        entities.extend(avatar);
        // A pilot is sent at its ship's position, where it would stand through the hull.
        let ships = entities.iter().filter(|entity| [SHIP.0, SKIFF.0].contains(&entity.kind_name()));
        let seats: Vec<_> = ships.map(|ship| ship.pose.position).collect();
        let is_pilot = |entity: &Entity| {
            entity.kind_name() == PLAYER.0 && seats.iter().any(|seat| seat.distance(entity.pose.position) < SEAT_M)
        };
        entities.retain(|entity| camera.may_see(entity.pose.position, 4.0) && !is_pilot(entity));
        // A player is told only its own modifiers.
        let rider = client.me().filter(|_| client.modifiers().any(|modifier| modifier.spec.mounts));
        for entity in &entities {
            figures::draw(entity, &surroundings, time_s, Some(entity.id) == rider);
            draw_shadow(entity, &surroundings);
        }
        if let (Some(mut avatar), Some(server)) = (avatar, client.confirmed()) {
            avatar.stance = server.stance;
            let (shape, [yaw, ..]) = (avatar.kind.shape, server.angles.radians());
            let angles = if shape == Shape::Character { Angles::from_radians(yaw, 0.0, 0.0) } else { server.angles };
            let (centre, half) = figures::bounds(&avatar, &surroundings);
            Brush(server.position_m().as_vec3(), angles.to_quat()).cage(centre, half, 0.012, SERVER);
        }
        // What is seen through goes last.
        draw_tracers(game);
        props::draw_projectiles(client, time_s);
        solids.sort_by_key(|solid| Reverse(solid.pose.position.distance_squared(camera.position) as u32));
        for solid in &solids {
            props::draw_solid(solid, world);
        }
        props::draw_water(map);
        stage.curtains.draw(&camera);
        gl_use_default_material();
        set_default_camera();
        props::draw_tint(map, &camera);
        Some(camera)
    }
}

fn draw_sky(camera: &Camera) {
    let level = camera.forward().with_y(0.0).normalize_or_zero();
    let height = |slope: f32| camera.project(camera.position + (level + Vec3::Y * slope) * SIGHT_M).map(|at| at.y);
    let (Some(low), Some(high)) = (height(0.05), height(0.6)) else { return };
    for [(top, above), (bottom, below)] in [[(high.min(0.0), ZENITH), (high, ZENITH)], [(high, ZENITH), (low, HAZE)]] {
        let row = |y, color| [0.0, screen_width()].map(|x| vertex(Vec3::new(x, y, 0.0), color));
        let ([a, b], [c, d]) = (row(top, above), row(bottom, below));
        draw_mesh(&paint::mesh(vec![a, b, c, c, b, d]));
    }
}

/// Doors and portals.
fn draw_fixtures(surroundings: &Surroundings, time_s: f32) {
    for door in &surroundings.map.doors {
        let (brush, half) = (Brush::at(door.centre()), (door.max - door.min) / 2.0);
        brush.cage(Vec3::ZERO, half, 0.04, Color::from_hex(0x4a2f1b));
        if !surroundings.is_door_open(&door.name) {
            brush.block(Vec3::ZERO, half, Color::from_hex(0x9a6236));
        }
    }
    for portal in surroundings.map.markers.iter().filter(|marker| marker.name == "portal") {
        let turn = Quat::from_rotation_y(time_s) * Quat::from_rotation_x(FRAC_PI_2);
        let brush = Brush(portal.position + Vec3::Y * 1.3, turn);
        brush.ring(0.95, 1.1, Color::from_hex(0xc77dff));
        brush.joint([0.0; 3], Quat::from_rotation_z(time_s * 2.0)).ring(0.7, 0.78, Color::from_hex(0xe9ccff));
    }
}

/// A dark spot on the ground, which shows how high a thing is.
fn draw_shadow(entity: &Entity, surroundings: &Surroundings) {
    let (centre, half) = figures::bounds(entity, surroundings);
    let ground = |offset: Vec3| {
        let from = entity.pose.position + centre + offset;
        Some(from - Vec3::Y * surroundings.cast_ray(from, Vec3::NEG_Y, SIGHT_M)?)
    };
    if let [Some(a), Some(b), Some(c)] = [Vec3::ZERO, Vec3::Z * 0.1, Vec3::X * 0.1].map(ground) {
        let slope = Quat::from_rotation_arc(Vec3::Y, paint::normal([a, b, c]));
        Brush(a + Vec3::Y * 0.04, slope).ring(0.0, half.x * 1.35, BLACK.with_alpha(0.25));
    }
}

fn draw_tracers(game: &Game) {
    for tracer in &game.tracers {
        let left = 1.0 - (game.now - tracer.at).as_secs_f32() / TRACER_S;
        if left > 0.0 {
            // From below the eyes, or the shooter would see only a dot.
            Brush::at(Vec3::ZERO).beam(tracer.from - Vec3::Y * 0.25, tracer.to, 0.02, GOLD.with_alpha(left));
            Brush::at(tracer.to).block(Vec3::ZERO, [0.15 * left; 3], GOLD);
        }
    }
}
