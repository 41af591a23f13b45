-- Uses refresh token $2 of DID $1. Its successor is $3 unless it has one already, and lasts until $5; $4 ends its grace.
-- The account's columns follow this text. They come even if the token is dead, and then the others are null.
WITH owner AS (
    SELECT * FROM accounts WHERE did = $1
), session AS (
    -- Locked before its tokens, as when it is deleted.
    SELECT id, kind FROM sessions
    WHERE id = (SELECT session_id FROM refresh_tokens WHERE id = $2) AND kind <> 'takendown'
        AND account_id = (SELECT id FROM owner WHERE status <> 'takendown')
    FOR NO KEY UPDATE
), used AS (
    UPDATE refresh_tokens SET successor_id = coalesce(successor_id, $3), expires_at = least(expires_at, $4)
    WHERE id = $2 AND session_id = (SELECT id FROM session) AND expires_at > now()
    RETURNING successor_id, session_id
), extended AS (
    UPDATE sessions SET refreshed_at = now(), expires_at = $5 WHERE id = (SELECT session_id FROM used)
), added AS (
    INSERT INTO refresh_tokens (id, session_id, expires_at)
    SELECT successor_id, session_id, $5 FROM used
    ON CONFLICT DO NOTHING
), lapsed AS (
    DELETE FROM refresh_tokens WHERE session_id = (SELECT session_id FROM used) AND expires_at <= now()
)
SELECT (SELECT successor_id FROM used) AS successor_id, (SELECT id FROM session) AS session_id,
    (SELECT kind FROM session) AS kind,
