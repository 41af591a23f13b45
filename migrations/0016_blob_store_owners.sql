-- The marks that this database has lately put on the folder or the bucket. A store is its own while it bears one of them.
-- A base backup, a standby and a restarted disk snapshot all begin with an unlogged table empty.
CREATE UNLOGGED TABLE blob_store_marks (
    token text PRIMARY KEY,
    backend text NOT NULL,
    -- Which database made the mark, as a dump or a template copies the row.
    maker text NOT NULL,
    made_at timestamptz NOT NULL DEFAULT now()
);

-- The blobs that this database has put into another host's store, each with a note there that asks the owner to keep it.
CREATE TABLE blob_store_notes (
    backend text COLLATE "C" NOT NULL,
    cid text COLLATE "C" NOT NULL,
    lineage text NOT NULL,
    PRIMARY KEY (backend, cid)
);
