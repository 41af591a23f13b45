-- The page of the table on which a row lies.
CREATE FUNCTION page_of(place tid) RETURNS bytea LANGUAGE sql IMMUTABLE RETURN substr(tidsend(place), 1, 4);
