//! Unguessable values, from a per-thread ChaCha generator that the operating system seeds.

use data_encoding::{BASE32_NOPAD, BASE64URL_NOPAD, HEXLOWER};

pub fn bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    rand::fill(&mut bytes[..]);
    bytes
}

/// `N` bytes in lower-case hexadecimal.
pub fn hex<const N: usize>() -> String {
    HEXLOWER.encode(&bytes::<N>())
}

/// `N` bytes in unpadded URL-safe base64.
pub fn token<const N: usize>() -> String {
    BASE64URL_NOPAD.encode(&bytes::<N>())
}

/// A code for people to type, in capitals and the digits 2 to 7: `code(2, 5)` is `XXXXX-XXXXX`.
pub fn code(groups: usize, length: usize) -> String {
    let symbols = BASE32_NOPAD.specification().symbols.into_bytes();
    let group = |_| (0..length).map(|_| char::from(symbols[rand::random_range(..symbols.len())])).collect();
    (0..groups).map(group).collect::<Vec<String>>().join("-")
}
