//! `sim` and `lag`.

use std::fmt;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use serde::Serialize;
use tickmesh_client::Config;
use tickmesh_core::Rules;
use tickmesh_core::cluster::publishing::refuse_cut_over;
use tickmesh_lab::variations;
use tickmesh_lab::{Inspect, Link, Proxy, Report, Setup, Sighting, Sim};
use tickmesh_service::ServiceError;
use tokio_util::sync::CancellationToken;

use crate::bots::{self, RunFlags, Scripts};
use crate::flags::{SettingFlags, duration, load_world};
use crate::log::say;
use crate::runtime::cancel_on_signal;
use crate::services::public_address;
use crate::table::plain;

#[derive(Args)]
pub(crate) struct SimFlags {
    #[command(flatten)]
    run: RunFlags,
    /// Crash, freeze and part servers and publish changed worlds at random, then heal them. With no --script, the bots take every script in turn
    #[arg(long)]
    faults: bool,
    /// A world for --faults to publish, in place of its own changes to --world; give it once for each
    #[arg(long, value_name = "W", requires = "faults")]
    publish: Vec<PathBuf>,
    /// Replay each zone as it runs, to find rules that read a clock or depend on a hash map's order
    #[arg(long)]
    replay: bool,
    #[command(flatten)]
    settings: SettingFlags,
}

#[derive(Serialize)]
struct SimReport {
    seed: u64,
    #[serde(flatten)]
    report: Report,
    #[serde(flatten)]
    sighting: Sighting,
    #[serde(skip_serializing_if = "Option::is_none")]
    replayed_frames: Option<u64>,
}

impl fmt::Display for SimReport {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Sighting { mean_drawn_error_m, drawn_freezes, drawn_jumps, drawn_samples, .. } = self.sighting;
        writeln!(out, "{}", self.report)?;
        let error_cm = mean_drawn_error_m * 100.0;
        writeln!(
            out,
            "drawn       {error_cm:.1} cm off; {drawn_freezes} freezes and {drawn_jumps} jumps in {drawn_samples} samples"
        )?;
        if let Some(frames) = self.replayed_frames {
            writeln!(out, "replayed    {frames} frames compared, and none differed")?;
        }
        write!(out, "invariants  all held, with seed {}", self.seed)
    }
}

pub(crate) fn sim(
    SimFlags { run, faults, publish, replay, settings }: SimFlags,
    rules: Arc<Rules>,
    scripts: &Scripts,
) -> anyhow::Result<()> {
    let scripts: Vec<_> = match (run.script.is_empty(), faults) {
        (true, true) => scripts.0.iter().map(|&(_, make)| make).collect(),
        (true, false) => scripts.find(&["walk".into()])?,
        (false, _) => scripts.find(&run.script)?,
    };
    if let Err(why) = rules.new_character("bot-0", &run.scripting.character_data) {
        anyhow::bail!("the game refuses a bot's character, with this --character-data: {why}");
    }
    let world = run.world.load_to_run(&rules)?;
    let mut fault_worlds = if faults && publish.is_empty() { variations(&world) } else { Vec::new() };
    for source in &publish {
        let (other, _) = load_world(source, &rules)?;
        refuse_cut_over(&world, &other).map_err(anyhow::Error::msg)?;
        fault_worlds.extend([other, (*world).clone()]);
    }
    let mut setup = Setup::with_rules(world, rules, run.seed);
    setup.settings = settings.settings()?;
    (setup.zone_servers, setup.gateways) = match (faults, setup.settings.split_players) {
        (true, _) => (3, 2),
        (false, 0) => (2, 1),
        (false, _) => (3, 1),
    };
    let (mut sim, bar) = (Sim::new(setup), bots::progress_bar(&run)?);
    let mut bot = run.scripting.apply(sim.bot_setup());
    (sim.fault_worlds, sim.checks_replays) = (fault_worlds, replay);
    if faults {
        // One that logs in again may find another world.
        let movement = std::mem::replace(&mut bot.config, Config::without_world()).movement;
        bot.config.movement = movement;
        bot.config.crowds = true;
    }
    (bot.link, bot.rejoins, bot.config.tolerance_m) = (run.link, faults, run.tolerance_m);
    for setup in bots::setups(&bot, &scripts, run.count, run.observers) {
        sim.add_bot(setup);
    }
    let (start, mut outcome) = (sim.now(), if faults { sim.run_with_faults(run.duration) } else { Ok(()) });
    while !faults && outcome.is_ok() && sim.now() < start + run.duration {
        outcome = sim.run(Duration::from_secs(1).min(start + run.duration - sim.now()));
        bar.inc(1);
    }
    bar.finish_and_clear();
    sim.warnings().iter().for_each(|warning| say(format_args!("warning: {}", plain(warning))));
    if let Some(recording) = sim.failed_replay() {
        let path = tempfile::Builder::new().prefix("sim-").suffix(".tmrec").tempfile()?.keep()?.1;
        std::fs::write(&path, recording)?;
        say(format_args!("`replay {}` runs the zone that differs again", path.display()));
    }
    outcome?;
    let replayed_frames = replay.then(|| sim.replayed_frames());
    bots::print(
        &SimReport { seed: run.seed, report: sim.report(), sighting: sim.sighting(), replayed_frames },
        run.json,
    )?;
    bots::warn_of_absent(&sim.report());
    bots::warn_of_unread_arguments(&bot);
    bots::check_scripts(&sim.report())?;
    anyhow::ensure!(
        sim.report().connected > 0,
        "no bot entered the world; give a longer --duration or a better --link"
    );
    Ok(())
}

#[derive(Args)]
pub(crate) struct LagFlags {
    /// Where clients send. Give it to the gateway as --public-udp
    #[arg(long, value_name = "A")]
    listen: SocketAddr,
    /// The gateway's --udp
    #[arg(long, value_name = "A", value_parser = public_address)]
    to: SocketAddr,
    /// Each client's link, like rtt=200ms,jitter=20ms,loss=40%,dup=1%,burst=4,reorder=1%,rate=64kbit,outage=3s,every=20s
    #[arg(long, value_name = "L")]
    link: Link,
    /// What all chance follows from
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Stop after this long
    #[arg(long = "for", value_name = "TIME", value_parser = duration)]
    limit: Option<Duration>,
}

pub(crate) async fn lag(LagFlags { listen, to, link, seed, limit }: LagFlags) -> anyhow::Result<()> {
    anyhow::ensure!(listen != to, "--listen and --to are both {to}; give the gateway's address as --to");
    bots::allow_many_sockets();
    let mut proxy =
        Proxy::bind(listen, to, link, seed).map_err(|error| ServiceError::bind("--listen", listen, &error))?;
    let (stop, start) = (CancellationToken::new(), std::time::Instant::now());
    cancel_on_signal(stop.clone())?;
    say(format_args!("forwarding {} to {to}", proxy.address()?));
    let should_stop = move || stop.is_cancelled() || limit.is_some_and(|limit| start.elapsed() > limit);
    Ok(tokio::task::spawn_blocking(move || proxy.run(should_stop)).await??)
}
