-- The statements that drop the indexes of table $1, and those that build them again.
SELECT
    string_agg(coalesce(altering || ' DROP CONSTRAINT ' || conname, 'DROP INDEX ' || indexrelid::regclass), '; ')
        AS to_drop,
    string_agg(coalesce(
        altering || ' ADD CONSTRAINT ' || conname || ' ' || pg_get_constraintdef(c.oid), pg_get_indexdef(indexrelid)
    ), '; ' ORDER BY indexrelid) AS to_build
FROM pg_index LEFT JOIN pg_constraint c ON conindid = indexrelid AND conrelid = indrelid,
    concat('ALTER TABLE ', indrelid::regclass) altering
WHERE indrelid = $1::text::regclass
