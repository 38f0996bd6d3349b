//! `docs/crowds.md`.

use std::time::Duration;

use tickmesh_client::{Client, Pose};
use tickmesh_core::game::{Arrival, Context, EntityId, Field, Game, Kind, KindSpec, World};
use tickmesh_lab::{Setup, Sim};

use crate::join;
use crate::listings::listings;

const SOLDIER: Kind = Kind("soldier");
const TEAM: Field<i64> = Field::new("team");

struct Siege;

impl Game for Siege {
    type State = ();
    type Command = ();
    type Event = ();
    type Message = ();

    fn kinds(&self) -> Vec<KindSpec> {
        vec![KindSpec::character(SOLDIER).field(TEAM, 0).badge(TEAM)]
    }

    fn join(&self, cx: &mut Context<Self>, player: EntityId, _: Arrival) {
        cx.set(player, TEAM, 2);
    }
}

fn draw_crowd(client: &Client, mut draw_instance: impl FnMut(u16, Pose, u16)) {
    for figure in client.figures() {
        draw_instance(figure.kind_index, figure.pose, figure.badge);
    }
}

#[test]
fn a_client_draws_every_soldier_with_its_team_though_few_are_entities() {
    let world = World::parse(&listings("crowds.md", "toml")[0], "siege.toml".as_ref()).unwrap();
    let mut setup = Setup::new(world, Siege, 1);
    setup.settings.crowd_limit = 4;
    let mut sim = Sim::new(setup);
    for _ in 0..20 {
        sim.add_bot(sim.bot_setup());
    }
    let bot = join(&mut sim);
    sim.run(Duration::from_secs(10)).unwrap();

    let client = sim.bot(bot).client().unwrap();
    let mut teams = Vec::new();
    draw_crowd(client, |_, _, team| teams.push(team));

    assert_eq!(teams, [2; 20]);
    assert!(client.entities().count() < 20, "nobody was in the far tier");
}
