-- Of the first $2 events after $1, deletes those before the first that is younger than $3 seconds.
WITH oldest AS (
    SELECT seq, bool_and(created_at < now() - $3::float8 * interval '1s') OVER (ORDER BY seq) AS expired
    FROM (SELECT seq, created_at FROM events WHERE seq > $1 ORDER BY seq LIMIT $2) first
), deleted AS (
    DELETE FROM events WHERE seq > $1 AND seq <= (SELECT max(seq) FROM oldest WHERE expired) RETURNING seq
)
SELECT count(*), coalesce(max(seq), $1) FROM deleted
