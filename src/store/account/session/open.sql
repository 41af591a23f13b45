-- Opens session $1 of account $2, of kind $3, until $4. It may come from app password $6 and have refresh token $7.
--
-- Unless $5 is 0, it leaves at most that many of the same kind and app password. So a bot that signs in all day
-- cannot sign its owner out. Expired sessions end first, then those that were never refreshed, as a script leaves
-- them, then the idlest. The newest sessions, a tenth of the limit, have had no time to refresh and count as if they
-- had. Otherwise two new devices would keep ending each other on an account that is full of abandoned sessions.
WITH alike AS (
    SELECT id, expires_at, refreshed_at,
           refreshed_at > created_at OR row_number() OVER (ORDER BY created_at DESC) <= $5::int8 / 10 AS in_use
    FROM sessions WHERE $5::int8 > 0 AND account_id = $2 AND kind = $3 AND app_password_id IS NOT DISTINCT FROM $6
), evicted AS (
    DELETE FROM sessions WHERE id = ANY (ARRAY(
        SELECT id FROM alike ORDER BY expires_at > now() DESC, in_use DESC, refreshed_at DESC
        OFFSET greatest($5::int8 - 1, 0)))
), opened AS (
    INSERT INTO sessions (id, account_id, kind, expires_at, app_password_id) VALUES ($1, $2, $3, $4, $6)
    RETURNING id, expires_at
)
INSERT INTO refresh_tokens (id, session_id, expires_at) SELECT $7::text, id, expires_at FROM opened WHERE $7 IS NOT NULL
