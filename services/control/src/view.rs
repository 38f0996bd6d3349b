//! The cluster as this replica last read it, for every call to share.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tickmesh_core::cluster::bulletin::Bulletins;
use tickmesh_core::cluster::placement::Cluster;
use tickmesh_core::format::directory::Directory;
use tickmesh_core::format::worlds::Publications;
use tickmesh_store::Key;
use tokio::sync::watch;
use tonic::Status;

use crate::requests::unavailable;

/// A view this old means that the database is away.
const STALE: Duration = Duration::from_millis(1_500);

/// The cluster as this replica last read it.
#[derive(Default)]
pub(crate) struct View {
    pub(crate) cluster: Cluster,
    pub(crate) directory: Arc<Directory>,
    pub(crate) publications: Arc<Publications>,
    pub(crate) bulletins: Bulletins,
    pub(crate) keys: Arc<Vec<Key>>,
    read_at: Option<Instant>,
}

impl View {
    /// A view of what has just been read.
    pub(crate) fn new(
        cluster: Cluster,
        bulletins: Bulletins,
        publications: Arc<Publications>,
        keys: Arc<Vec<Key>>,
    ) -> Self {
        Self {
            cluster,
            directory: bulletins.directory().clone(),
            bulletins,
            publications,
            keys,
            read_at: Some(Instant::now()),
        }
    }
}

/// Holds the newest view. Clones share it.
#[derive(Clone, Default)]
pub(crate) struct Views(watch::Sender<Arc<View>>);

impl Views {
    /// The cluster, unless the database is away.
    pub(crate) fn fresh(&self) -> Result<Arc<View>, Status> {
        let view = Some(self.last()).filter(|view| view.read_at.is_some_and(|at| at.elapsed() < STALE));
        view.ok_or_else(|| unavailable("control cannot reach its database", 3))
    }

    pub(crate) fn last(&self) -> Arc<View> {
        self.0.borrow().clone()
    }

    pub(crate) fn subscribe(&self) -> watch::Receiver<Arc<View>> {
        self.0.subscribe()
    }

    /// Returns the view before, unless this is the first.
    pub(crate) fn publish(&self, view: Arc<View>) -> Option<Arc<View>> {
        Some(self.0.send_replace(view)).filter(|before| before.read_at.is_some())
    }
}
