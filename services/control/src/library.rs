//! The worlds that a replica has open: the present one, and the last that it was asked about.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tickmesh_core::format::worlds::Version;
use tickmesh_service::in_background;
use tickmesh_store::Store;
use tickmesh_world::{Pack, PackId, World};
use tonic::Status;

use crate::lock;
use crate::requests::store_failed;
use crate::view::Views;

const RETRY: Duration = Duration::from_secs(1);

/// A world, with the pack that it came from.
pub(crate) struct Opened {
    pub(crate) pack: Pack,
    pub(crate) world: Arc<World>,
}

pub(crate) struct Library {
    store: Store,
    /// The world that the replica was started with.
    own: Arc<World>,
    current: Mutex<Arc<World>>,
    /// Its lock also lets only one be opened at a time.
    last: tokio::sync::Mutex<Option<Arc<Opened>>>,
}

impl Library {
    pub(crate) fn new(store: Store, own: Arc<World>) -> Self {
        Self { store, current: own.clone().into(), own, last: tokio::sync::Mutex::default() }
    }

    /// For a moment after a publish, it may be the one before.
    pub(crate) fn current(&self) -> Arc<World> {
        lock(&self.current).clone()
    }

    pub(crate) async fn open_bytes(
        &self,
        bytes: impl Into<bytes::Bytes> + Send + 'static,
    ) -> Result<Arc<Opened>, Status> {
        let mut last = self.last.lock().await;
        let open = || {
            let pack = Pack::new(bytes);
            pack.open().map(|world| Opened { pack, world: world.into() })
        };
        let opened = in_background(open).await.map_err(Status::internal)?;
        Ok(last.insert(opened.map_err(|error| Status::invalid_argument(error.to_string()))?.into()).clone())
    }

    pub(crate) async fn open(&self, id: PackId) -> Result<Arc<Opened>, Status> {
        if let Some(opened) = self.last.lock().await.clone().filter(|opened| opened.pack.id() == id) {
            return Ok(opened);
        }
        let bytes = self.store.worlds().pack_bytes(id).await.map_err(store_failed)?;
        if bytes.is_empty() {
            return Err(Status::not_found(format!("there is no pack {id}; upload it again")));
        }
        self.open_bytes(bytes).await
    }

    /// The world of the present version.
    pub(crate) async fn follow(&self, version: &Version) -> Result<Arc<World>, Status> {
        let current = self.current();
        let world = match version.is_published {
            false => self.own.clone(),
            true if current.pack_id() == Some(version.pack) => current,
            true => self.open(version.pack).await?.world.clone(),
        };
        *lock(&self.current) = world.clone();
        Ok(world)
    }

    /// Opens the next world early, so that it is at hand when it becomes the present one.
    pub(crate) async fn keep_following(&self, views: &Views) {
        let (mut views, mut prepared) = (views.subscribe(), None);
        while views.changed().await.is_ok() {
            let publications = views.borrow_and_update().publications.clone();
            if let Some(version) = publications.current()
                && let Err(status) = self.follow(version).await
            {
                tracing::warn!(why = status.message(), "the published world did not open; trying again");
                tokio::time::sleep(RETRY).await;
            }
            if let Some(next) = publications.pending.as_ref().map(|pending| pending.version.pack)
                && prepared.replace(next) != Some(next)
            {
                _ = self.open(next).await;
            }
        }
    }
}
