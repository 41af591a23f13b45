-- Adds a blob to an account's usage.
CREATE FUNCTION count_blob(account bigint, size bigint) RETURNS void LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    PERFORM lock_repo(account);
    UPDATE blob_usage SET count = count + 1, bytes = bytes + size, generation = generation + 1
    WHERE ctid = (SELECT ctid FROM blob_usage WHERE account_id = account ORDER BY generation DESC LIMIT 1);
    IF NOT FOUND THEN
        INSERT INTO blob_usage (account_id, count, bytes) VALUES (account, 1, size);
    END IF;
END $$;
