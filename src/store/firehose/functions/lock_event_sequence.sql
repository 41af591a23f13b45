-- Held until commit, which makes the order of sequence numbers the order of commits.
CREATE FUNCTION lock_event_sequence() RETURNS void LANGUAGE sql AS 'SELECT pg_advisory_xact_lock(107152713214976)';
