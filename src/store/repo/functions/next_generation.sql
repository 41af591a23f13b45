-- The `generation` that a row of `repos` or `nodes` gets when it is updated.
--
-- An open snapshot, such as a backup's, keeps every old version of a row, and a look-up by key visits them all. With
-- the generation at the end of the key, a look-up in descending order starts among the newest versions and stops at
-- the live one. After 10,000 updates it visits the few versions of the last generation instead of all 10,000.
--
-- Changing a key costs an index entry, which an update that stays on its page avoids. So the generation rises only
-- after the row has had to leave its `last_page`, which shows that old versions are piling up, and then only one time
-- in four.
CREATE FUNCTION next_generation(generation int, last_page bytea, place tid) RETURNS int LANGUAGE sql
RETURN CASE WHEN last_page <> page_of(place) AND random() < 0.25 THEN generation + 1 ELSE generation END;
