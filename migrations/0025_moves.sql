-- Accounts that are moving here through /account/move. A row lasts for about a week, so there are few.
CREATE TABLE moves (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    did text NOT NULL,
    old_host text NOT NULL,
    -- The session at the old host, sealed. NULL once it has been ended.
    tokens bytea,
    -- The row outlives its account, so that the session is still ended.
    account_id bigint UNIQUE REFERENCES accounts ON DELETE SET NULL,
    stage text NOT NULL,
    problem text,
    copied_commit text,
    blob_cursor text NOT NULL DEFAULT '',
    blobs_waived bigint NOT NULL DEFAULT 0,
    other_keys text[] NOT NULL DEFAULT '{}',
    operation text,
    failures integer NOT NULL DEFAULT 0,
    turn bigint NOT NULL DEFAULT 0,
    -- When a worker may take it, which during a turn is the end of the lease. NULL while there is no work.
    due_at timestamptz,
    expires_at timestamptz NOT NULL
);
