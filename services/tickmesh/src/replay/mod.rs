//! `replay`.

mod film;
mod trace;

use std::fmt;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, ensure};
use clap::Args;
use serde::Serialize;
use tickmesh_core::Rules;
use tickmesh_core::replay::{Difference, Panic, Replay};
use tickmesh_wire::{EntityId, Tick};
use tickmesh_world::World;

use self::film::Film;
use self::trace::{Line, Tracer};
use crate::log::say;
use crate::table::plain;
use crate::{bots, page, runtime};

#[derive(Args)]
pub(crate) struct Flags {
    /// A recording, from `admin record` or from a zone server's folder
    file: PathBuf,
    /// Refuse a recording that is not of this world. None is needed, since a recording holds its own
    #[arg(long, value_name = "W")]
    world: Option<PathBuf>,
    /// Print this entity's inputs, commands, events, shots and state
    #[arg(long, value_name = "ID")]
    entity: Option<u64>,
    /// The first tick to print
    #[arg(long, value_name = "TICK", requires = "entity")]
    from: Option<u64>,
    /// The last tick to print
    #[arg(long, value_name = "TICK", requires = "entity")]
    to: Option<u64>,
    /// Then serve a page that plays it, at this loopback address, until stopped
    #[arg(long, value_name = "A")]
    web: Option<SocketAddr>,
    /// The folder of that page [default: the sample's, examples/browser/dist]
    #[arg(long, value_name = "DIR", default_value = page::SAMPLE_FOLDER, hide_default_value = true)]
    page: PathBuf,
    /// Print JSON, for scripts
    #[arg(long)]
    json: bool,
}

#[derive(Default, Serialize)]
struct Report {
    cause: String,
    first_tick: Tick,
    last_tick: Tick,
    ticks: u64,
    /// Between the first and the last, as when the zone moved or started again.
    missing_ticks: u64,
    mismatches: u64,
    first_mismatch: Option<Difference>,
    panic: Option<Panic>,
    cut_short: bool,
    trace: Vec<Line>,
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.trace.iter().try_for_each(|line| writeln!(out, "{line}"))?;
        writeln!(out, "cause       {}", plain(&self.cause))?;
        write!(
            out,
            "ticks       {}, from {} to {}\nmismatches  {}",
            self.ticks, self.first_tick.0, self.last_tick.0, self.mismatches
        )?;
        self.first_mismatch.iter().try_for_each(|first| write!(out, ", the first at {first}"))?;
        let Some(Panic { tick, message, was_recorded, is_repeated }) = &self.panic else { return Ok(()) };
        let whose = match (was_recorded, is_repeated) {
            (true, true) => "repeated",
            (true, false) => "not repeated",
            (false, _) => "in the replay alone",
        };
        write!(out, "\npanic       at tick {}, {whose}: {}", tick.0, plain(message))
    }
}

/// A recording with a publish in it has several worlds, and any will do.
fn check_world(replay: &Replay, source: &Path, rules: &Rules) -> anyhow::Result<()> {
    let fingerprint = World::load(source)?.fingerprint(rules.movement());
    let is_recorded = replay.worlds().any(|world| world.fingerprint(rules.movement()) == fingerprint);
    ensure!(
        is_recorded,
        "the recording is of another world than {}; leave --world out to use its own",
        source.display()
    );
    Ok(())
}

pub(crate) fn run(flags: Flags, rules: Arc<Rules>) -> anyhow::Result<()> {
    let name = flags.file.display().to_string();
    let refused = |why: String| anyhow::anyhow!("{name}: {why}");
    let listener = flags.web.map(film::bind).transpose()?;
    let file = std::fs::read(&flags.file).with_context(|| name.clone())?;
    let mut replay = Replay::open(file.into(), rules.clone()).map_err(refused)?;
    let span = Tick(flags.from.unwrap_or(0))..=Tick(flags.to.unwrap_or(u64::MAX));
    let mut tracer = flags.entity.map(|id| Tracer::new(EntityId(id), span));
    let mut film = listener.is_some().then(Film::default);
    if tracer.is_some() || film.is_some() {
        replay.note_shots();
    }
    let mut report = Report { cause: replay.cause().into(), first_tick: replay.tick() + 1, ..Report::default() };
    while let Some(pass) = replay.next_pass().map_err(refused)? {
        tracer.iter_mut().for_each(|tracer| tracer.note(&pass, &replay));
        film.iter_mut().for_each(|film| film.note(&pass, &replay));
        report.ticks += pass.ticks;
        report.mismatches += u64::from(pass.difference.is_some());
        report.first_mismatch = report.first_mismatch.or(pass.difference);
    }
    flags.world.iter().try_for_each(|source| check_world(&replay, source, &rules))?;
    (report.last_tick, report.panic, report.cut_short) = (replay.tick(), replay.panic().cloned(), !replay.is_whole());
    report.missing_ticks = (report.last_tick.0 + 1).saturating_sub(report.first_tick.0 + report.ticks);
    report.trace = tracer.map(Tracer::finish).transpose()?.unwrap_or_default();
    bots::print(&report, flags.json)?;
    if report.missing_ticks > 0 {
        say(format_args!(
            "warning: {} ticks are missing, as when a zone moves, restarts or stalls",
            report.missing_ticks
        ));
    }
    if replay.has_more() {
        say(format_args!("warning: what follows the panic in {name} is not replayed"));
    }
    if report.cut_short {
        say(format_args!("warning: {name} is cut short; it was replayed up to the cut"));
    }
    if let Some((film, listener)) = film.zip(listener) {
        runtime::block_on(film.serve(&replay, listener, flags.page))?;
    }
    ensure!(report.mismatches == 0, "{} frames differ from the recording", report.mismatches);
    ensure!(report.panic.is_none_or(|panic| panic.was_recorded), "these rules panic where the zone's did not");
    Ok(())
}
