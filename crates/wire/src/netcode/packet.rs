//! Encrypted packets, and the checks on them in the standard's order.

use super::{Key, TAG_BYTES, VERSION_INFO, aead};
use crate::DropReason;

pub(super) const CHALLENGE_TOKEN_BYTES: usize = 300;
/// The standard's suggestion.
const REPLAY_WINDOW: u64 = 256;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::FromRepr)]
#[repr(u8)]
pub(super) enum Kind {
    Denied = 1,
    Challenge,
    Response,
    KeepAlive,
    Payload,
    Disconnect,
}

impl Kind {
    fn is_replay_protected(self) -> bool {
        matches!(self, Self::KeepAlive | Self::Payload | Self::Disconnect)
    }

    fn takes(self, bytes: usize) -> bool {
        match self {
            Self::Denied | Self::Disconnect => bytes == 0,
            Self::Challenge | Self::Response => bytes == 8 + CHALLENGE_TOKEN_BYTES,
            Self::KeepAlive => bytes == 8,
            Self::Payload => (1..=1200).contains(&bytes),
        }
    }
}

/// What an encrypted packet says in the clear.
pub(super) struct Prefix {
    pub(super) kind: Kind,
    sequence: u64,
    length: usize,
}

impl Prefix {
    /// `refused` is the kind that only this side sends.
    pub(super) fn parse(datagram: &[u8], refused: Kind) -> Result<Self, DropReason> {
        if datagram.len() < 2 + TAG_BYTES {
            return Err(DropReason::WrongSize);
        }
        let kind = Kind::from_repr(datagram[0] & 15).filter(|&kind| kind != refused).ok_or(DropReason::WrongType)?;
        let sequence_bytes = usize::from(datagram[0] >> 4);
        if !(1..=8).contains(&sequence_bytes) || datagram.len() < 1 + sequence_bytes + TAG_BYTES {
            return Err(DropReason::WrongSize);
        }
        let mut sequence = [0; 8];
        sequence[..sequence_bytes].copy_from_slice(&datagram[1..=sequence_bytes]);
        Ok(Self { kind, sequence: u64::from_le_bytes(sequence), length: 1 + sequence_bytes })
    }
}

/// A key for one direction.
pub(super) struct Cipher {
    /// Not ring's type, which has room for AES and is 17 times as large. A gateway reads a key for every packet.
    key: Key,
    protocol_id: u64,
}

impl Cipher {
    pub(super) fn new(key: &Key, protocol_id: u64) -> Self {
        Self { key: *key, protocol_id }
    }

    fn associated_data(&self, prefix: u8) -> [u8; 22] {
        let mut data = [prefix; 22];
        data[..13].copy_from_slice(VERSION_INFO);
        data[13..21].copy_from_slice(&self.protocol_id.to_le_bytes());
        data
    }

    /// Encrypts `bytes` from `start` on, and appends the tag.
    pub(super) fn encrypt(&self, sequence: u64, data: &[u8], bytes: &mut Vec<u8>, start: usize) {
        let tag = aead::seal(&self.key, nonce(sequence), data, &mut bytes[start..]);
        bytes.extend_from_slice(&tag);
    }

    pub(super) fn decrypt<'a>(&self, sequence: u64, data: &[u8], bytes: &'a mut [u8]) -> Result<&'a [u8], DropReason> {
        aead::open(&self.key, nonce(sequence), data, bytes).ok_or(DropReason::Forged)
    }

    /// Appends a packet to `out`.
    pub(super) fn seal(&self, kind: Kind, sequence: u64, body: &[u8], out: &mut Vec<u8>) {
        let sequence_bytes = (sequence | 1).ilog2() as usize / 8 + 1;
        let prefix = (sequence_bytes as u8) << 4 | kind as u8;
        out.push(prefix);
        out.extend_from_slice(&sequence.to_le_bytes()[..sequence_bytes]);
        let start = out.len();
        out.extend_from_slice(body);
        self.encrypt(sequence, &self.associated_data(prefix), out, start);
    }

    /// Decrypts a packet in place and returns its body.
    pub(super) fn open<'a>(
        &self,
        prefix: &Prefix,
        datagram: &'a mut [u8],
        replay: &mut ReplayWindow,
    ) -> Result<&'a [u8], DropReason> {
        if prefix.kind.is_replay_protected() && replay.has(prefix.sequence) {
            return Err(DropReason::Replayed);
        }
        let data = self.associated_data(datagram[0]);
        let body = self.decrypt(prefix.sequence, &data, &mut datagram[prefix.length..])?;
        if prefix.kind.is_replay_protected() {
            replay.insert(prefix.sequence);
        }
        if prefix.kind.takes(body.len()) { Ok(body) } else { Err(DropReason::WrongSize) }
    }
}

fn nonce(sequence: u64) -> [u8; 12] {
    let mut nonce = [0; 12];
    nonce[4..].copy_from_slice(&sequence.to_le_bytes());
    nonce
}

/// Which of the latest sequence numbers have been received, one bit each.
#[derive(Default)]
pub(super) struct ReplayWindow {
    newest: u64,
    seen: [u64; REPLAY_WINDOW as usize / 64],
}

impl ReplayWindow {
    fn place(sequence: u64) -> (usize, u64) {
        ((sequence % REPLAY_WINDOW / 64) as usize, 1 << (sequence % 64))
    }

    fn has(&self, sequence: u64) -> bool {
        let (word, bit) = Self::place(sequence);
        self.newest.checked_sub(sequence).is_some_and(|age| age >= REPLAY_WINDOW || self.seen[word] & bit != 0)
    }

    fn insert(&mut self, sequence: u64) {
        for back in 0..sequence.saturating_sub(self.newest).min(REPLAY_WINDOW) {
            let (word, bit) = Self::place(sequence - back);
            self.seen[word] &= !bit;
        }
        self.newest = self.newest.max(sequence);
        let (word, bit) = Self::place(sequence);
        self.seen[word] |= bit;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_window_agrees_with_a_set(top in any::<bool>(), offsets in prop::collection::vec(0..700u64, 1..300)) {
            let (mut window, mut set) = (ReplayWindow::default(), std::collections::BTreeSet::new());
            for sequence in offsets.into_iter().map(|offset| if top { u64::MAX - offset } else { offset }) {
                let too_old = set.last().is_some_and(|&newest: &u64| newest.saturating_sub(sequence) >= REPLAY_WINDOW);
                prop_assert_eq!(window.has(sequence), too_old || set.contains(&sequence));
                if !window.has(sequence) {
                    window.insert(sequence);
                    set.insert(sequence);
                }
            }
        }

        #[test]
        fn a_packet_opens_only_unchanged(
            sequence: u64,
            body in prop::collection::vec(any::<u8>(), 1..1200),
            bit: usize,
        ) {
            let (cipher, mut sealed) = (Cipher::new(&[7; 32], 9), Vec::new());
            cipher.seal(Kind::Payload, sequence, &body, &mut sealed);
            let open = |mut bytes: Vec<u8>| {
                let prefix = Prefix::parse(&bytes, Kind::Challenge)?;
                cipher.open(&prefix, &mut bytes, &mut ReplayWindow::default()).map(<[u8]>::to_vec)
            };
            prop_assert_eq!(open(sealed.clone()), Ok(body));
            let at = bit / 8 % sealed.len();
            sealed[at] ^= 1 << (bit % 8);
            prop_assert!(open(sealed).is_err());
        }
    }
}
