//! ChaCha20-Poly1305. ring's is the faster, but only clang can build it for WebAssembly.

#[cfg(not(target_family = "wasm"))]
pub(super) use self::native::{open, seal};
#[cfg(target_family = "wasm")]
pub(super) use self::portable::{open, seal};
use super::{Key, TAG_BYTES};

type Nonce = [u8; 12];

#[cfg(not(target_family = "wasm"))]
mod native {
    use ring::aead::{self, Aad, CHACHA20_POLY1305, LessSafeKey, UnboundKey};

    use super::*;

    fn cipher(key: &Key) -> LessSafeKey {
        LessSafeKey::new(UnboundKey::new(&CHACHA20_POLY1305, key).expect("the key has the cipher's size"))
    }

    pub(crate) fn seal(key: &Key, nonce: Nonce, data: &[u8], bytes: &mut [u8]) -> [u8; TAG_BYTES] {
        let tag =
            cipher(key).seal_in_place_separate_tag(aead::Nonce::assume_unique_for_key(nonce), Aad::from(data), bytes);
        tag.expect("the cipher takes a datagram").as_ref().try_into().expect("a tag has 16 bytes")
    }

    pub(crate) fn open<'a>(key: &Key, nonce: Nonce, data: &[u8], bytes: &'a mut [u8]) -> Option<&'a [u8]> {
        Some(cipher(key).open_in_place(aead::Nonce::assume_unique_for_key(nonce), Aad::from(data), bytes).ok()?)
    }
}

#[cfg(any(test, target_family = "wasm"))]
mod portable {
    use chacha20poly1305::{AeadInOut, ChaCha20Poly1305, KeyInit};

    use super::*;

    pub(crate) fn seal(key: &Key, nonce: Nonce, data: &[u8], bytes: &mut [u8]) -> [u8; TAG_BYTES] {
        let tag = ChaCha20Poly1305::new(key.into()).encrypt_inout_detached(&nonce.into(), data, bytes.into());
        tag.expect("the cipher takes a datagram").into()
    }

    pub(crate) fn open<'a>(key: &Key, nonce: Nonce, data: &[u8], bytes: &'a mut [u8]) -> Option<&'a [u8]> {
        let (body, tag) = bytes.split_last_chunk_mut::<TAG_BYTES>()?;
        let cipher = ChaCha20Poly1305::new(key.into());
        cipher.decrypt_inout_detached(&nonce.into(), data, (&mut *body).into(), &(*tag).into()).ok()?;
        Some(body)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_seal_alike_and_the_portable_one_refuses_what_was_altered() {
        let (key, nonce, mut first, mut second) = ([1; 32], [2; 12], *b"hello", *b"hello");
        let tag = native::seal(&key, nonce, b"data", &mut first);
        assert_eq!((portable::seal(&key, nonce, b"data", &mut second), second), (tag, first));

        let sealed = [&first[..], &tag].concat();
        assert_eq!(portable::open(&key, nonce, b"data", &mut sealed.clone()), Some(&b"hello"[..]));
        assert_eq!(portable::open(&key, nonce, b"date", &mut sealed.clone()), None);
    }
}
