-- The paths of repository $1 that differ from revision $2: when the version of then was replaced (NULL if there was
-- none), and whether there is a record now. Deletions come last, so that a blob which both cite is never released.
-- A takedown goes with its record's row, so one that was taken down and then deleted does not come back, even over a
-- new record of its path.
SELECT path, old.replaced_rev, new.cid IS NOT NULL AS exists
FROM (
    SELECT path, cid, replaced_rev FROM record_versions
    WHERE repo_id = $1 AND released = false AND replaced_rev > $2 AND rev <= $2
) old
FULL JOIN (SELECT path, cid, takedown_ref FROM records WHERE repo_id = $1 AND rev > $2) new USING (path)
WHERE old.cid IS DISTINCT FROM new.cid AND (old.cid IS NULL OR new.takedown_ref IS NOT NULL OR path NOT IN (
    SELECT path FROM record_versions WHERE repo_id = $1 AND released = false AND replaced_rev > $2 AND taken_down
))
ORDER BY old.cid IS NULL, path
