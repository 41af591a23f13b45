//! Blobs as objects, under `blobs/<cid>`.

use std::{
    ops::Range,
    pin::Pin,
    sync::LazyLock,
    task::{Context, Poll},
    time::Duration,
};

use aws_sdk_s3::{
    Client,
    config::{
        self, ConfigBag, Credentials, Intercept, Region, RequestChecksumCalculation, ResponseChecksumValidation,
        RuntimeComponents,
        http::HttpResponse,
        interceptors::{AfterDeserializationInterceptorContextRef, BeforeDeserializationInterceptorContextMut},
        retry::RetryConfig,
        timeout::TimeoutConfig,
    },
    error::{BoxError, ProvideErrorMetadata, SdkError},
    operation::list_objects_v2::ListObjectsV2Output,
    primitives::{ByteStream, SdkBody},
    types::{CompletedMultipartUpload, CompletedPart, EncodingType},
};
use aws_smithy_http_client::tls::{Provider, rustls_provider::CryptoMode};
use bytes::Bytes;
use codec::Cid;
use futures_util::{StreamExt, stream};
use http_body::{Frame, SizeHint};
use parking_lot::Mutex;

use super::{Chunks, damaged};
use crate::base::{
    config::blobs::BlobSettings,
    error::{Error, Result},
};

pub const PREFIX: &str = "blobs/";
/// Larger blobs go up in parts of this size, so that a failure repeats one part.
const PART: u64 = 8 << 20;
/// For one attempt at a request, and for a pause in a download.
const STALL_MAX: Duration = Duration::from_secs(20);
const LISTING_MAX_BYTES: usize = 5 << 20;
const LISTING_MAX_DEPTH: u32 = 16;
const LISTING_MAX_TAGS: usize = 50_000;

pub struct S3 {
    /// Made on first use, since it reads the system's certificates.
    client: LazyLock<Client, Box<dyn FnOnce() -> Client + Send>>,
    bucket: String,
}

/// Where a bucket is, and the keys to it.
pub struct Bucket<'a> {
    pub name: &'a str,
    pub endpoint: &'a str,
    pub region: &'a str,
    pub path_style: bool,
    pub key_id: &'a str,
    pub secret_key: &'a str,
    pub session_token: Option<&'a str>,
}

impl S3 {
    pub fn new(settings: &BlobSettings) -> Option<Self> {
        Some(Self::at(&Bucket {
            name: settings.s3_bucket.as_ref()?,
            endpoint: settings.s3_endpoint.as_ref()?.as_str(),
            region: &settings.s3_region,
            path_style: settings.s3_path_style,
            key_id: settings.s3_access_key_id.as_ref()?,
            secret_key: settings.s3_secret_access_key.as_ref()?,
            session_token: settings.s3_session_token.as_deref(),
        }))
    }

    pub fn at(bucket: &Bucket) -> Self {
        let token = bucket.session_token.map(str::to_owned);
        let timeouts =
            TimeoutConfig::builder().connect_timeout(Duration::from_secs(5)).operation_attempt_timeout(STALL_MAX);
        let config = config::Builder::new()
            .endpoint_url(bucket.endpoint.trim_end_matches('/'))
            .region(Region::new(bucket.region.to_owned()))
            .credentials_provider(Credentials::new(bucket.key_id, bucket.secret_key, token, None, "settings"))
            .force_path_style(bucket.path_style)
            .timeout_config(timeouts.build())
            .retry_config(RetryConfig::standard().with_initial_backoff(Duration::from_millis(100)))
            // Trailing checksums are an extension that many other providers refuse.
            .request_checksum_calculation(RequestChecksumCalculation::WhenRequired)
            .response_checksum_validation(ResponseChecksumValidation::WhenRequired)
            // It would blame the store for a client that reads slowly.
            .stalled_stream_protection(config::StalledStreamProtectionConfig::disabled());
        let connect = move || {
            let http = aws_smithy_http_client::Builder::new().tls_provider(Provider::Rustls(CryptoMode::AwsLc));
            Client::from_conf(config.http_client(http.build_https()).build())
        };
        Self { client: LazyLock::new(Box::new(connect)), bucket: bucket.name.to_owned() }
    }

    pub(super) async fn put(&self, cid: &Cid, size: u64, reader: impl RangeReader) -> Result<()> {
        self.put_at(&key(cid), size, reader).await
    }

    pub(super) async fn put_at(&self, key: &str, size: u64, reader: impl RangeReader) -> Result<()> {
        let bucket = &self.bucket;
        if size <= PART {
            let request = self.client.put_object().bucket(bucket).key(key).content_length(size as i64);
            return request.body(body(reader, 0..size)).send().await.map(drop).map_err(failed);
        }
        let created = self.client.create_multipart_upload().bucket(bucket).key(key).send().await.map_err(failed)?;
        let id = created.upload_id().unwrap_or_default();
        let outcome = self.put_parts(key, id, size, reader).await;
        if outcome.is_err() {
            // If this fails too, the parts are left to the bucket's lifecycle rule.
            drop(self.client.abort_multipart_upload().bucket(bucket).key(key).upload_id(id).send().await);
        }
        outcome
    }

    async fn put_parts(&self, key: &str, id: &str, size: u64, reader: impl RangeReader) -> Result<()> {
        let mut parts = CompletedMultipartUpload::builder();
        for (number, start) in (1..).zip((0..size).step_by(PART as usize)) {
            let end = size.min(start + PART);
            let request = self.client.upload_part().bucket(&self.bucket).key(key).upload_id(id).part_number(number);
            let request = request.content_length((end - start) as i64).body(body(reader.clone(), start..end));
            let sent = request.send().await.map_err(failed)?;
            parts = parts.parts(CompletedPart::builder().part_number(number).set_e_tag(sent.e_tag).build());
        }
        let request = self.client.complete_multipart_upload().bucket(&self.bucket).key(key).upload_id(id);
        request.multipart_upload(parts.build()).send().await.map(drop).map_err(failed)
    }

    pub(super) async fn read(&self, cid: &Cid, size: u64, range: Range<u64>) -> Result<Chunks> {
        let part = (range != (0..size)).then(|| format!("bytes={}-{}", range.start, range.end - 1));
        let object = self.get(&key(cid), part).await?.filter(|(length, _)| *length == range.end - range.start);
        object.map(|(_, chunks)| chunks).ok_or_else(|| damaged(cid))
    }

    /// The length and bytes of any object, or of the `part` that a `Range` header names.
    pub async fn get(&self, key: &str, part: Option<String>) -> Result<Option<(u64, Chunks)>> {
        let object = match self.client.get_object().bucket(&self.bucket).key(key).set_range(part).send().await {
            Err(error) if error.as_service_error().is_some_and(|error| error.is_no_such_key()) => return Ok(None),
            sent => sent.map_err(failed)?,
        };
        let next = |mut body: ByteStream| async move {
            let chunk =
                tokio::time::timeout(STALL_MAX, body.try_next()).await.map_err(|late| unavailable().caused_by(late))?;
            Ok(chunk.map_err(|error| unavailable().caused_by(error))?.map(|chunk| (chunk, body)))
        };
        Ok(object.content_length.map(|length| (length as u64, stream::try_unfold(object.body, next).boxed())))
    }

    pub(super) async fn delete(&self, cid: &Cid) -> Result<()> {
        self.delete_at(&key(cid)).await
    }

    /// One attempt only: after a retry succeeds, the first request could still arrive and take a new upload.
    pub(super) async fn delete_at(&self, key: &str) -> Result<()> {
        let request = self.client.delete_object().bucket(&self.bucket).key(key).customize();
        match request.config_override(without_retries()).send().await {
            Err(error) if error.code() != Some("NoSuchKey") => Err(failed(error)),
            _ => Ok(()),
        }
    }

    /// One page of a listing, in one request. Keys come URL-encoded.
    pub async fn list(&self, limit: i32, cursor: Option<&str>) -> Result<ListObjectsV2Output> {
        self.list_under(PREFIX, limit, cursor).await
    }

    pub(super) async fn list_under(
        &self,
        prefix: &str,
        limit: i32,
        cursor: Option<&str>,
    ) -> Result<ListObjectsV2Output> {
        let request =
            self.client.list_objects_v2().bucket(&self.bucket).prefix(prefix).encoding_type(EncodingType::Url);
        let request = request.max_keys(limit).set_continuation_token(cursor.map(str::to_owned)).customize();
        request.config_override(without_retries()).interceptor(BoundedListing).send().await.map_err(failed)
    }
}

fn key(cid: &Cid) -> String {
    format!("{PREFIX}{cid}")
}

fn without_retries() -> config::Builder {
    config::Builder::new().retry_config(RetryConfig::disabled())
}

fn unavailable() -> Error {
    Error::unavailable("The blob store is unavailable; try again shortly")
}

/// Says what happened without the provider's own words, which can quote keys and signatures.
fn failed<E>(error: SdkError<E, HttpResponse>) -> Error {
    unavailable().caused_by(match (&error, error.raw_response().map(|response| response.status().as_u16())) {
        (_, Some(200..300)) => "the answer from S3 is malformed or too large".to_owned(),
        (_, Some(status @ (401 | 403))) => format!("S3 answered {status}; check the keys, their rights and the region"),
        (_, Some(404)) => "S3 answered 404; check the bucket".to_owned(),
        (_, Some(status)) => format!("S3 answered {status}"),
        (SdkError::TimeoutError(_), _) => "S3 did not answer in time".to_owned(),
        _ => "the connection to S3 failed; check the endpoint and its certificate".to_owned(),
    })
}

pub(super) trait RangeReader: Fn(Range<u64>) -> Chunks + Clone + Send + Sync + 'static {}

impl<T: Fn(Range<u64>) -> Chunks + Clone + Send + Sync + 'static> RangeReader for T {}

fn body(reader: impl RangeReader, range: Range<u64>) -> ByteStream {
    let part = move || Part { chunks: Mutex::new(reader(range.clone())), left: range.end - range.start };
    SdkBody::retryable(move || SdkBody::from_body_1_x(part())).into()
}

struct Part {
    /// The SDK wants a body that is `Sync`.
    chunks: Mutex<Chunks>,
    left: u64,
}

impl http_body::Body for Part {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<Result<Frame<Bytes>>>> {
        self.chunks.get_mut().poll_next_unpin(cx).map_ok(|chunk| {
            self.left -= chunk.len() as u64;
            Frame::data(chunk)
        })
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.left)
    }
}

#[derive(Debug)]
struct BoundedListing;

impl Intercept for BoundedListing {
    fn name(&self) -> &'static str {
        "BoundedListing"
    }

    fn modify_before_deserialization(
        &self,
        context: &mut BeforeDeserializationInterceptorContextMut<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let response = context.response_mut();
        let body = http_body_util::Limited::new(response.take_body(), LISTING_MAX_BYTES);
        *response.body_mut() = SdkBody::from_body_1_x(body);
        Ok(())
    }

    fn read_after_deserialization(
        &self,
        context: &AfterDeserializationInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let xml = context.response().body().bytes().unwrap_or_default();
        if is_plain_and_whole(xml) { Ok(()) } else { Err("not a plain, whole XML document".into()) }
    }
}

/// The SDK takes a document that stops short, or has a DTD, for a shorter listing.
fn is_plain_and_whole(xml: &[u8]) -> bool {
    let depth = xml.split(|&byte| byte == b'<').skip(1).enumerate().try_fold(0_u32, |depth, (count, rest)| match &rest
        [..rest.iter().position(|&byte| byte == b'>').filter(|_| count < LISTING_MAX_TAGS)?]
    {
        [b'!', ..] => None,
        [b'?', ..] | [.., b'/'] => Some(depth),
        [b'/', ..] => depth.checked_sub(1),
        _ => (depth < LISTING_MAX_DEPTH).then_some(depth + 1),
    });
    depth == Some(0)
}
