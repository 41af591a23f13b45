-- Each LIMIT also keeps the planner to one index probe for each commit and each path.
-- No valid post or profile comes near 64 KiB, and a larger one would hold up the core's connection.
SELECT k.n, found.path, found.cid, found.rev, found.block
FROM unnest($1::int8[], $2::int8[]) WITH ORDINALITY k(repo_id, since, n),
LATERAL (SELECT FROM commits WHERE repo_id = k.repo_id AND rev <= k.since ORDER BY rev DESC LIMIT 1) same_clock,
LATERAL (
    WITH fresh AS (
        SELECT record.*
        FROM (SELECT rev, written FROM commits WHERE repo_id = k.repo_id AND rev > k.since ORDER BY rev DESC LIMIT 30) c,
        string_to_table(c.written, ' ') w(path),
        LATERAL (
            SELECT path, cid, rev, block FROM records
            WHERE repo_id = k.repo_id AND path = w.path AND rev = c.rev
                AND takedown_ref IS NULL AND octet_length(block) <= 65536
            LIMIT 1
        ) record
        WHERE starts_with(w.path, 'app.bsky.feed.post/') OR w.path = 'app.bsky.actor.profile/self'
        ORDER BY record.rev DESC, record.path DESC
        LIMIT 10
    )
    SELECT * FROM fresh
    UNION ALL
    SELECT path COLLATE "C", cid, rev, block FROM record_row(k.repo_id, 'app.bsky.actor.profile/self')
    WHERE takedown_ref IS NULL AND octet_length(block) <= 65536
        AND (SELECT bool_and(fresh.path <> 'app.bsky.actor.profile/self') FROM fresh)
) found
