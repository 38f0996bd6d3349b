//! Shared state on a cluster: under faults, across borders, and with the database away.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use tickmesh_core::format::actor::Address;
use tickmesh_core::format::decode;
use tickmesh_core::game::{Holder, Transfer, Vec3, World};
use tickmesh_core::tally::Count;
use tickmesh_frontier::*;
use tickmesh_lab::{Inspect, Setup, Sim};

use crate::{client, crowd, join_at, ms, say, start, take_events};

const BOTS: usize = 8;

fn haven() -> World {
    World::load("haven").unwrap()
}

fn market(world: &Arc<World>, seed: u64) -> Sim {
    let mut setup = Setup::new(world.clone(), Frontier, seed);
    (setup.zone_servers, setup.gateways) = (3, 2);
    let mut sim = Sim::new(setup);
    let mut bot = sim.bot_setup().with_script(scripts::MARKET);
    bot.rejoins = true;
    (0..BOTS).for_each(|_| _ = sim.add_bot(bot.clone()));
    sim
}

fn rows<T: DeserializeOwned>(sim: &Sim, kind: &str, key: impl std::fmt::Display, collection: &str) -> Vec<T> {
    sim.store().actors().rows(&Address::new(kind, key), collection).map(|row| decode(&row.value).unwrap()).collect()
}

fn transfers<'a>(sim: &'a Sim, purpose: &'a str) -> impl Iterator<Item = &'a Transfer> {
    sim.store().transfers().filter(move |transfer| transfer.key.split(':').next() == Some(purpose))
}

fn demand<T: PartialEq + std::fmt::Debug>(what: &str, found: T, expected: T) -> Result<(), String> {
    if found == expected { Ok(()) } else { Err(format!("{what}: {found:?}, and not {expected:?}")) }
}

/// What holds whenever no message is on its way. What was lost or doubled would never be made good.
fn audit(sim: &Sim) -> Result<(), String> {
    let gold = sim.store().balances().filter(|(_, balance)| balance.item == "gold").map(|(_, balance)| balance.amount);
    demand("all gold", gold.sum::<i64>(), 1_000 * BOTS as i64)?;
    let (house, lots) =
        (Holder::named("auctions", auction::HOUSE), rows::<auction::Lot>(sim, "auctions", auction::HOUSE, "lots"));
    let count = |purpose| transfers(sim, purpose).count();
    demand("auctions", count("sold") + count("unsold") + lots.len(), count("listing"))?;
    demand("swords for sale", sim.all_uniques().filter(|sword| sword.holder == house).count(), lots.len())?;
    let mut paid_in = BTreeMap::<_, i64>::new();
    for one in transfers(sim, "bid").flat_map(|transfer| &transfer.moves) {
        *paid_in.entry(&one.from).or_default() += one.amount;
        *paid_in.entry(&one.to).or_default() -= one.amount;
    }
    let mut waiting = 0;
    for player in (0..BOTS).map(|bot| sim.character(bot)) {
        let (holder, state) = (Holder::Character(player), sim.state::<State>(player).unwrap());
        let won: Vec<_> =
            transfers(sim, "sold").filter(|sale| sale.uniques[0].to == holder).map(|it| it.moves[0].amount).collect();
        let leading = lots.iter().filter(|lot| lot.bidder == Some(player)).map(|lot| i64::from(lot.gold));
        demand(
            "bids that are kept",
            paid_in.get(&holder).copied().unwrap_or(0),
            won.iter().copied().chain(leading).sum(),
        )?;
        demand("wins", state.wins as usize, won.len())?;
        demand(
            "letters taken",
            state.letters as usize,
            transfers(sim, "unpack").filter(|it| it.moves[0].to == holder).count(),
        )?;
        let letters = rows::<mail::Letter>(sim, "mailbox", player, "letters");
        let enclosed = letters.iter().map(|letter| i64::from(letter.gold)).sum();
        demand("a mailbox's gold", sim.balance(&Holder::named("mailbox", player), "gold"), enclosed)?;
        waiting += letters.len();
    }
    demand("letters", waiting + count("unpack") + count("return"), count("mail"))?;
    let mut guilds = sim.store().actors().addresses().filter(|actor| actor.kind == "guild");
    guilds.try_for_each(|it| {
        demand("a bank", sim.actor::<guild::Guild>(&it.key).gold, sim.balance(&Holder::named("guild", &it.key), "gold"))
    })
}

fn survive(sim: &mut Sim) -> Result<(), String> {
    sim.run_with_faults(ms(60_000)).map_err(|broken| broken.to_string())?;
    sim.run_until(ms(30_000), |sim| audit(sim).is_ok())
        .map(drop)
        .or_else(|broken| audit(sim).and(Err(broken.to_string())))
}

/// `TICKMESH_TEST_SEEDS` sets how many runs.
#[test]
fn under_faults_gold_is_conserved_and_each_auction_and_letter_happens_once() {
    let seeds = std::env::var("TICKMESH_TEST_SEEDS").map_or(8, |seeds| seeds.parse().unwrap());
    let (world, mut totals) = (Arc::new(haven()), [0; 3]);
    let run = |seed| {
        let mut sim = market(&world, seed);
        sim.checks_replays = seed <= 2;
        survive(&mut sim).unwrap_or_else(|why| panic!("seed {seed}: {why}"));
        let score = sim.report().score;
        [score.sales, score.mails, sim.tally().get(Count::ActorConflicts)]
    };
    std::thread::scope(|scope| {
        let halves = [1, 2].map(|first| scope.spawn(move || (first..=seeds).step_by(2).map(run).collect::<Vec<_>>()));
        for counts in halves.into_iter().flat_map(|half| half.join().unwrap()) {
            totals.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
        }
    });
    println!("{totals:?} sales, mails and conflicts");
    assert!(totals.iter().all(|&total| total >= seeds), "{totals:?} sales, mails and conflicts");
}

#[test]
fn without_the_compare_and_swap_the_same_runs_fail() {
    let world = Arc::new(haven());
    let failure = (1..=8).find_map(|seed| {
        let mut sim = market(&world, seed);
        sim.store_mut().skips_compare_and_swap = true;
        survive(&mut sim).err()
    });
    assert!(failure.unwrap().contains("has handled a message twice"));
}

fn lines(events: Vec<Event>) -> Vec<String> {
    events
        .into_iter()
        .filter_map(|event| if let Event::Chat { text, .. } = event { Some(text) } else { None })
        .collect()
}

#[test]
fn a_listener_that_keeps_changing_zone_and_server_gets_each_line_and_view_once() {
    let mut sim = start(haven());
    let (speaker, listener) = (join_at(&mut sim, "", Vec3::new(20.0, 0.0, 5.0)), join_at(&mut sim, "", Vec3::ZERO));
    let guild = |message| Command::Guild { name: "owls".into(), message };
    for bot in [speaker, listener] {
        say(&mut sim, bot, &guild(guild::Message::Join));
        sim.run(ms(1_000)).unwrap();
    }
    take_events(&mut sim, listener);
    let mut events = Vec::new();
    for round in 0..120u64 {
        say(&mut sim, speaker, &Command::Chat { channel: Channel::Guild, text: round.to_string() });
        say(&mut sim, speaker, &guild(guild::Message::Deposit { gold: 1 }));
        sim.run(ms(round % 12 * 10)).unwrap();
        let (zone, x_m) =
            (client(&sim, listener).zone().unwrap(), client(&sim, listener).confirmed().unwrap().position_m().x);
        if round % 5 == 4 {
            let host = sim.zones().find(|(_, other)| other.id() == zone).unwrap().0;
            sim.move_zone(zone, sim.zone_servers().into_iter().find(|&server| server != host).unwrap());
        } else {
            sim.teleport(sim.character(listener), "main", Vec3::new(if x_m < 0.0 { 10.0 } else { -10.0 }, 0.0, -3.0));
        }
        sim.run(ms(1_000)).unwrap();
        events.extend(take_events(&mut sim, listener));
    }
    let banks =
        events.iter().filter_map(|event| if let Event::Guild { gold, .. } = event { Some(*gold) } else { None });
    let banks: Vec<_> = banks.collect();
    assert!(banks.is_sorted_by(|a, b| a < b) && banks.len() > 110, "{banks:?}");
    assert_eq!(lines(events), (0..120).map(|round| round.to_string()).collect::<Vec<_>>());
    let (handoffs, migrations) = (sim.report().handoffs, sim.tally().get(Count::Migrations));
    assert!(handoffs > 60 && migrations > 10, "{handoffs} handoffs, {migrations} migrations");
}

#[test]
fn with_the_database_away_for_a_minute_play_and_chat_go_on_and_no_request_is_lost() {
    let mut sim = start(haven());
    let (ada, bo) =
        (join_at(&mut sim, "", Vec3::new(20.0, 0.0, 5.0)), join_at(&mut sim, "", Vec3::new(-9.0, 0.0, -3.0)));
    let guild = |message| Command::Guild { name: "owls".into(), message };
    say(&mut sim, ada, &guild(guild::Message::Join));
    say(&mut sim, bo, &Command::Listen(true));
    sim.run(ms(1_000)).unwrap();
    sim.stop_store(ms(60_000));
    let mut refusals = 0;
    for round in 0..300 {
        say(&mut sim, ada, &guild(guild::Message::Deposit { gold: 1 }));
        if round % 30 == 0 {
            say(&mut sim, ada, &Command::Chat { channel: Channel::World, text: "still here".into() });
        }
        sim.run(ms(190)).unwrap();
        refusals += take_events(&mut sim, ada).iter().filter(|event| matches!(event, Event::Refused { .. })).count();
    }
    assert_eq!((lines(take_events(&mut sim, bo)).len(), refusals, sim.actor::<guild::Guild>("owls").gold), (10, 44, 0));
    sim.run(ms(15_000)).unwrap();
    assert_eq!((sim.actor::<guild::Guild>("owls").gold, sim.report().disconnects), (256, 0));
}

#[test]
fn merchants_trade_on_a_bad_link_with_no_correction() {
    let mut sim = start(haven());
    crowd(&mut sim, BOTS, scripts::MARKET, "rtt=200ms,loss=40%");
    sim.run(ms(90_000)).unwrap();
    let report = sim.report();
    assert!(report.score.sales > 5 && report.score.mails > 5 && report.score.counts["chat_lines"] > 100, "{report:?}");
    assert_eq!((report.corrections, sim.warnings()), (0, &[][..]));
}

#[test]
fn a_busy_guild_and_a_full_world_chat_push_nobody_off_a_thin_link() {
    let mut sim = start(haven());
    let listener = join_at(&mut sim, "rate=24kbit", Vec3::new(90.0, 9.0, 90.0));
    let talkers: Vec<_> = (0..12).map(|_| sim.add_bot(sim.bot_setup())).collect();
    sim.run(ms(3_000)).unwrap();
    let guild = |message| Command::Guild { name: "owls".into(), message };
    for &bot in talkers.iter().chain([&listener]) {
        say(&mut sim, bot, &guild(guild::Message::Join));
        sim.run(ms(200)).unwrap();
    }
    say(&mut sim, talkers[0], &guild(guild::Message::SetMotto { motto: "x".repeat(900) }));
    for round in 0..3_000 {
        let talker = talkers[round % talkers.len()];
        say(&mut sim, talker, &guild(guild::Message::Deposit { gold: 1 }));
        say(&mut sim, talker, &Command::Chat { channel: Channel::Guild, text: "x".repeat(900) });
        sim.run(ms(100)).unwrap();
    }
    sim.run(ms(30_000)).unwrap();
    let last_view = take_events(&mut sim, listener).into_iter().rfind(|event| matches!(event, Event::Guild { .. }));
    assert!(
        sim.bot(listener).is_playing() && matches!(last_view, Some(Event::Guild { gold: 3_000, .. })),
        "{last_view:?}"
    );
}
