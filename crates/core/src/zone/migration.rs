//! Moves a whole running zone to another server, between two ticks.

use std::time::Duration;

use tickmesh_wire::{Plausible, ServerId};

use super::login::Logins;
use super::parts::Parts;
use crate::format;
use crate::format::mesh::ZoneMessage;
use crate::format::zone::{Stage, ZoneImage};
use crate::hosting::Event;
use crate::simulation::Change;
use crate::simulation::image::SimulationImage;

/// A zone waits for its next tick, so one from a clock further ahead than this is better restarted.
const MAX_AHEAD: Duration = Duration::from_secs(10);

/// Packs a zone that holds all its sessions, and stops it.
pub(super) fn send(server: ServerId, parts: &mut Parts, logins: &mut Logins) {
    let simulation = parts.simulation.take_image();
    let players = simulation.players.into_iter();
    let players =
        players.map(|(id, _, avatar)| (id, parts.roster.pack(parts.now, id, avatar, &mut parts.outbox))).collect();
    let (peers, posts) = parts.border.take_image(simulation.posts);
    let site = parts.simulation.site();
    let image = ZoneImage {
        stage: parts.lifecycle.stage(),
        tick: simulation.tick,
        last_entity: simulation.last_entity,
        last_request: parts.outbox.last_request().max(simulation.last_call),
        entities: simulation.entities,
        players,
        open_doors: simulation.open_doors,
        peers,
        posts,
        logins: std::mem::take(logins).into(),
        saver: parts.checkpoints.take_image(parts.lifecycle.occupied_at()),
        transfers: parts.transfers.take_image(),
        calls: simulation.calls,
        last_pending: parts.commits.take_image(),
        readings: parts.readings.take_image(),
        instance_key: simulation.instance_key,
        courses: simulation.courses,
        news: simulation.news,
        world: site.number(),
        map: Some(site.map_index()).filter(|_| !parts.directory.newest_world().is_unpublished()),
        is_resettling: simulation.is_resettling,
    };
    parts.stop(Event::Migrating(server, format::encode(&image)));

    let mut packets = Vec::new();
    for (id, packet) in parts.roster.take_stray_packets() {
        packet.to_up_packet(id).write(&mut packets);
    }
    if !packets.is_empty() {
        parts.outbox.push(Event::ToZone(parts.outbox.zone(), ZoneMessage::Packets(packets.into(), 0)));
    }
}

/// Fills the parts of a new zone. After an error they are of no use.
pub(super) fn unpack(mut image: ZoneImage, parts: &mut Parts, logins: &mut Logins) -> Result<(), String> {
    if image.world != parts.simulation.site().number() {
        return Err("this server does not have its world".into());
    } else if image.tick > parts.simulation.tick() + parts.simulation.site().rate().ticks_in(MAX_AHEAD) {
        return Err(format!("its last server's clock is over {MAX_AHEAD:?} ahead of this one's"));
    } else if image.stage == Stage::Gone {
        return Err("it had stopped".into());
    } else if !image.is_plausible() {
        return Err("a time or a count in it is out of range".into());
    }
    parts.simulation.load_image(SimulationImage {
        tick: image.tick,
        last_entity: image.last_entity,
        last_call: image.last_request,
        entities: image.entities,
        players: image.players.iter().map(|(id, player)| (*id, player.session, player.avatar.clone())).collect(),
        open_doors: image.open_doors,
        posts: std::mem::take(&mut image.posts.queue),
        calls: image.calls,
        instance_key: image.instance_key,
        courses: image.courses,
        news: image.news,
        is_resettling: image.is_resettling,
    })?;
    for (id, player) in image.players {
        if parts.simulation.players().contains(id) {
            parts.resume_session(id, player);
        }
    }
    image.saver.has_loaded = image.stage != Stage::Loading;
    parts.lifecycle.resume(image.stage, image.saver.occupied_at);
    parts.outbox.resume_after(image.last_request);
    parts.border.load_image(image.peers, image.posts);
    parts.checkpoints.load_image(image.saver, &parts.simulation);
    parts.transfers.load_image(image.transfers);
    parts.commits.load_image(image.last_pending);
    for reading in image.readings {
        parts.readings.begin(reading, &mut parts.simulation, &mut parts.outbox);
    }
    *logins = image.logins.into();
    if parts.lifecycle.is_running() {
        // This server may have been started with other markers.
        parts.checkpoints.retire_entities(&mut parts.simulation, &mut parts.outbox);
        parts.simulation.apply(Change::FollowMarkers);
    }
    Ok(())
}
