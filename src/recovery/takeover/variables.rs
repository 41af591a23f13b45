//! What becomes of each of the reference's variables.

/// Variables that differ in name only.
pub const RENAMED: &[(&str, &str)] = &[
    ("PDS_ADMIN_PASSWORD", "ATOLL_ADMIN_PASSWORD"),
    ("PDS_RECOVERY_DID_KEY", "ATOLL_PLC_RECOVERY_KEY"),
    ("PDS_BLOB_UPLOAD_LIMIT", "ATOLL_BLOB_MAX_BYTES"),
    ("PDS_MAX_REPO_IMPORT_SIZE", "ATOLL_IMPORT_MAX_BYTES"),
    ("PDS_PROXY_MAX_RESPONSE_SIZE", "ATOLL_PROXY_MAX_REPLY_BYTES"),
    ("PDS_RATE_LIMIT_BYPASS_IPS", "ATOLL_RATE_LIMIT_BYPASS_CIDRS"),
    ("PDS_OAUTH_TRUSTED_CLIENTS", "ATOLL_OAUTH_TRUSTED_CLIENTS"),
    ("PDS_SERVICE_NAME", "ATOLL_BRAND_NAME"),
    ("PDS_PRIMARY_COLOR", "ATOLL_BRAND_COLOR"),
    ("PDS_LOGO_URL", "ATOLL_BRAND_LOGO"),
    ("PDS_PRIVACY_POLICY_URL", "ATOLL_PRIVACY_POLICY_URL"),
    ("PDS_TERMS_OF_SERVICE_URL", "ATOLL_TERMS_OF_SERVICE_URL"),
    ("PDS_CONTACT_EMAIL_ADDRESS", "ATOLL_CONTACT_EMAIL"),
];

pub const MILLISECONDS: &[(&str, &str)] = &[
    ("PDS_INVITE_INTERVAL", "ATOLL_INVITE_INTERVAL_SECONDS"),
    ("PDS_REPO_BACKFILL_LIMIT_MS", "ATOLL_FIREHOSE_REPLAY_SECONDS"),
    ("PDS_PROXY_HEADERS_TIMEOUT", "ATOLL_PROXY_REPLY_TIMEOUT_SECONDS"),
    ("PDS_PROXY_BODY_TIMEOUT", "ATOLL_PROXY_BODY_TIMEOUT_SECONDS"),
];

/// The start of the reference's names for a service, that of ours, and the service's id in its DID document.
pub const SERVICES: &[(&str, &str, &str)] = &[
    ("PDS_BSKY_APP_VIEW", "ATOLL_APPVIEW", "bsky_appview"),
    ("PDS_MOD_SERVICE", "ATOLL_MOD_SERVICE", "atproto_labeler"),
    ("PDS_REPORT_SERVICE", "ATOLL_REPORT_SERVICE", "atproto_labeler"),
];

/// They describe the reference's own files and workings, so nothing differs without them.
pub const NEEDLESS: &[&str] = &[
    "PDS_DATA_DIRECTORY",
    "PDS_ACCOUNT_DB_LOCATION",
    "PDS_SEQUENCER_DB_LOCATION",
    "PDS_DID_CACHE_DB_LOCATION",
    "PDS_ACTOR_STORE_DIRECTORY",
    "PDS_ACTOR_STORE_CACHE_SIZE",
    "PDS_SQLITE_DISABLE_WAL_AUTO_CHECKPOINT",
    "PDS_BLOBSTORE_DISK_LOCATION",
    "PDS_BLOBSTORE_DISK_TMP_LOCATION",
];

/// What will differ, by the start of the variable's name.
pub const UNMATCHED: &[(&str, &str)] = &[
    ("PDS_PLC_ROTATION_KEY_KMS_", "without that key, handles cannot change and accounts cannot move away"),
    (
        "PDS_HCAPTCHA_",
        "sign-up has no captcha; ATOLL_SIGNUP_CHECK=hcaptcha is the nearest, and guards createAccount too",
    ),
    ("PDS_RATE_LIMIT_BYPASS_KEY", "its holders are limited like others; give them their own with `atoll limits set`"),
    ("PDS_RATE_LIMITS_ENABLED", "rate limits always apply; see docs/limits.md"),
    ("PDS_REDIS_", "each node counts rate limits by itself, unless ATOLL_RATE_LIMIT_BACKEND says otherwise"),
    ("PDS_DISABLE_SSRF_PROTECTION", "requests are proxied to public HTTPS addresses only"),
    ("PDS_DEV_MODE", "only `atoll dev` has relaxed rules"),
    ("PDS_MODERATION_EMAIL_", "moderators' mail has the same server and sender as other mail"),
    ("PDS_EMAIL_FROM_ADDRESS", "no mail is sent without PDS_EMAIL_SMTP_URL"),
    ("PDS_EMAIL_DISABLE_CONFIRMATION_LINK", "mail carries a code, and never a link to confirm"),
    ("PDS_INVITE_EPOCH", "accounts earn invites from the day that they were made"),
    ("PDS_PORT", "Atoll listens on PORT and ATOLL_HTTPS_PORT"),
    ("PDS_VERSION", "the health check gives Atoll's own version"),
    ("PDS_HOME_URL", "the pages have no such link"),
    ("PDS_SUPPORT_URL", "the pages give ATOLL_CONTACT_EMAIL instead"),
    ("PDS_BACKGROUND_", "the pages have no background picture"),
    ("PDS_ERROR_COLOR", "the pages take only ATOLL_BRAND_COLOR"),
    ("PDS_WARNING_COLOR", "the pages take only ATOLL_BRAND_COLOR"),
    ("PDS_INFO_COLOR", "the pages take only ATOLL_BRAND_COLOR"),
    ("PDS_SUCCESS_COLOR", "the pages take only ATOLL_BRAND_COLOR"),
    ("PDS_BLOBSTORE_S3_", "requests to S3 have Atoll's own time limits"),
    ("PDS_DID_CACHE_", "DID documents are kept for ATOLL_DID_CACHE_TTL_SECONDS"),
    ("PDS_ID_RESOLVER_TIMEOUT", "resolving has Atoll's own time limits"),
    ("PDS_HANDLE_BACKUP_NAMESERVERS", "no second name server is asked when the first knows no handle"),
    ("PDS_ENABLE_DID_DOC_WITH_SESSION", "the setting cannot be changed; see docs/differences.md"),
    ("PDS_MAX_SUBSCRIPTION_BUFFER", "a slow subscriber reads from the database, and is dropped only if it stalls"),
    ("PDS_DPOP_SECRET", "OAuth clients are given a new nonce, and repeat one request"),
    ("PDS_FETCH_MAX_RESPONSE_SIZE", "fetched documents have Atoll's own limits; see docs/limits.md"),
    ("PDS_PROXY_", "proxying follows docs/proxy.md"),
    ("PDS_LEXICON_AUTHORITY_DID", "each lexicon is resolved from its own domain"),
    ("LOG_", "the log goes to standard error, at ATOLL_LOG_LEVEL"),
];

pub const UNKNOWN: &str = "this release does not know it, and it has no effect";
