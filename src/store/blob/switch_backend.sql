-- $1 CIDs, $2 their leases in the new backend, $3 the old backend, $4 the new one. Rows that a writer holds are
-- skipped instead of waited for, which could deadlock. The old bytes are queued, and stay while they have an owner.
WITH leased AS MATERIALIZED (
    SELECT l.cid FROM unnest($1::text[], $2::text[]) k(cid, token)
    JOIN blob_leases l ON l.cid = k.cid AND l.token = k.token::uuid FOR KEY SHARE OF l
), free AS MATERIALIZED (
    SELECT account_id, cid FROM blobs WHERE backend = $3 AND cid IN (SELECT cid FROM leased) FOR NO KEY UPDATE SKIP LOCKED
), switched AS (
    UPDATE blobs b SET backend = $4 FROM free f WHERE b.account_id = f.account_id AND b.cid = f.cid RETURNING b.cid, b.size
), queued AS (
    INSERT INTO blob_cleanup (cid, backend) SELECT DISTINCT cid, $3 FROM switched
)
SELECT count(*) AS moved, coalesce(sum(size), 0)::int8 AS bytes FROM (SELECT DISTINCT * FROM switched) s
