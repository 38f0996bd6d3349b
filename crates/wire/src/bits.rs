//! Reads and writes values that are not whole bytes, least significant bit first.

use std::ops::Range;

use crate::DropReason;

/// The most bits that fit one word at any offset within a byte.
const WORD_BITS: u32 = 56;

/// Appends bits to a buffer.
#[derive(Debug, Default, Clone)]
pub struct BitWriter {
    /// Reaches past the end, so that every write stores a whole word without a branch.
    bytes: Vec<u8>,
    len_bits: usize,
    /// The bits of the last byte, if that is not full.
    pending: u64,
}

impl BitWriter {
    /// Empties the writer and keeps its allocation.
    pub fn clear(&mut self) {
        (self.len_bits, self.pending) = (0, 0);
    }

    /// How many bits have been written.
    #[inline]
    pub fn len_bits(&self) -> usize {
        self.len_bits
    }

    /// Writes the low `count` bits of `value`; at most 56.
    #[inline]
    pub fn bits(&mut self, value: u64, count: u32) {
        debug_assert!(count <= WORD_BITS);
        let (at, used) = (self.len_bits / 8, self.len_bits as u32 % 8);
        if self.bytes.len() < at + 16 {
            self.grow();
        }
        let word = self.pending | (value & ((1 << count) - 1)) << used;
        self.bytes[at..at + 8].copy_from_slice(&word.to_le_bytes());
        (self.len_bits, self.pending) = (self.len_bits + count as usize, word >> ((used + count) & !7));
    }

    #[cold]
    fn grow(&mut self) {
        self.bytes.resize(2 * self.bytes.len() + 64, 0);
    }

    /// Writes the low `count` bits of `value`; at most 128.
    fn wide(&mut self, mut value: u128, mut count: u32) {
        while count > WORD_BITS {
            self.bits(value as u64, WORD_BITS);
            (value, count) = (value >> WORD_BITS, count - WORD_BITS);
        }
        self.bits(value as u64, count);
    }

    /// Writes one bit, and returns it so that optional parts read as `if writer.flag(..)`.
    #[inline]
    pub fn flag(&mut self, value: bool) -> bool {
        self.bits(value.into(), 1);
        value
    }

    /// Writes an Elias gamma code of `value + 1`: one bit for 0, three for 1 and 2, and so on.
    #[inline]
    pub fn unsigned(&mut self, value: u64) {
        let coded = u128::from(value) + 1;
        let width = coded.ilog2();
        if width < WORD_BITS / 2 {
            return self.bits((2 * coded as u64 + 1) << width, 2 * width + 1);
        }
        self.wide(1 << width, width + 1);
        self.wide(coded, width);
    }

    /// Writes a number of either sign, shortest near zero.
    #[inline]
    pub fn signed(&mut self, value: i64) {
        self.unsigned(zigzag(value));
    }

    /// Writes three numbers that are usually all zero, often within one of it, and otherwise of like size.
    pub fn triple(&mut self, values: [i32; 3]) {
        if !self.flag(values != [0; 3]) {
            return;
        }
        let coded = values.map(|value| zigzag(value.into()));
        if !self.flag(coded.iter().any(|&value| value > 2)) {
            return self.bits(coded[0] + 3 * coded[1] + 9 * coded[2], 5);
        }
        let needed = (coded[0] | coded[1] | coded[2]).ilog2() + 1;
        let width = if needed <= 16 { needed } else { 32 };
        self.bits(u64::from(width.min(17) - 2), 4);
        for value in coded {
            if self.flag(value != 0) {
                self.bits(value, width);
            }
        }
    }

    /// Writes a length and that many bytes.
    pub fn bytes(&mut self, bytes: &[u8]) {
        self.unsigned(bytes.len() as u64);
        bytes.iter().for_each(|&byte| self.bits(byte.into(), 8));
    }

    /// Writes some of the bits that another writer holds.
    #[inline]
    pub fn copy(&mut self, other: &Self, mut bits: Range<usize>) {
        loop {
            let count = bits.len().min(WORD_BITS as usize);
            self.bits(BitReader { bytes: &other.bytes, position: bits.start }.peek(), count as u32);
            bits.start += count;
            if bits.is_empty() {
                return;
            }
        }
    }

    /// Pads the last byte with zeros and returns everything written.
    pub fn finish(&mut self) -> &[u8] {
        (self.len_bits, self.pending) = (self.len_bits.next_multiple_of(8), 0);
        &self.bytes[..self.len_bits / 8]
    }
}

/// Reads what a [`BitWriter`] wrote. Running out of bits is an error, never a panic.
#[derive(Debug, Clone)]
pub struct BitReader<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl<'a> BitReader<'a> {
    /// Starts at the first bit.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0 }
    }

    /// At least 57 of the next bits, with zeros past the end.
    #[inline]
    fn peek(&self) -> u64 {
        let rest = &self.bytes[self.position / 8..];
        rest.first_chunk().map_or_else(|| padded(rest), |&word| u64::from_le_bytes(word)) >> (self.position % 8)
    }

    #[inline]
    fn skip(&mut self, count: u32) -> Result<(), DropReason> {
        if self.position + count as usize > self.bytes.len() * 8 {
            return Err(DropReason::Malformed);
        }
        self.position += count as usize;
        Ok(())
    }

    /// Reads `count` bits; at most 56.
    #[inline]
    pub fn bits(&mut self, count: u32) -> Result<u64, DropReason> {
        let value = self.peek() & ((1 << count) - 1);
        self.skip(count).map(|()| value)
    }

    /// Reads one bit.
    #[inline]
    pub fn flag(&mut self) -> Result<bool, DropReason> {
        Ok(self.bits(1)? == 1)
    }

    /// Reads a flag that need not be there. The padding of a payload, and its end, both say no.
    #[inline]
    pub fn has_more(&mut self) -> bool {
        self.flag().unwrap_or(false)
    }

    /// Reads a flag, and then the value if the flag is set.
    #[inline]
    pub fn optional<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<T, DropReason>,
    ) -> Result<Option<T>, DropReason> {
        self.flag()?.then(|| read(self)).transpose()
    }

    /// Reads a gamma code, which must fit `T`.
    #[inline]
    pub fn unsigned<T: TryFrom<u64>>(&mut self) -> Result<T, DropReason> {
        let (word, width) = (self.peek(), self.peek().trailing_zeros());
        if width >= WORD_BITS / 2 {
            return narrow(self.long_unsigned()?);
        }
        self.skip(2 * width + 1)?;
        narrow((1 << width) + (word >> (width + 1) & ((1 << width) - 1)) - 1)
    }

    #[cold]
    fn long_unsigned(&mut self) -> Result<u64, DropReason> {
        let mut width = 0;
        while !self.flag()? {
            width += 1;
            if width > 64 {
                return Err(DropReason::Malformed);
            }
        }
        let mut low = self.bits(width.min(32))?;
        if width > 32 {
            low |= self.bits(width - 32)? << 32;
        }
        narrow((1u128 << width) + u128::from(low) - 1)
    }

    /// Reads a gamma code of at most `limit`.
    #[inline]
    pub fn count(&mut self, limit: usize) -> Result<usize, DropReason> {
        Some(self.unsigned()?).filter(|&count| count <= limit).ok_or(DropReason::Malformed)
    }

    /// Reads a signed number, which must fit `T`.
    #[inline]
    pub fn signed<T: TryFrom<i64>>(&mut self) -> Result<T, DropReason> {
        narrow(unzigzag(self.unsigned()?))
    }

    /// Reads three numbers.
    #[inline]
    pub fn triple(&mut self) -> Result<[i32; 3], DropReason> {
        let word = self.peek();
        if word & 3 == 3 {
            return self.large_triple();
        }
        // Zeros and small numbers are about as likely, so no branch chooses between them.
        let is_small = word & 1;
        self.skip(1 + 6 * is_small as u32)?;
        let digits = (word >> 2 & 31) * is_small;
        Ok([digits % 3, digits / 3 % 3, digits / 9].map(|value| unzigzag(value) as i32))
    }

    fn large_triple(&mut self) -> Result<[i32; 3], DropReason> {
        let width = Some((self.bits(6)? >> 2) as u32 + 2).filter(|&width| width <= 16).unwrap_or(32);
        let mut value = || Ok(unzigzag(self.optional(|reader| reader.bits(width))?.unwrap_or(0)) as i32);
        Ok([value()?, value()?, value()?])
    }

    /// Reads a run of at most `limit` bytes.
    pub fn bytes(&mut self, limit: usize) -> Result<Vec<u8>, DropReason> {
        let (count, start) = (self.count(limit)?, self.position);
        self.skip(u32::try_from(8 * count).or(Err(DropReason::Malformed))?)?;
        Ok((0..count).map(|index| Self { bytes: self.bytes, position: start + 8 * index }.peek() as u8).collect())
    }
}

#[cold]
fn padded(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}

fn narrow<S, T: TryFrom<S>>(value: S) -> Result<T, DropReason> {
    T::try_from(value).map_err(|_| DropReason::Malformed)
}

fn zigzag(value: i64) -> u64 {
    ((value << 1) ^ (value >> 63)) as u64
}

#[inline]
fn unzigzag(value: u64) -> i64 {
    (value >> 1) as i64 ^ -((value & 1) as i64)
}
