-- Counts an attempt before it is made, so that a crash midway is covered too, and doubles the pause before the next.
--
-- A change expires after an hour, when it would surprise its owner, and a sign-up after $2 seconds if that is given.
-- Nothing expires within a minute of being sent, as it might still arrive.
WITH found AS (
    SELECT account_id,
           attempted_at < now() - interval '1 minute'
               AND coalesce(created_at < now() - make_interval(secs => CASE effect WHEN 'signup' THEN $2::float8 ELSE 3600 END), false)
               AS expired
    FROM plc_operations
    WHERE account_id = $1
    FOR NO KEY UPDATE
)
UPDATE plc_operations o
SET attempts = attempts + 1,
    attempted_at = CASE WHEN expired THEN attempted_at ELSE now() END,
    due_at = now() + make_interval(secs => least(5 << least(attempts, 10), CASE effect WHEN 'signup' THEN 3600 ELSE 120 END))
FROM found JOIN accounts a ON a.id = found.account_id
WHERE o.account_id = found.account_id
RETURNING a.did, o.operation, o.effect, o.handle, o.signing_key, expired
