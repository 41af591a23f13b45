-- Whether the usage of account $1 equals a recount, whether exactly its cited blobs are public, and how many it lacks.
SELECT (count(*), coalesce(sum(size), 0)) = (
           SELECT coalesce(max(u.count), 0), coalesce(max(u.bytes), 0)::numeric FROM blob_usage u WHERE account_id = $1
       ) AS usage_is_right,
       coalesce(bool_and(cited = EXISTS (SELECT FROM blob_refs r WHERE r.account_id = $1 AND r.cid = b.cid)), true)
           AS visibility_is_right,
       (
           SELECT count(DISTINCT cid) FROM blob_refs r
           WHERE account_id = $1 AND NOT EXISTS (SELECT FROM blobs o WHERE o.account_id = $1 AND o.cid = r.cid)
       ) AS missing
FROM blobs b WHERE account_id = $1
