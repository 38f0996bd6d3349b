//! A whole world in one compact file, which is named by its hash.

mod check;
mod contents;
mod planes;

use std::path::Path;

use bytes::{Buf, BufMut, Bytes};
use miniz_oxide::deflate::compress_to_vec;
use miniz_oxide::inflate::decompress_to_vec_with_limit;
use sha2::{Digest, Sha256};

use self::contents::PackedWorld;
use crate::{PackId, World, WorldError};

/// A larger pack is refused.
pub const MAX_PACK_BYTES: u64 = 256 << 20;
/// Room for the largest level, even if none of its triangles share a corner.
const MAX_CONTENTS_BYTES: usize = 1 << 30;
pub(crate) const MAGIC: &[u8] = b"\x89tickmesh\r\n";
const FORMAT: u8 = 1;
/// The magic, the format, the size of what follows, and its SHA-256.
const HEADER_BYTES: usize = MAGIC.len() + 1 + 4 + 32;
/// Higher levels take several times as long, and save a few percent.
const COMPRESSION: u8 = 2;

/// The bytes of a packed world.
#[derive(Debug, Clone)]
pub struct Pack {
    id: PackId,
    bytes: Bytes,
}

impl Pack {
    /// Takes bytes as they are. [`Self::open`] checks them.
    pub fn new(bytes: impl Into<Bytes>) -> Self {
        let bytes = bytes.into();
        Self { id: PackId(sha256(&bytes)), bytes }
    }

    /// Compresses anything, and gives it a header.
    #[doc(hidden)]
    pub fn seal(contents: &[u8]) -> Self {
        let body = compress_to_vec(contents, COMPRESSION);
        let mut bytes = MAGIC.to_vec();
        bytes.put_u8(FORMAT);
        bytes.put_u32_le(body.len() as u32);
        bytes.put_slice(&sha256(&body));
        bytes.put_slice(&body);
        Self::new(bytes)
    }

    /// Its name.
    pub fn id(&self) -> PackId {
        self.id
    }

    /// What its file holds.
    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    /// The world in it.
    pub fn open(&self) -> Result<World, WorldError> {
        open(&self.bytes, self.id, Path::new("the pack"))
    }
}

impl World {
    /// Packs it. The same world always gives the same bytes, wherever its files are.
    #[doc(hidden)]
    pub fn pack(&self) -> Result<Pack, WorldError> {
        let contents = self.pack_contents();
        let pack = (contents.len() <= MAX_CONTENTS_BYTES).then(|| Pack::seal(&contents));
        let pack = pack.filter(|pack| pack.bytes.len() as u64 <= MAX_PACK_BYTES);
        pack.ok_or_else(|| WorldError::new(Path::new("the pack"), None, too_large()))
    }

    /// What its pack holds, before compression.
    #[doc(hidden)]
    pub fn pack_contents(&self) -> Vec<u8> {
        rmp_serde::to_vec_named(&PackedWorld::new(self)).expect("plain data always encodes")
    }

    /// Reads the bytes of a pack.
    pub fn from_pack(bytes: &[u8]) -> Result<Self, WorldError> {
        read(bytes, Path::new("the pack"))
    }

    /// The pack that it was read from, if it was.
    #[doc(hidden)]
    pub fn pack_id(&self) -> Option<PackId> {
        self.pack
    }
}

pub(crate) fn read(bytes: &[u8], place: &Path) -> Result<World, WorldError> {
    if bytes.len() as u64 > MAX_PACK_BYTES {
        return Err(WorldError::new(place, None, too_large()));
    }
    open(bytes, PackId(sha256(bytes)), place)
}

fn open(bytes: &[u8], id: PackId, place: &Path) -> Result<World, WorldError> {
    let world = check_envelope(bytes).and_then(|body| {
        unpack(body, place).map_err(|problem| format!("it holds no sound world: {problem}; make it with `world pack`"))
    });
    let mut world = world.map_err(|problem| WorldError::new(place, None, problem))?;
    world.pack = Some(id);
    Ok(world)
}

/// Returns the body, if that is as it was written.
fn check_envelope(bytes: &[u8]) -> Result<&[u8], String> {
    let cut_short = |whole: &str| format!("it is cut short, at {} bytes{whole}; copy it again", bytes.len());
    if !bytes.starts_with(MAGIC) && !MAGIC.starts_with(bytes) {
        return Err("this is no pack; make one with `world pack`".into());
    }
    let (header, body) = bytes.split_at_checked(HEADER_BYTES).ok_or_else(|| cut_short(""))?;
    let mut fields = &header[MAGIC.len()..];
    let (format, whole) = (fields.get_u8(), HEADER_BYTES as u64 + u64::from(fields.get_u32_le()));
    if format != FORMAT {
        Err(format!("it has format {format}, and this release reads format {FORMAT}; update, or pack it again"))
    } else if whole > MAX_PACK_BYTES {
        Err(too_large())
    } else if whole > bytes.len() as u64 {
        Err(cut_short(&format!(" of {whole}")))
    } else if whole < bytes.len() as u64 || sha256(body) != fields {
        Err("it has been altered or damaged, since its checksum does not match; copy it again".into())
    } else {
        Ok(body)
    }
}

fn inflate(body: &[u8], limit_bytes: usize) -> Result<Vec<u8>, String> {
    decompress_to_vec_with_limit(body, limit_bytes)
        .map_err(|_| format!("it does not inflate to {} MiB or less", limit_bytes >> 20))
}

fn unpack(body: &[u8], place: &Path) -> Result<World, String> {
    let contents = inflate(body, MAX_CONTENTS_BYTES)?;
    let mut decoder = rmp_serde::Deserializer::from_read_ref(&contents);
    decoder.set_max_depth(32);
    let packed: PackedWorld = serde::Deserialize::deserialize(&mut decoder).map_err(|error| error.to_string())?;
    drop(contents);
    let world = packed.into_world(place)?;
    check::world(&world).map(|()| world)
}

fn too_large() -> String {
    format!("it is over the limit of {} MiB; make the levels simpler", MAX_PACK_BYTES >> 20)
}

fn sha256(bytes: &[u8]) -> [u8; 32] {
    Sha256::digest(bytes).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_pack_that_inflates_past_the_limit_is_refused() {
        // The real limit would take a gibibyte of memory.
        const LIMIT_BYTES: usize = 2 << 20;
        let inflated_bytes = |bytes: usize| {
            let pack = Pack::seal(&vec![0; bytes]);
            assert!(pack.bytes().len() < LIMIT_BYTES / 10, "its own size gives it away");
            inflate(check_envelope(pack.bytes()).unwrap(), LIMIT_BYTES).map(|contents| contents.len())
        };
        assert_eq!(inflated_bytes(LIMIT_BYTES), Ok(LIMIT_BYTES));
        assert_eq!(inflated_bytes(LIMIT_BYTES + 1).unwrap_err(), "it does not inflate to 2 MiB or less");
    }
}
