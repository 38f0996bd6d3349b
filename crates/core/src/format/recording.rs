//! A recording's file: a signature, and then blocks. Each has its sort, its length, a check of those two, its contents,
//! and a check of those. So a file that was cut short is told from one that was damaged.

use bytes::{BufMut, Bytes};
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use tickmesh_wire::ZoneId;
use tickmesh_wire::worlds::WorldNumber;

/// What a file begins with. The number is raised when a release cannot replay the files of the one before.
pub const SIGNATURE: &[u8] = b"tickmesh recording 1\n";
const CHECK_BYTES: usize = 8;
const HEAD_BYTES: usize = 1 + 4 + CHECK_BYTES;

/// A *take* is one unbroken run of a zone: a title, worlds, entities, a keyframe, and entries with further worlds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::FromRepr)]
#[repr(u8)]
pub(crate) enum Sort {
    Title,
    World,
    Entities,
    Keyframe,
    Entries,
    End,
}

/// What a take is of.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Title {
    pub(crate) zone: ZoneId,
    /// Why it was written.
    pub(crate) cause: String,
    pub(crate) game: String,
    /// The name of each kind, with those of its fields.
    pub(crate) kinds: Vec<(String, Vec<String>)>,
}

/// `P` is the world's placements.
#[derive(Serialize, Deserialize)]
pub(crate) struct RecordedWorld<P> {
    pub(crate) number: WorldNumber,
    pub(crate) pack: Bytes,
    pub(crate) placements: P,
}

fn check(bytes: &[u8]) -> [u8; CHECK_BYTES] {
    *digest(&SHA256, bytes).as_ref().first_chunk().expect("a digest is longer")
}

pub(crate) fn block(sort: Sort, contents: &[u8]) -> Bytes {
    let mut block = Vec::with_capacity(HEAD_BYTES + contents.len() + CHECK_BYTES);
    block.put_u8(sort as u8);
    block.put_u32_le(contents.len() as u32);
    block.extend(check(&block));
    block.extend(contents);
    block.extend(check(contents));
    block.into()
}

/// What a whole file ends with.
pub fn end() -> Bytes {
    block(Sort::End, &[])
}

/// The blocks that are whole.
pub(crate) fn read_blocks(mut rest: Bytes) -> Result<Vec<(Sort, Bytes)>, String> {
    let (mut blocks, length) = (Vec::new(), rest.len());
    while let Some(&[sort, a, b, c, d]) = rest.first_chunk().filter(|_| rest.len() >= HEAD_BYTES) {
        let damage = format!("the block at byte {} fails its check", SIGNATURE.len() + length - rest.len());
        let is_sound = rest[5..HEAD_BYTES] == check(&rest[..5]);
        let Some(sort) = Sort::from_repr(sort).filter(|_| is_sound) else { return Err(damage) };
        let end = HEAD_BYTES + u32::from_le_bytes([a, b, c, d]) as usize;
        if rest.len() < end + CHECK_BYTES {
            break;
        }
        let block = rest.split_to(end + CHECK_BYTES);
        if block[end..] != check(&block[HEAD_BYTES..end]) {
            return Err(damage);
        }
        blocks.push((sort, block.slice(HEAD_BYTES..end)));
    }
    Ok(blocks)
}

/// The sort and the contents of each block of a file, for fuzzing.
pub fn blocks_of(file: Bytes) -> Result<Vec<(u8, Vec<u8>)>, String> {
    let blocks = read_blocks(file.slice(SIGNATURE.len()..))?;
    Ok(blocks.into_iter().map(|(sort, contents)| (sort as u8, contents.into())).collect())
}

/// The inverse of that.
pub fn file_of(blocks: &[(u8, Vec<u8>)]) -> Bytes {
    let blocks = blocks.iter().filter_map(|(sort, contents)| Some(block(Sort::from_repr(*sort)?, contents)));
    Vec::from_iter([Bytes::from_static(SIGNATURE)].into_iter().chain(blocks)).concat().into()
}
