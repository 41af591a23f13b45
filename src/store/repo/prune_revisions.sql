-- Deletes up to $3 of the oldest revisions of repository $1 below $2, stopping at the first younger than $4 seconds.
DELETE FROM commits WHERE repo_id = $1 AND rev <= (
    SELECT max(rev) FROM (
        SELECT rev, bool_and(created_at < now() - make_interval(secs => $4)) OVER (ORDER BY rev) AS expired
        FROM (SELECT rev, created_at FROM commits WHERE repo_id = $1 AND rev < $2 ORDER BY rev LIMIT $3) oldest
    ) judged WHERE expired
)
RETURNING rev, length(block) AS bytes
