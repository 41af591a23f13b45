-- Revisions are TIDs as numbers, and paths are `collection/rkey`. Every write to these tables holds the repository's
-- row, which keeps them consistent without the cost of foreign keys.
--
-- Heads and tree nodes are updated in place. While a backup or any other snapshot is open, their old versions pile up,
-- and a plain look-up would visit them all. So their keys end in a `generation`. It is no part of a row's identity; it
-- lets a look-up in descending order start among the newest versions.

CREATE FUNCTION page_of(place tid) RETURNS bytea LANGUAGE sql IMMUTABLE RETURN substr(tidsend(place), 1, 4);

-- Raising it costs an index entry. So it rises only now and then, and only once an update has had to leave the
-- `last_page`, as it must when the old versions there cannot be removed.
CREATE FUNCTION next_generation(generation int, last_page bytea, place tid) RETURNS int LANGUAGE sql
RETURN CASE WHEN last_page <> page_of(place) AND random() < 0.25 THEN generation + 1 ELSE generation END;

CREATE TABLE repos (
    id bigint NOT NULL REFERENCES accounts,
    -- The CID of `commit`, and the revision and tree root that it signs.
    head bytea NOT NULL,
    rev bigint NOT NULL,
    root bytea NOT NULL,
    root_layer smallint NOT NULL,
    commit bytea NOT NULL,
    record_count bigint NOT NULL,
    -- Records, nodes, commits, and the record versions not yet released.
    used_blocks bigint NOT NULL,
    used_bytes bigint NOT NULL,
    generation int NOT NULL DEFAULT 0,
    last_page bytea,
    PRIMARY KEY (id, generation)
) WITH (fillfactor = 50);

-- A repository's row, for hot statements. The planner inlines it as one probe.
CREATE FUNCTION repo_row(repo bigint) RETURNS SETOF repos LANGUAGE sql STABLE AS $$
    SELECT * FROM repos WHERE id = repo ORDER BY generation DESC LIMIT 1
$$;

CREATE TABLE records (
    repo_id bigint NOT NULL,
    rev bigint NOT NULL,
    -- Eight bytes of the CID's digest, which make a third of the index that the whole would.
    cid_key bigint,
    path text COLLATE "C" NOT NULL,
    cid bytea NOT NULL,
    block bytea NOT NULL,
    -- For a like, repost, follow or block: the repository's id, then a hash of the collection and the subject.
    subject bytea,
    takedown_ref text,
    PRIMARY KEY (repo_id, path)
) WITH (toast_tuple_target = 8160);
ALTER TABLE records ALTER block SET STORAGE EXTERNAL;
-- No `cid_key` is NULL. The condition keeps plans that were made for a near-empty table from using this for paths.
CREATE INDEX records_cid ON records (repo_id, cid_key) WHERE cid_key IS NOT NULL;
CREATE INDEX records_subject ON records (subject) WHERE subject IS NOT NULL;

-- The current tree, by position. A write updates most of its nodes in place, which touches no index.
CREATE TABLE nodes (
    repo_id bigint NOT NULL,
    rev bigint NOT NULL,
    layer smallint NOT NULL,
    -- The key just left of the subtree; empty on the tree's left edge.
    left_key text COLLATE "C" NOT NULL,
    block bytea NOT NULL,
    generation int NOT NULL DEFAULT 0,
    last_page bytea,
    PRIMARY KEY (repo_id, layer, left_key, generation)
) WITH (fillfactor = 75, toast_tuple_target = 8160);
ALTER TABLE nodes ALTER block SET STORAGE EXTERNAL;

-- Every retained revision, the head included.
CREATE TABLE commits (
    repo_id bigint NOT NULL,
    rev bigint NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    block bytea NOT NULL,
    -- The paths of up to ten records that it created or updated, separated by spaces.
    written text NOT NULL DEFAULT '',
    PRIMARY KEY (repo_id, rev)
);

-- Records as they were from `rev` up to `replaced_rev`. With `records`, they rebuild the tree of any retained revision.
CREATE TABLE record_versions (
    repo_id bigint NOT NULL,
    rev bigint NOT NULL,
    replaced_rev bigint NOT NULL,
    cid_key bigint,
    -- No retained revision has it, so it only waits to be deleted.
    released bool NOT NULL DEFAULT false,
    -- A takedown hid it when it was replaced.
    taken_down bool NOT NULL DEFAULT false,
    path text COLLATE "C" NOT NULL,
    cid bytea NOT NULL,
    block bytea NOT NULL,
    PRIMARY KEY (repo_id, released, replaced_rev, path)
) WITH (toast_tuple_target = 8160);
ALTER TABLE record_versions ALTER block SET STORAGE EXTERNAL;
CREATE INDEX record_versions_cid ON record_versions (repo_id, cid_key) WHERE cid_key IS NOT NULL;
CREATE INDEX record_versions_released ON record_versions (rev) WHERE released;

-- The collections in which each repository has a record.
CREATE TABLE repo_collections (
    collection text COLLATE "C" NOT NULL,
    repo_id bigint NOT NULL,
    PRIMARY KEY (collection, repo_id)
);
CREATE INDEX repo_collections_repo ON repo_collections (repo_id, collection);

-- Each layer's nodes at and just before a key. They include the paths to the key and to both of its neighbours.
CREATE FUNCTION tree_rows(repo bigint, top_layer smallint, path text) RETURNS SETOF bytea LANGUAGE sql STABLE AS $$
    SELECT near.block FROM generate_series(0, top_layer::int) l (layer), LATERAL (
        SELECT block FROM nodes n WHERE n.repo_id = repo AND n.layer = l.layer::smallint AND n.left_key <= path COLLATE "C"
        ORDER BY n.left_key DESC LIMIT 2
    ) near
$$;

-- The rows that `write_batch` takes. `src/repo/rows.rs` has the same fields in the same order.

-- What one repository's writes assumed, and where they take it. The counts are differences.
CREATE TYPE head_write AS (
    repo bigint, old_head bytea, signing_key bytea, sessions bigint[],
    head bytea, rev bigint, root bytea, root_layer smallint, commit bytea,
    records bigint, blocks bigint, bytes bigint, charged bool
);
CREATE TYPE commit_write AS (repo bigint, rev bigint, block bytea, written text, event bytea);
CREATE TYPE node_write AS (repo bigint, rev bigint, layer smallint, left_key text COLLATE "C", block bytea);
CREATE TYPE record_write AS (
    repo bigint, rev bigint, path text COLLATE "C", cid bytea, cid_key bigint, block bytea, subject bytea
);
CREATE TYPE blob_citation AS (repo bigint, rev bigint, path text COLLATE "C", cid text, mime_type text, size bigint);
CREATE TYPE collection_write AS (repo bigint, collection text COLLATE "C", present bool);
CREATE TYPE write_fault AS (repo bigint, fault text, detail text, cid bytea, subject bytea);

-- Keeps the versions of records that are about to change, and deletes the rows of the `deleted` ones.
-- Here and below, look-ups are subqueries, which no plan can turn into a scan however small the table once was.
CREATE FUNCTION retire_records(updated record_write[], deleted record_write[], failed bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO record_versions (repo_id, rev, replaced_rev, cid_key, taken_down, path, cid, block)
    SELECT w.repo, r.rev, w.rev, r.cid_key, r.takedown_ref IS NOT NULL, w.path, r.cid, r.block
    FROM unnest(updated || deleted) w, LATERAL (SELECT * FROM records WHERE repo_id = w.repo AND path = w.path OFFSET 0) r
    WHERE w.repo <> ALL (failed);
    IF cardinality(deleted) > 0 THEN
        DELETE FROM records WHERE ctid = ANY (ARRAY(
            SELECT (SELECT ctid FROM records WHERE repo_id = w.repo AND path = w.path)
            FROM unnest(deleted) w WHERE w.repo <> ALL (failed)
        ));
    END IF;
END $$;

CREATE FUNCTION update_records(updated record_write[], failed bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO records (repo_id, rev, path, cid, cid_key, block, subject)
    SELECT * FROM unnest(updated) w WHERE w.repo <> ALL (failed)
    ON CONFLICT (repo_id, path) DO UPDATE SET
        rev = excluded.rev, cid = excluded.cid, cid_key = excluded.cid_key, block = excluded.block,
        subject = excluded.subject;
END $$;

-- Where the row of a node is.
CREATE FUNCTION node_place(repo bigint, height smallint, key text) RETURNS SETOF tid LANGUAGE sql STABLE AS $$
    SELECT ctid FROM nodes WHERE repo_id = repo AND layer = height AND left_key = key COLLATE "C"
    ORDER BY generation DESC LIMIT 1
$$;

CREATE FUNCTION delete_nodes(gone node_write[], failed bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM nodes WHERE ctid = ANY (ARRAY(
        SELECT place FROM unnest(gone) w, node_place(w.repo, w.layer, w.left_key) place WHERE w.repo <> ALL (failed)
    ));
END $$;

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
        SELECT (repo, fault, NULL, NULL, NULL)::write_fault FROM (
            SELECT h.repo, CASE
                WHEN a.status IS NULL THEN 'stale'
                WHEN a.status <> 'active' THEN a.status
                WHEN (SELECT count(*) FROM sessions WHERE id = ANY (h.sessions)) < cardinality(h.sessions) THEN 'session'
                WHEN r.head IS NULL THEN 'locked'
                WHEN r.head <> h.old_head OR a.signing_key <> h.signing_key THEN 'stale'
                WHEN h.charged AND (r.used_blocks + h.blocks > max_blocks OR r.used_bytes + h.bytes > max_bytes) THEN 'quota'
            END AS fault
            FROM unnest(heads) WITH ORDINALITY h
            LEFT JOIN LATERAL (
                SELECT head, used_blocks, used_bytes FROM repos WHERE ctid = locked[h.ordinality] OFFSET 0
            ) r ON true
            LEFT JOIN LATERAL (SELECT status, signing_key FROM accounts WHERE id = h.repo OFFSET 0) a ON true
            OFFSET 0
        ) checked WHERE fault IS NOT NULL
    );
    IF cardinality(citations) > 0 THEN
        faults := faults || ARRAY(
            SELECT (c.repo, fault, c.cid, NULL, NULL)::write_fault
            FROM unnest(citations) c, blob_fault(c.repo, c.cid, c.mime_type, c.size) fault
            WHERE c.size IS NOT NULL AND fault IS NOT NULL
        );
    END IF;
    IF cardinality(sole_subjects) > 0 THEN
        faults := faults || ARRAY(
            SELECT (w.repo, 'duplicate', older.path, older.cid, w.subject)::write_fault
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

    PERFORM append_events(array_agg(repo), array_agg(1::smallint), array_agg(event)) FROM unnest(new_commits);
END $$;
