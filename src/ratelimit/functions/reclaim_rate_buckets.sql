-- Deletes a bounded number of closed buckets, and counts what remains.
CREATE FUNCTION reclaim_rate_buckets() RETURNS bigint LANGUAGE sql AS $$
    DELETE FROM rate_buckets
    WHERE ctid = ANY (ARRAY(SELECT ctid FROM rate_buckets WHERE closes_at <= now() LIMIT 50000 FOR UPDATE SKIP LOCKED));
    SELECT count(*) FROM rate_buckets;
$$;
