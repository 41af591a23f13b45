use super::{FALSE, LINK_TAG, NULL, TRUE, major};
use crate::Cid;

/// Appends items in their shortest form. The caller writes each map's keys in [`key_order`](super::key_order).
pub struct Writer<'a>(&'a mut Vec<u8>);

impl<'a> Writer<'a> {
    #[inline]
    pub fn new(out: &'a mut Vec<u8>) -> Self {
        Self(out)
    }

    /// Starts a map. `entries` keys, each with its value, must follow.
    #[inline]
    pub fn map(&mut self, entries: usize) -> &mut Self {
        self.head(major::MAP, entries as u64)
    }

    /// Starts an array. `items` values must follow.
    #[inline]
    pub fn array(&mut self, items: usize) -> &mut Self {
        self.head(major::ARRAY, items as u64)
    }

    #[inline]
    pub fn text(&mut self, text: &str) -> &mut Self {
        self.head(major::TEXT, text.len() as u64).raw(text.as_bytes())
    }

    #[inline]
    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.bytes_head(bytes.len()).raw(bytes)
    }

    /// Starts a byte string. `len` bytes must follow.
    #[inline]
    fn bytes_head(&mut self, len: usize) -> &mut Self {
        self.head(major::BYTES, len as u64)
    }

    #[inline]
    pub fn int(&mut self, number: i64) -> &mut Self {
        if number < 0 { self.head(major::NEGATIVE, !number as u64) } else { self.head(major::UNSIGNED, number as u64) }
    }

    #[inline]
    pub fn bool(&mut self, value: bool) -> &mut Self {
        self.raw(&[if value { TRUE } else { FALSE }])
    }

    #[inline]
    pub fn null(&mut self) -> &mut Self {
        self.raw(&[NULL])
    }

    #[inline]
    pub fn link(&mut self, cid: &Cid) -> &mut Self {
        self.any_link(cid.as_bytes())
    }

    #[inline]
    pub fn link_or_null(&mut self, cid: Option<&Cid>) -> &mut Self {
        match cid {
            Some(cid) => self.link(cid),
            None => self.null(),
        }
    }

    /// Writes a link to the binary form of any CID.
    #[inline]
    pub(crate) fn any_link(&mut self, cid: &[u8]) -> &mut Self {
        self.head(major::TAG, LINK_TAG).bytes_head(1 + cid.len()).raw(&[0]).raw(cid)
    }

    /// Appends bytes that are already encoded.
    #[inline]
    pub fn raw(&mut self, encoded: &[u8]) -> &mut Self {
        self.0.extend_from_slice(encoded);
        self
    }

    #[inline]
    fn head(&mut self, major: u8, argument: u64) -> &mut Self {
        match argument {
            0..24 => self.raw(&[major | argument as u8]),
            24..=0xff => self.raw(&[major | 24, argument as u8]),
            0x100..=0xffff => self.raw(&[major | 25]).raw(&(argument as u16).to_be_bytes()),
            0x1_0000..=0xffff_ffff => self.raw(&[major | 26]).raw(&(argument as u32).to_be_bytes()),
            _ => self.raw(&[major | 27]).raw(&argument.to_be_bytes()),
        }
    }
}
