//! `docs/elastic-zones.md`.

use std::time::Duration;

use tickmesh_core::game::{Game, Kind, KindSpec, World};
use tickmesh_lab::{Broken, Setup, Sim, Walk};

struct Plain;

impl Game for Plain {
    type State = ();
    type Command = ();
    type Event = ();
    type Message = ();

    const ELASTIC: bool = true;

    fn kinds(&self) -> Vec<KindSpec> {
        vec![KindSpec::character(Kind("player"))]
    }
}

#[test]
fn a_zone_splits_and_merges_under_its_players() -> Result<(), Broken> {
    let mut setup = Setup::new(World::load("field").unwrap(), Plain, 1);
    setup.zone_servers = 2;
    let mut sim = Sim::new(setup);
    for _ in 0..8 {
        sim.add_bot(sim.bot_setup().with_script(|| Box::<Walk>::default()));
    }
    sim.run(Duration::from_secs(3))?;

    let zone = sim.world().maps[0].zones[0].id;
    assert_eq!(sim.split(zone), Ok(true));
    sim.run(Duration::from_secs(10))?;
    assert_eq!(sim.parts(zone).len(), 2);
    assert_eq!(sim.merge(zone), Ok(true));
    sim.run_until(Duration::from_secs(30), |sim| sim.parts(zone).len() == 1)?;

    let report = sim.report();
    assert_eq!((report.connected, report.disconnects), (8, 0));
    Ok(())
}
