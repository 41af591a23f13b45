-- However ownership ends, an account's deletion included, the quota is given back and the bytes are queued.
CREATE OR REPLACE FUNCTION release_blobs() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    r record;
    place tid;
BEGIN
    INSERT INTO blob_cleanup (cid, backend, account_id) SELECT cid, backend, account_id FROM released;
    FOR r IN SELECT account_id, count(*), sum(size) AS bytes FROM released GROUP BY 1 LOOP
        SELECT ctid INTO place FROM blob_usage WHERE account_id = r.account_id ORDER BY generation DESC LIMIT 1 FOR UPDATE;
        UPDATE blob_usage SET count = count - r.count, bytes = bytes - r.bytes, generation = generation + 1
        WHERE ctid = place;
    END LOOP;
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER release_blobs AFTER DELETE ON blobs REFERENCING OLD TABLE AS released
    FOR EACH STATEMENT EXECUTE FUNCTION release_blobs();
