-- Locks repositories for writes, and returns those that something else holds. It waits, briefly, only for the `awaited`
-- ones among them. All nodes do that in the same order, so none deadlock.
CREATE FUNCTION hold_repos(wanted bigint[], awaited bigint[])
RETURNS bigint[] LANGUAGE plpgsql SET lock_timeout = '100ms' AS $$
BEGIN
    PERFORM limit_silence();
    BEGIN
        PERFORM (SELECT id FROM repos WHERE id = w.repo ORDER BY generation DESC LIMIT 1 FOR UPDATE)
        FROM (SELECT repo FROM unnest(awaited) repo ORDER BY repo OFFSET 0) w;
        IF cardinality(awaited) = cardinality(wanted) THEN
            RETURN '{}';
        END IF;
    EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
        -- No timeout ends a COPY that waits for its data, so an import whose node froze there has to be ended.
        PERFORM pg_terminate_backend(a.pid) FROM pg_stat_activity a
        WHERE a.datname = current_database() AND a.usename = current_user AND a.state = 'active'
            AND a.wait_event = 'ClientRead' AND a.query LIKE 'COPY %' AND a.query_start < now() - interval '3s'
            AND a.application_name = ANY (SELECT 'atoll import ' || repo FROM unnest(awaited) repo);
    END;
    RETURN ARRAY(
        SELECT repo FROM unnest(wanted) repo
        WHERE (SELECT id FROM repos WHERE id = repo ORDER BY generation DESC LIMIT 1 FOR UPDATE SKIP LOCKED) IS NULL
            AND EXISTS (SELECT FROM repo_row(repo) OFFSET 0)
    );
END $$;
