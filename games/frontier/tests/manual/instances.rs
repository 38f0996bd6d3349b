//! `docs/instances.md`.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickmesh_client::Client;
use tickmesh_core::game::{Context, Destination, EntityId, Game, Kind, KindSpec, World};
use tickmesh_lab::{Setup, Sim};

use crate::{join, send_command};

#[derive(Serialize, Deserialize)]
enum Command {
    Enter,
    Leave,
}

struct Delvers;

impl Game for Delvers {
    type State = ();
    type Command = Command;
    type Event = ();
    type Message = ();

    fn kinds(&self) -> Vec<KindSpec> {
        vec![KindSpec::character(Kind("player"))]
    }

    fn command(&self, cx: &mut Context<Self>, player: EntityId, command: Command) {
        let destination = match command {
            Command::Enter => Destination::Instance { map: "crypt".into(), key: player.to_string() },
            Command::Leave => Destination::Exit,
        };
        cx.travel(player, destination);
    }
}

#[test]
fn a_player_enters_a_crypt_of_its_own_and_comes_back() {
    let mut sim = Sim::new(Setup::new(World::load("frontier").unwrap(), Delvers, 1));
    let bot = join(&mut sim);
    let world = sim.world();
    let crypt = &world.maps[usize::from(world.map_index("crypt").unwrap())];
    let instance = crypt.instance_id(&sim.character(bot).to_string());
    let is_inside = |sim: &Sim| sim.bot(bot).client().and_then(Client::zone) == Some(instance);

    send_command(&mut sim, bot, &Command::Enter);
    sim.run_until(Duration::from_secs(10), is_inside).unwrap();

    send_command(&mut sim, bot, &Command::Leave);
    sim.run_until(Duration::from_secs(10), |sim| !is_inside(sim)).unwrap();
    assert_eq!(sim.report().disconnects, 0);
}
