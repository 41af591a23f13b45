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
