//! What a run of bots came to, as their clients counted it.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use serde::Serialize;
use tickmesh_client::{Reason, Stats};

use crate::ages::Ages;
use crate::bot::Bot;
use crate::script::Score;

/// A bot that has had no snapshot for this long is not playing.
const SILENCE: Duration = Duration::from_secs(2);

/// Totals and means over all bots, from each one's first spawn. Its JSON is what `--json` prints.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// Bots that entered the world.
    pub connected: u64,
    /// Bots that had a snapshot in the last 2 s of the run.
    pub playing_at_end: u64,
    /// Sessions lost.
    pub disconnects: u64,
    /// Sessions resumed.
    pub resumes: u64,
    /// Ticks predicted.
    pub player_ticks: u64,
    /// Comparisons with the server's state.
    pub checks: u64,
    /// Comparisons that failed.
    pub corrections: u64,
    /// Comparisons that differed, and were left alone as within the tolerance.
    pub tolerated_checks: u64,
    /// Snaps, the first spawn aside.
    pub snaps: u64,
    /// Ticks on which the server had no input.
    pub starved_ticks: u64,
    /// The depth of the server's jitter buffer.
    pub mean_buffer_ticks: f64,
    /// The length of a bot's path, by the server's positions.
    pub mean_distance_m: f64,
    /// Entities in an observer's view.
    pub mean_visible: f64,
    /// Changes of zone.
    pub handoffs: u64,
    /// The longest wait for a snapshot, one that is still open included.
    pub max_snapshot_gap_ms: u64,
    /// Snapshots that a bot got each second.
    pub snapshots_per_s: f64,
    /// For moving entities in view that are not far: ticks since each was updated, at each snapshot.
    pub mean_entity_age_ticks: f64,
    /// The same for the nearest 32.
    pub near_age_ticks: f64,
    /// The time since an update that 99% of all in view were within.
    pub far_age_ms: u64,
    /// UDP payload to each client.
    pub down_kbit_s: f64,
    /// UDP payload from each client.
    pub up_kbit_s: f64,
    /// The largest datagram either way.
    pub max_datagram_bytes: usize,
    /// Own abilities that were predicted, and that the server confirmed.
    pub abilities: u64,
    /// Effects of others that changed a bot's movement.
    pub surprises: u64,
    /// Ticks that the server had a bot standing on a platform.
    pub ridden_ticks: u64,
    /// New worlds that bots went on to play in, summed over the bots.
    pub world_changes: u64,
    /// What the scripts counted.
    #[serde(flatten)]
    pub score: Score,
    /// Why sessions were lost or logins refused, and how often.
    pub goodbyes: BTreeMap<String, u64>,
    /// Where and how the first correction of up to three bots differed from the server.
    pub desyncs: Vec<String>,
    /// Why some bot's download of a world was failing at the end.
    #[serde(skip)]
    pub download_problem: Option<String>,
}

impl Report {
    /// Adds up some bots, whose run lasted until `end`.
    pub(crate) fn of<'a>(bots: impl IntoIterator<Item = &'a Bot>, end: Duration) -> Self {
        let (mut report, mut sessions) = (Self::default(), Vec::<Stats>::new());
        let (mut ages, mut observed) = (Ages::default(), Vec::<Stats>::new());
        for bot in bots {
            let before = sessions.len();
            let all = bot.ended.iter().map(|(stats, _)| *stats).chain(bot.client().map(|client| client.stats()));
            sessions.extend(all.filter(|stats| stats.snapshots > 0));
            report.connected += u64::from(sessions.len() > before);
            report.playing_at_end += u64::from(bot.snapshot_at.is_some_and(|at| end.saturating_sub(at) <= SILENCE));
            report.score.add(&bot.score);
            if bot.is_observer() {
                ages.add(&bot.ages);
                observed.extend(&sessions[before..]);
            }
            report.download_problem = report.download_problem.or(bot.download_problem.clone());
            report.desyncs.extend(bot.first_correction.clone().filter(|_| report.desyncs.len() < 3));
            for (stats, goodbye) in bot.ended.iter().filter(|(_, goodbye)| goodbye.reason != Reason::Left) {
                report.disconnects += u64::from(stats.snapshots > 0);
                *report.goodbyes.entry(goodbye.to_string()).or_default() += 1;
            }
        }
        let sum = |count: fn(&Stats) -> u64| sessions.iter().map(count).sum::<u64>();
        let observed = |count: fn(&Stats) -> u64| observed.iter().map(count).sum::<u64>() as f64;
        let ratio = |amount: f64, per: f64| if per > 0.0 { amount / per } else { 0.0 };
        let (snapshots, played_s) =
            (sum(|it| it.snapshots) as f64, sum(|it| it.played.as_micros() as u64) as f64 / 1e6);
        Self {
            resumes: sum(|it| it.resumes),
            player_ticks: sum(|it| it.ticks),
            checks: sum(|it| it.checks),
            corrections: sum(|it| it.corrections),
            tolerated_checks: sum(|it| it.tolerated_checks),
            abilities: sum(|it| it.abilities),
            surprises: sum(|it| it.surprises),
            ridden_ticks: sum(|it| it.ridden_ticks),
            world_changes: sum(|it| it.world_changes),
            snaps: sum(|it| it.snaps),
            starved_ticks: sum(|it| it.starved_ticks),
            mean_buffer_ticks: ratio(sum(|it| it.buffer_ticks_sum) as f64, snapshots),
            mean_distance_m: ratio(sessions.iter().map(|it| it.distance_m).sum(), report.connected as f64),
            mean_visible: ratio(observed(|it| it.visible_sum), observed(|it| it.snapshots)),
            handoffs: sum(|it| it.handoffs),
            max_snapshot_gap_ms: sessions.iter().map(|it| it.max_snapshot_gap.as_millis() as u64).max().unwrap_or(0),
            snapshots_per_s: ratio(snapshots, played_s),
            mean_entity_age_ticks: ratio(observed(|it| it.age_ticks_sum), observed(|it| it.moving_sum)),
            near_age_ticks: ages.mean_near_ticks(),
            far_age_ms: ages.p99_ms(),
            down_kbit_s: ratio(sum(|it| it.bytes_down) as f64 / 125.0, played_s),
            up_kbit_s: ratio(sum(|it| it.bytes_up) as f64 / 125.0, played_s),
            max_datagram_bytes: sessions.iter().map(|it| it.max_datagram_bytes).max().unwrap_or(0),
            ..report
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { connected, disconnects, resumes, handoffs, player_ticks, checks, corrections, snaps, .. } = self;
        let Self { mean_buffer_ticks, snapshots_per_s, max_snapshot_gap_ms, down_kbit_s, up_kbit_s, .. } = self;
        let Self { mean_visible, mean_entity_age_ticks, mean_distance_m, max_datagram_bytes, .. } = self;
        let Score { shots, hits, clamped_shots, unanswered_shots, takeoffs, max_takeoff_ms, trades, .. } = self.score;
        let starved = 100.0 * self.starved_ticks as f64 / (*player_ticks).max(1) as f64;
        writeln!(out, "sessions    {connected} connected, {disconnects} lost, {resumes} resumed, {handoffs} handoffs")?;
        writeln!(out, "at the end  {} playing", self.playing_at_end)?;
        writeln!(out, "prediction  {player_ticks} ticks, {checks} checks, {corrections} corrections, {snaps} snaps")?;
        if self.tolerated_checks > 0 {
            writeln!(out, "tolerated   {} of the checks differed, within the tolerance", self.tolerated_checks)?;
        }
        writeln!(out, "buffer      {mean_buffer_ticks:.1} ticks deep, starved on {starved:.2}% of ticks")?;
        writeln!(out, "snapshots   {snapshots_per_s:.1} a second, longest gap {max_snapshot_gap_ms} ms")?;
        writeln!(out, "view        {mean_visible:.1} entities, {mean_entity_age_ticks:.2} ticks old")?;
        let Self { near_age_ticks, far_age_ms, .. } = self;
        writeln!(
            out,
            "ages        the nearest 32 {near_age_ticks:.2} ticks old, and 99% of all under {far_age_ms} ms"
        )?;
        writeln!(
            out,
            "traffic     {down_kbit_s:.1} kbit/s down, {up_kbit_s:.1} up, largest {max_datagram_bytes} bytes"
        )?;
        write!(out, "distance    {mean_distance_m:.0} m each")?;
        if self.abilities + self.surprises > 0 {
            write!(out, "\nabilities   {} confirmed, and {} effects of others", self.abilities, self.surprises)?;
        }
        if self.ridden_ticks > 0 {
            write!(out, "\nplatforms   ridden for {} ticks", self.ridden_ticks)?;
        }
        if self.world_changes > 0 {
            write!(out, "\nnew worlds  {}", self.world_changes)?;
        }
        if shots > 0 {
            write!(out, "\nshots       {shots}, of which {hits} hit and {clamped_shots} were past the rewind limit")?;
        }
        if unanswered_shots > 0 {
            write!(out, "\nunanswered  {unanswered_shots} more shots, on which the server did not rule")?;
        }
        if takeoffs > 0 {
            write!(out, "\ntake-offs   {takeoffs}, the slowest in {max_takeoff_ms} ms")?;
        }
        if trades > 0 {
            write!(out, "\ntrades      {trades}")?;
        }
        if self.score.quests > 0 {
            write!(out, "\nquests      {}", self.score.quests)?;
        }
        if self.score.kills + self.score.bites > 0 {
            write!(out, "\nhunting     {} kills, {} bites", self.score.kills, self.score.bites)?;
        }
        if self.score.sales + self.score.mails > 0 {
            write!(out, "\nmarket      {} sales, {} mails", self.score.sales, self.score.mails)?;
        }
        for (name, count) in &self.score.counts {
            write!(out, "\ncounted     {count} {name}")?;
        }
        self.desyncs.iter().try_for_each(|desync| write!(out, "\ndesync      {desync}"))?;
        self.goodbyes.iter().try_for_each(|(why, count)| write!(out, "\nturned away {count} times: {why}"))
    }
}
