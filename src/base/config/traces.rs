use http::{HeaderName, HeaderValue};
use percent_encoding::percent_decode_str;
use url::Url;

use super::{Reader, Setting};

settings! {
    /// Traces
    pub struct TraceSettings {
        /// An OpenTelemetry collector that takes OTLP over HTTP, such as `http://localhost:4318`. Unset, nothing is traced.
        endpoint: Option<Url> = "OTEL_EXPORTER_OTLP_ENDPOINT";
        /// Headers for the collector, as `name=value` with commas between them. Values may be percent-encoded.
        headers: Vec<Header> = "OTEL_EXPORTER_OTLP_HEADERS";
        /// The `service.name` of the traces.
        service_name: String = "OTEL_SERVICE_NAME", default "atoll";
        /// The share of requests without a `traceparent` that are traced, from 0 to 1.
        share: Ratio = "OTEL_TRACES_SAMPLER_ARG", default "1";
    }
    check |traces: &TraceSettings, reader: &mut Reader| {
        if traces.endpoint.as_ref().is_some_and(|url| !matches!(url.scheme(), "http" | "https")) {
            reader.refuse("OTEL_EXPORTER_OTLP_ENDPOINT", "must start with http:// or https://");
        }
    };
}

pub struct Header(pub HeaderName, pub HeaderValue);

impl Setting for Header {
    fn parse(text: &str) -> Result<Self, String> {
        let header = text.split_once('=').and_then(|(name, value)| {
            let value: Vec<u8> = percent_decode_str(value.trim()).collect();
            Some(Self(name.trim().parse().ok()?, value.try_into().ok()?))
        });
        header.ok_or_else(|| "must be headers written as name=value".to_owned())
    }
}

pub struct Ratio(pub f64);

impl Setting for Ratio {
    fn parse(text: &str) -> Result<Self, String> {
        let ratio = text.parse().ok().filter(|ratio| (0.0..=1.0).contains(ratio));
        ratio.map(Self).ok_or_else(|| "must be a number from 0 to 1".to_owned())
    }
}
