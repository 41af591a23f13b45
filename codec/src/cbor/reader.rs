use super::{Error, FALSE, LINK_TAG, MAX_DEPTH, NULL, TRUE, key_order, major};
use crate::Cid;

const UNDEFINED: u8 = 0xf7;
const HALF: u8 = 0xf9;
const SINGLE: u8 = 0xfa;
const DOUBLE: u8 = 0xfb;

/// One value, or the start of a map or array, whose contents are the items after it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Item<'a> {
    Null,
    Bool(bool),
    Int(i64),
    /// Only a [lenient](Reader::lenient) reader yields one.
    Float(f64),
    Text(&'a str),
    /// Text that is not UTF-8. Only a [lenient](Reader::lenient) reader yields it.
    BrokenText(&'a [u8]),
    Bytes(&'a [u8]),
    /// The binary form of a CID, which need not be of the kind that [`Cid`] holds.
    Link(&'a [u8]),
    Array(usize),
    Map(usize),
}

/// Checks that `block` is exactly one value of the data model, in canonical form.
pub fn validate(block: &[u8]) -> Result<(), Error> {
    let mut reader = Reader::new(block);
    reader.check_value(0)?;
    reader.finish()
}

/// Reads items one at a time without copying them. A copy of a reader is a bookmark.
///
/// No length that it reports exceeds the bytes left, so one is safe to allocate for.
#[derive(Clone, Copy, Debug)]
pub struct Reader<'a> {
    rest: &'a [u8],
    strict: bool,
}

impl<'a> Reader<'a> {
    /// A reader that refuses floats and any item that is not in its shortest form.
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, strict: true }
    }

    /// A reader for records that other software wrote, which may hold floats, long forms and broken text.
    #[inline]
    pub fn lenient(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, strict: false }
    }

    /// The bytes not read yet.
    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    /// Checks that nothing is left.
    #[inline]
    pub fn finish(self) -> Result<(), Error> {
        if self.rest.is_empty() { Ok(()) } else { Err(Error::Trailing) }
    }

    /// Reads the next item, whatever it is.
    #[inline]
    pub fn item(&mut self) -> Result<Item<'a>, Error> {
        let (first, argument) = self.head()?;
        Ok(match first & major::SIMPLE {
            major::UNSIGNED => self.integer(i128::from(argument))?,
            major::NEGATIVE => self.integer(!i128::from(argument))?,
            major::BYTES => Item::Bytes(self.take(argument)?),
            major::TEXT => {
                let bytes = self.take(argument)?;
                match utf8(bytes) {
                    Err(_) if !self.strict => Item::BrokenText(bytes),
                    text => Item::Text(text?),
                }
            }
            major::ARRAY => Item::Array(self.count(argument)?),
            major::MAP => Item::Map(self.count(argument)?),
            major::TAG => Item::Link(self.tagged(argument)?),
            _ => self.simple(first, argument)?,
        })
    }

    /// Reads the start of a map and gives its number of entries.
    #[inline]
    pub fn map(&mut self) -> Result<usize, Error> {
        self.expect(major::MAP, "a map").and_then(|entries| self.count(entries))
    }

    /// Reads the start of an array and gives its length.
    #[inline]
    pub fn array(&mut self) -> Result<usize, Error> {
        self.expect(major::ARRAY, "an array").and_then(|items| self.count(items))
    }

    #[inline]
    pub fn text(&mut self) -> Result<&'a str, Error> {
        utf8(self.text_bytes()?)
    }

    /// Reads text without checking that it is UTF-8, which comparing it does not need.
    #[inline]
    pub fn text_bytes(&mut self) -> Result<&'a [u8], Error> {
        self.expect(major::TEXT, "text").and_then(|len| self.take(len))
    }

    /// Reads a map key, which must be `name`.
    #[inline]
    pub fn key(&mut self, name: &'static str) -> Result<&mut Self, Error> {
        if self.text_bytes()? == name.as_bytes() { Ok(self) } else { Err(Error::MissingField(name)) }
    }

    #[inline]
    pub fn bytes(&mut self) -> Result<&'a [u8], Error> {
        self.expect(major::BYTES, "a byte string").and_then(|len| self.take(len))
    }

    #[inline]
    pub fn int(&mut self) -> Result<i64, Error> {
        if let Item::Int(number) = self.item()? { Ok(number) } else { Err(Error::Expected("an integer")) }
    }

    #[inline]
    pub fn bool(&mut self) -> Result<bool, Error> {
        if let Item::Bool(value) = self.item()? { Ok(value) } else { Err(Error::Expected("a boolean")) }
    }

    #[inline]
    pub fn link(&mut self) -> Result<Cid, Error> {
        let tag = self.expect(major::TAG, "a link")?;
        Cid::from_bytes(self.tagged(tag)?).map_err(|_| Error::Expected("a link to a SHA-256 CID"))
    }

    #[inline]
    pub fn link_or_null(&mut self) -> Result<Option<Cid>, Error> {
        if self.null() { Ok(None) } else { self.link().map(Some) }
    }

    /// Reads a null if one is next, and says whether it did.
    #[inline]
    pub fn null(&mut self) -> bool {
        self.rest.strip_prefix(&[NULL]).map(|rest| self.rest = rest).is_some()
    }

    /// Passes over one whole value, checking only its framing, and gives its bytes.
    pub fn skip(&mut self) -> Result<&'a [u8], Error> {
        let start = self.rest;
        let mut pending = 1_usize;
        while pending > 0 {
            let (first, argument) = self.head()?;
            let inner = match first & major::SIMPLE {
                major::BYTES | major::TEXT => self.take(argument).map(|_| 0)?,
                major::ARRAY => self.count(argument)?,
                major::MAP => 2 * self.count(argument)?,
                major::TAG => 1,
                _ => 0,
            };
            pending = (pending - 1).saturating_add(inner);
        }
        Ok(&start[..start.len() - self.rest.len()])
    }

    /// A reader at the value of `name`, if the next value is a map that has it.
    pub fn field(mut self, name: &str) -> Option<Self> {
        for _ in 0..self.map().ok()? {
            if self.text_bytes().ok()? == name.as_bytes() {
                return Some(self);
            }
            self.skip().ok()?;
        }
        None
    }

    fn check_value(&mut self, depth: usize) -> Result<(), Error> {
        match self.item()? {
            Item::Array(_) | Item::Map(_) if depth == MAX_DEPTH => Err(Error::TooDeep),
            Item::Array(items) => (0..items).try_for_each(|_| self.check_value(depth + 1)),
            Item::Map(entries) => {
                let mut previous = None;
                for _ in 0..entries {
                    let key = self.text()?.as_bytes();
                    if previous.replace(key).is_some_and(|previous| key_order(previous, key).is_ge()) {
                        return Err(Error::NotCanonical("map keys are repeated or out of order"));
                    }
                    self.check_value(depth + 1)?;
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// Reads an item's first byte and the number that goes with it.
    #[inline]
    fn head(&mut self) -> Result<(u8, u64), Error> {
        let (&first, rest) = self.rest.split_first().ok_or(Error::Truncated)?;
        self.rest = rest;
        match first & !major::SIMPLE {
            small @ 0..24 => Ok((first, small.into())),
            _ => Ok((first, self.long_argument(first)?)),
        }
    }

    fn long_argument(&mut self, first: u8) -> Result<u64, Error> {
        let (width, least) = match first & !major::SIMPLE {
            24 => (1, 24),
            25 => (2, 1 << 8),
            26 => (4, 1 << 16),
            27 => (8, 1 << 32),
            _ => return Err(Error::Forbidden("an item of indefinite length")),
        };
        let argument = self.take(width)?.iter().fold(0, |number, &byte| number << 8 | u64::from(byte));
        if self.strict && argument < least && first < major::SIMPLE {
            return Err(Error::NotCanonical("a number is not in its shortest form"));
        }
        Ok(argument)
    }

    #[inline]
    fn expect(&mut self, kind: u8, what: &'static str) -> Result<u64, Error> {
        let (first, argument) = self.head()?;
        if first & major::SIMPLE == kind { Ok(argument) } else { Err(Error::Expected(what)) }
    }

    /// Each of `count` things takes at least a byte.
    #[inline]
    fn count(&self, count: u64) -> Result<usize, Error> {
        usize::try_from(count).ok().filter(|&count| count <= self.rest.len()).ok_or(Error::Truncated)
    }

    #[inline]
    fn take(&mut self, len: u64) -> Result<&'a [u8], Error> {
        let (taken, rest) = self.rest.split_at(self.count(len)?);
        self.rest = rest;
        Ok(taken)
    }

    #[inline]
    fn integer(&self, number: i128) -> Result<Item<'a>, Error> {
        match i64::try_from(number) {
            Ok(number) => Ok(Item::Int(number)),
            Err(_) if self.strict => Err(Error::Forbidden("an integer beyond 64 signed bits")),
            Err(_) => Ok(Item::Float(number as f64)),
        }
    }

    #[inline]
    fn tagged(&mut self, tag: u64) -> Result<&'a [u8], Error> {
        if tag != LINK_TAG {
            return Err(Error::Forbidden("a tag other than 42"));
        }
        match self.bytes()? {
            [0, cid @ ..] if !cid.is_empty() => Ok(cid),
            _ => Err(Error::Expected("a CID")),
        }
    }

    fn simple(&self, first: u8, bits: u64) -> Result<Item<'a>, Error> {
        Ok(match first {
            FALSE => Item::Bool(false),
            TRUE => Item::Bool(true),
            NULL => Item::Null,
            HALF | SINGLE | DOUBLE if self.strict => return Err(Error::Forbidden("a float")),
            HALF => Item::Float(half(bits as u16)),
            SINGLE => Item::Float(f32::from_bits(bits as u32).into()),
            DOUBLE => Item::Float(f64::from_bits(bits)),
            UNDEFINED if !self.strict => Item::Null,
            _ => return Err(Error::Forbidden("an unknown simple value")),
        })
    }
}

#[inline]
fn utf8(bytes: &[u8]) -> Result<&str, Error> {
    str::from_utf8(bytes).map_err(|_| Error::Forbidden("text that is not UTF-8"))
}

/// Decodes a 16-bit float (RFC 8949, appendix D).
fn half(bits: u16) -> f64 {
    let fraction = f64::from(bits & 0x3ff);
    let magnitude = match i32::from(bits >> 10 & 0x1f) {
        0 => fraction * 2_f64.powi(-24),
        31 if fraction == 0.0 => f64::INFINITY,
        31 => f64::NAN,
        exponent => (fraction + 1024.0) * 2_f64.powi(exponent - 25),
    };
    if bits >> 15 == 0 { magnitude } else { -magnitude }
}
