-- One probe for each pair.
CREATE FUNCTION owned_blobs(accounts bigint[], cids text[])
RETURNS TABLE (account_id bigint, cid text, staged_at timestamptz, takedown_ref text) LANGUAGE sql STABLE AS $$
    SELECT b.account_id, b.cid, b.staged_at, b.takedown_ref FROM unnest(accounts, cids) k(account_id, cid), LATERAL (
        SELECT account_id, cid, staged_at, takedown_ref FROM blobs
        WHERE account_id = k.account_id AND cid = k.cid COLLATE "C" OFFSET 0
    ) b
$$;
