//! Publishes `dev`'s world whenever one of its files is saved.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tickmesh_control::Replica;
use tickmesh_core::Rules;
use tickmesh_service::in_background;
use tickmesh_world::{Pack, World};

use crate::flags::check_world;
use crate::log::say;
use crate::table::plain;
use crate::world::warn_of_cut_off_places;

/// Polling works with every editor, on every file system, and through a container's mounts.
const INTERVAL: Duration = Duration::from_millis(50);

/// A file as it was last seen, or nothing if it was missing.
type Stamp = Option<(SystemTime, u64)>;

fn stamp(path: &Path) -> Stamp {
    let metadata = path.metadata().ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}

pub(crate) struct Watcher {
    source: PathBuf,
    rules: Arc<Rules>,
    files: Vec<(PathBuf, Stamp)>,
}

impl Watcher {
    /// Loads the world for the first time.
    pub(crate) fn start(source: &Path, rules: Arc<Rules>) -> anyhow::Result<(Self, World)> {
        let mut watcher = Self { source: source.into(), rules, files: Vec::new() };
        watcher.load().map(|world| (watcher, world))
    }

    fn load(&mut self) -> anyhow::Result<World> {
        // Stamps from before the load, so that a save during it is seen.
        let before: Vec<_> = self.files.iter().map(|(path, _)| (path.clone(), stamp(path))).collect();
        let (world, paths) = World::load_listing_files(&self.source);
        let known = |path: &PathBuf| before.iter().find(|(known, _)| known == path).cloned();
        self.files = paths.iter().map(|path| known(path).unwrap_or_else(|| (path.clone(), stamp(path)))).collect();
        Ok(check_world(world?, &self.rules)?.0)
    }

    /// Waits until a file has changed, and its editor has stopped writing.
    async fn next_save(&self) {
        let mut last = None;
        loop {
            tokio::time::sleep(INTERVAL).await;
            let now: Vec<_> = self.files.iter().map(|(path, _)| stamp(path)).collect();
            if self.files.iter().map(|(_, stamp)| stamp).ne(&now) && last.replace(now.clone()) == Some(now) {
                return;
            }
        }
    }

    /// A built-in has no files, so then this only waits.
    pub(crate) async fn run(mut self, replica: Replica) {
        loop {
            self.next_save().await;
            let load = move || {
                let pack: anyhow::Result<(Pack, World)> = self.load().and_then(|world| Ok((world.pack()?, world)));
                (self, pack)
            };
            let pack;
            (self, pack) = match in_background(load).await {
                Ok(loaded) => loaded,
                Err(why) => return say(format_args!("error: the world's files are no longer watched: {why}")),
            };
            let published = match pack {
                Ok((pack, world)) => replica.publish_save(pack).await.map(|answer| (answer, world)),
                Err(error) => Err(format!("{error:#}")),
            };
            match published {
                Ok((answer, _)) if answer.unchanged => say(format_args!("saved: the world is as it was")),
                Ok((answer, world)) => {
                    say(format_args!("saved: version {}: {}", answer.number, plain(&answer.changes.join("; "))));
                    // It can take seconds, for which neither this save nor the next waits.
                    let rules = self.rules.clone();
                    tokio::spawn(in_background(move || warn_of_cut_off_places(world, rules.meshes())));
                }
                Err(why) => say(format_args!("error: {}; the running world stays", plain(&why))),
            }
        }
    }
}
