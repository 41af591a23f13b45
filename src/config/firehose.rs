use std::time::Duration;

settings! {
    /// Firehose
    pub struct Firehose {
        /// How far back a cursor can replay. An older one gets `OutdatedCursor`.
        replay: Duration = "ATOLL_FIREHOSE_REPLAY_SECONDS", default "604800", in 1..=31_536_000;
        /// Subscribers per node.
        max_connections: u32 = "ATOLL_FIREHOSE_MAX_CONNECTIONS", default "1024", in 1..=100_000;
        /// Subscribers per client address on a node. Addresses that bypass rate limits are exempt.
        max_connections_per_ip: u32 = "ATOLL_FIREHOSE_MAX_CONNECTIONS_PER_IP", default "16", in 1..=100_000;
        /// Memory for recent frames. Subscribers further behind are served from the database.
        buffer_bytes: usize = "ATOLL_FIREHOSE_BUFFER_BYTES", default "33554432", in 1024..=1 << 40;
        /// Runs the worker that deletes old events.
        retention_enabled: bool = "ATOLL_EVENT_RETENTION_ENABLED", default "false";
        /// The age at which that worker deletes an event.
        retention: Duration = "ATOLL_EVENT_RETENTION_SECONDS", default "604800", in 3600..=31_536_000;
    }
}
