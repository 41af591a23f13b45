-- Whether a record of the account cites the blob. The order spares it the old references that a snapshot keeps.
CREATE FUNCTION is_cited(account bigint, blob text) RETURNS bool LANGUAGE plpgsql STABLE AS $$
BEGIN
    PERFORM FROM blob_refs WHERE account_id = account AND cid = blob COLLATE "C" ORDER BY rev DESC LIMIT 1;
    RETURN FOUND;
END $$;
