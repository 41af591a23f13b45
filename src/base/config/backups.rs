use std::{collections::HashMap, fmt, path::PathBuf, time::Duration};

use url::Url;

use super::{Choice, Mode, Problems, Reader, Setting};

protocol::words! {
    /// What a backup holds.
    #[derive(Default, serde::Deserialize)]
    pub enum Parts {
        #[default]
        All = "all",
        /// With the blobs that are kept in PostgreSQL.
        Database = "database",
        /// Without those.
        Blobs = "blobs",
    }
}

impl Choice for Parts {}

settings! {
    /// Backups
    pub struct BackupSettings {
        /// A folder or `s3://bucket/prefix`. If it is set, a worker makes backups there and prunes them.
        destination: Option<Destination> = "ATOLL_BACKUP_DESTINATION";
        /// The time from one of those backups to the next.
        interval: Duration = "ATOLL_BACKUP_INTERVAL_SECONDS", default "1d", in 1..=2_678_400;
        /// What a backup holds: `all`, `database` or `blobs`.
        parts: Parts = "ATOLL_BACKUP_PARTS", default "all";
        /// The `age1…` public keys that backups are encrypted to, with commas between. S3 needs at least one.
        recipients: Vec<Recipient> = "ATOLL_BACKUP_RECIPIENTS";
        /// Pruning keeps this many of the newest backups.
        keep_last: usize = "ATOLL_BACKUP_KEEP_LAST", default "3", in 1..=10_000;
        /// It also keeps the last backup of this many days.
        keep_daily: usize = "ATOLL_BACKUP_KEEP_DAILY", default "7", in 0..=10_000;
        /// And of this many weeks.
        keep_weekly: usize = "ATOLL_BACKUP_KEEP_WEEKLY", default "4", in 0..=10_000;
        /// And of this many months.
        keep_monthly: usize = "ATOLL_BACKUP_KEEP_MONTHLY", default "3", in 0..=10_000;
        /// The address of the S3 service that holds backups. Unset, it is that of AWS in the region.
        s3_endpoint: Option<Url> = "ATOLL_BACKUP_S3_ENDPOINT";
        /// The region that its requests are signed for.
        s3_region: String = "ATOLL_BACKUP_S3_REGION", default "us-east-1";
        /// The access key's name. Without it and its secret, keys come from the AWS SDK's credential chain.
        s3_access_key_id: Option<String> = "ATOLL_BACKUP_S3_ACCESS_KEY_ID";
        /// The access key's secret.
        s3_secret_access_key: Option<String> = "ATOLL_BACKUP_S3_SECRET_ACCESS_KEY";
        /// Names the bucket in the path of a request. `false` names it in the hostname.
        s3_path_style: bool = "ATOLL_BACKUP_S3_PATH_STYLE", default "true";
    }
    check check;
}

pub const S3_NEEDS_RECIPIENTS: &str = "is needed for backups in S3; `age-keygen` makes a key";

impl BackupSettings {
    /// For commands that must work where no host is set up.
    pub fn alone(variables: &HashMap<String, String>) -> Result<Self, Problems> {
        let mut reader = Reader { mode: Mode::Production, variables, problems: Vec::new() };
        Self::read(&mut reader).filter(|_| reader.problems.is_empty()).ok_or(Problems(reader.problems))
    }
}

fn check(backups: &BackupSettings, reader: &mut Reader) {
    if matches!(backups.destination, Some(Destination::Bucket { .. })) && backups.recipients.is_empty() {
        reader.refuse("ATOLL_BACKUP_RECIPIENTS", S3_NEEDS_RECIPIENTS);
    }
    if !backups.recipients.is_empty() && Recipient::encryptor(&backups.recipients).is_err() {
        reader.refuse("ATOLL_BACKUP_RECIPIENTS", "must be all post-quantum keys, or none");
    }
    if backups.s3_access_key_id.is_some() != backups.s3_secret_access_key.is_some() {
        reader.refuse("ATOLL_BACKUP_S3_ACCESS_KEY_ID", "and ATOLL_BACKUP_S3_SECRET_ACCESS_KEY go together");
    }
    super::blobs::check_endpoint("ATOLL_BACKUP_S3_ENDPOINT", backups.s3_endpoint.as_ref(), reader);
}

/// A public key of `age`.
pub struct Recipient {
    pub text: String,
    key: Box<dyn age::Recipient + Send + Sync>,
}

impl Recipient {
    pub fn encryptor(recipients: &[Self]) -> Result<age::Encryptor, age::EncryptError> {
        age::Encryptor::with_recipients(recipients.iter().map(|recipient| &*recipient.key as _))
    }
}

impl Setting for Recipient {
    #[expect(deprecated, reason = "the `age-keygen` of most systems makes only keys that are not post-quantum")]
    fn parse(text: &str) -> Result<Self, String> {
        let key: Box<dyn age::Recipient + Send + Sync> = match (text.parse(), text.parse()) {
            (Ok::<age::x25519::Recipient, _>(key), _) => Box::new(key),
            (_, Ok::<age::pq::Recipient, _>(key)) => Box::new(key),
            _ => return Err("must be a public key as `age-keygen` prints it, starting with age1".to_owned()),
        };
        Ok(Self { text: text.to_lowercase(), key })
    }
}

/// Where backups are kept.
#[derive(Clone, PartialEq, Eq)]
pub enum Destination {
    /// The path is absolute.
    Folder(PathBuf),
    /// The prefix is empty, or ends with a slash.
    Bucket { name: String, prefix: String },
}

impl Destination {
    pub fn folder(path: &std::path::Path) -> Result<Self, String> {
        PathBuf::parse(&path.to_string_lossy()).map_err(|problem| format!("{problem}, or else s3://bucket/prefix"))?;
        let path = std::path::absolute(path).map_err(|error| format!("is not a path: {error}"))?;
        Ok(Self::Folder(path.components().collect()))
    }
}

impl Setting for Destination {
    fn parse(text: &str) -> Result<Self, String> {
        let Some((_, rest)) = text.split_once("://").filter(|(scheme, _)| scheme.eq_ignore_ascii_case("s3")) else {
            return Self::folder(text.as_ref());
        };
        let mut names = rest.split('/').filter(|name| !name.is_empty());
        let is_plain = |name: &str| {
            !name.starts_with('.') && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
        };
        match (names.clone().all(is_plain), names.next()) {
            (true, Some(name)) => {
                Ok(Self::Bucket { name: name.to_owned(), prefix: names.flat_map(|name| [name, "/"]).collect() })
            }
            _ => Err("must be s3://bucket/prefix, in letters, digits, dots, hyphens and underscores".to_owned()),
        }
    }
}

/// Without a slash at the end.
impl fmt::Display for Destination {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Folder(path) => path.display().fmt(out),
            Self::Bucket { name, prefix } => out.write_str(format!("s3://{name}/{prefix}").trim_end_matches('/')),
        }
    }
}
