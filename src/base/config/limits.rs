use protocol::client_address::Networks;
use url::Url;

use super::{Reader, values::Choice};

protocol::words! { pub enum LimitBackend { Memory = "memory", Postgres = "postgres", Redis = "redis" } }

impl Choice for LimitBackend {}

settings! {
    /// Rate limits
    pub struct LimitSettings {
        /// Where budgets are counted: `memory` (per node), `postgres` or `redis` (shared).
        backend: LimitBackend = "ATOLL_RATE_LIMIT_BACKEND", default "memory";
        /// Redis, as `redis://` or `rediss://`.
        redis_url: Option<Url> = "ATOLL_REDIS_URL";
        /// The prefix of keys in Redis: 1 to 64 letters, digits, `_` or `-`.
        redis_namespace: String = "ATOLL_REDIS_NAMESPACE", default "atoll";
        /// Budgets of addresses and accounts that can be open at once. At the limit, new clients are refused until some
        /// expire. Budgets of names that a caller chooses have as much room again.
        max_buckets: usize = "ATOLL_RATE_LIMIT_MAX_BUCKETS", default "1000000", in 1..=1_000_000_000;
        /// Client addresses and networks to which no budget applies.
        bypass: Networks = "ATOLL_RATE_LIMIT_BYPASS_CIDRS", dev "127.0.0.0/8,::1";
        /// XRPC requests per address in five minutes.
        xrpc: u32 = "ATOLL_XRPC_RATE_LIMIT", default "30000", in 1..=100_000;
        /// Record writes per address in five minutes. 0 lifts this budget and the general one from local writes.
        record_write: u32 = "ATOLL_RECORD_WRITE_RATE_LIMIT", default "6000", in 0..=100_000;
        /// Failed sign-ins, sign-ups, resets and identity changes per address in five minutes. A right password or
        /// reset code is not counted. Here and below, 0 means no limit.
        login: u32 = "ATOLL_LOGIN_RATE_LIMIT", default "3000";
        /// Sign-ups per address in five minutes, by API and form together.
        sign_up: u32 = "ATOLL_SIGN_UP_RATE_LIMIT", default "300";
        /// Requests for a password reset per address in an hour, by API and form together.
        reset_request_hourly: u32 = "ATOLL_RESET_REQUEST_HOURLY_LIMIT", default "200";
        /// `reserveSigningKey` requests per address in a day.
        key_reservation_daily: u32 = "ATOLL_KEY_RESERVATION_DAILY_LIMIT", default "5000";
        /// Other account requests per address in five minutes.
        session: u32 = "ATOLL_SESSION_RATE_LIMIT", default "6000";
        /// Handle and DID look-ups per address in five minutes.
        identity_resolution: u32 = "ATOLL_IDENTITY_RESOLUTION_RATE_LIMIT", default "6000";
        /// Uploads per address in five minutes; with a service token, per account. A blob that a record cites
        /// already, as after an import, costs its address nothing.
        blob_upload: u32 = "ATOLL_BLOB_UPLOAD_RATE_LIMIT", default "2000";
        /// Repository imports per address in five minutes.
        repo_import: u32 = "ATOLL_REPO_IMPORT_RATE_LIMIT", default "6000";
        /// `getBlocks` requests that have to search a repository's tree, per address in five minutes.
        tree_scan: u32 = "ATOLL_TREE_SCAN_RATE_LIMIT", default "6000";
        /// Operator and moderator requests that fail to authenticate, per address in five minutes.
        admin: u32 = "ATOLL_ADMIN_RATE_LIMIT", default "60";
        /// OAuth requests per address in five minutes. A successful token request is not counted, nor a demand for a nonce.
        oauth: u32 = "ATOLL_OAUTH_RATE_LIMIT", default "10000";
        /// Sign-in, sign-up and reset forms per address in five minutes. A right password, code or passkey is not
        /// counted.
        account_login: u32 = "ATOLL_ACCOUNT_LOGIN_RATE_LIMIT", default "3000";
        /// Other account pages per address in five minutes.
        account_browser: u32 = "ATOLL_ACCOUNT_BROWSER_RATE_LIMIT", default "10000";
        /// Write points per account in an hour: a create costs 3, an update 2, a delete 1.
        write_points_hourly: u32 = "ATOLL_WRITE_POINTS_HOURLY_LIMIT", default "5000";
        /// Write points per account in a day.
        write_points_daily: u32 = "ATOLL_WRITE_POINTS_DAILY_LIMIT", default "35000";
        /// Wrong passwords per identifier and address in five minutes.
        sign_in: u32 = "ATOLL_SIGN_IN_RATE_LIMIT", default "30";
        /// Wrong passwords per identifier and address in a day.
        sign_in_daily: u32 = "ATOLL_SIGN_IN_DAILY_LIMIT", default "300";
        /// Handle changes per account in five minutes.
        handle_change: u32 = "ATOLL_HANDLE_CHANGE_RATE_LIMIT", default "10";
        /// Handle changes per account in a day.
        handle_change_daily: u32 = "ATOLL_HANDLE_CHANGE_DAILY_LIMIT", default "50";
        /// Rewinds per account in an hour, from the Undo page. They cost no write points.
        undo_hourly: u32 = "ATOLL_UNDO_HOURLY_LIMIT", default "5";
        /// Mailed codes of one kind per account in an hour. A code that is used is not counted.
        mail_hourly: u32 = "ATOLL_MAIL_HOURLY_LIMIT", default "15";
        /// Mailed codes of one kind per account in a day.
        mail_daily: u32 = "ATOLL_MAIL_DAILY_LIMIT", default "50";
    }
    check check;
}

fn check(limits: &LimitSettings, reader: &mut Reader) {
    match &limits.redis_url {
        None if limits.backend == LimitBackend::Redis => {
            reader.refuse("ATOLL_REDIS_URL", "is needed for the redis backend")
        }
        Some(url) if !matches!(url.scheme(), "redis" | "rediss") => {
            reader.refuse("ATOLL_REDIS_URL", "must start with redis:// or rediss://");
        }
        _ => {}
    }
    let namespace = &limits.redis_namespace;
    if namespace.len() > 64 || !namespace.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte)) {
        reader.refuse("ATOLL_REDIS_NAMESPACE", "must be 1 to 64 letters, digits, underscores or hyphens");
    }
}
