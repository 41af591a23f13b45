-- The first step of storing: a lease, or NULL while a tombstone stands. It is not flushed, because the steps after it
-- fail if it was lost.
CREATE FUNCTION lease_blob(blob text, store text) RETURNS text LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    lease uuid;
BEGIN
    PERFORM set_config('synchronous_commit', 'off', true), pg_advisory_xact_lock_shared(blob_lock_key(blob));
    INSERT INTO blob_leases (cid, backend) SELECT blob, store WHERE NOT EXISTS (
        SELECT FROM blob_cleanup
        WHERE cid = blob COLLATE "C" AND backend = store COLLATE "C" AND deleting_until > clock_timestamp()
    ) RETURNING token INTO lease;
    RETURN lease;
END $$;
