-- Notes that a session was refreshed, and moves its end. It lets another module do so within a statement of its own.
CREATE FUNCTION renew_session(renewed bigint, ends timestamptz) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE sessions SET refreshed_at = now(), expires_at = ends WHERE id = renewed;
END $$;
