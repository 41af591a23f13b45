-- Ends a lease, and queues its bytes for cleanup unless they have an owner. False if the lease had run out.
CREATE FUNCTION end_blob_lease(blob text, lease uuid) RETURNS bool LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    store text;
BEGIN
    DELETE FROM blob_leases WHERE cid = blob COLLATE "C" AND token = lease RETURNING backend INTO store;
    INSERT INTO blob_cleanup (cid, backend) SELECT blob, store
    WHERE store IS NOT NULL AND NOT EXISTS (SELECT FROM blobs WHERE backend = store COLLATE "C" AND cid = blob COLLATE "C");
    RETURN store IS NOT NULL;
END $$;
