//! What a client needs beside its snapshots in order to predict: the game's catalog, and the courses of platforms.

use std::sync::Arc;

use tickmesh_wire::course::Courses;
use tickmesh_wire::message::ToClient;

use super::work::Terms;
use crate::frame::Frame;

/// What a client has been sent of those.
#[derive(Default)]
pub(super) struct Briefing {
    /// The hash of its catalog. A zone of another build may have another.
    catalog: u64,
    /// None until this zone has sent its own.
    courses: Option<Arc<Courses>>,
}

impl Briefing {
    pub(super) fn new(catalog: u64) -> Self {
        Self { catalog, courses: None }
    }

    pub(super) fn catalog(&self) -> u64 {
        self.catalog
    }

    /// The next message that the client lacks.
    #[inline]
    pub(super) fn poll(&mut self, terms: &Terms, frame: &Frame) -> Option<ToClient> {
        if std::mem::replace(&mut self.catalog, terms.catalog_hash) != terms.catalog_hash {
            return Some(ToClient::Catalog(terms.catalog.clone()));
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
