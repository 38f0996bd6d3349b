//! `docs/recordings.md`.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickmesh_core::game::{Context, Delivery, EntityId, Game, Harness, Kind, KindSpec};
use tickmesh_lab::{Setup, Sim};

use crate::{field_with, join, send_command};

#[derive(Serialize, Deserialize)]
enum Command {
    Insult { target: EntityId },
    Report { suspect: EntityId },
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Event {
    Insulted { by: EntityId },
}

struct Tavern;

impl Game for Tavern {
    type State = ();
    type Command = Command;
    type Event = Event;
    type Message = ();

    fn kinds(&self) -> Vec<KindSpec> {
        vec![KindSpec::character(Kind("player"))]
    }

    fn command(&self, cx: &mut Context<Self>, player: EntityId, command: Command) {
        match command {
            Command::Insult { target } => cx.event(target, Delivery::Reliable, &Event::Insulted { by: player }),
            Command::Report { suspect } => cx.record(&format!("{player} reports {suspect}")),
        }
    }
}

/// Lets a second pass, and returns the last tick that a bot has heard of.
fn wait(sim: &mut Sim, bot: usize) -> u64 {
    sim.run(Duration::from_secs(1)).unwrap();
    sim.bot(bot).client().unwrap().snapshot_tick().unwrap()
}

#[test]
fn a_report_keeps_a_recording_in_which_the_insult_happens_again() {
    let mut sim = Sim::new(Setup::new(field_with(""), Tavern, 1));
    let bots = [join(&mut sim), join(&mut sim)];
    let [ada, bo] = bots.map(|bot| sim.character(bot));

    let tick_before = wait(&mut sim, bots[0]);
    send_command(&mut sim, bots[0], &Command::Insult { target: bo });
    let tick_after = wait(&mut sim, bots[0]);
    wait(&mut sim, bots[0]);
    send_command(&mut sim, bots[1], &Command::Report { suspect: ada });
    sim.run_until(Duration::from_secs(5), |sim| !sim.recordings().is_empty()).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("incident.tmrec");
    std::fs::write(&file, &sim.recordings()[0]).unwrap();

    let mut game = Harness::replay(Tavern, file, tick_before);
    game.replay_to(tick_after);
    assert_eq!(game.events(bo), [Event::Insulted { by: ada }]);
}
