-- Deletes a bounded number of closed buckets, and counts what remains, in the room whose digests have this length.
CREATE FUNCTION reclaim_rate_buckets(digest_bytes int) RETURNS bigint LANGUAGE sql AS $$
    DELETE FROM rate_buckets WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM rate_buckets WHERE length(digest) = digest_bytes AND closes_at <= now()
        LIMIT 50000 FOR UPDATE SKIP LOCKED));
    SELECT count(*) FROM rate_buckets WHERE length(digest) = digest_bytes;
$$;
