//! What the simulation and the sessions pass each other: [`Inputs`] before a step, and a [`Frame`] after it.

mod grid;
mod inputs;
mod track;
mod tree;

use std::sync::{Arc, OnceLock};

use glam::Vec3;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use tickmesh_wire::ability::Status;
use tickmesh_wire::course::Courses;
use tickmesh_wire::motion::Motion;
use tickmesh_wire::snapshot::{Mode, SnapCause};
use tickmesh_wire::worlds::WorldNumber;
use tickmesh_wire::{Capabilities, EntityId, Tick};
use tickmesh_world::Rect;

use self::grid::Grid;
pub(crate) use self::inputs::{Aiming, Inputs, Move, Sight, Step, Ticks};
pub(crate) use self::track::Track;
pub(crate) use self::tree::Tree;
use crate::format::Epoch;
use crate::format::audience::{Audience, Onlooker, Visibility};

/// An entity leaves a view this much farther out than it entered, so that one at the edge does not flicker.
pub(crate) const LEAVE_MARGIN_M: f32 = 2.0;
/// With more entities than this about a place, searching there by the tree is cheaper than by the grid.
pub(crate) const THRONG: usize = 512;

/// Which entity has a place in a frame.
#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub(crate) struct Identity {
    /// Zero while the place is empty, or its entity has no record yet.
    pub(crate) id: EntityId,
    pub(crate) generation: u32,
    pub(crate) kind: u16,
    pub(crate) owner: Option<EntityId>,
    /// Whether no crowd may keep it out of a view, since characters collide with it or the rules have said so.
    pub(crate) stands_out: bool,
    /// Whether players differ in what they may see of it.
    pub(crate) is_restricted: bool,
}

impl Identity {
    fn is_special(&self) -> bool {
        self.stands_out || self.is_restricted
    }
}

/// An entity, for [`Frame::show`].
pub(crate) struct Showing<'a> {
    pub(crate) identity: Identity,
    pub(crate) track: &'a Track,
    /// Where it is, if its record does not say that: a rider's is on its platform, and a projectile's is its launch.
    pub(crate) position: Option<Vec3>,
    pub(crate) audience: Option<&'a Arc<Audience>>,
}

/// What is read of an entity for every client in sight of it, packed apart from the rest.
#[derive(Debug, Default, Clone)]
pub(crate) struct Glance {
    pub(crate) identity: Identity,
    /// Not zero, and new whenever the identity is.
    pub(crate) stamp: u32,
    /// Of its latest record.
    pub(crate) tick: Tick,
    pub(crate) position: Vec3,
}

/// The last order to a client to be where its entity is.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Snap {
    pub(crate) number: u8,
    pub(crate) cause: SnapCause,
}

impl Snap {
    /// Just under the wrap, like every counter on the wire.
    pub(crate) const NONE: Self = Self { number: u8::MAX - 2, cause: SnapCause::Spawn };

    pub(crate) fn raise(&mut self, cause: SnapCause) {
        *self = Self { number: self.number.wrapping_add(1), cause };
    }
}

/// What only a player's own client is told.
#[derive(Debug, Clone)]
pub(crate) struct OwnState {
    pub(crate) id: EntityId,
    pub(crate) epoch: Epoch,
    pub(crate) motion: Motion,
    pub(crate) snap: Snap,
    pub(crate) mode: Mode,
    pub(crate) status: Option<Arc<Status>>,
    pub(crate) capabilities: Capabilities,
    /// The zone's world, if its client has yet to go over to that.
    pub(crate) new_world: Option<WorldNumber>,
}

/// A zone after a tick. Any number of threads may read it while the zone goes on.
///
/// The simulation changes only the places that differ from the frame before. It does so in place if no reader is left,
/// and otherwise in a copy that shares the entities' records.
#[derive(Clone)]
pub(crate) struct Frame {
    tick: Tick,
    glances: Vec<Glance>,
    tracks: Vec<Track>,
    own_states: Vec<Option<OwnState>>,
    places: FxHashMap<EntityId, u32>,
    grid: Grid,
    /// Of those that stand out.
    standouts: Grid,
    /// Of all, once somebody has needed it.
    tree: OnceLock<Tree>,
    newcomers: Vec<Vec3>,
    switches: Vec<u16>,
    stamps: u32,
    /// By place.
    audiences: FxHashMap<u32, Arc<Audience>>,
    /// How many entities stand out or are restricted.
    specials: usize,
    courses: Arc<Courses>,
}

impl Frame {
    pub(crate) fn new(bounds: Rect, cell_m: f32) -> Self {
        Self {
            tick: Tick(0),
            glances: Vec::new(),
            tracks: Vec::new(),
            own_states: Vec::new(),
            places: FxHashMap::default(),
            grid: Grid::new(bounds, cell_m),
            standouts: Grid::new(bounds, cell_m),
            tree: OnceLock::new(),
            newcomers: Vec::new(),
            switches: Vec::new(),
            stamps: 0,
            audiences: FxHashMap::default(),
            specials: 0,
            courses: Arc::default(),
        }
    }

    /// It finds nothing by place until it is next finished.
    pub(crate) fn set_bounds(&mut self, bounds: Rect, cell_m: f32) {
        self.grid = Grid::new(bounds, cell_m);
        self.standouts = Grid::new(bounds, cell_m);
    }

    pub(crate) fn tick(&self) -> Tick {
        self.tick
    }

    /// By place.
    pub(crate) fn glances(&self) -> &[Glance] {
        &self.glances
    }

    pub(crate) fn track(&self, place: usize) -> &Track {
        &self.tracks[place]
    }

    /// Finds an entity, quickly if it is still where it was.
    #[inline]
    pub(crate) fn find(&self, id: EntityId, last_place: u32) -> Option<u32> {
        match self.glances.get(last_place as usize) {
            Some(glance) if glance.identity.id == id => Some(last_place),
            _ => self.places.get(&id).copied(),
        }
    }

    pub(crate) fn own_state(&self, place: u32) -> Option<&OwnState> {
        let own = self.own_states.get(place as usize)?.as_ref()?;
        (own.id == self.glances[place as usize].identity.id).then_some(own)
    }

    /// Whether views can be chosen by distance alone.
    pub(crate) fn is_plain(&self) -> bool {
        self.specials == 0
    }

    /// What the player in a place has in view at any distance.
    pub(crate) fn kept_by(&self, place: u32) -> &[EntityId] {
        self.audiences.get(&place).map_or(&[], |audience| &audience.kept)
    }

    /// What the player in one place sees of the entity in another: nothing, or the entity with those of its owner-only
    /// fields that have a bit here.
    #[inline]
    pub(crate) fn access(&self, viewer: EntityId, viewer_place: u32, place: u32) -> Option<u32> {
        let identity = &self.glances[place as usize].identity;
        if identity.owner == Some(viewer) {
            return Some(u32::MAX);
        } else if !identity.is_restricted {
            return Some(0);
        }
        let audience = self.audiences.get(&place)?;
        let onlooker = self.onlooker(viewer, viewer_place);
        (identity.id == viewer || audience.visibility.admits(onlooker)).then(|| audience.fields_for(onlooker))
    }

    pub(crate) fn onlooker(&self, viewer: EntityId, place: u32) -> Onlooker<'_> {
        Onlooker { id: viewer, groups: self.audiences.get(&place).map_or(&[], |own| &own.groups) }
    }

    pub(crate) fn visibility(&self, place: u32) -> &Visibility {
        let is_restricted = self.glances[place as usize].identity.is_restricted;
        let audience = is_restricted.then(|| self.audiences.get(&place)).flatten();
        audience.map_or(&Visibility::Everyone, |audience| &audience.visibility)
    }

    pub(crate) fn courses(&self) -> &Arc<Courses> {
        &self.courses
    }

    /// Where entities have appeared or jumped to since the frame before.
    pub(crate) fn newcomers(&self) -> &[Vec3] {
        &self.newcomers
    }

    /// The open doors and closed borders, ascending.
    pub(crate) fn switches(&self) -> &[u16] {
        &self.switches
    }

    /// Calls `visit` with the place and squared distance of each entity in a ball.
    pub(crate) fn scan(&self, centre: Vec3, radius_m: f32, visit: impl FnMut(u32, f32)) {
        self.grid.scan(centre, radius_m, visit);
    }

    /// The same for those that stand out.
    pub(crate) fn scan_standouts(&self, centre: Vec3, radius_m: f32, visit: impl FnMut(u32, f32)) {
        self.standouts.scan(centre, radius_m, visit);
    }

    /// Whether a scan of a ball would read very many entities.
    pub(crate) fn is_thronged(&self, centre: Vec3, radius_m: f32) -> bool {
        self.scan_exceeds(centre, radius_m, THRONG)
    }

    /// Whether views of a ball are cheaper by the tree. It is built of the whole zone, so the throng must be a fair share
    /// of that.
    pub(crate) fn is_worth_the_tree(&self, centre: Vec3, radius_m: f32) -> bool {
        self.scan_exceeds(centre, radius_m, THRONG.max(self.grid.entries().len() / 32))
    }

    fn scan_exceeds(&self, centre: Vec3, radius_m: f32, count: usize) -> bool {
        self.grid.entries().len() > count && self.grid.rows(centre, radius_m).map(<[_]>::len).sum::<usize>() > count
    }

    /// The places of all entities. The first call for a frame builds it.
    pub(crate) fn tree(&self) -> &Tree {
        self.tree.get_or_init(|| Tree::new(self.grid.entries().into()))
    }

    /// Puts an entity in a place. One with no record is not shown.
    pub(crate) fn show(&mut self, place: usize, Showing { identity, track, position, audience }: Showing) {
        let Some(latest) = track.latest() else { return self.clear(place) };
        if place >= self.glances.len() {
            self.glances.resize(place + 1, Glance::default());
            self.tracks.resize(place + 1, Track::default());
        }
        if self.glances[place].identity != identity {
            self.clear(place);
            self.places.insert(identity.id, place as u32);
            self.stamps = self.stamps.wrapping_add(1).max(1);
            self.glances[place] = Glance { identity, stamp: self.stamps, ..Glance::default() };
            self.specials += usize::from(identity.is_special());
        }
        if let Some(audience) = audience {
            self.audiences.insert(place as u32, audience.clone());
        }
        self.glances[place].tick = latest.tick;
        self.glances[place].position = position.unwrap_or_else(|| latest.state.transform.position_m());
        self.tracks[place].clone_from(track);
    }

    pub(crate) fn clear(&mut self, place: usize) {
        let Some(glance) = self.glances.get_mut(place) else { return };
        let identity @ Identity { id, .. } = std::mem::take(glance).identity;
        self.specials -= usize::from(identity.is_special());
        self.audiences.remove(&(place as u32));
        if self.places.get(&id) == Some(&(place as u32)) {
            self.places.remove(&id);
        }
        self.tracks[place] = Track::default();
    }

    /// Sets the own states of players, each given with its place.
    pub(crate) fn show_players(&mut self, players: impl Iterator<Item = (usize, OwnState)>) {
        for (place, own) in players {
            if place >= self.own_states.len() {
                self.own_states.resize(place + 1, None);
            }
            self.own_states[place] = Some(own);
        }
    }

    /// Ends the changes. `fresh` are the places of the newcomers.
    pub(crate) fn finish(&mut self, tick: Tick, fresh: &[usize], switches: &[u16], courses: &Arc<Courses>) {
        let is_shown = |glance: &Glance| glance.identity.id.0 != 0;
        self.tick = tick;
        self.courses.clone_from(courses);
        switches.clone_into(&mut self.switches);
        let shown = self.glances.iter().zip(0..).filter(|(glance, _)| is_shown(glance));
        self.grid.rebuild(shown.map(|(glance, place)| (glance.position, place)));
        let special = if self.specials > 0 { &self.glances[..] } else { &[] };
        let standouts = special.iter().zip(0..).filter(|(glance, _)| glance.identity.stands_out);
        self.standouts.rebuild(standouts.map(|(glance, place)| (glance.position, place)));
        self.tree = OnceLock::new();
        let newcomers = fresh.iter().filter_map(|&place| self.glances.get(place)).filter(|glance| is_shown(glance));
        self.newcomers = newcomers.map(|glance| glance.position).collect();
    }
}
