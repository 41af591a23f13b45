use crate::config::limits::Limits;

const FIVE_MINUTES: u32 = 300;
const HOUR: u32 = 3600;
const DAY: u32 = 86_400;

macro_rules! buckets {
    ($($bucket:ident: $setting:ident per $window:ident,)+) => {
        /// A kind of budget. Its size is the setting of the same name.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Bucket { $($bucket),+ }

        impl Bucket {
            pub const ALL: &[Self] = &[$(Self::$bucket),+];

            pub fn name(self) -> &'static str {
                match self { $(Self::$bucket => stringify!($setting)),+ }
            }

            pub(super) fn limit(self, settings: &Limits) -> u32 {
                match self { $(Self::$bucket => settings.$setting),+ }
            }

            pub(super) fn window_seconds(self) -> u32 {
                match self { $(Self::$bucket => $window),+ }
            }
        }
    };
}

buckets! {
    Xrpc: xrpc per FIVE_MINUTES,
    RecordWrite: record_write per FIVE_MINUTES,
    Login: login per FIVE_MINUTES,
    Session: session per FIVE_MINUTES,
    IdentityResolution: identity_resolution per FIVE_MINUTES,
    BlobUpload: blob_upload per FIVE_MINUTES,
    RepoImport: repo_import per FIVE_MINUTES,
    TreeScan: tree_scan per FIVE_MINUTES,
    Admin: admin per FIVE_MINUTES,
    Oauth: oauth per FIVE_MINUTES,
    AccountLogin: account_login per FIVE_MINUTES,
    AccountBrowser: account_browser per FIVE_MINUTES,
    WritePointsHourly: write_points_hourly per HOUR,
    WritePointsDaily: write_points_daily per DAY,
    SignIn: sign_in per FIVE_MINUTES,
    SignInDaily: sign_in_daily per DAY,
    HandleChange: handle_change per FIVE_MINUTES,
    HandleChangeDaily: handle_change_daily per DAY,
    MailHourly: mail_hourly per HOUR,
    MailDaily: mail_daily per DAY,
}

/// Budgets of an account or identifier, which are charged together.
impl Bucket {
    pub const WRITE_POINTS: &[Self] = &[Self::WritePointsHourly, Self::WritePointsDaily];
    pub const SIGN_IN: &[Self] = &[Self::SignIn, Self::SignInDaily];
    pub const HANDLE_CHANGE: &[Self] = &[Self::HandleChange, Self::HandleChangeDaily];
    pub const MAIL: &[Self] = &[Self::MailHourly, Self::MailDaily];
}
