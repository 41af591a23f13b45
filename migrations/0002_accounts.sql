CREATE TABLE accounts (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    did text COLLATE "C" NOT NULL UNIQUE,
    -- The handle and the address are stored trimmed and in lower case.
    handle text COLLATE "C" NOT NULL UNIQUE,
    email text COLLATE "C" NOT NULL UNIQUE,
    email_confirmed_at timestamptz,
    password_hash text NOT NULL,
    -- Sealed under the key-encryption key.
    signing_key bytea NOT NULL,
    -- The PLC directory has yet to accept the DID. Such an account has no repository and is hidden everywhere.
    pending bool NOT NULL DEFAULT false,
    -- A takedown and a deactivation come and go independently.
    takedown_ref text,
    deactivated_at timestamptz,
    status text NOT NULL GENERATED ALWAYS AS (
        CASE
            WHEN pending THEN 'pending'
            WHEN takedown_ref IS NOT NULL THEN 'takendown'
            WHEN deactivated_at IS NOT NULL THEN 'deactivated'
            ELSE 'active'
        END
    ) STORED,
    -- The owner's advice on how long to keep a deactivated account.
    delete_after timestamptz,
    -- The code that admitted it.
    invite_code text COLLATE "C",
    invites_disabled bool NOT NULL DEFAULT false,
    invite_note text,
    created_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE app_passwords (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    account_id bigint NOT NULL REFERENCES accounts ON DELETE CASCADE,
    name text NOT NULL,
    password_hash text NOT NULL,
    privileged bool NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (account_id, name)
);

-- Every kind of sign-in. Its tokens work for as long as its row exists, and none outlives `expires_at`.
CREATE TABLE sessions (
    id bigint PRIMARY KEY,
    account_id bigint NOT NULL REFERENCES accounts ON DELETE CASCADE,
    kind text NOT NULL
        CHECK (kind IN ('password', 'app_password', 'privileged_app_password', 'takendown', 'oauth', 'browser')),
    app_password_id bigint REFERENCES app_passwords ON DELETE CASCADE,
    created_at timestamptz NOT NULL DEFAULT now(),
    refreshed_at timestamptz NOT NULL DEFAULT now(),
    expires_at timestamptz NOT NULL
);
CREATE INDEX sessions_account ON sessions (account_id);
CREATE INDEX sessions_app_password ON sessions (app_password_id) WHERE app_password_id IS NOT NULL;
CREATE INDEX sessions_expiry ON sessions (expires_at);

-- The newest refresh token of a password session, and those that are still in their grace period.
CREATE TABLE refresh_tokens (
    -- The token's `jti`, which is useless without the signing key.
    id text COLLATE "C" PRIMARY KEY,
    session_id bigint NOT NULL REFERENCES sessions ON DELETE CASCADE,
    successor_id text COLLATE "C",
    expires_at timestamptz NOT NULL
);
CREATE INDEX refresh_tokens_session ON refresh_tokens (session_id, expires_at);

-- Mailed codes, as keyed hashes.
CREATE TABLE email_codes (
    account_id bigint NOT NULL REFERENCES accounts ON DELETE CASCADE,
    purpose text NOT NULL,
    digest bytea NOT NULL UNIQUE,
    expires_at timestamptz NOT NULL,
    PRIMARY KEY (account_id, purpose)
);

-- Invites name accounts by DID, so that deleting an account gives no use back.
CREATE TABLE invite_codes (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    code text COLLATE "C" NOT NULL UNIQUE,
    available integer NOT NULL,
    used integer NOT NULL DEFAULT 0,
    disabled bool NOT NULL DEFAULT false,
    -- Each is a DID or 'admin'.
    for_account text COLLATE "C" NOT NULL,
    created_by text COLLATE "C" NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX invite_codes_account ON invite_codes (for_account);
CREATE INDEX invite_codes_usage ON invite_codes (used, id);

CREATE TABLE invite_uses (
    code text COLLATE "C" NOT NULL REFERENCES invite_codes (code),
    used_by text COLLATE "C" NOT NULL,
    used_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (code, used_by)
);
CREATE INDEX invite_uses_newest ON invite_uses (code, used_at DESC, used_by);

-- Signing keys that wait for an account.
CREATE TABLE reserved_keys (
    -- As a did:key.
    public_key text COLLATE "C" PRIMARY KEY,
    did text COLLATE "C" UNIQUE,
    sealed_key bytea NOT NULL,
    expires_at timestamptz NOT NULL
);
CREATE INDEX reserved_keys_expiry ON reserved_keys (expires_at);

-- Service tokens with which an account has moved in.
CREATE TABLE spent_service_tokens (
    digest bytea PRIMARY KEY,
    expires_at timestamptz NOT NULL
);
CREATE INDEX spent_service_tokens_expiry ON spent_service_tokens (expires_at);

CREATE TABLE preferences (
    account_id bigint PRIMARY KEY REFERENCES accounts ON DELETE CASCADE,
    -- JSON objects, as the client wrote them.
    entries text[] NOT NULL DEFAULT '{}',
    -- Those of them that hold a birth date, so that a write can keep them and a read hide them without parsing.
    personal text[] NOT NULL DEFAULT '{}'
);
