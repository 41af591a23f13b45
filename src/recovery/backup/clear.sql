-- Marks the schema as being restored, which keeps nodes from starting on it, and drops everything else in it.
CREATE TABLE IF NOT EXISTS unfinished_restore ();
DO $$
DECLARE
    here oid := (SELECT oid FROM pg_namespace WHERE nspname = current_schema());
    statements text[];
    statement text;
BEGIN
    statements := ARRAY(
        SELECT format('DROP %s IF EXISTS %s CASCADE', kind, name) FROM (
            SELECT oid, CASE relkind WHEN 'S' THEN 'SEQUENCE' WHEN 'c' THEN 'TYPE' ELSE 'TABLE' END, oid::regclass::text
            FROM pg_class WHERE relnamespace = here AND relkind IN ('r', 'p', 'S', 'c') AND relname <> 'unfinished_restore'
            UNION ALL
            SELECT oid, 'ROUTINE', oid::regprocedure::text FROM pg_proc WHERE pronamespace = here
        ) objects (id, kind, name)
        WHERE NOT EXISTS (SELECT FROM pg_depend WHERE objid = id AND deptype = 'e')
        -- Routines go while the types that they name exist, and tables take their own sequences with them.
        ORDER BY array_position('{ROUTINE,TABLE}', kind)
    );
    FOREACH statement IN ARRAY statements LOOP
        EXECUTE statement;
    END LOOP;
END $$;
