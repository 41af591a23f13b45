//! The gzip and deflate content codings of HTTP, for requests that come in and for replies of other services.

use std::io::{self, BufRead, Read};

use flate2::bufread::{MultiGzDecoder, ZlibDecoder};

/// It sets no limit on its output, so whoever reads it must.
pub enum Decompressor<R> {
    Gzip(Box<MultiGzDecoder<R>>),
    Deflate(Box<ZlibDecoder<R>>),
}

impl<R: BufRead> Decompressor<R> {
    /// `coding` is a value of `Content-Encoding`, in lower case.
    pub fn named(coding: &[u8], input: R) -> Option<Self> {
        match coding {
            b"gzip" | b"x-gzip" => Some(Self::Gzip(MultiGzDecoder::new(input).into())),
            b"deflate" => Some(Self::Deflate(ZlibDecoder::new(input).into())),
            _ => None,
        }
    }

    pub fn input(&mut self) -> &mut R {
        match self {
            Self::Gzip(decoder) => decoder.get_mut(),
            Self::Deflate(decoder) => decoder.get_mut(),
        }
    }
}

impl<R: BufRead> Read for Decompressor<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Gzip(decoder) => decoder.read(buffer),
            Self::Deflate(decoder) => decoder.read(buffer),
        }
    }
}
