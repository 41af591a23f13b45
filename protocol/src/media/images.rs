//! Structural checks of images, in one pass over the container. No pixel is decoded, and nothing is allocated.

use std::io::{self, BufRead};

use super::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Png,
    Jpeg,
    Gif,
    WebP,
    Bmp,
}

impl Format {
    pub fn of(mime_type: &str) -> Option<Self> {
        match mime_type {
            "image/png" => Some(Self::Png),
            "image/jpeg" | "image/jpg" => Some(Self::Jpeg),
            "image/gif" => Some(Self::Gif),
            "image/webp" => Some(Self::WebP),
            "image/bmp" | "image/x-ms-bmp" => Some(Self::Bmp),
            _ => None,
        }
    }

    /// Bytes after the trailer are allowed, since cameras append depth maps and video there.
    pub fn check(self, input: impl BufRead, max_pixels: u64) -> Result<()> {
        let mut image = Image { input, max_pixels };
        match self {
            Self::Png => image.png(),
            Self::Jpeg => image.jpeg(),
            Self::Gif => image.gif(),
            Self::WebP => image.webp(),
            Self::Bmp => image.bmp(),
        }
    }
}

struct Image<R> {
    input: R,
    max_pixels: u64,
}

impl<R: BufRead> Image<R> {
    fn png(&mut self) -> Result<()> {
        require(self.take()? == *b"\x89PNG\r\n\x1a\n\0\0\0\x0dIHDR", "it does not start with a PNG header")?;
        let width = u32::from_be_bytes(self.take()?);
        let height = u32::from_be_bytes(self.take()?);
        self.dimensions(width, height)?;
        let [depth, colour, compression, filter, interlace, _, _, _, _] = self.take()?;
        let pixel = matches!((colour, depth), (0 | 3, 1 | 2 | 4 | 8) | (0, 16) | (2 | 4 | 6, 8 | 16));
        require(pixel && compression == 0 && filter == 0 && interlace <= 1, "its header names an unknown encoding")?;
        let mut has_data = false;
        loop {
            let length = u32::from_be_bytes(self.take()?);
            let kind = self.take::<4>()?;
            require(kind.iter().all(u8::is_ascii_alphabetic) && &kind != b"IHDR", "it has a malformed chunk")?;
            self.skip(u64::from(length) + 4)?;
            match &kind {
                b"IDAT" => has_data = true,
                b"IEND" => return require(has_data && length == 0, NO_DATA),
                _ => {}
            }
        }
    }

    fn jpeg(&mut self) -> Result<()> {
        require(self.take()? == [0xff, 0xd8], "it does not start with a JPEG header")?;
        let mut has_frame = false;
        let mut has_scan = false;
        let mut in_scan = false;
        loop {
            if in_scan {
                self.input.skip_until(0xff)?;
            } else {
                require(self.take()? == [0xff], "a segment does not start with a marker")?;
            }
            let marker = loop {
                if let [marker @ 0..=0xfe] = self.take()? {
                    break marker;
                }
            };
            match marker {
                // A stuffed byte or a restart.
                0x00 | 0xd0..=0xd7 if in_scan => continue,
                0x01 => continue,
                0xd9 => return require(has_scan, NO_DATA),
                ..0xc0 | 0xd0..=0xd8 => return Err(Error::MalformedImage("it has a misplaced marker")),
                _ => {}
            }
            let is_frame = matches!(marker, 0xc0..=0xc3 | 0xc5..=0xc7 | 0xc9..=0xcb | 0xcd..=0xcf);
            let rest = u16::from_be_bytes(self.take()?).checked_sub(if is_frame { 7 } else { 2 });
            let rest = rest.ok_or(Error::MalformedImage("a segment is too short"))?;
            if is_frame {
                self.skip(1)?;
                let height = u16::from_be_bytes(self.take()?);
                let width = u16::from_be_bytes(self.take()?);
                self.dimensions(width, height)?;
            }
            self.skip(rest.into())?;
            in_scan = marker == 0xda;
            (has_frame, has_scan) = (has_frame || is_frame, has_scan || in_scan);
            require(has_frame || !in_scan, "its data comes before its dimensions")?;
        }
    }

    fn gif(&mut self) -> Result<()> {
        require(matches!(&self.take()?, b"GIF87a" | b"GIF89a"), "it does not start with a GIF header")?;
        self.gif_dimensions()?;
        let [flags, _, _] = self.take()?;
        self.gif_palette(flags)?;
        let mut has_frame = false;
        loop {
            match self.take()? {
                [b';'] => return require(has_frame, NO_DATA),
                [b'!'] => {}
                [b','] => {
                    self.skip(4)?;
                    self.gif_dimensions()?;
                    let [flags] = self.take()?;
                    self.gif_palette(flags)?;
                    has_frame = true;
                }
                _ => return Err(Error::MalformedImage("it has an unknown block")),
            }
            // An extension's label or a frame's code size, then runs of data up to an empty one.
            self.skip(1)?;
            while let [length @ 1..=255] = self.take()? {
                self.skip(length.into())?;
            }
        }
    }

    fn gif_dimensions(&mut self) -> Result<()> {
        let width = u16::from_le_bytes(self.take()?);
        let height = u16::from_le_bytes(self.take()?);
        self.dimensions(width, height)
    }

    fn gif_palette(&mut self, flags: u8) -> Result<()> {
        self.skip(if flags & 0x80 == 0 { 0 } else { 6 << (flags & 7) })
    }

    fn webp(&mut self) -> Result<()> {
        let riff = self.take()?;
        let length = u32::from_le_bytes(self.take()?);
        let webp = self.take()?;
        require(&riff == b"RIFF" && &webp == b"WEBP", "it does not start with a WebP header")?;
        require(self.webp_chunks(u64::from(length).saturating_sub(4), true)?, NO_DATA)
    }

    /// Walks `left` bytes of chunks, and tells whether a picture was among them.
    fn webp_chunks(&mut self, mut left: u64, outermost: bool) -> Result<bool> {
        let mut has_data = false;
        let overrun = || Error::MalformedImage("a chunk has the wrong length");
        while left > 0 {
            let kind = self.take()?;
            let length = u64::from(u32::from_le_bytes(self.take()?)).next_multiple_of(2);
            left = left.checked_sub(8 + length).ok_or_else(overrun)?;
            let header = match &kind {
                b"VP8 " => {
                    let [_, _, _, a, b, c, w0, w1, h0, h1] = self.take()?;
                    require([a, b, c] == [0x9d, 0x01, 0x2a], "its picture has no start code")?;
                    self.dimensions(u16::from_le_bytes([w0, w1 & 0x3f]), u16::from_le_bytes([h0, h1 & 0x3f]))?;
                    has_data = true;
                    10
                }
                b"VP8L" => {
                    require(self.take()? == [0x2f], "its picture has no start code")?;
                    let bits = u32::from_le_bytes(self.take()?);
                    self.dimensions((bits & 0x3fff) + 1, (bits >> 14 & 0x3fff) + 1)?;
                    has_data = true;
                    5
                }
                b"VP8X" => self.webp_dimensions(4).map(|()| 10)?,
                b"ANMF" if outermost => {
                    self.webp_dimensions(6)?;
                    self.skip(4)?;
                    has_data |= self.webp_chunks(length.checked_sub(16).ok_or_else(overrun)?, false)?;
                    length
                }
                _ => 0,
            };
            self.skip(length.checked_sub(header).ok_or_else(overrun)?)?;
        }
        Ok(has_data)
    }

    fn webp_dimensions(&mut self, offset: u64) -> Result<()> {
        self.skip(offset)?;
        let [w0, w1, w2, h0, h1, h2] = self.take()?;
        self.dimensions(u32::from_le_bytes([w0, w1, w2, 0]) + 1, u32::from_le_bytes([h0, h1, h2, 0]) + 1)
    }

    fn bmp(&mut self) -> Result<()> {
        require(self.take()? == *b"BM", "it does not start with a BMP header")?;
        self.skip(8)?;
        let data_offset = u32::from_le_bytes(self.take()?);
        let header = u32::from_le_bytes(self.take()?);
        require(matches!(header, 12 | 40 | 52 | 56 | 64 | 108 | 124), "its header has an unknown size")?;
        require(data_offset >= 14 + header, "its data starts inside its header")?;
        let (width, height) = if header == 12 {
            (u16::from_le_bytes(self.take()?).into(), u16::from_le_bytes(self.take()?).into())
        } else {
            // A negative height means that the top row comes first.
            (
                i32::from_le_bytes(self.take()?).try_into().unwrap_or(0_u32),
                i32::from_le_bytes(self.take()?).unsigned_abs(),
            )
        };
        self.dimensions(width, height)?;
        let planes = u16::from_le_bytes(self.take()?);
        let depth = u16::from_le_bytes(self.take()?);
        let (read, compression, compressed_size) = if header == 12 {
            (26, 0, 0)
        } else {
            (38, u32::from_le_bytes(self.take()?), u32::from_le_bytes(self.take()?))
        };
        let size = match (planes, compression, depth) {
            (1, 0 | 3 | 6, 1 | 2 | 4 | 8 | 16 | 24 | 32 | 64) => {
                ((u64::from(width) * u64::from(depth)).div_ceil(32) * 4).saturating_mul(height.into())
            }
            (1, 1 | 2 | 4 | 5, _) if compressed_size > 0 => compressed_size.into(),
            _ => return Err(Error::MalformedImage("its header names an unknown encoding")),
        };
        self.skip(size.saturating_add((data_offset - read).into()))
    }

    fn dimensions<T: Into<u64>>(&self, width: T, height: T) -> Result<()> {
        let width = width.into();
        let height = height.into();
        let max = self.max_pixels;
        if width * height > max {
            return Err(Error::TooManyPixels { width, height, max });
        }
        require(width * height > 0, "it has no width or no height")
    }

    fn take<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        match self.input.read_exact(&mut bytes) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Err(Error::MalformedImage(CUT_SHORT)),
            other => Ok(other.map(|()| bytes)?),
        }
    }

    fn skip(&mut self, mut count: u64) -> Result<()> {
        while count > 0 {
            let step = count.min(self.input.fill_buf()?.len() as u64);
            require(step > 0, CUT_SHORT)?;
            self.input.consume(step as usize);
            count -= step;
        }
        Ok(())
    }
}

const CUT_SHORT: &str = "it is cut short";
const NO_DATA: &str = "it has no picture data";

fn require(holds: bool, otherwise: &'static str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::MalformedImage(otherwise)) }
}
