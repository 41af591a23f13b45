-- Drops every reference of the dropped records, adds the new ones, and releases the blobs that are left with none.
-- The caller holds the accounts' `repos` rows. An import, which has held off record writes, names its account as
-- `importer` instead. That row is locked only once the references are in place, as they may be a million.
CREATE FUNCTION replace_blob_refs(
    dropped_account bigint[], dropped_path text[],
    added_account bigint[], added_path text[], added_cid text[], added_rev bigint[], importer bigint DEFAULT NULL
) RETURNS void LANGUAGE plpgsql
-- The plans are kept, and may be made while the tables are empty. So there is no join that could be turned round.
SET enable_seqscan = off AS $$
DECLARE
    loose_account bigint[];
    loose_cid text[];
    b record;
    loose record;
    released tid[];
BEGIN
    WITH gone AS (
        DELETE FROM blob_refs WHERE ctid = ANY (ARRAY(
            SELECT r.ctid FROM unnest(dropped_account, dropped_path) d(account_id, path),
            LATERAL (
                SELECT rev FROM blob_refs WHERE account_id = d.account_id AND path = d.path COLLATE "C"
                ORDER BY rev DESC LIMIT 1
            ) newest, LATERAL (
                SELECT ctid FROM blob_refs
                WHERE account_id = d.account_id AND path = d.path COLLATE "C" AND rev = newest.rev OFFSET 0
            ) r
        )) RETURNING account_id, cid
    )
    SELECT array_agg(account_id), array_agg(cid) INTO loose_account, loose_cid FROM (SELECT DISTINCT * FROM gone) g;

    IF cardinality(added_cid) > 0 THEN
        INSERT INTO blob_refs (account_id, path, cid, rev)
        SELECT * FROM unnest(added_account, added_path, added_cid, added_rev) ON CONFLICT DO NOTHING;
    END IF;

    IF importer IS NOT NULL THEN
        SELECT array_agg(importer), array_agg(cid) INTO added_account, added_cid
        FROM (SELECT DISTINCT unnest(added_cid) AS cid) a;
        PERFORM lock_repo(importer);
    END IF;

    IF cardinality(added_cid) > 0 THEN
        FOR b IN SELECT DISTINCT account_id, cid FROM owned_blobs(added_account, added_cid) WHERE staged_at IS NOT NULL LOOP
            UPDATE blobs SET cited = true, staged_at = NULL WHERE account_id = b.account_id AND cid = b.cid;
        END LOOP;
    END IF;

    IF loose_cid IS NOT NULL THEN
        FOR loose IN SELECT * FROM owned_blobs(loose_account, loose_cid) LOOP
            CONTINUE WHEN is_cited(loose.account_id, loose.cid);
            IF loose.staged_at IS NULL AND loose.takedown_ref IS NULL THEN
                -- The lock keeps the row in its place.
                SELECT ctid AS place INTO b FROM blobs WHERE account_id = loose.account_id AND cid = loose.cid FOR UPDATE;
                released := array_append(released, b.place);
            ELSE
                -- A blob uploaded anew goes back to waiting for a record, and a takedown must outlive the record.
                UPDATE blobs SET cited = false, staged_at = coalesce(staged_at, now())
                WHERE account_id = loose.account_id AND cid = loose.cid;
            END IF;
        END LOOP;
    END IF;

    -- Each statement rewrites the account's usage, so one for each blob would hold the lock far longer.
    IF released IS NOT NULL THEN
        DELETE FROM blobs WHERE ctid = ANY (released);
    END IF;
END $$;
