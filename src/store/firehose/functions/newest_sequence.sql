-- The highest cursor that is not in the future.
CREATE FUNCTION newest_sequence() RETURNS bigint LANGUAGE sql STABLE AS $$
    SELECT greatest(floor, advanced_to, (SELECT max(seq) FROM events)) FROM firehose WHERE only_row
$$;
