-- Deletes the nodes that have left their trees, except in the `failed` repositories.
CREATE FUNCTION delete_nodes(gone node_write[], failed bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM nodes WHERE ctid = ANY (ARRAY(
        SELECT place FROM unnest(gone) w, node_place(w.repo, w.layer, w.left_key) place WHERE w.repo <> ALL (failed)
    ));
END $$;
