//! Keeps creatures apart, and spreads a pack round its prey.
//!
//! It only adds to their steering, and by less than their own will. So no doorway jams, and nobody is pushed off the
//! mesh.

use std::f32::consts::TAU;

use glam::{Vec2, Vec3, Vec3Swizzles};
use tickmesh_wire::EntityId;
use tickmesh_wire::motion::Stance;
use tickmesh_world::character::modifiers::is_rooted;

use super::navigator;
use crate::format::intent::Goal;
use crate::simulation::Simulation;
use crate::simulation::cells::Cells;

/// A few bodies wide.
const CELL_M: f32 = 4.0;
/// They keep this many times their radii apart.
const SPACING: f32 = 1.3;
/// In a heap, the first few are enough to tell the way out.
const MAX_NEIGHBOURS: usize = 6;
/// The most that a crowd adds, as a share of a creature's speed.
const MAX_PUSH: f32 = 0.7;
/// Less than this is not worth a step.
const MIN_PUSH: f32 = 0.06;
/// A follower this far beyond its distance is in the ring about its prey.
const RING_M: f32 = 2.0;
/// It lets its neighbours in the ring come this share of an even gap near.
const RING_GAP_SHARE: f32 = 0.8;
/// A push is taken only if it leaves the creature ground for this long.
const LOOK_AHEAD_S: f32 = 0.15;

struct Member {
    place: usize,
    position: Vec3,
    radius_m: f32,
    height_m: f32,
    /// A ghost, or one that is rooted or steered by the rules, only stands in the way.
    can_yield: bool,
    push: Vec2,
}

/// One of a pack that is about its prey.
struct Hunter {
    prey: EntityId,
    angle: f32,
    /// From the prey.
    outward: Vec2,
    /// How far it is within the distance that it keeps.
    depth_m: f32,
    member: usize,
}

pub(super) struct Crowd {
    members: Vec<Member>,
    hunters: Vec<Hunter>,
    cells: Cells<u32>,
}

impl Default for Crowd {
    fn default() -> Self {
        Self { members: Vec::new(), hunters: Vec::new(), cells: Cells::new(CELL_M) }
    }
}

impl Crowd {
    fn separate(&mut self) {
        let widest_m = self.members.iter().map(|member| member.radius_m).fold(0.0, f32::max);
        for index in 0..self.members.len() {
            let Member { position, radius_m, height_m, can_yield: true, .. } = self.members[index] else { continue };
            let reach_m = (radius_m + widest_m) * SPACING;
            let pushes = self.cells.in_box(position - reach_m, position + reach_m).filter_map(|(at, other)| {
                let way = position - at;
                if way.xz().length_squared() >= reach_m * reach_m || other as usize == index {
                    return None;
                }
                let Member { radius_m: other_m, height_m: top_m, .. } = self.members[other as usize];
                let overlap = 1.0 - way.xz().length() / ((radius_m + other_m) * SPACING);
                // Two in one place part in directions of their own.
                let away = way.xz().try_normalize().unwrap_or_else(|| Vec2::from_angle(index as f32));
                let share = 2.0 * other_m / (radius_m + other_m);
                (overlap > 0.0 && (-height_m..top_m).contains(&way.y)).then_some(away * overlap * share)
            });
            self.members[index].push = 2.0 * pushes.take(MAX_NEIGHBOURS).sum::<Vec2>();
        }
    }

    /// Each moves towards the wider of the gaps beside it, and out if it has been pressed too near.
    fn surround(&mut self) {
        self.hunters.sort_unstable_by(|a, b| a.prey.cmp(&b.prey).then(a.angle.total_cmp(&b.angle)));
        for pack in self.hunters.chunk_by(|a, b| a.prey == b.prey).filter(|pack| pack.len() > 1) {
            let wanted = RING_GAP_SHARE * TAU / pack.len().max(3) as f32;
            for (index, hunter) in pack.iter().enumerate() {
                let [before, after] = [pack.len() - 1, 1].map(|step| pack[(index + step) % pack.len()].angle);
                let lack = |gap: f32| (1.0 - gap.rem_euclid(TAU) / wanted).max(0.0);
                let sideways = lack(hunter.angle - before) - lack(after - hunter.angle);
                self.members[hunter.member].push +=
                    hunter.outward.perp() * sideways + hunter.outward * hunter.depth_m / 2.0;
            }
        }
    }
}

fn gather(simulation: &mut Simulation) {
    let Simulation { scene, creatures, rules, site, .. } = simulation;
    let Crowd { members, hunters, cells } = &mut creatures.crowd;
    members.clear();
    hunters.clear();
    cells.clear();
    for (place, entity) in (0..scene.places()).filter_map(|place| Some((place, scene.at(place)?))) {
        let spec = rules.kind(entity.kind);
        if !spec.is_creature {
            continue;
        }
        let (position, size) = (entity.position(), spec.info.size_in(&site.world().tuning, Stance::Standing));
        let is_held = entity.status.as_ref().is_some_and(|status| is_rooted(status, rules.catalog()));
        let can_yield = entity.mind.is_some() && !is_held && entity.steering.axes == [0; 2];
        if let Some(order) = entity.mind.as_ref().and_then(|mind| mind.intent.order.as_ref()).filter(|_| can_yield)
            && let Goal::Follow { target, .. } = order.goal
            && let Some(way) = scene.get(target).map(|prey| (position - prey.position()).xz())
            && way.length() < order.within_m + RING_M
        {
            let (outward, depth_m) = (way.normalize_or(Vec2::X), (0.7 * order.within_m - way.length()).max(0.0));
            hunters.push(Hunter { prey: target, angle: outward.to_angle(), outward, depth_m, member: members.len() });
        }
        cells.insert(position, members.len() as u32);
        let (radius_m, height_m) = (size.radius_m, size.height_m);
        members.push(Member { place, position, radius_m, height_m, can_yield, push: Vec2::ZERO });
    }
}

/// Gives each own creature its push until the next time.
pub(super) fn spread(simulation: &mut Simulation) {
    gather(simulation);
    simulation.creatures.crowd.separate();
    simulation.creatures.crowd.surround();
    let walk_speed_m_s = simulation.site.world().tuning.walk_speed_m_s as f32;
    for index in 0..simulation.creatures.crowd.members.len() {
        let Member { place, position, push, .. } = simulation.creatures.crowd.members[index];
        let Some(creature) = simulation.scene.at_mut(place) else { continue };
        let (kind, Some(mind)) = (creature.kind, &mut creature.mind) else { continue };
        let was_pushed = std::mem::take(&mut mind.push) != Vec2::ZERO;
        let push = if push.length() < MIN_PUSH { Vec2::ZERO } else { push.clamp_length_max(MAX_PUSH) };
        if push == Vec2::ZERO && !was_pushed {
            continue;
        }
        navigator::prepare(simulation, kind);
        let Some(mind) = simulation.scene.at_mut(place).and_then(|it| it.mind.as_mut()) else { continue };
        let graph = simulation.creatures.navigator.ways(kind).graph();
        let Some(spot) = graph.relocate(position, &mut mind.node) else { continue };
        mind.errand.route.take_if(|route| !route.rejoin(graph, spot));
        let own = mind.errand.route.as_ref().map_or(Vec2::ZERO, |route| route.heading(position));
        let reach = mind.speed_m_s().unwrap_or(walk_speed_m_s) * LOOK_AHEAD_S / graph.cell_m();
        let ahead = spot.point + (own + push).clamp_length_max(1.0) * reach;
        if graph.trace(spot, ahead).point == ahead {
            mind.push = push;
        }
    }
}
