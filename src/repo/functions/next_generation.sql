-- The `generation` that a row of `repos` or `nodes` gets when it is updated. Raising it costs an index entry. So it
-- rises only now and then, and only once an update has had to leave the `last_page`, as it must when the old versions
-- there cannot be removed.
CREATE FUNCTION next_generation(generation int, last_page bytea, place tid) RETURNS int LANGUAGE sql
RETURN CASE WHEN last_page <> page_of(place) AND random() < 0.25 THEN generation + 1 ELSE generation END;
