use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    time::Duration,
};

use hickory_resolver::{
    TokioResolver,
    config::{LookupIpStrategy, NameServerConfig, ResolverConfig},
    net::{NetError, runtime::TokioRuntimeProvider},
    proto::rr::{RData, RecordType},
};

use super::{Error, Policy, Trust, guard::is_localhost};

const QUERY_TIMEOUT: Duration = Duration::from_secs(2);
const ANSWER_TTL_MAX: Duration = Duration::from_secs(300);
const ABSENCE_TTL_MAX: Duration = Duration::from_secs(5);

/// Look-ups, with the guard applied to their answers.
pub(super) struct Dns {
    pub policy: Policy,
    /// A machine without name servers can still serve, and reach its neighbours by address.
    resolver: Result<TokioResolver, NetError>,
    /// A query is itself contact with the public network, unless the operator chose where it goes.
    resolves_untrusted_names: bool,
}

impl Dns {
    /// Asks the system's name servers if `servers` is empty.
    pub fn new(policy: Policy, servers: &[SocketAddr]) -> Self {
        Self { policy, resolver: resolver(servers), resolves_untrusted_names: policy.public || !servers.is_empty() }
    }

    /// The addresses of a host name that `trust` may connect to; never none.
    pub async fn addresses(&self, host: &str, trust: Trust) -> Result<Vec<IpAddr>, Error> {
        let mut addresses = if is_localhost(host) {
            vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]
        } else {
            // The machine's search domains are for the operator's names.
            let name = if trust == Trust::Stranger { absolute(host) } else { host.to_owned() };
            self.resolver(trust)?.lookup_ip(name).await.map_err(failure)?.iter().collect()
        };
        addresses.retain(|ip| trust == Trust::Operator || self.policy.allows(*ip));
        if addresses.is_empty() { Err(self.policy.refusal()) } else { Ok(addresses) }
    }

    pub async fn txt(&self, name: &str) -> Result<Vec<String>, Error> {
        let resolver = self.resolver(Trust::Stranger)?;
        let name = absolute(name);
        resolver.clear_lookup_cache(name.as_str(), RecordType::TXT);
        let lookup = match resolver.txt_lookup(name).await.map_err(failure) {
            Err(Error::NoSuchHost) => return Ok(Vec::new()),
            lookup => lookup?,
        };
        let texts = lookup.answers().iter().filter_map(|record| match &record.data {
            RData::TXT(txt) => String::from_utf8(txt.txt_data.concat()).ok(),
            _ => None,
        });
        Ok(texts.collect())
    }

    fn resolver(&self, trust: Trust) -> Result<&TokioResolver, Error> {
        if trust == Trust::Stranger && !self.resolves_untrusted_names {
            return Err(self.policy.refusal());
        }
        self.resolver.as_ref().map_err(|error| Error::Unreachable(format!("no name server is configured: {error}")))
    }
}

fn resolver(servers: &[SocketAddr]) -> Result<TokioResolver, NetError> {
    let server = |address: &SocketAddr| {
        let mut server = NameServerConfig::udp_and_tcp(address.ip());
        server.connections.iter_mut().for_each(|connection| connection.port = address.port());
        server
    };
    let mut builder = if servers.is_empty() {
        TokioResolver::builder_tokio()?
    } else {
        let config = ResolverConfig::from_name_servers(servers.iter().map(server).collect());
        TokioResolver::builder_with_config(config, TokioRuntimeProvider::default())
    };
    let options = builder.options_mut();
    options.ip_strategy = LookupIpStrategy::Ipv4AndIpv6;
    options.timeout = QUERY_TIMEOUT;
    options.attempts = 1;
    options.positive_max_ttl = Some(ANSWER_TTL_MAX);
    options.negative_max_ttl = Some(ABSENCE_TTL_MAX);
    builder.build()
}

fn absolute(name: &str) -> String {
    format!("{}.", name.trim_end_matches('.'))
}

fn failure(error: NetError) -> Error {
    if error.is_no_records_found() { Error::NoSuchHost } else { Error::Unreachable(format!("DNS: {error}")) }
}
