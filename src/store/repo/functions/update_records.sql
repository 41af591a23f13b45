-- Writes the new versions of records, once `retire_records` has kept the old ones.
CREATE FUNCTION update_records(updated record_write[], failed bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO records (repo_id, rev, path, cid, cid_key, block, subject)
    SELECT * FROM unnest(updated) w WHERE w.repo <> ALL (failed)
    ON CONFLICT (repo_id, path) DO UPDATE SET
        rev = excluded.rev, cid = excluded.cid, cid_key = excluded.cid_key, block = excluded.block,
        subject = excluded.subject;
END $$;
