use std::{net::SocketAddr, time::Duration};

use codec::{Did, Handle};
use protocol::crypto::{Curve, PublicKey, SigningKey};
use serde::Serialize;
use url::Url;

use super::{Key, Mode, Reader, Setting, upkeep::Switch};

settings! {
    /// Identity
    pub struct IdentitySettings {
        /// The domains under which accounts get their handles, such as `.example.com,.example.org`.
        user_domains: Vec<UserDomain> = "ATOLL_AVAILABLE_USER_DOMAINS", dev ".test";
        /// Names under those domains that only an operator can give out. Empty, none is reserved.
        reserved_handles: Vec<String> = "ATOLL_RESERVED_HANDLES", default "about,abuse,account,accounts,admin,\
            administrator,admins,announcements,api,app,appeal,appeals,assets,atproto,auth,autoconfig,autodiscover,\
            billing,blog,bluesky,bsky,careers,cdn,console,contact,copyright,dashboard,dmca,dns,docs,email,everyone,\
            faq,feedback,firehose,ftp,help,helpdesk,hostmaster,imap,info,jobs,legal,localhost,login,logout,mail,\
            mailer-daemon,mod,moderation,moderator,moderators,mods,mta-sts,no-reply,noreply,notifications,ns1,ns2,\
            null,oauth,official,operator,owner,password,passwords,payments,pds,plc,policy,pop,postmaster,press,\
            privacy,recovery,register,relay,report,reports,reset,root,safety,security,server,service,settings,\
            sign-in,sign-up,signin,signup,smtp,staff,static,status,support,sysadmin,system,team,terms,tos,trust,\
            undefined,verification,verified,verify,webadmin,webmail,webmaster,wpad,www,xrpc";
        /// The PLC directory, for resolving and publishing alike. Unset, `atoll dev` is its own directory.
        plc_directory: Option<Url> = "ATOLL_PLC_DIRECTORY_URL", default "https://plc.directory", dev "";
        /// The k256 key that signs PLC operations, 32 bytes in base64. Unset, the server makes one and keeps it sealed
        /// in the database; a key made that way still signs for the DIDs that list it.
        rotation_key: Option<SigningKey> = "ATOLL_PLC_ROTATION_KEY";
        /// Earlier values of that key, which sign only for the DIDs that still list them.
        previous_rotation_keys: Vec<SigningKey> = "ATOLL_PREVIOUS_PLC_ROTATION_KEYS";
        /// A `did:key` that new DIDs list above the server's rotation key. Keep its secret offline.
        recovery_key: Option<PublicKey> = "ATOLL_PLC_RECOVERY_KEY";
        /// A k256 key whose public half `/.well-known/did.json` lists, 32 bytes in base64.
        service_key: Option<SigningKey> = "ATOLL_PDS_SIGNING_KEY";
        /// Other DIDs by which service tokens may address this server, such as the `did:web` of a second hostname.
        did_aliases: Vec<Did> = "ATOLL_PDS_DID_ALIASES";
        /// How long a DID document is used before it is fetched again. 0 turns the cache off.
        did_cache_ttl: Duration = "ATOLL_DID_CACHE_TTL_SECONDS", default "60", in 0..=300;
        /// The same for handles that are not hosted here.
        handle_cache_ttl: Duration = "ATOLL_HANDLE_CACHE_TTL_SECONDS", default "60", in 0..=300;
        /// Runs the worker that resolves each account's DID and handle again, and announces changes.
        refresh_enabled: bool = "ATOLL_IDENTITY_REFRESH_ENABLED", default "false";
        /// Runs the worker that sends unconfirmed sign-ups to the directory again at a fixed pace. Without it they are
        /// tried at growing intervals, of an hour at most.
        signup_retry_enabled: bool = "ATOLL_SIGNUP_RETRY_ENABLED", default "false";
        /// The pause between that worker's runs.
        signup_retry_interval: Duration = "ATOLL_SIGNUP_RETRY_INTERVAL_SECONDS", default "30", in 1..=3600;
        /// How long that worker leaves a sign-up alone after an attempt.
        signup_retry_delay: Duration = "ATOLL_SIGNUP_RETRY_DELAY_SECONDS", default "300", in 60..=86_400;
        /// Runs the worker that drops old sign-ups which the directory never took, freeing their handles and addresses.
        /// `auto` is on, after a week's notice on a database from 0.1.0.
        signup_cleanup_enabled: Switch = "ATOLL_SIGNUP_CLEANUP_ENABLED", default "auto";
        /// The age at which that worker drops a sign-up.
        signup_cleanup_age_days: u32 = "ATOLL_SIGNUP_CLEANUP_AGE_DAYS", default "7", in 1..=3650;
        /// Sign-ups in one of its batches.
        signup_cleanup_batch_size: u32 = "ATOLL_SIGNUP_CLEANUP_BATCH_SIZE", default "100", in 1..=100;
        /// The pause between its runs.
        signup_cleanup_interval: Duration = "ATOLL_SIGNUP_CLEANUP_INTERVAL_SECONDS", default "3600", in 60..=86_400;
    }
    check |identity: &IdentitySettings, reader: &mut Reader| {
        let usable = |url: &Url| matches!(url.scheme(), "http" | "https") && url.query().or(url.fragment()).is_none();
        if !identity.plc_directory.as_ref().map_or(reader.mode == Mode::Dev, usable) {
            reader.refuse("ATOLL_PLC_DIRECTORY_URL", "must be an http or https URL without query or fragment");
        }
    };
}

settings! {
    /// Outbound connections
    pub struct OutboundSettings {
        /// Lets addresses that users supply (handles, DID documents, OAuth clients) reach the public network.
        public: bool = "ATOLL_OUTBOUND_PUBLIC", default "true", dev "false";
        /// Lets them reach this machine, over plain HTTP too. For development only.
        loopback: bool = "ATOLL_OUTBOUND_LOOPBACK", default "false", dev "true";
        /// Name servers to ask instead of the system's, each as `address:port`.
        name_servers: Vec<SocketAddr> = "ATOLL_DNS_SERVERS";
    }
}

/// A suffix of hosted handles, in lower case and with its leading dot.
#[derive(Clone, PartialEq, Eq, Serialize)]
pub struct UserDomain(String);

impl UserDomain {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// What is left of `name` without this suffix, in any letter case.
    pub fn strip_from<'a>(&self, name: &'a str) -> Option<&'a str> {
        let (label, suffix) = name.split_at_checked(name.len().checked_sub(self.0.len())?)?;
        suffix.eq_ignore_ascii_case(&self.0).then_some(label)
    }
}

impl Setting for UserDomain {
    fn parse(text: &str) -> Result<Self, String> {
        let domain = format!(".{}", text.strip_prefix('.').unwrap_or(text).to_ascii_lowercase());
        Handle::check(&format!("name{domain}")).map_err(|_| "must be a domain such as .example.com")?;
        Ok(Self(domain))
    }
}

impl Setting for SigningKey {
    fn parse(text: &str) -> Result<Self, String> {
        let key = SigningKey::from_secret(Curve::K256, &Key::parse(text)?.0);
        key.map_err(|_| "is not a valid k256 secret key".to_owned())
    }
}

impl Setting for PublicKey {
    fn parse(text: &str) -> Result<Self, String> {
        text.parse().map_err(|_| "must be the did:key of a k256 or P-256 key".to_owned())
    }
}
