-- The $2 repositories after $1, with the DID of each that has a revision older than $3 seconds besides its head, or
-- record versions that an earlier batch left to release.
-- A commit or sync event from before the third revision pins the first. That is how most active repositories rest, and
-- they are not to be locked on every round for nothing.
SELECT r.id, CASE
    WHEN oldest.rev < r.rev AND oldest.created_at < now() - make_interval(secs => $3)
        AND (
            (SELECT created_at FROM events WHERE account_id = r.id AND carries_content(kind)
             ORDER BY account_id, seq LIMIT 1)
            < coalesce((SELECT created_at FROM commits WHERE repo_id = r.id ORDER BY rev OFFSET 2 LIMIT 1), 'infinity')
        ) IS NOT TRUE
        OR (
            SELECT replaced_rev FROM record_versions WHERE repo_id = r.id AND released = false
            ORDER BY replaced_rev LIMIT 1
        ) <= oldest.rev
    THEN (SELECT did FROM accounts WHERE id = r.id)
END AS did
FROM (SELECT id, rev FROM repos WHERE id > $1 ORDER BY id LIMIT $2) r,
    LATERAL (SELECT rev, created_at FROM commits WHERE repo_id = r.id ORDER BY rev LIMIT 1) oldest
ORDER BY r.id
