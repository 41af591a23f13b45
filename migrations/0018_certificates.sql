-- One row for each name that has a certificate from an ACME authority, or is waiting for one.
CREATE TABLE certificates (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    -- In lower case. A wildcard starts with `*.`.
    name text COLLATE "C" NOT NULL UNIQUE,
    -- Set if the name is this account's handle.
    account_id bigint REFERENCES accounts ON DELETE CASCADE,
    created_at timestamptz NOT NULL DEFAULT now(),

    -- These are set together, and replaced only by a newer certificate. The chain and the key are PEM.
    chain text,
    -- Sealed under the key-encryption key.
    sealed_key bytea,
    directory text,
    issued_at timestamptz,
    expires_at timestamptz,
    renew_at timestamptz,

    -- When a node should next order it, or ask the authority when to renew it.
    due_at timestamptz NOT NULL DEFAULT now(),
    -- Attempts that have failed since the last success, by whether the authority was out of service.
    outages int NOT NULL DEFAULT 0,
    refusals int NOT NULL DEFAULT 0,
    last_error text,

    -- The node that raised the number has the name to itself until this time.
    lease bigint NOT NULL DEFAULT 0,
    leased_until timestamptz NOT NULL DEFAULT '-infinity',
    -- What every node answers to the authority during the lease.
    challenge_token text,
    challenge_answer text
);
CREATE INDEX certificates_by_account ON certificates (account_id);

-- The host's account with each authority.
CREATE TABLE acme_accounts (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    directory text NOT NULL UNIQUE,
    -- Sealed under the key-encryption key.
    credentials bytea NOT NULL,
    -- The address that the authority was last given.
    contact text
);

-- The last week's orders for handles, which count against the authority's limits even when the handle has gone.
CREATE TABLE acme_orders (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    account_id bigint REFERENCES accounts ON DELETE SET NULL,
    -- It was no renewal, and is not known to have failed.
    is_new bool NOT NULL,
    placed_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX acme_orders_by_account ON acme_orders (account_id);
