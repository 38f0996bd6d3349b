//! How long gateways, servers and clients wait for each other, and what they do then.

use std::sync::Arc;
use std::time::Duration;

use tickmesh_client::Reason;
use tickmesh_core::cluster::node::{Action, Node};
use tickmesh_core::format::directory::{Directory, Placement};
use tickmesh_core::format::mesh::Message;
use tickmesh_core::hosting::{Event, Input, Start};
use tickmesh_core::zone::{Env, Zone};
use tickmesh_core::{Epoch, Rules};
use tickmesh_lab::{Inspect, Sim};
use tickmesh_wire::{ServerId, ZoneId};

use crate::probe::Probe;
use crate::world::*;

const OWNER: ServerId = ServerId(1);
const TARGET: ServerId = ServerId(2);

/// Demands that a session lasts for `limit`, and then ends for a reason.
#[track_caller]
fn ends_after(sim: &mut Sim, bot: usize, limit: Duration, reason: Reason) {
    let waited = sim.wait(limit + ms(500), |sim| sim.bot(bot).goodbye().is_some());
    assert!(waited > limit - ms(100), "{waited:?}");
    assert_eq!(sim.bot(bot).goodbye().unwrap().reason, reason);
}

#[test]
fn a_login_waits_ten_seconds_for_a_zone() {
    let mut sim = start(field(100, 30));
    sim.kill(sim.zone_servers()[0]);
    let refused = sim.add_bot(sim.bot_setup());
    sim.pass(secs(2));
    let admitted = sim.add_bot(sim.bot_setup());
    ends_after(&mut sim, refused, secs(8), Reason::Unavailable);
    sim.start_zone_server();
    sim.wait(secs(2), |sim| sim.bot(admitted).is_playing());
    assert_eq!((sim.bot(admitted).goodbye(), &sim.tally().goodbyes), (None, &[(Reason::Unavailable, 1)].into()));
}

#[test]
fn a_player_waits_ninety_seconds_for_its_zone() {
    let mut sim = start(field(100, 30));
    let bot = sim.join("");
    sim.kill(sim.zone_servers()[0]);
    sim.pass(secs(87));
    let (checks, server) = (sim.stats(bot).checks, sim.start_zone_server());
    sim.wait(secs(3), |sim| sim.stats(bot).checks > checks);
    sim.kill(server);
    ends_after(&mut sim, bot, secs(90), Reason::Unavailable);
    sim.pass(ms(100));
    assert_eq!(sim.tally().goodbyes, [(Reason::Unavailable, 1)].into());
}

#[test]
fn a_client_tries_to_resume_for_as_long_as_its_patience() {
    for patience in [None, Some(secs(7))] {
        let mut sim = start(field(100, 30));
        let mut setup = sim.bot_setup();
        setup.config.patience = patience.unwrap_or(setup.config.patience);
        let bot = sim.add_bot(setup);
        sim.wait(secs(2), |sim| sim.bot(bot).is_playing());
        sim.relink(bot, "loss=100%", "loss=100%");
        ends_after(&mut sim, bot, patience.unwrap_or(secs(100)), Reason::TimedOut);
        assert!(sim.bot(bot).events.contains(&tickmesh_client::Event::NeedToken), "it never tried");
    }
}

fn started(node: &mut Node) -> Start {
    let start = |action| if let Action::Start(start) = action { Some(start) } else { None };
    node.take_actions().into_iter().find_map(start).unwrap()
}

/// Gives a zone to [`OWNER`], and asks for it to be moved to [`TARGET`].
fn directory(zone: ZoneId) -> Arc<Directory> {
    let placement = Placement { map: 0, server: Some(OWNER), epoch: Epoch::new(1), target: Some(TARGET) };
    Arc::new(Directory { zones: [(zone, placement)].into(), ..Directory::default() })
}

fn node(id: ServerId, zone: ZoneId, now: Duration) -> Node {
    let mut node = Node::new(id, String::new());
    node.handle_directory(now, directory(zone));
    node
}

#[test]
fn a_zone_stays_if_its_target_takes_250_ms_to_answer_and_its_owner_asks_again() {
    let (zone, mut now) = (ZoneId(7), secs(100));
    let mut owner = node(OWNER, zone, now);
    started(&mut owner);
    for (delay, moves) in [(ms(250), false), (ms(249), true)] {
        owner.handle_directory(now, directory(zone));
        let [Action::Send(TARGET, Message::MigrationOffer { at, .. })] = owner.take_actions()[..] else {
            panic!("no knock")
        };
        now += delay;
        owner.handle_message(now, TARGET, Message::MigrationAccept { zone, at, world: Default::default() });
        assert_eq!(matches!(owner.take_actions()[..], [Action::Deliver(_, Input::Migrate(TARGET))]), moves);
    }
}

#[test]
fn a_zone_from_a_clock_over_ten_seconds_ahead_stops_in_order_to_restart() {
    let world = Arc::new(field(100, 30));
    let (id, now) = (world.maps[0].zones[0].id, secs(1_000));
    let env = Env {
        world,
        rules: Arc::new(Rules::new(Probe::default()).unwrap()),
        placements: Arc::default(),
        token_key: [1; 32],
        threads: 0,
    };
    let mut zone = Zone::new(now - ms(100), &env, started(&mut node(OWNER, id, now)), [1; 32]);
    zone.handle(now, Input::Migrate(TARGET));
    zone.begin_pass(now);
    zone.simulate(now);
    zone.finish_pass();
    let Some(Event::Migrating(_, image)) = zone.take_events().pop() else { panic!("it did not leave") };

    for (behind, stops) in [(ms(9_900), false), (ms(10_100), true)] {
        let (now, epoch, image) = (now - behind, zone.epoch().next_hop(), image.clone());
        let mut target = node(TARGET, id, now);
        target.handle_message(now, OWNER, Message::Migration { zone: id, epoch, image });
        let events = Zone::new(now, &env, started(&mut target), [2; 32]).take_events();
        assert_eq!(events.iter().any(|it| matches!(it, Event::Warn(why) if why.contains("10s ahead"))), stops);
        events.into_iter().for_each(|event| target.handle_event(now, id, epoch, event));
        assert_eq!(target.report().dropped == [(id, epoch)], stops);
    }
}
