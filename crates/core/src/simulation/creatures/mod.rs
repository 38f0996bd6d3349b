//! Creatures: they sleep, sense players, carry out orders, find their ways and keep apart.
//!
//! Each one that is awake thinks ten times a second, and steers in every tick.

mod crowd;
mod mind;
mod navigator;
pub(super) mod orders;
mod planner;
mod senses;
mod sleep;

use glam::Vec3;
use serde::{Deserialize, Serialize};
use tickmesh_wire::EntityId;

use self::crowd::Crowd;
pub(crate) use self::mind::Mind;
use self::navigator::NavigatorCopy;
pub(super) use self::navigator::{Navigator, sized};
use self::planner::Planner;
use super::cells::Cells;
use super::rules::Rules;
use super::{Simulation, Site};

const THOUGHTS_PER_S: u32 = 10;
/// Senses are read at every other thought, and sleep is considered once a second.
const THOUGHTS_PER_SENSING: u64 = 2;
const THOUGHTS_PER_DOZE: u64 = 10;
/// Most senses reach less far than this.
const PLAYER_CELL_M: f32 = 32.0;

/// None of this is state: it all follows from the entities.
pub(super) struct Creatures {
    pub(super) navigator: Navigator,
    planner: Planner,
    crowd: Crowd,
    /// Ghosts included, as of the last round of thoughts.
    players: Cells<EntityId>,
}

impl Default for Creatures {
    fn default() -> Self {
        let (navigator, planner, crowd) = Default::default();
        Self { navigator, planner, crowd, players: Cells::new(PLAYER_CELL_M) }
    }
}

/// What of them a replay needs to go on exactly alike.
#[derive(Serialize, Deserialize)]
pub(super) struct CreaturesCopy(NavigatorCopy, Planner, Vec<(Vec3, EntityId)>);

impl Creatures {
    pub(super) fn settle(&mut self) {
        self.planner.restart();
    }

    /// They have settled.
    pub(super) fn copy(&self) -> CreaturesCopy {
        CreaturesCopy(self.navigator.copy(), self.planner.copy(), self.players.iter().collect())
    }

    pub(super) fn from_copy(
        CreaturesCopy(navigator, planner, players): CreaturesCopy,
        site: &Site,
        rules: &Rules,
    ) -> Self {
        let mut creatures =
            Self { navigator: Navigator::from_copy(navigator, site, rules), planner, ..Self::default() };
        for (position, player) in players {
            creatures.players.insert(position, player);
        }
        creatures
    }
}

/// Does all of a tick but the steps themselves.
pub(super) fn run_tick(simulation: &mut Simulation) {
    navigator::follow_changes(simulation);
    if !simulation.scene.has_creatures() {
        // What waits to respawn is among the sleepers too.
        simulation.scene.take_stirred();
        return;
    }
    let period = u64::from(simulation.site.rate().hz() / THOUGHTS_PER_S).max(1);
    let (round, phase) = (simulation.tick.0 / period, simulation.tick.0 % period);
    if phase == 0 || simulation.scene.has_new_player() {
        sleep::wake_near_players(simulation);
    }
    navigator::refresh(simulation, navigator::TILES_PER_TICK);
    for place in (phase as usize..simulation.scene.places()).step_by(period as usize) {
        let Some(id) = simulation.scene.at(place).filter(|it| it.mind.is_some()).map(|it| it.id) else { continue };
        // So that not all do the rarer things at once.
        let turn = round + place as u64 / period;
        orders::think(simulation, place);
        if turn.is_multiple_of(THOUGHTS_PER_SENSING) {
            senses::read(simulation, place);
        }
        if turn.is_multiple_of(THOUGHTS_PER_DOZE) {
            sleep::consider(simulation, id);
        }
    }
    planner::run(simulation);
    if phase == period - 1 {
        crowd::spread(simulation);
    }
    sleep::wake_stirred(simulation);
}
