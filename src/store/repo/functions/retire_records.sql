-- Keeps the versions of records that are about to change, and deletes the rows of the `deleted` ones.
-- Look-ups are subqueries, which no plan can turn into a scan however small the table once was.
CREATE FUNCTION retire_records(updated record_write[], deleted record_write[], failed bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO record_versions (repo_id, rev, replaced_rev, cid_key, taken_down, path, cid, block)
    SELECT w.repo, r.rev, w.rev, r.cid_key, r.takedown_ref IS NOT NULL, w.path, r.cid, r.block
    FROM unnest(updated || deleted) w, LATERAL (
        -- The lock keeps the row in its place, as a takedown does not wait for an import.
        SELECT rev, cid_key, takedown_ref, cid, block FROM records WHERE repo_id = w.repo AND path = w.path
        ORDER BY rev DESC LIMIT 1 FOR UPDATE
    ) r
    WHERE w.repo <> ALL (failed);
    IF cardinality(deleted) > 0 THEN
        DELETE FROM records WHERE ctid = ANY (ARRAY(
            SELECT place FROM unnest(deleted) w, record_row(w.repo, w.path) WHERE w.repo <> ALL (failed)
        ));
    END IF;
END $$;
