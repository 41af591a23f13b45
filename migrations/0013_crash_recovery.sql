-- PostgreSQL empties an unlogged table when it recovers from a crash, so a missing row tells of one.
CREATE UNLOGGED TABLE crash_marker (
    only_row bool PRIMARY KEY DEFAULT true CHECK (only_row),
    -- Kept up to date only on a server that hides its timeline.
    server_started_at timestamptz NOT NULL DEFAULT pg_postmaster_start_time()
);
INSERT INTO crash_marker DEFAULT VALUES;

-- The numbers that the sequence passed over after a crash recovery. A relay that holds one has seen a lost commit.
CREATE TABLE sequence_gaps (
    numbers int8range NOT NULL,
    relays_asked bool NOT NULL DEFAULT false
);
