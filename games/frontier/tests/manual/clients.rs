//! `docs/clients.md` and `docs/following.md`.

use std::error::Error;
use std::time::Duration;

use tickmesh_client::{Buttons, Config, Controls, Delivery, Event, Field, UdpClient, World};
use tickmesh_frontier::Frontier;
use tickmesh_lab::{Setup, Sim};

const HEALTH: Field<i64> = Field::new("health");

fn handle(_json: &[u8]) {}

fn draw_me(_: tickmesh_client::Pose) {}

fn draw(_: tickmesh_client::EntityId, _: tickmesh_client::Pose, _health: Option<i64>) {}

fn play(token: Vec<u8>, right: f32, forward: f32, yaw: f32, pitch: f32) -> Result<(), Box<dyn Error>> {
    let mut client = UdpClient::connect(Config::new(World::load("frontier")?), &token)?;
    loop {
        client.update(&Controls::walking([right, forward], yaw, pitch).pressing(Buttons::SPRINT));
        while let Some(event) = client.poll_event() {
            match event {
                Event::Joined => client.send_command(Delivery::Reliable, r#"{"say":{"text":"hi"}}"#)?,
                Event::Game(json) => handle(&json),
                Event::Disconnected(why) => return Err(why.to_string().into()),
                _ => {}
            }
        }
        if let Some(pose) = client.pose() {
            draw_me(pose);
        }
        for entity in client.entities() {
            draw(entity.id, entity.pose, entity.get(HEALTH));
        }
    }
}

/// The loop needs a gateway's socket, so only the way into it runs here.
#[test]
fn the_frame_loop_refuses_what_is_no_token() {
    let error = play(b"no token".to_vec(), 0.0, 1.0, 0.0, 0.0).unwrap_err();
    assert!(error.is::<tickmesh_client::InvalidToken>(), "{error}");
}

fn on_event(client: &tickmesh_client::Client, event: &Event, mut build_meshes: impl FnMut(&World)) {
    if let (Event::WorldChanged, Some(world)) = (event, client.world()) {
        build_meshes(world);
    }
}

#[test]
fn a_client_with_no_level_files_builds_the_servers_world() {
    let mut sim = Sim::new(Setup::new(World::load("field:40").unwrap(), Frontier, 1));
    let config = Config::without_world();
    let mut setup = sim.bot_setup();
    setup.config = config;
    let bot = sim.add_bot(setup);
    sim.run_until(Duration::from_secs(20), |sim| sim.bot(bot).events.contains(&Event::Joined)).unwrap();

    let mut built = None;
    for event in &sim.bot(bot).events {
        on_event(sim.bot(bot).client().unwrap(), event, |world| built = Some(world.level_version()));
    }

    assert_eq!(built, Some(sim.world().level_version()));
}
