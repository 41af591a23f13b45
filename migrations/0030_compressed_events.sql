-- A commit's event takes 3 to 5 KB, so many would have a page to themselves. LZ4 saves a quarter, and two or three
-- then share a page. Events that are stored already stay as they are.
DO $$
BEGIN
    ALTER TABLE events ALTER body SET COMPRESSION lz4, ALTER body SET STORAGE MAIN, RESET (toast_tuple_target);
EXCEPTION WHEN feature_not_supported THEN
    -- The server was built without LZ4, and its own method would slow every commit down.
    NULL;
END $$;
