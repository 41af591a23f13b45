use crate::base::config::limits::LimitSettings;

const FIVE_MINUTES: u32 = 300;
const HOUR: u32 = 3600;
const DAY: u32 = 86_400;

macro_rules! buckets {
    ($($bucket:ident: $setting:ident per $window:ident, $counts:literal;)+) => {
        /// A kind of budget. Its size is the setting of the same name.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Bucket { $($bucket),+ }

        impl Bucket {
            pub const ALL: &[Self] = &[$(Self::$bucket),+];

            pub fn name(self) -> &'static str {
                match self { $(Self::$bucket => stringify!($setting)),+ }
            }

            /// What it counts, in words for a refusal.
            pub(super) fn counts(self) -> &'static str {
                match self { $(Self::$bucket => $counts),+ }
            }

            pub fn limit(self, settings: &LimitSettings) -> u32 {
                match self { $(Self::$bucket => settings.$setting),+ }
            }

            pub fn window_seconds(self) -> u32 {
                match self { $(Self::$bucket => $window),+ }
            }
        }
    };
}

buckets! {
    Xrpc: xrpc per FIVE_MINUTES, "requests from this address";
    RecordWrite: record_write per FIVE_MINUTES, "writes from this address";
    Login: login per FIVE_MINUTES, "failed sign-ins, sign-ups, resets and identity changes from this address";
    SignUp: sign_up per FIVE_MINUTES, "sign-ups from this address";
    ResetRequestHourly: reset_request_hourly per HOUR, "requests for a password reset from this address";
    KeyReservationDaily: key_reservation_daily per DAY, "reserved keys from this address";
    Session: session per FIVE_MINUTES, "account requests from this address";
    IdentityResolution: identity_resolution per FIVE_MINUTES, "identity look-ups from this address";
    BlobUpload: blob_upload per FIVE_MINUTES, "uploads";
    RepoImport: repo_import per FIVE_MINUTES, "imports from this address";
    TreeScan: tree_scan per FIVE_MINUTES, "searches for blocks from this address";
    Admin: admin per FIVE_MINUTES, "failed operator sign-ins from this address";
    Oauth: oauth per FIVE_MINUTES, "OAuth requests from this address";
    AccountLogin: account_login per FIVE_MINUTES, "attempts to sign in, sign up or reset from this address";
    AccountBrowser: account_browser per FIVE_MINUTES, "pages opened from this address";
    WritePointsHourly: write_points_hourly per HOUR, "write points for this account";
    WritePointsDaily: write_points_daily per DAY, "write points for this account";
    SignIn: sign_in per FIVE_MINUTES, "wrong passwords from this address";
    SignInDaily: sign_in_daily per DAY, "wrong passwords from this address";
    HandleChange: handle_change per FIVE_MINUTES, "handle changes for this account";
    HandleChangeDaily: handle_change_daily per DAY, "handle changes for this account";
    UndoHourly: undo_hourly per HOUR, "attempts to undo changes to this account";
    MailHourly: mail_hourly per HOUR, "mailed codes that were not used";
    MailDaily: mail_daily per DAY, "mailed codes that were not used";
}

impl Bucket {
    /// The variable that gives its size.
    pub fn setting(self) -> String {
        let suffix = if self.window_seconds() == FIVE_MINUTES { "RATE_LIMIT" } else { "LIMIT" };
        format!("ATOLL_{}_{suffix}", self.name().to_uppercase())
    }
}

/// Budgets of an account or identifier, which are charged together.
impl Bucket {
    pub const WRITE_POINTS: &[Self] = &[Self::WritePointsHourly, Self::WritePointsDaily];
    pub const SIGN_IN: &[Self] = &[Self::SignIn, Self::SignInDaily];
    pub const HANDLE_CHANGE: &[Self] = &[Self::HandleChange, Self::HandleChangeDaily];
    pub const MAIL: &[Self] = &[Self::MailHourly, Self::MailDaily];
}
