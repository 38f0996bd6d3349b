//! A recording is refused in one line, or replays to its end.

use std::sync::LazyLock;
use std::time::Duration;

use tickmesh_core::format::recording::{blocks_of, file_of};
use tickmesh_core::replay::Replay;
use tickmesh_frontier::Frontier;
use tickmesh_lab::{Romp, Setup, Sim};

use super::host::ENV;

/// Each block's sort and contents.
static BLOCKS: LazyLock<Vec<(u8, Vec<u8>)>> = LazyLock::new(|| {
    let mut sim = Sim::new(Setup::new(ENV.world.clone(), Frontier, 1));
    let bot = sim.bot_setup().with_script(|| Box::<Romp>::default());
    (0..2).for_each(|_| _ = sim.add_bot(bot.clone()));
    sim.run(Duration::from_millis(1_500)).unwrap();
    blocks_of(sim.record(ENV.world.maps[0].zones[0].id).unwrap().into()).unwrap()
});

pub(super) fn seeds() -> Vec<Vec<u8>> {
    (0..).zip(&*BLOCKS).map(|(index, (_, contents))| [&[index], &contents[..]].concat()).collect()
}

/// The first byte chooses a block, and the rest is its contents. The checks are then made right.
pub(super) fn run(input: &[u8]) -> bool {
    let Some((&choice, contents)) = input.split_first() else { return false };
    let mut blocks = BLOCKS.clone();
    blocks[usize::from(choice) % BLOCKS.len()].1 = contents.into();
    replay(&blocks).inspect_err(|why| assert!(!why.contains('\n'), "{why}")).is_ok_and(|mismatches| mismatches == 0)
}

fn replay(blocks: &[(u8, Vec<u8>)]) -> Result<usize, String> {
    let (mut replay, mut mismatches) = (Replay::open(file_of(blocks), ENV.rules.clone())?, 0);
    while let Some(pass) = replay.next_pass()? {
        mismatches += usize::from(pass.difference.is_some());
    }
    Ok(mismatches)
}
