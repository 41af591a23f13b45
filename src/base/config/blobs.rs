use std::{path::PathBuf, time::Duration};

use url::Url;

use super::{Reader, upkeep::Switch, values::Choice};

protocol::words! {
    /// Where a blob's bytes are kept.
    pub enum Backend { Postgres = "postgres", S3 = "s3", Disk = "disk" }
}
protocol::words! { pub enum MediaValidation { Off = "off", Images = "images" } }

impl Choice for Backend {}
impl Choice for MediaValidation {}

settings! {
    /// Blobs
    pub struct BlobSettings {
        /// Where new blobs go: `postgres`, `s3` or `disk` (the default when `atoll dev` runs its own database).
        /// Older blobs are served from where they are until `atoll blobs move` moves them.
        storage: Backend = "ATOLL_BLOB_STORAGE", default "postgres";
        /// The folder of the `disk` backend, which all nodes must share. Unset, it is `blobs` in the data folder.
        directory: Option<PathBuf> = "ATOLL_BLOB_DIRECTORY";
        /// The largest blob that may be uploaded. An import that cites a larger one is refused.
        max_bytes: u64 = "ATOLL_BLOB_MAX_BYTES", default "104857600", in 1..=17_179_869_184;
        /// Blob bytes per account, uploads that no record cites included.
        max_account_bytes: u64 = "ATOLL_BLOB_MAX_ACCOUNT_BYTES", default "26843545600";
        /// Blobs per account.
        max_account_count: u64 = "ATOLL_BLOB_MAX_ACCOUNT_COUNT", default "200000";
        /// `images` refuses PNG, JPEG, GIF, WebP and BMP uploads that are malformed, mislabelled or too large.
        media_validation: MediaValidation = "ATOLL_MEDIA_VALIDATION", default "off";
        /// The most pixels that a validated image may declare.
        media_max_pixels: u64 = "ATOLL_MEDIA_MAX_PIXELS", default "268435456", in 1..=1_000_000_000_000;
        /// Runs the worker that expires unused uploads and deletes bytes without an owner.
        /// `auto` is on, after a week's notice on a database from 0.1.0.
        cleanup_enabled: Switch = "ATOLL_BLOB_CLEANUP_ENABLED", default "auto";
        /// How long that worker keeps an upload that no record cites.
        grace: Duration = "ATOLL_BLOB_GRACE_SECONDS", default "86400", in 3600..=31_536_000;
        /// How long bytes stay in their store after their last owner is gone. Set it to your backup window.
        delete_delay: Duration = "ATOLL_BLOB_DELETE_DELAY_SECONDS", default "7d", in 0..=31_536_000;
        /// The address of the S3 service. The `s3` backend needs it and the bucket.
        s3_endpoint: Option<Url> = "ATOLL_S3_ENDPOINT";
        /// The bucket, in which Atoll uses the prefix `blobs/`. Give each Atoll database its own.
        s3_bucket: Option<String> = "ATOLL_S3_BUCKET";
        /// The region that requests are signed for.
        s3_region: String = "ATOLL_S3_REGION", default "us-east-1";
        /// The access key's name. Without it and its secret, keys come from the AWS SDK's credential chain.
        s3_access_key_id: Option<String> = "ATOLL_S3_ACCESS_KEY_ID";
        /// The access key's secret.
        s3_secret_access_key: Option<String> = "ATOLL_S3_SECRET_ACCESS_KEY";
        /// The token that comes with temporary keys.
        s3_session_token: Option<String> = "ATOLL_S3_SESSION_TOKEN";
        /// Names the bucket in the path of a request. `false` names it in the hostname.
        s3_path_style: bool = "ATOLL_S3_PATH_STYLE", default "true";
    }
    check check;
}

fn check(blobs: &BlobSettings, reader: &mut Reader) {
    let place = [("ATOLL_S3_ENDPOINT", blobs.s3_endpoint.is_some()), ("ATOLL_S3_BUCKET", blobs.s3_bucket.is_some())];
    let keys = [
        ("ATOLL_S3_ACCESS_KEY_ID", blobs.s3_access_key_id.is_some()),
        ("ATOLL_S3_SECRET_ACCESS_KEY", blobs.s3_secret_access_key.is_some()),
    ];
    if blobs.storage == Backend::S3 || place.iter().chain(&keys).any(|&(_, given)| given) {
        let has_keys = keys.iter().any(|&(_, given)| given) || blobs.s3_session_token.is_some();
        let needed = place.iter().chain(keys.iter().filter(|_| has_keys));
        needed.filter(|(_, given)| !given).for_each(|(name, _)| reader.refuse(name, "is needed for the s3 backend"));
    }
    check_endpoint("ATOLL_S3_ENDPOINT", blobs.s3_endpoint.as_ref(), reader);
    let has_data_folder = reader.variables.get("ATOLL_DATA_DIRECTORY").is_some_and(|folder| !folder.trim().is_empty());
    if blobs.storage == Backend::Disk && blobs.directory.is_none() && !has_data_folder {
        reader.refuse("ATOLL_BLOB_DIRECTORY", "or ATOLL_DATA_DIRECTORY is needed for the disk backend");
    }
}

pub(super) fn check_endpoint(name: &str, endpoint: Option<&Url>, reader: &mut Reader) {
    let plain = |url: &Url| url.username().is_empty() && url.password().is_none() && url.query().is_none();
    if endpoint.is_some_and(|url| !matches!(url.scheme(), "http" | "https") || !plain(url)) {
        reader.refuse(name, "must be an http:// or https:// URL without credentials or a query");
    }
}
