//! `bots`: gets tokens from control for a swarm, and reports.

use std::io::Write;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use tickmesh_client::Config;
use tickmesh_core::Rules;
use tickmesh_gateway::Dialer;
use tickmesh_lab::{BotSetup, Link, MakeScript, Report, Swarm};
use tickmesh_proto::admin::{IssueTokenRequest, IssueTokenResponse};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tonic::Code;

use crate::flags::{WorldFlag, duration};
use crate::log::say;
use crate::remote::{Remote, RemoteFlags};
use crate::runtime::cancel_on_signal;
use crate::tunnels::{TransportFlags, connect_through};

pub(crate) const MAX_BOTS: i64 = 100_000;
/// Tokens asked for at once.
const CONCURRENCY: usize = 32;
const TOKEN_TIMEOUT: Duration = Duration::from_secs(8);
/// How long control may be unreachable at the start before that is taken as a wrong address.
const FIRST_CONTACT: Duration = Duration::from_secs(3);
/// For the tunnels' tasks to send the bots' logouts.
const TUNNEL_FAREWELL: Duration = Duration::from_millis(500);

/// The scripts that the binary has.
pub(crate) struct Scripts(pub(crate) Vec<(&'static str, MakeScript)>);

impl Scripts {
    pub(crate) fn find(&self, names: &[String]) -> anyhow::Result<Vec<MakeScript>> {
        let known = self.0.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
        let find = |name: &String| {
            self.0.iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim())).map(|&(_, make)| make)
        };
        names
            .iter()
            .map(|name| find(name).with_context(|| format!("--script {name:?} is not known; give one of {known}")))
            .collect()
    }
}

/// What any verb that runs bots can tell them.
#[derive(Args, Clone)]
pub(crate) struct ScriptFlags {
    /// A value for the scripts; give it once for each
    #[arg(long, value_name = "NAME=VALUE", value_parser = script_argument)]
    script_arg: Vec<(String, String)>,
    /// The JSON that new bots' characters are created with
    #[arg(long, value_name = "JSON", default_value = "", hide_default_value = true)]
    pub(crate) character_data: String,
}

fn script_argument(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("give NAME=VALUE, such as logouts=0.2")?;
    Ok((name.trim().into(), value.trim().into()))
}

impl ScriptFlags {
    pub(crate) fn apply(&self, mut setup: BotSetup) -> BotSetup {
        setup.character_data = self.character_data.clone();
        self.script_arg.iter().fold(setup, |setup, (name, value)| setup.with_argument(name, value))
    }
}

pub(crate) fn warn_of_unread_arguments(setup: &BotSetup) {
    for name in setup.unread_arguments() {
        say(format_args!("warning: no script read --script-arg {name:?}"));
    }
}

/// Fails if a script has.
pub(crate) fn check_scripts(report: &Report) -> anyhow::Result<()> {
    let failures = &report.score.failures;
    anyhow::ensure!(failures.is_empty(), "a script failed the run: {}", failures.join("; "));
    Ok(())
}

/// What `bots` and `sim` have in common.
#[derive(Args)]
pub(crate) struct RunFlags {
    #[command(flatten)]
    pub(crate) world: WorldFlag,
    /// How many bots
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=MAX_BOTS))]
    pub(crate) count: u32,
    /// Only so many bots follow the entities in view. The others play and acknowledge, which costs this machine less [default: all]
    #[arg(long, value_name = "N")]
    pub(crate) observers: Option<u32>,
    /// For how long, such as 20s or 10m
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub(crate) duration: Duration,
    /// What they do: walk (the default), romp, cross, flock or one of the game's; or several, with commas between
    #[arg(long, value_name = "S", value_delimiter = ',')]
    pub(crate) script: Vec<String>,
    #[command(flatten)]
    pub(crate) scripting: ScriptFlags,
    /// Each bot's link, like rtt=200ms,jitter=20ms,loss=40%,dup=1%,burst=4,reorder=1%,rate=64kbit,outage=3s,every=20s
    #[arg(long, value_name = "L", default_value = "", hide_default_value = true)]
    pub(crate) link: Link,
    /// What their accounts and all chance follow from
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub(crate) seed: u64,
    /// Leave a prediction alone if it is within this many metres of the server's; 0 is exact
    #[arg(long, value_name = "M", default_value_t = 0.0, value_parser = tolerance)]
    pub(crate) tolerance_m: f32,
    /// Print one JSON object
    #[arg(long)]
    pub(crate) json: bool,
}

fn tolerance(text: &str) -> Result<f32, &'static str> {
    text.parse().ok().filter(|metres| (0.0..=10.0).contains(metres)).ok_or("give a number from 0 to 10")
}

#[derive(Args)]
pub(crate) struct Flags {
    #[command(flatten)]
    run: RunFlags,
    /// What the characters' names start with
    #[arg(long, value_name = "PREFIX", default_value = "bot")]
    name: String,
    /// Log out after about this long, and in again; and log in again after a lost session
    #[arg(long, value_name = "TIME", value_parser = duration)]
    stay: Option<Duration>,
    /// If the world is full, wait in the login queue
    #[arg(long)]
    queue: bool,
    #[command(flatten)]
    transport: TransportFlags,
    #[command(flatten)]
    remote: RemoteFlags,
}

/// Which bots to run.
pub(crate) struct Plan {
    config: Config,
    scripts: Vec<MakeScript>,
    scripting: ScriptFlags,
    link: Link,
    count: u32,
    observers: Option<u32>,
    seed: u64,
    account: String,
    name: String,
    rejoins: bool,
    queues: bool,
    stay: Option<Duration>,
    dialer: Option<Dialer>,
}

impl Plan {
    pub(crate) fn endless(config: Config, scripts: Vec<MakeScript>, scripting: ScriptFlags, count: u32) -> Self {
        let (account, name) = ("dev-bot".into(), "bot".into());
        Self {
            config,
            scripts,
            scripting,
            link: Link::default(),
            count,
            observers: None,
            seed: 0,
            account,
            name,
            rejoins: true,
            queues: false,
            stay: None,
            dialer: None,
        }
    }
}

/// One for each bot. They take the scripts in turn, and the first are the observers.
pub(crate) fn setups(
    setup: &BotSetup,
    scripts: &[MakeScript],
    count: u32,
    observers: Option<u32>,
) -> impl Iterator<Item = BotSetup> {
    (0..count).zip(scripts.iter().cycle()).map(move |(index, &script)| {
        let mut setup = setup.clone().with_script(script);
        setup.is_observer = observers.is_none_or(|observers| index < observers);
        setup
    })
}

/// One socket for each bot is more than a shell's usual limit allows.
pub(crate) fn allow_many_sockets() {
    #[cfg(unix)]
    if let Ok((_, most)) = nix::sys::resource::getrlimit(nix::sys::resource::Resource::RLIMIT_NOFILE) {
        _ = nix::sys::resource::setrlimit(nix::sys::resource::Resource::RLIMIT_NOFILE, most.min(1 << 20), most);
    }
}

/// How asking for tokens has gone.
struct Asking {
    /// Turned to the replica that last gave a token.
    remote: Remote,
    has_contact: bool,
    is_hopeless: bool,
    last_failure: Option<anyhow::Error>,
}

async fn get_token(request: IssueTokenRequest, asking: &Mutex<Asking>) -> Option<IssueTokenResponse> {
    let mut remote = asking.lock().expect("no holder panics").remote.clone();
    for _ in 0..remote.replicas() {
        let answer = tokio::time::timeout(TOKEN_TIMEOUT, remote.accounts().issue_token(request.clone())).await;
        let answer = answer.unwrap_or_else(|_| Err(tonic::Status::deadline_exceeded("control did not answer")));
        let mut asking = asking.lock().expect("no holder panics");
        asking.has_contact |= !answer.as_ref().is_err_and(Remote::is_unreachable);
        let status = match answer {
            Ok(response) => {
                asking.remote = remote;
                let response = response.into_inner();
                if response.queue_place > 0 {
                    asking.last_failure = Some(anyhow!("the world is full, and bots waited in the login queue"));
                }
                return Some(response);
            }
            Err(status) => status,
        };
        asking.is_hopeless |=
            matches!(status.code(), Code::Unauthenticated | Code::InvalidArgument | Code::Unimplemented);
        asking.last_failure = Some(remote.explain(&status));
        remote.rotate();
    }
    None
}

/// Plays until `goes_on` says no. With the report comes the last reason for which a token was refused.
pub(crate) async fn play(
    plan: Plan,
    mut remote: Remote,
    mut goes_on: impl FnMut(Duration, usize) -> bool + Send + 'static,
) -> anyhow::Result<(Report, Option<anyhow::Error>)> {
    allow_many_sockets();
    remote.find_replica().await;
    let asking = Arc::new(Mutex::new(Asking { remote, has_contact: false, is_hopeless: false, last_failure: None }));
    let runtime = tokio::runtime::Handle::current();
    let (shared, permits, (replies, tokens)) =
        (asking.clone(), Arc::new(Semaphore::new(CONCURRENCY)), std::sync::mpsc::channel());
    let Plan { config, scripts, scripting, link, count, observers, seed, account, name, rejoins, queues, stay, dialer } =
        plan;
    let character_data = scripting.character_data.clone();
    let ask = move |index| {
        let request = IssueTokenRequest {
            account_id: format!("{account}-{index}"),
            character_name: format!("{name}-{index}"),
            must_exist: false,
            character_data: character_data.clone(),
            wait_in_queue: queues,
        };
        let (asking, permits, replies) = (shared.clone(), permits.clone(), replies.clone());
        runtime.spawn(async move {
            let permit = permits.acquire().await;
            let answer = get_token(request, &asking).await.unwrap_or_default();
            drop(permit);
            if answer.queue_place > 0 {
                // The bot asks again once it hears that there is no token.
                tokio::time::sleep(Duration::from_secs(answer.retry_after_s.into())).await;
            }
            replies.send((index, Some(answer.token).filter(|token| !token.is_empty())))
        });
    };
    let run = tokio::task::spawn_blocking(move || {
        let mut setup = scripting.apply(BotSetup::new(config));
        (setup.link, setup.rejoins, setup.stay) = (link, rejoins, stay);
        let setups: Vec<_> = setups(&setup, &scripts, count, observers).collect();
        let mut swarm = Swarm::new(&setups, seed, ask, tokens);
        if let Some(dialer) = dialer {
            connect_through(&mut swarm, dialer);
        }
        let report = swarm.run(|elapsed, playing| {
            let asking = asking.lock().expect("no holder panics");
            !asking.is_hopeless
                && (asking.has_contact || asking.last_failure.is_none() || elapsed < FIRST_CONTACT)
                && goes_on(elapsed, playing)
        });
        warn_of_unread_arguments(&setup);
        report.map(|report| (report, asking.lock().expect("no holder panics").last_failure.take()))
    });
    run.await?.context("a bot's socket would not open; raise `ulimit -n`, or run fewer")
}

pub(crate) fn print(report: &(impl serde::Serialize + std::fmt::Display), json: bool) -> anyhow::Result<()> {
    Ok(writeln!(std::io::stdout(), "{}", if json { serde_json::to_string(report)? } else { report.to_string() })?)
}

/// A session is lost only after 100 s of silence, so a run can end with no disconnect and nobody playing.
pub(crate) fn warn_of_absent(report: &Report) {
    let Report { playing_at_end, connected, .. } = report;
    if playing_at_end < connected {
        say(format_args!("warning: only {playing_at_end} of {connected} bots were still playing at the end"));
    }
}

pub(crate) fn progress_bar(run: &RunFlags) -> anyhow::Result<ProgressBar> {
    let bar = if run.json { ProgressBar::hidden() } else { ProgressBar::new(run.duration.as_secs()) };
    Ok(bar.with_style(ProgressStyle::with_template("{bar:40} {pos}/{len} s  {msg}")?))
}

pub(crate) async fn run(flags: Flags, rules: Arc<Rules>, scripts: Scripts) -> anyhow::Result<()> {
    let Flags { run, name, stay, queue, transport, remote } = flags;
    let scripts = scripts.find(&if run.script.is_empty() { vec!["walk".into()] } else { run.script.clone() })?;
    let mut plan = Plan::endless(run.world.client_config(&rules)?, scripts, run.scripting.clone(), run.count);
    (plan.link, plan.seed, plan.account, plan.name) = (run.link, run.seed, format!("bot-{}", run.seed), name);
    (plan.rejoins, plan.stay, plan.config.tolerance_m) = (stay.is_some(), stay, run.tolerance_m);
    plan.queues = queue;
    plan.observers = run.observers;
    let dialer = transport.dialer()?;
    plan.dialer = dialer.clone();
    let (bar, stop) = (progress_bar(&run)?, CancellationToken::new());
    cancel_on_signal(stop.clone())?;
    let shown = bar.clone();
    let goes_on = move |elapsed: Duration, playing| {
        shown.set_position(elapsed.as_secs());
        shown.set_message(format!("{playing} of {} playing", run.count));
        elapsed < run.duration && !stop.is_cancelled()
    };
    let (report, failure) = play(plan, remote.connect()?, goes_on).await?;
    bar.finish_and_clear();
    if dialer.is_some() {
        tokio::time::sleep(TUNNEL_FAREWELL).await;
    }
    print(&report, run.json)?;
    warn_of_absent(&report);
    check_scripts(&report)?;
    if let Some(problem) = &report.download_problem {
        let problem = format!(
            "the world did not download: {problem}; check the gateway's --web, --public-web and --public-packs"
        );
        anyhow::ensure!(report.connected > 0, "no bot entered the world: {problem}");
        say(format_args!("warning: {problem}"));
    }
    let way = if dialer.is_some() {
        "the bots reach the gateway's --public-web"
    } else {
        "UDP reaches the gateway's --public-udp"
    };
    let why = dialer.and_then(|dialer| dialer.last_failure()).or(report.goodbyes.keys().next().cloned());
    match why.map(|why| anyhow!(why)).or(failure) {
        Some(why) if report.connected == 0 => Err(why.context("no bot entered the world")),
        None if report.connected == 0 => {
            bail!("no bot entered the world; check that {way}")
        }
        Some(why) if report.connected < run.count.into() => {
            say(format_args!("warning: only {} of {} bots entered the world: {why:#}", report.connected, run.count));
            Ok(())
        }
        _ => Ok(()),
    }
}
