//! The cluster as this replica last read it, for every call to share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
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
pub(crate) const CUT_OVER: &str = "the cluster has been cut over to another world or secret; stop this replica";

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
pub(crate) struct Views {
    newest: watch::Sender<Arc<View>>,
    is_cut_over: Arc<AtomicBool>,
}

impl Views {
    /// The cluster, unless the database is away or has become another cluster's.
    pub(crate) fn fresh(&self) -> Result<Arc<View>, Status> {
        let view = Some(self.last()).filter(|view| view.read_at.is_some_and(|at| at.elapsed() < STALE));
        let why = if self.is_cut_over() { CUT_OVER } else { "control cannot reach its database" };
        view.ok_or_else(|| unavailable(why, 3))
    }

    pub(crate) fn is_cut_over(&self) -> bool {
        self.is_cut_over.load(Ordering::Relaxed)
    }

    pub(crate) fn set_cut_over(&self, is_cut_over: bool) {
        self.is_cut_over.store(is_cut_over, Ordering::Relaxed);
    }

    pub(crate) fn last(&self) -> Arc<View> {
        self.newest.borrow().clone()
    }

    pub(crate) fn subscribe(&self) -> watch::Receiver<Arc<View>> {
        self.newest.subscribe()
    }

    /// Returns the view before, unless this is the first.
    pub(crate) fn publish(&self, view: Arc<View>) -> Option<Arc<View>> {
        Some(self.newest.send_replace(view)).filter(|before| before.read_at.is_some())
    }
}
