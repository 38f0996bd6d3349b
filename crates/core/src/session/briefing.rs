//! What a client needs beside its snapshots in order to predict: the game's catalog, the worlds to download, and the
//! courses of platforms.

use std::hash::BuildHasher;
use std::sync::Arc;

use rustc_hash::FxBuildHasher;
use tickmesh_wire::course::Courses;
use tickmesh_wire::message::ToClient;
use tickmesh_wire::worlds::{WorldNumber, WorldOffers};
use tickmesh_wire::{Capabilities, EntityId};

use super::work::Terms;
use crate::format;
use crate::format::directory::Directory;
use crate::frame::{Frame, OwnState};

/// The gateways that one client is told to download from.
const MAX_URLS: usize = 3;

/// The worlds that a zone offers its clients.
#[derive(Clone, Default)]
pub(crate) struct Offers {
    all: WorldOffers,
    /// Zero if there are none.
    hash: u64,
    has_published: bool,
}

impl Offers {
    pub(crate) fn new(directory: &Directory) -> Self {
        let Some(worlds) = &directory.worlds else { return Self::default() };
        let all = WorldOffers { offers: worlds.offers().collect(), urls: worlds.urls.clone() };
        let hash = FxBuildHasher.hash_one(format::encode(&all)) | 1;
        Self { all, hash, has_published: !directory.newest_world().is_unpublished() }
    }

    /// Players start at different gateways, so that those share the load.
    fn for_player(&self, player: EntityId) -> WorldOffers {
        let WorldOffers { offers, urls } = &self.all;
        let turned = urls.iter().cycle().skip(player.0 as usize % urls.len().max(1));
        WorldOffers { offers: offers.clone(), urls: turned.take(urls.len().min(MAX_URLS)).cloned().collect() }
    }
}

/// What a client has been sent of those.
#[derive(Default)]
pub(super) struct Briefing {
    /// The hash of its catalog. A zone of another build may have another.
    catalog: u64,
    /// The hash of its offers.
    offers: u64,
    /// None until this zone has sent its own.
    courses: Option<Arc<Courses>>,
    /// The world that it had yet to go over to then. A client drops its courses as it does so.
    new_world: Option<WorldNumber>,
}

impl Briefing {
    pub(super) fn new(catalog: u64, offers: u64) -> Self {
        Self { catalog, offers, ..Self::default() }
    }

    pub(super) fn catalog(&self) -> u64 {
        self.catalog
    }

    pub(super) fn offers(&self) -> u64 {
        self.offers
    }

    /// The next message that the client lacks.
    #[inline]
    pub(super) fn poll(&mut self, terms: &Terms, frame: &Frame, own: &OwnState) -> Option<ToClient> {
        if std::mem::replace(&mut self.catalog, terms.catalog_hash) != terms.catalog_hash {
            return Some(ToClient::Catalog(terms.catalog.clone()));
        }
        let wants_offers = terms.offers.has_published || own.new_world.is_some();
        if wants_offers && self.offers != terms.offers.hash && own.capabilities.contains(Capabilities::FOLLOWS_WORLD) {
            self.offers = terms.offers.hash;
            return Some(ToClient::Worlds(terms.offers.for_player(own.id)));
        }
        if std::mem::replace(&mut self.new_world, own.new_world) != own.new_world {
            self.courses = None;
        }
        let all = frame.courses();
        if !terms.has_platforms || self.courses.as_ref().is_some_and(|sent| Arc::ptr_eq(sent, all)) {
            return None;
        }
        let sent = self.courses.replace(all.clone());
        let mut courses = Courses::clone(all);
        courses.retain(|index, course| sent.as_ref().and_then(|sent| sent.get(index)) != Some(course));
        Some(ToClient::Courses { map: terms.map, is_whole: sent.is_none(), courses })
    }
}
