//! Blobs as objects, under `blobs/<cid>`.

mod objects;

use std::{
    ops::Range,
    pin::Pin,
    sync::{
        LazyLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll},
    time::Duration,
};

use aws_credential_types::provider::error::CredentialsError;
use aws_sdk_s3::{
    Client,
    config::{
        self, ConfigBag, Intercept, RuntimeComponents,
        http::HttpResponse,
        interceptors::{AfterDeserializationInterceptorContextRef, BeforeDeserializationInterceptorContextMut},
        retry::RetryConfig,
    },
    error::{BoxError, ProvideErrorMetadata, SdkError},
    operation::list_objects_v2::ListObjectsV2Output,
    primitives::{ByteStream, SdkBody},
    types::{ChecksumAlgorithm, CompletedMultipartUpload, CompletedPart, EncodingType},
};
use bytes::Bytes;
use codec::Cid;
use data_encoding::BASE64;
use futures_util::{StreamExt, stream};
use http_body::{Frame, SizeHint};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use super::{
    Chunks, damaged,
    s3_client::{self, Bucket},
    s3_idle::STALL_MAX,
};
use crate::base::{
    config::blobs::BlobSettings,
    error::{Error, Result},
};

pub const PREFIX: &str = "blobs/";
/// Larger blobs go up in parts of this size, so that a failure repeats one part.
const PART: u64 = 8 << 20;
/// For one attempt at sending up to a part, however steadily it moves.
const UPLOAD_MAX: Duration = Duration::from_secs(600);
const LISTING_MAX_BYTES: usize = 5 << 20;
const LISTING_MAX_DEPTH: u32 = 16;
const LISTING_MAX_TAGS: usize = 50_000;

pub struct S3 {
    client: LazyLock<Client, Box<dyn FnOnce() -> Client + Send>>,
    bucket: String,
    refuses_checksums: AtomicBool,
    refuses_part_checksums: AtomicBool,
}

impl S3 {
    pub fn new(settings: &BlobSettings) -> Option<Self> {
        Some(Self::at(&Bucket {
            name: settings.s3_bucket.as_ref()?,
            endpoint: settings.s3_endpoint.as_ref()?.as_str(),
            region: &settings.s3_region,
            path_style: settings.s3_path_style,
            keys: settings.s3_access_key_id.as_deref().zip(settings.s3_secret_access_key.as_deref()),
            session_token: settings.s3_session_token.as_deref(),
        }))
    }

    pub fn at(bucket: &Bucket) -> Self {
        let client = LazyLock::new(Box::new(s3_client::maker(bucket)) as _);
        Self {
            client,
            bucket: bucket.name.to_owned(),
            refuses_checksums: false.into(),
            refuses_part_checksums: false.into(),
        }
    }

    /// Has the service check the bytes, if it can: against the CID, or each part against its own SHA-256.
    pub(super) async fn put(&self, cid: &Cid, size: u64, reader: impl RangeReader) -> Result<()> {
        let key = key(cid);
        let refuses = if size > PART { &self.refuses_part_checksums } else { &self.refuses_checksums };
        if refuses.load(Relaxed) {
            return self.put_at(&key, size, reader).await;
        }
        match self.send(&key, size, reader.clone(), Some(cid)).await {
            Err(UploadFailure::Unsupported(_)) => {
                self.put_at(&key, size, reader).await?;
                refuses.store(true, Relaxed);
                tracing::info!(
                    in_parts = size > PART,
                    "the S3 service takes no SHA-256 checksums, so blobs go up without them"
                );
                Ok(())
            }
            sent => sent.map_err(UploadFailure::into_error),
        }
    }

    pub(super) async fn put_at(&self, key: &str, size: u64, reader: impl RangeReader) -> Result<()> {
        self.send(key, size, reader, None).await.map_err(UploadFailure::into_error)
    }

    /// Checksums go along if there is a `cid`.
    async fn send(
        &self,
        key: &str,
        size: u64,
        reader: impl RangeReader,
        cid: Option<&Cid>,
    ) -> Result<(), UploadFailure> {
        let bucket = &self.bucket;
        if size <= PART {
            let sha256 = cid.map(|cid| BASE64.encode(cid.digest()));
            let request = self.client.put_object().bucket(bucket).key(key).set_checksum_sha256(sha256);
            let request = request.content_length(size as i64).body(body(reader, 0..size));
            request.customize().config_override(for_upload()).send().await?;
            return Ok(());
        }
        let request = self.client.create_multipart_upload().bucket(bucket).key(key);
        let created = request.set_checksum_algorithm(cid.map(|_| ChecksumAlgorithm::Sha256)).send().await?;
        let id = created.upload_id().unwrap_or_default();
        let outcome = self.send_parts(key, id, size, reader, cid.is_some()).await;
        if outcome.is_err() {
            // If this fails too, the parts are left to the bucket's lifecycle rule.
            drop(self.client.abort_multipart_upload().bucket(bucket).key(key).upload_id(id).send().await);
        }
        outcome
    }

    async fn send_parts(
        &self,
        key: &str,
        id: &str,
        size: u64,
        reader: impl RangeReader,
        with_checksums: bool,
    ) -> Result<(), UploadFailure> {
        let mut parts = CompletedMultipartUpload::builder();
        for (number, start) in (1..).zip((0..size).step_by(PART as usize)) {
            let end = size.min(start + PART);
            let sha256 = if with_checksums {
                Some(checksum(reader(start..end)).await.map_err(UploadFailure::Other)?)
            } else {
                None
            };
            let request = self.client.upload_part().bucket(&self.bucket).key(key).upload_id(id).part_number(number);
            let request = request.set_checksum_sha256(sha256.clone());
            let request = request.content_length((end - start) as i64).body(body(reader.clone(), start..end));
            let sent = request.customize().config_override(for_upload()).send().await?;
            let part = CompletedPart::builder().part_number(number).set_e_tag(sent.e_tag).set_checksum_sha256(sha256);
            parts = parts.parts(part.build());
        }
        let request = self.client.complete_multipart_upload().bucket(&self.bucket).key(key).upload_id(id);
        request.multipart_upload(parts.build()).customize().config_override(for_upload()).send().await?;
        Ok(())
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
            sent => sent.map_err(needing("s3:GetObject, and without s3:ListBucket a missing object is refused too"))?,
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
    pub async fn delete_at(&self, key: &str) -> Result<()> {
        let request = self.client.delete_object().bucket(&self.bucket).key(key).customize();
        match request.config_override(without_retries()).send().await {
            Err(error) if error.code() != Some("NoSuchKey") => Err(failed(error)),
            // A bucket that keeps versions has only hidden the object.
            Ok(deleted)
                if deleted.delete_marker == Some(true) || deleted.version_id().is_some_and(|id| id != "null") =>
            {
                // The tombstone outlasts this wait, so no listing can hold the version of a new upload.
                let purged = tokio::time::timeout(STALL_MAX, self.delete_versions(key)).await;
                purged.map_err(|_| unavailable().caused_by("S3 did not delete an object's versions in time"))?
            }
            _ => Ok(()),
        }
    }

    async fn delete_versions(&self, key: &str) -> Result<()> {
        let refused = "s3:ListBucketVersions and s3:DeleteObjectVersion, as the bucket keeps versions";
        loop {
            let request = self.client.list_object_versions().bucket(&self.bucket).prefix(key).customize();
            let page = request.interceptor(BoundedListing).send().await.map_err(needing(refused))?;
            // Markers go last, so that the object does not come back meanwhile.
            let versions = page.versions().iter().map(|version| (version.key(), version.version_id()));
            let markers = page.delete_markers().iter().map(|marker| (marker.key(), marker.version_id()));
            let ids: Vec<_> = versions.chain(markers).filter_map(|(of, id)| id.filter(|_| of == Some(key))).collect();
            for &id in &ids {
                let request = self.client.delete_object().bucket(&self.bucket).key(key).version_id(id).customize();
                request.config_override(without_retries()).send().await.map_err(needing(refused))?;
            }
            if ids.is_empty() || page.is_truncated != Some(true) {
                return Ok(());
            }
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
        request
            .config_override(without_retries())
            .interceptor(BoundedListing)
            .send()
            .await
            .map_err(needing("s3:ListBucket"))
    }
}

fn key(cid: &Cid) -> String {
    format!("{PREFIX}{cid}")
}

fn without_retries() -> config::Builder {
    config::Builder::new().retry_config(RetryConfig::disabled())
}

fn for_upload() -> config::Builder {
    config::Builder::new().timeout_config(s3_client::attempts_within(UPLOAD_MAX))
}

/// It runs where the part is sent from, so that the caller's core goes on serving.
async fn checksum(mut chunks: Chunks) -> Result<String> {
    let work = async move {
        let mut hash = Sha256::new();
        while let Some(chunk) = chunks.next().await {
            hash.update(chunk?);
            tokio::task::yield_now().await;
        }
        Ok(BASE64.encode(&hash.finalize()))
    };
    tokio::spawn(work).await.map_err(Error::internal)?
}

enum UploadFailure {
    /// How services answer a checksum that they do not know. One that does not match has other codes.
    Unsupported(Error),
    Other(Error),
}

impl UploadFailure {
    fn into_error(self) -> Error {
        let (Self::Unsupported(error) | Self::Other(error)) = self;
        error
    }
}

impl<E: ServiceError> From<SdkError<E, HttpResponse>> for UploadFailure {
    fn from(error: SdkError<E, HttpResponse>) -> Self {
        let codes =
            ["InvalidArgument", "InvalidRequest", "BadRequest", "NotImplemented", "InvalidPart", "MalformedXML"];
        let is_unsupported = error.code().is_some_and(|code| codes.contains(&code))
            || error.raw_response().is_some_and(|response| response.status().as_u16() == 501);
        if is_unsupported { Self::Unsupported(failed(error)) } else { Self::Other(failed(error)) }
    }
}

fn unavailable() -> Error {
    Error::unavailable("The blob store is unavailable; try again shortly")
}

trait ServiceError: ProvideErrorMetadata + std::error::Error + 'static {}

impl<E: ProvideErrorMetadata + std::error::Error + 'static> ServiceError for E {}

fn failed(error: SdkError<impl ServiceError, HttpResponse>) -> Error {
    unavailable().caused_by(describe(&error))
}

/// As `failed`, naming the rights that the request takes if it was denied.
fn needing<E: ServiceError>(rights: &'static str) -> impl Fn(SdkError<E, HttpResponse>) -> Error {
    move |error| match error.code() {
        Some("AccessDenied") => unavailable().caused_by(format!("{}: this takes {rights}", describe(&error))),
        _ => failed(error),
    }
}

/// Gives the service's error code but not its message, which can quote keys and signatures.
fn describe(error: &SdkError<impl ServiceError, HttpResponse>) -> String {
    let is_code = |code: &&str| {
        code.len() <= 64 && code.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._".contains(&byte))
    };
    let code = error.code().filter(is_code).map(|code| format!(" {code}")).unwrap_or_default();
    let mut causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    match (error, error.raw_response().map(|response| response.status().as_u16())) {
        (_, Some(200..300)) if code.is_empty() => "the answer from S3 is malformed or too large".to_owned(),
        (_, Some(status @ (401 | 403))) => {
            format!("S3 answered {status}{code}; check the keys, their rights and the region")
        }
        (_, Some(404)) => format!("S3 answered 404{code}; check the bucket"),
        (_, Some(status)) => format!("S3 answered {status}{code}"),
        (SdkError::DispatchFailure(failure), _) if failure.is_other() && causes.any(is_about_keys) => {
            "no keys for S3 are set, and the AWS credential chain gave none".to_owned()
        }
        (SdkError::DispatchFailure(failure), _) if !failure.is_timeout() => {
            "the connection to S3 failed; check the endpoint and its certificate".to_owned()
        }
        (SdkError::DispatchFailure(_) | SdkError::TimeoutError(_), _) => "S3 did not answer in time".to_owned(),
        _ => "the request to S3 failed".to_owned(),
    }
}

/// The SDK has no public type for a chain in which no provider had keys.
fn is_about_keys(cause: &(dyn std::error::Error + 'static)) -> bool {
    cause.is::<CredentialsError>() || cause.to_string().contains("auth scheme")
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
