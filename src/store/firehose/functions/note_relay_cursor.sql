-- Says whether a relay's cursor shows that commits were lost. Of nodes that learn it together, one acts.
CREATE FUNCTION note_relay_cursor(seq bigint) RETURNS bool LANGUAGE plpgsql AS $$
BEGIN
    IF NOT is_never_committed(seq) THEN RETURN false; END IF;
    PERFORM FROM firehose FOR UPDATE;
    IF NOT is_never_committed(seq) THEN RETURN false; END IF;
    PERFORM note_lost_commits();
    RETURN true;
END $$;
