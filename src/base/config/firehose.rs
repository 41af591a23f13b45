use std::time::Duration;

use super::upkeep::Switch;

settings! {
    /// Firehose
    pub struct FirehoseSettings {
        /// How far back a cursor can replay. An older one gets `OutdatedCursor`.
        replay: Duration = "ATOLL_FIREHOSE_REPLAY_SECONDS", default "604800", in 1..=31_536_000;
        /// Subscribers per node.
        max_connections: u32 = "ATOLL_FIREHOSE_MAX_CONNECTIONS", default "1024", in 1..=100_000;
        /// Subscribers per client address on a node. Addresses that bypass rate limits are exempt.
        max_connections_per_ip: u32 = "ATOLL_FIREHOSE_MAX_CONNECTIONS_PER_IP", default "16", in 1..=100_000;
        /// Memory for recent frames. Subscribers further behind are served from the database.
        buffer_bytes: usize = "ATOLL_FIREHOSE_BUFFER_BYTES", default "33554432", in 1024..=1 << 40;
        /// Runs the worker that deletes old events.
        /// `auto` is on, after a week's notice on a database from 0.1.0.
        retention_enabled: Switch = "ATOLL_EVENT_RETENTION_ENABLED", default "auto";
        /// The age at which that worker deletes an event. Unset, it is seven days, or the replay window if that is longer.
        given_retention: Option<Duration> = "ATOLL_EVENT_RETENTION_SECONDS", in 3600..=31_536_000;
    }
}

impl FirehoseSettings {
    /// Keeps a week of events, and all that can be replayed.
    pub fn default_retention(&self) -> Duration {
        self.replay.max(Duration::from_hours(7 * 24))
    }

    pub fn retention(&self) -> Duration {
        self.given_retention.unwrap_or_else(|| self.default_retention())
    }
}
