-- An account's own quotas; NULL leaves one to its setting. Writes and uploads read this row anyway.
ALTER TABLE accounts
    ADD quota_repo_bytes bigint, ADD quota_repo_blocks bigint, ADD quota_blob_bytes bigint, ADD quota_blob_count bigint;
CREATE INDEX accounts_with_quotas ON accounts (id)
    WHERE coalesce(quota_repo_bytes, quota_repo_blocks, quota_blob_bytes, quota_blob_count) IS NOT NULL;

-- Request budgets of one subject: a DID, a network or an OAuth client_id.
CREATE TABLE own_budgets (
    subject text COLLATE "C" NOT NULL,
    bucket text COLLATE "C" NOT NULL,
    size bigint NOT NULL,
    account_id bigint REFERENCES accounts ON DELETE CASCADE,
    -- New at each change, so that a node can tell cheaply whether its copy is current.
    version bigint GENERATED ALWAYS AS IDENTITY,
    PRIMARY KEY (subject, bucket)
);
CREATE INDEX own_budgets_account ON own_budgets (account_id) WHERE account_id IS NOT NULL;

-- Blobs that nobody may upload, cite or fetch.
CREATE TABLE blocked_blobs (
    cid text COLLATE "C" PRIMARY KEY,
    note text,
    blocked_at timestamptz NOT NULL DEFAULT now(),
    purged_at timestamptz
);

-- Without its row, the settings decide.
CREATE TABLE signup_mode (
    single bool PRIMARY KEY DEFAULT true CHECK (single),
    mode text NOT NULL CHECK (mode IN ('open', 'invite', 'migration', 'closed'))
);

CREATE TABLE signup_blocks (
    kind text NOT NULL CHECK (kind IN ('email-domain', 'handle', 'network')),
    value text COLLATE "C" NOT NULL,
    note text,
    blocked_at timestamptz NOT NULL DEFAULT now(),
    expires_at timestamptz,
    PRIMARY KEY (kind, value)
);
