-- If grant $1 still has refresh token $2, gives it access token $3, refresh token $4 and scope $5, until $6.
WITH session AS (
    -- Locked before its grant, as when it is deleted.
    SELECT s.id, a.did FROM sessions s JOIN accounts a ON a.id = s.account_id
    WHERE s.id = $1 AND a.status <> 'takendown'
    FOR NO KEY UPDATE OF s
), rotated AS (
    UPDATE oauth_grants SET token_id = $3, refresh_hash = $4, scope = $5, refreshed_at = now()
    WHERE session_id = (SELECT id FROM session) AND refresh_hash = $2
    RETURNING session_id
)
SELECT (SELECT did FROM session) AS did, renew_session(session_id, $6) FROM rotated
