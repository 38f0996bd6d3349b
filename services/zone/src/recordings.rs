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
        let is_of_panic = excerpt.is_of_panic();
        if !enqueue(&self.waiting, (zone.clone(), excerpt), is_of_panic) {
            tracing::warn!(zone, error = "the disk is behind", "a recording is lost");
        }
    }
}

/// Returns whether there was room.
fn enqueue<T>(waiting: &mpsc::Sender<T>, file: T, is_of_panic: bool) -> bool {
    let has_turn = is_of_panic || waiting.capacity() > MAX_WAITING / 2;
    has_turn && waiting.try_send(file).is_ok()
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn of_8_files_that_wait_for_the_disk_the_last_4_are_for_panics_and_a_further_one_is_lost() {
        let (waiting, mut disk) = mpsc::channel::<u32>(MAX_WAITING);
        assert_eq!([1, 2, 3, 4, 5].map(|file| enqueue(&waiting, file, false)), [true, true, true, true, false]);
        assert_eq!([6, 7, 8, 9, 10].map(|file| enqueue(&waiting, file, true)), [true, true, true, true, false]);

        let written = Vec::from_iter(std::iter::from_fn(|| disk.try_recv().ok()));
        assert_eq!(written, [1, 2, 3, 4, 6, 7, 8, 9]);
        assert!(enqueue(&waiting, 11, false), "the disk has caught up");
    }
}
