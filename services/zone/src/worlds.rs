//! Loads the worlds that are published, and gives their markers entities, away from every tick.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use tickmesh_core::cluster::worlds::{WorldOutcome, WorldTask};
use tickmesh_core::{Placements, Rules};
use tickmesh_service::in_background;
use tickmesh_store::{Store, StoreError};
use tickmesh_wire::worlds::WorldOffer;
use tickmesh_world::{Pack, World};
use tokio::runtime::Handle;
use tokio::sync::{Mutex, mpsc};

use crate::uplink::Report;

const RETRY: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub(crate) struct Loader {
    runtime: Handle,
    store: Store,
    rules: Arc<Rules>,
    router: mpsc::Sender<Report>,
    /// Every world that a zone may still run. Its lock also lets only one be loaded at a time.
    worlds: Arc<Mutex<Vec<Weak<World>>>>,
}

impl Loader {
    /// `own` is the world that the server was started with.
    pub(crate) fn new(
        runtime: Handle,
        store: Store,
        rules: Arc<Rules>,
        router: mpsc::Sender<Report>,
        own: &Arc<World>,
    ) -> Self {
        Self { runtime, store, rules, router, worlds: Arc::new(Mutex::new(vec![Arc::downgrade(own)])) }
    }

    pub(crate) fn start(&self, task: WorldTask) {
        let this = self.clone();
        self.runtime.spawn(async move {
            let (number, outcome) = match task {
                WorldTask::Load(offer) => (offer.number, this.load(offer).await.map(WorldOutcome::Loaded)),
                WorldTask::Place(number, world) => {
                    let placed = place(&this.store, &world, &this.rules).await;
                    (number, placed.map(|placements| WorldOutcome::Placed(world, placements)))
                }
            };
            if let Err(why) = &outcome {
                tracing::error!(version = number.0, why, "this server cannot run a published world");
            }
            _ = this.router.send(Report::World(number, outcome.unwrap_or_else(WorldOutcome::Failed))).await;
        });
    }

    async fn load(&self, offer: WorldOffer) -> Result<Arc<World>, String> {
        let (mut worlds, began) = (self.worlds.lock().await, Instant::now());
        let bytes = loop {
            match self.store.worlds().pack_bytes(offer.pack).await {
                Ok(bytes) => break bytes,
                Err(error) => tracing::warn!(%error, "waiting for the database, to read a pack"),
            }
            tokio::time::sleep(RETRY).await;
        };
        worlds.retain(|world| world.strong_count() > 0);
        let (rules, in_use) = (self.rules.clone(), Vec::from_iter(worlds.iter().filter_map(Weak::upgrade)));
        let prepare = move || {
            rules.keep_meshes_of(in_use.iter().map(Arc::as_ref));
            let pack = Some(Pack::new(bytes)).filter(|pack| pack.id() == offer.pack);
            rules.prepare(&pack.ok_or("the database has lost its pack")?).map_err(|error| error.to_string())
        };
        let world = Arc::new(in_background(prepare).await??);
        worlds.push(Arc::downgrade(&world));
        for warning in self.rules.meshes().take_warnings() {
            tracing::warn!("{warning}");
        }
        tracing::info!(
            version = offer.number.0,
            seconds = began.elapsed().as_secs_f32(),
            "a published world is loaded"
        );
        Ok(world)
    }
}

/// Gives a world's markers their entities, and waits for the database if need be.
pub(crate) async fn place(store: &Store, world: &World, rules: &Rules) -> Result<Placements, String> {
    loop {
        match store.place(world, rules).await {
            Ok(placements) => return Ok(placements),
            Err(error @ StoreError::Placements(_)) => return Err(error.to_string()),
            Err(error) => tracing::warn!(%error, "waiting for the database, to place the markers' entities"),
        }
        tokio::time::sleep(RETRY).await;
    }
}
