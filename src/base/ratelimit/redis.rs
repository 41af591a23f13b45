use redis::{Client, RedisResult, Script, aio::MultiplexedConnection};

use super::{Allowance, Charge, Room, shared::SharedCounters};
use crate::base::{
    config::limits::LimitSettings,
    error::{Error, Result},
};

pub(super) struct Redis {
    client: Client,
    /// Taken for each call and put back only after a good reply, so that any failure leads to a fresh connection.
    connection: Option<MultiplexedConnection>,
    script: Script,
    keys: [String; 2],
    max_buckets: usize,
}

impl Redis {
    pub fn new(settings: &LimitSettings, room: Room) -> Result<Self> {
        let url = settings.redis_url.as_ref().map_or("", url::Url::as_str);
        let client = Client::open(url).map_err(|_| Error::invalid("ATOLL_REDIS_URL is not a valid Redis URL"))?;
        let names = match room {
            Room::Clients => ["used", "closings"],
            Room::Chosen => ["chosen:used", "chosen:closings"],
            Room::Node => unreachable!("this room is always in memory"),
        };
        // The braces are a hash tag, which keeps both keys on one shard of a cluster.
        let keys = names.map(|name| format!("{0}:{{{0}:limits}}:{name}", settings.redis_namespace));
        let script = Script::new(include_str!("charge.lua"));
        Ok(Self { client, connection: None, script, keys, max_buckets: settings.max_buckets })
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
}

impl SharedCounters for Redis {
    async fn charge(&mut self, charges: &[Charge]) -> Result<Vec<Allowance>> {
        if let Some(kept) = self.connection.take() {
            match self.charge_over(kept, charges).await {
                // Redis closes connections that are idle, and only the next call finds out.
                Err(error) if error.is_connection_dropped() => {}
                outcome => return outcome.map_err(Error::internal),
            }
        }
        let fresh = self.client.get_multiplexed_async_connection().await.map_err(Error::internal)?;
        self.charge_over(fresh, charges).await.map_err(Error::internal)
    }
}
