//! The script of `docs/bots.md`.

use std::time::Duration;

use tickmesh::client::{self, Buttons, Controls, Vec3};
use tickmesh::lab::{Frame, Legs, Script};

use crate::{Command, Event};

#[derive(Default)]
struct Looter {
    legs: Legs,
    act_at: Duration,
    was_paid: bool,
}

impl Script for Looter {
    fn frame(&mut self, frame: &mut Frame) -> Controls {
        if frame.now >= self.act_at {
            self.act_at = frame.now + Duration::from_secs(frame.argument("pause_s").unwrap_or(1));
            frame.command(&Command::Use);
        }
        self.legs.to(frame, Vec3::new(-8.0, 0.0, -8.0), Buttons::SPRINT)
    }

    fn event(&mut self, frame: &mut Frame, event: &client::Event) {
        let client::Event::Game(json) = event else { return };
        if let Ok(Event::Looted { done: true }) = serde_json::from_slice(json) {
            frame.count("chests", 1);
            if std::mem::replace(&mut self.was_paid, true) {
                frame.fail("the chest paid twice");
            }
        }
    }
}

#[test]
fn a_looter_walks_to_the_chest_and_is_paid_once() {
    let world = tickmesh::game::World::load("town.toml").unwrap();
    let mut sim = tickmesh::lab::Sim::new(tickmesh::lab::Setup::new(world, crate::Town, 1));
    for _ in 0..4 {
        sim.add_bot(sim.bot_setup().with_script(|| Box::<Looter>::default()).with_argument("pause_s", "2"));
    }

    sim.run_until(Duration::from_secs(120), |sim| sim.report().score.counts.contains_key("chests")).unwrap();
    sim.run(Duration::from_secs(10)).unwrap();

    let score = sim.report().score;
    assert!(score.failures.is_empty(), "{:?}", score.failures);
    assert!(score.counts["chests"] <= 4);
}
