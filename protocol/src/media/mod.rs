//! What kind of content an upload is, and whether an image is what it claims to be.

mod images;

pub use images::Format;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Request encoding (Content-Type) required but not provided")]
    NoType,
    #[error("Content-Type must be a media type, such as image/png")]
    MalformedType,
    #[error("The upload is declared as {declared}, but is {found}")]
    Mislabelled { declared: String, found: String },
    #[error("The image is malformed: {0}")]
    MalformedImage(&'static str),
    #[error("The image is {width} by {height}, which is over {max} pixels")]
    TooManyPixels { width: u64, height: u64, max: u64 },
    /// The upload could not be read back, which says nothing about it.
    #[error(transparent)]
    Unreadable(#[from] std::io::Error),
}

type Result<T> = std::result::Result<T, Error>;

const UNKNOWN: &str = "application/octet-stream";
const CITED_MAX_BYTES: usize = 255;

/// The lower-case media type of a request, given without its parameters. It may be a wildcard.
pub fn declared_type(content_type: Option<&str>) -> Result<String> {
    let text = content_type.filter(|text| !text.is_empty());
    let text = text.ok_or(Error::NoType)?;
    let is_name = |name: &str| {
        (1..=127).contains(&name.len())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"!#$&-^_.+*".contains(&byte))
    };
    match text.split_once('/') {
        Some((kind, subtype)) if is_name(kind) && is_name(subtype) => Ok(text.to_ascii_lowercase()),
        _ => Err(Error::MalformedType),
    }
}

/// The type that a blob's first bytes give away. Text has no signature, so its uploader is believed.
pub fn sniff(head: &[u8]) -> Option<&'static str> {
    let Some(found) = infer::get(head).filter(|found| found.matcher_type() != infer::MatcherType::Text) else {
        // The library knows only the commonest brands of MP4, and the video service declares no type.
        return (head.get(4..8) == Some(b"ftyp")).then_some("video/mp4");
    };
    // The names that other hosts store, and that lexicons therefore accept.
    Some(match found.mime_type() {
        UNKNOWN => return None,
        "audio/m4a" => "audio/x-m4a",
        "audio/opus" => "audio/ogg",
        "audio/x-flac" => "audio/flac",
        "audio/x-wav" => "audio/wav",
        "application/font-woff" if head.starts_with(b"wOF2") => "font/woff2",
        "application/font-woff" => "font/woff",
        "application/font-sfnt" if head.starts_with(b"OTTO") => "font/otf",
        "application/font-sfnt" => "font/ttf",
        "image/heif" => "image/heic",
        other => other,
    })
}

/// `cited` is the type that a record gave the blob before it arrived, as after a move.
pub fn stored_type<'a>(cited: Option<&'a str>, declared: &'a str, sniffed: Option<&'static str>) -> &'a str {
    let cited = cited.filter(|cited| is_believable(cited, sniffed));
    cited.or(sniffed).unwrap_or(if declared.contains('*') { UNKNOWN } else { declared })
}

/// An imported record may say anything. Its type has to fit in a header, and must not pass other bytes off as an image.
fn is_believable(cited: &str, sniffed: Option<&str>) -> bool {
    let fits = cited.len() <= CITED_MAX_BYTES && cited.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    let bare = declared_type(cited.split(';').next().map(str::trim_end));
    fits && bare.is_ok_and(|bare| !bare.contains('*') && format_to_check(&bare, sniffed).is_ok())
}

/// The image format whose structure an upload must have, if any.
pub fn format_to_check(declared: &str, sniffed: Option<&str>) -> Result<Option<Format>> {
    match (Format::of(declared), sniffed.and_then(Format::of)) {
        (Some(claimed), found) if found != Some(claimed) => Err(Error::Mislabelled {
            declared: declared.to_owned(),
            found: sniffed.unwrap_or("something else").to_owned(),
        }),
        (_, found) => Ok(found),
    }
}
