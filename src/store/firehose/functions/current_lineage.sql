-- Differs after a failover, a point-in-time recovery, or a restore into another database. Neon has timelines of its own.
CREATE FUNCTION current_lineage() RETURNS text LANGUAGE sql AS $$
    SELECT concat_ws(':', system_identifier, current_timeline(), oid, current_setting('neon.timeline_id', true))
    FROM pg_control_system(), pg_database WHERE datname = current_database()
$$;
