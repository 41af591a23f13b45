//! The error of a request, and the table that gives each kind its XRPC name and HTTP status.
//!
//! Commands and start-up answer no request, so they use `anyhow`.

use std::{borrow::Cow, error::Error as StdError, fmt};

use http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use protocol::{lexicon::InvalidRecord, media};

pub type Result<T, E = Error> = std::result::Result<T, E>;

macro_rules! kinds {
    ($($status:literal: $($kind:ident $(as $name:literal)?),+;)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Kind { $($($kind),+),+, Oauth(OauthCode) }

        impl Kind {
            pub fn name(self) -> &'static str {
                match self {
                    $($(Self::$kind => [$($name,)? stringify!($kind)][0],)+)+
                    Self::Oauth(code) => code.as_str(),
                }
            }

            pub fn status(self) -> StatusCode {
                let code = match self {
                    $($(Self::$kind)|+ => $status,)+
                    Self::Oauth(OauthCode::UseDpopNonce | OauthCode::BadDpopProof | OauthCode::BadToken) => 401,
                    Self::Oauth(_) => 400,
                };
                StatusCode::from_u16(code).expect("the table holds valid statuses")
            }
        }
    };
}

kinds! {
    400: InvalidRequest, NotFound;
    400: InvalidToken, ExpiredToken, TokenRequired, BadExpiration;
    400: AccountNotFound, AlreadyExists, InvalidEmail, InvalidPassword, InvalidInviteCode, NotAdmitted as "InvalidRequest";
    400: InvalidHandle, UnsupportedDomain, HandleNotAvailable, HandleNotFound;
    400: DidNotFound, DidDeactivated;
    400: RepoNotFound, RepoTakendown, RepoDeactivated, RepoQuotaExceeded, RecordNotFound, InvalidSwap;
    400: BlobNotFound, BlobQuotaExceeded, InvalidMimeType, InvalidSize, InvalidMedia;
    400: UnknownFeed;
    401: AuthMissing, AuthenticationRequired, AuthFactorTokenRequired, AccountTakedown, AccountDeactivated;
    401: BadJwt, BadJwtType, JwtExpired, BadJwtAudience, BadJwtLexiconMethod, BadJwtIss, UntrustedIss, BadJwtSignature;
    403: Forbidden, NoSuchAuthor as "AccountNotFound", ScopeMissing as "ScopeMissingError";
    404: NoSuchPage as "NotFound";
    405: MethodNotAllowed;
    408: RequestTimeout;
    413: PayloadTooLarge;
    416: RangeNotSatisfiable;
    429: RateLimitExceeded;
    500: Internal as "InternalServerError";
    501: MethodNotImplemented;
    502: UpstreamFailure;
    503: ServiceUnavailable;
}

protocol::words! {
    /// The refusals that OAuth has a name of its own for.
    pub enum OauthCode {
        InvalidClient = "invalid_client",
        InvalidClientMetadata = "invalid_client_metadata",
        InvalidGrant = "invalid_grant",
        InvalidScope = "invalid_scope",
        UnauthorizedClient = "unauthorized_client",
        UnsupportedGrantType = "unsupported_grant_type",
        UnsupportedResponseType = "unsupported_response_type",
        UseDpopNonce = "use_dpop_nonce",
        BadDpopProof = "invalid_dpop_proof",
        BadToken = "invalid_token",
    }
}

impl OauthCode {
    pub fn because(self, message: impl Into<Cow<'static, str>>) -> Error {
        Kind::Oauth(self).because(message)
    }
}

impl Kind {
    /// Whether the request failed through no fault of its own, so that it says nothing about its sender.
    pub fn is_server_fault(self) -> bool {
        matches!(self, Self::Internal | Self::MethodNotImplemented | Self::UpstreamFailure | Self::ServiceUnavailable)
    }

    /// An error of this kind. The client sees `message`, so it names the cause and holds no secret.
    pub fn because(self, message: impl Into<Cow<'static, str>>) -> Error {
        Error(Box::new(Details { kind: self, message: message.into(), cause: None, headers: HeaderMap::new() }))
    }
}

/// What went wrong, as the client is told it, and a cause that only the operator sees.
#[derive(Debug)]
pub struct Error(Box<Details>);

type Cause = std::sync::Arc<dyn StdError + Send + Sync>;

#[derive(Clone, Debug)]
struct Details {
    kind: Kind,
    message: Cow<'static, str>,
    cause: Option<Cause>,
    headers: HeaderMap,
}

impl Error {
    pub fn invalid(message: impl Into<Cow<'static, str>>) -> Self {
        Kind::InvalidRequest.because(message)
    }

    /// A fault of the server: logged with its cause, and hidden from the client.
    pub fn internal(cause: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        Kind::Internal.because("Internal Server Error").caused_by(cause)
    }

    /// Overload or an outage. The client is asked to try again shortly.
    pub fn unavailable(message: impl Into<Cow<'static, str>>) -> Self {
        Kind::ServiceUnavailable.because(message).retry_after(1)
    }

    pub fn caused_by(mut self, cause: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        self.0.cause = Some(cause.into().into());
        self
    }

    pub fn with_header(mut self, name: HeaderName, value: HeaderValue) -> Self {
        self.0.headers.insert(name, value);
        self
    }

    pub fn retry_after(self, seconds: u64) -> Self {
        self.with_header(header::RETRY_AFTER, seconds.into())
    }

    /// Turns an error of this `kind` into `InvalidRequest`, for a method at which the reference gives it no name.
    pub fn plain_if(self, kind: Kind) -> Self {
        if self.kind() == kind { Self::invalid(self.message().to_owned()) } else { self }
    }

    pub fn kind(&self) -> Kind {
        self.0.kind
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    pub fn headers(&self) -> &HeaderMap {
        &self.0.headers
    }

    pub fn cause<T: StdError + 'static>(&self) -> Option<&T> {
        self.0.cause.as_deref()?.downcast_ref()
    }
}

/// Travels in the extensions of a reply that refuses, so that the log can say why.
#[derive(Clone)]
pub enum Refused {
    Here(Error),
    /// With the name that the other service gave its error.
    Upstream(String),
}

/// One failed batch answers every request that waited for it.
impl Clone for Error {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// The operator's view: the message and the whole chain of causes.
impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let first = self.0.cause.as_deref().map(|cause| cause as &dyn StdError);
        let causes = std::iter::successors(first, |&cause| cause.source()).map(ToString::to_string);
        let message = (self.kind() != Kind::Internal || first.is_none()).then(|| self.message().to_owned());
        f.write_str(&message.into_iter().chain(causes).collect::<Vec<_>>().join(": "))
    }
}

impl StdError for Error {}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        // An `Error` that had to travel through `Read` or `Write` comes out as it went in.
        error.downcast().unwrap_or_else(|error: std::io::Error| match error.kind() {
            std::io::ErrorKind::StorageFull => Self::unavailable("The server's disk is full").caused_by(error),
            _ => Self::internal(error),
        })
    }
}

impl From<media::Error> for Error {
    fn from(error: media::Error) -> Self {
        match error {
            media::Error::Unreadable(error) => error.into(),
            media::Error::NoType | media::Error::MalformedType => Self::invalid(error.to_string()),
            _ => Kind::InvalidMedia.because(error.to_string()),
        }
    }
}

impl From<InvalidRecord> for Error {
    fn from(error: InvalidRecord) -> Self {
        Self::invalid(error.to_string())
    }
}

impl From<Error> for std::io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}
