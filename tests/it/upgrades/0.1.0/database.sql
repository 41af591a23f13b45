--
-- PostgreSQL database dump
--


-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

--
-- Name: blob_citation; Type: TYPE; Schema: public; Owner: -
--

CREATE TYPE public.blob_citation AS (
	repo bigint,
	rev bigint,
	path text COLLATE pg_catalog."C",
	cid text,
	mime_type text,
	size bigint
);


--
-- Name: collection_write; Type: TYPE; Schema: public; Owner: -
--

CREATE TYPE public.collection_write AS (
	repo bigint,
	collection text COLLATE pg_catalog."C",
	present boolean
);


--
-- Name: commit_write; Type: TYPE; Schema: public; Owner: -
--

CREATE TYPE public.commit_write AS (
	repo bigint,
	rev bigint,
	block bytea,
	written text,
	event bytea
);


--
-- Name: head_write; Type: TYPE; Schema: public; Owner: -
--

CREATE TYPE public.head_write AS (
	repo bigint,
	old_head bytea,
	signing_key bytea,
	sessions bigint[],
	head bytea,
	rev bigint,
	root bytea,
	root_layer smallint,
	commit bytea,
	records bigint,
	blocks bigint,
	bytes bigint,
	charged boolean
);


--
-- Name: node_write; Type: TYPE; Schema: public; Owner: -
--

CREATE TYPE public.node_write AS (
	repo bigint,
	rev bigint,
	layer smallint,
	left_key text COLLATE pg_catalog."C",
	block bytea
);


--
-- Name: record_write; Type: TYPE; Schema: public; Owner: -
--

CREATE TYPE public.record_write AS (
	repo bigint,
	rev bigint,
	path text COLLATE pg_catalog."C",
	cid bytea,
	cid_key bigint,
	block bytea,
	subject bytea
);


--
-- Name: write_fault; Type: TYPE; Schema: public; Owner: -
--

CREATE TYPE public.write_fault AS (
	repo bigint,
	fault text,
	detail text,
	cid bytea,
	subject bytea
);


--
-- Name: advance_event_sequence(bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.advance_event_sequence(target bigint) RETURNS void
    LANGUAGE sql
    AS $$
    UPDATE firehose SET advanced_to = greatest(advanced_to, target);
    SELECT lock_event_sequence();
    SELECT setval('event_seq', target) FROM event_seq WHERE last_value <= target;
$$;


--
-- Name: append_events(bigint[], smallint[], bytea[]); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.append_events(accounts bigint[], kinds smallint[], bodies bytea[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF kinds && '{4,5}' THEN
        DELETE FROM withheld_accounts
        WHERE account_id = ANY (ARRAY(SELECT account FROM unnest(accounts, kinds) e (account, kind) WHERE kind = 4));
        INSERT INTO withheld_accounts SELECT account FROM unnest(accounts, kinds) e (account, kind) WHERE kind = 5
        ON CONFLICT DO NOTHING;
    END IF;
    PERFORM lock_event_sequence();
    INSERT INTO events (seq, account_id, kind, body)
    SELECT nextval('event_seq'), account, kind, body FROM unnest(accounts, kinds, bodies) e (account, kind, body);
END $$;


--
-- Name: blob_fault(bigint, text, text, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.blob_fault(account bigint, blob text, stated_type text, stated_size bigint) RETURNS text
    LANGUAGE plpgsql STABLE
    AS $$
DECLARE
    b blobs;
BEGIN
    SELECT * INTO b FROM blobs WHERE account_id = account AND cid = blob COLLATE "C";
    RETURN CASE
        WHEN NOT FOUND OR b.takedown_ref IS NOT NULL THEN 'BlobNotFound'
        WHEN b.cited THEN NULL
        WHEN b.mime_type <> stated_type THEN 'InvalidMimeType'
        WHEN b.size <> stated_size THEN 'InvalidSize'
    END;
END $$;


--
-- Name: blob_lock_key(text); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.blob_lock_key(blob text) RETURNS bigint
    LANGUAGE sql IMMUTABLE
    RETURN hashtextextended((blob COLLATE "C"), (0)::bigint);


--
-- Name: blob_refusal(bigint, text, bigint, bigint, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.blob_refusal(account bigint, blob text, new_size bigint, max_count bigint, max_bytes bigint) RETURNS text
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    AS $$
BEGIN
    RETURN (
        SELECT CASE
            WHEN a.id IS NULL THEN 'no account'
            WHEN a.status = 'takendown' THEN 'account taken down'
            WHEN b.takedown_ref IS NOT NULL THEN 'blob taken down'
            WHEN b.cid IS NOT NULL THEN NULL
            WHEN coalesce(u.count, 0) >= max_count OR coalesce(u.bytes, 0) + new_size > max_bytes THEN 'quota'
        END
        FROM (SELECT) one
        LEFT JOIN accounts a ON a.id = account
        LEFT JOIN blob_usage u ON u.account_id = account
        LEFT JOIN blobs b ON b.account_id = account AND b.cid = blob COLLATE "C"
    );
END $$;


--
-- Name: charge_rate_buckets(bytea[], bigint[], bigint[], bigint[], bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.charge_rate_buckets(digests bytea[], costs bigint[], limits bigint[], windows bigint[], room bigint) RETURNS TABLE(place bigint, allowed boolean, spent bigint, resets_in bigint, opened boolean)
    LANGUAGE plpgsql
    SET lock_timeout TO '1s'
    SET enable_seqscan TO 'off'
    AS $$
DECLARE
    charge record;
    closes timestamptz;
BEGIN
    FOR charge IN
        SELECT digest, cost, cap, now() + seconds * interval '1s' AS fresh, n
        FROM unnest(digests, costs, limits, windows) WITH ORDINALITY c (digest, cost, cap, seconds, n)
        ORDER BY digest, n
    LOOP
        place := charge.n;
        opened := false;
        LOOP
            UPDATE rate_buckets b
            SET used = greatest(CASE WHEN b.closes_at > now() THEN b.used ELSE 0 END + charge.cost, 0),
                closes_at = CASE WHEN b.closes_at > now() OR charge.cost < 0 THEN b.closes_at ELSE charge.fresh END
            WHERE b.digest = charge.digest AND (b.closes_at <= now() OR b.used + charge.cost <= charge.cap)
            RETURNING b.used, b.closes_at INTO spent, closes;
            allowed := FOUND OR charge.cost < 0;
            EXIT WHEN allowed;

            SELECT b.used, b.closes_at INTO spent, closes FROM rate_buckets b WHERE b.digest = charge.digest;
            EXIT WHEN CASE WHEN FOUND THEN spent + charge.cost > charge.cap ELSE room <= 0 END;

            INSERT INTO rate_buckets VALUES (charge.digest, 0, charge.fresh) ON CONFLICT DO NOTHING;
            opened := FOUND;
            room := room - opened::int;
        END LOOP;
        spent := coalesce(spent, 0);
        resets_in := greatest(ceil(extract(epoch FROM closes - now())), 0);
        RETURN NEXT;
    END LOOP;
END $$;


--
-- Name: current_lineage(); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.current_lineage() RETURNS text
    LANGUAGE sql
    AS $$
    SELECT concat_ws(':', system_identifier, left(pg_walfile_name(pg_current_wal_lsn()), 8), oid)
    FROM pg_control_system(), pg_database WHERE datname = current_database()
$$;


--
-- Name: delete_nodes(public.node_write[], bigint[]); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.delete_nodes(gone public.node_write[], failed bigint[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    DELETE FROM nodes WHERE ctid = ANY (ARRAY(
        SELECT place FROM unnest(gone) w, node_place(w.repo, w.layer, w.left_key) place WHERE w.repo <> ALL (failed)
    ));
END $$;


--
-- Name: end_blob_lease(text, uuid); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.end_blob_lease(blob text, lease uuid) RETURNS boolean
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$
DECLARE
    store text;
BEGIN
    DELETE FROM blob_leases WHERE cid = blob COLLATE "C" AND token = lease RETURNING backend INTO store;
    INSERT INTO blob_cleanup (cid, backend) SELECT blob, store
    WHERE store IS NOT NULL AND NOT EXISTS (SELECT FROM blobs WHERE backend = store COLLATE "C" AND cid = blob COLLATE "C");
    RETURN store IS NOT NULL;
END $$;


--
-- Name: lease_blob(text, text); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.lease_blob(blob text, store text) RETURNS text
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$
DECLARE
    lease uuid;
BEGIN
    PERFORM set_config('synchronous_commit', 'off', true), pg_advisory_xact_lock_shared(blob_lock_key(blob));
    INSERT INTO blob_leases (cid, backend) SELECT blob, store WHERE NOT EXISTS (
        SELECT FROM blob_cleanup
        WHERE cid = blob COLLATE "C" AND backend = store COLLATE "C" AND deleting_until > clock_timestamp()
    ) RETURNING token INTO lease;
    RETURN lease;
END $$;


--
-- Name: lock_event_sequence(); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.lock_event_sequence() RETURNS void
    LANGUAGE sql
    AS $$SELECT pg_advisory_xact_lock(107152713214976)$$;


--
-- Name: page_of(tid); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.page_of(place tid) RETURNS bytea
    LANGUAGE sql IMMUTABLE
    RETURN substr(tidsend(place), 1, 4);


--
-- Name: next_generation(integer, bytea, tid); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.next_generation(generation integer, last_page bytea, place tid) RETURNS integer
    LANGUAGE sql
    RETURN CASE WHEN ((last_page <> public.page_of(place)) AND (random() < (0.25)::double precision)) THEN (generation + 1) ELSE generation END;


--
-- Name: node_place(bigint, smallint, text); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.node_place(repo bigint, height smallint, key text) RETURNS SETOF tid
    LANGUAGE sql STABLE
    AS $$
    SELECT ctid FROM nodes WHERE repo_id = repo AND layer = height AND left_key = key COLLATE "C"
    ORDER BY generation DESC LIMIT 1
$$;


--
-- Name: note_lineage(); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.note_lineage() RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    UPDATE firehose SET lineage = current_lineage() WHERE lineage <> current_lineage();
    IF FOUND THEN
        DELETE FROM owed_announcements;
        -- Relays limit a host's events by its number of accounts, and live writes must not wait behind these.
        INSERT INTO owed_announcements (spacing)
        SELECT least(interval '6 seconds', interval '24 hours' / count(*)) FROM accounts HAVING count(*) > 0;
        PERFORM advance_event_sequence((extract(epoch FROM clock_timestamp()) * 1000000)::bigint);
    END IF;
END $$;


--
-- Name: own_blob(bigint, text, uuid, text, bigint, bigint, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.own_blob(account bigint, blob text, lease uuid, new_type text, new_size bigint, max_count bigint, max_bytes bigint, OUT refusal text, OUT stored_type text, OUT awaited boolean) RETURNS record
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$
DECLARE
    store text;
    old blobs;
BEGIN
    PERFORM FROM repos WHERE id = account FOR NO KEY UPDATE;
    DELETE FROM blob_leases WHERE cid = blob COLLATE "C" AND token = lease RETURNING backend INTO store;
    refusal := CASE WHEN FOUND THEN blob_refusal(account, blob, new_size, max_count, max_bytes) ELSE 'no lease' END;
    IF refusal IS NOT NULL THEN
        INSERT INTO blob_cleanup (cid, backend) SELECT blob, store WHERE store IS NOT NULL;
        RETURN;
    END IF;

    SELECT * INTO old FROM blobs WHERE account_id = account AND cid = blob COLLATE "C" FOR NO KEY UPDATE;
    IF FOUND THEN
        awaited := false;
        stored_type := CASE WHEN old.cited THEN old.mime_type ELSE new_type END;
        UPDATE blobs SET backend = store, mime_type = stored_type, staged_at = now()
        WHERE account_id = account AND cid = blob COLLATE "C";
        INSERT INTO blob_cleanup (cid, backend) SELECT blob, old.backend WHERE old.backend <> store COLLATE "C";
    ELSE
        awaited := EXISTS (SELECT FROM blob_refs WHERE account_id = account AND cid = blob COLLATE "C");
        stored_type := new_type;
        INSERT INTO blobs (account_id, cid, backend, mime_type, size, cited, staged_at)
        VALUES (account, blob, store, new_type, new_size, awaited, CASE WHEN NOT awaited THEN now() END);
        INSERT INTO blob_usage AS u VALUES (account, 1, new_size)
        ON CONFLICT (account_id) DO UPDATE SET count = u.count + 1, bytes = u.bytes + new_size;
    END IF;
END $$;


SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: blobs; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.blobs (
    account_id bigint NOT NULL,
    cid text NOT NULL COLLATE pg_catalog."C",
    backend text NOT NULL COLLATE pg_catalog."C",
    mime_type text NOT NULL,
    size bigint NOT NULL,
    cited boolean NOT NULL,
    staged_at timestamp with time zone,
    takedown_ref text,
    CONSTRAINT blobs_backend_check CHECK ((backend = ANY (ARRAY['postgres'::text, 's3'::text, 'disk'::text])))
);


--
-- Name: owned_blobs(bigint[], text[]); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.owned_blobs(accounts bigint[], cids text[]) RETURNS SETOF public.blobs
    LANGUAGE sql STABLE
    AS $$
    SELECT b.* FROM unnest(accounts, cids) k(account_id, cid),
    LATERAL (SELECT * FROM blobs WHERE account_id = k.account_id AND cid = k.cid COLLATE "C" OFFSET 0) b
$$;


--
-- Name: reclaim_rate_buckets(); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.reclaim_rate_buckets() RETURNS bigint
    LANGUAGE sql
    AS $$
    DELETE FROM rate_buckets
    WHERE ctid = ANY (ARRAY(SELECT ctid FROM rate_buckets WHERE closes_at <= now() LIMIT 50000 FOR UPDATE SKIP LOCKED));
    SELECT count(*) FROM rate_buckets;
$$;


--
-- Name: release_blobs(); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.release_blobs() RETURNS trigger
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$
DECLARE
    r record;
BEGIN
    INSERT INTO blob_cleanup (cid, backend) SELECT cid, backend FROM released;
    FOR r IN SELECT account_id, count(*), sum(size) AS bytes FROM released GROUP BY 1 LOOP
        UPDATE blob_usage SET count = count - r.count, bytes = bytes - r.bytes WHERE account_id = r.account_id;
    END LOOP;
    RETURN NULL;
END $$;


--
-- Name: replace_blob_refs(bigint[], text[], bigint[], text[], text[], bigint[]); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.replace_blob_refs(dropped_account bigint[], dropped_path text[], added_account bigint[], added_path text[], added_cid text[], added_rev bigint[]) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$
DECLARE
    loose_account bigint[];
    loose_cid text[];
    b record;
    loose blobs;
BEGIN
    WITH gone AS (
        DELETE FROM blob_refs WHERE ctid = ANY (ARRAY(
            SELECT r.ctid FROM unnest(dropped_account, dropped_path) d(account_id, path),
            LATERAL (SELECT ctid FROM blob_refs WHERE account_id = d.account_id AND path = d.path COLLATE "C" OFFSET 0) r
        )) RETURNING account_id, cid
    )
    SELECT array_agg(account_id), array_agg(cid) INTO loose_account, loose_cid FROM (SELECT DISTINCT * FROM gone) g;

    IF cardinality(added_cid) > 0 THEN
        INSERT INTO blob_refs (account_id, path, cid, rev)
        SELECT * FROM unnest(added_account, added_path, added_cid, added_rev) ON CONFLICT DO NOTHING;
        FOR b IN SELECT DISTINCT account_id, cid FROM owned_blobs(added_account, added_cid) WHERE staged_at IS NOT NULL LOOP
            UPDATE blobs SET cited = true, staged_at = NULL WHERE account_id = b.account_id AND cid = b.cid;
        END LOOP;
    END IF;

    IF loose_cid IS NOT NULL THEN
        FOR loose IN SELECT * FROM owned_blobs(loose_account, loose_cid) LOOP
            CONTINUE WHEN EXISTS (SELECT FROM blob_refs WHERE account_id = loose.account_id AND cid = loose.cid);
            IF loose.staged_at IS NULL AND loose.takedown_ref IS NULL THEN
                DELETE FROM blobs WHERE account_id = loose.account_id AND cid = loose.cid;
            ELSE
                -- A blob uploaded anew goes back to waiting for a record, and a takedown must outlive the record.
                UPDATE blobs SET cited = false, staged_at = coalesce(staged_at, now())
                WHERE account_id = loose.account_id AND cid = loose.cid;
            END IF;
        END LOOP;
    END IF;
END $$;


--
-- Name: repos; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.repos (
    id bigint NOT NULL,
    head bytea NOT NULL,
    rev bigint NOT NULL,
    root bytea NOT NULL,
    root_layer smallint NOT NULL,
    commit bytea NOT NULL,
    record_count bigint NOT NULL,
    used_blocks bigint NOT NULL,
    used_bytes bigint NOT NULL,
    generation integer DEFAULT 0 NOT NULL,
    last_page bytea
)
WITH (fillfactor='50');


--
-- Name: repo_row(bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.repo_row(repo bigint) RETURNS SETOF public.repos
    LANGUAGE sql STABLE
    AS $$
    SELECT * FROM repos WHERE id = repo ORDER BY generation DESC LIMIT 1
$$;


--
-- Name: retire_records(public.record_write[], public.record_write[], bigint[]); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.retire_records(updated public.record_write[], deleted public.record_write[], failed bigint[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: skip_events_before(bigint, timestamp with time zone); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.skip_events_before(low bigint, cutoff timestamp with time zone) RETURNS bigint
    LANGUAGE plpgsql STABLE
    AS $$
DECLARE
    high bigint := (SELECT max(seq) FROM events);
    middle bigint := low;
    next record;
BEGIN
    WHILE low < high LOOP
        SELECT seq, created_at INTO next FROM events WHERE seq > middle ORDER BY seq LIMIT 1;
        IF next.created_at < cutoff THEN low := next.seq; ELSE high := middle; END IF;
        middle := low + (high - low) / 2;
    END LOOP;
    RETURN low;
END $$;


--
-- Name: tree_rows(bigint, smallint, text); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.tree_rows(repo bigint, top_layer smallint, path text) RETURNS SETOF bytea
    LANGUAGE sql STABLE
    AS $$
    SELECT near.block FROM generate_series(0, top_layer::int) l (layer), LATERAL (
        SELECT block FROM nodes n WHERE n.repo_id = repo AND n.layer = l.layer::smallint AND n.left_key <= path COLLATE "C"
        ORDER BY n.left_key DESC LIMIT 2
    ) near
$$;


--
-- Name: update_records(public.record_write[], bigint[]); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.update_records(updated public.record_write[], failed bigint[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO records (repo_id, rev, path, cid, cid_key, block, subject)
    SELECT * FROM unnest(updated) w WHERE w.repo <> ALL (failed)
    ON CONFLICT (repo_id, path) DO UPDATE SET
        rev = excluded.rev, cid = excluded.cid, cid_key = excluded.cid_key, block = excluded.block,
        subject = excluded.subject;
END $$;


--
-- Name: write_batch(public.head_write[], public.commit_write[], public.node_write[], public.node_write[], public.node_write[], public.record_write[], public.record_write[], public.record_write[], public.record_write[], public.blob_citation[], public.collection_write[], bigint, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.write_batch(heads public.head_write[], new_commits public.commit_write[], new_nodes public.node_write[], changed_nodes public.node_write[], gone_nodes public.node_write[], created public.record_write[], updated public.record_write[], deleted public.record_write[], sole_subjects public.record_write[], citations public.blob_citation[], collections public.collection_write[], max_blocks bigint, max_bytes bigint) RETURNS SETOF public.write_fault
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: accounts; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.accounts (
    id bigint NOT NULL,
    did text NOT NULL COLLATE pg_catalog."C",
    handle text NOT NULL COLLATE pg_catalog."C",
    email text NOT NULL COLLATE pg_catalog."C",
    email_confirmed_at timestamp with time zone,
    password_hash text NOT NULL,
    signing_key bytea NOT NULL,
    pending boolean DEFAULT false NOT NULL,
    takedown_ref text,
    deactivated_at timestamp with time zone,
    status text GENERATED ALWAYS AS (
CASE
    WHEN pending THEN 'pending'::text
    WHEN (takedown_ref IS NOT NULL) THEN 'takendown'::text
    WHEN (deactivated_at IS NOT NULL) THEN 'deactivated'::text
    ELSE 'active'::text
END) STORED NOT NULL,
    delete_after timestamp with time zone,
    invite_code text COLLATE pg_catalog."C",
    invites_disabled boolean DEFAULT false NOT NULL,
    invite_note text,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    emailed_codes boolean DEFAULT false NOT NULL
);


--
-- Name: accounts_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.accounts ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.accounts_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: app_passwords; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.app_passwords (
    id bigint NOT NULL,
    account_id bigint NOT NULL,
    name text NOT NULL,
    password_hash text NOT NULL,
    privileged boolean NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);


--
-- Name: app_passwords_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.app_passwords ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.app_passwords_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: audit_log; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.audit_log (
    id bigint NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    actor text NOT NULL,
    operation text NOT NULL,
    did text COLLATE pg_catalog."C",
    details json NOT NULL
);


--
-- Name: audit_log_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.audit_log ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.audit_log_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: blob_chunks; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.blob_chunks (
    cid text NOT NULL COLLATE pg_catalog."C",
    "position" integer NOT NULL,
    bytes bytea NOT NULL
);
ALTER TABLE ONLY public.blob_chunks ALTER COLUMN bytes SET STORAGE EXTERNAL;


--
-- Name: blob_cleanup; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.blob_cleanup (
    id bigint NOT NULL,
    cid text NOT NULL COLLATE pg_catalog."C",
    backend text NOT NULL COLLATE pg_catalog."C",
    queued_at timestamp with time zone DEFAULT now() NOT NULL,
    deleting_until timestamp with time zone
);


--
-- Name: blob_cleanup_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.blob_cleanup ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.blob_cleanup_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: blob_leases; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.blob_leases (
    cid text NOT NULL COLLATE pg_catalog."C",
    token uuid DEFAULT gen_random_uuid() NOT NULL,
    backend text NOT NULL COLLATE pg_catalog."C",
    expires_at timestamp with time zone DEFAULT (now() + '01:00:00'::interval) NOT NULL
);


--
-- Name: blob_refs; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.blob_refs (
    account_id bigint NOT NULL,
    path text NOT NULL COLLATE pg_catalog."C",
    cid text NOT NULL COLLATE pg_catalog."C",
    rev bigint NOT NULL
);


--
-- Name: blob_usage; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.blob_usage (
    account_id bigint NOT NULL,
    count bigint NOT NULL,
    bytes bigint NOT NULL
)
WITH (fillfactor='70');


--
-- Name: browser_sessions; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.browser_sessions (
    session_id bigint NOT NULL,
    cookie_hash bytea NOT NULL,
    browser text NOT NULL,
    chosen_at timestamp with time zone DEFAULT now() NOT NULL
);


--
-- Name: commits; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.commits (
    repo_id bigint NOT NULL,
    rev bigint NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    block bytea NOT NULL,
    written text DEFAULT ''::text NOT NULL
);


--
-- Name: dpop_epoch; Type: TABLE; Schema: public; Owner: -
--

CREATE UNLOGGED TABLE public.dpop_epoch (
    single boolean DEFAULT true NOT NULL,
    epoch bigint NOT NULL,
    CONSTRAINT dpop_epoch_single_check CHECK (single)
);


--
-- Name: dpop_markers; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.dpop_markers (
    slot smallint NOT NULL,
    marker bigint NOT NULL
)
PARTITION BY LIST (slot);


--
-- Name: dpop_markers_0; Type: TABLE; Schema: public; Owner: -
--

CREATE UNLOGGED TABLE public.dpop_markers_0 (
    slot smallint NOT NULL,
    marker bigint NOT NULL
)
WITH (autovacuum_enabled='false');


--
-- Name: dpop_markers_1; Type: TABLE; Schema: public; Owner: -
--

CREATE UNLOGGED TABLE public.dpop_markers_1 (
    slot smallint NOT NULL,
    marker bigint NOT NULL
)
WITH (autovacuum_enabled='false');


--
-- Name: dpop_markers_2; Type: TABLE; Schema: public; Owner: -
--

CREATE UNLOGGED TABLE public.dpop_markers_2 (
    slot smallint NOT NULL,
    marker bigint NOT NULL
)
WITH (autovacuum_enabled='false');


--
-- Name: dpop_markers_3; Type: TABLE; Schema: public; Owner: -
--

CREATE UNLOGGED TABLE public.dpop_markers_3 (
    slot smallint NOT NULL,
    marker bigint NOT NULL
)
WITH (autovacuum_enabled='false');


--
-- Name: dpop_markers_4; Type: TABLE; Schema: public; Owner: -
--

CREATE UNLOGGED TABLE public.dpop_markers_4 (
    slot smallint NOT NULL,
    marker bigint NOT NULL
)
WITH (autovacuum_enabled='false');


--
-- Name: dpop_markers_5; Type: TABLE; Schema: public; Owner: -
--

CREATE UNLOGGED TABLE public.dpop_markers_5 (
    slot smallint NOT NULL,
    marker bigint NOT NULL
)
WITH (autovacuum_enabled='false');


--
-- Name: dpop_markers_6; Type: TABLE; Schema: public; Owner: -
--

CREATE UNLOGGED TABLE public.dpop_markers_6 (
    slot smallint NOT NULL,
    marker bigint NOT NULL
)
WITH (autovacuum_enabled='false');


--
-- Name: dpop_markers_7; Type: TABLE; Schema: public; Owner: -
--

CREATE UNLOGGED TABLE public.dpop_markers_7 (
    slot smallint NOT NULL,
    marker bigint NOT NULL
)
WITH (autovacuum_enabled='false');


--
-- Name: email_codes; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.email_codes (
    account_id bigint NOT NULL,
    purpose text NOT NULL,
    digest bytea NOT NULL,
    expires_at timestamp with time zone NOT NULL
);


--
-- Name: event_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.event_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    MAXVALUE 9007199254740991
    CACHE 1;


--
-- Name: events; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.events (
    seq bigint NOT NULL,
    account_id bigint NOT NULL,
    created_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    kind smallint NOT NULL,
    body bytea NOT NULL
)
WITH (toast_tuple_target='8160');
ALTER TABLE ONLY public.events ALTER COLUMN body SET STORAGE EXTERNAL;


--
-- Name: firehose; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.firehose (
    only_row boolean DEFAULT true NOT NULL,
    floor bigint DEFAULT 0 NOT NULL,
    advanced_to bigint DEFAULT 0 NOT NULL,
    lineage text DEFAULT public.current_lineage() NOT NULL,
    CONSTRAINT firehose_only_row_check CHECK (only_row)
);


--
-- Name: host; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.host (
    only_row boolean DEFAULT true NOT NULL,
    key_check bytea,
    takeover_source bytea,
    takeover_finished boolean DEFAULT false NOT NULL,
    CONSTRAINT host_only_row_check CHECK (only_row)
);


--
-- Name: identity_leases; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.identity_leases (
    account_id bigint NOT NULL,
    token bytea,
    expires_at timestamp with time zone NOT NULL
);


--
-- Name: identity_observations; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.identity_observations (
    account_id bigint NOT NULL,
    version bigint DEFAULT 1 NOT NULL,
    fingerprint bytea
);


--
-- Name: invite_codes; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.invite_codes (
    id bigint NOT NULL,
    code text NOT NULL COLLATE pg_catalog."C",
    available integer NOT NULL,
    used integer DEFAULT 0 NOT NULL,
    disabled boolean DEFAULT false NOT NULL,
    for_account text NOT NULL COLLATE pg_catalog."C",
    created_by text NOT NULL COLLATE pg_catalog."C",
    created_at timestamp with time zone DEFAULT now() NOT NULL
);


--
-- Name: invite_codes_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.invite_codes ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.invite_codes_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: invite_uses; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.invite_uses (
    code text NOT NULL COLLATE pg_catalog."C",
    used_by text NOT NULL COLLATE pg_catalog."C",
    used_at timestamp with time zone DEFAULT now() NOT NULL
);


--
-- Name: mail_outbox; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.mail_outbox (
    id bigint NOT NULL,
    letter bytea NOT NULL,
    attempts integer DEFAULT 0 NOT NULL,
    due_at timestamp with time zone DEFAULT now() NOT NULL,
    expires_at timestamp with time zone NOT NULL
);


--
-- Name: mail_outbox_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.mail_outbox ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.mail_outbox_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: nodes; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.nodes (
    repo_id bigint NOT NULL,
    rev bigint NOT NULL,
    layer smallint NOT NULL,
    left_key text NOT NULL COLLATE pg_catalog."C",
    block bytea NOT NULL,
    generation integer DEFAULT 0 NOT NULL,
    last_page bytea
)
WITH (fillfactor='75', toast_tuple_target='8160');
ALTER TABLE ONLY public.nodes ALTER COLUMN block SET STORAGE EXTERNAL;


--
-- Name: oauth_grants; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.oauth_grants (
    session_id bigint NOT NULL,
    account_id bigint NOT NULL,
    client_id text NOT NULL COLLATE pg_catalog."C",
    client_key text COLLATE pg_catalog."C",
    dpop_key text NOT NULL,
    consented_scope text NOT NULL,
    scope text NOT NULL,
    token_id text NOT NULL COLLATE pg_catalog."C",
    refresh_family_hash bytea NOT NULL,
    refresh_hash bytea NOT NULL,
    code_hash bytea,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    refreshed_at timestamp with time zone DEFAULT now() NOT NULL
);


--
-- Name: oauth_requests; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.oauth_requests (
    id text NOT NULL COLLATE pg_catalog."C",
    parameters jsonb NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    device text,
    approved_in bigint,
    consented_scope text,
    code_hash bytea
);


--
-- Name: owed_announcements; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.owed_announcements (
    only_row boolean DEFAULT true NOT NULL,
    after_did text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C",
    spacing interval NOT NULL,
    due_at timestamp with time zone DEFAULT '-infinity'::timestamp with time zone NOT NULL,
    CONSTRAINT owed_announcements_only_row_check CHECK (only_row)
);


--
-- Name: passkeys; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.passkeys (
    id bytea NOT NULL,
    account_id bigint NOT NULL,
    name text NOT NULL,
    transports smallint NOT NULL,
    static_state bytea NOT NULL,
    dynamic_state bytea NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    used_at timestamp with time zone
);


--
-- Name: plc_operations; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.plc_operations (
    account_id bigint NOT NULL,
    operation text NOT NULL,
    effect text NOT NULL,
    handle text COLLATE pg_catalog."C",
    signing_key bytea,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    attempts integer DEFAULT 0 NOT NULL,
    attempted_at timestamp with time zone DEFAULT now() NOT NULL,
    due_at timestamp with time zone DEFAULT (now() + '00:00:10'::interval) NOT NULL,
    CONSTRAINT plc_operations_effect_check CHECK ((effect = ANY (ARRAY['signup'::text, 'handle'::text, 'signing_key'::text, 'announce'::text])))
);


--
-- Name: plc_rotation_keys; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.plc_rotation_keys (
    only_row boolean DEFAULT true NOT NULL,
    sealed bytea NOT NULL,
    CONSTRAINT plc_rotation_keys_only_row_check CHECK (only_row)
);


--
-- Name: preferences; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.preferences (
    account_id bigint NOT NULL,
    entries text[] DEFAULT '{}'::text[] NOT NULL,
    personal text[] DEFAULT '{}'::text[] NOT NULL
);


--
-- Name: public_urls; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.public_urls (
    url text NOT NULL
);


--
-- Name: rate_buckets; Type: TABLE; Schema: public; Owner: -
--

CREATE UNLOGGED TABLE public.rate_buckets (
    digest bytea NOT NULL,
    used bigint NOT NULL,
    closes_at timestamp with time zone NOT NULL
)
WITH (fillfactor='70');


--
-- Name: record_versions; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.record_versions (
    repo_id bigint NOT NULL,
    rev bigint NOT NULL,
    replaced_rev bigint NOT NULL,
    cid_key bigint,
    released boolean DEFAULT false NOT NULL,
    taken_down boolean DEFAULT false NOT NULL,
    path text NOT NULL COLLATE pg_catalog."C",
    cid bytea NOT NULL,
    block bytea NOT NULL
)
WITH (toast_tuple_target='8160');
ALTER TABLE ONLY public.record_versions ALTER COLUMN block SET STORAGE EXTERNAL;


--
-- Name: records; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.records (
    repo_id bigint NOT NULL,
    rev bigint NOT NULL,
    cid_key bigint,
    path text NOT NULL COLLATE pg_catalog."C",
    cid bytea NOT NULL,
    block bytea NOT NULL,
    subject bytea,
    takedown_ref text
)
WITH (toast_tuple_target='8160');
ALTER TABLE ONLY public.records ALTER COLUMN block SET STORAGE EXTERNAL;


--
-- Name: refresh_tokens; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.refresh_tokens (
    id text NOT NULL COLLATE pg_catalog."C",
    session_id bigint NOT NULL,
    successor_id text COLLATE pg_catalog."C",
    expires_at timestamp with time zone NOT NULL
);


--
-- Name: repo_collections; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.repo_collections (
    collection text NOT NULL COLLATE pg_catalog."C",
    repo_id bigint NOT NULL
);


--
-- Name: reserved_keys; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.reserved_keys (
    public_key text NOT NULL COLLATE pg_catalog."C",
    did text COLLATE pg_catalog."C",
    sealed_key bytea NOT NULL,
    expires_at timestamp with time zone NOT NULL
);


--
-- Name: schema_migrations; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.schema_migrations (
    version integer NOT NULL,
    name text NOT NULL,
    contracts boolean NOT NULL,
    applied_at timestamp with time zone DEFAULT now() NOT NULL
);


--
-- Name: second_factors; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.second_factors (
    account_id bigint NOT NULL,
    totp_secret bytea,
    totp_step bigint DEFAULT 0 NOT NULL,
    recovery_hashes bytea[] DEFAULT '{}'::bytea[] NOT NULL,
    failures integer DEFAULT 0 NOT NULL,
    locked_until timestamp with time zone
);


--
-- Name: sessions; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.sessions (
    id bigint NOT NULL,
    account_id bigint NOT NULL,
    kind text NOT NULL,
    app_password_id bigint,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    refreshed_at timestamp with time zone DEFAULT now() NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    CONSTRAINT sessions_kind_check CHECK ((kind = ANY (ARRAY['password'::text, 'app_password'::text, 'privileged_app_password'::text, 'takendown'::text, 'oauth'::text, 'browser'::text])))
);


--
-- Name: spent_service_tokens; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.spent_service_tokens (
    digest bytea NOT NULL,
    expires_at timestamp with time zone NOT NULL
);


--
-- Name: spent_values; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.spent_values (
    digest bytea NOT NULL,
    expires_at timestamp with time zone NOT NULL
);


--
-- Name: withheld_accounts; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.withheld_accounts (
    account_id bigint NOT NULL
);


--
-- Name: dpop_markers_0; Type: TABLE ATTACH; Schema: public; Owner: -
--

ALTER TABLE ONLY public.dpop_markers ATTACH PARTITION public.dpop_markers_0 FOR VALUES IN ('0');


--
-- Name: dpop_markers_1; Type: TABLE ATTACH; Schema: public; Owner: -
--

ALTER TABLE ONLY public.dpop_markers ATTACH PARTITION public.dpop_markers_1 FOR VALUES IN ('1');


--
-- Name: dpop_markers_2; Type: TABLE ATTACH; Schema: public; Owner: -
--

ALTER TABLE ONLY public.dpop_markers ATTACH PARTITION public.dpop_markers_2 FOR VALUES IN ('2');


--
-- Name: dpop_markers_3; Type: TABLE ATTACH; Schema: public; Owner: -
--

ALTER TABLE ONLY public.dpop_markers ATTACH PARTITION public.dpop_markers_3 FOR VALUES IN ('3');


--
-- Name: dpop_markers_4; Type: TABLE ATTACH; Schema: public; Owner: -
--

ALTER TABLE ONLY public.dpop_markers ATTACH PARTITION public.dpop_markers_4 FOR VALUES IN ('4');


--
-- Name: dpop_markers_5; Type: TABLE ATTACH; Schema: public; Owner: -
--

ALTER TABLE ONLY public.dpop_markers ATTACH PARTITION public.dpop_markers_5 FOR VALUES IN ('5');


--
-- Name: dpop_markers_6; Type: TABLE ATTACH; Schema: public; Owner: -
--

ALTER TABLE ONLY public.dpop_markers ATTACH PARTITION public.dpop_markers_6 FOR VALUES IN ('6');


--
-- Name: dpop_markers_7; Type: TABLE ATTACH; Schema: public; Owner: -
--

ALTER TABLE ONLY public.dpop_markers ATTACH PARTITION public.dpop_markers_7 FOR VALUES IN ('7');


--
-- Data for Name: accounts; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.accounts OVERRIDING SYSTEM VALUE VALUES (3, 'did:plc:wrgf2n5sb475lkdsgney73dd', 'renamed.pds.example.com', 'renamed@example.com', NULL, '$argon2id$v=19$m=19456,t=2,p=1$x1BIX6Zy1LS3aXPzic89Rw$Ki2Tusw2aXuwF4A+PRDOVnNvezTCDq6rCzp4QVFXMxU', '\x336da06a58e181bc83c1b01ffa509102e098f911342d8ac8809436cd842949621c49442cb6d381c34380c87d5228bbe67ce319b5b52436752fff1b7167a3', false, NULL, NULL, DEFAULT, NULL, 'pds-example-com-ua3tx-vkd5k', true, 'too many', '2027-01-02 19:03:34.152305+00', false);
INSERT INTO public.accounts OVERRIDING SYSTEM VALUE VALUES (1, 'did:plc:ldpvzritrtjh7c7r7rjtzfvl', 'alice.pds.example.com', 'alice@example.com', '2027-01-02 19:03:34.573861+00', '$argon2id$v=19$m=19456,t=2,p=1$HJUs44wrqYQYB58uJ39vIQ$guXCCcRU7XAxvqIWdXozWo4sBpAU5z/1o9FsVTWel5k', '\x84ee41a2584373e7888a88d3e8035e6ab123a4bda1d50770c3a6829937e88340988dbb54b7143611fe204787a81244c48b34ae0a50b38f9db84698da1565', false, NULL, NULL, DEFAULT, NULL, 'pds-example-com-ua3tx-vkd5k', false, NULL, '2027-01-02 19:03:33.803172+00', false);
INSERT INTO public.accounts OVERRIDING SYSTEM VALUE VALUES (4, 'did:plc:3venetfkejzwpms3fntcvtsr', 'asleep.pds.example.com', 'asleep@example.com', NULL, '$argon2id$v=19$m=19456,t=2,p=1$5YfoU+eirPgubXbRQ9O6+Q$+v7v+XEk982OjyqFhtGkFPg936X7b2fa65sA2CRJDFY', '\x05bdb5ff7b0a7cef4b2b96e7235404bb17f8389d15f2b33765b2cdc7ed33aee8d6a41fb46cc331363a892214c8e7b75e441fb4dee4699b771f2c6f69be33', false, NULL, '2027-01-02 19:03:36.713366+00', DEFAULT, '2100-01-01 00:00:00+00', 'pds-example-com-ua3tx-vkd5k', false, NULL, '2027-01-02 19:03:34.224076+00', false);
INSERT INTO public.accounts OVERRIDING SYSTEM VALUE VALUES (5, 'did:plc:go5vbmh4dzxx3opjlasqjttf', 'banned.pds.example.com', 'banned@example.com', NULL, '$argon2id$v=19$m=19456,t=2,p=1$COba6kpaoU7tm4v2hCA6VQ$wV+KfMLpRHR6KuwY9ji5BRoxwcKKRjwfgJo2yrCU2io', '\xe49f0dc495e421d8f7a1639935d847caad98362a77c113de88b5cd3416ca9cfffa18e2da99eef300b6bb5376f04d2cbf65d256f7c22976b53b0fa6939bc0', false, 'case 7', NULL, DEFAULT, NULL, 'pds-example-com-ua3tx-vkd5k', false, NULL, '2027-01-02 19:03:34.305536+00', false);
INSERT INTO public.accounts OVERRIDING SYSTEM VALUE VALUES (7, 'did:plc:hkypkeydukivjk4pg7eqoz43', 'mover.pds.example.com', 'mover@example.com', NULL, '$argon2id$v=19$m=19456,t=2,p=1$QXs8w5A4kZ4Z4olLnzPrjg$wja9BX02Dlqi3HgEOcF08skFcH2nxJX7AXZ4tDqqYJA', '\xf98dfafd57d3aa12b43271a906bd8a7bc5297adf82752b37d1285e376d60ccf17f3c4a7d4b9f8a1dace4f63fcd56b7ac0abff83fd98b59095c715543cae5', false, NULL, '2027-01-02 19:03:37.135965+00', DEFAULT, NULL, 'pds-example-com-ua3tx-vkd5k', false, NULL, '2027-01-02 19:03:37.135965+00', false);
INSERT INTO public.accounts OVERRIDING SYSTEM VALUE VALUES (2, 'did:plc:gw2wn736ctgrbc4kft5mupza', 'guarded.pds.example.com', 'guarded@example.com', '2027-01-02 19:03:34.703093+00', '$argon2id$v=19$m=19456,t=2,p=1$oe3LPuCRrtNAMeo13hZlkQ$fWGlXFeo5lzVIrxLajzhHmjmHHHPzI9MBvEZq6x1IKU', '\xc6d23574c29b9a32dc0ee5a7b963d4963b8277a6fd12f37b2c550da6f98fe99b8722719340151452eeaa73da05a12bd4d29e387ec780872a101bcc7e6e37', false, NULL, NULL, DEFAULT, NULL, 'pds-example-com-ua3tx-vkd5k', false, NULL, '2027-01-02 19:03:34.055911+00', true);
INSERT INTO public.accounts OVERRIDING SYSTEM VALUE VALUES (8, 'did:plc:po6cjcv6xkrbdsj77yt6utf2', 'pending.pds.example.com', 'pending@example.com', NULL, '$argon2id$v=19$m=19456,t=2,p=1$UPFZ1aL+NKbuzUpQssHeIA$DDNavBWmitUOdO5BU1WIVyImDy1Rclspcq+gv/pJryE', '\x284455990c9709161248b3d79b22cab3621d5b12ec796fdbeefe71da513cd95b71dd931e2d9c821bb98e72c6444e6f18cf3f91f8ab9d572692837adba056', true, NULL, NULL, DEFAULT, NULL, 'pds-example-com-ua3tx-vkd5k', false, NULL, '2027-01-02 19:03:37.428339+00', false);


--
-- Data for Name: app_passwords; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.app_passwords OVERRIDING SYSTEM VALUE VALUES (1, 1, 'bot', '99b1facb0b9903df9e83b327e1103d195c8bea644a5749729dbfbf7b21c4ba31', false, '2027-01-02 19:03:35.031135+00');
INSERT INTO public.app_passwords OVERRIDING SYSTEM VALUE VALUES (2, 1, 'chat', 'ed259d12f6f41649ff994c545e6a822187294f6a992a03cbcb23d0e002738a95', true, '2027-01-02 19:03:35.058963+00');


--
-- Data for Name: audit_log; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.audit_log OVERRIDING SYSTEM VALUE VALUES (1, '2027-01-02 19:03:33.698402+00', 'admin', 'atoll.invites.create', NULL, '{"count":1,"uses":20}');
INSERT INTO public.audit_log OVERRIDING SYSTEM VALUE VALUES (2, '2027-01-02 19:03:34.422883+00', 'admin', 'atoll.invites.create', 'did:plc:ldpvzritrtjh7c7r7rjtzfvl', '{"count":1,"uses":1}');
INSERT INTO public.audit_log OVERRIDING SYSTEM VALUE VALUES (3, '2027-01-02 19:03:34.427284+00', 'admin', 'atoll.invites.create', NULL, '{"count":1,"uses":1}');
INSERT INTO public.audit_log OVERRIDING SYSTEM VALUE VALUES (4, '2027-01-02 19:03:34.433489+00', 'admin', 'atoll.invites.disable', NULL, '{"accounts":[],"disabled":1}');
INSERT INTO public.audit_log OVERRIDING SYSTEM VALUE VALUES (5, '2027-01-02 19:03:34.446002+00', 'admin', 'atoll.accounts.invites', 'did:plc:wrgf2n5sb475lkdsgney73dd', '{"disabled":true,"note":"too many"}');
INSERT INTO public.audit_log OVERRIDING SYSTEM VALUE VALUES (6, '2027-01-02 19:03:35.289111+00', 'admin', 'atoll.records.takedown', 'did:plc:ldpvzritrtjh7c7r7rjtzfvl', '{"after":"case 7","before":null,"cid":"bafyreicn766s4jlysxpiqkeovt57cxexo24tqyqvziluzpndwbp42o7piu","path":"com.example.note/hidden"}');
INSERT INTO public.audit_log OVERRIDING SYSTEM VALUE VALUES (7, '2027-01-02 19:03:35.311483+00', 'admin', 'atoll.blobs.takedown', 'did:plc:ldpvzritrtjh7c7r7rjtzfvl', '{"after":"case 7","before":null,"cid":"bafkreihfms2aqhl2t2sladnnuu55vzymtg4hw36oq2pqypou2k72dzj6dq"}');
INSERT INTO public.audit_log OVERRIDING SYSTEM VALUE VALUES (8, '2027-01-02 19:03:36.723216+00', 'admin', 'atoll.accounts.takedown', 'did:plc:go5vbmh4dzxx3opjlasqjttf', '{"after":"takendown","before":"active","ref":"case 7"}');
INSERT INTO public.audit_log OVERRIDING SYSTEM VALUE VALUES (9, '2027-01-02 19:03:36.922321+00', 'operator', 'atoll.accounts.delete', 'did:plc:6fntpz3cjw6d2rtqcmjexryv', '{"before":"active"}');


--
-- Data for Name: blob_chunks; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.blob_chunks VALUES ('bafkreiarqxzx2m5q7cpdghyqdji3xdsrczoh57nblfilq2r6xs5tmp4jry', 0, '\x64656c65746564');
INSERT INTO public.blob_chunks VALUES ('bafkreiensbwwd6jms2ldq7swn3hoevnxgpdzknqhifz2r2vzcw5nfup2fa', 0, '\x737461676564');
INSERT INTO public.blob_chunks VALUES ('bafkreihfms2aqhl2t2sladnnuu55vzymtg4hw36oq2pqypou2k72dzj6dq', 0, '\x68696464656e');
INSERT INTO public.blob_chunks VALUES ('bafkreifjikzxzt5plkatwfbszkratjb3tuke4r5nbxqvjhbitqst4vlm2u', 0, '\x706f737467726573');


--
-- Data for Name: blob_cleanup; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.blob_cleanup OVERRIDING SYSTEM VALUE VALUES (1, 'bafkreiarqxzx2m5q7cpdghyqdji3xdsrczoh57nblfilq2r6xs5tmp4jry', 'postgres', '2027-01-02 19:03:35.22341+00', NULL);


--
-- Data for Name: blob_leases; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.blob_leases VALUES ('bafkreigvclmw5iy2wc43xg3g3jymjvtv67nwk5iy6s3mbtdnlar6nwsvbe', '425a5605-d240-42e8-b373-abe53f9dad1f', 's3', '2027-01-02 20:03:37.48444+00');


--
-- Data for Name: blob_refs; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.blob_refs VALUES (1, 'com.example.note/hidden', 'bafkreihfms2aqhl2t2sladnnuu55vzymtg4hw36oq2pqypou2k72dzj6dq', 1842090614020387877);
INSERT INTO public.blob_refs VALUES (1, 'com.example.note/postgres', 'bafkreifjikzxzt5plkatwfbszkratjb3tuke4r5nbxqvjhbitqst4vlm2u', 1842090614770819065);
INSERT INTO public.blob_refs VALUES (1, 'com.example.note/disk', 'bafkreiaqitpmoidorv6j7o2k5d3wmzuea3jfm76h7qnbmcu5i4apz6hy5e', 1842090615126477467);
INSERT INTO public.blob_refs VALUES (1, 'com.example.note/s3', 'bafkreicbeqvz7lsw7lkonz357yz4wggryp6fqp4yrtzf56ps3g7a2ralxm', 1842090615464452168);
INSERT INTO public.blob_refs VALUES (7, 'com.example.note/missing', 'bafkreih7uy2yhx5gobvypuuexbvq22j2cypeqqfk2lc46225e7b3syq7pu', 1842090615972933704);


--
-- Data for Name: blob_usage; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.blob_usage VALUES (1, 5, 26);


--
-- Data for Name: blobs; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.blobs VALUES (1, 'bafkreiensbwwd6jms2ldq7swn3hoevnxgpdzknqhifz2r2vzcw5nfup2fa', 'postgres', 'application/octet-stream', 6, false, '2027-01-02 19:03:35.233973+00', NULL);
INSERT INTO public.blobs VALUES (1, 'bafkreihfms2aqhl2t2sladnnuu55vzymtg4hw36oq2pqypou2k72dzj6dq', 'postgres', 'application/octet-stream', 6, true, NULL, 'case 7');
INSERT INTO public.blobs VALUES (1, 'bafkreifjikzxzt5plkatwfbszkratjb3tuke4r5nbxqvjhbitqst4vlm2u', 'postgres', 'application/octet-stream', 8, true, NULL, NULL);
INSERT INTO public.blobs VALUES (1, 'bafkreiaqitpmoidorv6j7o2k5d3wmzuea3jfm76h7qnbmcu5i4apz6hy5e', 'disk', 'application/octet-stream', 4, true, NULL, NULL);
INSERT INTO public.blobs VALUES (1, 'bafkreicbeqvz7lsw7lkonz357yz4wggryp6fqp4yrtzf56ps3g7a2ralxm', 's3', 'application/octet-stream', 2, true, NULL, NULL);


--
-- Data for Name: browser_sessions; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.browser_sessions VALUES (916921672879292743, '\xb6a33278713bd5751ad1ce5877c25347ebf16b9ff81323a329c9f5d5db64f846', 'A browser', '2027-01-02 19:03:37.21535+00');
INSERT INTO public.browser_sessions VALUES (6190610900057992966, '\x07ef1e8c4d43b9b33f1119d92bada1d0dcea1a25cf29fa2b638dd8dab49eb6dd', 'A browser', '2027-01-02 19:03:37.330577+00');


--
-- Data for Name: commits; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.commits VALUES (1, 1842090612648139813, '2027-01-02 19:03:33.904697+00', '\xa66364696478206469643a706c633a6c6470767a72697472746a683763377237726a747a66766c637265766d336e3635666f77336a6d723337637369675840590add015f7ce4ab678409cd8e57ca3d664c23d4108295be26199c044571b0341f0f9a129e4920049ac6086570c00c107f5fd44c5c21ed3ec7e27a94129bf2576464617461d82a582500017112209dfefe61dd76ea3dcae5023880b08379d57adf20482d6fdbe2759289f647677b6470726576f66776657273696f6e03', '');
INSERT INTO public.commits VALUES (2, 1842090612829203493, '2027-01-02 19:03:34.082792+00', '\xa66364696478206469643a706c633a677732776e373336637467726263346b6674356d75707a61637265766d336e3635666f776177636633376373696758407a3e1fdb7509204dfe5f1d6394806265076095ca9b2513e55781ba43af61565c233589121c8304f83a472b9ed00fde29e4cd226c65fe1969f787dfb803e163af6464617461d82a582500017112209dfefe61dd76ea3dcae5023880b08379d57adf20482d6fdbe2759289f647677b6470726576f66776657273696f6e03', '');
INSERT INTO public.commits VALUES (3, 1842090612923582501, '2027-01-02 19:03:34.173704+00', '\xa66364696478206469643a706c633a77726766326e3573623437356c6b6473676e657937336464637265766d336e3635666f776471636d33376373696758400af1d2ad42a404c1d1e49e177e9179e3fde6b4d4e417fd8320a9db1e590eb3f270954d9c8a7caa733b1f894404cd33acc0c21f0a9c2ece8d182754dfc49328d46464617461d82a582500017112209dfefe61dd76ea3dcae5023880b08379d57adf20482d6fdbe2759289f647677b6470726576f66776657273696f6e03', '');
INSERT INTO public.commits VALUES (4, 1842090612994331685, '2027-01-02 19:03:34.250195+00', '\xa66364696478206469643a706c633a3376656e6574666b656a7a77706d7333666e746376747372637265766d336e3635666f77667472703337637369675840f062b930f5cc556e9cc4b017cf19c4ef2cbcee3ca5d1092f50082a75b6b7892517ee04bf26758577c478721efbc77ebceabd09fb963f0fe721b00ae2f695bbec6464617461d82a582500017112209dfefe61dd76ea3dcae5023880b08379d57adf20482d6fdbe2759289f647677b6470726576f66776657273696f6e03', '');
INSERT INTO public.commits VALUES (5, 1842090613075510309, '2027-01-02 19:03:34.327336+00', '\xa66364696478206469643a706c633a676f3576626d6834647a7878336f706a6c6173716a747466637265766d336e3635666f77696237333337637369675840c1dd96b1ed163206b220360691cd2933745921472c482747892d75c1085b103d41c1ef1a484acb26a7bf335720b732bd1120fb6da36173bebfefe7619142041c6464617461d82a582500017112209dfefe61dd76ea3dcae5023880b08379d57adf20482d6fdbe2759289f647677b6470726576f66776657273696f6e03', '');
INSERT INTO public.commits VALUES (1, 1842090613882663973, '2027-01-02 19:03:35.139387+00', '\xa66364696478206469643a706c633a6c6470767a72697472746a683763377237726a747a66766c637265766d336e3635666f78616378683337637369675840ffab017bda5d2b4dd5aa034129dcbf2c768d522a3fd5476b620e47166ac3d4215cc6b7845fcf6cf77cd83f34c421a2f4c84372a39b3e8ce37d8901282dd187ef6464617461d82a582500017112203ceccf9f1d61a7bf48e5589a5824feb0987e74e96e68910411ef082b15f42a9b6470726576f66776657273696f6e03', 'app.bsky.graph.follow/3n65foxaans37');
INSERT INTO public.commits VALUES (1, 1842090613925215269, '2027-01-02 19:03:35.161847+00', '\xa66364696478206469643a706c633a6c6470767a72697472746a683763377237726a747a66766c637265766d336e3635666f78626c6a7a3337637369675840587c82e13986f0bc6b537f676c6f594c76b1ef01760862d49e9f01abb82594660cba66e0620248679665c66cb6a70e302e772adcfc3b1ea413f91fd92229227e6464617461d82a582500017112200d8f5443434469456bf6de964eefb321af7952bdb67e8d681f7e15933617bc556470726576f66776657273696f6e03', 'com.example.note/edited');
INSERT INTO public.commits VALUES (1, 1842090613937891365, '2027-01-02 19:03:35.174293+00', '\xa66364696478206469643a706c633a6c6470767a72697472746a683763377237726a747a66766c637265766d336e3635666f7862786d753337637369675840814f62f3a5c35b64feb9bfb623ee102c5ce53caf917016321ddeff352650b2e90ef0a19950e14d48da0f0122fe25d030e6ac4ae30e8c6e37dc1958ce3e2321ae6464617461d82a58250001711220a3ed8980c2b4db1d3b0faef2cf2e1615b9499e57d80c7478572715a49c9268126470726576f66776657273696f6e03', 'com.example.note/edited');
INSERT INTO public.commits VALUES (1, 1842090613951749157, '2027-01-02 19:03:35.188241+00', '\xa66364696478206469643a706c633a6c6470767a72697472746a683763377237726a747a66766c637265766d336e3635666f7863657472333763736967584004b4e1fc8970acd32faeeea585814ff396427404193b026ac2f6dad9ecbdb96a1f980f8a47d18c1b495d31487cf670ec7c0a576face5566eb65969a550efbd696464617461d82a5825000171122001c035b7bd3790694b717f0a2d696eede7767a69f184d07c0e60f8c5e37054a16470726576f66776657273696f6e03', 'com.example.note/n0 com.example.note/n1 com.example.note/n2 com.example.note/n3 com.example.note/n4 com.example.note/n5 com.example.note/n6 com.example.note/n7 com.example.note/n8 com.example.note/n9');
INSERT INTO public.commits VALUES (1, 1842090613979273253, '2027-01-02 19:03:35.216772+00', '\xa66364696478206469643a706c633a6c6470767a72697472746a683763377237726a747a66766c637265766d336e3635666f7864373371333763736967584030531264352e632e89d876646f69a9f0cda475d6dd00c0f9210730289b3f188a2b768c10b4d3f80500242eeb0568591df7457e87f4931b7ff29b80a526d0db666464617461d82a58250001711220d2cb75f3ba95d6496645609ef4cd0ac77afe4d33c0b64d0a664c86b68182c7e36470726576f66776657273696f6e03', 'com.example.note/deleted');
INSERT INTO public.commits VALUES (1, 1842090613988392997, '2027-01-02 19:03:35.22341+00', '\xa66364696478206469643a706c633a6c6470767a72697472746a683763377237726a747a66766c637265766d336e3635666f78646873323337637369675840b4e214b6940983404a85ba4022bd30beb881c5830e0c1c522475ee6452cd425d2249470acedd11b757060fa766e77c1dcaa0be2a678d49432373ae6e3506f7616464617461d82a5825000171122001c035b7bd3790694b717f0a2d696eede7767a69f184d07c0e60f8c5e37054a16470726576f66776657273696f6e03', '');
INSERT INTO public.commits VALUES (1, 1842090614020387877, '2027-01-02 19:03:35.25702+00', '\xa66364696478206469643a706c633a6c6470767a72697472746a683763377237726a747a66766c637265766d336e3635666f78656763683337637369675840e5db795dac78bd32ae96e3477bdbc0b10da7872b24d8c580a7d66f6b924118222c4f944794f6917da90e59d87c8f197f7064b42e07b493014140a454d64a0ad86464617461d82a58250001711220376f7b606877f594edee74ed47b2e6004db51bb8c30e1ecd55feaf4f1328cbc76470726576f66776657273696f6e03', 'com.example.note/hidden');
INSERT INTO public.commits VALUES (1, 1842090614770819065, '2027-01-02 19:03:35.998654+00', '\xa66364696478206469643a706c633a6c6470767a72697472746a683763377237726a747a66766c637265766d336e3635666f79327278727a74637369675840ee127103f555dcf97e2d261741936a9840f5f09f34c63e7297a926c711e80ff777dd53d61d041045d48af2d383d243dc8701af0f051c787ad87dbb5dd4b4b2196464617461d82a5825000171122048b47d353cb989cb5ff593c75c944af0ebc6ad3a6a550043345ad3e3c3a74d4a6470726576f66776657273696f6e03', 'com.example.note/postgres');
INSERT INTO public.commits VALUES (1, 1842090615126477467, '2027-01-02 19:03:36.348295+00', '\xa66364696478206469643a706c633a6c6470767a72697472746a683763377237726a747a66766c637265766d336e3635666f796666356d6f766373696758407ab69f257a50355d78ba6e1041f5a3343c83c1345a28313607146cddd1df04ca4daacf07b9e8282ea21900dd572b3e091e107ec3a44acd85fbe57e60432fa4b36464617461d82a5825000171122037c09e0df4a2c72602c072446c3e5ffc6d107dfdcae6d8b4d8b7d33f851b7d116470726576f66776657273696f6e03', 'com.example.note/disk');
INSERT INTO public.commits VALUES (1, 1842090615464452168, '2027-01-02 19:03:36.677216+00', '\xa66364696478206469643a706c633a6c6470767a72697472746a683763377237726a747a66766c637265766d336e3635666f79706868733463637369675840b029c35b05d429322e7b4f4416547d4fe30e16dc09eb6d267adc1be39ddfedd85cc7570aed505e9495f15af8bdb53e9036b5820b04b168e43ed122d4113257c46464617461d82a582500017112207f51ff8acd48da22ebb8beb5951bc932f49eff4224a3cdf65f77ada20692fce56470726576f66776657273696f6e03', 'com.example.note/s3');
INSERT INTO public.commits VALUES (4, 1842090615493729352, '2027-01-02 19:03:36.693505+00', '\xa66364696478206469643a706c633a3376656e6574666b656a7a77706d7333666e746376747372637265766d336e3635666f79716466623463637369675840f0d074a4bffef9b14dabd7f0982574a58ce2f1544b5ee6c78e5a8720107930bd20f74ccc0c27357d2730bb15b72966e586f9a1f424af1b3400c1360acc3f26ad6464617461d82a582500017112204027922919487a37d0844f01483ee5fc261cfb93089d70f82d48c89ade5937c36470726576f66776657273696f6e03', 'com.example.note/only');
INSERT INTO public.commits VALUES (5, 1842090615498885192, '2027-01-02 19:03:36.699495+00', '\xa66364696478206469643a706c633a676f3576626d6834647a7878336f706a6c6173716a747466637265766d336e3635666f797169636d346363736967584088855cdc50ee0385a2c884795e55f8d9ff9b85ca3cfd78977ac42012c02e6df214b06f57f7a8d266ab767264ccc08c88b0d3f20646e30ab32c7886e3c451613d6464617461d82a582500017112204027922919487a37d0844f01483ee5fc261cfb93089d70f82d48c89ade5937c36470726576f66776657273696f6e03', 'com.example.note/only');
INSERT INTO public.commits VALUES (7, 1842090615951665224, '2027-01-02 19:03:37.135965+00', '\xa66364696478206469643a706c633a686b79706b657964756b69766a6b3470673765716f7a3433637265766d336e3635666f7a3579346534636373696758400e8e11eb4249860e1f7c075d15dee05e572dc439afd130dacee4b74a967a98c33a93c251604ff96a2102073327c57a04f1eef7e7e6b1dc3c6ba9822a66aa85666464617461d82a582500017112209dfefe61dd76ea3dcae5023880b08379d57adf20482d6fdbe2759289f647677b6470726576f66776657273696f6e03', '');
INSERT INTO public.commits VALUES (7, 1842090615972933704, '2027-01-02 19:03:37.160111+00', '\xa66364696478206469643a706c633a686b79706b657964756b69766a6b3470673765716f7a3433637265766d336e3635666f7a366d66673463637369675840bea649dbbc07c33800bfe7a3d2f245906e7f4862e701c455b72fb8143b78513f545db0fe9fe8c150dc98ae637a6cda7850834d81770c302af46e1f3b31b759316464617461d82a5825000171122012961105047122eb8ce5b1e582da8c24bacd73c5b5b9fba2c3772782415527106470726576f66776657273696f6e03', '');


--
-- Data for Name: dpop_epoch; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.dpop_epoch VALUES (true, 1211846239924419273);


--
-- Data for Name: dpop_markers_0; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: dpop_markers_1; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: dpop_markers_2; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: dpop_markers_3; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: dpop_markers_4; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: dpop_markers_5; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: dpop_markers_6; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.dpop_markers_6 VALUES (6, 8808461725562111873);
INSERT INTO public.dpop_markers_6 VALUES (6, 8091429100807653082);
INSERT INTO public.dpop_markers_6 VALUES (6, 4939417060421867933);


--
-- Data for Name: dpop_markers_7; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: email_codes; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.email_codes VALUES (4, 'reset_password', '\xca1cafc401f3cef18e045f166848a4490175b79d9de5af8e8db1a988ec0a4f06', '2027-01-02 19:18:34.718948+00');
INSERT INTO public.email_codes VALUES (3, 'confirm_email', '\x44bd9de0a2913c19d28138edeb563eeefca242e07073cbb659885beff7076667', '2027-01-02 19:18:37.472417+00');


--
-- Data for Name: events; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.events VALUES (1, 1, '2027-01-02 19:03:33.934106+00', 3, '\xa36364696478206469643a706c633a6c6470767a72697472746a683763377237726a747a66766c6474696d657818323032372d30312d30325431393a30333a33332e3932385a6668616e646c6575616c6963652e7064732e6578616d706c652e636f6d');
INSERT INTO public.events VALUES (2, 1, '2027-01-02 19:03:33.934288+00', 4, '\xa36364696478206469643a706c633a6c6470767a72697472746a683763377237726a747a66766c6474696d657818323032372d30312d30325431393a30333a33332e3932385a66616374697665f5');
INSERT INTO public.events VALUES (3, 1, '2027-01-02 19:03:33.934291+00', 1, '\xaa636f707380637265766d336e3635666f77336a6d723337647265706f78206469643a706c633a6c6470767a72697472746a683763377237726a747a66766c6474696d657818323032372d30312d30325431393a30333a33332e3932385a65626c6f6273806573696e6365f666626c6f636b735901493aa265726f6f747381d82a58250001711220a0cc460063a7f3e6d8254fbf54d69be26f799d49fdc7b905e1610874f94497d76776657273696f6e01e00101711220a0cc460063a7f3e6d8254fbf54d69be26f799d49fdc7b905e1610874f94497d7a66364696478206469643a706c633a6c6470767a72697472746a683763377237726a747a66766c637265766d336e3635666f77336a6d723337637369675840590add015f7ce4ab678409cd8e57ca3d664c23d4108295be26199c044571b0341f0f9a129e4920049ac6086570c00c107f5fd44c5c21ed3ec7e27a94129bf2576464617461d82a582500017112209dfefe61dd76ea3dcae5023880b08379d57adf20482d6fdbe2759289f647677b6470726576f66776657273696f6e032b017112209dfefe61dd76ea3dcae5023880b08379d57adf20482d6fdbe2759289f647677ba2616580616cf666636f6d6d6974d82a58250001711220a0cc460063a7f3e6d8254fbf54d69be26f799d49fdc7b905e1610874f94497d766726562617365f466746f6f426967f4');
INSERT INTO public.events VALUES (4, 1, '2027-01-02 19:03:33.934293+00', 2, '\xa46364696478206469643a706c633a6c6470767a72697472746a683763377237726a747a66766c637265766d336e3635666f77336a6d7233376474696d657818323032372d30312d30325431393a30333a33332e3932385a66626c6f636b7359011d3aa265726f6f747381d82a58250001711220a0cc460063a7f3e6d8254fbf54d69be26f799d49fdc7b905e1610874f94497d76776657273696f6e01e00101711220a0cc460063a7f3e6d8254fbf54d69be26f799d49fdc7b905e1610874f94497d7a66364696478206469643a706c633a6c6470767a72697472746a683763377237726a747a66766c637265766d336e3635666f77336a6d723337637369675840590add015f7ce4ab678409cd8e57ca3d664c23d4108295be26199c044571b0341f0f9a129e4920049ac6086570c00c107f5fd44c5c21ed3ec7e27a94129bf2576464617461d82a582500017112209dfefe61dd76ea3dcae5023880b08379d57adf20482d6fdbe2759289f647677b6470726576f66776657273696f6e03');
INSERT INTO public.events VALUES (5, 2, '2027-01-02 19:03:34.094056+00', 3, '\xa36364696478206469643a706c633a677732776e373336637467726263346b6674356d75707a616474696d657818323032372d30312d30325431393a30333a33342e3039325a6668616e646c6577677561726465642e7064732e6578616d706c652e636f6d');
INSERT INTO public.events VALUES (6, 2, '2027-01-02 19:03:34.094072+00', 4, '\xa36364696478206469643a706c633a677732776e373336637467726263346b6674356d75707a616474696d657818323032372d30312d30325431393a30333a33342e3039335a66616374697665f5');
INSERT INTO public.events VALUES (7, 2, '2027-01-02 19:03:34.094075+00', 1, '\xaa636f707380637265766d336e3635666f77617763663337647265706f78206469643a706c633a677732776e373336637467726263346b6674356d75707a616474696d657818323032372d30312d30325431393a30333a33342e3039325a65626c6f6273806573696e6365f666626c6f636b735901493aa265726f6f747381d82a58250001711220021b3d24e47af0f732e2ccba37522c33b4833e863550f1ee8cdfbe11e3871da66776657273696f6e01e00101711220021b3d24e47af0f732e2ccba37522c33b4833e863550f1ee8cdfbe11e3871da6a66364696478206469643a706c633a677732776e373336637467726263346b6674356d75707a61637265766d336e3635666f776177636633376373696758407a3e1fdb7509204dfe5f1d6394806265076095ca9b2513e55781ba43af61565c233589121c8304f83a472b9ed00fde29e4cd226c65fe1969f787dfb803e163af6464617461d82a582500017112209dfefe61dd76ea3dcae5023880b08379d57adf20482d6fdbe2759289f647677b6470726576f66776657273696f6e032b017112209dfefe61dd76ea3dcae5023880b08379d57adf20482d6fdbe2759289f647677ba2616580616cf666636f6d6d6974d82a58250001711220021b3d24e47af0f732e2ccba37522c33b4833e863550f1ee8cdfbe11e3871da666726562617365f466746f6f426967f4');
INSERT INTO public.events VALUES (8, 2, '2027-01-02 19:03:34.094077+00', 2, '\xa46364696478206469643a706c633a677732776e373336637467726263346b6674356d75707a61637265766d336e3635666f776177636633376474696d657818323032372d30312d30325431393a30333a33342e3039325a66626c6f636b7359011d3aa265726f6f747381d82a58250001711220021b3d24e47af0f732e2ccba37522c33b4833e863550f1ee8cdfbe11e3871da66776657273696f6e01e00101711220021b3d24e47af0f732e2ccba37522c33b4833e863550f1ee8cdfbe11e3871da6a66364696478206469643a706c633a677732776e373336637467726263346b6674356d75707a61637265766d336e3635666f776177636633376373696758407a3e1fdb7509204dfe5f1d6394806265076095ca9b2513e55781ba43af61565c233589121c8304f83a472b9ed00fde29e4cd226c65fe1969f787dfb803e163af6464617461d82a582500017112209dfefe61dd76ea3dcae5023880b08379d57adf20482d6fdbe2759289f647677b6470726576f66776657273696f6e03');
INSERT INTO public.events VALUES (9, 3, '2027-01-02 19:03:34.184263+00', 3, '\xa36364696478206469643a706c633a77726766326e3573623437356c6b6473676e6579373364646474696d657818323032372d30312d30325431393a30333a33342e3138335a6668616e646c657772656e616d65642e7064732e6578616d706c652e636f6d');
INSERT INTO public.events VALUES (10, 3, '2027-01-02 19:03:34.184277+00', 4, '\xa36364696478206469643a706c633a77726766326e3573623437356c6b6473676e6579373364646474696d657818323032372d30312d30325431393a30333a33342e3138335a66616374697665f5');
INSERT INTO public.events VALUES (11, 3, '2027-01-02 19:03:34.184279+00', 1, '\xaa636f707380637265766d336e3635666f776471636d3337647265706f78206469643a706c633a77726766326e3573623437356c6b6473676e6579373364646474696d657818323032372d30312d30325431393a30333a33342e3138335a65626c6f6273806573696e6365f666626c6f636b735901493aa265726f6f747381d82a58250001711220f04d36000d107c8c4f4b8890099d4f7cc64a7fedb6647c1e4d6f021412a420d86776657273696f6e01e00101711220f04d36000d107c8c4f4b8890099d4f7cc64a7fedb6647c1e4d6f021412a420d8a66364696478206469643a706c633a77726766326e3573623437356c6b6473676e657937336464637265766d336e3635666f776471636d33376373696758400af1d2ad42a404c1d1e49e177e9179e3fde6b4d4e417fd8320a9db1e590eb3f270954d9c8a7caa733b1f894404cd33acc0c21f0a9c2ece8d182754dfc49328d46464617461d82a582500017112209dfefe61dd76ea3dcae5023880b08379d57adf20482d6fdbe2759289f647677b6470726576f66776657273696f6e032b017112209dfefe61dd76ea3dcae5023880b08379d57adf20482d6fdbe2759289f647677ba2616580616cf666636f6d6d6974d82a58250001711220f04d36000d107c8c4f4b8890099d4f7cc64a7fedb6647c1e4d6f021412a420d866726562617365f466746f6f426967f4');
INSERT INTO public.events VALUES (12, 3, '2027-01-02 19:03:34.184282+00', 2, '\xa46364696478206469643a706c633a77726766326e3573623437356c6b6473676e657937336464637265766d336e3635666f776471636d33376474696d657818323032372d30312d30325431393a30333a33342e3138335a66626c6f636b7359011d3aa265726f6f747381d82a58250001711220f04d36000d107c8c4f4b8890099d4f7cc64a7fedb6647c1e4d6f021412a420d86776657273696f6e01e00101711220f04d36000d107c8c4f4b8890099d4f7cc64a7fedb6647c1e4d6f021412a420d8a66364696478206469643a706c633a77726766326e3573623437356c6b6473676e657937336464637265766d336e3635666f776471636d33376373696758400af1d2ad42a404c1d1e49e177e9179e3fde6b4d4e417fd8320a9db1e590eb3f270954d9c8a7caa733b1f894404cd33acc0c21f0a9c2ece8d182754dfc49328d46464617461d82a582500017112209dfefe61dd76ea3dcae5023880b08379d57adf20482d6fdbe2759289f647677b6470726576f66776657273696f6e03');
INSERT INTO public.events VALUES (13, 4, '2027-01-02 19:03:34.253051+00', 3, '\xa36364696478206469643a706c633a3376656e6574666b656a7a77706d7333666e7463767473726474696d657818323032372d30312d30325431393a30333a33342e3235325a6668616e646c657661736c6565702e7064732e6578616d706c652e636f6d');
INSERT INTO public.events VALUES (14, 4, '2027-01-02 19:03:34.253061+00', 4, '\xa36364696478206469643a706c633a3376656e6574666b656a7a77706d7333666e7463767473726474696d657818323032372d30312d30325431393a30333a33342e3235325a66616374697665f5');
INSERT INTO public.events VALUES (15, 4, '2027-01-02 19:03:34.253063+00', 1, '\xaa636f707380637265766d336e3635666f77667472703337647265706f78206469643a706c633a3376656e6574666b656a7a77706d7333666e7463767473726474696d657818323032372d30312d30325431393a30333a33342e3235325a65626c6f6273806573696e6365f666626c6f636b735901493aa265726f6f747381d82a582500017112209165d3921d8bdc21a165c58d780cb11b9ca3508d957b73acb92e9c542d4650ff6776657273696f6e01e001017112209165d3921d8bdc21a165c58d780cb11b9ca3508d957b73acb92e9c542d4650ffa66364696478206469643a706c633a3376656e6574666b656a7a77706d7333666e746376747372637265766d336e3635666f77667472703337637369675840f062b930f5cc556e9cc4b017cf19c4ef2cbcee3ca5d1092f50082a75b6b7892517ee04bf26758577c478721efbc77ebceabd09fb963f0fe721b00ae2f695bbec6464617461d82a582500017112209dfefe61dd76ea3dcae5023880b08379d57adf20482d6fdbe2759289f647677b6470726576f66776657273696f6e032b017112209dfefe61dd76ea3dcae5023880b08379d57adf20482d6fdbe2759289f647677ba2616580616cf666636f6d6d6974d82a582500017112209165d3921d8bdc21a165c58d780cb11b9ca3508d957b73acb92e9c542d4650ff66726562617365f466746f6f426967f4');
INSERT INTO public.events VALUES (16, 4, '2027-01-02 19:03:34.253065+00', 2, '\xa46364696478206469643a706c633a3376656e6574666b656a7a77706d7333666e746376747372637265766d336e3635666f776674727033376474696d657818323032372d30312d30325431393a30333a33342e3235325a66626c6f636b7359011d3aa265726f6f747381d82a582500017112209165d3921d8bdc21a165c58d780cb11b9ca3508d957b73acb92e9c542d4650ff6776657273696f6e01e001017112209165d3921d8bdc21a165c58d780cb11b9ca3508d957b73acb92e9c542d4650ffa66364696478206469643a706c633a3376656e6574666b656a7a77706d7333666e746376747372637265766d336e3635666f77667472703337637369675840f062b930f5cc556e9cc4b017cf19c4ef2cbcee3ca5d1092f50082a75b6b7892517ee04bf26758577c478721efbc77ebceabd09fb963f0fe721b00ae2f695bbec6464617461d82a582500017112209dfefe61dd76ea3dcae5023880b08379d57adf20482d6fdbe2759289f647677b6470726576f66776657273696f6e03');
INSERT INTO public.events VALUES (17, 5, '2027-01-02 19:03:34.333034+00', 3, '\xa36364696478206469643a706c633a676f3576626d6834647a7878336f706a6c6173716a7474666474696d657818323032372d30312d30325431393a30333a33342e3333325a6668616e646c657662616e6e65642e7064732e6578616d706c652e636f6d');
INSERT INTO public.events VALUES (18, 5, '2027-01-02 19:03:34.333048+00', 4, '\xa36364696478206469643a706c633a676f3576626d6834647a7878336f706a6c6173716a7474666474696d657818323032372d30312d30325431393a30333a33342e3333325a66616374697665f5');
INSERT INTO public.events VALUES (19, 5, '2027-01-02 19:03:34.33305+00', 1, '\xaa636f707380637265766d336e3635666f77696237333337647265706f78206469643a706c633a676f3576626d6834647a7878336f706a6c6173716a7474666474696d657818323032372d30312d30325431393a30333a33342e3333325a65626c6f6273806573696e6365f666626c6f636b735901493aa265726f6f747381d82a58250001711220cf1009393a5807cca5c7031f5da020390f3e244faa4702b9dc3998f97e08b0496776657273696f6e01e00101711220cf1009393a5807cca5c7031f5da020390f3e244faa4702b9dc3998f97e08b049a66364696478206469643a706c633a676f3576626d6834647a7878336f706a6c6173716a747466637265766d336e3635666f77696237333337637369675840c1dd96b1ed163206b220360691cd2933745921472c482747892d75c1085b103d41c1ef1a484acb26a7bf335720b732bd1120fb6da36173bebfefe7619142041c6464617461d82a582500017112209dfefe61dd76ea3dcae5023880b08379d57adf20482d6fdbe2759289f647677b6470726576f66776657273696f6e032b017112209dfefe61dd76ea3dcae5023880b08379d57adf20482d6fdbe2759289f647677ba2616580616cf666636f6d6d6974d82a58250001711220cf1009393a5807cca5c7031f5da020390f3e244faa4702b9dc3998f97e08b04966726562617365f466746f6f426967f4');
INSERT INTO public.events VALUES (20, 5, '2027-01-02 19:03:34.333053+00', 2, '\xa46364696478206469643a706c633a676f3576626d6834647a7878336f706a6c6173716a747466637265766d336e3635666f776962373333376474696d657818323032372d30312d30325431393a30333a33342e3333325a66626c6f636b7359011d3aa265726f6f747381d82a58250001711220cf1009393a5807cca5c7031f5da020390f3e244faa4702b9dc3998f97e08b0496776657273696f6e01e00101711220cf1009393a5807cca5c7031f5da020390f3e244faa4702b9dc3998f97e08b049a66364696478206469643a706c633a676f3576626d6834647a7878336f706a6c6173716a747466637265766d336e3635666f77696237333337637369675840c1dd96b1ed163206b220360691cd2933745921472c482747892d75c1085b103d41c1ef1a484acb26a7bf335720b732bd1120fb6da36173bebfefe7619142041c6464617461d82a582500017112209dfefe61dd76ea3dcae5023880b08379d57adf20482d6fdbe2759289f647677b6470726576f66776657273696f6e03');
INSERT INTO public.events VALUES (25, 1, '2027-01-02 19:03:35.147583+00', 1, '\xab636f707381a363636964d82a58250001711220fdfc33d4931f80312218e8da68847f4ac841e3c29989c92117b1420f383e2196647061746878236170702e62736b792e67726170682e666f6c6c6f772f336e3635666f7861616e73333766616374696f6e66637265617465637265766d336e3635666f78616378683337647265706f78206469643a706c633a6c6470767a72697472746a683763377237726a747a66766c6474696d657818323032372d30312d30325431393a30333a33352e3132305a65626c6f6273806573696e63656d336e3635666f77336a6d72333766626c6f636b735902343aa265726f6f747381d82a5825000171122085a4714cee477dd8f68b8f6ccafec5944321be61e32dad11e4bd212d6b35618e6776657273696f6e01e0010171122085a4714cee477dd8f68b8f6ccafec5944321be61e32dad11e4bd212d6b35618ea66364696478206469643a706c633a6c6470767a72697472746a683763377237726a747a66766c637265766d336e3635666f78616378683337637369675840ffab017bda5d2b4dd5aa034129dcbf2c768d522a3fd5476b620e47166ac3d4215cc6b7845fcf6cf77cd83f34c421a2f4c84372a39b3e8ce37d8901282dd187ef6464617461d82a582500017112203ceccf9f1d61a7bf48e5589a5824feb0987e74e96e68910411ef082b15f42a9b6470726576f66776657273696f6e038401017112203ceccf9f1d61a7bf48e5589a5824feb0987e74e96e68910411ef082b15f42a9ba2616581a4616b58236170702e62736b792e67726170682e666f6c6c6f772f336e3635666f7861616e7333376170006174f66176d82a58250001711220fdfc33d4931f80312218e8da68847f4ac841e3c29989c92117b1420f383e2196616cf68f0101711220fdfc33d4931f80312218e8da68847f4ac841e3c29989c92117b1420f383e2196a3652474797065756170702e62736b792e67726170682e666f6c6c6f77677375626a65637478206469643a706c633a677732776e373336637467726263346b6674356d75707a61696372656174656441747818323032352d30312d30315430303a30303a30302e3030305a66636f6d6d6974d82a5825000171122085a4714cee477dd8f68b8f6ccafec5944321be61e32dad11e4bd212d6b35618e66726562617365f466746f6f426967f4687072657644617461d82a582500017112209dfefe61dd76ea3dcae5023880b08379d57adf20482d6fdbe2759289f647677b');
INSERT INTO public.events VALUES (26, 1, '2027-01-02 19:03:35.162265+00', 1, '\xab636f707381a363636964d82a58250001711220194b1ed9844a375f4097af7d1d3c8a3fade3a5235ebd022b358cd7b413b6ffc6647061746877636f6d2e6578616d706c652e6e6f74652f65646974656466616374696f6e66637265617465637265766d336e3635666f78626c6a7a3337647265706f78206469643a706c633a6c6470767a72697472746a683763377237726a747a66766c6474696d657818323032372d30312d30325431393a30333a33352e3136315a65626c6f6273806573696e63656d336e3635666f7861637868333766626c6f636b7359023d3aa265726f6f747381d82a58250001711220eda603dce98683fd7b8ffb134d67c551ffba9a6a83c03fc4707b3cf5be3d1ea96776657273696f6e01e00101711220eda603dce98683fd7b8ffb134d67c551ffba9a6a83c03fc4707b3cf5be3d1ea9a66364696478206469643a706c633a6c6470767a72697472746a683763377237726a747a66766c637265766d336e3635666f78626c6a7a3337637369675840587c82e13986f0bc6b537f676c6f594c76b1ef01760862d49e9f01abb82594660cba66e0620248679665c66cb6a70e302e772adcfc3b1ea413f91fd92229227e6464617461d82a582500017112200d8f5443434469456bf6de964eefb321af7952bdb67e8d681f7e15933617bc556470726576f66776657273696f6e03d001017112200d8f5443434469456bf6de964eefb321af7952bdb67e8d681f7e15933617bc55a2616582a4616b58236170702e62736b792e67726170682e666f6c6c6f772f336e3635666f7861616e7333376170006174f66176d82a58250001711220fdfc33d4931f80312218e8da68847f4ac841e3c29989c92117b1420f383e2196a4616b57636f6d2e6578616d706c652e6e6f74652f6564697465646170006174f66176d82a58250001711220194b1ed9844a375f4097af7d1d3c8a3fade3a5235ebd022b358cd7b413b6ffc6616cf64d01711220194b1ed9844a375f4097af7d1d3c8a3fade3a5235ebd022b358cd7b413b6ffc6a264746578746b666972737420647261667465247479706570636f6d2e6578616d706c652e6e6f746566636f6d6d6974d82a58250001711220eda603dce98683fd7b8ffb134d67c551ffba9a6a83c03fc4707b3cf5be3d1ea966726562617365f466746f6f426967f4687072657644617461d82a582500017112203ceccf9f1d61a7bf48e5589a5824feb0987e74e96e68910411ef082b15f42a9b');
INSERT INTO public.events VALUES (27, 1, '2027-01-02 19:03:35.178878+00', 1, '\xab636f707381a463636964d82a58250001711220393f537d2d81fc63fc672f73deccb41cd8dbad363c8ced40ff46058a04149e5c647061746877636f6d2e6578616d706c652e6e6f74652f6564697465646470726576d82a58250001711220194b1ed9844a375f4097af7d1d3c8a3fade3a5235ebd022b358cd7b413b6ffc666616374696f6e66757064617465637265766d336e3635666f7862786d753337647265706f78206469643a706c633a6c6470767a72697472746a683763377237726a747a66766c6474696d657818323032372d30312d30325431393a30333a33352e3137335a65626c6f6273806573696e63656d336e3635666f78626c6a7a333766626c6f636b7359023f3aa265726f6f747381d82a5825000171122093613b64024d1df16d92460aa4510bba2d8552e78ba4708934ae21a79e41f9766776657273696f6e01e0010171122093613b64024d1df16d92460aa4510bba2d8552e78ba4708934ae21a79e41f976a66364696478206469643a706c633a6c6470767a72697472746a683763377237726a747a66766c637265766d336e3635666f7862786d753337637369675840814f62f3a5c35b64feb9bfb623ee102c5ce53caf917016321ddeff352650b2e90ef0a19950e14d48da0f0122fe25d030e6ac4ae30e8c6e37dc1958ce3e2321ae6464617461d82a58250001711220a3ed8980c2b4db1d3b0faef2cf2e1615b9499e57d80c7478572715a49c9268126470726576f66776657273696f6e03d00101711220a3ed8980c2b4db1d3b0faef2cf2e1615b9499e57d80c7478572715a49c926812a2616582a4616b58236170702e62736b792e67726170682e666f6c6c6f772f336e3635666f7861616e7333376170006174f66176d82a58250001711220fdfc33d4931f80312218e8da68847f4ac841e3c29989c92117b1420f383e2196a4616b57636f6d2e6578616d706c652e6e6f74652f6564697465646170006174f66176d82a58250001711220393f537d2d81fc63fc672f73deccb41cd8dbad363c8ced40ff46058a04149e5c616cf64f01711220393f537d2d81fc63fc672f73deccb41cd8dbad363c8ced40ff46058a04149e5ca264746578746d6e61c3af7665200020f09f909a65247479706570636f6d2e6578616d706c652e6e6f746566636f6d6d6974d82a5825000171122093613b64024d1df16d92460aa4510bba2d8552e78ba4708934ae21a79e41f97666726562617365f466746f6f426967f4687072657644617461d82a582500017112200d8f5443434469456bf6de964eefb321af7952bdb67e8d681f7e15933617bc55');
INSERT INTO public.events VALUES (28, 1, '2027-01-02 19:03:35.188673+00', 1, '\xab636f70738ca363636964d82a582500017112206a7a914f5ea8dcb0676621ebaf0c460279d9306f6fc32ea5aa0dd0fef9082484647061746873636f6d2e6578616d706c652e6e6f74652f6e3066616374696f6e66637265617465a363636964d82a58250001711220100aa467907b6a82589a90c64144f3e55e2cd9eb51845c4986a147e2c8387db5647061746873636f6d2e6578616d706c652e6e6f74652f6e3166616374696f6e66637265617465a363636964d82a58250001711220978efc8539cb72d9cddd874b4fb2fdbb6652775252a1109ef5b81c961330e4f1647061746873636f6d2e6578616d706c652e6e6f74652f6e3266616374696f6e66637265617465a363636964d82a582500017112203a8cb186a8dfe82aced20a591ca0f9b28a602d38077e1cd4c08cffd87b64d42f647061746873636f6d2e6578616d706c652e6e6f74652f6e3366616374696f6e66637265617465a363636964d82a58250001711220f7b27c0fefaff673f11e9c9b8a5893638e14eae3ec1957385396ac19bcf74615647061746873636f6d2e6578616d706c652e6e6f74652f6e3466616374696f6e66637265617465a363636964d82a5825000171122061f8a124a7f168d2b92bc3edf08bd089a40586eb6f6817b3bd14ace08e8087aa647061746873636f6d2e6578616d706c652e6e6f74652f6e3566616374696f6e66637265617465a363636964d82a58250001711220ad13e216074f0c65930440562f0959b52ae899aedcba0c4b70aa2ebc3eecc99c647061746873636f6d2e6578616d706c652e6e6f74652f6e3666616374696f6e66637265617465a363636964d82a582500017112204e75b74d006694b4b2390a872c5dc2d29dab8c1c632c2184c7ddc56d76cd758d647061746873636f6d2e6578616d706c652e6e6f74652f6e3766616374696f6e66637265617465a363636964d82a58250001711220aad05ad09353605b144b9645fb4dee7c38a2eb13d1e1bbc67651e8fb7a51c490647061746873636f6d2e6578616d706c652e6e6f74652f6e3866616374696f6e66637265617465a363636964d82a58250001711220a3b9e41f48dcc71a8fe4aca33b06948a6bd99f3a0943e78d325c89fe5cd3fae8647061746873636f6d2e6578616d706c652e6e6f74652f6e3966616374696f6e66637265617465a363636964d82a5825000171122082e7d4572cb28804e33dbad9d12907fef951c70b4ce585e6ef18c100b84d9110647061746874636f6d2e6578616d706c652e6e6f74652f6e313066616374696f6e66637265617465a363636964d82a5825000171122035ac701d6db8373d7383f58997351ee6626332709759123144a9d496a1690aef647061746874636f6d2e6578616d706c652e6e6f74652f6e313166616374696f6e66637265617465637265766d336e3635666f78636574723337647265706f78206469643a706c633a6c6470767a72697472746a683763377237726a747a66766c6474696d657818323032372d30312d30325431393a30333a33352e3138375a65626c6f6273806573696e63656d336e3635666f7862786d75333766626c6f636b735908eb3aa265726f6f747381d82a582500017112206539f45789d97741678aefb2cb9d76b74efd6d7044b25a69352d462f712a0fc86776657273696f6e01e001017112206539f45789d97741678aefb2cb9d76b74efd6d7044b25a69352d462f712a0fc8a66364696478206469643a706c633a6c6470767a72697472746a683763377237726a747a66766c637265766d336e3635666f7863657472333763736967584004b4e1fc8970acd32faeeea585814ff396427404193b026ac2f6dad9ecbdb96a1f980f8a47d18c1b495d31487cf670ec7c0a576face5566eb65969a550efbd696464617461d82a5825000171122001c035b7bd3790694b717f0a2d696eede7767a69f184d07c0e60f8c5e37054a16470726576f66776657273696f6e039b010171122001c035b7bd3790694b717f0a2d696eede7767a69f184d07c0e60f8c5e37054a1a2616581a4616b53636f6d2e6578616d706c652e6e6f74652f6e396170006174f66176d82a58250001711220a3b9e41f48dcc71a8fe4aca33b06948a6bd99f3a0943e78d325c89fe5cd3fae8616cd82a5825000171122045e48d46cf7113c5536e50ba7858e97353ae53ee2f49fa90c1c061900c234920c3010171122045e48d46cf7113c5536e50ba7858e97353ae53ee2f49fa90c1c061900c234920a2616581a4616b53636f6d2e6578616d706c652e6e6f74652f6e326170006174d82a5825000171122028bbf66ce1fafa60b175d02a2872f2fff20034347ed23b0c7ad992ffec4a0f836176d82a58250001711220978efc8539cb72d9cddd874b4fb2fdbb6652775252a1109ef5b81c961330e4f1616cd82a5825000171122054003b9c0877d6392dc4e3f270d785624789a8210af3000bf582da3af4668887a9030171122054003b9c0877d6392dc4e3f270d785624789a8210af3000bf582da3af4668887a2616586a4616b58236170702e62736b792e67726170682e666f6c6c6f772f336e3635666f7861616e7333376170006174f66176d82a58250001711220fdfc33d4931f80312218e8da68847f4ac841e3c29989c92117b1420f383e2196a4616b57636f6d2e6578616d706c652e6e6f74652f6564697465646170006174f66176d82a58250001711220393f537d2d81fc63fc672f73deccb41cd8dbad363c8ced40ff46058a04149e5ca4616b426e306170116174f66176d82a582500017112206a7a914f5ea8dcb0676621ebaf0c460279d9306f6fc32ea5aa0dd0fef9082484a4616b41316170126174f66176d82a58250001711220100aa467907b6a82589a90c64144f3e55e2cd9eb51845c4986a147e2c8387db5a4616b41306170136174f66176d82a5825000171122082e7d4572cb28804e33dbad9d12907fef951c70b4ce585e6ef18c100b84d9110a4616b41316170136174f66176d82a5825000171122035ac701d6db8373d7383f58997351ee6626332709759123144a9d496a1690aef616cf681030171122028bbf66ce1fafa60b175d02a2872f2fff20034347ed23b0c7ad992ffec4a0f83a2616586a4616b53636f6d2e6578616d706c652e6e6f74652f6e336170006174f66176d82a582500017112203a8cb186a8dfe82aced20a591ca0f9b28a602d38077e1cd4c08cffd87b64d42fa4616b41346170126174f66176d82a58250001711220f7b27c0fefaff673f11e9c9b8a5893638e14eae3ec1957385396ac19bcf74615a4616b41356170126174f66176d82a5825000171122061f8a124a7f168d2b92bc3edf08bd089a40586eb6f6817b3bd14ace08e8087aaa4616b41366170126174f66176d82a58250001711220ad13e216074f0c65930440562f0959b52ae899aedcba0c4b70aa2ebc3eecc99ca4616b41376170126174f66176d82a582500017112204e75b74d006694b4b2390a872c5dc2d29dab8c1c632c2184c7ddc56d76cd758da4616b41386170126174f66176d82a58250001711220aad05ad09353605b144b9645fb4dee7c38a2eb13d1e1bbc67651e8fb7a51c490616cf644017112206a7a914f5ea8dcb0676621ebaf0c460279d9306f6fc32ea5aa0dd0fef9082484a26474657874626e3065247479706570636f6d2e6578616d706c652e6e6f74654401711220100aa467907b6a82589a90c64144f3e55e2cd9eb51845c4986a147e2c8387db5a26474657874626e3165247479706570636f6d2e6578616d706c652e6e6f74654401711220978efc8539cb72d9cddd874b4fb2fdbb6652775252a1109ef5b81c961330e4f1a26474657874626e3265247479706570636f6d2e6578616d706c652e6e6f746544017112203a8cb186a8dfe82aced20a591ca0f9b28a602d38077e1cd4c08cffd87b64d42fa26474657874626e3365247479706570636f6d2e6578616d706c652e6e6f74654401711220f7b27c0fefaff673f11e9c9b8a5893638e14eae3ec1957385396ac19bcf74615a26474657874626e3465247479706570636f6d2e6578616d706c652e6e6f7465440171122061f8a124a7f168d2b92bc3edf08bd089a40586eb6f6817b3bd14ace08e8087aaa26474657874626e3565247479706570636f6d2e6578616d706c652e6e6f74654401711220ad13e216074f0c65930440562f0959b52ae899aedcba0c4b70aa2ebc3eecc99ca26474657874626e3665247479706570636f6d2e6578616d706c652e6e6f746544017112204e75b74d006694b4b2390a872c5dc2d29dab8c1c632c2184c7ddc56d76cd758da26474657874626e3765247479706570636f6d2e6578616d706c652e6e6f74654401711220aad05ad09353605b144b9645fb4dee7c38a2eb13d1e1bbc67651e8fb7a51c490a26474657874626e3865247479706570636f6d2e6578616d706c652e6e6f74654401711220a3b9e41f48dcc71a8fe4aca33b06948a6bd99f3a0943e78d325c89fe5cd3fae8a26474657874626e3965247479706570636f6d2e6578616d706c652e6e6f7465450171122082e7d4572cb28804e33dbad9d12907fef951c70b4ce585e6ef18c100b84d9110a26474657874636e313065247479706570636f6d2e6578616d706c652e6e6f7465450171122035ac701d6db8373d7383f58997351ee6626332709759123144a9d496a1690aefa26474657874636e313165247479706570636f6d2e6578616d706c652e6e6f746566636f6d6d6974d82a582500017112206539f45789d97741678aefb2cb9d76b74efd6d7044b25a69352d462f712a0fc866726562617365f466746f6f426967f4687072657644617461d82a58250001711220a3ed8980c2b4db1d3b0faef2cf2e1615b9499e57d80c7478572715a49c926812');
INSERT INTO public.events VALUES (34, 1, '2027-01-02 19:03:36.681297+00', 1, '\xab636f707381a363636964d82a582500017112209101f0eac756728500fa157bb1590de1223e0dd7edbd10d42d250678a8595c27647061746873636f6d2e6578616d706c652e6e6f74652f733366616374696f6e66637265617465637265766d336e3635666f79706868733463647265706f78206469643a706c633a6c6470767a72697472746a683763377237726a747a66766c6474696d657818323032372d30312d30325431393a30333a33362e3636345a65626c6f6273806573696e63656d336e3635666f796666356d6f7666626c6f636b735903983aa265726f6f747381d82a5825000171122014dbe66db48200621da6ecd22806d1f04a859c76d95fefb165fceb506016a7b06776657273696f6e01e0010171122014dbe66db48200621da6ecd22806d1f04a859c76d95fefb165fceb506016a7b0a66364696478206469643a706c633a6c6470767a72697472746a683763377237726a747a66766c637265766d336e3635666f79706868733463637369675840b029c35b05d429322e7b4f4416547d4fe30e16dc09eb6d267adc1be39ddfedd85cc7570aed505e9495f15af8bdb53e9036b5820b04b168e43ed122d4113257c46464617461d82a582500017112207f51ff8acd48da22ebb8beb5951bc932f49eff4224a3cdf65f77ada20692fce56470726576f66776657273696f6e03c301017112207f51ff8acd48da22ebb8beb5951bc932f49eff4224a3cdf65f77ada20692fce5a2616581a4616b53636f6d2e6578616d706c652e6e6f74652f6e396170006174d82a58250001711220ee5502aac91f12d5711ab6aae024ef0b5a05398c69c9dec5bd1f4238126a4a3d6176d82a58250001711220a3b9e41f48dcc71a8fe4aca33b06948a6bd99f3a0943e78d325c89fe5cd3fae8616cd82a582500017112208b7ddeb7a8d8c50bcfdd00c9bf46f2c94c13b359c7c891f3accbc1f0287973195301711220ee5502aac91f12d5711ab6aae024ef0b5a05398c69c9dec5bd1f4238126a4a3da2616580616cd82a58250001711220e7f23068723906fe4ebf215e8684c8f65187e65ab67410670445b42e1c96f8a8b10101711220e7f23068723906fe4ebf215e8684c8f65187e65ab67410670445b42e1c96f8a8a2616582a4616b5819636f6d2e6578616d706c652e6e6f74652f706f7374677265736170006174f66176d82a58250001711220f298c6205cb2250669f14f3a6747faa47f5f1bd5d8d3cf3165af2bda718ba34da4616b4273336170116174f66176d82a582500017112209101f0eac756728500fa157bb1590de1223e0dd7edbd10d42d250678a8595c27616cf6ad01017112209101f0eac756728500fa157bb1590de1223e0dd7edbd10d42d250678a8595c27a3647465787462733365247479706570636f6d2e6578616d706c652e6e6f74656566696c657381a463726566d82a5825000155122041242b9fae56fad4e6e77dfe33cb18d1c3fc583f988cf25ef9f2d9be0d440bbb6473697a650265247479706564626c6f62686d696d655479706578186170706c69636174696f6e2f6f637465742d73747265616d66636f6d6d6974d82a5825000171122014dbe66db48200621da6ecd22806d1f04a859c76d95fefb165fceb506016a7b066726562617365f466746f6f426967f4687072657644617461d82a5825000171122037c09e0df4a2c72602c072446c3e5ffc6d107dfdcae6d8b4d8b7d33f851b7d11');
INSERT INTO public.events VALUES (29, 1, '2027-01-02 19:03:35.218283+00', 1, '\xab636f707381a363636964d82a58250001711220e742544634aabf22037da8598d99336627236510028a3ca3859e5e3ca0a92e5364706174687818636f6d2e6578616d706c652e6e6f74652f64656c6574656466616374696f6e66637265617465637265766d336e3635666f78643733713337647265706f78206469643a706c633a6c6470767a72697472746a683763377237726a747a66766c6474696d657818323032372d30312d30325431393a30333a33352e3231345a65626c6f6273806573696e63656d336e3635666f7863657472333766626c6f636b735905c43aa265726f6f747381d82a58250001711220cf61662bd3064f2e86f95c8e9e147d49448bdcdf23af7dc0aef8fe3d19248fd76776657273696f6e01e00101711220cf61662bd3064f2e86f95c8e9e147d49448bdcdf23af7dc0aef8fe3d19248fd7a66364696478206469643a706c633a6c6470767a72697472746a683763377237726a747a66766c637265766d336e3635666f7864373371333763736967584030531264352e632e89d876646f69a9f0cda475d6dd00c0f9210730289b3f188a2b768c10b4d3f80500242eeb0568591df7457e87f4931b7ff29b80a526d0db666464617461d82a58250001711220d2cb75f3ba95d6496645609ef4cd0ac77afe4d33c0b64d0a664c86b68182c7e36470726576f66776657273696f6e03800201711220d2cb75f3ba95d6496645609ef4cd0ac77afe4d33c0b64d0a664c86b68182c7e3a2616582a4616b5818636f6d2e6578616d706c652e6e6f74652f64656c657465646170006174d82a58250001711220f8e84a5b9ab6ef285c913a5fb1d5adf71f1519b7d3c3c41311b891330b7bbf246176d82a58250001711220e742544634aabf22037da8598d99336627236510028a3ca3859e5e3ca0a92e53a4616b426e396170116174f66176d82a58250001711220a3b9e41f48dcc71a8fe4aca33b06948a6bd99f3a0943e78d325c89fe5cd3fae8616cd82a58250001711220dd4f18d9005d1ac74c2c8fd104af14624ce01a4ca8865945ac21980c4ce791ae5301711220dd4f18d9005d1ac74c2c8fd104af14624ce01a4ca8865945ac21980c4ce791aea2616580616cd82a582500017112203ceccf9f1d61a7bf48e5589a5824feb0987e74e96e68910411ef082b15f42a9b8401017112203ceccf9f1d61a7bf48e5589a5824feb0987e74e96e68910411ef082b15f42a9ba2616581a4616b58236170702e62736b792e67726170682e666f6c6c6f772f336e3635666f7861616e7333376170006174f66176d82a58250001711220fdfc33d4931f80312218e8da68847f4ac841e3c29989c92117b1420f383e2196616cf6c30101711220f8e84a5b9ab6ef285c913a5fb1d5adf71f1519b7d3c3c41311b891330b7bbf24a2616581a4616b53636f6d2e6578616d706c652e6e6f74652f6e326170006174d82a5825000171122028bbf66ce1fafa60b175d02a2872f2fff20034347ed23b0c7ad992ffec4a0f836176d82a58250001711220978efc8539cb72d9cddd874b4fb2fdbb6652775252a1109ef5b81c961330e4f1616cd82a58250001711220983e16c2bbc3cd57596887b5c59d12842db9be1f5235e1b3ba1b9a56e0716fe1d00201711220983e16c2bbc3cd57596887b5c59d12842db9be1f5235e1b3ba1b9a56e0716fe1a2616585a4616b57636f6d2e6578616d706c652e6e6f74652f6564697465646170006174f66176d82a58250001711220393f537d2d81fc63fc672f73deccb41cd8dbad363c8ced40ff46058a04149e5ca4616b426e306170116174f66176d82a582500017112206a7a914f5ea8dcb0676621ebaf0c460279d9306f6fc32ea5aa0dd0fef9082484a4616b41316170126174f66176d82a58250001711220100aa467907b6a82589a90c64144f3e55e2cd9eb51845c4986a147e2c8387db5a4616b41306170136174f66176d82a5825000171122082e7d4572cb28804e33dbad9d12907fef951c70b4ce585e6ef18c100b84d9110a4616b41316170136174f66176d82a5825000171122035ac701d6db8373d7383f58997351ee6626332709759123144a9d496a1690aef616cf6b20101711220e742544634aabf22037da8598d99336627236510028a3ca3859e5e3ca0a92e53a364746578746764656c6574656465247479706570636f6d2e6578616d706c652e6e6f74656566696c657381a463726566d82a582500015512201185f37d33b0f89e331f101a51bb8e51165c7efda15950b86a3ebcbb363f898e6473697a650765247479706564626c6f62686d696d655479706578186170706c69636174696f6e2f6f637465742d73747265616d66636f6d6d6974d82a58250001711220cf61662bd3064f2e86f95c8e9e147d49448bdcdf23af7dc0aef8fe3d19248fd766726562617365f466746f6f426967f4687072657644617461d82a5825000171122001c035b7bd3790694b717f0a2d696eede7767a69f184d07c0e60f8c5e37054a1');
INSERT INTO public.events VALUES (30, 1, '2027-01-02 19:03:35.225157+00', 1, '\xab636f707381a463636964f664706174687818636f6d2e6578616d706c652e6e6f74652f64656c657465646470726576d82a58250001711220e742544634aabf22037da8598d99336627236510028a3ca3859e5e3ca0a92e5366616374696f6e6664656c657465637265766d336e3635666f78646873323337647265706f78206469643a706c633a6c6470767a72697472746a683763377237726a747a66766c6474696d657818323032372d30312d30325431393a30333a33352e3232335a65626c6f6273806573696e63656d336e3635666f7864373371333766626c6f636b7359042a3aa265726f6f747381d82a58250001711220909d8564e77a539de5086c7227b643092a2d9fe17ef1272540b09a30ce6f2b466776657273696f6e01e00101711220909d8564e77a539de5086c7227b643092a2d9fe17ef1272540b09a30ce6f2b46a66364696478206469643a706c633a6c6470767a72697472746a683763377237726a747a66766c637265766d336e3635666f78646873323337637369675840b4e214b6940983404a85ba4022bd30beb881c5830e0c1c522475ee6452cd425d2249470acedd11b757060fa766e77c1dcaa0be2a678d49432373ae6e3506f7616464617461d82a5825000171122001c035b7bd3790694b717f0a2d696eede7767a69f184d07c0e60f8c5e37054a16470726576f66776657273696f6e039b010171122001c035b7bd3790694b717f0a2d696eede7767a69f184d07c0e60f8c5e37054a1a2616581a4616b53636f6d2e6578616d706c652e6e6f74652f6e396170006174f66176d82a58250001711220a3b9e41f48dcc71a8fe4aca33b06948a6bd99f3a0943e78d325c89fe5cd3fae8616cd82a5825000171122045e48d46cf7113c5536e50ba7858e97353ae53ee2f49fa90c1c061900c234920c3010171122045e48d46cf7113c5536e50ba7858e97353ae53ee2f49fa90c1c061900c234920a2616581a4616b53636f6d2e6578616d706c652e6e6f74652f6e326170006174d82a5825000171122028bbf66ce1fafa60b175d02a2872f2fff20034347ed23b0c7ad992ffec4a0f836176d82a58250001711220978efc8539cb72d9cddd874b4fb2fdbb6652775252a1109ef5b81c961330e4f1616cd82a5825000171122054003b9c0877d6392dc4e3f270d785624789a8210af3000bf582da3af4668887a9030171122054003b9c0877d6392dc4e3f270d785624789a8210af3000bf582da3af4668887a2616586a4616b58236170702e62736b792e67726170682e666f6c6c6f772f336e3635666f7861616e7333376170006174f66176d82a58250001711220fdfc33d4931f80312218e8da68847f4ac841e3c29989c92117b1420f383e2196a4616b57636f6d2e6578616d706c652e6e6f74652f6564697465646170006174f66176d82a58250001711220393f537d2d81fc63fc672f73deccb41cd8dbad363c8ced40ff46058a04149e5ca4616b426e306170116174f66176d82a582500017112206a7a914f5ea8dcb0676621ebaf0c460279d9306f6fc32ea5aa0dd0fef9082484a4616b41316170126174f66176d82a58250001711220100aa467907b6a82589a90c64144f3e55e2cd9eb51845c4986a147e2c8387db5a4616b41306170136174f66176d82a5825000171122082e7d4572cb28804e33dbad9d12907fef951c70b4ce585e6ef18c100b84d9110a4616b41316170136174f66176d82a5825000171122035ac701d6db8373d7383f58997351ee6626332709759123144a9d496a1690aef616cf666636f6d6d6974d82a58250001711220909d8564e77a539de5086c7227b643092a2d9fe17ef1272540b09a30ce6f2b4666726562617365f466746f6f426967f4687072657644617461d82a58250001711220d2cb75f3ba95d6496645609ef4cd0ac77afe4d33c0b64d0a664c86b68182c7e3');
INSERT INTO public.events VALUES (31, 1, '2027-01-02 19:03:35.257626+00', 1, '\xab636f707381a363636964d82a582500017112204dffbd2e257895de88288eacfbf15c9776b9386215ca174cbda3b05fcd3bef45647061746877636f6d2e6578616d706c652e6e6f74652f68696464656e66616374696f6e66637265617465637265766d336e3635666f78656763683337647265706f78206469643a706c633a6c6470767a72697472746a683763377237726a747a66766c6474696d657818323032372d30312d30325431393a30333a33352e3235345a65626c6f6273806573696e63656d336e3635666f7864687332333766626c6f636b735905183aa265726f6f747381d82a58250001711220f2eb59238856e8522fed834c83fbe51011b1dd778dd7b35083cce74f61a1987e6776657273696f6e01e00101711220f2eb59238856e8522fed834c83fbe51011b1dd778dd7b35083cce74f61a1987ea66364696478206469643a706c633a6c6470767a72697472746a683763377237726a747a66766c637265766d336e3635666f78656763683337637369675840e5db795dac78bd32ae96e3477bdbc0b10da7872b24d8c580a7d66f6b924118222c4f944794f6917da90e59d87c8f197f7064b42e07b493014140a454d64a0ad86464617461d82a58250001711220376f7b606877f594edee74ed47b2e6004db51bb8c30e1ecd55feaf4f1328cbc76470726576f66776657273696f6e039b0101711220376f7b606877f594edee74ed47b2e6004db51bb8c30e1ecd55feaf4f1328cbc7a2616581a4616b53636f6d2e6578616d706c652e6e6f74652f6e396170006174f66176d82a58250001711220a3b9e41f48dcc71a8fe4aca33b06948a6bd99f3a0943e78d325c89fe5cd3fae8616cd82a58250001711220293e58b0eb1933513637ae6b9f73c96d6bcbd77cef832209c4ec20fc4f8ba6fec30101711220293e58b0eb1933513637ae6b9f73c96d6bcbd77cef832209c4ec20fc4f8ba6fea2616581a4616b53636f6d2e6578616d706c652e6e6f74652f6e326170006174d82a5825000171122028bbf66ce1fafa60b175d02a2872f2fff20034347ed23b0c7ad992ffec4a0f836176d82a58250001711220978efc8539cb72d9cddd874b4fb2fdbb6652775252a1109ef5b81c961330e4f1616cd82a5825000171122033b11170c27a710fd494845bae21ce98dfda774a23d98b62a6a4e27025e9aa71e4030171122033b11170c27a710fd494845bae21ce98dfda774a23d98b62a6a4e27025e9aa71a2616587a4616b58236170702e62736b792e67726170682e666f6c6c6f772f336e3635666f7861616e7333376170006174f66176d82a58250001711220fdfc33d4931f80312218e8da68847f4ac841e3c29989c92117b1420f383e2196a4616b57636f6d2e6578616d706c652e6e6f74652f6564697465646170006174f66176d82a58250001711220393f537d2d81fc63fc672f73deccb41cd8dbad363c8ced40ff46058a04149e5ca4616b4668696464656e6170116174f66176d82a582500017112204dffbd2e257895de88288eacfbf15c9776b9386215ca174cbda3b05fcd3bef45a4616b426e306170116174f66176d82a582500017112206a7a914f5ea8dcb0676621ebaf0c460279d9306f6fc32ea5aa0dd0fef9082484a4616b41316170126174f66176d82a58250001711220100aa467907b6a82589a90c64144f3e55e2cd9eb51845c4986a147e2c8387db5a4616b41306170136174f66176d82a5825000171122082e7d4572cb28804e33dbad9d12907fef951c70b4ce585e6ef18c100b84d9110a4616b41316170136174f66176d82a5825000171122035ac701d6db8373d7383f58997351ee6626332709759123144a9d496a1690aef616cf6b101017112204dffbd2e257895de88288eacfbf15c9776b9386215ca174cbda3b05fcd3bef45a364746578746668696464656e65247479706570636f6d2e6578616d706c652e6e6f74656566696c657381a463726566d82a58250001551220e564b4081d7a9ea4b00dada53bdae70c99b87b6fce869f0c3dd4d2bfa1e53e1c6473697a650665247479706564626c6f62686d696d655479706578186170706c69636174696f6e2f6f637465742d73747265616d66636f6d6d6974d82a58250001711220f2eb59238856e8522fed834c83fbe51011b1dd778dd7b35083cce74f61a1987e66726562617365f466746f6f426967f4687072657644617461d82a5825000171122001c035b7bd3790694b717f0a2d696eede7767a69f184d07c0e60f8c5e37054a1');
INSERT INTO public.events VALUES (32, 1, '2027-01-02 19:03:36.009912+00', 1, '\xab636f707381a363636964d82a58250001711220f298c6205cb2250669f14f3a6747faa47f5f1bd5d8d3cf3165af2bda718ba34d64706174687819636f6d2e6578616d706c652e6e6f74652f706f73746772657366616374696f6e66637265617465637265766d336e3635666f79327278727a74647265706f78206469643a706c633a6c6470767a72697472746a683763377237726a747a66766c6474696d657818323032372d30312d30325431393a30333a33352e3938375a65626c6f6273806573696e63656d336e3635666f7865676368333766626c6f636b735903663aa265726f6f747381d82a582500017112209e49bc1da3e1931a87afdf89eb5569eb6f1d45d87614352db76c2de05abc2bab6776657273696f6e01e001017112209e49bc1da3e1931a87afdf89eb5569eb6f1d45d87614352db76c2de05abc2baba66364696478206469643a706c633a6c6470767a72697472746a683763377237726a747a66766c637265766d336e3635666f79327278727a74637369675840ee127103f555dcf97e2d261741936a9840f5f09f34c63e7297a926c711e80ff777dd53d61d041045d48af2d383d243dc8701af0f051c787ad87dbb5dd4b4b2196464617461d82a5825000171122048b47d353cb989cb5ff593c75c944af0ebc6ad3a6a550043345ad3e3c3a74d4a6470726576f66776657273696f6e03c3010171122048b47d353cb989cb5ff593c75c944af0ebc6ad3a6a550043345ad3e3c3a74d4aa2616581a4616b53636f6d2e6578616d706c652e6e6f74652f6e396170006174d82a58250001711220da0091852390d31eeedd616ca045fac030cb16940256b97b8fd113191d6fbc3f6176d82a58250001711220a3b9e41f48dcc71a8fe4aca33b06948a6bd99f3a0943e78d325c89fe5cd3fae8616cd82a58250001711220293e58b0eb1933513637ae6b9f73c96d6bcbd77cef832209c4ec20fc4f8ba6fe5301711220da0091852390d31eeedd616ca045fac030cb16940256b97b8fd113191d6fbc3fa2616580616cd82a582500017112203be4decd48c62f2fe77232033e4459166452aa58edd7e661c9f3139dad34edb47a017112203be4decd48c62f2fe77232033e4459166452aa58edd7e661c9f3139dad34edb4a2616581a4616b5819636f6d2e6578616d706c652e6e6f74652f706f7374677265736170006174f66176d82a58250001711220f298c6205cb2250669f14f3a6747faa47f5f1bd5d8d3cf3165af2bda718ba34d616cf6b30101711220f298c6205cb2250669f14f3a6747faa47f5f1bd5d8d3cf3165af2bda718ba34da3647465787468706f73746772657365247479706570636f6d2e6578616d706c652e6e6f74656566696c657381a463726566d82a58250001551220a942b37ccfaf5a813b1432caa209a43b9d144e47ad0de1549c289c253e556cd56473697a650865247479706564626c6f62686d696d655479706578186170706c69636174696f6e2f6f637465742d73747265616d66636f6d6d6974d82a582500017112209e49bc1da3e1931a87afdf89eb5569eb6f1d45d87614352db76c2de05abc2bab66726562617365f466746f6f426967f4687072657644617461d82a58250001711220376f7b606877f594edee74ed47b2e6004db51bb8c30e1ecd55feaf4f1328cbc7');
INSERT INTO public.events VALUES (33, 1, '2027-01-02 19:03:36.356169+00', 1, '\xab636f707381a363636964d82a582500017112207bc716266e3e7b6350f1ece6545e6ab175b227f1eeda0e477876b4c97f7d6b6c647061746875636f6d2e6578616d706c652e6e6f74652f6469736b66616374696f6e66637265617465637265766d336e3635666f796666356d6f76647265706f78206469643a706c633a6c6470767a72697472746a683763377237726a747a66766c6474696d657818323032372d30312d30325431393a30333a33362e3333345a65626c6f6273806573696e63656d336e3635666f79327278727a7466626c6f636b735905773aa265726f6f747381d82a5825000171122018840eaab25fb1575412caafa99b700d14284061caf73e0871d86b37435a88026776657273696f6e01e0010171122018840eaab25fb1575412caafa99b700d14284061caf73e0871d86b37435a8802a66364696478206469643a706c633a6c6470767a72697472746a683763377237726a747a66766c637265766d336e3635666f796666356d6f766373696758407ab69f257a50355d78ba6e1041f5a3343c83c1345a28313607146cddd1df04ca4daacf07b9e8282ea21900dd572b3e091e107ec3a44acd85fbe57e60432fa4b36464617461d82a5825000171122037c09e0df4a2c72602c072446c3e5ffc6d107dfdcae6d8b4d8b7d33f851b7d116470726576f66776657273696f6e03c3010171122037c09e0df4a2c72602c072446c3e5ffc6d107dfdcae6d8b4d8b7d33f851b7d11a2616581a4616b53636f6d2e6578616d706c652e6e6f74652f6e396170006174d82a58250001711220da0091852390d31eeedd616ca045fac030cb16940256b97b8fd113191d6fbc3f6176d82a58250001711220a3b9e41f48dcc71a8fe4aca33b06948a6bd99f3a0943e78d325c89fe5cd3fae8616cd82a582500017112208b7ddeb7a8d8c50bcfdd00c9bf46f2c94c13b359c7c891f3accbc1f028797319c301017112208b7ddeb7a8d8c50bcfdd00c9bf46f2c94c13b359c7c891f3accbc1f028797319a2616581a4616b53636f6d2e6578616d706c652e6e6f74652f6e326170006174d82a5825000171122028bbf66ce1fafa60b175d02a2872f2fff20034347ed23b0c7ad992ffec4a0f836176d82a58250001711220978efc8539cb72d9cddd874b4fb2fdbb6652775252a1109ef5b81c961330e4f1616cd82a58250001711220398997305b2f1e328b8165ad4dd2dce6690b2fc4ea80aad2514088cb877d322b9d0401711220398997305b2f1e328b8165ad4dd2dce6690b2fc4ea80aad2514088cb877d322ba2616588a4616b58236170702e62736b792e67726170682e666f6c6c6f772f336e3635666f7861616e7333376170006174f66176d82a58250001711220fdfc33d4931f80312218e8da68847f4ac841e3c29989c92117b1420f383e2196a4616b55636f6d2e6578616d706c652e6e6f74652f6469736b6170006174f66176d82a582500017112207bc716266e3e7b6350f1ece6545e6ab175b227f1eeda0e477876b4c97f7d6b6ca4616b466564697465646170116174f66176d82a58250001711220393f537d2d81fc63fc672f73deccb41cd8dbad363c8ced40ff46058a04149e5ca4616b4668696464656e6170116174f66176d82a582500017112204dffbd2e257895de88288eacfbf15c9776b9386215ca174cbda3b05fcd3bef45a4616b426e306170116174f66176d82a582500017112206a7a914f5ea8dcb0676621ebaf0c460279d9306f6fc32ea5aa0dd0fef9082484a4616b41316170126174f66176d82a58250001711220100aa467907b6a82589a90c64144f3e55e2cd9eb51845c4986a147e2c8387db5a4616b41306170136174f66176d82a5825000171122082e7d4572cb28804e33dbad9d12907fef951c70b4ce585e6ef18c100b84d9110a4616b41316170136174f66176d82a5825000171122035ac701d6db8373d7383f58997351ee6626332709759123144a9d496a1690aef616cf6af01017112207bc716266e3e7b6350f1ece6545e6ab175b227f1eeda0e477876b4c97f7d6b6ca36474657874646469736b65247479706570636f6d2e6578616d706c652e6e6f74656566696c657381a463726566d82a582500015512201044dec7206e8d7c9fbb4ae8f766668406d2567fc7fc1a160a9d4700fcf8f8e96473697a650465247479706564626c6f62686d696d655479706578186170706c69636174696f6e2f6f637465742d73747265616d66636f6d6d6974d82a5825000171122018840eaab25fb1575412caafa99b700d14284061caf73e0871d86b37435a880266726562617365f466746f6f426967f4687072657644617461d82a5825000171122048b47d353cb989cb5ff593c75c944af0ebc6ad3a6a550043345ad3e3c3a74d4a');
INSERT INTO public.events VALUES (35, 4, '2027-01-02 19:03:36.694046+00', 1, '\xab636f707381a363636964d82a58250001711220d1f2585ff8a26b2097194ad549e3cd00d4790cd04d9229430c76191577104995647061746875636f6d2e6578616d706c652e6e6f74652f6f6e6c7966616374696f6e66637265617465637265766d336e3635666f79716466623463647265706f78206469643a706c633a3376656e6574666b656a7a77706d7333666e7463767473726474696d657818323032372d30312d30325431393a30333a33362e3639335a65626c6f6273806573696e63656d336e3635666f7766747270333766626c6f636b735901da3aa265726f6f747381d82a58250001711220f5af8848fbac199fc8164067bc28854f91f6a5acd10b07519a747122bbd1c5a86776657273696f6e01e00101711220f5af8848fbac199fc8164067bc28854f91f6a5acd10b07519a747122bbd1c5a8a66364696478206469643a706c633a3376656e6574666b656a7a77706d7333666e746376747372637265766d336e3635666f79716466623463637369675840f0d074a4bffef9b14dabd7f0982574a58ce2f1544b5ee6c78e5a8720107930bd20f74ccc0c27357d2730bb15b72966e586f9a1f424af1b3400c1360acc3f26ad6464617461d82a582500017112204027922919487a37d0844f01483ee5fc261cfb93089d70f82d48c89ade5937c36470726576f66776657273696f6e0375017112204027922919487a37d0844f01483ee5fc261cfb93089d70f82d48c89ade5937c3a2616581a4616b55636f6d2e6578616d706c652e6e6f74652f6f6e6c796170006174f66176d82a58250001711220d1f2585ff8a26b2097194ad549e3cd00d4790cd04d9229430c76191577104995616cf64601711220d1f2585ff8a26b2097194ad549e3cd00d4790cd04d9229430c76191577104995a26474657874646f6e6c7965247479706570636f6d2e6578616d706c652e6e6f746566636f6d6d6974d82a58250001711220f5af8848fbac199fc8164067bc28854f91f6a5acd10b07519a747122bbd1c5a866726562617365f466746f6f426967f4687072657644617461d82a582500017112209dfefe61dd76ea3dcae5023880b08379d57adf20482d6fdbe2759289f647677b');
INSERT INTO public.events VALUES (36, 5, '2027-01-02 19:03:36.699771+00', 1, '\xab636f707381a363636964d82a58250001711220d1f2585ff8a26b2097194ad549e3cd00d4790cd04d9229430c76191577104995647061746875636f6d2e6578616d706c652e6e6f74652f6f6e6c7966616374696f6e66637265617465637265766d336e3635666f797169636d3463647265706f78206469643a706c633a676f3576626d6834647a7878336f706a6c6173716a7474666474696d657818323032372d30312d30325431393a30333a33362e3639385a65626c6f6273806573696e63656d336e3635666f7769623733333766626c6f636b735901da3aa265726f6f747381d82a58250001711220c5823920acfb3a83b196d163e7363228711ae298d6e7198c9bc722608f316ad06776657273696f6e01e00101711220c5823920acfb3a83b196d163e7363228711ae298d6e7198c9bc722608f316ad0a66364696478206469643a706c633a676f3576626d6834647a7878336f706a6c6173716a747466637265766d336e3635666f797169636d346363736967584088855cdc50ee0385a2c884795e55f8d9ff9b85ca3cfd78977ac42012c02e6df214b06f57f7a8d266ab767264ccc08c88b0d3f20646e30ab32c7886e3c451613d6464617461d82a582500017112204027922919487a37d0844f01483ee5fc261cfb93089d70f82d48c89ade5937c36470726576f66776657273696f6e0375017112204027922919487a37d0844f01483ee5fc261cfb93089d70f82d48c89ade5937c3a2616581a4616b55636f6d2e6578616d706c652e6e6f74652f6f6e6c796170006174f66176d82a58250001711220d1f2585ff8a26b2097194ad549e3cd00d4790cd04d9229430c76191577104995616cf64601711220d1f2585ff8a26b2097194ad549e3cd00d4790cd04d9229430c76191577104995a26474657874646f6e6c7965247479706570636f6d2e6578616d706c652e6e6f746566636f6d6d6974d82a58250001711220c5823920acfb3a83b196d163e7363228711ae298d6e7198c9bc722608f316ad066726562617365f466746f6f426967f4687072657644617461d82a582500017112209dfefe61dd76ea3dcae5023880b08379d57adf20482d6fdbe2759289f647677b');
INSERT INTO public.events VALUES (38, 4, '2027-01-02 19:03:36.715098+00', 4, '\xa46364696478206469643a706c633a3376656e6574666b656a7a77706d7333666e7463767473726474696d657818323032372d30312d30325431393a30333a33362e3731345a66616374697665f4667374617475736b6465616374697661746564');
INSERT INTO public.events VALUES (39, 5, '2027-01-02 19:03:36.727777+00', 5, '\xa46364696478206469643a706c633a676f3576626d6834647a7878336f706a6c6173716a7474666474696d657818323032372d30312d30325431393a30333a33362e3732375a66616374697665f4667374617475736974616b656e646f776e');
INSERT INTO public.events VALUES (40, 6, '2027-01-02 19:03:36.930892+00', 5, '\xa46364696478206469643a706c633a36666e74707a33636a77366432727471636d6a65787279766474696d657818323032372d30312d30325431393a30333a33362e3932385a66616374697665f4667374617475736764656c65746564');


--
-- Data for Name: firehose; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.firehose VALUES (true, 0, 1798916617745449, '7726287048208537274:00000001:17005');


--
-- Data for Name: host; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.host VALUES (true, '\x70de7b669a3e4529d8ef2c868defc227625cd61f429d757fddef2a1492be1a1ee0', NULL, false);


--
-- Data for Name: identity_leases; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.identity_leases VALUES (4, NULL, '2027-01-02 19:08:35.592001+00');


--
-- Data for Name: identity_observations; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.identity_observations VALUES (4, 1, '\x918aa616f92853f13bc8d532b12cd5d42d026e2ff3158a49451d8f671527c747');
INSERT INTO public.identity_observations VALUES (1, 1, '\xe64df176c31795dce9d2b73d100b6bd116d45c24b7062a66fe344e62bbda133c');


--
-- Data for Name: invite_codes; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.invite_codes OVERRIDING SYSTEM VALUE VALUES (2, 'pds-example-com-xhdum-wee5a', 1, 0, false, 'did:plc:ldpvzritrtjh7c7r7rjtzfvl', 'admin', '2027-01-02 19:03:34.422883+00');
INSERT INTO public.invite_codes OVERRIDING SYSTEM VALUE VALUES (3, 'pds-example-com-ramsv-adsev', 1, 0, true, 'admin', 'admin', '2027-01-02 19:03:34.427284+00');
INSERT INTO public.invite_codes OVERRIDING SYSTEM VALUE VALUES (1, 'pds-example-com-ua3tx-vkd5k', 20, 8, false, 'admin', 'admin', '2027-01-02 19:03:33.698402+00');


--
-- Data for Name: invite_uses; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.invite_uses VALUES ('pds-example-com-ua3tx-vkd5k', 'did:plc:ldpvzritrtjh7c7r7rjtzfvl', '2027-01-02 19:03:33.803172+00');
INSERT INTO public.invite_uses VALUES ('pds-example-com-ua3tx-vkd5k', 'did:plc:gw2wn736ctgrbc4kft5mupza', '2027-01-02 19:03:34.055911+00');
INSERT INTO public.invite_uses VALUES ('pds-example-com-ua3tx-vkd5k', 'did:plc:wrgf2n5sb475lkdsgney73dd', '2027-01-02 19:03:34.152305+00');
INSERT INTO public.invite_uses VALUES ('pds-example-com-ua3tx-vkd5k', 'did:plc:3venetfkejzwpms3fntcvtsr', '2027-01-02 19:03:34.224076+00');
INSERT INTO public.invite_uses VALUES ('pds-example-com-ua3tx-vkd5k', 'did:plc:go5vbmh4dzxx3opjlasqjttf', '2027-01-02 19:03:34.305536+00');
INSERT INTO public.invite_uses VALUES ('pds-example-com-ua3tx-vkd5k', 'did:plc:6fntpz3cjw6d2rtqcmjexryv', '2027-01-02 19:03:34.388133+00');
INSERT INTO public.invite_uses VALUES ('pds-example-com-ua3tx-vkd5k', 'did:plc:hkypkeydukivjk4pg7eqoz43', '2027-01-02 19:03:37.135965+00');
INSERT INTO public.invite_uses VALUES ('pds-example-com-ua3tx-vkd5k', 'did:plc:po6cjcv6xkrbdsj77yt6utf2', '2027-01-02 19:03:37.428339+00');


--
-- Data for Name: mail_outbox; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.mail_outbox OVERRIDING SYSTEM VALUE VALUES (4, '\x9d5903da24c2db8fde11115285a90782eecf05a2d8960d4293e615fc15215d34564adf1f35f425b881fba402d0ca2b14fc6eeb8fccf7d46490f4b640e6e3dd4875c5937dde0b62cd42288de3655da774fdb94939382647c9fe9a126a22cf1887fdabba67139992e917dabfc422f1558a4d177fc0e963d5808b284765b2090146dd9bc636c327bb928c3a71938de2aa4ab52788f9d76b8074bea8b07edb73a3205d8b43d8d3eb44bf3fddd7d1de38fabb256a03a93c4be6b35819245b3fc213a5494c82824ae33f3ffe9e69634ca256ccf3ad0399db53f7d6135eafd9d1cc5624930b0f1c80dd706c1a2ef6e815b35667bf7dbb6532403065ce548bb3c5225099c921fcdc31792a8e180db5ce7db26c8b4677de820071b8265701ffeb9a8229c5ed65853be1db9b4fb739ce6f5ffa336b6a39df2b022492a04c781d8dc1976141e52fad08b60c76b586202bb77d9be0bc13c2c15ad84a262a21276f096514ce0574f9472af075f695c206545049928cc096420652119a97a5aa6f5dc0a2a969602229c3129ccccfb36bcd7bc2714af7cc29fb688b870b8d281d7b8041d638d68a4166469e5a2dc63c48', 1, '2027-01-02 19:03:39.495889+00', '2027-01-02 19:18:37.474808+00');


--
-- Data for Name: nodes; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.nodes VALUES (2, 1842090612829203493, 0, '', '\xa2616580616cf6', 0, NULL);
INSERT INTO public.nodes VALUES (3, 1842090612923582501, 0, '', '\xa2616580616cf6', 0, NULL);
INSERT INTO public.nodes VALUES (1, 1842090615464452168, 2, '', '\xa2616581a4616b53636f6d2e6578616d706c652e6e6f74652f6e396170006174d82a58250001711220ee5502aac91f12d5711ab6aae024ef0b5a05398c69c9dec5bd1f4238126a4a3d6176d82a58250001711220a3b9e41f48dcc71a8fe4aca33b06948a6bd99f3a0943e78d325c89fe5cd3fae8616cd82a582500017112208b7ddeb7a8d8c50bcfdd00c9bf46f2c94c13b359c7c891f3accbc1f028797319', 0, '\x00000000');
INSERT INTO public.nodes VALUES (1, 1842090615464452168, 1, 'com.example.note/n9', '\xa2616580616cd82a58250001711220e7f23068723906fe4ebf215e8684c8f65187e65ab67410670445b42e1c96f8a8', 0, '\x00000000');
INSERT INTO public.nodes VALUES (1, 1842090615464452168, 0, 'com.example.note/n9', '\xa2616582a4616b5819636f6d2e6578616d706c652e6e6f74652f706f7374677265736170006174f66176d82a58250001711220f298c6205cb2250669f14f3a6747faa47f5f1bd5d8d3cf3165af2bda718ba34da4616b4273336170116174f66176d82a582500017112209101f0eac756728500fa157bb1590de1223e0dd7edbd10d42d250678a8595c27616cf6', 0, '\x00000000');
INSERT INTO public.nodes VALUES (4, 1842090615493729352, 0, '', '\xa2616581a4616b55636f6d2e6578616d706c652e6e6f74652f6f6e6c796170006174f66176d82a58250001711220d1f2585ff8a26b2097194ad549e3cd00d4790cd04d9229430c76191577104995616cf6', 0, '\x00000000');
INSERT INTO public.nodes VALUES (1, 1842090613951749157, 0, 'com.example.note/n2', '\xa2616586a4616b53636f6d2e6578616d706c652e6e6f74652f6e336170006174f66176d82a582500017112203a8cb186a8dfe82aced20a591ca0f9b28a602d38077e1cd4c08cffd87b64d42fa4616b41346170126174f66176d82a58250001711220f7b27c0fefaff673f11e9c9b8a5893638e14eae3ec1957385396ac19bcf74615a4616b41356170126174f66176d82a5825000171122061f8a124a7f168d2b92bc3edf08bd089a40586eb6f6817b3bd14ace08e8087aaa4616b41366170126174f66176d82a58250001711220ad13e216074f0c65930440562f0959b52ae899aedcba0c4b70aa2ebc3eecc99ca4616b41376170126174f66176d82a582500017112204e75b74d006694b4b2390a872c5dc2d29dab8c1c632c2184c7ddc56d76cd758da4616b41386170126174f66176d82a58250001711220aad05ad09353605b144b9645fb4dee7c38a2eb13d1e1bbc67651e8fb7a51c490616cf6', 0, NULL);
INSERT INTO public.nodes VALUES (5, 1842090615498885192, 0, '', '\xa2616581a4616b55636f6d2e6578616d706c652e6e6f74652f6f6e6c796170006174f66176d82a58250001711220d1f2585ff8a26b2097194ad549e3cd00d4790cd04d9229430c76191577104995616cf6', 0, '\x00000000');
INSERT INTO public.nodes VALUES (7, 1842090615972933704, 1, '', '\xa2616581a4616b5818636f6d2e6578616d706c652e6e6f74652f6d697373696e676170006174f66176d82a58250001711220cc1e41b4d2d145e5230769409487cb43e380198617ccaff14b274d2f43e31020616cf6', 0, NULL);
INSERT INTO public.nodes VALUES (1, 1842090615126477467, 1, '', '\xa2616581a4616b53636f6d2e6578616d706c652e6e6f74652f6e326170006174d82a5825000171122028bbf66ce1fafa60b175d02a2872f2fff20034347ed23b0c7ad992ffec4a0f836176d82a58250001711220978efc8539cb72d9cddd874b4fb2fdbb6652775252a1109ef5b81c961330e4f1616cd82a58250001711220398997305b2f1e328b8165ad4dd2dce6690b2fc4ea80aad2514088cb877d322b', 0, '\x00000000');
INSERT INTO public.nodes VALUES (1, 1842090615126477467, 0, '', '\xa2616588a4616b58236170702e62736b792e67726170682e666f6c6c6f772f336e3635666f7861616e7333376170006174f66176d82a58250001711220fdfc33d4931f80312218e8da68847f4ac841e3c29989c92117b1420f383e2196a4616b55636f6d2e6578616d706c652e6e6f74652f6469736b6170006174f66176d82a582500017112207bc716266e3e7b6350f1ece6545e6ab175b227f1eeda0e477876b4c97f7d6b6ca4616b466564697465646170116174f66176d82a58250001711220393f537d2d81fc63fc672f73deccb41cd8dbad363c8ced40ff46058a04149e5ca4616b4668696464656e6170116174f66176d82a582500017112204dffbd2e257895de88288eacfbf15c9776b9386215ca174cbda3b05fcd3bef45a4616b426e306170116174f66176d82a582500017112206a7a914f5ea8dcb0676621ebaf0c460279d9306f6fc32ea5aa0dd0fef9082484a4616b41316170126174f66176d82a58250001711220100aa467907b6a82589a90c64144f3e55e2cd9eb51845c4986a147e2c8387db5a4616b41306170136174f66176d82a5825000171122082e7d4572cb28804e33dbad9d12907fef951c70b4ce585e6ef18c100b84d9110a4616b41316170136174f66176d82a5825000171122035ac701d6db8373d7383f58997351ee6626332709759123144a9d496a1690aef616cf6', 0, '\x00000000');


--
-- Data for Name: oauth_grants; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.oauth_grants VALUES (6776245171367072056, 1, 'http://localhost?redirect_uri=http%3A%2F%2F127.0.0.1%3A9%2Fcallback&scope=atproto+transition%3Ageneric', NULL, 'DZtzSrNljgeIMTIHpe3ZIFzPGc9PGGLNl5QYESuir5I', 'atproto transition:generic', 'atproto transition:generic', 'tok-86cffd63ee17b16eb5b26db0f9d9e828', '\x02e5808e28cd452d9d620a9f59bf0bb464790173c759aaa7c64fe2b3079bfab0', '\x90075e0487bf07d141e5688235b5de09e8b61bba92f02e3b1493ba42ba792746', '\x4416f71532e0c79d6ea2ecbcf974e2ee2f8e87441a40a8607e3981f672ef42e3', '2027-01-02 19:03:37.370666+00', '2027-01-02 19:03:37.370666+00');


--
-- Data for Name: oauth_requests; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.oauth_requests VALUES ('req-049e7a77ce58d57459b268d91e431344', '{"scope": "atproto transition:generic", "state": "state", "prompt": null, "dpop_key": "DZtzSrNljgeIMTIHpe3ZIFzPGc9PGGLNl5QYESuir5I", "client_id": "http://localhost?redirect_uri=http%3A%2F%2F127.0.0.1%3A9%2Fcallback&scope=atproto+transition%3Ageneric", "client_key": null, "login_hint": null, "redirect_uri": "http://127.0.0.1:9/callback", "response_mode": "query", "code_challenge": "eVO7RSzmZ61nJo1Ol8e-DWch6JeR0SkHQKR3a3sip8w"}', '2027-01-02 19:03:37.380043+00', '2027-01-02 19:08:37.38944+00', 'e47699d85599c6dbca14a205fda427f5', 6190610900057992966, 'atproto transition:generic', '\xd02819811e4bae8e6110c94ea6e3ea9eaf7b9c2078052361f8fba74a89fd5af1');


--
-- Data for Name: owed_announcements; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.owed_announcements VALUES (true, '', '00:00:06', '-infinity');


--
-- Data for Name: passkeys; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.passkeys VALUES ('\x884a476942de5b69dab7c4aeb0f0f488', 2, 'Laptop', 4, '\x01642c84469ce823437be4791d91666ee909ca27c3ede3a3f35dcf3cc3ee123440000000', '\x01000000000000', '2027-01-02 19:03:37.283097+00', NULL);


--
-- Data for Name: plc_operations; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.plc_operations VALUES (8, '{"alsoKnownAs":["at://pending.pds.example.com"],"prev":null,"rotationKeys":["did:key:zQ3shmCEDpCXhsF6D8yYqW3rm5mRT8TVWfWqXP2JKgdpzx7KD"],"services":{"atproto_pds":{"endpoint":"https://pds.example.com","type":"AtprotoPersonalDataServer"}},"sig":"HW50MjVVBbr505gDcIrtBbgxY_f7LlMrQZ66dmv2ngZEDEg0s2zGCcXMIIntZg7oQNTiiVwQ_MyH1G0ZUN273A","type":"plc_operation","verificationMethods":{"atproto":"did:key:zQ3shMnzjjJz6BjUV7tN3QjK5byu2x5DcDV7nTBmeMkwuPLVX"}}', 'signup', 'pending.pds.example.com', NULL, '2027-01-02 19:03:37.428339+00', 1, '2027-01-02 19:03:37.430971+00', '2027-01-02 19:03:42.430971+00');
INSERT INTO public.plc_operations VALUES (3, '{"alsoKnownAs":["at://newname.pds.example.com"],"prev":"bafyreifujrotpmqph7k2q4rtjgh6yyztokurhrysrtr62kyzayv3xz3nh4","rotationKeys":["did:key:zQ3shmCEDpCXhsF6D8yYqW3rm5mRT8TVWfWqXP2JKgdpzx7KD"],"services":{"atproto_pds":{"endpoint":"https://pds.example.com","type":"AtprotoPersonalDataServer"}},"sig":"JjgHM-pvIUiF8drmdMz0pbqcif-5BjLMjvsKeYGSp5c-lJNDU5OgtikK9UrkLL991XeWqMayAljASeSl2Tflng","type":"plc_operation","verificationMethods":{"atproto":"did:key:zQ3shWUNRMDviyMAYbv9vH3UQSLtekyD2HVrKedVZEtZbxswV"}}', 'handle', 'newname.pds.example.com', NULL, '2027-01-02 19:03:37.45202+00', 1, '2027-01-02 19:03:37.455179+00', '2027-01-02 19:03:42.455179+00');


--
-- Data for Name: plc_rotation_keys; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.plc_rotation_keys VALUES (true, '\xd4fbca7211e340e787d4ec516fd492c70db294e4074b881302b71ded947c7f1f8ab415d2e7a8bd0fcc305cc21ab38ac512268b01f37405ca5bb176c2b3bf');


--
-- Data for Name: preferences; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.preferences VALUES (1, '{"{\"$type\":\"app.bsky.actor.defs#adultContentPref\",\"enabled\":true}","{\"$type\":\"app.bsky.actor.defs#personalDetailsPref\",\"birthDate\":\"1990-01-01T00:00:00.000Z\"}"}', '{"{\"$type\":\"app.bsky.actor.defs#personalDetailsPref\",\"birthDate\":\"1990-01-01T00:00:00.000Z\"}"}');


--
-- Data for Name: public_urls; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.public_urls VALUES ('https://pds.example.com');


--
-- Data for Name: rate_buckets; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.rate_buckets VALUES ('\xadea412008d80594b401162a8d0e19a474d2197d8389c6241cf2ffac6fc020ff', 54, '2027-01-02 20:03:35.117736+00');
INSERT INTO public.rate_buckets VALUES ('\xd202fb5168abf5e00b239b91cad28ab3e85f2ea4dcd6fdb458c4d8b81c68ce32', 54, '2027-01-03 19:03:35.118061+00');
INSERT INTO public.rate_buckets VALUES ('\xe07e0ea63afc58cf934218babf2a5b740ba519abd71bb14cc1ae370a90b54168', 2, '2027-01-02 19:08:37.183051+00');
INSERT INTO public.rate_buckets VALUES ('\x7c989abe8b2125c2e9b6aa453b33d8cc8623ef95cf832aab9474e6e54d611adf', 2, '2027-01-02 20:03:36.690381+00');
INSERT INTO public.rate_buckets VALUES ('\x78aaa0a2f20de530dce3e5fe2cd9cccbef160bad8628a7f77b7485047ffba4f3', 2, '2027-01-03 19:03:36.690961+00');
INSERT INTO public.rate_buckets VALUES ('\x7df638a94c8ec5a1b68ef2d573b6ee85c5e4915e0b2cc10657a79d8dd4bf7508', 2, '2027-01-02 20:03:36.696935+00');
INSERT INTO public.rate_buckets VALUES ('\xda08d8807722c2456eb8c25660fc2c53d82fc959dc2826d8e1d4c6cb16876e38', 2, '2027-01-03 19:03:36.697457+00');
INSERT INTO public.rate_buckets VALUES ('\x2775837e0c4c024b8a5926f3014a1ec87a435cd5fa8f9c70548d9d17ed5c4264', 1, '2027-01-02 20:03:34.452396+00');
INSERT INTO public.rate_buckets VALUES ('\xf544652ac541ec5e8fbd5667262c922f36f950bcc77ff67fc2a9c5eb45c4f6ed', 1, '2027-01-03 19:03:34.452737+00');
INSERT INTO public.rate_buckets VALUES ('\x47da6a247f52f53b0a5894dcad79034a4a0554e76271d252eb6f3e23dd4b9967', 13, '2027-01-02 19:08:35.115911+00');
INSERT INTO public.rate_buckets VALUES ('\x21fb39f5610f46ed26a5fd48dad1cfb002f7ea2f125d9f9ab2a6d442a1a15cae', 2, '2027-01-02 20:03:36.70746+00');
INSERT INTO public.rate_buckets VALUES ('\x0d8b17d5d9c9b07a952a7242137e740935d048d184846c413835a20271585698', 1, '2027-01-02 20:03:34.585+00');
INSERT INTO public.rate_buckets VALUES ('\xffbfd680122a3b8df269f4fae85a2f121e151c957e9c5944be9eac5ebed6ec32', 1, '2027-01-03 19:03:34.58611+00');
INSERT INTO public.rate_buckets VALUES ('\x32de9f60bcd5f22dee924aeef7537b8a265609b5fd487221a9d65879c1a4d875', 2, '2027-01-03 19:03:36.707861+00');
INSERT INTO public.rate_buckets VALUES ('\x93fb0071c46dcb7f58f18f03e62371445d9a1a2645d559e609e4520440d4e114', 1, '2027-01-02 20:03:34.712549+00');
INSERT INTO public.rate_buckets VALUES ('\x4ea98dfcbd8dc1cb5ba4d147865a933f2ee8b22b8ec1edc163054c09a0bae1e4', 1, '2027-01-03 19:03:34.714647+00');
INSERT INTO public.rate_buckets VALUES ('\x9bfea4471b8283e7804effe61e05c5bc47776e39ec58fa5def4e351c48d64329', 0, '2027-01-02 19:08:33.692604+00');
INSERT INTO public.rate_buckets VALUES ('\xcf220ba855d3e82f62903343c25c455389fa3446d0cda1bf2794741386bb3ece', 18, '2027-01-02 19:08:37.175876+00');
INSERT INTO public.rate_buckets VALUES ('\x42b2d968d43462eb0a378bd4ba7f6f62bcc74e5a5ee30289c5d52b5f42f6f6b9', 1, '2027-01-02 19:08:36.731056+00');
INSERT INTO public.rate_buckets VALUES ('\xbef61d7eb3af79b771750b4d9b0e344d5d2a65beda85d95f805405ab02bbaf3a', 1, '2027-01-03 19:03:36.731348+00');
INSERT INTO public.rate_buckets VALUES ('\xb7024656d908a01eac44e013800594b6572b84a94be0ad8171c0b70aefc79972', 2, '2027-01-02 19:08:35.041463+00');
INSERT INTO public.rate_buckets VALUES ('\xda772d50f5933e86fb913b967555eb9baeb6d4388e8eef2640f5d7f195168c55', 2, '2027-01-03 19:03:35.045798+00');
INSERT INTO public.rate_buckets VALUES ('\xbf81d89bdb67d9d3418d6db8f462d267ed71ff6b86309bc34b1be3872e6aa641', 1, '2027-01-02 19:08:37.158489+00');
INSERT INTO public.rate_buckets VALUES ('\x8879dfcbf06f21158716b0a4564a7ed1558dbbe6f76a20fff3363beeaa2587f3', 15, '2027-01-02 19:08:33.703301+00');
INSERT INTO public.rate_buckets VALUES ('\x078f7b4dc78606bda2c90ff7e0b4e6e3fc424effc949df8ac03a516d39659400', 11, '2027-01-02 19:08:34.449669+00');
INSERT INTO public.rate_buckets VALUES ('\xe07b2b1b39d6286a33851b2f9f0b1f0f2fe6a9c485c38b13be8245942cf2e386', 55, '2027-01-02 19:08:33.69128+00');
INSERT INTO public.rate_buckets VALUES ('\x857eb22e3bea855b44b0e9e8d41a9f2698884b3e6896c389bfd9352595ca2a2c', 1, '2027-01-02 19:08:37.185652+00');
INSERT INTO public.rate_buckets VALUES ('\x3aa038a88515b42882471c554084b9cefacace2f0fce998709133d868b4756d9', 7, '2027-01-02 19:08:35.195705+00');
INSERT INTO public.rate_buckets VALUES ('\x0ed7571e47bd9c0a15b36f997caf9f6084e01051b3c7da02af4e55e1b0fd5dfa', 1, '2027-01-03 19:03:37.185997+00');
INSERT INTO public.rate_buckets VALUES ('\xbc13ce711eb5d7cad0f74e2a25b4afdf5d05b9d41575ebc5e70d79bafdb44fef', 1, '2027-01-02 19:08:37.298317+00');
INSERT INTO public.rate_buckets VALUES ('\x0a5846370ab9ab009ae7711158f10226e776236003dbcd329cb55a760964f20d', 1, '2027-01-03 19:03:37.298679+00');
INSERT INTO public.rate_buckets VALUES ('\xb68b08b931dc80e504d9105f6c92537c62de5c57ea9821ba1d184725b5fc143d', 2, '2027-01-02 19:08:37.343693+00');
INSERT INTO public.rate_buckets VALUES ('\x6f090568dda15dcfd9f027197bbbed88a06c4e0b0ba2d55ca3352d514b7c865f', 1, '2027-01-02 19:08:37.446542+00');
INSERT INTO public.rate_buckets VALUES ('\x912c85d3fbfa5f21b8e06b55b1a976e99063f20f4ab22939cc8c785d0f3a8185', 1, '2027-01-03 19:03:37.446918+00');
INSERT INTO public.rate_buckets VALUES ('\x0d032c9cd79ae67862625162f26f72503248963d037f6d128f4a81a4cce6b6b0', 1, '2027-01-02 20:03:37.471426+00');
INSERT INTO public.rate_buckets VALUES ('\xc1e48855e61e8299e2c87f16cb4236159f4dab46f5c091de7e4f7d8f9c9a22ab', 1, '2027-01-03 19:03:37.471788+00');


--
-- Data for Name: record_versions; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.record_versions VALUES (1, 1842090613925215269, 1842090613937891365, 1822584393777690463, false, false, 'com.example.note/edited', '\x01711220194b1ed9844a375f4097af7d1d3c8a3fade3a5235ebd022b358cd7b413b6ffc6', '\xa264746578746b666972737420647261667465247479706570636f6d2e6578616d706c652e6e6f7465');
INSERT INTO public.record_versions VALUES (1, 1842090613979273253, 1842090613988392997, -1782769841977245918, false, false, 'com.example.note/deleted', '\x01711220e742544634aabf22037da8598d99336627236510028a3ca3859e5e3ca0a92e53', '\xa364746578746764656c6574656465247479706570636f6d2e6578616d706c652e6e6f74656566696c657381a463726566d82a582500015512201185f37d33b0f89e331f101a51bb8e51165c7efda15950b86a3ebcbb363f898e6473697a650765247479706564626c6f62686d696d655479706578186170706c69636174696f6e2f6f637465742d73747265616d');


--
-- Data for Name: records; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.records VALUES (1, 1842090613882663973, -145184099888299983, 'app.bsky.graph.follow/3n65foxaans37', '\x01711220fdfc33d4931f80312218e8da68847f4ac841e3c29989c92117b1420f383e2196', '\xa3652474797065756170702e62736b792e67726170682e666f6c6c6f77677375626a65637478206469643a706c633a677732776e373336637467726263346b6674356d75707a61696372656174656441747818323032352d30312d30315430303a30303a30302e3030305a', '\x00000000000000012d847da3dd0951bb1f74bf51d3c52db7', NULL);
INSERT INTO public.records VALUES (1, 1842090613937891365, 4125107580794174563, 'com.example.note/edited', '\x01711220393f537d2d81fc63fc672f73deccb41cd8dbad363c8ced40ff46058a04149e5c', '\xa264746578746d6e61c3af7665200020f09f909a65247479706570636f6d2e6578616d706c652e6e6f7465', NULL, NULL);
INSERT INTO public.records VALUES (1, 1842090613951749157, 7672604685255630000, 'com.example.note/n0', '\x017112206a7a914f5ea8dcb0676621ebaf0c460279d9306f6fc32ea5aa0dd0fef9082484', '\xa26474657874626e3065247479706570636f6d2e6578616d706c652e6e6f7465', NULL, NULL);
INSERT INTO public.records VALUES (1, 1842090613951749157, 1155917019086547586, 'com.example.note/n1', '\x01711220100aa467907b6a82589a90c64144f3e55e2cd9eb51845c4986a147e2c8387db5', '\xa26474657874626e3165247479706570636f6d2e6578616d706c652e6e6f7465', NULL, NULL);
INSERT INTO public.records VALUES (1, 1842090613951749157, -7525800278159035687, 'com.example.note/n2', '\x01711220978efc8539cb72d9cddd874b4fb2fdbb6652775252a1109ef5b81c961330e4f1', '\xa26474657874626e3265247479706570636f6d2e6578616d706c652e6e6f7465', NULL, NULL);
INSERT INTO public.records VALUES (1, 1842090613951749157, 4218942142856292394, 'com.example.note/n3', '\x017112203a8cb186a8dfe82aced20a591ca0f9b28a602d38077e1cd4c08cffd87b64d42f', '\xa26474657874626e3365247479706570636f6d2e6578616d706c652e6e6f7465', NULL, NULL);
INSERT INTO public.records VALUES (1, 1842090613951749157, -598279392599214477, 'com.example.note/n4', '\x01711220f7b27c0fefaff673f11e9c9b8a5893638e14eae3ec1957385396ac19bcf74615', '\xa26474657874626e3465247479706570636f6d2e6578616d706c652e6e6f7465', NULL, NULL);
INSERT INTO public.records VALUES (1, 1842090613951749157, 7059569594711763154, 'com.example.note/n5', '\x0171122061f8a124a7f168d2b92bc3edf08bd089a40586eb6f6817b3bd14ace08e8087aa', '\xa26474657874626e3565247479706570636f6d2e6578616d706c652e6e6f7465', NULL, NULL);
INSERT INTO public.records VALUES (1, 1842090613951749157, -5975183696350737307, 'com.example.note/n6', '\x01711220ad13e216074f0c65930440562f0959b52ae899aedcba0c4b70aa2ebc3eecc99c', '\xa26474657874626e3665247479706570636f6d2e6578616d706c652e6e6f7465', NULL, NULL);
INSERT INTO public.records VALUES (1, 1842090613951749157, 5653626448580613300, 'com.example.note/n7', '\x017112204e75b74d006694b4b2390a872c5dc2d29dab8c1c632c2184c7ddc56d76cd758d', '\xa26474657874626e3765247479706570636f6d2e6578616d706c652e6e6f7465', NULL, NULL);
INSERT INTO public.records VALUES (1, 1842090613951749157, -6138306440234573733, 'com.example.note/n8', '\x01711220aad05ad09353605b144b9645fb4dee7c38a2eb13d1e1bbc67651e8fb7a51c490', '\xa26474657874626e3865247479706570636f6d2e6578616d706c652e6e6f7465', NULL, NULL);
INSERT INTO public.records VALUES (1, 1842090613951749157, -6649032551818279142, 'com.example.note/n9', '\x01711220a3b9e41f48dcc71a8fe4aca33b06948a6bd99f3a0943e78d325c89fe5cd3fae8', '\xa26474657874626e3965247479706570636f6d2e6578616d706c652e6e6f7465', NULL, NULL);
INSERT INTO public.records VALUES (1, 1842090613951749157, -9014002658281617404, 'com.example.note/n10', '\x0171122082e7d4572cb28804e33dbad9d12907fef951c70b4ce585e6ef18c100b84d9110', '\xa26474657874636e313065247479706570636f6d2e6578616d706c652e6e6f7465', NULL, NULL);
INSERT INTO public.records VALUES (1, 1842090613951749157, 3867589451701565245, 'com.example.note/n11', '\x0171122035ac701d6db8373d7383f58997351ee6626332709759123144a9d496a1690aef', '\xa26474657874636e313165247479706570636f6d2e6578616d706c652e6e6f7465', NULL, NULL);
INSERT INTO public.records VALUES (1, 1842090614020387877, 5620418865876473310, 'com.example.note/hidden', '\x017112204dffbd2e257895de88288eacfbf15c9776b9386215ca174cbda3b05fcd3bef45', '\xa364746578746668696464656e65247479706570636f6d2e6578616d706c652e6e6f74656566696c657381a463726566d82a58250001551220e564b4081d7a9ea4b00dada53bdae70c99b87b6fce869f0c3dd4d2bfa1e53e1c6473697a650665247479706564626c6f62686d696d655479706578186170706c69636174696f6e2f6f637465742d73747265616d', NULL, 'case 7');
INSERT INTO public.records VALUES (1, 1842090614770819065, -965804277774539514, 'com.example.note/postgres', '\x01711220f298c6205cb2250669f14f3a6747faa47f5f1bd5d8d3cf3165af2bda718ba34d', '\xa3647465787468706f73746772657365247479706570636f6d2e6578616d706c652e6e6f74656566696c657381a463726566d82a58250001551220a942b37ccfaf5a813b1432caa209a43b9d144e47ad0de1549c289c253e556cd56473697a650865247479706564626c6f62686d696d655479706578186170706c69636174696f6e2f6f637465742d73747265616d', NULL, NULL);
INSERT INTO public.records VALUES (1, 1842090615126477467, 8919121941344713571, 'com.example.note/disk', '\x017112207bc716266e3e7b6350f1ece6545e6ab175b227f1eeda0e477876b4c97f7d6b6c', '\xa36474657874646469736b65247479706570636f6d2e6578616d706c652e6e6f74656566696c657381a463726566d82a582500015512201044dec7206e8d7c9fbb4ae8f766668406d2567fc7fc1a160a9d4700fcf8f8e96473697a650465247479706564626c6f62686d696d655479706578186170706c69636174696f6e2f6f637465742d73747265616d', NULL, NULL);
INSERT INTO public.records VALUES (1, 1842090615464452168, -7997846572075945339, 'com.example.note/s3', '\x017112209101f0eac756728500fa157bb1590de1223e0dd7edbd10d42d250678a8595c27', '\xa3647465787462733365247479706570636f6d2e6578616d706c652e6e6f74656566696c657381a463726566d82a5825000155122041242b9fae56fad4e6e77dfe33cb18d1c3fc583f988cf25ef9f2d9be0d440bbb6473697a650265247479706564626c6f62686d696d655479706578186170706c69636174696f6e2f6f637465742d73747265616d', NULL, NULL);
INSERT INTO public.records VALUES (4, 1842090615493729352, -3318492806202103008, 'com.example.note/only', '\x01711220d1f2585ff8a26b2097194ad549e3cd00d4790cd04d9229430c76191577104995', '\xa26474657874646f6e6c7965247479706570636f6d2e6578616d706c652e6e6f7465', NULL, NULL);
INSERT INTO public.records VALUES (5, 1842090615498885192, -3318492806202103008, 'com.example.note/only', '\x01711220d1f2585ff8a26b2097194ad549e3cd00d4790cd04d9229430c76191577104995', '\xa26474657874646f6e6c7965247479706570636f6d2e6578616d706c652e6e6f7465', NULL, NULL);
INSERT INTO public.records VALUES (7, 1842090615972933704, -3738478395784083995, 'com.example.note/missing', '\x01711220cc1e41b4d2d145e5230769409487cb43e380198617ccaff14b274d2f43e31020', '\xa36474657874676d697373696e6765247479706570636f6d2e6578616d706c652e6e6f74656566696c657381a463726566d82a58250001551220ffa63583dfa6706b87d284b86b0d693a161e4840aad2c5cf6b5d27c3b9621f7d6473697a650765247479706564626c6f62686d696d655479706578186170706c69636174696f6e2f6f637465742d73747265616d', NULL, NULL);


--
-- Data for Name: refresh_tokens; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.refresh_tokens VALUES ('6k5W9qHzUxFQhtzfkCD46Bxvvf-NbGcRaw0cfjFPA7k', 2502718628885043127, NULL, '2027-04-02 19:03:34.095068+00');
INSERT INTO public.refresh_tokens VALUES ('0SMwmMUn0tvnzUkfYwuCYo0q6gxIqNQpCjYOvTGkXys', 7983976641990991812, NULL, '2027-04-02 19:03:34.186277+00');
INSERT INTO public.refresh_tokens VALUES ('CwYwXqOt1mmD4kgRDI5YTlGymbJ4rxklrVgI7EyrxfI', 5606791755533104245, NULL, '2027-04-02 19:03:34.253691+00');
INSERT INTO public.refresh_tokens VALUES ('3G6iexQkH7xcijQ6quzsOqre3rVE6_kK9uY9MD8kvJY', 4393395301173059592, NULL, '2027-04-02 19:03:35.050426+00');
INSERT INTO public.refresh_tokens VALUES ('7AbnwRI6k6v7lS3wm8P-9q3xuXWn7NJzr_-Y4D6Ht9s', 7194590436752616055, NULL, '2027-04-02 19:03:35.07732+00');
INSERT INTO public.refresh_tokens VALUES ('0DZ73tFl8HYUsYGy_fY_HHglJuEkqMkP_IHRI_7QtHI', 6211381940503474567, '5ghT4scq6YIMZZOgobgJfQ3eCASpClmrE7ntgpeK58M', '2027-01-02 21:03:35.079574+00');
INSERT INTO public.refresh_tokens VALUES ('5ghT4scq6YIMZZOgobgJfQ3eCASpClmrE7ntgpeK58M', 6211381940503474567, NULL, '2027-04-02 19:03:35.079578+00');
INSERT INTO public.refresh_tokens VALUES ('w-MAWv83DDs1Oylz6zfGVIdzDS8ylzPoNbe33XaWrBs', 1489562758039863109, NULL, '2027-01-02 21:03:36.76384+00');
INSERT INTO public.refresh_tokens VALUES ('lvRG9hXMPI1lixR9-cXFz5LQOrJ4BBA1E4rZ7CUJzX4', 7804584159252527937, NULL, '2027-04-02 19:03:37.143149+00');


--
-- Data for Name: repo_collections; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.repo_collections VALUES ('app.bsky.graph.follow', 1);
INSERT INTO public.repo_collections VALUES ('com.example.note', 1);
INSERT INTO public.repo_collections VALUES ('com.example.note', 4);
INSERT INTO public.repo_collections VALUES ('com.example.note', 5);
INSERT INTO public.repo_collections VALUES ('com.example.note', 7);


--
-- Data for Name: repos; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.repos VALUES (2, '\x01711220021b3d24e47af0f732e2ccba37522c33b4833e863550f1ee8cdfbe11e3871da6', 1842090612829203493, '\x017112209dfefe61dd76ea3dcae5023880b08379d57adf20482d6fdbe2759289f647677b', 0, '\xa66364696478206469643a706c633a677732776e373336637467726263346b6674356d75707a61637265766d336e3635666f776177636633376373696758407a3e1fdb7509204dfe5f1d6394806265076095ca9b2513e55781ba43af61565c233589121c8304f83a472b9ed00fde29e4cd226c65fe1969f787dfb803e163af6464617461d82a582500017112209dfefe61dd76ea3dcae5023880b08379d57adf20482d6fdbe2759289f647677b6470726576f66776657273696f6e03', 0, 2, 195, 0, NULL);
INSERT INTO public.repos VALUES (3, '\x01711220f04d36000d107c8c4f4b8890099d4f7cc64a7fedb6647c1e4d6f021412a420d8', 1842090612923582501, '\x017112209dfefe61dd76ea3dcae5023880b08379d57adf20482d6fdbe2759289f647677b', 0, '\xa66364696478206469643a706c633a77726766326e3573623437356c6b6473676e657937336464637265766d336e3635666f776471636d33376373696758400af1d2ad42a404c1d1e49e177e9179e3fde6b4d4e417fd8320a9db1e590eb3f270954d9c8a7caa733b1f894404cd33acc0c21f0a9c2ece8d182754dfc49328d46464617461d82a582500017112209dfefe61dd76ea3dcae5023880b08379d57adf20482d6fdbe2759289f647677b6470726576f66776657273696f6e03', 0, 2, 195, 0, NULL);
INSERT INTO public.repos VALUES (7, '\x01711220283c916b19da0d8c71859ff7b86382747b85e9396f6097855d8c2fdea7a74311', 1842090615972933704, '\x0171122012961105047122eb8ce5b1e582da8c24bacd73c5b5b9fba2c377278241552710', 1, '\xa66364696478206469643a706c633a686b79706b657964756b69766a6b3470673765716f7a3433637265766d336e3635666f7a366d66673463637369675840bea649dbbc07c33800bfe7a3d2f245906e7f4862e701c455b72fb8143b78513f545db0fe9fe8c150dc98ae637a6cda7850834d81770c302af46e1f3b31b759316464617461d82a5825000171122012961105047122eb8ce5b1e582da8c24bacd73c5b5b9fba2c3772782415527106470726576f66776657273696f6e03', 1, 4, 603, 0, NULL);
INSERT INTO public.repos VALUES (1, '\x0171122014dbe66db48200621da6ecd22806d1f04a859c76d95fefb165fceb506016a7b0', 1842090615464452168, '\x017112207f51ff8acd48da22ebb8beb5951bc932f49eff4224a3cdf65f77ada20692fce5', 2, '\xa66364696478206469643a706c633a6c6470767a72697472746a683763377237726a747a66766c637265766d336e3635666f79706868733463637369675840b029c35b05d429322e7b4f4416547d4fe30e16dc09eb6d267adc1be39ddfedd85cc7570aed505e9495f15af8bdb53e9036b5820b04b168e43ed122d4113257c46464617461d82a582500017112207f51ff8acd48da22ebb8beb5951bc932f49eff4224a3cdf65f77ada20692fce56470726576f66776657273696f6e03', 18, 37, 4707, 0, '\x00000000');
INSERT INTO public.repos VALUES (4, '\x01711220f5af8848fbac199fc8164067bc28854f91f6a5acd10b07519a747122bbd1c5a8', 1842090615493729352, '\x017112204027922919487a37d0844f01483ee5fc261cfb93089d70f82d48c89ade5937c3', 0, '\xa66364696478206469643a706c633a3376656e6574666b656a7a77706d7333666e746376747372637265766d336e3635666f79716466623463637369675840f0d074a4bffef9b14dabd7f0982574a58ce2f1544b5ee6c78e5a8720107930bd20f74ccc0c27357d2730bb15b72966e586f9a1f424af1b3400c1360acc3f26ad6464617461d82a582500017112204027922919487a37d0844f01483ee5fc261cfb93089d70f82d48c89ade5937c36470726576f66776657273696f6e03', 1, 4, 491, 0, '\x00000000');
INSERT INTO public.repos VALUES (5, '\x01711220c5823920acfb3a83b196d163e7363228711ae298d6e7198c9bc722608f316ad0', 1842090615498885192, '\x017112204027922919487a37d0844f01483ee5fc261cfb93089d70f82d48c89ade5937c3', 0, '\xa66364696478206469643a706c633a676f3576626d6834647a7878336f706a6c6173716a747466637265766d336e3635666f797169636d346363736967584088855cdc50ee0385a2c884795e55f8d9ff9b85ca3cfd78977ac42012c02e6df214b06f57f7a8d266ab767264ccc08c88b0d3f20646e30ab32c7886e3c451613d6464617461d82a582500017112204027922919487a37d0844f01483ee5fc261cfb93089d70f82d48c89ade5937c36470726576f66776657273696f6e03', 1, 4, 491, 0, '\x00000000');


--
-- Data for Name: reserved_keys; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.reserved_keys VALUES ('did:key:zQ3shYegsh5DWGTtwp2WpEPZfG8ivfiFkN2LgqeQAd4dHjybS', 'did:web:later.example.com', '\x2b444a082f147b5723d8b9c3fd119d516a419e40aa103a88019cdc359a27554c436c9aa670b2062abfe0dbf5c3c6ac2f3dc8463578f5b993ccf07ab458df', '2027-01-03 19:03:35.110195+00');


--
-- Data for Name: schema_migrations; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.schema_migrations VALUES (1, '0001_host', false, '2027-01-02 19:03:33.370026+00');
INSERT INTO public.schema_migrations VALUES (2, '0002_accounts', false, '2027-01-02 19:03:33.370026+00');
INSERT INTO public.schema_migrations VALUES (3, '0003_repositories', false, '2027-01-02 19:03:33.370026+00');
INSERT INTO public.schema_migrations VALUES (4, '0004_firehose', false, '2027-01-02 19:03:33.370026+00');
INSERT INTO public.schema_migrations VALUES (5, '0005_blobs', false, '2027-01-02 19:03:33.370026+00');
INSERT INTO public.schema_migrations VALUES (6, '0006_identity', false, '2027-01-02 19:03:33.370026+00');
INSERT INTO public.schema_migrations VALUES (7, '0007_mail', false, '2027-01-02 19:03:33.370026+00');
INSERT INTO public.schema_migrations VALUES (8, '0008_moderation', false, '2027-01-02 19:03:33.370026+00');
INSERT INTO public.schema_migrations VALUES (9, '0009_oauth', false, '2027-01-02 19:03:33.370026+00');
INSERT INTO public.schema_migrations VALUES (10, '0010_second_factors', false, '2027-01-02 19:03:33.370026+00');
INSERT INTO public.schema_migrations VALUES (11, '0011_rate_limits', false, '2027-01-02 19:03:33.370026+00');


--
-- Data for Name: second_factors; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.second_factors VALUES (2, '\xb9537c4a60b18c33449631f34fe571428dcd234c60047d86b2336e2da5949cc59537e99186c84f72cfd397f3c043608a', 59963887, '{"\\xaccb4016ba3798a3417c416647ab409288bf015266956827261d8b66ffc17d49","\\x0651283327bd9db3e26610d491e45f9816a8dda659a649b8bd4207717bb59921","\\x229538df6a29465a444abe0b695294f7d53b757da4201c57138c55461a66760a","\\x0bcd556269a24ba2126c1d530e2a086d0dfd279b82b69e1fe90724f371249641","\\x9f4c562bb89f1b9c8d394199623ac498e688365f474b2815764bd49f5e233d25","\\x04e17ed4277d075b24a236276c31bbec999307cf71a4578b5690a86edbca8b1c","\\x003a6329454b195e0c066f65b0d40ffbbcc16b43d4ca710aa960fc8a9347d88a","\\x335d89baa9554dc3a21f2c8967e8a83589a339940aac13197607ae0573212ec5","\\x51c7200972abf9dbf1cd35c0a7f4fc99a4ba2e85b5e7a252c6ce72abd3f4eea4","\\xf2a087c654438865e6acc7f91b9d50a3b90cdd7c5aa3ea2eb4bef70400e95a00"}', 0, NULL);


--
-- Data for Name: sessions; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.sessions VALUES (2502718628885043127, 2, 'password', NULL, '2027-01-02 19:03:34.094697+00', '2027-01-02 19:03:34.094697+00', '2027-04-02 19:03:34.095068+00');
INSERT INTO public.sessions VALUES (7983976641990991812, 3, 'password', NULL, '2027-01-02 19:03:34.185139+00', '2027-01-02 19:03:34.185139+00', '2027-04-02 19:03:34.186277+00');
INSERT INTO public.sessions VALUES (5606791755533104245, 4, 'password', NULL, '2027-01-02 19:03:34.253417+00', '2027-01-02 19:03:34.253417+00', '2027-04-02 19:03:34.253691+00');
INSERT INTO public.sessions VALUES (4393395301173059592, 1, 'app_password', 1, '2027-01-02 19:03:35.049817+00', '2027-01-02 19:03:35.049817+00', '2027-04-02 19:03:35.050426+00');
INSERT INTO public.sessions VALUES (7194590436752616055, 1, 'privileged_app_password', 2, '2027-01-02 19:03:35.07697+00', '2027-01-02 19:03:35.07697+00', '2027-04-02 19:03:35.07732+00');
INSERT INTO public.sessions VALUES (6211381940503474567, 1, 'password', NULL, '2027-01-02 19:03:33.937053+00', '2027-01-02 19:03:35.080043+00', '2027-04-02 19:03:35.079578+00');
INSERT INTO public.sessions VALUES (8317256098722328969, 5, 'password', NULL, '2027-01-02 19:03:34.333614+00', '2027-01-02 19:03:34.333614+00', '2027-01-02 21:03:36.724277+00');
INSERT INTO public.sessions VALUES (1489562758039863109, 5, 'takendown', NULL, '2027-01-02 19:03:36.763196+00', '2027-01-02 19:03:36.763196+00', '2027-01-02 21:03:36.76384+00');
INSERT INTO public.sessions VALUES (7804584159252527937, 7, 'password', NULL, '2027-01-02 19:03:37.14277+00', '2027-01-02 19:03:37.14277+00', '2027-04-02 19:03:37.143149+00');
INSERT INTO public.sessions VALUES (916921672879292743, 2, 'browser', NULL, '2027-01-02 19:03:37.21535+00', '2027-01-02 19:03:37.21535+00', '2027-01-09 19:03:37.216802+00');
INSERT INTO public.sessions VALUES (6190610900057992966, 1, 'browser', NULL, '2027-01-02 19:03:37.330577+00', '2027-01-02 19:03:37.330577+00', '2027-01-09 19:03:37.331659+00');
INSERT INTO public.sessions VALUES (6776245171367072056, 1, 'oauth', NULL, '2027-01-02 19:03:37.370763+00', '2027-01-02 19:03:37.370763+00', '2027-01-16 19:03:37.370666+00');


--
-- Data for Name: spent_service_tokens; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.spent_service_tokens VALUES ('\x4e09bbde3a881c9c15c5854def3ba8b8d9dcb767ad112effc1d99bc021401a32', '2027-01-02 19:04:37+00');


--
-- Data for Name: spent_values; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.spent_values VALUES ('\xea752092dc91cdefdbc8cdc83164fa251ee086c37b4a9903df428bf04f5fb4f2', '2027-01-03 19:03:37.352664+00');
INSERT INTO public.spent_values VALUES ('\xb072d48e1d8a3779ae1d95585a468195aa1ef45786c77e9806fba66648751ebc', '2027-01-03 19:03:37.380043+00');


--
-- Data for Name: withheld_accounts; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.withheld_accounts VALUES (5);
INSERT INTO public.withheld_accounts VALUES (6);


--
-- Name: accounts_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.accounts_id_seq', 8, true);


--
-- Name: app_passwords_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.app_passwords_id_seq', 2, true);


--
-- Name: audit_log_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.audit_log_id_seq', 9, true);


--
-- Name: blob_cleanup_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.blob_cleanup_id_seq', 1, true);


--
-- Name: event_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.event_seq', 1798916617745449, true);


--
-- Name: invite_codes_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.invite_codes_id_seq', 3, true);


--
-- Name: mail_outbox_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.mail_outbox_id_seq', 4, true);


--
-- Name: accounts accounts_did_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.accounts
    ADD CONSTRAINT accounts_did_key UNIQUE (did);


--
-- Name: accounts accounts_email_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.accounts
    ADD CONSTRAINT accounts_email_key UNIQUE (email);


--
-- Name: accounts accounts_handle_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.accounts
    ADD CONSTRAINT accounts_handle_key UNIQUE (handle);


--
-- Name: accounts accounts_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.accounts
    ADD CONSTRAINT accounts_pkey PRIMARY KEY (id);


--
-- Name: app_passwords app_passwords_account_id_name_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.app_passwords
    ADD CONSTRAINT app_passwords_account_id_name_key UNIQUE (account_id, name);


--
-- Name: app_passwords app_passwords_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.app_passwords
    ADD CONSTRAINT app_passwords_pkey PRIMARY KEY (id);


--
-- Name: audit_log audit_log_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.audit_log
    ADD CONSTRAINT audit_log_pkey PRIMARY KEY (id);


--
-- Name: blob_chunks blob_chunks_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.blob_chunks
    ADD CONSTRAINT blob_chunks_pkey PRIMARY KEY (cid, "position");


--
-- Name: blob_cleanup blob_cleanup_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.blob_cleanup
    ADD CONSTRAINT blob_cleanup_pkey PRIMARY KEY (id);


--
-- Name: blob_leases blob_leases_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.blob_leases
    ADD CONSTRAINT blob_leases_pkey PRIMARY KEY (cid, token);


--
-- Name: blob_refs blob_refs_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.blob_refs
    ADD CONSTRAINT blob_refs_pkey PRIMARY KEY (account_id, path, cid);


--
-- Name: blob_usage blob_usage_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.blob_usage
    ADD CONSTRAINT blob_usage_pkey PRIMARY KEY (account_id);


--
-- Name: blobs blobs_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.blobs
    ADD CONSTRAINT blobs_pkey PRIMARY KEY (account_id, cid);


--
-- Name: browser_sessions browser_sessions_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.browser_sessions
    ADD CONSTRAINT browser_sessions_pkey PRIMARY KEY (session_id);


--
-- Name: commits commits_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.commits
    ADD CONSTRAINT commits_pkey PRIMARY KEY (repo_id, rev);


--
-- Name: dpop_epoch dpop_epoch_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.dpop_epoch
    ADD CONSTRAINT dpop_epoch_pkey PRIMARY KEY (single);


--
-- Name: dpop_markers dpop_markers_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.dpop_markers
    ADD CONSTRAINT dpop_markers_pkey PRIMARY KEY (marker, slot);


--
-- Name: dpop_markers_0 dpop_markers_0_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.dpop_markers_0
    ADD CONSTRAINT dpop_markers_0_pkey PRIMARY KEY (marker, slot);


--
-- Name: dpop_markers_1 dpop_markers_1_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.dpop_markers_1
    ADD CONSTRAINT dpop_markers_1_pkey PRIMARY KEY (marker, slot);


--
-- Name: dpop_markers_2 dpop_markers_2_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.dpop_markers_2
    ADD CONSTRAINT dpop_markers_2_pkey PRIMARY KEY (marker, slot);


--
-- Name: dpop_markers_3 dpop_markers_3_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.dpop_markers_3
    ADD CONSTRAINT dpop_markers_3_pkey PRIMARY KEY (marker, slot);


--
-- Name: dpop_markers_4 dpop_markers_4_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.dpop_markers_4
    ADD CONSTRAINT dpop_markers_4_pkey PRIMARY KEY (marker, slot);


--
-- Name: dpop_markers_5 dpop_markers_5_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.dpop_markers_5
    ADD CONSTRAINT dpop_markers_5_pkey PRIMARY KEY (marker, slot);


--
-- Name: dpop_markers_6 dpop_markers_6_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.dpop_markers_6
    ADD CONSTRAINT dpop_markers_6_pkey PRIMARY KEY (marker, slot);


--
-- Name: dpop_markers_7 dpop_markers_7_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.dpop_markers_7
    ADD CONSTRAINT dpop_markers_7_pkey PRIMARY KEY (marker, slot);


--
-- Name: email_codes email_codes_digest_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.email_codes
    ADD CONSTRAINT email_codes_digest_key UNIQUE (digest);


--
-- Name: email_codes email_codes_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.email_codes
    ADD CONSTRAINT email_codes_pkey PRIMARY KEY (account_id, purpose);


--
-- Name: events events_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (seq);


--
-- Name: firehose firehose_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.firehose
    ADD CONSTRAINT firehose_pkey PRIMARY KEY (only_row);


--
-- Name: host host_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.host
    ADD CONSTRAINT host_pkey PRIMARY KEY (only_row);


--
-- Name: identity_leases identity_leases_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.identity_leases
    ADD CONSTRAINT identity_leases_pkey PRIMARY KEY (account_id);


--
-- Name: identity_observations identity_observations_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.identity_observations
    ADD CONSTRAINT identity_observations_pkey PRIMARY KEY (account_id);


--
-- Name: invite_codes invite_codes_code_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.invite_codes
    ADD CONSTRAINT invite_codes_code_key UNIQUE (code);


--
-- Name: invite_codes invite_codes_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.invite_codes
    ADD CONSTRAINT invite_codes_pkey PRIMARY KEY (id);


--
-- Name: invite_uses invite_uses_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.invite_uses
    ADD CONSTRAINT invite_uses_pkey PRIMARY KEY (code, used_by);


--
-- Name: mail_outbox mail_outbox_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.mail_outbox
    ADD CONSTRAINT mail_outbox_pkey PRIMARY KEY (id);


--
-- Name: nodes nodes_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.nodes
    ADD CONSTRAINT nodes_pkey PRIMARY KEY (repo_id, layer, left_key, generation);


--
-- Name: oauth_grants oauth_grants_code_hash_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.oauth_grants
    ADD CONSTRAINT oauth_grants_code_hash_key UNIQUE (code_hash);


--
-- Name: oauth_grants oauth_grants_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.oauth_grants
    ADD CONSTRAINT oauth_grants_pkey PRIMARY KEY (session_id);


--
-- Name: oauth_grants oauth_grants_refresh_family_hash_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.oauth_grants
    ADD CONSTRAINT oauth_grants_refresh_family_hash_key UNIQUE (refresh_family_hash);


--
-- Name: oauth_grants oauth_grants_token_id_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.oauth_grants
    ADD CONSTRAINT oauth_grants_token_id_key UNIQUE (token_id);


--
-- Name: oauth_requests oauth_requests_code_hash_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.oauth_requests
    ADD CONSTRAINT oauth_requests_code_hash_key UNIQUE (code_hash);


--
-- Name: oauth_requests oauth_requests_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.oauth_requests
    ADD CONSTRAINT oauth_requests_pkey PRIMARY KEY (id);


--
-- Name: owed_announcements owed_announcements_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.owed_announcements
    ADD CONSTRAINT owed_announcements_pkey PRIMARY KEY (only_row);


--
-- Name: passkeys passkeys_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.passkeys
    ADD CONSTRAINT passkeys_pkey PRIMARY KEY (id);


--
-- Name: plc_operations plc_operations_handle_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.plc_operations
    ADD CONSTRAINT plc_operations_handle_key UNIQUE (handle);


--
-- Name: plc_operations plc_operations_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.plc_operations
    ADD CONSTRAINT plc_operations_pkey PRIMARY KEY (account_id);


--
-- Name: plc_rotation_keys plc_rotation_keys_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.plc_rotation_keys
    ADD CONSTRAINT plc_rotation_keys_pkey PRIMARY KEY (only_row);


--
-- Name: preferences preferences_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.preferences
    ADD CONSTRAINT preferences_pkey PRIMARY KEY (account_id);


--
-- Name: public_urls public_urls_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.public_urls
    ADD CONSTRAINT public_urls_pkey PRIMARY KEY (url);


--
-- Name: rate_buckets rate_buckets_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.rate_buckets
    ADD CONSTRAINT rate_buckets_pkey PRIMARY KEY (digest);


--
-- Name: record_versions record_versions_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.record_versions
    ADD CONSTRAINT record_versions_pkey PRIMARY KEY (repo_id, released, replaced_rev, path);


--
-- Name: records records_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.records
    ADD CONSTRAINT records_pkey PRIMARY KEY (repo_id, path);


--
-- Name: refresh_tokens refresh_tokens_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.refresh_tokens
    ADD CONSTRAINT refresh_tokens_pkey PRIMARY KEY (id);


--
-- Name: repo_collections repo_collections_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.repo_collections
    ADD CONSTRAINT repo_collections_pkey PRIMARY KEY (collection, repo_id);


--
-- Name: repos repos_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.repos
    ADD CONSTRAINT repos_pkey PRIMARY KEY (id, generation);


--
-- Name: reserved_keys reserved_keys_did_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.reserved_keys
    ADD CONSTRAINT reserved_keys_did_key UNIQUE (did);


--
-- Name: reserved_keys reserved_keys_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.reserved_keys
    ADD CONSTRAINT reserved_keys_pkey PRIMARY KEY (public_key);


--
-- Name: schema_migrations schema_migrations_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.schema_migrations
    ADD CONSTRAINT schema_migrations_pkey PRIMARY KEY (version);


--
-- Name: second_factors second_factors_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.second_factors
    ADD CONSTRAINT second_factors_pkey PRIMARY KEY (account_id);


--
-- Name: sessions sessions_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_pkey PRIMARY KEY (id);


--
-- Name: spent_service_tokens spent_service_tokens_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.spent_service_tokens
    ADD CONSTRAINT spent_service_tokens_pkey PRIMARY KEY (digest);


--
-- Name: spent_values spent_values_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.spent_values
    ADD CONSTRAINT spent_values_pkey PRIMARY KEY (digest);


--
-- Name: withheld_accounts withheld_accounts_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.withheld_accounts
    ADD CONSTRAINT withheld_accounts_pkey PRIMARY KEY (account_id);


--
-- Name: audit_log_did; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX audit_log_did ON public.audit_log USING btree (did, id) WHERE (did IS NOT NULL);


--
-- Name: blob_cleanup_fresh; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX blob_cleanup_fresh ON public.blob_cleanup USING btree (queued_at) WHERE (deleting_until IS NULL);


--
-- Name: blob_cleanup_object; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX blob_cleanup_object ON public.blob_cleanup USING btree (cid, backend);


--
-- Name: blob_cleanup_tried; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX blob_cleanup_tried ON public.blob_cleanup USING btree (deleting_until) WHERE (deleting_until IS NOT NULL);


--
-- Name: blob_refs_cid; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX blob_refs_cid ON public.blob_refs USING btree (account_id, cid) INCLUDE (rev) WHERE (cid IS NOT NULL);


--
-- Name: blobs_expiring; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX blobs_expiring ON public.blobs USING btree (staged_at) WHERE ((NOT cited) AND (takedown_ref IS NULL));


--
-- Name: blobs_object; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX blobs_object ON public.blobs USING btree (backend, cid) WHERE (backend IS NOT NULL);


--
-- Name: browser_sessions_cookie_hash_idx; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX browser_sessions_cookie_hash_idx ON public.browser_sessions USING btree (cookie_hash);


--
-- Name: events_account; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX events_account ON public.events USING btree (account_id, seq);


--
-- Name: invite_codes_account; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX invite_codes_account ON public.invite_codes USING btree (for_account);


--
-- Name: invite_codes_usage; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX invite_codes_usage ON public.invite_codes USING btree (used, id);


--
-- Name: invite_uses_newest; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX invite_uses_newest ON public.invite_uses USING btree (code, used_at DESC, used_by);


--
-- Name: mail_outbox_due; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX mail_outbox_due ON public.mail_outbox USING btree (due_at);


--
-- Name: oauth_grants_account_id_idx; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX oauth_grants_account_id_idx ON public.oauth_grants USING btree (account_id);


--
-- Name: oauth_grants_client_id_client_key_idx; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX oauth_grants_client_id_client_key_idx ON public.oauth_grants USING btree (client_id, client_key) WHERE (client_key IS NOT NULL);


--
-- Name: oauth_requests_approved_in_idx; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX oauth_requests_approved_in_idx ON public.oauth_requests USING btree (approved_in);


--
-- Name: oauth_requests_expires_at_idx; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX oauth_requests_expires_at_idx ON public.oauth_requests USING btree (expires_at);


--
-- Name: passkeys_account_id_idx; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX passkeys_account_id_idx ON public.passkeys USING btree (account_id);


--
-- Name: plc_operations_due; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX plc_operations_due ON public.plc_operations USING btree (due_at);


--
-- Name: plc_operations_signups; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX plc_operations_signups ON public.plc_operations USING btree (attempted_at) WHERE (effect = 'signup'::text);


--
-- Name: record_versions_cid; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX record_versions_cid ON public.record_versions USING btree (repo_id, cid_key) WHERE (cid_key IS NOT NULL);


--
-- Name: record_versions_released; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX record_versions_released ON public.record_versions USING btree (rev) WHERE released;


--
-- Name: records_cid; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX records_cid ON public.records USING btree (repo_id, cid_key) WHERE (cid_key IS NOT NULL);


--
-- Name: records_subject; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX records_subject ON public.records USING btree (subject) WHERE (subject IS NOT NULL);


--
-- Name: refresh_tokens_session; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX refresh_tokens_session ON public.refresh_tokens USING btree (session_id, expires_at);


--
-- Name: repo_collections_repo; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX repo_collections_repo ON public.repo_collections USING btree (repo_id, collection);


--
-- Name: reserved_keys_expiry; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX reserved_keys_expiry ON public.reserved_keys USING btree (expires_at);


--
-- Name: sessions_account; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX sessions_account ON public.sessions USING btree (account_id);


--
-- Name: sessions_app_password; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX sessions_app_password ON public.sessions USING btree (app_password_id) WHERE (app_password_id IS NOT NULL);


--
-- Name: sessions_expiry; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX sessions_expiry ON public.sessions USING btree (expires_at);


--
-- Name: sessions_oauth_expiry; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX sessions_oauth_expiry ON public.sessions USING btree (expires_at) WHERE (kind = ANY (ARRAY['oauth'::text, 'browser'::text]));


--
-- Name: spent_service_tokens_expiry; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX spent_service_tokens_expiry ON public.spent_service_tokens USING btree (expires_at);


--
-- Name: spent_values_expires_at_idx; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX spent_values_expires_at_idx ON public.spent_values USING btree (expires_at);


--
-- Name: dpop_markers_0_pkey; Type: INDEX ATTACH; Schema: public; Owner: -
--

ALTER INDEX public.dpop_markers_pkey ATTACH PARTITION public.dpop_markers_0_pkey;


--
-- Name: dpop_markers_1_pkey; Type: INDEX ATTACH; Schema: public; Owner: -
--

ALTER INDEX public.dpop_markers_pkey ATTACH PARTITION public.dpop_markers_1_pkey;


--
-- Name: dpop_markers_2_pkey; Type: INDEX ATTACH; Schema: public; Owner: -
--

ALTER INDEX public.dpop_markers_pkey ATTACH PARTITION public.dpop_markers_2_pkey;


--
-- Name: dpop_markers_3_pkey; Type: INDEX ATTACH; Schema: public; Owner: -
--

ALTER INDEX public.dpop_markers_pkey ATTACH PARTITION public.dpop_markers_3_pkey;


--
-- Name: dpop_markers_4_pkey; Type: INDEX ATTACH; Schema: public; Owner: -
--

ALTER INDEX public.dpop_markers_pkey ATTACH PARTITION public.dpop_markers_4_pkey;


--
-- Name: dpop_markers_5_pkey; Type: INDEX ATTACH; Schema: public; Owner: -
--

ALTER INDEX public.dpop_markers_pkey ATTACH PARTITION public.dpop_markers_5_pkey;


--
-- Name: dpop_markers_6_pkey; Type: INDEX ATTACH; Schema: public; Owner: -
--

ALTER INDEX public.dpop_markers_pkey ATTACH PARTITION public.dpop_markers_6_pkey;


--
-- Name: dpop_markers_7_pkey; Type: INDEX ATTACH; Schema: public; Owner: -
--

ALTER INDEX public.dpop_markers_pkey ATTACH PARTITION public.dpop_markers_7_pkey;


--
-- Name: blobs release_blobs; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER release_blobs AFTER DELETE ON public.blobs REFERENCING OLD TABLE AS released FOR EACH STATEMENT EXECUTE FUNCTION public.release_blobs();


--
-- Name: app_passwords app_passwords_account_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.app_passwords
    ADD CONSTRAINT app_passwords_account_id_fkey FOREIGN KEY (account_id) REFERENCES public.accounts(id) ON DELETE CASCADE;


--
-- Name: blob_refs blob_refs_account_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.blob_refs
    ADD CONSTRAINT blob_refs_account_id_fkey FOREIGN KEY (account_id) REFERENCES public.accounts(id) ON DELETE CASCADE;


--
-- Name: blob_usage blob_usage_account_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.blob_usage
    ADD CONSTRAINT blob_usage_account_id_fkey FOREIGN KEY (account_id) REFERENCES public.accounts(id) ON DELETE CASCADE;


--
-- Name: blobs blobs_account_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.blobs
    ADD CONSTRAINT blobs_account_id_fkey FOREIGN KEY (account_id) REFERENCES public.accounts(id) ON DELETE CASCADE;


--
-- Name: browser_sessions browser_sessions_session_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.browser_sessions
    ADD CONSTRAINT browser_sessions_session_id_fkey FOREIGN KEY (session_id) REFERENCES public.sessions(id) ON DELETE CASCADE;


--
-- Name: email_codes email_codes_account_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.email_codes
    ADD CONSTRAINT email_codes_account_id_fkey FOREIGN KEY (account_id) REFERENCES public.accounts(id) ON DELETE CASCADE;


--
-- Name: identity_leases identity_leases_account_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.identity_leases
    ADD CONSTRAINT identity_leases_account_id_fkey FOREIGN KEY (account_id) REFERENCES public.accounts(id) ON DELETE CASCADE;


--
-- Name: identity_observations identity_observations_account_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.identity_observations
    ADD CONSTRAINT identity_observations_account_id_fkey FOREIGN KEY (account_id) REFERENCES public.accounts(id) ON DELETE CASCADE;


--
-- Name: invite_uses invite_uses_code_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.invite_uses
    ADD CONSTRAINT invite_uses_code_fkey FOREIGN KEY (code) REFERENCES public.invite_codes(code);


--
-- Name: oauth_grants oauth_grants_session_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.oauth_grants
    ADD CONSTRAINT oauth_grants_session_id_fkey FOREIGN KEY (session_id) REFERENCES public.sessions(id) ON DELETE CASCADE;


--
-- Name: oauth_requests oauth_requests_approved_in_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.oauth_requests
    ADD CONSTRAINT oauth_requests_approved_in_fkey FOREIGN KEY (approved_in) REFERENCES public.sessions(id) ON DELETE CASCADE;


--
-- Name: passkeys passkeys_account_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.passkeys
    ADD CONSTRAINT passkeys_account_id_fkey FOREIGN KEY (account_id) REFERENCES public.second_factors(account_id) ON DELETE CASCADE;


--
-- Name: plc_operations plc_operations_account_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.plc_operations
    ADD CONSTRAINT plc_operations_account_id_fkey FOREIGN KEY (account_id) REFERENCES public.accounts(id) ON DELETE CASCADE;


--
-- Name: preferences preferences_account_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.preferences
    ADD CONSTRAINT preferences_account_id_fkey FOREIGN KEY (account_id) REFERENCES public.accounts(id) ON DELETE CASCADE;


--
-- Name: refresh_tokens refresh_tokens_session_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.refresh_tokens
    ADD CONSTRAINT refresh_tokens_session_id_fkey FOREIGN KEY (session_id) REFERENCES public.sessions(id) ON DELETE CASCADE;


--
-- Name: repos repos_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.repos
    ADD CONSTRAINT repos_id_fkey FOREIGN KEY (id) REFERENCES public.accounts(id);


--
-- Name: second_factors second_factors_account_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.second_factors
    ADD CONSTRAINT second_factors_account_id_fkey FOREIGN KEY (account_id) REFERENCES public.accounts(id) ON DELETE CASCADE;


--
-- Name: sessions sessions_account_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_account_id_fkey FOREIGN KEY (account_id) REFERENCES public.accounts(id) ON DELETE CASCADE;


--
-- Name: sessions sessions_app_password_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_app_password_id_fkey FOREIGN KEY (app_password_id) REFERENCES public.app_passwords(id) ON DELETE CASCADE;


--
-- PostgreSQL database dump complete
--


