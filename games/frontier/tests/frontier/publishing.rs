//! The sample's numbers and creatures, in a world that changes.

use tickmesh_client::Config;
use tickmesh_core::game::{Harness, Vec3, World};
use tickmesh_frontier::numbers::Numbers;
use tickmesh_frontier::*;
use tickmesh_lab::{Setup, Sim, variations};

use crate::{crowd, ms, start};

fn world(text: &str) -> World {
    let text = format!("level.builtin = 'field:200'\nspawns = [{{ position = [60, 0, 0] }}]\n{text}");
    World::parse(&text, "w.toml".as_ref()).unwrap()
}

fn haven() -> World {
    World::load("haven").unwrap()
}

#[test]
fn a_world_with_no_data_has_havens_numbers() {
    assert_eq!(*haven().data.read::<Numbers>().unwrap(), Numbers::default());
}

#[test]
fn a_published_number_acts_at_once_and_a_bad_one_changes_nothing() {
    let den = |data| world(&format!("markers = [{{ name = 'wolf', position = [0, 0, 0] }}]\n{data}"));
    let mut game = Harness::strict(Frontier, den(""));
    let ada = game.join("ada");
    game.publish_world(den("data.damage.bite = 17")).unwrap();
    for (data, cause) in
        [("data.wolf.health = 0", "wolf.health = 0; give 1 to"), ("data.damage.bight = 1", "damage.bight")]
    {
        let why = game.publish_world(den(data)).unwrap_err();
        assert!(why.starts_with("w.toml") && why.contains(cause), "{why}");
    }
    game.command(ada, &Command::Hostile(true));
    game.cx().teleport(ada, Vec3::ZERO, None);
    let health = (0..300).find_map(|_| {
        game.run_ticks(1);
        game.cx().get(ada, HEALTH).filter(|&health| health < 100)
    });
    assert_eq!(health, Some(83));
}

#[test]
fn placed_entities_follow_their_markers_and_keep_their_state() {
    let chest = |id: &str, x: i32| format!("[[markers]]\nname = 'chest'\nid = '{id}'\nposition = [{x}, 0, 0]\n");
    let mut game = Harness::strict(Frontier, world(&chest("old", 10)));
    let (ada, old) = (game.join("ada"), game.cx().entities(CHEST)[0]);
    game.cx().teleport(ada, Vec3::X * 10.0, None);
    game.command(ada, &Command::Use);
    game.run(ms(300));

    game.publish_world(world(&(chest("old", 20) + &chest("new", 30)))).unwrap();
    for _ in 0..2 {
        assert_eq!((game.cx().position(old), game.cx().get(old, OPENED)), (Some(Vec3::X * 20.0), Some(1)));
        assert_eq!(game.cx().entities(CHEST).len(), 2);
        game.crash();
    }
    game.publish_world(world(&chest("new", 30))).unwrap();
    assert!(game.cx().entities(CHEST).len() == 1 && game.cx().position(old).is_none());
}

#[test]
fn havens_entities_and_players_go_through_redrawn_zones_and_a_new_level() {
    let mut sim = start(haven());
    for name in ["hunt", "quest", "ride", "abilities"] {
        crowd(&mut sim, 2, scripts::ALL.into_iter().find(|it| it.0 == name).unwrap().1, "rtt=100ms");
    }
    sim.run(ms(15_000)).unwrap();
    let placed = |sim: &Sim| [CHEST, VENDOR].map(|kind| sim.entities(kind));
    let before = placed(&sim);
    for world in variations(&haven()).iter().cycle().skip(1).take(4) {
        sim.publish_world(world).unwrap();
        sim.run_until(ms(30_000), |sim| !sim.is_publishing()).unwrap();
        sim.run(ms(10_000)).unwrap();
        assert_eq!(placed(&sim), before);
    }
    let report = sim.report();
    assert_eq!((report.disconnects, report.world_changes, sim.warnings()), (0, 32, &[][..]));
    assert!(report.ridden_ticks > 100 && report.abilities > 10, "{report:?}");
    sim.demand_recovery(ms(30_000)).unwrap();
}

#[test]
fn every_script_survives_publishes_among_random_faults() {
    for seed in 1..=2 {
        let mut setup = Setup::new(haven(), Frontier, seed);
        (setup.zone_servers, setup.gateways) = (3, 2);
        let mut sim = Sim::new(setup);
        sim.fault_worlds = variations(&haven());
        let mut bot = sim.bot_setup();
        (bot.config, bot.rejoins) = (Config::without_world(), true);
        for (_, script) in scripts::ALL {
            sim.add_bot(bot.clone().with_script(script));
        }
        sim.run_with_faults(ms(60_000)).unwrap();
        assert!(sim.report().world_changes > 10 && sim.entities(CHEST).len() == 1);
    }
}

#[test]
fn worlds_with_other_markers_and_maps_replace_each_other_among_random_faults() {
    for seed in 1..=4 {
        let mut sim = Sim::new(Setup::new(haven(), Frontier, seed));
        sim.fault_worlds =
            vec![haven(), World::load("frontier").unwrap(), world("maps.isle.level.builtin = 'field:20'")];
        let mut bot = sim.bot_setup().with_script(|| Box::<tickmesh_lab::Walk>::default());
        (bot.config, bot.rejoins) = (Config::without_world(), true);
        (0..6).for_each(|_| _ = sim.add_bot(bot.clone()));
        sim.run_with_faults(ms(60_000)).unwrap();
        assert!(sim.report().world_changes > 0);
    }
}
