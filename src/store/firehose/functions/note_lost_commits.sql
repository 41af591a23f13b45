-- Subscribers may have seen numbers and commits that the database has lost. So the sequence jumps past them, and every
-- repository is owed an announcement. The caller has locked the row of `firehose`.
CREATE FUNCTION note_lost_commits() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM sequence_gaps;
    DELETE FROM owed_announcements;
    -- Relays limit a host's events by its number of accounts, and live writes must not wait behind these.
    INSERT INTO owed_announcements (spacing)
    SELECT least(interval '6 seconds', interval '24 hours' / count(*)) FROM accounts HAVING count(*) > 0;
    PERFORM advance_event_sequence(clock_sequence());
END $$;
