//! The bytes of a file's buffers and views. Each is loaded when first needed, so one with no geometry may be absent.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell};
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use gltf::buffer::Source;

use super::document::Document;
use super::meshopt::CompressedView;
use crate::import::{Files, MAX_LEVEL_BYTES};

type Loaded<T> = OnceCell<Result<T, String>>;

pub(super) struct Buffers<'a> {
    document: &'a Document,
    blob: Option<&'a [u8]>,
    path: &'a Path,
    files: &'a Files,
    buffers: Vec<Loaded<Cow<'a, [u8]>>>,
    decoded_views: Vec<Loaded<Vec<u8>>>,
    /// The size that all meshopt views together declare.
    meshopt_bytes: u64,
    /// The size of the vertices, indices and instances that were unpacked so far.
    spent_bytes: Cell<u64>,
}

pub(super) fn too_large() -> String {
    let limit_mib = MAX_LEVEL_BYTES >> 20;
    format!("it unpacks to over the limit of {limit_mib} MiB; export a simpler mesh for collision")
}

impl<'a> Buffers<'a> {
    pub(super) fn new(document: &'a Document, blob: Option<&'a [u8]>, path: &'a Path, files: &'a Files) -> Self {
        let compressed = document.gltf.views().filter(|view| document.meshopt(view).is_some());
        Self {
            document,
            blob,
            path,
            files,
            buffers: vec![OnceCell::new(); document.gltf.buffers().len()],
            decoded_views: vec![OnceCell::new(); document.gltf.views().len()],
            meshopt_bytes: compressed.map(|view| view.length() as u64).fold(0, u64::saturating_add),
            spent_bytes: Cell::new(0),
        }
    }

    /// Counts items that are about to be unpacked, so that a small file cannot take any time and memory it likes.
    pub(super) fn spend(&self, count: usize, item_bytes: usize) -> Result<(), String> {
        // Release 1 had no such limit, and what it loaded must still load.
        if self.document.is_plain {
            return Ok(());
        }
        let bytes = (count as u64).saturating_mul(item_bytes as u64);
        if bytes > self.bytes_left() {
            return Err(too_large());
        }
        self.spent_bytes.set(self.spent_bytes.get() + bytes);
        Ok(())
    }

    pub(super) fn bytes_left(&self) -> u64 {
        MAX_LEVEL_BYTES - self.spent_bytes.get()
    }

    /// Exactly as many bytes as the view declares, decoded if they are compressed with meshopt.
    pub(super) fn view(&self, index: usize) -> Result<&[u8], String> {
        let view = self.document.gltf.views().nth(index).ok_or_else(|| missing("buffer view", index))?;
        let stored = || self.slice(view.buffer().index(), view.offset(), view.length());
        let Some(extension) = self.document.meshopt(&view) else { return stored() };
        // The fallback is what release 1 read, and decoding may give other bits.
        if self.document.is_plain
            && let Ok(fallback) = stored()
        {
            return Ok(fallback);
        }
        if self.meshopt_bytes > MAX_LEVEL_BYTES {
            return Err(too_large());
        }
        let decoded = self.decoded_views[index].get_or_init(|| {
            let compressed = CompressedView::new(extension, &view)?;
            compressed.decode(self.slice(compressed.buffer, compressed.byte_offset, compressed.byte_length)?)
        });
        decoded.as_deref().map_err(|problem| format!("buffer view {index}: {problem}"))
    }

    fn slice(&self, index: usize, offset: usize, length: usize) -> Result<&[u8], String> {
        let buffer = self.document.gltf.buffers().nth(index).ok_or_else(|| missing("buffer", index))?;
        let bytes = self.buffers[index].get_or_init(|| self.load(&buffer)).as_deref()?;
        let end = offset.saturating_add(length);
        if end > buffer.length() {
            return Err(format!("a view lies outside buffer {index}; export it again"));
        }
        Ok(&bytes[offset..end])
    }

    fn load(&self, buffer: &gltf::Buffer) -> Result<Cow<'a, [u8]>, String> {
        let index = buffer.index();
        let bytes: Cow<[u8]> = match buffer.source() {
            Source::Bin => {
                self.blob.filter(|_| index == 0).ok_or(format!("buffer {index} has no data; export it again"))?.into()
            }
            Source::Uri(uri) if uri.get(..5).is_some_and(|scheme| scheme.eq_ignore_ascii_case("data:")) => BASE64
                .decode(uri.split_once(',').map_or("", |(_, data)| data))
                .map_err(|error| format!("buffer {index} is not base64: {error}; export it again"))?
                .into(),
            Source::Uri(uri) if uri.contains("://") => {
                return Err(format!("buffer {index} is at {uri}, and only files are read; export a .glb"));
            }
            Source::Uri(uri) => {
                let name = percent_encoding::percent_decode_str(uri).decode_utf8_lossy().replace('\\', "/");
                let beside = self.path.with_file_name("").join(name);
                let unreadable =
                    |problem| format!("its buffer {} is needed, but {problem}, or export a .glb", beside.display());
                self.files.read_bytes(&beside, MAX_LEVEL_BYTES).map_err(unreadable)?.into()
            }
        };
        if bytes.len() < buffer.length() {
            let (has, needs) = (bytes.len(), buffer.length());
            return Err(format!("buffer {index} has {has} of its {needs} bytes; copy or export it again"));
        }
        Ok(bytes)
    }
}

fn missing(what: &str, index: usize) -> String {
    format!("it names {what} {index}, which the file does not have; export it again")
}
