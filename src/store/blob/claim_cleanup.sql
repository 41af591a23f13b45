-- $1 limit, $2 delete delay in seconds, $3 backends to leave alone. Locks due jobs and their CIDs. Retries come last,
-- so that a failing store does not starve the others.
WITH fresh AS (
    SELECT id, cid FROM blob_cleanup c
    WHERE deleting_until IS NULL AND queued_at <= now() - $2 * interval '1s' AND backend <> ALL ($3)
        AND NOT EXISTS (SELECT FROM blob_leases l WHERE l.cid = c.cid AND l.backend = c.backend)
    ORDER BY queued_at LIMIT $1 FOR UPDATE SKIP LOCKED
), retries AS (
    SELECT id, cid FROM blob_cleanup WHERE deleting_until < now() AND backend <> ALL ($3)
    ORDER BY deleting_until LIMIT $1 FOR UPDATE SKIP LOCKED
), due AS MATERIALIZED (
    SELECT * FROM fresh UNION ALL SELECT * FROM retries LIMIT $1
)
SELECT id FROM due WHERE pg_try_advisory_xact_lock(blob_lock_key(cid))
