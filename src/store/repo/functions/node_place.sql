-- Where the row of a node is.
CREATE FUNCTION node_place(repo bigint, height smallint, key text) RETURNS SETOF tid LANGUAGE sql STABLE AS $$
    SELECT ctid FROM nodes WHERE repo_id = repo AND layer = height AND left_key = key COLLATE "C"
    ORDER BY generation DESC LIMIT 1
$$;
