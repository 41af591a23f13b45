//! Follows the HTTP/2 frames that a client sends, just far enough to time its headers, which hyper does not.

const PREFACE_BYTES: usize = 24;
const FRAME_HEADER_BYTES: usize = 9;
const HEADERS: u8 = 1;
const CONTINUATION: u8 = 9;
const END_HEADERS: u8 = 4;

pub struct Frames {
    header: [u8; FRAME_HEADER_BYTES],
    filled: usize,
    /// What is left of the current payload.
    to_skip: usize,
    /// That payload is part of a request's headers, or is the preface.
    is_in_head: bool,
    /// More frames of the same headers must follow.
    is_continued: bool,
}

impl Default for Frames {
    fn default() -> Self {
        Self { header: Default::default(), filled: 0, to_skip: PREFACE_BYTES, is_in_head: true, is_continued: false }
    }
}

impl Frames {
    pub fn awaits_rest_of_head(&self) -> bool {
        self.is_continued || self.filled > 0 || (self.is_in_head && self.to_skip > 0)
    }

    pub fn follow(&mut self, mut bytes: &[u8]) {
        loop {
            let skipped = self.to_skip.min(bytes.len());
            self.to_skip -= skipped;
            let Some((&byte, rest)) = bytes[skipped..].split_first() else { return };
            (self.header[self.filled], bytes) = (byte, rest);
            self.filled = (self.filled + 1) % FRAME_HEADER_BYTES;
            if self.filled == 0 {
                let [high, middle, low, kind, flags, ..] = self.header;
                self.to_skip = u32::from_be_bytes([0, high, middle, low]) as usize;
                self.is_in_head = matches!(kind, HEADERS | CONTINUATION);
                self.is_continued = self.is_in_head && flags & END_HEADERS == 0;
            }
        }
    }
}
