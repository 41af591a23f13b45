-- Consumers hold sequence numbers as doubles, so they stay below 2^53.
CREATE SEQUENCE event_seq MAXVALUE 9007199254740991;

CREATE TABLE events (
    seq bigint PRIMARY KEY,
    account_id bigint NOT NULL,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    -- 1 #commit, 2 #sync, 3 #identity, 4 #account, 5 an #account that withdraws the account's content.
    kind smallint NOT NULL,
    -- The frame's body as DAG-CBOR, without `seq`.
    body bytea NOT NULL
) WITH (toast_tuple_target = 8160);
-- Hashes do not compress, and with the target above a typical commit stays in its row.
ALTER TABLE events ALTER body SET STORAGE EXTERNAL;
CREATE INDEX events_account ON events (account_id, seq);

-- Accounts whose commits are left out of replay.
CREATE TABLE withheld_accounts (account_id bigint PRIMARY KEY);

-- Differs after a failover, a point-in-time recovery, or a restore into another database.
CREATE FUNCTION current_lineage() RETURNS text LANGUAGE sql AS $$
    SELECT concat_ws(':', system_identifier, left(pg_walfile_name(pg_current_wal_lsn()), 8), oid)
    FROM pg_control_system(), pg_database WHERE datname = current_database()
$$;

CREATE TABLE firehose (
    only_row bool PRIMARY KEY DEFAULT true CHECK (only_row),
    -- The highest sequence number that retention has deleted.
    floor bigint NOT NULL DEFAULT 0,
    -- The number that the sequence was last moved forward to. Cursors up to it are not in the future.
    advanced_to bigint NOT NULL DEFAULT 0,
    lineage text NOT NULL DEFAULT current_lineage()
);
INSERT INTO firehose DEFAULT VALUES;

-- Held until commit, which makes the order of sequence numbers the order of commits.
CREATE FUNCTION lock_event_sequence() RETURNS void LANGUAGE sql AS 'SELECT pg_advisory_xact_lock(107152713214976)';

-- Call this last, and send the commit with it.
CREATE FUNCTION append_events(accounts bigint[], kinds smallint[], bodies bytea[]) RETURNS void LANGUAGE plpgsql AS $$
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

-- The cursor from which replay resumes so as to skip events before `cutoff`. Times rise with sequence numbers, so a
-- binary search stands in for an index that every commit would pay for.
CREATE FUNCTION skip_events_before(low bigint, cutoff timestamptz) RETURNS bigint LANGUAGE plpgsql STABLE AS $$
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

-- Never lowers the sequence. Like `append_events`, it goes last.
CREATE FUNCTION advance_event_sequence(target bigint) RETURNS void LANGUAGE sql AS $$
    UPDATE firehose SET advanced_to = greatest(advanced_to, target);
    SELECT lock_event_sequence();
    SELECT setval('event_seq', target) FROM event_seq WHERE last_value <= target;
$$;

-- It has a row while the accounts after `after_did` have yet to be announced, one every `spacing`.
CREATE TABLE owed_announcements (
    only_row bool PRIMARY KEY DEFAULT true CHECK (only_row),
    after_did text COLLATE "C" NOT NULL DEFAULT '',
    spacing interval NOT NULL,
    due_at timestamptz NOT NULL DEFAULT '-infinity'
);

-- Every new connection calls this. In a new lineage, subscribers may have seen numbers and commits that the database
-- has lost. Unix microseconds pass all those numbers, as no host makes a million events a second.
CREATE FUNCTION note_lineage() RETURNS void LANGUAGE plpgsql AS $$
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
