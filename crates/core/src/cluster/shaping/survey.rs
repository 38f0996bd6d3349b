//! One zone's parts as they were last reported, and what can be done with them.

use std::time::Duration;

use tickmesh_wire::ZoneId;
use tickmesh_world::Rect;

use super::Situation;
use super::crowd::{Crowd, width_m};
use super::draft::Draft;
use crate::format::layout::{Layout, Tree, part_id};
use crate::format::load::Spread;

/// A part is full when it takes this much of each tick.
const FULL_PERMILLE: f32 = 700.0;
/// A split makes parts this full, and a merge this. Between the two nothing happens, so neither invites the other.
const AFTER_SPLIT: f32 = 0.85;
const AFTER_MERGE: f32 = 0.6;
/// A part that is less full than this is neither split nor relieved.
const NOTABLE: f32 = 0.4;
/// Cuts move only if the fullest part then has this much of its load at most.
const WORTHWHILE: f32 = 0.85;
/// A zone has as many more parts as it takes for no server to get over this much of its share.
const UNEVENNESS: f32 = 1.2;

struct Part {
    id: ZoneId,
    ground: Rect,
    players: u32,
    /// At 1 it is full, by its players or by its tick.
    fullness: f32,
    spread: Option<Spread>,
}

impl Part {
    /// The axes, and how far along each its crowd reaches. The longer comes first.
    fn axes(&self) -> [(usize, f32); 2] {
        let ground = self.ground.max - self.ground.min;
        let [x, z] = [0, 1].map(|axis| (axis, self.spread.map_or(ground[axis], |it| width_m(&it, axis))));
        if x.1 >= z.1 { [x, z] } else { [z, x] }
    }
}

pub(super) struct Survey<'a> {
    situation: &'a Situation<'a>,
    zone: ZoneId,
    rect: Rect,
    layout: Layout,
    /// The fullest first.
    parts: Vec<Part>,
}

impl<'a> Survey<'a> {
    /// Unless some part is not running. `layout` is at rest.
    pub(super) fn new(situation: &'a Situation, zone: ZoneId, rect: Rect, layout: &Layout) -> Option<Self> {
        let layout = Layout { tree: layout.tree.settled(), ..layout.clone() };
        // A full part would turn away those who walk in. A zone that is whole keeps to its capacity instead.
        let most_players = if layout.is_split() { situation.settings.zone_capacity as f32 * 0.9 } else { f32::MAX };
        let mut parts = Vec::new();
        for (id, ground) in layout.tree.grounds(Some(rect), 1.0) {
            let holding = situation.cluster.holding(id).filter(|holding| !holding.is_loading)?;
            let by_players = situation.by_players(holding.players).max(holding.players as f32 / most_players);
            let fullness = by_players.max(holding.load.tick_permille as f32 / FULL_PERMILLE);
            let ground = ground.unwrap_or(Rect { min: rect.min, max: rect.min });
            parts.push(Part { id, ground, players: holding.players, fullness, spread: holding.load.spread });
        }
        parts.sort_by(|a, b| b.fullness.total_cmp(&a.fullness));
        Some(Self { situation, zone, rect, layout, parts })
    }

    fn fullness(&self) -> f32 {
        self.parts.iter().map(|part| part.fullness).sum()
    }

    fn players(&self) -> u32 {
        self.parts.iter().map(|part| part.players).sum()
    }

    fn draft(&self) -> Draft {
        Draft::new(self.layout.tree.clone(), self.rect, self.situation.world.view_radius_m)
    }

    fn crowd(&self) -> Crowd {
        // With a floor, since a quiet part's time is mostly noise.
        let weight = |part: &Part| part.fullness.max(part.players as f32 / 1e3);
        Crowd::new(self.rect, self.parts.iter().filter_map(|part| Some((part.spread?, weight(part)))).collect())
    }

    fn revise(&self, now: Duration, tree: Tree, held: usize) -> Layout {
        Layout { revision: self.layout.revision + 1, changed_at: now, held, tree }
    }

    fn free_ids(&self) -> impl Iterator<Item = ZoneId> {
        (2..).map(|number| part_id(self.zone, number)).filter(|id| !self.situation.cluster.zones.contains_key(id))
    }

    /// At least so many parts, and up to twice as many if the servers can share those more evenly.
    fn even_count(&self, least: usize) -> usize {
        let (servers, most) = (self.situation.servers.max(1), self.situation.max_parts());
        let is_even = |&count: &usize| (count.div_ceil(servers) * servers) as f32 <= count as f32 * UNEVENNESS;
        if least <= 1 { 1 } else { (least..=most.min(2 * least)).find(is_even).unwrap_or(least).min(most) }
    }

    /// The fewest that it may merge into by itself.
    fn least_count(&self) -> usize {
        let by_capacity = self.players().div_ceil(self.situation.settings.zone_capacity) as usize;
        let by_load = self.even_count((self.fullness() / AFTER_MERGE).ceil() as usize);
        by_load.max(self.layout.held).min(self.situation.max_parts()).max(by_capacity)
    }

    /// Whether it has more parts than it needs.
    pub(super) fn is_quiet(&self) -> bool {
        self.parts.len() > self.least_count()
    }

    /// Its next layout, if it is to have one. It merges only if it has long been quiet, or must.
    pub(super) fn next(&self, now: Duration, has_long_been_quiet: bool) -> Option<Layout> {
        let (mut draft, crowd) = (self.draft(), self.crowd());
        if !draft.has_room() {
            self.shrink(&mut draft, 1);
        } else if has_long_been_quiet || self.parts.len() > self.situation.max_parts() {
            self.shrink(&mut draft, self.least_count());
        } else {
            self.grow(&mut draft);
        }
        let tree = draft.cut(&crowd);
        let is_better = draft.len() != self.parts.len() || self.is_relieved_by(&tree, &crowd);
        is_better.then(|| self.revise(now, tree, self.layout.held.min(draft.len())))
    }

    fn shrink(&self, draft: &mut Draft, count: usize) {
        let lightest = self.parts.iter().rev().filter(|part| part.id != self.zone);
        for part in lightest.take(self.parts.len().saturating_sub(count)) {
            draft.merge(part.id);
        }
    }

    fn grow(&self, draft: &mut Draft) {
        let cause = |part: &Part| {
            if self.situation.has_spare_time { part.fullness } else { self.situation.by_players(part.players) }
        };
        let total: f32 = self.parts.iter().map(cause).sum();
        let needed = if self.parts.iter().any(|part| cause(part) > 1.0) { (total / AFTER_SPLIT).ceil() } else { 0.0 };
        let least = self.parts.len().max(needed as usize);
        let wanted = if total > 1.0 && least > self.layout.held { self.even_count(least) } else { 0 };
        let mut ids = self.free_ids().peekable();
        for part in self.parts.iter().filter(|part| cause(part) > NOTABLE) {
            // Where all see each other, each side of a cut would have the whole crowd again, as ghosts.
            let can_help = |&(_, width_m): &(usize, f32)| width_m > 2.0 * self.situation.world.view_radius_m;
            let mut axes = part.axes().into_iter().filter(can_help);
            if draft.len() < wanted {
                ids.next_if(|&id| axes.any(|(axis, _)| draft.split(part.id, axis, id)));
            }
        }
    }

    fn is_relieved_by(&self, tree: &Tree, crowd: &Crowd) -> bool {
        let heaviest = |tree: &Tree| {
            let grounds = tree.grounds(Some(self.rect), 1.0).into_iter();
            grounds.map(|(_, ground)| ground.map_or(f32::MAX, |it| crowd.weight_in(it))).fold(0.0, f32::max)
        };
        let before = heaviest(&self.layout.tree);
        before > NOTABLE && heaviest(tree) < before * WORTHWHILE
    }

    /// Splits a part for an operator.
    pub(super) fn split(&self, now: Duration, id: ZoneId) -> Result<Layout, String> {
        let part = self.parts.iter().find(|part| part.id == id).ok_or("that part has just been merged")?;
        let (mut draft, new) = (self.draft(), self.free_ids().next().expect("there is no end to them"));
        let (most, least_m) = (self.situation.max_parts(), self.situation.world.view_radius_m);
        if self.parts.len() >= most {
            return Err(format!("a zone has at most {most} parts; raise --max-parts"));
        } else if !part.axes().into_iter().any(|(axis, _)| draft.split(id, axis, new)) {
            return Err(format!("that would leave a part too narrow: none is under the view radius, {least_m} m"));
        }
        Ok(self.revise(now, draft.cut(&self.crowd()), draft.len()))
    }

    /// Merges a part into the others for an operator, or all the others into the first.
    pub(super) fn merge(&self, now: Duration, id: ZoneId) -> Result<Layout, String> {
        let mut draft = self.draft();
        for part in self.parts.iter().filter(|part| part.id != self.zone && [part.id, self.zone].contains(&id)) {
            draft.merge(part.id);
        }
        let (settings, count) = (self.situation.settings, draft.len());
        let each = self.players().div_ceil(count as u32);
        let cannot_hold = |why| Err(format!("what is left cannot hold it: {why}"));
        if count == self.parts.len() {
            Err("it is not split".into())
        } else if each > settings.zone_capacity {
            cannot_hold(format!("{each} players in a part, and --zone-capacity is {}", settings.zone_capacity))
        } else if self.situation.by_players(each) > 1.0 {
            cannot_hold(format!("{each} players in a part, and --split-players is {}", settings.split_players))
        } else if self.fullness() > count as f32 {
            let percent = self.fullness() / count as f32 * FULL_PERMILLE / 10.0;
            cannot_hold(format!("a part would take {percent:.0}% of each tick"))
        } else {
            Ok(self.revise(now, draft.cut(&self.crowd()), self.layout.held.min(count)))
        }
    }
}
