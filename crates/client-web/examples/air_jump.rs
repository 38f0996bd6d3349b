//! A client with a movement function of its own, which can jump in mid-air.

use tickmesh_client_web::{Buttons, Input, Motion, Movement, Surroundings, walk};

fn step(surroundings: &Surroundings, motion: &mut Motion, input: &Input) {
    motion.grounded |= input.buttons.contains(Buttons::JUMP);
    walk(surroundings, motion, input);
}

tickmesh_client_web::export!(Movement::new(1, step));
