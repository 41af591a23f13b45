-- Writes the new versions of records, once `retire_records` has kept the old ones.
CREATE FUNCTION update_records(updated record_write[], failed bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE records r SET rev = w.rev, cid = w.cid, cid_key = w.cid_key, block = w.block, subject = w.subject
    FROM unnest(updated) w
    WHERE r.ctid = (SELECT place FROM record_row(w.repo, w.path)) AND w.repo <> ALL (failed);
END $$;
