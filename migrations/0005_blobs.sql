-- Blobs are named by the text of their CID, which is the order that listBlobs pages in and the name in every store.

-- Who owns what. A row promises that its backend holds the bytes; accounts with the same blob share them.
CREATE TABLE blobs (
    account_id bigint NOT NULL REFERENCES accounts ON DELETE CASCADE,
    cid text COLLATE "C" NOT NULL,
    backend text COLLATE "C" NOT NULL CHECK (backend IN ('postgres', 's3', 'disk')),
    mime_type text NOT NULL,
    size bigint NOT NULL,
    -- A record cites it, so it is public.
    cited bool NOT NULL,
    -- When it was uploaded, unless a record has cited it since.
    staged_at timestamptz,
    takedown_ref text,
    PRIMARY KEY (account_id, cid)
);
-- The conditions on this index and on `blob_refs_cid` always hold. They keep a plan that was made on an empty table
-- from using the index without that column.
CREATE INDEX blobs_object ON blobs (backend, cid) WHERE backend IS NOT NULL;
CREATE INDEX blobs_expiring ON blobs (staged_at) WHERE NOT cited AND takedown_ref IS NULL;

-- After an import, a reference may name a blob that has not arrived yet.
CREATE TABLE blob_refs (
    account_id bigint NOT NULL REFERENCES accounts ON DELETE CASCADE,
    path text COLLATE "C" NOT NULL,
    cid text COLLATE "C" NOT NULL,
    rev bigint NOT NULL,
    PRIMARY KEY (account_id, path, cid)
);
CREATE INDEX blob_refs_cid ON blob_refs (account_id, cid) INCLUDE (rev) WHERE cid IS NOT NULL;

CREATE TABLE blob_usage (
    account_id bigint PRIMARY KEY REFERENCES accounts ON DELETE CASCADE,
    count bigint NOT NULL,
    bytes bigint NOT NULL
) WITH (fillfactor = 70);

-- The `postgres` backend.
CREATE TABLE blob_chunks (
    cid text COLLATE "C" NOT NULL,
    position int NOT NULL,
    bytes bytea NOT NULL,
    PRIMARY KEY (cid, position)
);
ALTER TABLE blob_chunks ALTER bytes SET STORAGE EXTERNAL;

-- Bytes on their way into a store. Nothing is deleted under a lease, and one that is never ended becomes a cleanup job.
CREATE TABLE blob_leases (
    cid text COLLATE "C" NOT NULL,
    token uuid NOT NULL DEFAULT gen_random_uuid(),
    backend text COLLATE "C" NOT NULL,
    expires_at timestamptz NOT NULL DEFAULT now() + interval '1 hour',
    PRIMARY KEY (cid, token)
);

-- Bytes that may have lost their last owner. Writers only append, so they never wait for the collector or each other.
CREATE TABLE blob_cleanup (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    cid text COLLATE "C" NOT NULL,
    backend text COLLATE "C" NOT NULL,
    queued_at timestamptz NOT NULL DEFAULT now(),
    -- The tombstone: until then a delete may be on its way to the store.
    deleting_until timestamptz
);
CREATE INDEX blob_cleanup_object ON blob_cleanup (cid, backend);
CREATE INDEX blob_cleanup_fresh ON blob_cleanup (queued_at) WHERE deleting_until IS NULL;
CREATE INDEX blob_cleanup_tried ON blob_cleanup (deleting_until) WHERE deleting_until IS NOT NULL;

-- However ownership ends, an account's deletion included, the quota is given back and the bytes are queued.
CREATE FUNCTION release_blobs() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    r record;
BEGIN
    INSERT INTO blob_cleanup (cid, backend) SELECT cid, backend FROM released;
    FOR r IN SELECT account_id, count(*), sum(size) AS bytes FROM released GROUP BY 1 LOOP
        UPDATE blob_usage SET count = count - r.count, bytes = bytes - r.bytes WHERE account_id = r.account_id;
    END LOOP;
    RETURN NULL;
END $$;
CREATE TRIGGER release_blobs AFTER DELETE ON blobs REFERENCING OLD TABLE AS released
    FOR EACH STATEMENT EXECUTE FUNCTION release_blobs();

-- Why a record may not cite a blob, or NULL if it may. Type and size are checked on first use only, as records
-- from other hosts may disagree with what was sniffed here.
CREATE FUNCTION blob_fault(account bigint, blob text, stated_type text, stated_size bigint) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    b blobs;
BEGIN
    SELECT * INTO b FROM blobs WHERE account_id = account AND cid = blob COLLATE "C";
    RETURN CASE
        WHEN NOT FOUND OR b.takedown_ref IS NOT NULL THEN 'BlobNotFound'
        WHEN b.cited THEN NULL
        WHEN b.mime_type <> stated_type THEN 'InvalidMimeType'
        WHEN b.size <> stated_size THEN 'InvalidSize'
    END;
END $$;

-- One probe for each pair.
CREATE FUNCTION owned_blobs(accounts bigint[], cids text[]) RETURNS SETOF blobs LANGUAGE sql STABLE AS $$
    SELECT b.* FROM unnest(accounts, cids) k(account_id, cid),
    LATERAL (SELECT * FROM blobs WHERE account_id = k.account_id AND cid = k.cid COLLATE "C" OFFSET 0) b
$$;

-- Drops every reference of the dropped records, adds the new ones, and releases the blobs that are left with none.
-- The caller holds the accounts' `repos` rows.
CREATE FUNCTION replace_blob_refs(
    dropped_account bigint[], dropped_path text[],
    added_account bigint[], added_path text[], added_cid text[], added_rev bigint[]
) RETURNS void LANGUAGE plpgsql
-- The plans are kept, and may be made while the tables are empty. So there is no join that could be turned round.
SET enable_seqscan = off AS $$
DECLARE
    loose_account bigint[];
    loose_cid text[];
    b record;
    loose blobs;
BEGIN
    WITH gone AS (
        DELETE FROM blob_refs WHERE ctid = ANY (ARRAY(
            SELECT r.ctid FROM unnest(dropped_account, dropped_path) d(account_id, path),
            LATERAL (SELECT ctid FROM blob_refs WHERE account_id = d.account_id AND path = d.path COLLATE "C" OFFSET 0) r
        )) RETURNING account_id, cid
    )
    SELECT array_agg(account_id), array_agg(cid) INTO loose_account, loose_cid FROM (SELECT DISTINCT * FROM gone) g;

    IF cardinality(added_cid) > 0 THEN
        INSERT INTO blob_refs (account_id, path, cid, rev)
        SELECT * FROM unnest(added_account, added_path, added_cid, added_rev) ON CONFLICT DO NOTHING;
        FOR b IN SELECT DISTINCT account_id, cid FROM owned_blobs(added_account, added_cid) WHERE staged_at IS NOT NULL LOOP
            UPDATE blobs SET cited = true, staged_at = NULL WHERE account_id = b.account_id AND cid = b.cid;
        END LOOP;
    END IF;

    IF loose_cid IS NOT NULL THEN
        FOR loose IN SELECT * FROM owned_blobs(loose_account, loose_cid) LOOP
            CONTINUE WHEN EXISTS (SELECT FROM blob_refs WHERE account_id = loose.account_id AND cid = loose.cid);
            IF loose.staged_at IS NULL AND loose.takedown_ref IS NULL THEN
                DELETE FROM blobs WHERE account_id = loose.account_id AND cid = loose.cid;
            ELSE
                -- A blob uploaded anew goes back to waiting for a record, and a takedown must outlive the record.
                UPDATE blobs SET cited = false, staged_at = coalesce(staged_at, now())
                WHERE account_id = loose.account_id AND cid = loose.cid;
            END IF;
        END LOOP;
    END IF;
END $$;

-- Why an account may not upload a blob, or NULL if it may. What it already owns is free.
CREATE FUNCTION blob_refusal(account bigint, blob text, new_size bigint, max_count bigint, max_bytes bigint) RETURNS text
LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
BEGIN
    RETURN (
        SELECT CASE
            WHEN a.id IS NULL THEN 'no account'
            WHEN a.status = 'takendown' THEN 'account taken down'
            WHEN b.takedown_ref IS NOT NULL THEN 'blob taken down'
            WHEN b.cid IS NOT NULL THEN NULL
            WHEN coalesce(u.count, 0) >= max_count OR coalesce(u.bytes, 0) + new_size > max_bytes THEN 'quota'
        END
        FROM (SELECT) one
        LEFT JOIN accounts a ON a.id = account
        LEFT JOIN blob_usage u ON u.account_id = account
        LEFT JOIN blobs b ON b.account_id = account AND b.cid = blob COLLATE "C"
    );
END $$;

-- The lock that orders leases and tombstones for one CID.
CREATE FUNCTION blob_lock_key(blob text) RETURNS bigint LANGUAGE sql IMMUTABLE RETURN hashtextextended(blob COLLATE "C", 0);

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

-- The second step of an upload: the stored bytes become the account's, or are queued for cleanup, and the lease ends.
CREATE FUNCTION own_blob(
    account bigint, blob text, lease uuid, new_type text, new_size bigint, max_count bigint, max_bytes bigint,
    OUT refusal text, OUT stored_type text, OUT awaited bool
) LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    store text;
    old blobs;
BEGIN
    PERFORM FROM repos WHERE id = account FOR NO KEY UPDATE;
    DELETE FROM blob_leases WHERE cid = blob COLLATE "C" AND token = lease RETURNING backend INTO store;
    refusal := CASE WHEN FOUND THEN blob_refusal(account, blob, new_size, max_count, max_bytes) ELSE 'no lease' END;
    IF refusal IS NOT NULL THEN
        INSERT INTO blob_cleanup (cid, backend) SELECT blob, store WHERE store IS NOT NULL;
        RETURN;
    END IF;

    SELECT * INTO old FROM blobs WHERE account_id = account AND cid = blob COLLATE "C" FOR NO KEY UPDATE;
    IF FOUND THEN
        awaited := false;
        stored_type := CASE WHEN old.cited THEN old.mime_type ELSE new_type END;
        UPDATE blobs SET backend = store, mime_type = stored_type, staged_at = now()
        WHERE account_id = account AND cid = blob COLLATE "C";
        INSERT INTO blob_cleanup (cid, backend) SELECT blob, old.backend WHERE old.backend <> store COLLATE "C";
    ELSE
        awaited := EXISTS (SELECT FROM blob_refs WHERE account_id = account AND cid = blob COLLATE "C");
        stored_type := new_type;
        INSERT INTO blobs (account_id, cid, backend, mime_type, size, cited, staged_at)
        VALUES (account, blob, store, new_type, new_size, awaited, CASE WHEN NOT awaited THEN now() END);
        INSERT INTO blob_usage AS u VALUES (account, 1, new_size)
        ON CONFLICT (account_id) DO UPDATE SET count = u.count + 1, bytes = u.bytes + new_size;
    END IF;
END $$;

-- Ends a lease in every other case: bytes that found no owner are queued. False if the lease had run out.
CREATE FUNCTION end_blob_lease(blob text, lease uuid) RETURNS bool LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    store text;
BEGIN
    DELETE FROM blob_leases WHERE cid = blob COLLATE "C" AND token = lease RETURNING backend INTO store;
    INSERT INTO blob_cleanup (cid, backend) SELECT blob, store
    WHERE store IS NOT NULL AND NOT EXISTS (SELECT FROM blobs WHERE backend = store COLLATE "C" AND cid = blob COLLATE "C");
    RETURN store IS NOT NULL;
END $$;
