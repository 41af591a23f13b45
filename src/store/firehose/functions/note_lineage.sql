-- Every new connection calls this. A new lineage may lack commits. So may a database that recovered from a crash, if
-- that was the start of a disk snapshot; but most crashes lose nothing, so announcements wait for a relay's evidence.
CREATE FUNCTION note_lineage() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    crashed bool;
    target bigint;
BEGIN
    -- Other connections wait here until the first has moved the sequence.
    INSERT INTO crash_marker DEFAULT VALUES ON CONFLICT DO NOTHING;
    crashed := FOUND;
    UPDATE firehose SET lineage = current_lineage() WHERE lineage <> current_lineage();
    IF FOUND THEN
        PERFORM note_lost_commits();
    ELSIF crashed THEN
        target := greatest(clock_sequence(), newest_sequence());
        INSERT INTO sequence_gaps (numbers) VALUES (int8range(newest_sequence(), target, '(]'));
        PERFORM advance_event_sequence(target);
    END IF;
END $$;
