-- Tells this host's backups from another's. Every copy of the database has the same one.
ALTER TABLE host ADD id uuid NOT NULL DEFAULT gen_random_uuid();

-- The folders and buckets that this host has backed up to.
CREATE TABLE backup_places (
    destination text PRIMARY KEY,
    -- The moment of its newest backup of the parts that the settings ask for.
    taken_at timestamptz,
    -- The public keys of its backups.
    recipients text[] NOT NULL,
    -- How far the firehose and the audit log have been searched for erasures to record there.
    erased_seq bigint NOT NULL,
    erased_at timestamptz NOT NULL
);

-- Blobs whose bytes a restore has yet to fetch.
CREATE TABLE awaited_blobs (
    cid text COLLATE "C" PRIMARY KEY,
    size bigint NOT NULL,
    backend text COLLATE "C" NOT NULL,
    -- A request is waiting for it.
    wanted bool NOT NULL DEFAULT false
);
CREATE INDEX awaited_blobs_wanted ON awaited_blobs (cid) WHERE wanted;
