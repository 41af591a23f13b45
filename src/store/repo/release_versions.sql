-- Releases up to $2 record versions of repository $1 that no retained revision has, and gives back their usage along
-- with that of the revisions just deleted: $3 blocks of $4 bytes.
WITH released AS (
    UPDATE record_versions SET released = true WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM record_versions
        WHERE repo_id = $1 AND released = false
            AND replaced_rev <= (SELECT rev FROM commits WHERE repo_id = $1 ORDER BY rev LIMIT 1)
        ORDER BY replaced_rev LIMIT $2
    ))
    RETURNING length(block) AS bytes
)
UPDATE repos SET used_blocks = used_blocks - $3 - total.blocks, used_bytes = used_bytes - $4 - total.bytes
FROM (SELECT count(*) AS blocks, coalesce(sum(bytes), 0) AS bytes FROM released) total
WHERE id = $1
RETURNING total.blocks
