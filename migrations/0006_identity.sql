-- The key that a host without `ATOLL_PLC_ROTATION_KEY` has made for itself.
CREATE TABLE plc_rotation_keys (
    only_row bool PRIMARY KEY DEFAULT true CHECK (only_row),
    sealed bytea NOT NULL
);

-- An operation is stored before it is sent, and stays until the directory's answer is known.
CREATE TABLE plc_operations (
    account_id bigint PRIMARY KEY REFERENCES accounts ON DELETE CASCADE,
    -- JSON, as text because jsonb cannot hold NUL.
    operation text NOT NULL,
    -- What happens here once the directory has the operation.
    effect text NOT NULL CHECK (effect IN ('signup', 'handle', 'signing_key', 'announce')),
    -- The handle that the account will then have. Nobody else can take it meanwhile.
    handle text COLLATE "C" UNIQUE,
    -- The sealed key that the account will then sign with.
    signing_key bytea,
    created_at timestamptz NOT NULL DEFAULT now(),
    attempts int NOT NULL DEFAULT 0,
    attempted_at timestamptz NOT NULL DEFAULT now(),
    -- The request that stored the operation has the first try.
    due_at timestamptz NOT NULL DEFAULT now() + interval '10 seconds'
);
CREATE INDEX plc_operations_due ON plc_operations (due_at);
CREATE INDEX plc_operations_signups ON plc_operations (attempted_at) WHERE effect = 'signup';

-- What the last refresh saw of an account's identity.
CREATE TABLE identity_observations (
    account_id bigint PRIMARY KEY REFERENCES accounts ON DELETE CASCADE,
    -- Rises with each refresh and each change made here, so that a slow refresh cannot overwrite a later one.
    version bigint NOT NULL DEFAULT 1,
    -- A hash of handle, signing key and PDS. Null means that they are as the account has them.
    fingerprint bytea
);

-- Keeps nodes from refreshing one account together, or too often.
CREATE TABLE identity_leases (
    account_id bigint PRIMARY KEY REFERENCES accounts ON DELETE CASCADE,
    -- Null once the attempt is over.
    token bytea,
    -- The end of the lease or, without a token, of the cooldown.
    expires_at timestamptz NOT NULL
);

-- The public URLs under which this host has run, and which DID documents may therefore name.
CREATE TABLE public_urls (
    url text PRIMARY KEY
);
