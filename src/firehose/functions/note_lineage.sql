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
