-- NULL where the server keeps it to itself, as Aurora does. Which error it gives then depends on its version.
CREATE FUNCTION current_timeline() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN left(pg_walfile_name(pg_current_wal_lsn()), 8);
EXCEPTION WHEN OTHERS THEN
    IF pg_is_in_recovery() THEN RAISE; END IF;
    RETURN NULL;
END $$;
