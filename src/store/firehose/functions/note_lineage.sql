-- Every new connection calls this. A new lineage may lack commits. So may a database that recovered from a crash, if
-- that was the start of a disk snapshot; but most crashes lose nothing, so announcements wait for a relay's evidence.
--
-- Without a timeline, a failover looks like a crash at best and like a restart at worst. So each is taken for the next
-- graver event.
CREATE FUNCTION note_lineage() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    has_timeline bool := current_timeline() IS NOT NULL;
    crashed bool;
    restarted bool := false;
    target bigint;
BEGIN
    -- Other connections wait here until the first has moved the sequence.
    INSERT INTO crash_marker DEFAULT VALUES ON CONFLICT DO NOTHING;
    crashed := FOUND;
    IF NOT has_timeline THEN
        UPDATE crash_marker SET server_started_at = pg_postmaster_start_time()
        WHERE server_started_at <> pg_postmaster_start_time();
        restarted := FOUND;
    END IF;
    UPDATE firehose SET lineage = current_lineage() WHERE lineage <> current_lineage() OR crashed AND NOT has_timeline;
    IF FOUND THEN
        PERFORM note_lost_commits();
    ELSIF crashed OR restarted THEN
        target := greatest(clock_sequence(), newest_sequence());
        INSERT INTO sequence_gaps (numbers) VALUES (int8range(newest_sequence(), target, '(]'));
        PERFORM advance_event_sequence(target);
    END IF;
END $$;
