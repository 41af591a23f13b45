//! A zip file that is sent as it is written. It turns into zip64 where its size calls for that.

use std::io::{self, BufWriter, Write};

use bytes::Bytes;
use flate2::{Compression, write::DeflateEncoder};
use rawzip::{CompressionMethod, ZipArchiveWriter, time::UtcDateTime};
use tokio::sync::mpsc;

use crate::base::{
    error::{Error, Result},
    runtime::unix_seconds,
};

const CHUNK_BYTES: usize = 128 * 1024;

#[derive(Clone, Copy)]
pub enum Packing {
    Compressed,
    /// For pictures and videos, which are compressed already.
    Stored,
}

/// It blocks while the reader is behind, so it stays on its pool's thread.
pub struct Zip(ZipArchiveWriter<BufWriter<Chunks>>);

impl Zip {
    pub fn new(chunks: mpsc::Sender<Result<Bytes>>) -> Self {
        Self(ZipArchiveWriter::new(BufWriter::with_capacity(CHUNK_BYTES, Chunks(chunks))))
    }

    pub fn add(&mut self, path: &str, packing: Packing, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        let method = match packing {
            Packing::Compressed => CompressionMethod::DEFLATE,
            Packing::Stored => CompressionMethod::STORE,
        };
        let file = self.0.new_file(path).last_modified(UtcDateTime::from_unix(unix_seconds() as i64));
        let (mut entry, checksum) = file.compression_method(method).start().map_err(Error::internal)?;
        let descriptor = match packing {
            Packing::Compressed => {
                let mut content = checksum.wrap(DeflateEncoder::new(&mut entry, Compression::fast()));
                fill(&mut content)?;
                let (encoder, descriptor) = content.finish().map_err(Error::internal)?;
                encoder.finish().map(|_| descriptor)?
            }
            Packing::Stored => {
                let mut content = checksum.wrap(&mut entry);
                fill(&mut content)?;
                content.finish().map_err(Error::internal)?.1
            }
        };
        entry.finish(descriptor).map(drop).map_err(Error::internal)
    }

    /// Writes the directory, without which no program takes the file for a whole one.
    pub fn finish(self) -> Result<()> {
        Ok(self.0.finish().map_err(Error::internal)?.flush()?)
    }
}

struct Chunks(mpsc::Sender<Result<Bytes>>);

impl Write for Chunks {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let chunk = &bytes[..bytes.len().min(CHUNK_BYTES)];
        let sent = self.0.blocking_send(Ok(Bytes::copy_from_slice(chunk)));
        sent.map(|()| chunk.len()).map_err(|_| Error::unavailable("The client has left").into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
