//! Messages over packets: unreliable ones, and reliable ordered ones cut into chunks.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::bits::{BitReader, BitWriter};
use crate::{DropReason, PacketNumber, Plausible, Short};

/// The largest reliable message that a game may send.
pub const MAX_RELIABLE_BYTES: usize = 256 * 1024;
/// The largest unreliable message that a game may send. It is never cut, so it must fit a packet with a snapshot.
pub const MAX_UNRELIABLE_BYTES: usize = 800;
/// Room for the byte that says what kind of message it is.
const TAG_BYTES: usize = 1;
/// Small enough to share a packet on a 24 kbit/s link.
const CHUNK_BYTES: usize = 112;
/// Chunks that may be on their way, which is also what a receiver holds out of order.
const WINDOW_CHUNKS: usize = 1024;
/// About four of the largest messages. Past it, sending fails.
const MAX_QUEUED_CHUNKS: usize = 10_000;
/// Past it, the oldest unreliable message is dropped.
const MAX_QUEUED_UNRELIABLE: usize = 1024;
/// An unreliable message that waited this long for room is no longer worth sending.
const UNRELIABLE_LIFETIME: Duration = Duration::from_millis(500);
/// While no more chunks than this wait, short ones are repeated at once, since a timeout would cost a round trip.
const FEW_CHUNKS: usize = 8;
const REPEAT_AFTER: Duration = Duration::from_millis(25);
/// The most that a piece takes beside its bytes.
const PIECE_OVERHEAD_BYTES: usize = 5;

/// Whether a message may be lost.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Delivery {
    /// Arrives once and in order, for as long as the stream lasts.
    Reliable,
    /// Arrives at most once, in any order.
    Unreliable,
}

/// Why a message was not queued.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SendError {
    /// It is over its channel's limit, which is given in bytes.
    #[error("the message is over this channel's limit of {0} bytes")]
    TooLarge(usize),
    /// The peer has not taken what was sent before.
    #[error("about 1 MiB of reliable messages is waiting already; send again later")]
    Full,
    /// There is no stream to send it on.
    #[error("the client is not in the world")]
    NotConnected,
}

/// An unreliable message, or a numbered chunk of a reliable one with whether it is the last.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Piece {
    chunk: Option<(Short, bool)>,
    bytes: Bytes,
}

impl Piece {
    fn write(&self, writer: &mut BitWriter) {
        writer.flag(true);
        writer.flag(self.chunk.is_some());
        if let Some((number, last)) = self.chunk {
            number.write(writer);
            writer.flag(last);
        }
        writer.bytes(&self.bytes);
    }

    pub(crate) fn read_all(reader: &mut BitReader) -> Result<Vec<Self>, DropReason> {
        let mut pieces = Vec::new();
        while reader.flag()? {
            let chunk = reader.optional(|reader| Ok((Short::read(reader)?, reader.flag()?)))?;
            let limit = if chunk.is_some() { CHUNK_BYTES } else { MAX_UNRELIABLE_BYTES + TAG_BYTES };
            pieces.push(Self { chunk, bytes: reader.bytes(limit)?.into() });
        }
        Ok(pieces)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Chunk {
    piece: Piece,
    due_at: Duration,
    sendings: u8,
    acked: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Outbox {
    first: u64,
    chunks: VecDeque<Chunk>,
    unreliable: VecDeque<(Duration, Bytes)>,
    /// Unreliable messages left the last packet no room for any chunk, so in the next one chunks go first.
    chunks_first: bool,
    /// Unreliable messages that never had room.
    pub(crate) unsent: u64,
}

impl Outbox {
    pub(crate) fn new() -> Self {
        Self {
            first: PacketNumber::FIRST.0,
            chunks: VecDeque::new(),
            unreliable: VecDeque::new(),
            chunks_first: false,
            unsent: 0,
        }
    }

    pub(crate) fn push(&mut self, now: Duration, delivery: Delivery, mut message: Bytes) -> Result<(), SendError> {
        let limit = if delivery == Delivery::Reliable { MAX_RELIABLE_BYTES } else { MAX_UNRELIABLE_BYTES };
        if message.len() > limit + TAG_BYTES {
            return Err(SendError::TooLarge(limit));
        }
        if delivery == Delivery::Unreliable {
            if self.unreliable.len() >= MAX_QUEUED_UNRELIABLE {
                self.unreliable.pop_front();
                self.unsent += 1;
            }
            self.unreliable.push_back((now, message));
            return Ok(());
        }
        if self.chunks.len() + message.len() / CHUNK_BYTES >= MAX_QUEUED_CHUNKS {
            return Err(SendError::Full);
        }
        loop {
            let bytes = message.split_to(message.len().min(CHUNK_BYTES));
            let piece = Piece { chunk: Some((Short(self.end() as u16), message.is_empty())), bytes };
            self.chunks.push_back(Chunk { piece, due_at: Duration::ZERO, sendings: 0, acked: false });
            if message.is_empty() {
                return Ok(());
            }
        }
    }

    /// The number after the last chunk queued.
    pub(crate) fn end(&self) -> u64 {
        self.first + self.chunks.len() as u64
    }

    pub(crate) fn backlog_bytes(&self) -> usize {
        self.chunks.len() * CHUNK_BYTES
    }

    pub(crate) fn is_acked_before(&self, end: u64) -> bool {
        self.first >= end
    }

    pub(crate) fn has_due(&self, now: Duration) -> bool {
        !self.unreliable.is_empty() || self.chunks.iter().take(WINDOW_CHUNKS).any(|c| !c.acked && c.due_at <= now)
    }

    /// Writes pieces while `soft` bytes last, never past `hard`, and returns the numbers of the chunks among them.
    pub(crate) fn write(
        &mut self,
        now: Duration,
        (resend_after, copies): (Duration, u8),
        (soft, hard): (usize, usize),
        writer: &mut BitWriter,
    ) -> Vec<u64> {
        let start = writer.len_bits();
        let fits = |writer: &BitWriter, bytes: &Bytes| {
            let used = (writer.len_bits() - start).div_ceil(8);
            used < soft && used + bytes.len() + PIECE_OVERHEAD_BYTES <= hard
        };
        while self.unreliable.pop_front_if(|(at, _)| *at + UNRELIABLE_LIFETIME < now).is_some() {
            self.unsent += 1;
        }
        let copies = if self.chunks.len() <= FEW_CHUNKS { copies } else { 1 };
        let mut write_unreliable = |writer: &mut BitWriter| {
            while let Some((_, bytes)) = self.unreliable.pop_front_if(|(_, bytes)| fits(writer, bytes)) {
                Piece { chunk: None, bytes }.write(writer);
            }
        };
        if !std::mem::take(&mut self.chunks_first) {
            write_unreliable(writer);
        }
        let mut numbers = Vec::new();
        let window = (self.first..).zip(&mut self.chunks).take(WINDOW_CHUNKS);
        for (number, chunk) in window.filter(|(_, chunk)| !chunk.acked && chunk.due_at <= now) {
            if !fits(writer, &chunk.piece.bytes) {
                self.chunks_first = numbers.is_empty();
                break;
            }
            chunk.piece.write(writer);
            chunk.sendings = chunk.sendings.saturating_add(1);
            let is_repeated = chunk.sendings < copies && chunk.piece.bytes.len() < CHUNK_BYTES;
            chunk.due_at = now + if is_repeated { REPEAT_AFTER } else { resend_after };
            numbers.push(number);
        }
        write_unreliable(writer);
        writer.flag(false);
        numbers
    }

    pub(crate) fn handle_acked(&mut self, number: u64) {
        if let Some(chunk) = number.checked_sub(self.first).and_then(|index| self.chunks.get_mut(index as usize)) {
            chunk.acked = true;
        }
        while self.chunks.pop_front_if(|chunk| chunk.acked).is_some() {
            self.first += 1;
        }
        if self.chunks.is_empty() {
            // A welcome is far more than most streams ever queue again.
            self.chunks.shrink_to(FEW_CHUNKS);
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Inbox {
    next: u64,
    early: BTreeMap<u64, (bool, Bytes)>,
    partial: bytes::BytesMut,
}

impl Inbox {
    pub(crate) fn new() -> Self {
        Self { next: PacketNumber::FIRST.0, early: BTreeMap::new(), partial: bytes::BytesMut::new() }
    }

    pub(crate) fn handle(&mut self, piece: Piece, messages: &mut Vec<Bytes>) -> Result<(), DropReason> {
        let Some((short, last)) = piece.chunk else {
            messages.push(piece.bytes);
            return Ok(());
        };
        let number = short.nearest(self.next);
        if number >= self.next + WINDOW_CHUNKS as u64 {
            return Err(DropReason::ChannelOverflow);
        } else if number >= self.next {
            self.early.insert(number, (last, piece.bytes));
        }
        while let Some((last, bytes)) = self.early.remove(&self.next) {
            if self.partial.len() + bytes.len() > MAX_RELIABLE_BYTES + TAG_BYTES {
                return Err(DropReason::ChannelOverflow);
            }
            self.next += 1;
            self.partial.extend_from_slice(&bytes);
            if last {
                messages.push(std::mem::take(&mut self.partial).freeze());
            }
        }
        Ok(())
    }
}

impl Plausible for Outbox {
    fn is_plausible(&self) -> bool {
        [self.first, self.unsent].is_plausible() && self.unreliable.iter().all(|(at, _)| at.is_plausible())
    }
}

impl Plausible for Inbox {
    fn is_plausible(&self) -> bool {
        self.next.is_plausible()
    }
}
