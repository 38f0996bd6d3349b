//! `world path`: has a creature walk from one place to another, in a real zone.

use std::io::Write;
use std::time::Duration;

use clap::Args;
use serde_json::json;
use tickmesh_core::Rules;
use tickmesh_core::game::{Context, EntityId, Game, Harness, Kind, KindSpec, Movement, Order, Vec3};

use super::Source;

const WALKER: Kind = Kind("walker");
/// Longer than any walk that is worth printing.
const TIME_LIMIT: Duration = Duration::from_secs(4 * 3_600);

#[derive(Args)]
pub(crate) struct PathFlags {
    #[command(flatten)]
    source: Source,
    /// Where a creature of a player's size starts, on the first map
    #[arg(long, value_name = "X,Y,Z", value_parser = place, allow_hyphen_values = true)]
    from: Vec3,
    /// Where it is sent
    #[arg(long, value_name = "X,Y,Z", value_parser = place, allow_hyphen_values = true)]
    to: Vec3,
    /// Print one JSON object, with its place at each tick
    #[arg(long)]
    json: bool,
}

fn place(text: &str) -> Result<Vec3, &'static str> {
    let numbers: Result<Vec<f32>, _> = text.split(',').map(|part| part.trim().parse()).collect();
    let numbers = numbers.ok().and_then(|numbers| <[f32; 3]>::try_from(numbers).ok());
    numbers.map(Vec3::from).ok_or("give three numbers of metres with commas between them, as in -12.5,0,40")
}

/// A game of one creature, with the real game's movement.
struct Walk(Movement);

impl Game for Walk {
    /// Whether it arrived, once its order has ended.
    type State = Option<bool>;
    type Command = ();
    type Event = ();
    type Message = bool;

    fn kinds(&self) -> Vec<KindSpec> {
        vec![KindSpec::character(Kind("player")), KindSpec::creature(WALKER)]
    }

    fn movement(&self) -> Movement {
        self.0
    }

    fn message(&self, cx: &mut Context<Self>, walker: EntityId, has_arrived: bool) {
        if let Some(state) = cx.state_mut(walker) {
            *state = Some(has_arrived);
        }
    }
}

struct Trip {
    /// Why it did not arrive.
    failure: Option<&'static str>,
    walked: Vec<Vec3>,
}

fn walk(game: &mut Harness<Walk>, from: Vec3, to: Vec3) -> Trip {
    let [start, end] = [from, to].map(|place| game.cx().reachable_near(WALKER, place, 0.0));
    let Some(walker) = start.and_then(|start| game.cx().spawn(WALKER, start, None)) else {
        return Trip { failure: Some("--from is not on walkable ground"), walked: Vec::new() };
    };
    game.cx().order(walker, Order::go_to(to).on_arrival(true).on_no_way(false));
    let (until, mut walked) = (game.cx().time() + TIME_LIMIT, Vec::new());
    while game.cx().state(walker) == Some(&None) && game.cx().time() < until {
        walked.extend(game.cx().position(walker));
        game.run_ticks(1);
    }
    // It stands while it waits for its way, and for its message.
    let is_still = |step: &&[Vec3]| step[0] == step[1];
    walked.truncate(walked.len() - walked.windows(2).rev().take_while(is_still).count());
    walked.drain(..walked.windows(2).take_while(is_still).count());
    let failure = match game.cx().state(walker) {
        Some(Some(true)) => None,
        _ if end.is_none() => Some("--to is not on walkable ground"),
        _ => Some("no walk was found that leads there with the doors closed"),
    };
    Trip { failure, walked }
}

pub(super) fn run(PathFlags { source, from, to, json }: PathFlags, rules: &Rules) -> anyhow::Result<()> {
    let ((world, _), out) = (source.load(rules)?, &mut std::io::stdout().lock());
    let hz = world.rate.hz() as usize;
    let mut game = Harness::with_meshes(Walk(*rules.movement()), world, rules.meshes().clone());
    let Trip { failure, walked } = walk(&mut game, from, to);
    crate::flags::print_cache_warnings(rules);
    let length_m = walked.windows(2).fold(0.0, |sum_m, step| sum_m + step[0].distance(step[1]));
    if json {
        writeln!(out, "{}", json!({ "arrived": failure.is_none(), "length_m": length_m, "walked": walked }))?;
    } else if let Some(why) = failure {
        writeln!(out, "no way: {why}; `world check --picture` shows what is walkable")?;
    } else {
        writeln!(out, "arrived after {length_m:.1} m and {:.1} s", walked.len() as f32 / hz as f32)?;
        for (tick, place) in walked.iter().enumerate().filter(|(tick, _)| tick % hz == 0 || tick + 1 == walked.len()) {
            writeln!(out, "{:7.1} s  {place:.1}", tick as f32 / hz as f32)?;
        }
    }
    Ok(())
}
