//! Makes the client of a bucket from its settings.

use std::time::Duration;

use aws_config::{default_provider::credentials::DefaultCredentialsChain, provider_config::ProviderConfig};
use aws_credential_types::provider::future;
use aws_sdk_s3::{
    Client,
    config::{
        self, BehaviorVersion, Credentials, ProvideCredentials, Region, RequestChecksumCalculation,
        ResponseChecksumValidation, retry::RetryConfig, timeout::TimeoutConfig,
    },
};
use aws_smithy_http_client::tls::{Provider, rustls_provider::CryptoMode};
use tokio::sync::OnceCell;

use super::s3_idle::{self, STALL_MAX};

/// Where a bucket is, and the keys to it.
pub struct Bucket<'a> {
    pub name: &'a str,
    pub endpoint: &'a str,
    pub region: &'a str,
    pub path_style: bool,
    /// The access key's name and secret. Without them, the SDK's credential chain supplies keys.
    pub keys: Option<(&'a str, &'a str)>,
    pub session_token: Option<&'a str>,
}

/// The work is put off, since it reads the system's certificates.
pub(super) fn maker(bucket: &Bucket) -> impl FnOnce() -> Client + Send + use<> {
    let region = Region::new(bucket.region.to_owned());
    let token = bucket.session_token.map(str::to_owned);
    let keys = bucket.keys.map(|(id, secret)| Credentials::new(id, secret, token, None, "settings"));
    let config = config::Builder::new()
        .endpoint_url(bucket.endpoint.trim_end_matches('/'))
        .region(region.clone())
        .force_path_style(bucket.path_style)
        .timeout_config(attempts_within(STALL_MAX))
        .retry_config(RetryConfig::standard().with_initial_backoff(Duration::from_millis(100)))
        // Trailing checksums are an extension that many other providers refuse.
        .request_checksum_calculation(RequestChecksumCalculation::WhenRequired)
        .response_checksum_validation(ResponseChecksumValidation::WhenRequired)
        // It would blame the store for a client that reads slowly.
        .stalled_stream_protection(config::StalledStreamProtectionConfig::disabled());
    move || {
        let http = aws_smithy_http_client::Builder::new().tls_provider(Provider::Rustls(CryptoMode::AwsLc));
        let http = http.build_https();
        let config = match keys {
            Some(keys) => config.credentials_provider(keys),
            None => {
                let settings = ProviderConfig::without_region().with_http_client(http.clone());
                let settings = settings.with_behavior_version(Some(BehaviorVersion::latest()));
                config.credentials_provider(Chain { settings, region, chain: OnceCell::new() })
            }
        };
        Client::from_conf(config.http_client(s3_idle::watched(http)).build())
    }
}

pub(super) fn attempts_within(limit: Duration) -> TimeoutConfig {
    TimeoutConfig::builder().connect_timeout(Duration::from_secs(5)).operation_attempt_timeout(limit).build()
}

/// The SDK's chain, which can only be built asynchronously. The client keeps its keys, and asks again as they expire.
#[derive(Debug)]
struct Chain {
    settings: ProviderConfig,
    region: Region,
    chain: OnceCell<DefaultCredentialsChain>,
}

impl ProvideCredentials for Chain {
    fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
    where
        Self: 'a,
    {
        let build = || DefaultCredentialsChain::builder().configure(self.settings.clone()).region(self.region.clone());
        future::ProvideCredentials::new(async move {
            self.chain.get_or_init(|| build().build()).await.provide_credentials().await
        })
    }
}
