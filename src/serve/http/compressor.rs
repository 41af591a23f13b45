//! The codings that replies are sent in, at levels that cost little.

use std::cell::Cell;

use flate2::{Compress, Compression, FlushCompress, Status};
use protocol::headers::accept_encoding::Coding;
use zstd_safe::{CCtx, CParameter, InBuffer, OutBuffer, ResetDirective, zstd_sys::ZSTD_EndDirective};

use crate::base::error::{Error, Result};

const ZSTD_LEVEL: i32 = 1;
/// 128 KiB, which keeps a context under a megabyte.
const ZSTD_WINDOW_BITS: u32 = 17;
/// Level 1 has fixed codes, which make the hashes in a repository longer.
const GZIP_LEVEL: u32 = 2;
const GZIP_WINDOW_BITS: u8 = 15;

pub(super) enum Compressor {
    Zstd(CCtx<'static>),
    Gzip(Compress),
}

impl Compressor {
    pub fn new(coding: Coding) -> Result<Self> {
        Ok(match coding {
            Coding::Zstd => {
                let mut context = CCtx::create();
                context.set_parameter(CParameter::CompressionLevel(ZSTD_LEVEL)).map_err(zstd_failure)?;
                context.set_parameter(CParameter::WindowLog(ZSTD_WINDOW_BITS)).map_err(zstd_failure)?;
                Self::Zstd(context)
            }
            Coding::Gzip => Self::Gzip(Compress::new_gzip(Compression::new(GZIP_LEVEL), GZIP_WINDOW_BITS)),
        })
    }

    /// Uses a context that this thread keeps, as making one costs more than a small reply does.
    pub fn whole(coding: Coding, input: &[u8]) -> Result<Vec<u8>> {
        thread_local! {
            static KEPT: [Cell<Option<Compressor>>; 2] = const { [Cell::new(None), Cell::new(None)] };
        }
        KEPT.with(|kept| {
            let mut compressor = kept[coding as usize].take().map_or_else(|| Self::new(coding), Ok)?;
            let compressed = compressor.push(input, true)?;
            compressor.reset()?;
            kept[coding as usize].set(Some(compressor));
            Ok(compressed)
        })
    }

    /// Takes all of `input`, and gives what is ready to be sent. After the last piece, that is all the rest.
    pub fn push(&mut self, mut input: &[u8], is_last: bool) -> Result<Vec<u8>> {
        // With room for the worst case, zstd writes here directly.
        let step = zstd_safe::compress_bound(input.len());
        let mut output = Vec::new();
        loop {
            output.reserve(step);
            let (taken, has_ended) = self.step(input, &mut output, is_last)?;
            input = &input[taken..];
            if has_ended || (input.is_empty() && !is_last) {
                output.shrink_to_fit();
                return Ok(output);
            }
        }
    }

    /// Fills the spare room of `output`. Gives how much it took, and whether it has written the end.
    fn step(&mut self, input: &[u8], output: &mut Vec<u8>, is_last: bool) -> Result<(usize, bool)> {
        match self {
            Self::Zstd(context) => {
                let order = if is_last { ZSTD_EndDirective::ZSTD_e_end } else { ZSTD_EndDirective::ZSTD_e_continue };
                let mut input = InBuffer::around(input);
                let written = output.len();
                let left = context.compress_stream2(&mut OutBuffer::around_pos(output, written), &mut input, order);
                Ok((input.pos(), left.map_err(zstd_failure)? == 0 && is_last))
            }
            Self::Gzip(context) => {
                let (order, before) =
                    (if is_last { FlushCompress::Finish } else { FlushCompress::None }, context.total_in());
                let status = context.compress_vec(input, output, order).map_err(Error::internal)?;
                Ok(((context.total_in() - before) as usize, status == Status::StreamEnd))
            }
        }
    }

    fn reset(&mut self) -> Result<()> {
        match self {
            Self::Zstd(context) => _ = context.reset(ResetDirective::SessionOnly).map_err(zstd_failure)?,
            Self::Gzip(context) => context.reset(),
        }
        Ok(())
    }
}

fn zstd_failure(code: usize) -> Error {
    Error::internal(zstd_safe::get_error_name(code))
}
