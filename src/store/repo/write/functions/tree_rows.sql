-- Each layer's nodes at and just before a key. They include the paths to the key and to both of its neighbours.
CREATE FUNCTION tree_rows(repo bigint, top_layer smallint, path text) RETURNS SETOF bytea LANGUAGE sql STABLE AS $$
    SELECT near.block FROM generate_series(0, top_layer::int) l (layer), LATERAL (
        SELECT block FROM nodes n WHERE n.repo_id = repo AND n.layer = l.layer::smallint AND n.left_key <= path COLLATE "C"
        ORDER BY n.left_key DESC LIMIT 2
    ) near
$$;
