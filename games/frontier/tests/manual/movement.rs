//! `docs/movement.md`.

use std::time::Duration;

use tickmesh_core::game::{Buttons, Game, Harness, Input, Kind, KindSpec, Motion, Movement, Surroundings, walk};

use crate::field_with;

fn step(surroundings: &Surroundings, motion: &mut Motion, input: &Input) {
    motion.grounded |= input.buttons.contains(Buttons::JUMP);
    walk(surroundings, motion, input);
}

struct Jumpers;

impl Game for Jumpers {
    type State = ();
    type Command = ();
    type Event = ();
    type Message = ();

    fn kinds(&self) -> Vec<KindSpec> {
        vec![KindSpec::character(Kind("player"))]
    }

    fn movement(&self) -> Movement {
        Movement::new(1, step)
    }
}

#[test]
fn a_player_who_holds_jump_rises_far_above_one_jump() {
    let mut game = Harness::strict(Jumpers, field_with(""));
    let ada = game.join("ada");
    let mut input = Input::default();
    input.buttons = Buttons::JUMP;

    game.hold(ada, input);
    game.run(Duration::from_secs(1));

    let height_m = game.cx().position(ada).unwrap().y;
    assert!(height_m > 3.0, "one jump is 1.2 m high, and it reached {height_m} m");
}
