//! What a zone owns of its map just now, and who has the ground about it. Both change while a cut moves.

use std::sync::Arc;
use std::time::Duration;

use glam::Vec3;
use tickmesh_wire::ZoneId;
use tickmesh_world::{Map, Rect, ZoneArea};

use super::Site;
use super::site::{HANDOFF_MARGIN_M, OVERSHOOT_M};
use crate::format::layout::{Layouts, Plot, home_of, part_at, plots};

pub(crate) struct Neighbour {
    pub(crate) id: ZoneId,
    /// Unless it is out of sight, and only hears or tells of doors, which belong to a zone's first part.
    pub(crate) reach: Option<Rect>,
    /// The switch that makes its zone's border a wall. A cut has none.
    pub(crate) switch: Option<u16>,
}

pub(crate) struct Territory {
    site: Arc<Site>,
    layouts: Arc<Layouts>,
    now: Duration,
    /// Until then some cut nearby is moving.
    rests_at: Duration,
    /// What it owns or is about to. A part that has been merged has none.
    reach: Option<Rect>,
    is_retired: bool,
    neighbours: Vec<Neighbour>,
}

impl Territory {
    pub(super) fn new(site: Arc<Site>, layouts: Arc<Layouts>, now: Duration) -> Self {
        let (id, home) = (site.id(), home_of(site.id()));
        let own = plots(&layouts, home, site.rect(), now).into_iter().find(|plot| plot.id == id);
        let is_retired = if id == home { site.is_retired() } else { own.is_none() };
        let reach = own.and_then(|plot| plot.reach()).filter(|_| !site.is_retired());
        let zones = site.adjoining().iter().map(|it| (it.id, it.rect, Some(it.switch)));
        let zones = zones.chain((!site.is_retired()).then_some((home, site.rect(), None)));
        let (mut neighbours, mut rests_at) = (Vec::new(), Duration::ZERO);
        for (zone, rect, switch) in zones {
            rests_at = rests_at.max(layouts.get(&zone).map_or(Duration::ZERO, |layout| layout.rests_at()));
            for plot in plots(&layouts, zone, rect, now).into_iter().filter(|plot| plot.id != id) {
                let near = plot.reach().filter(|other| reach.is_some_and(|own| site.adjoins(&own, other)));
                if near.is_some() || id == home || plot.id == zone {
                    neighbours.push(Neighbour { id: plot.id, reach: near, switch: near.and(switch) });
                }
            }
        }
        Self { site, layouts, now, rests_at, reach, is_retired, neighbours }
    }

    /// Brings it up to date. Returns whether its own ground has changed.
    pub(super) fn update(&mut self, site: &Arc<Site>, layouts: &Arc<Layouts>, now: Duration) -> bool {
        let before = self.reach;
        if !Arc::ptr_eq(site, &self.site) || !Arc::ptr_eq(layouts, &self.layouts) || self.now <= self.rests_at {
            *self = Self::new(site.clone(), layouts.clone(), now);
        }
        self.now = now;
        self.reach != before
    }

    pub(super) fn now(&self) -> Duration {
        self.now
    }

    pub(crate) fn layouts(&self) -> &Arc<Layouts> {
        &self.layouts
    }

    /// Of the layout of a part's zone.
    pub(crate) fn revision_of(&self, part: ZoneId) -> u64 {
        self.layouts.get(&home_of(part)).map_or(0, |layout| layout.revision)
    }

    /// Whether a part is one of several.
    pub(crate) fn is_split(&self, part: ZoneId) -> bool {
        self.layouts.get(&home_of(part)).is_some_and(|layout| layout.is_split())
    }

    /// Whether the world or its zone's layout no longer has it.
    pub(crate) fn is_retired(&self) -> bool {
        self.is_retired
    }

    /// Whether there is nowhere else on its map for an entity to be.
    pub(crate) fn is_whole_map(&self) -> bool {
        let is_alone = self.site.map().zones.len() == 1 && self.reach.is_some() && self.neighbours.is_empty();
        self.site.is_instance() || is_alone
    }

    pub(crate) fn neighbours(&self) -> &[Neighbour] {
        &self.neighbours
    }

    fn owner(&self, position: Vec3) -> (ZoneId, Rect) {
        part_at(&self.layouts, self.site.map().zone_at(position), position, self.now)
    }

    pub(super) fn owns(&self, position: Vec3) -> bool {
        self.site.is_instance() || self.owner(position).0 == self.site.id()
    }

    /// Where to send what is to appear at a position on a map that always runs. That part is not about to lose it.
    pub(crate) fn destination(&self, map: &Map, position: Vec3) -> ZoneId {
        part_at(&self.layouts, map.zone_at(position), position, Duration::MAX).0
    }

    /// Whether a part is of a zone, and is to keep some of its ground.
    pub(crate) fn has_part(&self, area: &ZoneArea, part: ZoneId) -> bool {
        let has_goal = |plot: &Plot| plot.id == part && plot.goal.is_some();
        home_of(part) == area.id && plots(&self.layouts, area.id, area.rect, self.now).iter().any(has_goal)
    }

    fn outside_m(&self, position: Vec3) -> f32 {
        self.reach.map_or(f32::INFINITY, |reach| reach.distance_m(position))
    }

    /// The zone that takes over an entity at a position, if that is well over a border or a cut.
    #[inline]
    pub(crate) fn next_owner(&self, position: Vec3) -> Option<ZoneId> {
        let outside_m = self.outside_m(position);
        let (id, ground) = (outside_m > HANDOFF_MARGIN_M && !self.site.is_instance()).then(|| self.owner(position))?;
        (outside_m > ground.distance_m(position) + HANDOFF_MARGIN_M && id != self.site.id()).then_some(id)
    }

    /// Whether every player in a circle is this zone's own or a ghost here.
    pub(super) fn sees_all_within(&self, centre: Vec3, radius_m: f32) -> bool {
        let depth_m = self.reach.map_or(0.0, |reach| reach.depth_m(centre).max(0.0));
        let beyond_m = self.outside_m(centre) + radius_m - depth_m;
        self.site.is_instance() || beyond_m <= self.site.world().view_radius_m + HANDOFF_MARGIN_M
    }

    /// Whether all that is near a place is this zone's own or a ghost here.
    pub(super) fn knows_all_at(&self, position: Vec3) -> bool {
        let margin_m = (self.site.world().view_radius_m / 2.0).max(HANDOFF_MARGIN_M + OVERSHOOT_M);
        let outside_m = self.outside_m(position);
        outside_m <= margin_m || outside_m <= self.owner(position).1.distance_m(position) + margin_m
    }

    /// The other zones and parts of the map that may have a player in a circle.
    pub(crate) fn others_within(&self, centre: Vec3, radius_m: f32) -> impl Iterator<Item = ZoneId> {
        let is_near = move |rect: Rect| rect.distance_m(centre) <= radius_m + HANDOFF_MARGIN_M + OVERSHOOT_M;
        let zones = self.site.map().zones.iter().filter(move |area| is_near(area.rect));
        let parts = zones.flat_map(|area| plots(&self.layouts, area.id, area.rect, self.now));
        parts.filter(move |plot| plot.id != self.site.id() && plot.reach().is_some_and(is_near)).map(|plot| plot.id)
    }
}
