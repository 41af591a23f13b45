-- Whether a subscriber can have got this number only from a history that the database has lost. A number above the
-- clock comes from no such history.
CREATE FUNCTION is_never_committed(seq bigint) RETURNS bool LANGUAGE sql AS $$
    SELECT seq <= clock_sequence() AND (seq > newest_sequence() OR EXISTS (SELECT FROM sequence_gaps WHERE numbers @> seq))
$$;
