//! `admin record` and `replay`.

use std::time::Duration;

use serde_json::Value;
use tickmesh::game::World;
use tickmesh::lab::{Setup, Sim};
use tickmesh_frontier::{DASH, Frontier};

use crate::harness::*;

fn replay(arguments: &str) -> Value {
    serde_json::from_str(&run(&mut tickmesh(&format!("replay {arguments} --json"))).unwrap()).unwrap()
}

#[test]
fn a_fetched_recording_replays_shows_shots_and_holds_no_key() {
    let folder = tempfile::tempdir().unwrap();
    let world = folder.path().join("yard.toml").display().to_string();
    std::fs::write(&world, "level.builtin = 'field:20'").unwrap();
    let (_dev, control) = dev(folder.path(), &format!("--world {world}"));
    let (_bots, file) =
        (control.bots(8, &format!("--world {world} --script brawl")), folder.path().join("field.tmrec"));
    let (name, zone) = (file.display(), control.list("zones")[0]["name"].as_str().unwrap().to_owned());
    control.admin(&format!("record {zone} --out {name} --for 3s"));
    assert_eq!(control.list("audit")[0]["action"], "RecordZone");
    let report = replay(&format!("{name} --world {world} --entity 1"));
    assert!(report["ticks"].as_u64() > Some(90) && report["mismatches"] == 0 && report["cut_short"] == false);
    for what in ["input", "shot", "position", "fields", "state"] {
        assert!(report["trace"].as_array().unwrap().iter().any(|line| line["what"] == what), "{what}");
    }
    let bytes = std::fs::read(&file).unwrap();
    assert!(!String::from_utf8_lossy(&bytes).contains(KEY));

    let refusal = |arguments: &str| run(&mut tickmesh(&format!("replay {name} {arguments}"))).unwrap_err();
    assert!(refusal("--world haven").contains("another world") && refusal("--entity 99").contains("entity 99"));
    assert!(refusal("--web 0.0.0.0:0").contains("beyond loopback"));
    assert!(control.try_admin(&format!("record nowhere --out {name}")).unwrap_err().contains("no zone"));
    assert!(control.try_admin(&format!("record {zone} --out {name} --for 61m")).unwrap_err().contains("at most"));
    std::fs::write(&file, &bytes[..bytes.len() - 40]).unwrap();
    let cut = replay(&name.to_string());
    assert!(cut["cut_short"] == true && cut["ticks"].as_u64() < report["ticks"].as_u64());
}

#[test]
fn a_trace_names_the_ability_of_an_input() {
    let mut sim = Sim::new(Setup::new(World::load("haven").unwrap(), Frontier, 1));
    let bot = sim.add_bot(sim.bot_setup());
    sim.run(Duration::from_secs(5)).unwrap();
    let client = sim.bot_mut(bot).client_mut().unwrap();
    let zone = client.zone().unwrap();
    assert!(client.use_ability(DASH));
    sim.run(Duration::from_secs(1)).unwrap();

    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, sim.record(zone).unwrap()).unwrap();
    let report = replay(&format!("{} --entity {}", file.path().display(), sim.character(bot).0));
    assert!(report["trace"].as_array().unwrap().iter().any(|line| line["value"]["ability"] == "dash"), "{report}");
}

#[test]
fn every_script_replays_in_the_simulator() {
    let scripts = "romp,cross,duel,brawl,trade,quest,abilities,skirmish,ride,hunt,market";
    for (world, scripts) in [("haven", scripts), ("frontier", "fly,brawl,cross")] {
        let arguments = format!("sim --world {world} --count 22 --duration 50s --script {scripts} --replay --json");
        let report: Value = serde_json::from_str(&run(&mut tickmesh(&arguments)).unwrap()).unwrap();
        assert!(report["replayed_frames"].as_u64() > Some(1_000), "{report}");
    }
}
