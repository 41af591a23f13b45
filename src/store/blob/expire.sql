-- $1 limit, $2 grace in seconds. An account that is being written to waits for a later batch.
WITH stale AS MATERIALIZED (
    SELECT account_id, cid FROM blobs
    WHERE NOT cited AND takedown_ref IS NULL AND staged_at < now() - $2 * interval '1s'
    ORDER BY staged_at LIMIT $1
), locked AS MATERIALIZED (
    SELECT id FROM repos, limit_silence() WHERE id IN (SELECT account_id FROM stale)
    FOR NO KEY UPDATE OF repos SKIP LOCKED
)
DELETE FROM blobs b USING stale s JOIN locked l ON l.id = s.account_id
WHERE b.account_id = s.account_id AND b.cid = s.cid
    -- Checked again on the newest version of a row that changed before its repository was locked.
    AND NOT b.cited AND b.takedown_ref IS NULL AND b.staged_at < now() - $2 * interval '1s'
