-- Appends :events copies of the last commit's event at a time, and notes how long each batch took with its commit.
DO $$
DECLARE
    model events := (SELECT e FROM events e WHERE kind = 1 ORDER BY seq DESC LIMIT 1);
    accounts bigint[] := array_fill(model.account_id, ARRAY[:events]);
    kinds smallint[] := array_fill(model.kind, ARRAY[:events]);
    bodies bytea[] := array_fill(model.body, ARRAY[:events]);
    began timestamptz;
    times interval[];
BEGIN
    -- The function is in the schema of the set that was installed last.
    PERFORM set_config('search_path', current_setting('search_path') || ', ' || pronamespace::regnamespace, false)
    FROM (SELECT pronamespace FROM pg_proc WHERE proname = 'append_events' ORDER BY oid DESC LIMIT 1) newest;
    FOR batch IN 1..300 LOOP
        began := clock_timestamp();
        PERFORM append_events(accounts, kinds, bodies);
        COMMIT;
        times := times || (clock_timestamp() - began);
    END LOOP;
    DROP TABLE IF EXISTS lock_times;
    CREATE TABLE lock_times AS SELECT extract(epoch FROM unnest(times)) AS seconds;
END $$
