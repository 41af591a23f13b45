use std::path::PathBuf;

use protocol::client_address::Networks;

use super::Reader;

settings! {
    /// HTTPS
    pub struct TlsSettings {
        /// The port for HTTPS, with HTTP/2. `PORT` then serves probes and certificate challenges, and redirects the rest.
        port: Option<u16> = "ATOLL_HTTPS_PORT", in 1..=65535;
        /// A PEM file with the certificate, followed by its chain. It is read again when it changes.
        certificate: Option<PathBuf> = "ATOLL_TLS_CERTIFICATE";
        /// A PEM file with that certificate's private key.
        key: Option<PathBuf> = "ATOLL_TLS_KEY";
        /// TCP balancers that start each connection, on either port, with a PROXY protocol header: up to 128 addresses
        /// or CIDR networks. The `X-Forwarded-For` of their clients is ignored.
        balancers: Networks = "ATOLL_PROXY_PROTOCOL_CIDRS";
    }
    check |tls: &TlsSettings, reader: &mut Reader| match (&tls.certificate, &tls.key, tls.port) {
        (Some(_), None, _) => reader.refuse("ATOLL_TLS_KEY", "is needed with ATOLL_TLS_CERTIFICATE"),
        (None, Some(_), _) => reader.refuse("ATOLL_TLS_CERTIFICATE", "is needed with ATOLL_TLS_KEY"),
        (Some(_), Some(_), None) => reader.refuse("ATOLL_HTTPS_PORT", "is needed with ATOLL_TLS_CERTIFICATE"),
        _ => {}
    };
}
