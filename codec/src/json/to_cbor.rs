//! JSON text to canonical DAG-CBOR.
//!
//! CBOR puts a container's length before its contents and sorts map keys, so it cannot be written in the order that
//! JSON is read. Items are encoded into a scratch buffer as they come, and the pieces are chained in their final order.
//! Sorting a map relinks its entries without moving them, so each byte is copied twice however deep it lies.

use std::ops::Range;

use smallvec::SmallVec;

use super::{Error, decode_bytes, lexer::Lexer, normalize};
use crate::{
    Nsid,
    blob::BlobRef,
    cbor::{MAX_DEPTH, Reader, Writer, key_order},
    cid,
};

/// Encodes a JSON object.
pub fn to_cbor(json: &str) -> Result<Vec<u8>, Error> {
    encode(json, None)
}

/// Encodes a record of `collection`. Its `$type` must name that collection, and is filled in if it is absent.
pub fn record_to_cbor(json: &str, collection: &Nsid) -> Result<Vec<u8>, Error> {
    encode(json, Some(collection.as_str()))
}

/// The last of a repeated key wins. That is rare, and any other fault may lie in a value that a later one replaces, so
/// the text is rid of repeats only after it has failed.
fn encode(json: &str, record_type: Option<&str>) -> Result<Vec<u8>, Error> {
    match Encoder::new(json).document(record_type) {
        outcome @ (Ok(_) | Err(Error::Syntax(_) | Error::NotAnObject)) => outcome,
        Err(_) => Encoder::new(&normalize(json.as_bytes())?).document(record_type),
    }
}

/// A run of the scratch buffer, and the piece that follows it in the output.
struct Piece {
    bytes: Range<usize>,
    next: usize,
}

/// One encoded value: the pieces from `first` to `last`.
#[derive(Clone, Copy)]
struct Chain {
    first: usize,
    last: usize,
}

struct Entry {
    /// Where the key's text is in the scratch buffer.
    name: Range<usize>,
    key: Chain,
    value: Chain,
}

struct Encoder<'a> {
    lexer: Lexer<'a>,
    scratch: Vec<u8>,
    pieces: SmallVec<[Piece; 32]>,
    /// The entries of the objects that are open, outermost first.
    entries: SmallVec<[Entry; 16]>,
}

impl<'a> Encoder<'a> {
    fn new(json: &'a str) -> Self {
        let scratch = Vec::with_capacity(json.len() + 64);
        Self { lexer: Lexer::new(json), scratch, pieces: SmallVec::new(), entries: SmallVec::new() }
    }

    fn document(&mut self, record_type: Option<&str>) -> Result<Vec<u8>, Error> {
        if self.lexer.peek() != Some(b'{') {
            return Err(Error::NotAnObject);
        }
        self.read_entries(1)?;
        self.lexer.finish()?;
        if let Some(record_type) = record_type {
            self.settle_type(record_type)?;
        }
        let object = self.close_object(0)?;
        let encoded = self.flatten(object, self.scratch.len());
        // A link or a byte string is written as an object, but is not one.
        Reader::new(&encoded).map().map_err(|_| Error::NotAnObject)?;
        Ok(encoded)
    }

    /// Reads a value that lies within `depth` containers.
    fn value(&mut self, depth: usize) -> Result<Chain, Error> {
        match self.lexer.peek() {
            Some(b'{' | b'[') if depth == MAX_DEPTH => Err(Error::TooDeep),
            Some(b'{') => {
                let base = self.entries.len();
                self.read_entries(depth + 1)?;
                let object = self.close_object(base);
                self.entries.truncate(base);
                object
            }
            Some(b'[') => self.array(depth + 1),
            Some(b'"') => self.lexer.string().map(|text| self.write(|cbor| cbor.text(&text))),
            Some(b't') => self.lexer.expect("true").map(|()| self.write(|cbor| cbor.bool(true))),
            Some(b'f') => self.lexer.expect("false").map(|()| self.write(|cbor| cbor.bool(false))),
            Some(b'n') => self.lexer.expect("null").map(|()| self.write(|cbor| cbor.null())),
            _ => self.lexer.integer().map(|number| self.write(|cbor| cbor.int(number))),
        }
    }

    fn array(&mut self, depth: usize) -> Result<Chain, Error> {
        self.lexer.expect("[")?;
        // Stands in for the head until the length is known.
        let mut array = self.write(|cbor| cbor);
        let mut len = 0;
        while !self.lexer.eat("]") {
            if len > 0 {
                self.lexer.expect(",")?;
            }
            let item = self.value(depth)?;
            array = self.join(array, item);
            len += 1;
        }
        let head = self.write(|cbor| cbor.array(len));
        Ok(self.join(head, array))
    }

    fn read_entries(&mut self, depth: usize) -> Result<(), Error> {
        self.lexer.expect("{")?;
        let base = self.entries.len();
        while !self.lexer.eat("}") {
            if self.entries.len() > base {
                self.lexer.expect(",")?;
            }
            let name = self.lexer.string()?;
            self.lexer.expect(":")?;
            let value = self.value(depth)?;
            self.add_entry(&name, value);
        }
        Ok(())
    }

    fn add_entry(&mut self, name: &str, value: Chain) {
        let key = self.write(|cbor| cbor.text(name));
        self.entries.push(Entry { name: self.scratch.len() - name.len()..self.scratch.len(), key, value });
    }

    fn settle_type(&mut self, expected: &str) -> Result<(), Error> {
        match self.text_field(0, "$type") {
            None => {
                let value = self.write(|cbor| cbor.text(expected));
                self.add_entry("$type", value);
                Ok(())
            }
            Some(Some(found)) if found == expected => Ok(()),
            Some(Some(found)) => Err(Error::WrongType { expected: expected.into(), found: found.into() }),
            Some(None) => Err(Error::Type),
        }
    }

    /// Encodes the entries from `base` on as a link, a byte string or a map.
    fn close_object(&mut self, base: usize) -> Result<Chain, Error> {
        let alone = self.entries.len() == base + 1;
        if let Some(link) = self.text_field(base, "$link") {
            let cid = link.filter(|_| alone).and_then(cid::parse_any_v1).ok_or(Error::Link)?;
            return Ok(self.write(|cbor| cbor.any_link(&cid)));
        }
        if let Some(bytes) = self.text_field(base, "$bytes") {
            let bytes = bytes.filter(|_| alone).and_then(|text| decode_bytes(text.as_bytes())).ok_or(Error::Bytes)?;
            return Ok(self.write(|cbor| cbor.bytes(&bytes)));
        }
        match self.text_field(base, "$type") {
            Some(Some("blob")) => self.blob(base),
            Some(Some("") | None) => Err(Error::Type),
            _ => self.map(base),
        }
    }

    fn blob(&mut self, base: usize) -> Result<Chain, Error> {
        let map = self.map(base)?;
        let encoded = self.flatten(map, 128);
        BlobRef::read(Reader::new(&encoded)).filter(|blob| !blob.is_legacy()).map(|_| map).ok_or(Error::Blob)
    }

    fn map(&mut self, base: usize) -> Result<Chain, Error> {
        let name = |entry: &Entry| &self.scratch[entry.name.clone()];
        let entries = &mut self.entries[base..];
        entries.sort_unstable_by(|left, right| key_order(name(left), name(right)));
        if entries.windows(2).any(|pair| name(&pair[0]) == name(&pair[1])) {
            return Err(Error::RepeatedKey);
        }
        let len = entries.len();
        let mut map = self.write(|cbor| cbor.map(len));
        for index in base..base + len {
            let Entry { key, value, .. } = self.entries[index];
            let entry = self.join(key, value);
            map = self.join(map, entry);
        }
        Ok(map)
    }

    /// Looks for `name` among the entries from `base` on. The inner option is empty if its value is not a string.
    fn text_field(&self, base: usize, name: &str) -> Option<Option<&str>> {
        let entry = self.entries[base..].iter().find(|entry| &self.scratch[entry.name.clone()] == name.as_bytes())?;
        Some(Reader::new(&self.scratch[self.pieces[entry.value.first].bytes.clone()]).text().ok())
    }

    #[inline]
    fn write(&mut self, encode: impl for<'w, 'b> FnOnce(&'w mut Writer<'b>) -> &'w mut Writer<'b>) -> Chain {
        let start = self.scratch.len();
        encode(&mut Writer::new(&mut self.scratch));
        let index = self.pieces.len();
        self.pieces.push(Piece { bytes: start..self.scratch.len(), next: index });
        Chain { first: index, last: index }
    }

    #[inline]
    fn join(&mut self, front: Chain, back: Chain) -> Chain {
        self.pieces[front.last].next = back.first;
        Chain { first: front.first, last: back.last }
    }

    fn flatten(&self, value: Chain, capacity: usize) -> Vec<u8> {
        let mut out = Vec::with_capacity(capacity);
        let order = std::iter::successors(Some(value.first), |&at| (at != value.last).then(|| self.pieces[at].next));
        order.for_each(|at| out.extend_from_slice(&self.scratch[self.pieces[at].bytes.clone()]));
        out
    }
}
