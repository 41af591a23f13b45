//! CAR version 1 files: a header that names the roots, then blocks, each after its length and CID.

use std::io;

use crate::{Cid, cbor};

/// Longest header that a reader takes.
const MAX_HEADER_BYTES: usize = 64 * 1024;
/// Longest length prefix: 63 bits.
const MAX_VARINT_BYTES: usize = 9;

/// Bytes that are not a CAR file of the kind that the AT Protocol uses.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the CAR file ends early")]
    Truncated,
    #[error("the CAR file has a malformed length")]
    Length,
    #[error("the CAR file has a section longer than {0} bytes")]
    TooLong(usize),
    #[error("the CAR file has no valid version 1 header")]
    Header,
    #[error("the CAR file has a block whose CID is not version 1 and SHA-256")]
    Cid,
    #[error("block {0} of the CAR file does not match its CID")]
    Hash(Cid),
    #[error("the CAR file could not be read: {0}")]
    Io(#[source] io::Error),
}

/// Appends a header with one root, or none.
pub fn write_header(out: &mut Vec<u8>, root: Option<&Cid>) {
    let start = out.len();
    // The header is always short enough for a one-byte length.
    out.push(0);
    let mut header = cbor::Writer::new(out);
    header.map(2).text("roots").array(root.iter().len());
    if let Some(root) = root {
        header.link(root);
    }
    header.text("version").int(1);
    out[start] = (out.len() - start - 1) as u8;
}

/// Appends a block.
#[inline]
pub fn write_block(out: &mut Vec<u8>, cid: &Cid, block: &[u8]) {
    out.reserve(block_len(block.len()));
    let mut len = Cid::LEN + block.len();
    while len >= 0x80 {
        out.push(len as u8 | 0x80);
        len >>= 7;
    }
    out.push(len as u8);
    out.extend_from_slice(cid.as_bytes());
    out.extend_from_slice(block);
}

/// How many bytes [`write_block`] appends for a block of `len` bytes.
pub const fn block_len(len: usize) -> usize {
    let section = Cid::LEN + len;
    section.ilog2() as usize / 7 + 1 + section
}

/// Reads a file that is in memory or mapped, borrowing its blocks. Each block is checked against its CID.
pub struct Reader<'a> {
    roots: Vec<Cid>,
    rest: &'a [u8],
}

impl<'a> Reader<'a> {
    pub fn new(mut file: &'a [u8]) -> Result<Self, Error> {
        let roots = parse_header(split_section(&mut file)?)?;
        Ok(Self { roots, rest: file })
    }

    pub fn roots(&self) -> &[Cid] {
        &self.roots
    }
}

impl<'a> Iterator for Reader<'a> {
    type Item = Result<(Cid, &'a [u8]), Error>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.rest.is_empty() {
            return None;
        }
        Some(split_section(&mut self.rest).and_then(parse_block).inspect_err(|_| self.rest = &[]))
    }
}

/// Reads a file of any size, holding one block at a time. Each block is checked against its CID.
pub struct StreamReader<R> {
    input: R,
    roots: Vec<Cid>,
    max_block_bytes: usize,
    section: Vec<u8>,
}

impl<R: io::BufRead> StreamReader<R> {
    pub fn new(input: R, max_block_bytes: usize) -> Result<Self, Error> {
        let mut reader = Self { input, roots: Vec::new(), max_block_bytes, section: Vec::new() };
        reader.roots = parse_header(reader.read_section(MAX_HEADER_BYTES)?)?;
        Ok(reader)
    }

    pub fn roots(&self) -> &[Cid] {
        &self.roots
    }

    /// The next block, or `None` at the end of the file.
    pub fn next_block(&mut self) -> Result<Option<(Cid, &[u8])>, Error> {
        if self.input.fill_buf().map_err(Error::Io)?.is_empty() {
            return Ok(None);
        }
        self.read_section(self.max_block_bytes.saturating_add(Cid::LEN)).and_then(parse_block).map(Some)
    }

    fn read_section(&mut self, max: usize) -> Result<&[u8], Error> {
        let len = read_varint(&mut self.input)?;
        if len > max {
            return Err(Error::TooLong(max));
        }
        self.section.resize(len, 0);
        read_exact(&mut self.input, &mut self.section)?;
        Ok(&self.section)
    }
}

fn split_section<'a>(file: &mut &'a [u8]) -> Result<&'a [u8], Error> {
    let len = read_varint(file)?;
    file.split_off(..len).ok_or(Error::Truncated)
}

pub(crate) fn read_varint(input: &mut impl io::Read) -> Result<usize, Error> {
    let mut len = 0;
    for place in 0..MAX_VARINT_BYTES {
        let mut byte = [0];
        read_exact(input, &mut byte)?;
        len |= u64::from(byte[0] & 0x7f) << (7 * place);
        if byte[0] < 0x80 {
            return usize::try_from(len).map_err(|_| Error::Length);
        }
    }
    Err(Error::Length)
}

fn read_exact(input: &mut impl io::Read, buffer: &mut [u8]) -> Result<(), Error> {
    input.read_exact(buffer).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => Error::Truncated,
        _ => Error::Io(error),
    })
}

fn parse_header(header: &[u8]) -> Result<Vec<Cid>, Error> {
    if header.len() > MAX_HEADER_BYTES {
        return Err(Error::TooLong(MAX_HEADER_BYTES));
    }
    let header = cbor::Reader::lenient(header);
    let roots = || -> Option<Vec<Cid>> {
        header.field("version")?.int().ok().filter(|&version| version == 1)?;
        let mut roots = header.field("roots")?;
        (0..roots.array().ok()?).map(|_| roots.link().ok()).collect()
    };
    roots().ok_or(Error::Header)
}

fn parse_block(section: &[u8]) -> Result<(Cid, &[u8]), Error> {
    let (cid, block) = section.split_at_checked(Cid::LEN).ok_or(Error::Cid)?;
    let cid = Cid::from_bytes(cid).map_err(|_| Error::Cid)?;
    if cid.matches(block) { Ok((cid, block)) } else { Err(Error::Hash(cid)) }
}
