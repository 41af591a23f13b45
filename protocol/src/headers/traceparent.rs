//! W3C's `traceparent`, with which a request names the span that it is part of.

use std::num::NonZero;

pub struct TraceParent {
    pub trace: u128,
    pub span: NonZero<u64>,
    /// Whether its sender records the trace.
    pub is_sampled: bool,
}

impl TraceParent {
    pub fn parse(header: &str) -> Option<Self> {
        let mut parts = header.split('-');
        let mut number = |digits: usize| {
            let is_hex = |part: &str| part.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'));
            u128::from_str_radix(parts.next().filter(|part| part.len() == digits && is_hex(part))?, 16).ok()
        };
        let (version, trace, span, flags) = (number(2)?, number(32)?, number(16)?, number(2)?);
        // Only a later version may have more parts.
        let is_valid = trace != 0 && version != 0xff && (version > 0 || parts.next().is_none());
        is_valid.then_some(Self { trace, span: NonZero::new(span as u64)?, is_sampled: flags & 1 == 1 })
    }
}
