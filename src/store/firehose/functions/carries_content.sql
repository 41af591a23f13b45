-- Whether an event of this stored kind holds a part of its account's repository.
CREATE FUNCTION carries_content(kind smallint) RETURNS bool LANGUAGE sql IMMUTABLE
RETURN kind = ANY (ARRAY[kind_code('commit'), kind_code('sync')]);
