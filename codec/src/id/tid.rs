//! Timestamp identifiers, which name revisions and most records.

use std::{fmt, str::FromStr};

use super::{InlineStr, SyntaxError, debug_and_serde_as_text, syntax_error};
use crate::base32::{self, NOT_A_DIGIT};

const ALPHABET: &[u8; 32] = b"234567abcdefghijklmnopqrstuvwxyz";
const VALUES: [u8; 256] = base32::values(ALPHABET);
const CLOCK_BITS: u32 = 10;

/// Microseconds since the Unix epoch, then a 10-bit clock identifier. Numbers and text sort alike.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tid(u64);

impl Tid {
    /// Length of the text form.
    pub const TEXT_LEN: usize = 13;

    /// Only the low ten bits of `clock_id` count.
    pub const fn new(unix_micros: u64, clock_id: u16) -> Self {
        Self(unix_micros << CLOCK_BITS | clock_id as u64 & ((1 << CLOCK_BITS) - 1))
    }

    pub const fn unix_micros(self) -> u64 {
        self.0 >> CLOCK_BITS
    }

    pub const fn clock_id(self) -> u16 {
        (self.0 & ((1 << CLOCK_BITS) - 1)) as u16
    }

    /// The text form, without an allocation.
    #[inline]
    pub fn text(self) -> InlineStr<{ Self::TEXT_LEN }> {
        InlineStr::from_ascii(std::array::from_fn(|place| ALPHABET[(self.0 >> (60 - 5 * place)) as usize & 31]))
    }
}

impl From<u64> for Tid {
    fn from(number: u64) -> Self {
        Self(number)
    }
}

impl From<Tid> for u64 {
    fn from(tid: Tid) -> Self {
        tid.0
    }
}

impl FromStr for Tid {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        let push = |number: u64, digit: u8| match VALUES[usize::from(digit)] {
            NOT_A_DIGIT => None,
            value => Some(number.checked_mul(32)? | u64::from(value)),
        };
        let number = if text.len() == Self::TEXT_LEN { text.bytes().try_fold(0, push) } else { None };
        number.map(Self).ok_or(syntax_error("TID", "it must be 13 characters of 2-7 and a-z, the first at most j"))
    }
}

impl fmt::Display for Tid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text())
    }
}

debug_and_serde_as_text!(Tid);
