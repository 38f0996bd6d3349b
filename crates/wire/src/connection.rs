//! One end of a stream: numbers packets, acknowledges the peer's, and carries the channels within a byte budget.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::bits::{BitReader, BitWriter};
use crate::budget::Budget;
use crate::channel::{Inbox, Outbox, Piece};
use crate::{Delivery, DropReason, MAX_PAYLOAD_BYTES, PacketNumber, Plausible, SendError, Short};

/// The first byte of a stream's packet. Zero starts a [`crate::notice::Notice`].
const STREAM_PACKET: u64 = 1;
/// How many packets before the newest each packet acknowledges.
const ACK_BITS: i64 = 32;
/// Two seconds at the highest tick rate. An older packet counts as lost.
const MAX_IN_FLIGHT: usize = 256;
/// netcode's usual prefix, sequence and tag, and the UDP and IPv4 headers.
const OVERHEAD_BYTES: usize = 19 + 28;
/// Our own header at its longest, with the flags that end the channels and start the body.
const HEADER_BYTES: usize = 12;
/// On a thin link a packet that cannot hold everything waits for this much room, so that headers are not most of it.
const WORTHWHILE_BYTES: f64 = 200.0;
/// What one sample can add to the round trip. Packets that waited out a freeze in a socket would add seconds.
const MAX_RISE: Duration = Duration::from_millis(200);
/// Enough for 40% loss.
const MAX_COPIES: u8 = 6;
/// The ack delay that means "too long to say".
const LONG_DELAY_MS: u8 = u8::MAX;

/// A packet's header and channel data, which parse without any state.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Envelope {
    /// Which stream it belongs to. A login or a recovery starts a new one.
    pub stream: u8,
    number: Short,
    ack: Option<(Short, u32, u8)>,
    pieces: Vec<Piece>,
}

impl Envelope {
    /// Parses the start of a payload. What follows is an optional body.
    pub fn read(reader: &mut BitReader) -> Result<Self, DropReason> {
        if reader.bits(8)? != STREAM_PACKET {
            return Err(DropReason::WrongType);
        }
        Ok(Self {
            stream: reader.bits(8)? as u8,
            number: Short::read(reader)?,
            ack: reader.optional(|reader| {
                let newest = Short::read(reader)?;
                let earlier = reader.optional(|reader| reader.bits(32))?.map_or(u32::MAX, |bits| bits as u32);
                Ok((newest, earlier, reader.bits(8)? as u8))
            })?,
            pieces: Piece::read_all(reader)?,
        })
    }
}

/// Running totals of one end of a stream.
#[derive(Debug, Default, Clone, Copy, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LinkStats {
    /// The smoothed round trip, without the time for which the peer held its ack.
    pub round_trip: Duration,
    /// Our packets that the peer acknowledged.
    pub delivered: u64,
    /// Our packets that it never will.
    pub lost: u64,
    /// The peer's packets that arrived.
    pub received: u64,
    /// The peer's packets that fell out of the ack window without arriving.
    pub missed: u64,
    /// Our unreliable messages that were dropped for want of room.
    pub unsent: u64,
}

impl LinkStats {
    /// With the counts of what has happened since they were as in `before`.
    pub fn since(&self, before: &Self) -> Self {
        Self {
            round_trip: self.round_trip,
            delivered: self.delivered.saturating_sub(before.delivered),
            lost: self.lost.saturating_sub(before.lost),
            received: self.received.saturating_sub(before.received),
            missed: self.missed.saturating_sub(before.missed),
            unsent: self.unsent.saturating_sub(before.unsent),
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Sent<R> {
    at: Duration,
    bytes: u32,
    chunks: Vec<u64>,
    record: R,
}

/// One end of a stream. `R` is what the sender wants back when a packet is acknowledged.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Connection<R> {
    stream: u8,
    next: PacketNumber,
    /// The packets just before `next`; `None` once acknowledged.
    in_flight: VecDeque<Option<Sent<R>>>,
    newest: Option<(PacketNumber, Duration)>,
    /// Bit `i` is set if the packet `i + 1` before the newest arrived.
    earlier: u32,
    budget: Budget,
    outbox: Outbox,
    inbox: Inbox,
    stats: LinkStats,
}

impl<R> Connection<R> {
    /// Starts a stream.
    pub fn new(now: Duration, stream: u8) -> Self {
        Self {
            stream,
            next: PacketNumber::FIRST,
            in_flight: VecDeque::new(),
            newest: None,
            earlier: u32::MAX,
            budget: Budget::new(now),
            outbox: Outbox::new(),
            inbox: Inbox::new(),
            stats: LinkStats::default(),
        }
    }

    /// The stream's number.
    pub fn stream(&self) -> u8 {
        self.stream
    }

    /// The totals so far.
    pub fn stats(&self) -> LinkStats {
        LinkStats { unsent: self.outbox.unsent, ..self.stats }
    }

    /// What the link is believed to take and what is being sent, in bytes a second with IP headers.
    pub fn rates_bytes_s(&self) -> (f64, f64) {
        self.budget.rates()
    }

    /// Whether the link has queued lately.
    pub fn is_thin(&self, now: Duration) -> bool {
        self.budget.is_thin(now)
    }

    /// At most how many bytes of reliable messages have yet to be acknowledged.
    pub fn reliable_backlog_bytes(&self) -> usize {
        self.outbox.backlog_bytes()
    }

    /// Whether the link has ever queued.
    pub fn has_queued(&self) -> bool {
        self.budget.has_queued()
    }

    /// The number that the next packet will have.
    pub fn next_number(&self) -> PacketNumber {
        self.next
    }

    /// Queues a message, and returns a receipt for [`Self::is_delivered`].
    pub fn send(&mut self, now: Duration, delivery: Delivery, message: Bytes) -> Result<u64, SendError> {
        self.outbox.push(now, delivery, message).map(|()| self.outbox.end())
    }

    /// Whether the peer has every reliable message up to the one with this receipt.
    pub fn is_delivered(&self, receipt: u64) -> bool {
        self.outbox.is_acked_before(receipt)
    }

    /// Whether messages are waiting for a packet.
    pub fn has_messages_due(&self, now: Duration) -> bool {
        self.outbox.has_due(now)
    }

    /// How many payload bytes the next packet should have, or `None` if it should wait.
    /// `backlogged` says that the last one could not hold all that was wanted.
    pub fn room(&mut self, now: Duration, backlogged: bool) -> Option<usize> {
        let available = self.budget.available(now);
        let needed = if backlogged && self.budget.is_thin(now) { WORTHWHILE_BYTES } else { 0.0 };
        (available > needed).then(|| (available as usize).saturating_sub(OVERHEAD_BYTES).min(MAX_PAYLOAD_BYTES))
    }

    /// Lets two more packets go at once, which even the thinnest link passes on within a second.
    pub fn allow_burst(&mut self) {
        self.budget.grant(2 * MAX_PAYLOAD_BYTES);
    }

    /// Writes a packet. Messages get about `share` bytes, and always leave `reserve` bytes of the datagram to `body`,
    /// which must write at least the flag that says whether there is a body.
    pub fn write_packet(
        &mut self,
        now: Duration,
        (share, reserve): (usize, usize),
        writer: &mut BitWriter,
        body: impl FnOnce(&mut BitWriter) -> R,
    ) {
        writer.clear();
        writer.bits(STREAM_PACKET, 8);
        writer.bits(self.stream.into(), 8);
        self.next.short().write(writer);
        writer.flag(self.newest.is_some());
        if let Some((newest, at)) = self.newest {
            newest.short().write(writer);
            if writer.flag(self.earlier != u32::MAX) {
                writer.bits(self.earlier.into(), 32);
            }
            writer.bits(now.saturating_sub(at).as_millis().min(LONG_DELAY_MS.into()) as u64, 8);
        }
        let hard = MAX_PAYLOAD_BYTES.saturating_sub(HEADER_BYTES + reserve);
        let chunks = self.outbox.write(now, (self.resend_after(), self.copies(now)), (share.max(1), hard), writer);
        let record = body(writer);

        let bytes = writer.len_bits().div_ceil(8) + OVERHEAD_BYTES;
        self.budget.spend(bytes);
        if self.in_flight.len() >= MAX_IN_FLIGHT {
            self.stats.lost += u64::from(self.in_flight.pop_front().flatten().is_some());
        }
        self.in_flight.push_back(Some(Sent { at: now, bytes: bytes as u32, chunks, record }));
        self.next += 1;
    }

    /// How long after it was sent something that has no ack is taken as lost.
    pub fn resend_after(&self) -> Duration {
        self.stats.round_trip.mul_f32(1.25) + Duration::from_millis(110)
    }

    /// How often a short message must be sent for all but one in 200 to arrive without a timeout.
    pub fn copies(&self, now: Duration) -> u8 {
        let loss = self.stats.lost as f32 / (self.stats.lost + self.stats.delivered).max(1) as f32;
        // Gaps in the peer's packets show much sooner than our own losses.
        let loss = loss.max(self.earlier.count_zeros() as f32 / ACK_BITS as f32);
        let is_enough = |&copies: &u8| loss.powi(copies.into()) < 0.005 || loss < 0.02 || self.is_thin(now);
        (1..MAX_COPIES).find(is_enough).unwrap_or(MAX_COPIES)
    }

    /// A packet's full number, and whether it is the newest so far, if [`Self::handle_packet`] would take it.
    pub fn check(&self, envelope: &Envelope) -> Result<(PacketNumber, bool), DropReason> {
        let newest = self.newest.map_or(PacketNumber::FIRST - 1, |(newest, _)| newest);
        let number = newest.expand(envelope.number);
        let behind = newest - number;
        if envelope.stream != self.stream || behind > ACK_BITS {
            Err(DropReason::Stale)
        } else if behind == 0 || behind > 0 && self.earlier >> (behind - 1) & 1 == 1 {
            Err(DropReason::Replayed)
        } else if envelope
            .ack
            .is_some_and(|(ack, ..)| !(PacketNumber::FIRST..self.next).contains(&self.next.expand(ack)))
        {
            Err(DropReason::FalseAck)
        } else {
            Ok((number, behind < 0))
        }
    }

    /// Takes a packet: calls `on_ack` for each of ours that it newly acknowledges, oldest first, and returns the
    /// messages that it completes. After [`DropReason::ChannelOverflow`] the stream is broken.
    pub fn handle_packet(
        &mut self,
        now: Duration,
        envelope: Envelope,
        on_ack: impl FnMut(PacketNumber, R),
    ) -> Result<Vec<Bytes>, DropReason> {
        let (number, _) = self.check(&envelope)?;
        self.note_received(now, number);
        if let Some((ack, earlier, delay_ms)) = envelope.ack {
            self.handle_acks(now, self.next.expand(ack), earlier, delay_ms, on_ack);
        }
        let mut messages = Vec::new();
        for piece in envelope.pieces {
            self.inbox.handle(piece, &mut messages)?;
        }
        Ok(messages)
    }

    fn note_received(&mut self, now: Duration, number: PacketNumber) {
        self.stats.received += 1;
        let ahead = number - self.newest.map_or(PacketNumber::FIRST - 1, |(newest, _)| newest);
        if ahead < 0 {
            self.earlier |= 1 << (-ahead - 1);
            return;
        }
        let before = self.earlier.count_ones() + 1;
        self.earlier = ((u64::from(self.earlier) << 1 | 1).unbounded_shl(ahead as u32 - 1)) as u32;
        self.stats.missed += ahead as u64 - u64::from(before - self.earlier.count_ones());
        self.newest = Some((number, now));
    }

    fn handle_acks(
        &mut self,
        now: Duration,
        ack: PacketNumber,
        earlier: u32,
        delay_ms: u8,
        mut on_ack: impl FnMut(PacketNumber, R),
    ) {
        let first = self.next - self.in_flight.len() as i64;
        for index in (ack - first - ACK_BITS).max(0)..=ack - first {
            let behind = ack - first - index;
            let acked = behind == 0 || earlier >> (behind - 1) & 1 == 1;
            let Some(sent) = self.in_flight[index as usize].take_if(|_| acked) else { continue };
            self.stats.delivered += 1;
            self.budget.handle_delivered(now, sent.bytes);
            if behind == 0 && delay_ms != LONG_DELAY_MS {
                let sample = now.saturating_sub(sent.at + Duration::from_millis(delay_ms.into()));
                let smoothed = &mut self.stats.round_trip;
                *smoothed =
                    if smoothed.is_zero() { sample } else { (*smoothed * 7 + sample.min(*smoothed + MAX_RISE)) / 8 };
                self.budget.handle_round_trip(now, sent.at, sample.as_secs_f64());
            }
            sent.chunks.iter().for_each(|&chunk| self.outbox.handle_acked(chunk));
            on_ack(first + index, sent.record);
        }
        let mut behind = ack - first;
        while let Some(sent) = self.in_flight.pop_front_if(|sent| sent.is_none() || behind > ACK_BITS) {
            self.stats.lost += u64::from(sent.is_some());
            behind -= 1;
        }
    }
}

impl<R> Plausible for Connection<R> {
    fn is_plausible(&self) -> bool {
        let LinkStats { round_trip, delivered, lost, received, missed, .. } = self.stats;
        let newest = self.newest.map_or(0, |(newest, _)| newest.0);
        [self.next.0, newest, delivered, lost, received, missed].is_plausible()
            && round_trip.is_plausible()
            && self.in_flight.iter().flatten().all(|sent| sent.at.is_plausible())
            && self.budget.is_plausible()
            && self.outbox.is_plausible()
            && self.inbox.is_plausible()
    }
}
