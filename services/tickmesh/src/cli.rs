//! The command line. Each flag also has a variable: `--public-udp` has `TICKMESH_PUBLIC_UDP`.

use std::io::Write;
use std::path::PathBuf;

use clap::builder::BoolishValueParser;
use clap::error::{ContextKind, ErrorKind};
use clap::{ArgAction, CommandFactory, FromArgMatches, Parser};

use crate::log::say;
use crate::{admin, bots, data, dev, replay, services, tools, world};

/// One seamless world over many servers
#[derive(Parser)]
#[command(name = "tickmesh", version, max_term_width = 120)]
pub(crate) enum Command {
    /// Run every service in one process, with SQLite and no set-up
    Dev(dev::Flags),
    /// Run a control replica: placement, tokens, the admin API and the live map
    Control(services::ControlFlags),
    /// Run a zone server
    Zone(services::ZoneFlags),
    /// Run a gateway
    Gateway(services::GatewayFlags),
    /// Look at and manage a running world
    Admin(admin::Flags),
    /// Play with bots over real sockets, and report how it went
    Bots(bots::Flags),
    /// Run servers and bots on a simulated clock, checking invariants
    Sim(tools::SimFlags),
    /// Run a recording again and compare every frame, or play it in a browser
    Replay(replay::Flags),
    /// Forward UDP through a bad link
    Lag(tools::LagFlags),
    /// Work with world files and levels
    #[command(subcommand)]
    World(world::Verb),
    /// Read a database as this build would
    #[command(subcommand)]
    Data(data::Verb),
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
}

fn variable(flag: &str) -> String {
    format!("TICKMESH_{}", flag.to_uppercase().replace('-', "_"))
}

/// The variables of an admin verb's flags have its name in them, so that none of a service's is taken for an order.
fn with_variables(command: clap::Command, world: &'static str, is_admin_verb: bool) -> clap::Command {
    let prefix = if is_admin_verb { format!("{}-", command.get_name()) } else { String::new() };
    let is_admin = command.get_name() == "admin";
    // A recording holds its own world, which a service's variables are not to overrule.
    if command.get_name() == "replay" {
        return command;
    }
    let command = command.mut_args(|arg| {
        // The W of `world check W` is as `--world W`, but a publish must name its own.
        let stands_for = (arg.get_id() == "world" && !is_admin_verb).then_some("world");
        let Some(flag) = arg.get_long().or(stands_for).map(str::to_owned) else { return arg };
        let name = variable(&format!("{prefix}{flag}"));
        // Templates leave a variable empty to mean that it is not set.
        let arg = if std::env::var_os(&name).is_some_and(|value| value.is_empty()) { arg } else { arg.env(name) };
        let arg = arg.hide_env_values(true).global(is_admin);
        match arg.get_action() {
            ArgAction::SetTrue => arg.value_parser(BoolishValueParser::new()),
            _ if flag == "world" => arg.default_value(world),
            _ => arg,
        }
    });
    command.mut_subcommands(|verb| with_variables(verb, world, is_admin || is_admin_verb))
}

pub(crate) fn parse(world: &'static str, game: &str) -> Command {
    let command = Command::command().version(format!("{} ({game})", env!("CARGO_PKG_VERSION")));
    let matches = with_variables(command, world, false).try_get_matches();
    matches.and_then(|matches| Command::from_arg_matches(&matches)).unwrap_or_else(|error| {
        let flag = error.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
        let flag = flag.trim_start_matches('-').split(' ').next().unwrap_or_default();
        let of_verbs = std::env::args_os().map(|word| variable(&format!("{}-{flag}", word.display())));
        let is_set = |name: &String| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        _ = error.print();
        if matches!(error.kind(), ErrorKind::ValueValidation | ErrorKind::InvalidValue)
            && let Some(name) = of_verbs.chain([variable(flag)]).find(is_set)
        {
            say(format_args!("The variable {name} is set, and is used when the flag is not given."));
        }
        std::process::exit(error.exit_code())
    })
}

pub(crate) fn print_completions(shell: clap_complete::Shell, world: &'static str) -> anyhow::Result<()> {
    let (mut script, program) = (Vec::new(), std::env::args_os().next().map(PathBuf::from).unwrap_or_default());
    let name = program.file_stem().unwrap_or_default().to_string_lossy();
    clap_complete::generate(shell, &mut with_variables(Command::command(), world, false), name, &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}
