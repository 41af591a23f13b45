-- $1 claimed jobs, $2 a tombstone's life in seconds. A job under a lease is left alone. One whose bytes have an owner
-- is dropped, and so is one with a later job, whose delay is the one that counts. The rest get their tombstones.
WITH judged AS MATERIALIZED (
    SELECT id, cid, backend,
        NOT EXISTS (SELECT FROM blobs b WHERE b.backend = c.backend AND b.cid = c.cid)
        AND NOT EXISTS (SELECT FROM blob_cleanup n WHERE n.cid = c.cid AND n.backend = c.backend AND n.id > c.id) AS doomed
    FROM blob_cleanup c
    WHERE id = ANY($1) AND NOT EXISTS (SELECT FROM blob_leases l WHERE l.cid = c.cid AND l.backend = c.backend)
), dropped AS (
    DELETE FROM blob_cleanup WHERE id IN (SELECT id FROM judged WHERE NOT doomed)
), marked AS (
    UPDATE blob_cleanup SET deleting_until = clock_timestamp() + $2 * interval '1s'
    WHERE id IN (SELECT id FROM judged WHERE doomed)
)
SELECT * FROM judged
