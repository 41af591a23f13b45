-- Commits the writes of many repositories. One that fails a check writes nothing and gets a row that says why.
-- It must end its transaction, and it expects the planner settings of a core's connection.
CREATE FUNCTION write_batch(
    heads head_write[], new_commits commit_write[],
    new_nodes node_write[], changed_nodes node_write[], gone_nodes node_write[],
    created record_write[], updated record_write[], deleted record_write[], sole_subjects record_write[],
    citations blob_citation[], collections collection_write[], max_blocks bigint, max_bytes bigint
) RETURNS SETOF write_fault LANGUAGE plpgsql AS $$
DECLARE
    -- For each of `heads`, where its row is, unless something else holds it.
    locked tid[];
    faults write_fault[];
    failed bigint[] := '{}';
BEGIN
    -- FOR UPDATE also conflicts with the weak lock of an import, which changes of status and sessions pass.
    locked := ARRAY(
        SELECT (SELECT ctid FROM repos WHERE id = h.repo ORDER BY generation DESC LIMIT 1 FOR UPDATE SKIP LOCKED)
        FROM unnest(heads) h
    );

    -- A later statement, so that it sees what was committed by whoever held those locks.
    faults := ARRAY(
        SELECT (
            repo, fault, CASE fault WHEN 'quota' THEN format('%s bytes and %s blocks', most_bytes, most_blocks) ELSE status END,
            NULL, NULL, NULL
        )::write_fault FROM (
            SELECT h.repo, a.status, a.most_blocks, a.most_bytes, CASE
                WHEN a.status IS NULL THEN 'stale'::fault_reason
                WHEN a.status <> 'active' THEN 'inactive'
                WHEN (SELECT count(*) FROM sessions WHERE id = ANY (h.sessions)) < cardinality(h.sessions) THEN 'session'
                WHEN r.head IS NULL THEN 'locked'
                WHEN r.head <> h.old_head OR a.signing_key <> h.signing_key THEN 'stale'
                WHEN h.charged AND (r.used_blocks + h.blocks > most_blocks OR r.used_bytes + h.bytes > most_bytes) THEN 'quota'
            END AS fault
            FROM unnest(heads) WITH ORDINALITY h
            LEFT JOIN LATERAL (
                SELECT head, used_blocks, used_bytes FROM repos WHERE ctid = locked[h.ordinality] OFFSET 0
            ) r ON true
            LEFT JOIN LATERAL (
                SELECT status, signing_key,
                    coalesce(quota_repo_blocks, max_blocks) AS most_blocks, coalesce(quota_repo_bytes, max_bytes) AS most_bytes
                FROM accounts WHERE id = h.repo OFFSET 0
            ) a ON true
            OFFSET 0
        ) checked WHERE fault IS NOT NULL
    );
    IF cardinality(citations) > 0 THEN
        faults := faults || ARRAY(
            SELECT (c.repo, 'blob', c.cid, fault, NULL, NULL)::write_fault
            FROM unnest(citations) c, blob_fault(c.repo, c.cid, c.mime_type, c.size) fault
            WHERE c.size IS NOT NULL AND fault IS NOT NULL
        );
    END IF;
    IF cardinality(sole_subjects) > 0 THEN
        faults := faults || ARRAY(
            SELECT (w.repo, 'duplicate', older.path, NULL, older.cid, w.subject)::write_fault
            FROM unnest(sole_subjects) w, LATERAL (
                SELECT path, cid FROM records r WHERE r.subject = w.subject
                    AND NOT EXISTS (SELECT FROM unnest(updated || deleted) d WHERE d.repo = w.repo AND d.path = r.path)
                LIMIT 200
            ) older
        );
    END IF;
    IF cardinality(faults) > 0 THEN
        RETURN QUERY SELECT * FROM unnest(faults);
        failed := ARRAY(SELECT DISTINCT repo FROM unnest(faults));
        new_commits := ARRAY(SELECT c FROM unnest(new_commits) c WHERE c.repo <> ALL (failed));
    END IF;
    IF cardinality(new_commits) = 0 THEN
        RETURN;
    END IF;

    UPDATE repos r SET
        head = h.head, rev = h.rev, root = h.root, root_layer = h.root_layer, commit = h.commit,
        record_count = r.record_count + h.records, used_blocks = r.used_blocks + h.blocks,
        used_bytes = r.used_bytes + h.bytes,
        generation = next_generation(r.generation, r.last_page, r.ctid), last_page = page_of(r.ctid)
    FROM unnest(heads) WITH ORDINALITY h
    WHERE r.ctid = locked[h.ordinality] AND h.commit IS NOT NULL AND h.repo <> ALL (failed);

    INSERT INTO commits (repo_id, rev, block, written) SELECT repo, rev, block, written FROM unnest(new_commits);

    UPDATE nodes n SET
        rev = w.rev, block = w.block,
        generation = next_generation(n.generation, n.last_page, n.ctid), last_page = page_of(n.ctid)
    FROM unnest(changed_nodes) w
    WHERE n.ctid = (SELECT * FROM node_place(w.repo, w.layer, w.left_key)) AND w.repo <> ALL (failed);
    IF cardinality(new_nodes) > 0 THEN
        INSERT INTO nodes (repo_id, rev, layer, left_key, block)
        SELECT * FROM unnest(new_nodes) w WHERE w.repo <> ALL (failed);
    END IF;
    IF cardinality(gone_nodes) > 0 THEN
        PERFORM delete_nodes(gone_nodes, failed);
    END IF;

    IF cardinality(updated) + cardinality(deleted) > 0 THEN
        PERFORM retire_records(updated, deleted, failed);
    END IF;
    IF cardinality(updated) > 0 THEN
        PERFORM update_records(updated, failed);
    END IF;
    IF cardinality(created) > 0 THEN
        INSERT INTO records (repo_id, rev, path, cid, cid_key, block, subject)
        SELECT * FROM unnest(created) w WHERE w.repo <> ALL (failed);
    END IF;

    IF cardinality(updated) + cardinality(deleted) + cardinality(citations) > 0 THEN
        PERFORM replace_blob_refs(old.repos, old.paths, new.repos, new.paths, new.cids, new.revs) FROM (
            SELECT array_agg(repo) AS repos, array_agg(path) AS paths
            FROM unnest(updated || deleted) WHERE repo <> ALL (failed)
        ) old, (
            SELECT array_agg(repo) AS repos, array_agg(path) AS paths, array_agg(cid) AS cids, array_agg(rev) AS revs
            FROM unnest(citations) WHERE repo <> ALL (failed)
        ) new;
    END IF;

    IF cardinality(collections) > 0 THEN
        INSERT INTO repo_collections (collection, repo_id)
        SELECT collection, repo FROM unnest(collections) WHERE present AND repo <> ALL (failed);
        DELETE FROM repo_collections WHERE ctid = ANY (ARRAY(
            SELECT (SELECT ctid FROM repo_collections WHERE collection = w.collection AND repo_id = w.repo)
            FROM unnest(collections) w WHERE NOT w.present AND w.repo <> ALL (failed)
        ));
    END IF;

    PERFORM append_events(array_agg(repo), array_agg(kind_code('commit')), array_agg(event)) FROM unnest(new_commits);
END $$;
