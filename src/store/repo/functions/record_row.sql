-- A record's row. The planner inlines it as one probe, which stops before the old versions that a snapshot keeps.
-- Put any further condition outside it, or a row that fails the condition would let the probe run on.
CREATE FUNCTION record_row(repo bigint, key text)
RETURNS TABLE (place tid, path text, rev bigint, cid bytea, block bytea, takedown_ref text) LANGUAGE sql STABLE AS $$
    SELECT ctid, path, rev, cid, block, takedown_ref FROM records WHERE repo_id = repo AND path = key COLLATE "C"
    ORDER BY rev DESC LIMIT 1
$$;
