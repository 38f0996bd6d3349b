//! Fetches packs over HTTP, verifies them and keeps them on disk, on threads of its own.
#![allow(clippy::disallowed_methods, reason = "this is a shell, and reads the clock")]

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant, SystemTime};

use tempfile::NamedTempFile;
use tickmesh_world::{MAX_PACK_BYTES, Pack, PackId, World};
use ureq::Agent;
use ureq::http::StatusCode;
use ureq::tls::TlsConfig;

use crate::Client;

/// The wait after a failure, which doubles with each one more.
const RETRY: Duration = Duration::from_millis(100);
const MAX_RETRY: Duration = Duration::from_secs(5);
/// For a connection, and for each read from it.
const TIMEOUT: Duration = Duration::from_secs(10);
/// A pack that no client has asked for in this long is let go, once another is wanted.
const MEMORY: Duration = Duration::from_secs(2);
/// The packs that the cache keeps. The one that was used longest ago goes first.
const CACHED_PACKS: usize = 4;

/// One pack, as far as it has come.
struct Job {
    urls: Vec<String>,
    asked_at: Instant,
    received_bytes: u64,
    problem: Option<String>,
    world: Option<Arc<World>>,
}

/// Gets clients the packs that they want. [`crate::UdpClient`] has one of its own; many clients can share one.
#[derive(Default)]
pub struct Downloader {
    cache: Option<PathBuf>,
    jobs: BTreeMap<PackId, Arc<Mutex<Job>>>,
}

fn lock(job: &Mutex<Job>) -> MutexGuard<'_, Job> {
    job.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Downloader {
    /// `cache` is a folder for packs. It is made when the first one comes.
    pub fn new(cache: Option<PathBuf>) -> Self {
        Self { cache, jobs: BTreeMap::new() }
    }

    /// Starts on the pack that a client wants, tells it how far that has come, or gives it the world. It never blocks.
    pub fn serve(&mut self, client: &mut Client) {
        let Some(wanted) = client.wanted_pack() else { return };
        self.jobs.retain(|id, job| *id == wanted.id || lock(job).asked_at.elapsed() < MEMORY);
        let urls: Vec<_> = wanted.urls().collect();
        let job = self.jobs.entry(wanted.id).or_insert_with(|| start(wanted.id, wanted.bytes, &urls, &self.cache));
        let mut job = lock(job);
        job.urls = urls;
        job.asked_at = Instant::now();
        match &job.world {
            Some(world) => _ = client.offer_world(world.clone()),
            None => client.report_download(job.received_bytes, job.problem.clone()),
        }
    }
}

fn start(id: PackId, bytes: u64, urls: &[String], cache: &Option<PathBuf>) -> Arc<Mutex<Job>> {
    let job = Job { urls: urls.into(), asked_at: Instant::now(), received_bytes: 0, problem: None, world: None };
    let job = Arc::new(Mutex::new(job));
    let fetcher = Fetcher { id, bytes, cache: cache.clone(), job: Arc::downgrade(&job), received: Vec::new() };
    if let Err(error) = std::thread::Builder::new().name("tickmesh download".into()).spawn(|| fetcher.run()) {
        lock(&job).problem = Some(format!("no thread could be started: {error}"));
    }
    job
}

/// Works until it has the pack, or the job is dropped.
struct Fetcher {
    id: PackId,
    bytes: u64,
    cache: Option<PathBuf>,
    job: Weak<Mutex<Job>>,
    /// Another try goes on from here.
    received: Vec<u8>,
}

impl Fetcher {
    fn with_job<T>(&self, work: impl FnOnce(&mut Job) -> T) -> Option<T> {
        self.job.upgrade().map(|job| work(&mut lock(&job)))
    }

    fn run(mut self) {
        let opened = if self.bytes > MAX_PACK_BYTES {
            Err(format!("the pack is over the limit of {} MiB", MAX_PACK_BYTES >> 20))
        } else {
            let Some(pack) = self.read_cache().or_else(|| self.download()) else { return };
            pack.open().map_err(|error| error.to_string())
        };
        self.with_job(|job| match opened {
            Ok(world) => job.world = Some(world.into()),
            Err(problem) => job.problem = Some(problem),
        });
    }

    fn read_cache(&self) -> Option<Pack> {
        let path = self.cache.as_ref()?.join(self.id.file_name());
        let pack = Some(Pack::new(std::fs::read(&path).ok()?)).filter(|pack| pack.id() == self.id)?;
        _ = std::fs::File::options().append(true).open(path).and_then(|file| file.set_modified(SystemTime::now()));
        Some(pack)
    }

    fn download(&mut self) -> Option<Pack> {
        let (agent, mut pause) = (agent(), RETRY);
        for attempt in 0.. {
            let url = self.with_job(|job| job.urls.iter().cycle().nth(attempt % job.urls.len().max(1)).cloned())?;
            let fetched = match &url {
                Some(url) => self.fetch(&agent, url).map_err(|problem| format!("{url}: {problem}")),
                None => Err("no gateway serves the world".into()),
            };
            match fetched {
                Ok(pack) => {
                    // A cache that cannot be written costs only a download.
                    _ = self.cache.as_ref().map(|folder| store(folder, &pack));
                    return Some(pack);
                }
                Err(problem) => self.with_job(|job| job.problem = Some(problem))?,
            }
            std::thread::sleep(pause);
            pause = (2 * pause).min(MAX_RETRY);
        }
        None
    }

    fn fetch(&mut self, agent: &Agent, url: &str) -> Result<Pack, Box<dyn std::error::Error>> {
        let mut request = agent.get(url);
        if !self.received.is_empty() {
            request = request.header("range", format!("bytes={}-", self.received.len()));
        }
        let response = request.call()?;
        if response.status() != StatusCode::PARTIAL_CONTENT {
            self.received.clear();
        }
        let mut body = response.into_body().into_reader().take(self.bytes - self.received.len() as u64);
        let mut buffer = vec![0; 64 << 10];
        while (self.received.len() as u64) < self.bytes {
            let count = body.read(&mut buffer)?;
            if count == 0 {
                return Err("the answer is cut short".into());
            }
            self.received.extend_from_slice(&buffer[..count]);
            let note = |job: &mut Job| {
                job.received_bytes = self.received.len() as u64;
                job.problem = None;
            };
            self.with_job(note).ok_or("nobody wants it any more")?;
        }
        let pack = Pack::new(std::mem::take(&mut self.received));
        if pack.id() == self.id { Ok(pack) } else { Err("it has been altered, since its hash is not its name".into()) }
    }
}

fn agent() -> Agent {
    #[allow(deprecated, reason = "the servers use ring too, and it needs only a C compiler")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(provider).build();
    // The game's own datagrams take no proxy either.
    let config = Agent::config_builder().tls_config(tls).proxy(None);
    config.timeout_connect(Some(TIMEOUT)).timeout_per_read(Some(TIMEOUT)).build().new_agent()
}

/// Other processes may share the folder, so a file appears whole or not at all.
fn store(folder: &Path, pack: &Pack) -> io::Result<()> {
    std::fs::create_dir_all(folder)?;
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(pack.bytes())?;
    file.persist(folder.join(pack.id().file_name()))?;
    let mut packs = Vec::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        if entry.file_name().to_str().and_then(|name| name.strip_suffix(".pack")?.parse::<PackId>().ok()).is_some() {
            packs.push((entry.metadata()?.modified()?, entry.path()));
        }
    }
    packs.sort();
    packs.iter().rev().skip(CACHED_PACKS).try_for_each(|(_, path)| std::fs::remove_file(path))
}
