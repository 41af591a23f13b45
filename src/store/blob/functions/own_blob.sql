-- The second step of an upload: the stored bytes become the account's, or are queued for cleanup, and the lease ends.
CREATE FUNCTION own_blob(
    account bigint, blob text, lease uuid, new_type text, new_size bigint, max_count bigint, max_bytes bigint,
    OUT refusal upload_refusal, OUT stored_type text, OUT awaited bool
) LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    store text;
    old record;
BEGIN
    PERFORM lock_repo(account);
    -- The lock keeps the collector from ending the lease meanwhile.
    SELECT backend INTO store FROM blob_leases WHERE cid = blob COLLATE "C" AND token = lease FOR UPDATE;
    refusal := CASE WHEN FOUND THEN blob_refusal(account, blob, new_size, max_count, max_bytes) ELSE 'no_lease' END;
    IF refusal IS NOT NULL THEN
        PERFORM end_blob_lease(blob, lease);
        RETURN;
    END IF;

    SELECT cited, mime_type, backend INTO old FROM blobs
    WHERE account_id = account AND cid = blob COLLATE "C" FOR NO KEY UPDATE;
    IF FOUND THEN
        awaited := old.cited;
        stored_type := CASE WHEN old.cited THEN old.mime_type ELSE new_type END;
        UPDATE blobs SET backend = store, mime_type = stored_type, staged_at = now()
        WHERE account_id = account AND cid = blob COLLATE "C";
        INSERT INTO blob_cleanup (cid, backend) SELECT blob, old.backend WHERE old.backend <> store COLLATE "C";
    ELSE
        awaited := is_cited(account, blob);
        stored_type := new_type;
        INSERT INTO blobs (account_id, cid, backend, mime_type, size, cited, staged_at)
        VALUES (account, blob, store, new_type, new_size, awaited, CASE WHEN NOT awaited THEN now() END);
        PERFORM count_blob(account, new_size);
    END IF;
    PERFORM end_blob_lease(blob, lease);
END $$;
