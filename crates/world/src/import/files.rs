//! Reads a world's files. Nothing else in the crate touches the disk.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};

/// Notes each file that it is asked for, so that a caller can watch them.
#[derive(Default)]
pub(crate) struct Files {
    asked: RefCell<BTreeSet<PathBuf>>,
}

impl Files {
    pub(crate) fn into_paths(self) -> Vec<PathBuf> {
        self.asked.into_inner().into_iter().collect()
    }

    /// Whether a file begins with these bytes. One that cannot be read does not.
    pub(crate) fn starts_with(&self, path: &Path, start: &[u8]) -> bool {
        self.asked.borrow_mut().insert(path.into());
        let mut found = vec![0; start.len()];
        path.is_file()
            && std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut found)).is_ok()
            && found == start
    }

    /// Reads a file that may be text, less a UTF-8 byte-order mark.
    pub(super) fn read(&self, path: &Path, limit_bytes: u64) -> Result<Vec<u8>, String> {
        let bytes = self.read_bytes(path, limit_bytes)?;
        Ok(bytes.strip_prefix("\u{feff}".as_bytes()).map(<[u8]>::to_vec).unwrap_or(bytes))
    }

    pub(crate) fn read_bytes(&self, path: &Path, limit_bytes: u64) -> Result<Vec<u8>, String> {
        self.asked.borrow_mut().insert(path.into());
        let unreadable = |error| format!("it cannot be read: {error}; check the path");
        let metadata = std::fs::metadata(path).map_err(unreadable)?;
        if !metadata.is_file() {
            return Err("it is not a file; check the path".into());
        } else if metadata.len() > limit_bytes {
            return Err(format!(
                "it is over the limit of {} MiB; check that it is the right file, or make it smaller",
                limit_bytes >> 20
            ));
        }
        std::fs::read(path).map_err(unreadable)
    }

    pub(crate) fn read_text(&self, path: &Path, limit_bytes: u64) -> Result<String, String> {
        String::from_utf8(self.read(path, limit_bytes)?)
            .map_err(|error| format!("it is not UTF-8 text ({error}); save it as UTF-8"))
    }
}
