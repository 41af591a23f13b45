//! Objects that are not blobs, as backups keep them: written before their length is known, and listed like folders.

use std::pin::pin;

use aws_sdk_s3::types::{CompletedMultipartUpload, CompletedPart};
use bytes::{Bytes, BytesMut};
use futures_util::{Stream, StreamExt, TryStreamExt};

use super::{BoundedListing, PART, S3, failed, for_upload, needing};
use crate::base::error::{Error, Result};

/// The service takes 10,000, and the rest is room for a wrong guess of the size.
const PARTS_PLANNED: u64 = 5000;

impl S3 {
    /// The object appears whole or not at all. Memory holds one part, whose size follows from `size_guess`.
    /// Only a failure of `chunks` is the inner error.
    pub async fn put_stream<E>(
        &self,
        key: &str,
        size_guess: u64,
        chunks: impl Stream<Item = Result<Bytes, E>>,
    ) -> Result<Result<(), E>> {
        let bucket = &self.bucket;
        let part_bytes = PART.max(size_guess / PARTS_PLANNED) as usize;
        let (mut chunks, mut held) = (pin!(chunks.fuse()), BytesMut::new());
        let mut next_part = async || {
            while held.len() < part_bytes
                && let Some(chunk) = chunks.try_next().await?
            {
                held.extend_from_slice(&chunk);
            }
            Ok(held.split_to(held.len().min(part_bytes)).freeze())
        };
        let mut part = match next_part().await {
            Ok(part) => part,
            Err(error) => return Ok(Err(error)),
        };
        if part.len() < part_bytes {
            let request = self.client.put_object().bucket(bucket).key(key).body(part.into()).customize();
            return request.config_override(for_upload()).send().await.map(|_| Ok(())).map_err(failed);
        }

        let created = self.client.create_multipart_upload().bucket(bucket).key(key).send().await.map_err(failed)?;
        let id = created.upload_id().unwrap_or_default();
        let send_parts = async {
            let mut parts = Vec::new();
            while !part.is_empty() {
                let number = parts.len() as i32 + 1;
                let request = self.client.upload_part().bucket(bucket).key(key).upload_id(id).part_number(number);
                let request = request.body(part.into()).customize().config_override(for_upload());
                let tag = request.send().await.map_err(failed)?.e_tag;
                parts.push(CompletedPart::builder().part_number(number).set_e_tag(tag).build());
                part = match next_part().await {
                    Ok(part) => part,
                    Err(error) => return Ok(Err(error)),
                };
            }
            let request = self.client.complete_multipart_upload().bucket(bucket).key(key).upload_id(id);
            let request = request.multipart_upload(CompletedMultipartUpload::builder().set_parts(Some(parts)).build());
            request.customize().config_override(for_upload()).send().await.map(|_| Ok(())).map_err(failed)
        };
        let outcome = send_parts.await;
        if !matches!(outcome, Ok(Ok(()))) {
            // If this fails too, the parts are left to the bucket's lifecycle rule.
            drop(self.client.abort_multipart_upload().bucket(bucket).key(key).upload_id(id).send().await);
        }
        outcome
    }

    /// The names just below `folder`, which is empty or ends with a slash.
    pub async fn children(&self, folder: &str) -> Result<Vec<String>> {
        let (mut names, mut cursor) = (Vec::new(), None);
        loop {
            let request = self.client.list_objects_v2().bucket(&self.bucket).prefix(folder).delimiter("/");
            let request = request.set_continuation_token(cursor).customize().interceptor(BoundedListing);
            let page = request.send().await.map_err(needing("s3:ListBucket"))?;
            let objects = page.contents().iter().filter_map(|object| object.key());
            let keys = objects.chain(page.common_prefixes().iter().filter_map(|common| common.prefix()));
            let below = keys.filter_map(|key| Some(key.strip_prefix(folder)?.trim_end_matches('/')));
            names.extend(below.filter(|name| !name.is_empty()).map(str::to_owned));
            cursor = match (page.is_truncated == Some(true), page.next_continuation_token) {
                (false, _) => return Ok(names),
                (true, None) => return Err(Error::unavailable("S3 cut a listing short")),
                (true, token) => token,
            };
        }
    }
}
