-- The time in Unix microseconds. It is above every sequence number that any copy of this database has given out, as no
-- host makes a million events a second.
CREATE FUNCTION clock_sequence() RETURNS bigint LANGUAGE sql AS $$
    SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint
$$;
