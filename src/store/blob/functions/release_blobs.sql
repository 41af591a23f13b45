-- However ownership ends, an account's deletion included, the quota is given back and the bytes are queued.
CREATE OR REPLACE FUNCTION release_blobs() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    r record;
BEGIN
    INSERT INTO blob_cleanup (cid, backend) SELECT cid, backend FROM released;
    FOR r IN SELECT account_id, count(*), sum(size) AS bytes FROM released GROUP BY 1 LOOP
        UPDATE blob_usage SET count = count - r.count, bytes = bytes - r.bytes WHERE account_id = r.account_id;
    END LOOP;
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER release_blobs AFTER DELETE ON blobs REFERENCING OLD TABLE AS released
    FOR EACH STATEMENT EXECUTE FUNCTION release_blobs();
