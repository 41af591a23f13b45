use atoll::base::error::{Error, Kind};
use protocol::media::Format;
use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::{BINARY, cid};
use crate::harness::Pds;

pub fn png(width: u32, height: u32) -> Vec<u8> {
    let header = [&width.to_be_bytes()[..], &height.to_be_bytes(), &[8, 2, 0, 0, 0]].concat();
    let chunk = |kind: &[u8], data: &[u8]| [&(data.len() as u32).to_be_bytes(), kind, data, &[0; 4]].concat();
    [b"\x89PNG\r\n\x1a\n".to_vec(), chunk(b"IHDR", &header), chunk(b"IDAT", b"pixels"), chunk(b"IEND", b"")].concat()
}

/// With an end marker inside a segment, as a thumbnail has, and two scans.
fn jpeg(width: u16, height: u16) -> Vec<u8> {
    let frame = [&b"\xff\xc2\0\x0b\x08"[..], &height.to_be_bytes(), &width.to_be_bytes(), b"\x01\x01\x11\0"].concat();
    let scan = b"\xff\xda\0\x08\x01\x01\0\0\x3f\0ab\xff\0cd\xff\xd0ef".repeat(2);
    [&b"\xff\xd8\xff\xe1\0\x04\xff\xd9"[..], &frame, &scan, b"\xff\xff\xd9"].concat()
}

/// The frame is what is large, not the screen.
fn gif(width: u16, height: u16) -> Vec<u8> {
    let start = b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff!\xf9\x04\x01\0\0\0\0,\0\0\0\0";
    [&start[..], &width.to_le_bytes(), &height.to_le_bytes(), b"\0\x02\x02D\x01\0;"].concat()
}

fn riff(kind: &[u8], parts: &[&[u8]]) -> Vec<u8> {
    let data = parts.concat();
    [kind, &(data.len() as u32).to_le_bytes(), &data, &[0][..data.len() % 2]].concat()
}

fn bmp(width: u32, height: u32) -> Vec<u8> {
    let header = [0, 0, 54, 40, width, height.wrapping_neg(), 24 << 16 | 1, 0, 0, 0, 0, 0, 0].map(u32::to_le_bytes);
    [&b"BM"[..], header.as_flattened(), &vec![0; ((width * 3).next_multiple_of(4) * height) as usize]].concat()
}

/// Images of 5 by 7 pixels.
fn samples() -> Vec<(&'static str, Vec<u8>)> {
    let lossy = riff(b"VP8 ", &[b"\0\0\0\x9d\x01\x2a\x05\0\x07\0pixels"]);
    let lossless = riff(b"VP8L", &[b"\x2f", &(4_u32 | 6 << 14).to_le_bytes(), b"pixels"]);
    let canvas = riff(b"VP8X", &[b"\x02\0\0\0\x04\0\0\x06\0\0"]);
    let frame = riff(b"ANMF", &[&[0; 16], &lossless]);
    let webp = |chunks: &[u8]| ("image/webp", riff(b"RIFF", &[b"WEBP", chunks]));
    vec![
        ("image/png", png(5, 7)),
        ("image/jpeg", jpeg(5, 7)),
        ("image/gif", gif(5, 7)),
        ("image/bmp", bmp(5, 7)),
        webp(&lossy),
        webp(&lossless),
        webp(&[canvas, frame].concat()),
    ]
}

#[test]
fn an_image_must_be_whole_and_within_the_pixel_limit() {
    for (mime_type, image) in samples() {
        let check = |bytes: &[u8], pixels| {
            Format::of(mime_type).unwrap().check(bytes, pixels).map_err(|error| Error::from(error).kind())
        };
        assert_eq!(check(&image, 35), Ok(()), "{mime_type}");
        assert_eq!(check(&[&image, &b"appended"[..]].concat(), 35), Ok(()), "{mime_type}");
        assert_eq!(check(&image, 34), Err(Kind::InvalidMedia), "{mime_type}");
        for length in 0..image.len() {
            assert_eq!(check(&image[..length], 35), Err(Kind::InvalidMedia), "{mime_type} cut at {length}");
        }
    }
    assert!(Format::Png.check(&*png(0, 7), 35).is_err());
    assert!(Format::Png.check(&*png(u32::MAX, u32::MAX), 1_000_000_000_000).is_err());
}

#[test]
fn damaged_images_and_stuffed_markers_end_in_a_verdict() {
    let mut random = StdRng::seed_from_u64(1);
    for (mime_type, image) in samples() {
        for _ in 0..2000 {
            let mut damaged = image.clone();
            (0..3).for_each(|_| {
                damaged[random.random_range(0..image.len())] = [0, 0xff, random.random()][random.random_range(0..3)]
            });
            let verdict = Format::of(mime_type).unwrap().check(&*damaged, 1_000_000_000_000);
            assert!(verdict.err().is_none_or(|error| Error::from(error).kind() == Kind::InvalidMedia));
        }
    }
    let whole = jpeg(1, 1);
    for stuffing in [&b"\xff\xff"[..], b"\xff\0"] {
        assert!(Format::Jpeg.check(&*[&whole[..whole.len() - 3], &stuffing.repeat(1 << 19)].concat(), 1).is_err());
    }
}

#[test]
fn validation_refuses_bad_images_before_storing_and_leaves_other_formats_alone() {
    let pds = Pds::builder().env("ATOLL_MEDIA_VALIDATION", "images").env("ATOLL_MEDIA_MAX_PIXELS", 35).start();
    let alice = pds.sign_up("alice.test");
    alice.upload("image/jpeg", png(5, 7)).fails(400, "InvalidMedia").mentions("image/png");
    alice.upload("image/png", "not a picture").fails(400, "InvalidMedia");
    alice.upload("image/png", png(6, 6)).fails(400, "InvalidMedia").mentions("35 pixels");
    alice.upload(BINARY, &png(5, 7)[..40]).fails(400, "InvalidMedia").mentions("cut short");
    assert_eq!(pds.sql().count("blob_chunks"), 0);

    let others = [("image/svg+xml", b"<svg".to_vec()), ("application/pdf", b"%PDF-broken".to_vec())];
    for (mime_type, bytes) in samples().into_iter().chain(others) {
        let blob = alice.upload(mime_type, &*bytes).ok()["blob"].take();
        assert_eq!((cid(&blob), blob["mimeType"].as_str()), (codec::Cid::of_raw(&bytes).to_string(), Some(mime_type)));
    }
    for (name, value) in [("ATOLL_MEDIA_VALIDATION", "all"), ("ATOLL_MEDIA_MAX_PIXELS", "0")] {
        Pds::builder().env(name, value).stopped().refuses_to_start(name);
    }
}
