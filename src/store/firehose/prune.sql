-- Of the first $2 events after $1, deletes those before the first that is younger than $3 seconds.
WITH oldest AS (
    SELECT seq, bool_and(created_at < now() - $3::float8 * interval '1s') OVER (ORDER BY seq) AS expired
    FROM (SELECT seq, created_at FROM events WHERE seq > $1 ORDER BY seq LIMIT $2) first
), deleted AS (
    DELETE FROM events WHERE seq > $1 AND seq <= (SELECT max(seq) FROM oldest WHERE expired)
    RETURNING seq, kind, account_id
), forgotten AS (
    -- A deleted account's last event says that it is gone. After that there is nothing left to withhold.
    DELETE FROM withheld_accounts WHERE account_id = ANY (ARRAY(
        SELECT account_id FROM deleted
        WHERE kind = kind_code('withdrawal') AND NOT EXISTS (SELECT FROM accounts WHERE id = deleted.account_id OFFSET 0)
    ))
)
SELECT count(*) AS deleted, coalesce(max(seq), $1) AS floor FROM deleted
