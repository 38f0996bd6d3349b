//! Writes the recordings that panics and the rules ask for to a folder, and keeps the newest.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use tickmesh_core::hosting::excerpt::Excerpt;
use tokio::runtime::Handle;
use tokio::sync::mpsc;

const EXTENSION: &str = "tmrec";
/// Of panics, and as many again of the others, so that players' reports cannot push a panic's file out.
const KEPT: usize = 10;
/// Each holds on to its zone's memory while it waits for the disk. Half are for panics alone.
const MAX_WAITING: usize = 8;

pub(crate) struct Recordings {
    waiting: mpsc::Sender<(String, Box<Excerpt>)>,
}

impl Recordings {
    pub(crate) fn new(runtime: &Handle, folder: PathBuf) -> Self {
        let ((waiting, mut next), folder) = (mpsc::channel::<(String, Box<Excerpt>)>(MAX_WAITING), Arc::new(folder));
        runtime.spawn(async move {
            while let Some((zone, excerpt)) = next.recv().await {
                let folder = folder.clone();
                let keep = move || match write(&folder, &zone, &excerpt) {
                    Ok(file) => tracing::info!(zone, cause = excerpt.cause(), recording = %file.display(), "a recording is written"),
                    Err(error) => tracing::warn!(zone, cause = excerpt.cause(), folder = %folder.display(), %error, "a recording is lost"),
                };
                _ = tokio::task::spawn_blocking(keep).await;
            }
        });
        Self { waiting }
    }

    /// Never waits.
    pub(crate) fn keep(&self, zone: String, excerpt: Box<Excerpt>) {
        let has_turn = excerpt.is_of_panic() || self.waiting.capacity() > MAX_WAITING / 2;
        if !has_turn || self.waiting.try_send((zone.clone(), excerpt)).is_err() {
            tracing::warn!(zone, error = "the disk is behind", "a recording is lost");
        }
    }
}

fn write(folder: &Path, zone: &str, excerpt: &Excerpt) -> io::Result<PathBuf> {
    let (bytes, sort) =
        (excerpt.to_file().map_err(io::Error::other)?, if excerpt.is_of_panic() { "panic" } else { "asked" });
    std::fs::create_dir_all(folder)?;
    let time = humantime::format_rfc3339_millis(SystemTime::now()).to_string().replace([':', '-'], "");
    let zone = zone.replace(|it: char| !it.is_ascii_alphanumeric(), "-");
    let path = folder.join(format!("{sort}-{time}-{zone:.64}.{EXTENSION}"));
    // Of what does not fit, nothing is left to fill the disk.
    std::fs::write(&path, bytes).inspect_err(|_| _ = std::fs::remove_file(&path))?;
    remove_oldest(folder, sort).map(|()| path)
}

fn remove_oldest(folder: &Path, sort: &str) -> io::Result<()> {
    let is_ours = |name: &String| name.starts_with(&format!("{sort}-")) && name.ends_with(&format!(".{EXTENSION}"));
    let mut names: Vec<_> =
        folder.read_dir()?.filter_map(|entry| entry.ok()?.file_name().into_string().ok()).filter(is_ours).collect();
    names.sort();
    // Another server with this folder may have been quicker.
    names.iter().rev().skip(KEPT).for_each(|name| _ = std::fs::remove_file(folder.join(name)));
    Ok(())
}
