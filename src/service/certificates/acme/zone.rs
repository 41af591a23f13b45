//! The zones `_acme-challenge.DOMAIN`, and the answer to each query. Nothing else is known here, or looked up.

use std::time::{Duration, Instant};

use hickory_resolver::proto::{
    op::{Edns, Message, MessageType, Metadata, OpCode, Query, ResponseCode},
    rr::{
        DNSClass, Name, RData, Record, RecordType,
        rdata::{NS, SOA, TXT},
    },
};
use tokio::sync::Mutex;

use super::{Acme, plan};
use crate::{
    base::{
        db::Db,
        error::{Error, Result},
        log,
    },
    store::certificate,
};

/// A flood of queries costs the database one statement in this time.
const CACHED_FOR: Duration = Duration::from_millis(500);
const TTL: u32 = 1;
/// After this long, neither a node nor a resolver holds an earlier answer.
pub const STALE_MAX: Duration = CACHED_FOR.saturating_add(Duration::from_secs(TTL as u64));
/// The name in each zone whose TXT record is the server's DID. It shows whether the delegation works.
pub const PROBE: &str = "atoll";
const PAYLOAD_MAX: u16 = 1232;

pub struct Zones {
    db: &'static Db,
    did: String,
    server: Name,
    zones: Vec<Zone>,
}

struct Zone {
    wildcard: String,
    apex: Name,
    probe: Name,
    challenge: Mutex<Option<(Instant, Result<Option<String>>)>>,
}

impl Zones {
    pub fn new(acme: &Acme) -> Result<Self> {
        let name = |text: &str| {
            let refused = |error| Error::invalid(format!("cannot answer DNS queries with the name {text}: {error}"));
            Name::from_ascii(format!("{text}.")).map_err(refused)
        };
        let zone = |wildcard: &String| {
            let apex = plan::challenge_name(wildcard);
            let probe = name(&format!("{PROBE}.{apex}"))?;
            Ok(Zone { wildcard: wildcard.clone(), apex: name(&apex)?, probe, challenge: Mutex::default() })
        };
        Ok(Self {
            db: acme.stores.db,
            did: acme.stores.config.server.did.to_string(),
            server: name(acme.plan.name_server())?,
            zones: acme.plan.wildcards.iter().map(zone).collect::<Result<_>>()?,
        })
    }

    /// What is not a query gets no reply, so that two servers cannot be set answering each other.
    pub async fn reply(&self, packet: &[u8], over_udp: bool) -> Option<Vec<u8>> {
        let request = Message::from_vec(packet).ok().filter(|it| it.metadata.message_type == MessageType::Query)?;
        let mut reply = Message::response(request.metadata.id, request.metadata.op_code);
        reply.metadata = Metadata::response_from_request(&request.metadata);
        if request.edns.is_some() {
            reply.edns.insert(Edns::new()).set_max_payload(PAYLOAD_MAX);
        }
        reply.metadata.response_code = match &request.queries[..] {
            _ if request.metadata.op_code != OpCode::Query => ResponseCode::NotImp,
            [query] => {
                reply.add_query(query.clone());
                if request.version() > 0 { ResponseCode::BADVERS } else { self.fill(query, &mut reply).await }
            }
            _ => ResponseCode::FormErr,
        };
        let bytes = reply.to_vec().ok()?;
        let fits = !over_udp || bytes.len() <= request.max_payload().min(PAYLOAD_MAX).into();
        if fits { Some(bytes) } else { reply.truncate().to_vec().ok() }
    }

    async fn fill(&self, query: &Query, reply: &mut Message) -> ResponseCode {
        let name = query.name();
        let kind = query.query_type();
        let is_plain = query.query_class() == DNSClass::IN && !matches!(kind, RecordType::AXFR | RecordType::IXFR);
        let Some(zone) = self.zones.iter().find(|zone| is_plain && zone.apex.zone_of(name)) else {
            return ResponseCode::Refused;
        };
        let text = |value: String| TXT::try_from(value).ok().map(RData::TXT);
        let soa = || RData::SOA(SOA::new(self.server.clone(), self.server.clone(), 1, 3600, 600, 86_400, TTL));
        // Names compare in any letter case.
        let data = match kind {
            RecordType::TXT if *name == zone.apex => match self.challenge(zone).await {
                Ok(value) => value.and_then(text),
                Err(_) => return ResponseCode::ServFail,
            },
            RecordType::SOA | RecordType::ANY if *name == zone.apex => Some(soa()),
            RecordType::NS if *name == zone.apex => Some(RData::NS(NS(self.server.clone()))),
            RecordType::TXT if *name == zone.probe => text(self.did.clone()),
            _ => None,
        };
        reply.metadata.authoritative = true;
        match data {
            // Resolvers mix the case of a name, and expect it back as they sent it.
            Some(data) => reply.add_answer(Record::from_rdata(name.clone(), TTL, data)),
            None => reply.add_authority(Record::from_rdata(zone.apex.clone(), TTL, soa())),
        };
        if [&zone.apex, &zone.probe].contains(&name) { ResponseCode::NoError } else { ResponseCode::NXDomain }
    }

    async fn challenge(&self, zone: &Zone) -> Result<Option<String>> {
        let mut cached = zone.challenge.lock().await;
        if let Some((_, value)) = cached.as_ref().filter(|(read_at, _)| read_at.elapsed() < CACHED_FOR) {
            return value.clone();
        }
        let value = certificate::dns_answer(self.db, &zone.wildcard).await;
        let value = value.inspect_err(|error| log::sparingly("answering a DNS challenge", error));
        cached.insert((Instant::now(), value)).1.clone()
    }
}
