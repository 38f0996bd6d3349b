//! The world that the client plays in, and those that the server has offered it.

use std::sync::Arc;
use std::time::Duration;

use tickmesh_wire::Tuning;
use tickmesh_wire::worlds::{PackId, WorldNumber, WorldOffer, WorldOffers};
use tickmesh_world::World;

/// A pack that the client lacks.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct WantedPack<'a> {
    /// The SHA-256 of its bytes.
    pub id: PackId,
    /// How many those are.
    pub bytes: u64,
    servers: &'a [String],
}

impl WantedPack<'_> {
    /// Where it is served, best first.
    pub fn urls(&self) -> impl Iterator<Item = String> {
        self.servers.iter().map(|server| format!("{server}/worlds/{}", self.id.file_name()))
    }
}

/// How far the download of a pack has come.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Download {
    /// The bytes so far.
    pub received_bytes: u64,
    /// The size of the pack.
    pub total_bytes: u64,
    /// Why the last try failed, until another gets further.
    pub problem: Option<String>,
}

pub(crate) struct Worlds {
    /// None until a client that began with none has the server's.
    current: Option<Arc<World>>,
    level: u64,
    number: WorldNumber,
    offers: WorldOffers,
    /// Of those offers.
    downloaded: Vec<Arc<World>>,
    /// The newest that the server knows the client to be ready for.
    announced: Option<WorldNumber>,
    download: Download,
    most_bytes: u64,
    /// When the download last got further, or the client last had no need of it.
    progress_at: Duration,
}

impl Worlds {
    pub(crate) fn new(now: Duration, own: Option<Arc<World>>) -> Self {
        Self {
            level: own.as_ref().map_or(0, |world| world.level_version()),
            current: own,
            number: WorldNumber::UNPUBLISHED,
            offers: WorldOffers::default(),
            downloaded: Vec::new(),
            announced: None,
            download: Download::default(),
            most_bytes: 0,
            progress_at: now,
        }
    }

    pub(crate) fn current(&self) -> Option<&Arc<World>> {
        self.current.as_ref()
    }

    pub(crate) fn level(&self) -> u64 {
        self.level
    }

    pub(crate) fn number(&self) -> WorldNumber {
        self.number
    }

    pub(crate) fn handle_offers(&mut self, offers: WorldOffers) {
        let is_offered = |world: &Arc<World>| offers.offers.iter().any(|offer| Some(offer.pack) == world.pack_id());
        self.downloaded.retain(is_offered);
        let before = self.wanted().map(|pack| pack.id);
        self.offers = offers;
        if self.wanted().map(|pack| pack.id) != before {
            self.forget_download();
        }
        self.announced = None;
    }

    fn exactly(&self, offer: &WorldOffer) -> Option<&Arc<World>> {
        // Until something is published, the client's own files are as good as the server's.
        let is_own = offer.number.is_unpublished() && offer.level == self.level;
        let mut all = self.downloaded.iter().chain(&self.current);
        all.find(|world| world.pack_id() == Some(offer.pack)).or(self.current.as_ref().filter(|_| is_own))
    }

    /// One that has the geometry, if not yet the game data.
    fn playable(&self, offer: &WorldOffer) -> Option<&Arc<World>> {
        self.exactly(offer).or(self.current.as_ref().filter(|_| offer.level == self.level))
    }

    pub(crate) fn wanted(&self) -> Option<WantedPack<'_>> {
        let offer = self.offers.offers.iter().find(|offer| self.exactly(offer).is_none())?;
        Some(WantedPack { id: offer.pack, bytes: offer.bytes, servers: &self.offers.urls })
    }

    /// Returns false if no such pack was offered.
    pub(crate) fn add(&mut self, world: Arc<World>) -> bool {
        let Some(offer) = self.offers.offers.iter().find(|offer| Some(offer.pack) == world.pack_id()) else {
            return false;
        };
        if offer.number == self.number && offer.level == self.level {
            self.current = Some(world.clone());
        }
        self.downloaded.retain(|other| other.pack_id() != world.pack_id());
        self.downloaded.push(world);
        self.forget_download();
        true
    }

    fn forget_download(&mut self) {
        self.download = Download::default();
        self.most_bytes = 0;
    }

    /// Goes over to a world if the client has it, and returns its tuning.
    pub(crate) fn enter(&mut self, number: WorldNumber) -> Option<Tuning> {
        let offer = *self.offers.offers.iter().find(|offer| offer.number == number)?;
        self.current = Some(self.playable(&offer)?.clone());
        self.level = offer.level;
        self.number = number;
        Some(offer.tuning)
    }

    /// The newest world that the client is ready for, if the server has yet to be told.
    pub(crate) fn poll_readiness(&mut self) -> Option<WorldNumber> {
        let newest = self.offers.offers.last().filter(|offer| Some(offer.number) != self.announced)?;
        let world = if self.offers.urls.is_empty() { self.playable(newest) } else { self.exactly(newest) };
        self.announced = Some(world.map(|_| newest.number)?);
        self.announced
    }

    pub(crate) fn download(&self) -> Option<Download> {
        self.wanted().map(|pack| Download { total_bytes: pack.bytes, ..self.download.clone() })
    }

    pub(crate) fn note_download(&mut self, now: Duration, received_bytes: u64, problem: Option<String>) {
        // One that starts over, as after a wrong hash, has got no further until it passes its best.
        if received_bytes > self.most_bytes {
            self.most_bytes = received_bytes;
            self.progress_at = now;
        }
        self.download = Download { received_bytes, problem, total_bytes: 0 };
    }

    /// How long the client has waited for a download that gets no further.
    pub(crate) fn stalled_for(&mut self, now: Duration, is_waiting: bool) -> Duration {
        if !is_waiting {
            self.progress_at = now;
        }
        now.saturating_sub(self.progress_at)
    }
}
