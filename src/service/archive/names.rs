//! The names in an archive. Each is unique and fits every file system, whatever an account has called its things.

use codec::Tid;
use jiff::Timestamp;

use crate::store::blob::Public;

const WORDS_MAX_CHARS: usize = 80;

/// Only types that a computer shows and never runs get their extension. Browsers can show the first five.
const EXTENSIONS: [(&str, &str); 15] = [
    ("image/jpeg", "jpg"),
    ("image/png", "png"),
    ("image/gif", "gif"),
    ("image/webp", "webp"),
    ("image/avif", "avif"),
    ("image/heic", "heic"),
    ("image/heif", "heif"),
    ("video/mp4", "mp4"),
    ("video/webm", "webm"),
    ("video/quicktime", "mov"),
    ("audio/mpeg", "mp3"),
    ("audio/ogg", "ogg"),
    ("application/pdf", "pdf"),
    ("text/vtt", "vtt"),
    ("text/plain", "txt"),
];
const PICTURES: usize = 5;

/// The number keeps apart names that differ only in case or past the cut, and those that Windows keeps for devices.
pub fn collection(number: usize, nsid: &str) -> String {
    format!("records/{number:02}-{}.json", plain(nsid))
}

/// Such as `2025-03-01-post-bafkrei….jpg`, after the path of a record that cites it. Also says if it is a picture.
pub fn file(blob: &Public, record: Option<&str>) -> (String, bool) {
    let (collection, rkey) = record.and_then(|path| path.split_once('/')).unwrap_or(("upload", ""));
    let time = rkey.parse::<Tid>().ok().and_then(|tid| Timestamp::from_microsecond(tid.unix_micros() as i64).ok());
    let day = time.map(|time| time.strftime("%F-").to_string()).unwrap_or_default();
    let kind = plain(collection.rsplit('.').next().unwrap_or_default());
    let known = EXTENSIONS.iter().position(|(mime_type, _)| *mime_type == blob.mime_type);
    let extension = known.map_or("bin", |place| EXTENSIONS[place].1);
    (format!("{day}{kind}-{}.{extension}", blob.cid), known.is_some_and(|place| place < PICTURES))
}

fn plain(words: &str) -> String {
    words.chars().filter(|&c| c.is_ascii_alphanumeric() || c == '.' || c == '-').take(WORDS_MAX_CHARS).collect()
}
