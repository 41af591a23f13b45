-- A repository's row, for hot statements. The planner inlines it as one probe.
CREATE FUNCTION repo_row(repo bigint) RETURNS TABLE (
    id bigint, head bytea, rev bigint, root bytea, root_layer smallint, commit bytea,
    record_count bigint, used_blocks bigint, used_bytes bigint
) LANGUAGE sql STABLE AS $$
    SELECT id, head, rev, root, root_layer, commit, record_count, used_blocks, used_bytes
    FROM repos WHERE id = repo ORDER BY generation DESC LIMIT 1
$$;
