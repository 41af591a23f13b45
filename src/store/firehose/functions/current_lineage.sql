-- Differs after a failover, a point-in-time recovery, or a restore into another database.
CREATE FUNCTION current_lineage() RETURNS text LANGUAGE sql AS $$
    SELECT concat_ws(':', system_identifier, left(pg_walfile_name(pg_current_wal_lsn()), 8), oid)
    FROM pg_control_system(), pg_database WHERE datname = current_database()
$$;
