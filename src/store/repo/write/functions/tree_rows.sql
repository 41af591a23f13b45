-- Each layer's last node before a key, and the one that starts at it. They include the paths to the key and to both of
-- its neighbours. Each is a probe of its own, as a scan from one to the other would pass all old versions in between.
CREATE FUNCTION tree_rows(repo bigint, top_layer smallint, path text) RETURNS SETOF bytea LANGUAGE sql STABLE AS $$
    SELECT near.block FROM generate_series(0, top_layer::int) l (layer), LATERAL (
        SELECT left_key, block FROM nodes n
        WHERE n.repo_id = repo AND n.layer = l.layer::smallint AND n.left_key <= path COLLATE "C"
        ORDER BY n.left_key DESC, n.generation DESC LIMIT 1
    ) last, LATERAL (
        SELECT last.block UNION ALL (
            SELECT block FROM nodes n
            WHERE last.left_key = path COLLATE "C"
                AND n.repo_id = repo AND n.layer = l.layer::smallint AND n.left_key < path COLLATE "C"
            ORDER BY n.left_key DESC, n.generation DESC LIMIT 1
        )
    ) near
$$;
