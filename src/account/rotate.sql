-- Uses refresh token $1 and returns its successor, which is $2 unless it has one already.
-- $3 is the end of its grace period, and $4 the successor's expiry.
WITH used AS (
    UPDATE refresh_tokens SET successor_id = coalesce(successor_id, $2), expires_at = least(expires_at, $3)
    WHERE id = $1 AND expires_at > now()
    RETURNING successor_id, session_id
), added AS (
    INSERT INTO refresh_tokens (id, session_id, expires_at)
    SELECT successor_id, session_id, $4 FROM used
    ON CONFLICT DO NOTHING
), lapsed AS (
    DELETE FROM refresh_tokens WHERE session_id = (SELECT session_id FROM used) AND expires_at <= now()
)
SELECT successor_id FROM used
