//! Keeps the frame that shows a scene, and rewrites only the places that have changed.

use std::sync::Arc;

use slab::Slab;
use tickmesh_wire::Tick;
use tickmesh_wire::course::Courses;
use tickmesh_wire::worlds::WorldNumber;
use tickmesh_world::Hull;

use crate::frame::{Frame, Identity, OwnState, Showing};
use crate::simulation::{Entity, Players, Site};

pub(super) struct FrameWriter {
    frame: Arc<Frame>,
    /// The places that the frame shows as they no longer are.
    changed: Vec<usize>,
    /// Those of them whose entities have appeared or jumped.
    fresh: Vec<usize>,
}

/// Of the frame's grid.
fn cell_m(site: &Site) -> f32 {
    site.world().view_radius_m / 2.0
}

impl FrameWriter {
    pub(super) fn new(site: &Site) -> Self {
        Self { frame: Arc::new(Frame::new(site.sight_bounds(), cell_m(site))), changed: Vec::new(), fresh: Vec::new() }
    }

    pub(super) fn set_site(&mut self, site: &Site) {
        Arc::make_mut(&mut self.frame).set_bounds(site.sight_bounds(), cell_m(site));
    }

    /// As it was last finished.
    pub(super) fn frame(&self) -> &Frame {
        &self.frame
    }

    /// The places whose entities have appeared or jumped since then.
    pub(super) fn fresh(&self) -> &[usize] {
        &self.fresh
    }

    pub(super) fn note_changed(&mut self, place: usize) {
        self.changed.push(place);
    }

    /// Those near the place choose their views afresh.
    pub(super) fn note_fresh(&mut self, place: usize) {
        self.fresh.push(place);
    }

    /// Forgets the changes that have been noted, in favour of these.
    pub(super) fn set_changed(&mut self, places: Vec<usize>) {
        self.changed = places;
    }

    /// `hulls` are by kind.
    pub(super) fn show_changes(&mut self, entities: &Slab<Entity>, hulls: &[Option<Hull>]) {
        let frame = Arc::make_mut(&mut self.frame);
        for place in self.changed.drain(..) {
            match entities.get(place) {
                Some(entity @ &Entity { id, kind, owner, epoch, ref track, ref audience, .. }) => {
                    let is_solid = hulls.get(usize::from(kind)).is_some_and(Option::is_some);
                    let is_restricted = audience.as_ref().is_some_and(|audience| audience.is_restricted());
                    let stands_out = is_solid || audience.as_ref().is_some_and(|audience| audience.is_prominent);
                    let identity =
                        Identity { id, generation: epoch.generation, kind, owner, stands_out, is_restricted };
                    let position = entity.is_carried().then(|| entity.position());
                    frame.show(place, Showing { identity, track, position, audience: audience.as_ref() });
                }
                None => frame.clear(place),
            }
        }
    }

    /// `world` is the zone's.
    pub(super) fn show_players(&mut self, entities: &Slab<Entity>, players: &Players, world: WorldNumber) {
        Arc::make_mut(&mut self.frame).show_players(players.iter().map(|(id, player)| {
            let Entity { epoch, motion, ref status, .. } = entities[player.place()];
            let status = status.clone().filter(|_| player.predicts_abilities());
            let (snap, mode, capabilities) = (player.snap(), player.mode(), player.capabilities());
            let new_world = Some(world).filter(|&it| player.world() != Some(it) && player.follows_world());
            (player.place(), OwnState { id, epoch, motion, snap, mode, status, capabilities, new_world })
        }));
    }

    pub(super) fn finish(&mut self, tick: Tick, switches: &[u16], courses: &Arc<Courses>) -> Arc<Frame> {
        Arc::make_mut(&mut self.frame).finish(tick, &self.fresh, switches, courses);
        self.fresh.clear();
        self.frame.clone()
    }
}
