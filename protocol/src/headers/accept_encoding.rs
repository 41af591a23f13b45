//! `Accept-Encoding`: which coding a reply is sent in, and which ones another service is asked for.

use http::{HeaderMap, HeaderValue, header};

/// The codings that replies are sent in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coding {
    Zstd,
    Gzip,
}

impl Coding {
    /// The one that `Accept-Encoding` weighs most, and zstd on a tie. `*` stands for gzip, which every client reads.
    pub fn asked_for(request: &HeaderMap) -> Option<Self> {
        let [mut zstd, mut gzip, mut any, mut identity] = [None; 4];
        let fields = request.get_all(header::ACCEPT_ENCODING).into_iter().filter_map(|field| field.to_str().ok());
        for offer in fields.flat_map(|field| field.split(',')) {
            let (name, weight) = offer.split_once(';').map_or((offer, 1.0), |(name, rest)| (name, weight(rest)));
            match name.trim_ascii() {
                name if name.eq_ignore_ascii_case("zstd") => zstd = Some(weight),
                name if name.eq_ignore_ascii_case("gzip") || name.eq_ignore_ascii_case("x-gzip") => gzip = Some(weight),
                name if name.eq_ignore_ascii_case("identity") => identity = Some(weight),
                "*" => any = Some(weight),
                _ => {}
            }
        }
        let [zstd, gzip, identity] = [zstd, gzip.or(any), identity.or(any)].map(Option::unwrap_or_default);
        let (coding, weight) = if zstd >= gzip { (Self::Zstd, zstd) } else { (Self::Gzip, gzip) };
        (weight > 0.0 && weight >= identity).then_some(coding)
    }

    pub fn name(self) -> HeaderValue {
        match self {
            Self::Zstd => const { HeaderValue::from_static("zstd") },
            Self::Gzip => const { HeaderValue::from_static("gzip") },
        }
    }
}

/// A weight that cannot be read counts as a refusal.
fn weight(parameter: &str) -> f32 {
    let number = parameter.trim_ascii().strip_prefix(['q', 'Q']).and_then(|rest| rest.strip_prefix('='));
    number.and_then(|number| number.parse().ok()).filter(|number| (0.0..=1.0).contains(number)).unwrap_or(0.0)
}

/// Drops the offers of codings that are not `readable`. If none is left, it asks for `identity`.
pub fn keep_only(headers: &mut HeaderMap, readable: &[&str]) {
    let fields = || headers.get_all(header::ACCEPT_ENCODING).into_iter();
    let offers = || fields().flat_map(|field| field.to_str().unwrap_or("*").split(',')).map(str::trim);
    let is_readable = |offer: &&str| {
        let coding = offer.split(';').next().unwrap_or_default().trim_end();
        readable.iter().any(|name| name.eq_ignore_ascii_case(coding))
    };
    if offers().all(|offer| is_readable(&offer)) {
        return;
    }
    let kept = offers().filter(is_readable).collect::<Vec<_>>().join(", ");
    let kept = HeaderValue::try_from(kept).ok().filter(|kept| !kept.is_empty());
    headers.insert(header::ACCEPT_ENCODING, kept.unwrap_or(HeaderValue::from_static("identity")));
}
