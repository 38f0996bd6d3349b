//! Decides when a zone splits, where its cuts go, and when its parts merge again.
//!
//! Like the planner, it runs in every control replica, and each new layout is a compare-and-swap.

mod crowd;
mod draft;
mod survey;

use std::collections::BTreeMap;
use std::time::Duration;

use tickmesh_wire::ZoneId;
use tickmesh_world::World;

use self::survey::Survey;
use super::placement::Cluster;
use crate::format::directory::Role;
use crate::format::layout::{Layout, Tree, home_of};
use crate::format::{Epoch, Settings};

/// After the cuts have moved, for the parts' reports to show that.
const REST: Duration = Duration::from_millis(1_500);
/// A zone merges once it has had more parts than it needs for this long, which outlasts a crash of one of them.
const QUIET: Duration = Duration::from_secs(8);
/// After a part has moved or started again, for its players to be back and its time measured.
const STEADY: Duration = Duration::from_secs(2);
/// A server has time to spare while its threads are busy for less than this share of it.
const SPARE: f64 = 0.5;

/// All that a decision depends on.
pub struct Situation<'a> {
    cluster: &'a Cluster,
    world: &'a World,
    settings: Settings,
    /// Why no zone may be split, if so.
    obstacle: Option<String>,
    /// Those that take zones.
    servers: usize,
    has_spare_time: bool,
}

impl<'a> Situation<'a> {
    /// `is_elastic` is the game's word.
    pub fn new(cluster: &'a Cluster, world: &'a World, settings: Settings, is_elastic: bool) -> Self {
        let open = || cluster.servers.values().filter(|row| row.is_open() && matches!(row.report.role, Role::Zone(_)));
        let obstacle = match cluster.servers_of_release_1() {
            _ if !is_elastic => Some("this game's zones are not elastic; set Game::ELASTIC".into()),
            0 => None,
            old => Some(format!("{old} servers run release 1, which knows no parts; finish the upgrade first")),
        };
        let has_spare_time = open().any(|row| row.report.busy_ratio() < SPARE);
        Self { cluster, world, settings, obstacle, servers: open().count(), has_spare_time }
    }

    fn max_parts(&self) -> usize {
        if self.obstacle.is_some() { 1 } else { self.settings.max_parts.into() }
    }

    /// How full so many players make a part.
    fn by_players(&self, players: u32) -> f32 {
        if self.settings.split_players == 0 { 0.0 } else { players as f32 / self.settings.split_players as f32 }
    }

    fn layout(&self, zone: ZoneId) -> Layout {
        self.cluster.layouts.get(&zone).cloned().unwrap_or_else(|| Layout::whole(zone))
    }

    /// `None` while the zone is changing, or some part of it is not running.
    fn survey_for_operator(&self, part: ZoneId) -> Result<Option<Survey<'_>>, String> {
        if let Some(why) = &self.obstacle {
            return Err(why.clone());
        }
        let (zone, layout) = (home_of(part), self.layout(home_of(part)));
        let area = self.world.zones().find(|(_, area)| area.id == zone);
        let (_, area) = area.ok_or("only the world's zones have parts, and an instance has none")?;
        Ok(Survey::new(self, zone, area.rect, &layout).filter(|_| !layout.is_changing()))
    }

    /// The layout after an operator has split a part, or `None` if that has to wait. It then merges only when told to.
    pub fn split(&self, now: Duration, part: ZoneId) -> Result<Option<Layout>, String> {
        self.survey_for_operator(part)?.map(|survey| survey.split(now, part)).transpose()
    }

    /// The same for a merge. For a zone's first part, that is a merge of all.
    pub fn merge(&self, now: Duration, part: ZoneId) -> Result<Option<Layout>, String> {
        self.survey_for_operator(part)?.map(|survey| survey.merge(now, part)).transpose()
    }
}

/// One control replica's memory of which zones are quiet, and which are steady.
#[derive(Default)]
pub struct Shaper {
    quiet_since: BTreeMap<ZoneId, Duration>,
    steady_since: BTreeMap<ZoneId, (Standing, Duration)>,
}

/// What must stay the same for a split zone's reports to be trusted.
#[derive(PartialEq)]
struct Standing {
    is_in_world: bool,
    /// Of each part that exists.
    epochs: Vec<Option<Epoch>>,
}

impl Shaper {
    /// The zones that are to have a new layout. `now` is the world time.
    pub fn shape(&mut self, now: Duration, situation: &Situation) -> Vec<(ZoneId, Layout)> {
        let mut rects: BTreeMap<_, _> = situation.world.zones().map(|(_, area)| (area.id, area.rect)).collect();
        let mut layouts = Vec::new();
        let (was_steady, cluster) = (std::mem::take(&mut self.steady_since), situation.cluster);
        for (&zone, layout) in cluster.layouts.iter().filter(|(_, layout)| layout.is_split()) {
            let epochs = layout.parts().iter().map(|part| cluster.zones.get(part).map(|it| it.epoch)).collect();
            let standing = Standing { is_in_world: rects.contains_key(&zone), epochs };
            let since = was_steady.get(&zone).filter(|(before, _)| *before == standing).map_or(now, |(_, at)| *at);
            // By then a publish has switched, and the parts have passed on what they had. A part that is missing was
            // closed by release 1.
            if now > since + STEADY && (!standing.is_in_world || standing.epochs.contains(&None)) {
                layouts.push((zone, revise(now, layout, Tree::Part(zone))));
                rects.remove(&zone);
            }
            self.steady_since.insert(zone, (standing, since));
        }
        let was_quiet = std::mem::take(&mut self.quiet_since);
        for (zone, rect) in rects {
            let layout = situation.layout(zone);
            if layout.is_changing() {
                // Apart from the next change, so that an operator gets a turn.
                if now > layout.rests_at() + REST {
                    layouts.push((zone, revise(now, &layout, layout.tree.settled())));
                }
            } else if self.steady_since.get(&zone).is_some_and(|(_, since)| now <= *since + STEADY) {
                self.quiet_since.extend(was_quiet.get(&zone).map(|&since| (zone, since)));
            } else if let Some(survey) = Survey::new(situation, zone, rect, &layout) {
                let quiet_since = survey.is_quiet().then(|| was_quiet.get(&zone).copied().unwrap_or(now));
                self.quiet_since.extend(quiet_since.map(|since| (zone, since)));
                let next = survey.next(now, quiet_since.is_some_and(|since| now > since + QUIET));
                layouts.extend(next.map(|layout| (zone, layout)));
            }
        }
        layouts
    }
}

fn revise(now: Duration, layout: &Layout, tree: Tree) -> Layout {
    Layout { revision: layout.revision + 1, changed_at: now, held: layout.held.min(tree.parts().len()), tree }
}
