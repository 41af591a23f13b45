//! An image's verdict does not depend on how it is read, and an accepted one is whole and within the pixel limit.
#![no_main]

use std::io::BufReader;

use libfuzzer_sys::fuzz_target;
use protocol::media::{self, Error, Format};

const PIXELS_MAX: u64 = 1 << 20;
const SEEDS: [&[u8]; 6] = [
    b"\x89PNG\r\n\x1a\n\0\0\0\x0dIHDR\0\0\0\x05\0\0\0\x07\x08\x02\0\0\0crc.\0\0\0\x01IDAT.crc.\0\0\0\0IENDcrc.",
    b"\xff\xd8\xff\xc0\0\x0b\x08\0\x07\0\x05\x01\x01\x11\0\xff\xda\0\x02ab\xff\0c\xff\xd0d\xff\xd9",
    b"GIF89a\x05\0\x07\0\x80\0\0rgbrgb!\xf9\x01.\0,\0\0\0\0\x05\0\x07\0\0\x02\x01.\0;",
    b"RIFF\x16\0\0\0WEBPVP8 \x0a\0\0\0\0\0\0\x9d\x01\x2a\x05\0\x07\0",
    b"RIFF\x3c\0\0\0WEBPVP8X\x0a\0\0\0\x02\0\0\0\x04\0\0\x06\0\0\
      ANMF\x1e\0\0\0\0\0\0\0\0\0\x04\0\0\x06\0\0\0\0\0\0VP8L\x05\0\0\0\x2f\x04\x80\x01\0\0",
    b"BM\x1e\0\0\0\0\0\0\0\x1a\0\0\0\x0c\0\0\0\x01\0\x01\0\x01\0\x18\0rgb.",
];

fuzz_target!(init: fuzz::sow("images", seeds()), |upload: &[u8]| check(upload));

fn seeds() -> [&'static [u8]; 6] {
    for seed in SEEDS {
        media::sniff(seed).and_then(Format::of).unwrap().check(seed, PIXELS_MAX).unwrap();
    }
    SEEDS
}

fn check(upload: &[u8]) {
    let sniffed = media::sniff(upload).and_then(Format::of);
    for format in [Format::Png, Format::Jpeg, Format::Gif, Format::WebP, Format::Bmp] {
        let mut rest = upload;
        let verdict = format.check(&mut rest, PIXELS_MAX);
        let trickled = format.check(BufReader::with_capacity(1, upload), PIXELS_MAX);
        assert_eq!(trickled.as_ref().map_err(Error::to_string), verdict.as_ref().map_err(Error::to_string));
        if let Err(error) = verdict {
            assert!(matches!(error, Error::MalformedImage(_) | Error::TooManyPixels { .. }));
            continue;
        }
        let image = &upload[..upload.len() - rest.len()];
        assert!(sniffed.is_none_or(|sniffed| sniffed == format));
        assert!(format.check(image, u64::MAX).is_ok() && format.check(image, 0).is_err());
        assert!([image.len() - 1, image.len() / 2].iter().all(|&len| format.check(&image[..len], u64::MAX).is_err()));
        assert!(header_pixels(format, image).is_none_or(|pixels| (1..=PIXELS_MAX).contains(&pixels)));
    }
}

/// For the formats that have their dimensions in a fixed place.
fn header_pixels(format: Format, image: &[u8]) -> Option<u64> {
    let number = |bytes: &[u8]| bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte));
    match format {
        Format::Png => Some(number(&image[16..20]) * number(&image[20..24])),
        Format::Gif => Some(number(&[image[7], image[6]]) * number(&[image[9], image[8]])),
        _ => None,
    }
}
