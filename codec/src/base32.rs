//! Unpadded lower-case base32 (RFC 4648), five bytes at a time.

const ALPHABET: &[u8; 32] = b"abcdefghijklmnopqrstuvwxyz234567";
const VALUES: [u8; 256] = values(ALPHABET);

/// Marks a byte that is not a digit in a table made by [`values`].
pub(crate) const NOT_A_DIGIT: u8 = 0xff;

/// The value of each byte in `alphabet`.
pub(crate) const fn values(alphabet: &[u8]) -> [u8; 256] {
    let mut table = [NOT_A_DIGIT; 256];
    let mut value = 0;
    while value < alphabet.len() {
        table[alphabet[value] as usize] = value as u8;
        value += 1;
    }
    table
}

pub(crate) const fn encoded_len(bytes: usize) -> usize {
    (bytes * 8).div_ceil(5)
}

/// Fills `text`, which is [`encoded_len`] long, with ASCII.
#[inline]
pub(crate) fn encode(bytes: &[u8], text: &mut [u8]) {
    for (group, digits) in bytes.chunks(5).zip(text.chunks_mut(8)) {
        let mut word = [0; 8];
        word[..group.len()].copy_from_slice(group);
        let word = u64::from_be_bytes(word);
        for (place, digit) in digits.iter_mut().enumerate() {
            *digit = ALPHABET[(word >> (59 - 5 * place)) as usize & 31];
        }
    }
}

/// Fills `bytes`, if `text` is the one encoding of that many bytes.
pub(crate) fn decode(text: &[u8], bytes: &mut [u8]) -> Option<()> {
    if text.len() != encoded_len(bytes.len()) {
        return None;
    }
    for (digits, group) in text.chunks(8).zip(bytes.chunks_mut(5)) {
        let mut word = 0;
        for (place, &digit) in digits.iter().enumerate() {
            let value = Some(VALUES[usize::from(digit)]).filter(|&value| value != NOT_A_DIGIT)?;
            word |= u64::from(value) << (59 - 5 * place);
        }
        if word << (8 * group.len()) != 0 {
            return None;
        }
        group.copy_from_slice(&word.to_be_bytes()[..group.len()]);
    }
    Some(())
}
