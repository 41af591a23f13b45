-- Opens session $1 of account $2, of kind $3, until $4. It may come from app password $6 and have refresh token $7.
--
-- Unless $5 is 0, it leaves at most that many of its like. No others make room, so that a bot that signs in all day
-- cannot sign its owner out.
WITH evicted AS (
    DELETE FROM sessions WHERE $5::int8 > 0 AND id = ANY (ARRAY(
        SELECT id FROM sessions WHERE account_id = $2 AND kind = $3 AND app_password_id IS NOT DISTINCT FROM $6
        ORDER BY refreshed_at DESC OFFSET greatest($5::int8 - 1, 0)))
), opened AS (
    INSERT INTO sessions (id, account_id, kind, expires_at, app_password_id) VALUES ($1, $2, $3, $4, $6)
    RETURNING id, expires_at
)
INSERT INTO refresh_tokens (id, session_id, expires_at) SELECT $7::text, id, expires_at FROM opened WHERE $7 IS NOT NULL
