-- contracts
-- An open snapshot keeps every old version of a row. So the key of a row that is written again and again ends in a
-- number that rises, and a look-up in descending order finds the live version first. The number is no part of the
-- row's identity. Only indexes are built here: no table is rewritten.

ALTER TABLE records DROP CONSTRAINT records_pkey, ADD PRIMARY KEY (repo_id, path, rev);

-- All references of one record have its revision.
ALTER TABLE blob_refs DROP CONSTRAINT blob_refs_pkey, ADD PRIMARY KEY (account_id, path, rev, cid);
DROP INDEX blob_refs_cid;
CREATE INDEX blob_refs_cid ON blob_refs (account_id, cid, rev) WHERE cid IS NOT NULL;

ALTER TABLE blob_usage ADD generation bigint NOT NULL DEFAULT 0,
    DROP CONSTRAINT blob_usage_pkey, ADD PRIMARY KEY (account_id, generation);
ALTER TABLE preferences ADD generation bigint NOT NULL DEFAULT 0,
    DROP CONSTRAINT preferences_pkey, ADD PRIMARY KEY (account_id, generation);
ALTER TABLE rate_buckets ADD generation bigint NOT NULL DEFAULT 0,
    DROP CONSTRAINT rate_buckets_pkey, ADD PRIMARY KEY (digest, generation);
