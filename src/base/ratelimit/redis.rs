use redis::{Client, ErrorKind, RedisError, RedisResult, Script, ServerErrorKind, aio::MultiplexedConnection};
use url::Url;

use super::{Allowance, Charge, Room, shared::SharedCounters};
use crate::base::{
    config::limits::LimitSettings,
    error::{Error, Result},
};

const NODES_TRIED_MAX: usize = 3;

pub(super) struct Redis {
    url: &'static Url,
    client: Client,
    /// Taken for each call and put back only after a good reply, so that any failure leads to a fresh connection.
    connection: Option<MultiplexedConnection>,
    script: Script,
    keys: [String; 2],
    max_buckets: usize,
}

impl Redis {
    pub fn new(settings: &'static LimitSettings, room: Room) -> Result<Self> {
        let invalid = || Error::invalid("ATOLL_REDIS_URL is not a valid Redis URL");
        let url = settings.redis_url.as_ref().ok_or_else(invalid)?;
        let client = Client::open(url.as_str()).map_err(|_| invalid())?;
        let names = match room {
            Room::Clients => ["used", "closings"],
            Room::Chosen => ["chosen:used", "chosen:closings"],
            Room::Node => unreachable!("this room is always in memory"),
        };
        // The braces are a hash tag, which keeps both keys on one shard of a cluster.
        let keys = names.map(|name| format!("{0}:{{{0}:limits}}:{name}", settings.redis_namespace));
        let script = Script::new(include_str!("charge.lua"));
        Ok(Self { url, client, connection: None, script, keys, max_buckets: settings.max_buckets })
    }

    async fn charge_over(
        &mut self,
        mut connection: MultiplexedConnection,
        charges: &[Charge],
    ) -> RedisResult<Vec<Allowance>> {
        let mut call = self.script.key(&self.keys[..]);
        call.arg(self.max_buckets);
        for Charge { key, cost, limit } in charges {
            call.arg(&key.digest()[..]).arg(cost).arg(limit).arg(key.bucket.window_seconds());
        }
        let allowances: Vec<(bool, i64, i64)> = call.invoke_async(&mut connection).await?;
        self.connection = Some(connection);
        Ok(allowances
            .into_iter()
            .map(|(allowed, used, resets_in)| Allowance::stored(allowed, used, resets_in))
            .collect())
    }

    /// The node of a cluster that has our keys, if `error` names one.
    fn new_home(&self, error: &RedisError) -> Option<Client> {
        if error.kind() != ErrorKind::Server(ServerErrorKind::Moved) {
            return None;
        }
        let ((host, port), mut url) = (error.redirect_node()?.0.rsplit_once(':')?, self.url.clone());
        match host.parse() {
            Ok(address) => url.set_ip_host(address).ok()?,
            // Without a host, only the port differs.
            Err(_) if host.is_empty() => {}
            Err(_) => url.set_host(Some(host)).ok()?,
        }
        url.set_port(Some(port.parse().ok()?)).ok()?;
        Client::open(url.as_str()).ok()
    }
}

impl SharedCounters for Redis {
    async fn charge(&mut self, charges: &[Charge]) -> Result<Vec<Allowance>> {
        if let Some(kept) = self.connection.take() {
            match self.charge_over(kept, charges).await {
                // Redis closes connections that are idle, and only the next call finds out.
                Err(error) if error.is_connection_dropped() || self.new_home(&error).is_some() => {}
                outcome => return outcome.map_err(Error::internal),
            }
        }
        // Each search starts at the configured node, as the one that had the keys may be gone.
        let mut client = self.client.clone();
        for _ in 0..NODES_TRIED_MAX {
            let fresh = client.get_multiplexed_async_connection().await.map_err(Error::internal)?;
            match self.charge_over(fresh, charges).await {
                Ok(allowances) => return Ok(allowances),
                Err(error) => client = self.new_home(&error).ok_or_else(|| Error::internal(error))?,
            }
        }
        Err(Error::internal("the nodes of the Redis cluster do not agree on which has the keys"))
    }
}
