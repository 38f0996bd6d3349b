//! The held input, the publishes and the simulated clusters of `docs/testing.md`.

use std::error::Error;
use std::time::Duration;

use tickmesh_core::game::{Angles, Buttons, Harness, Input, Vec3, World};
use tickmesh_frontier::Frontier;
use tickmesh_frontier::numbers::Numbers;
use tickmesh_lab::{Cross, Setup, Sim};

use crate::{field_with, join};

#[test]
fn a_held_input_walks_a_player_forward() {
    let mut game = Harness::strict(Frontier, field_with(""));
    let ada = game.join("ada");
    game.cx().teleport(ada, Vec3::ZERO, None);
    game.run(Duration::from_secs(1));

    game.hold(ada, Input::new(Buttons::NONE, [0, 127], Angles::default()));
    game.run(Duration::from_secs(1));
    game.hold(ada, Input::default());

    let place = game.cx().position(ada).unwrap();
    assert!(place.z < -1.0, "it is at {place}");
}

#[test]
fn a_harness_takes_a_world_from_text() {
    let mut game = Harness::strict(Frontier, field_with(""));
    game.publish_world(field_with("data.damage.bite = 17")).unwrap();
    assert_eq!(game.cx().data::<Numbers>().damage.bite, 17);
}

#[test]
fn ten_bots_cross_borders_through_faults() -> Result<(), Box<dyn Error>> {
    let mut setup = Setup::new(World::load("frontier")?, Frontier, 1);
    setup.zone_servers = 3;
    setup.gateways = 2;
    let mut sim = Sim::new(setup);
    let mut bot = sim.bot_setup().with_script(|| Box::<Cross>::default());
    bot.link = "rtt=100ms,loss=5%".parse()?;
    bot.rejoins = true;
    for _ in 0..10 {
        sim.add_bot(bot.clone());
    }
    sim.run_with_faults(Duration::from_secs(60))?;
    assert_eq!(sim.report().connected, 10);

    assert!(sim.report().handoffs > 0, "nobody crossed a border");
    Ok(())
}

#[test]
fn a_bot_plays_on_in_a_published_world() {
    let mut sim = Sim::new(Setup::new(field_with(""), Frontier, 1));
    join(&mut sim);
    let world = field_with("movement.walk_speed_m_s = 6");

    sim.publish_world(&world).unwrap();
    sim.run_until(Duration::from_secs(30), |sim| !sim.is_publishing()).unwrap();

    sim.run_until(Duration::from_secs(10), |sim| sim.report().world_changes > 0).unwrap();
    assert_eq!(sim.report().disconnects, 0);
}
