//! `docs/abilities.md`, and the abilities of `docs/drawing.md`.

use std::time::Duration;

use tickmesh_client::Client;
use tickmesh_core::game::{
    Ability, AbilitySpec, Arrival, Context, EntityId, Game, Harness, Kind, KindSpec, Resource, ResourceSpec, Vec3,
    World,
};
use tickmesh_lab::{Setup, Sim};

use crate::listings::listings;
use crate::{field_with, join};

const STAMINA: Resource = Resource("stamina");
const DASH: Ability = Ability("dash");

struct Runners;

impl Game for Runners {
    type State = ();
    type Command = ();
    type Event = ();
    type Message = ();

    fn kinds(&self) -> Vec<KindSpec> {
        vec![KindSpec::character(Kind("runner"))]
    }

    fn resources(&self) -> Vec<ResourceSpec> {
        vec![ResourceSpec::new(STAMINA, 100.0, 20.0)]
    }

    fn abilities(&self) -> Vec<AbilitySpec> {
        let dash = AbilitySpec::new(DASH).dash(18.0, Duration::from_millis(250));
        vec![dash.cost(STAMINA, 30.0).cooldown(Duration::from_secs(2))]
    }

    fn join(&self, cx: &mut Context<Self>, player: EntityId, _: Arrival) {
        cx.grant(player, DASH);
    }
}

#[test]
fn a_dash_with_a_cost_and_a_cooldown_takes_under_15_lines() {
    assert!(listings("abilities.md", "rust")[0].lines().count() < 15);

    let mut game = Harness::strict(Runners, World::load("field:200").unwrap());
    let ada = game.join("ada");
    game.cx().teleport(ada, Vec3::ZERO, None);
    game.run(Duration::from_secs(1));

    for _ in 0..2 {
        game.use_ability(ada, DASH);
        game.run(Duration::from_millis(500));
    }

    let distance_m = game.cx().position(ada).unwrap().length();
    assert!((4.0..6.0).contains(&distance_m), "only the first dash was ready, but it went {distance_m} m");
    assert!(game.cx().resource(ada, STAMINA).unwrap() < 100.0);
}

fn run_frame(client: &mut Client, dash_pressed: bool, mut draw_button: impl FnMut(&str, bool, Duration)) {
    if dash_pressed {
        client.use_ability("dash");
    }
    for ability in client.abilities() {
        draw_button(&ability.spec.name, ability.is_ready, ability.cooldown_left);
    }
}

#[test]
fn a_clients_button_shows_the_cooldown_after_a_dash() {
    let mut sim = Sim::new(Setup::new(field_with(""), Runners, 1));
    let bot = join(&mut sim);

    let mut buttons = Vec::new();
    for dash_pressed in [false, true, false] {
        sim.run(Duration::from_secs(1)).unwrap();
        buttons.clear();
        run_frame(sim.bot_mut(bot).client_mut().unwrap(), dash_pressed, |name, is_ready, cooldown_left| {
            buttons.push((name.to_string(), is_ready, cooldown_left > Duration::ZERO));
        });
    }

    assert_eq!(buttons, [("dash".to_string(), false, true)]);
}
