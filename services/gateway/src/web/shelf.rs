//! The packs that a gateway holds, which it gets from control.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use tickmesh_core::format::directory::Directory;
use tickmesh_proto::mesh::ReadPackRequest;
use tickmesh_proto::mesh::registry_service_client::RegistryServiceClient;
use tickmesh_service::{Secret, ServiceError, Transport, describe, in_background};
use tickmesh_wire::worlds::WorldOffer;
use tickmesh_world::{Pack, PackId};
use tokio::sync::watch;
use tonic::transport::Endpoint;

/// The present world, the next, and the last for downloads that began before the switch.
const MAX_PACKS: usize = 3;
/// A request waits this long for a pack that is on its way.
const PATIENCE: Duration = Duration::from_secs(5);
const PIECE_TIMEOUT: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_millis(500);

/// For those who read the packs.
#[derive(Clone)]
pub(crate) struct Shelf {
    packs: watch::Receiver<VecDeque<Pack>>,
    directory: watch::Receiver<Arc<Directory>>,
}

fn offers(directory: &Directory) -> Vec<WorldOffer> {
    directory.worlds.iter().flat_map(|worlds| worlds.offers()).collect()
}

fn find(packs: &VecDeque<Pack>, id: PackId) -> Option<Pack> {
    packs.iter().find(|pack| pack.id() == id).cloned()
}

impl Shelf {
    /// Whether it has all that a directory offers.
    pub(crate) fn is_stocked_for(&self, directory: &Directory) -> bool {
        offers(directory).iter().all(|offer| find(&self.packs.borrow(), offer.pack).is_some())
    }

    pub(super) async fn get(mut self, id: PackId) -> Option<Pack> {
        if offers(&self.directory.borrow()).iter().any(|offer| offer.pack == id) {
            _ = tokio::time::timeout(PATIENCE, self.packs.wait_for(|packs| find(packs, id).is_some())).await;
        }
        find(&self.packs.borrow(), id)
    }
}

/// Keeps a shelf filled.
pub(crate) struct Stocker {
    packs: watch::Sender<VecDeque<Pack>>,
    directory: watch::Receiver<Arc<Directory>>,
    replicas: Vec<Endpoint>,
    secret: Secret,
}

impl Stocker {
    pub(crate) fn new(
        control: &[String],
        transport: &Transport,
        secret: Secret,
        directory: watch::Receiver<Arc<Directory>>,
    ) -> Result<Self, ServiceError> {
        let replicas = control.iter().map(|url| transport.endpoint(url)).collect::<Result<_, _>>()?;
        Ok(Self { packs: watch::Sender::default(), directory, replicas, secret })
    }

    pub(crate) fn shelf(&self) -> Shelf {
        Shelf { packs: self.packs.subscribe(), directory: self.directory.clone() }
    }

    /// Runs until the gateway has given up its lease.
    pub(crate) async fn run(mut self) {
        let mut last_failure = None;
        while self.directory.changed().await.is_ok() {
            let offers = offers(&self.directory.borrow_and_update());
            let Some(&offer) = offers.iter().find(|offer| find(&self.packs.borrow(), offer.pack).is_none()) else {
                continue;
            };
            match self.fetch(offer).await {
                Ok(pack) => self.packs.send_modify(|packs| shelve(packs, pack, &offers)),
                Err(why) => {
                    if last_failure.replace(why.clone()).is_none_or(|last| last != why) {
                        tracing::warn!(pack = %offer.pack, why, "control did not give a pack; trying again");
                    }
                    self.replicas.rotate_left(1);
                    tokio::time::sleep(RETRY).await;
                }
            }
        }
    }

    async fn fetch(&self, offer: WorldOffer) -> Result<Pack, String> {
        let mut client = RegistryServiceClient::new(self.replicas[0].connect_lazy());
        let (mut bytes, mut position) = (Vec::new(), 0);
        while (bytes.len() as u64) < offer.bytes {
            let call = client.read_pack(self.secret.sign(ReadPackRequest { pack: offer.pack.to_string(), position }));
            let answer = tokio::time::timeout(PIECE_TIMEOUT, call).await.or(Err("it did not answer in time"))?;
            let piece = answer.map_err(|status| describe(&status))?.into_inner().piece;
            if piece.is_empty() {
                break;
            }
            bytes.extend_from_slice(&piece);
            position += 1;
        }
        let pack = in_background(|| Pack::new(bytes)).await?;
        if pack.id() == offer.pack { Ok(pack) } else { Err("the database has lost it".into()) }
    }
}

fn shelve(packs: &mut VecDeque<Pack>, pack: Pack, offers: &[WorldOffer]) {
    packs.push_back(pack);
    let oldest_unwanted = packs.iter().position(|pack| offers.iter().all(|offer| offer.pack != pack.id()));
    if let Some(index) = oldest_unwanted.filter(|_| packs.len() > MAX_PACKS) {
        packs.remove(index);
    }
}
