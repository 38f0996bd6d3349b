//! How a zone is split: a tree of straight cuts, whose leaves are its parts. Each part runs as a zone does.
//!
//! A change is announced some time ahead and then slides, so that a part has the ghosts of its new ground before it has
//! any of the players there.

use std::collections::BTreeMap;
use std::time::Duration;

use glam::Vec3;
use serde::{Deserialize, Serialize};
use tickmesh_wire::ZoneId;
use tickmesh_world::{Rect, ZoneArea};

/// Time for a new part to start, and for every resting entity to be told of once.
const NOTICE: Duration = Duration::from_millis(1_500);
/// Spreads the handoffs.
const SLIDE: Duration = Duration::from_secs(1);
/// The id of a zone of the world has so many bits. A part has its number above them, and an instance more bits still.
const HOME_BITS: u32 = 31;
const FIRST_INSTANCE: u64 = 1 << 52;

/// By zone of the world.
pub type Layouts = BTreeMap<ZoneId, Layout>;

/// The zone of the world that a part is of. Any other zone is its own home, and is also its own first part.
pub fn home_of(zone: ZoneId) -> ZoneId {
    if zone.0 < FIRST_INSTANCE { ZoneId(zone.0 % (1 << HOME_BITS)) } else { zone }
}

/// Counts a zone's parts from 1, which is the one that has the zone's own id.
pub fn part_number(zone: ZoneId) -> u64 {
    ((zone.0 - home_of(zone).0) >> HOME_BITS) + 1
}

pub(crate) fn part_id(home: ZoneId, number: u64) -> ZoneId {
    ZoneId(home.0 | (number - 1) << HOME_BITS)
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Tree {
    Part(ZoneId),
    Cut(Box<Cut>),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Cut {
    /// Of a [`Rect`]: 0 divides by x, and 1 by z.
    pub(crate) axis: u8,
    /// Before and after the change, in metres. At the least or the greatest value, one side has no ground.
    pub(crate) from: i32,
    pub(crate) to: i32,
    /// The lower first.
    pub(crate) sides: [Tree; 2],
}

/// The ground on each side of a cut.
pub(crate) fn divide(rect: Rect, axis: u8, at: f32) -> [Option<Rect>; 2] {
    let (axis, mut low, mut high) = (usize::from(axis.min(1)), rect, rect);
    low.max[axis] = at.min(rect.max[axis]);
    high.min[axis] = at.max(rect.min[axis]);
    [low, high].map(|side| (side.min[axis] < side.max[axis]).then_some(side))
}

impl Tree {
    pub(crate) fn parts(&self) -> Vec<ZoneId> {
        match self {
            Self::Part(id) => vec![*id],
            Self::Cut(cut) => cut.sides.iter().flat_map(Self::parts).collect(),
        }
    }

    /// Each part's ground, when the cuts have gone a share of their way.
    pub(crate) fn grounds(&self, rect: Option<Rect>, progress: f32) -> Vec<(ZoneId, Option<Rect>)> {
        let cut = match self {
            Self::Part(id) => return vec![(*id, rect)],
            Self::Cut(cut) => cut,
        };
        let sides = rect.map_or([None; 2], |rect| {
            let axis = usize::from(cut.axis.min(1));
            let [from, to] = [cut.from, cut.to].map(|at| (at as f32).min(rect.max[axis]).max(rect.min[axis]));
            divide(rect, cut.axis, if progress < 1.0 { from + (to - from) * progress } else { to })
        });
        cut.sides.iter().zip(sides).flat_map(|(side, rect)| side.grounds(rect, progress)).collect()
    }

    fn is_changing(&self) -> bool {
        matches!(self, Self::Cut(cut) if cut.from != cut.to || cut.sides.iter().any(Self::is_changing))
    }

    /// The same after its change, without the parts that this has left no ground.
    pub(crate) fn settled(&self) -> Self {
        match self {
            Self::Part(_) => self.clone(),
            Self::Cut(cut) if cut.to == i32::MAX => cut.sides[0].settled(),
            Self::Cut(cut) if cut.to == i32::MIN => cut.sides[1].settled(),
            Self::Cut(cut) => {
                Self::Cut(Box::new(Cut { from: cut.to, sides: cut.sides.each_ref().map(Self::settled), ..**cut }))
            }
        }
    }
}

/// One part's ground at some time.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Plot {
    /// The part.
    pub id: ZoneId,
    /// What it owns, if anything.
    pub ground: Option<Rect>,
    /// What it will own after the change.
    pub goal: Option<Rect>,
}

impl Plot {
    /// A zone that is not split.
    pub fn whole(id: ZoneId, rect: Rect) -> Self {
        Self { id, ground: Some(rect), goal: Some(rect) }
    }

    /// What it owns and what it is about to. It keeps its entities there, and has the ghosts for them.
    pub(crate) fn reach(&self) -> Option<Rect> {
        self.ground.into_iter().chain(self.goal).reduce(|a, b| Rect { min: a.min.min(b.min), max: a.max.max(b.max) })
    }
}

/// The parts of one zone.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    /// Rises with each change.
    pub revision: u64,
    /// The world time of the last change.
    pub changed_at: Duration,
    /// An operator has split it into so many parts, and it merges into no fewer by itself.
    pub(crate) held: usize,
    pub(crate) tree: Tree,
}

impl Layout {
    /// Of a zone that has never been split.
    pub fn whole(zone: ZoneId) -> Self {
        Self { revision: 0, changed_at: Duration::ZERO, held: 1, tree: Tree::Part(zone) }
    }

    /// Its parts, among them those that are only coming or going.
    pub fn parts(&self) -> Vec<ZoneId> {
        self.tree.parts()
    }

    /// Whether it has more than one.
    pub fn is_split(&self) -> bool {
        matches!(self.tree, Tree::Cut(_))
    }

    /// Whether a change is under way, or control has yet to record that it is over.
    pub fn is_changing(&self) -> bool {
        self.tree.is_changing()
    }

    /// When the cuts have got where they were going.
    pub(crate) fn rests_at(&self) -> Duration {
        self.changed_at + NOTICE + SLIDE
    }

    /// Its parts at a time, in a zone that has this ground.
    pub fn plots(&self, rect: Rect, now: Duration) -> Vec<Plot> {
        let progress = now.saturating_sub(self.changed_at + NOTICE).div_duration_f32(SLIDE);
        let [grounds, goals] = [progress, 1.0].map(|progress| self.tree.grounds(Some(rect), progress));
        grounds.into_iter().zip(goals).map(|((id, ground), (_, goal))| Plot { id, ground, goal }).collect()
    }
}

/// The parts of a zone, which is one if it is not split.
pub(crate) fn plots(layouts: &Layouts, zone: ZoneId, rect: Rect, now: Duration) -> Vec<Plot> {
    layouts.get(&zone).map_or_else(|| vec![Plot::whole(zone, rect)], |layout| layout.plots(rect, now))
}

/// The part of a zone that has a position, or else the nearest, with its ground.
pub(crate) fn part_at(layouts: &Layouts, area: &ZoneArea, position: Vec3, now: Duration) -> (ZoneId, Rect) {
    let Some(layout) = layouts.get(&area.id) else { return (area.id, area.rect) };
    let grounds = layout.plots(area.rect, now).into_iter().filter_map(|plot| Some((plot.id, plot.ground?)));
    let nearest = grounds.min_by(|a, b| a.1.distance_m(position).total_cmp(&b.1.distance_m(position)));
    nearest.unwrap_or((area.id, area.rect))
}
