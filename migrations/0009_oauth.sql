-- A browser's sign-in to one account. A browser may hold several under one cookie.
CREATE TABLE browser_sessions (
    session_id bigint PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
    cookie_hash bytea NOT NULL,
    browser text NOT NULL,
    -- The account pages act on the one chosen last.
    chosen_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON browser_sessions (cookie_hash);

-- From the pushed request until its code is exchanged.
CREATE TABLE oauth_requests (
    id text COLLATE "C" PRIMARY KEY,
    parameters jsonb NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    expires_at timestamptz NOT NULL,
    -- The browser that opened it first.
    device text,
    -- A code dies with the sign-in behind it, and so with a change of password.
    approved_in bigint REFERENCES sessions ON DELETE CASCADE,
    consented_scope text,
    code_hash bytea UNIQUE
);
CREATE INDEX ON oauth_requests (expires_at);
CREATE INDEX ON oauth_requests (approved_in);

CREATE TABLE oauth_grants (
    session_id bigint PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
    account_id bigint NOT NULL,
    client_id text COLLATE "C" NOT NULL,
    -- The SHA-512 thumbprint of the key that a confidential client signed with.
    client_key text COLLATE "C",
    dpop_key text NOT NULL,
    consented_scope text NOT NULL,
    -- The same, with permission sets expanded as of the last refresh.
    scope text NOT NULL,
    -- The `jti` of the one live access token.
    token_id text COLLATE "C" NOT NULL UNIQUE,
    -- A refresh token's first half stays and finds the grant, so a spent one is known without a list of them.
    refresh_family_hash bytea NOT NULL UNIQUE,
    refresh_hash bytea NOT NULL,
    code_hash bytea UNIQUE,
    created_at timestamptz NOT NULL DEFAULT now(),
    refreshed_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON oauth_grants (account_id);
CREATE INDEX ON oauth_grants (client_id, client_key) WHERE client_key IS NOT NULL;

CREATE TABLE spent_values (
    digest bytea PRIMARY KEY,
    expires_at timestamptz NOT NULL
);
CREATE INDEX ON spent_values (expires_at);

-- Used DPoP proofs, by the window of their nonce. A partition is truncated once its nonces have expired.
CREATE TABLE dpop_markers (
    slot smallint NOT NULL,
    marker bigint NOT NULL,
    PRIMARY KEY (marker, slot)
) PARTITION BY LIST (slot);

DO $$ BEGIN
    FOR slot IN 0..7 LOOP
        EXECUTE format('CREATE UNLOGGED TABLE dpop_markers_%1$s PARTITION OF dpop_markers FOR VALUES IN (%1$s)
                        WITH (autovacuum_enabled = false)', slot);
    END LOOP;
END $$;

-- Unlogged like the markers, so that it is lost exactly when they are.
CREATE UNLOGGED TABLE dpop_epoch (
    single boolean PRIMARY KEY DEFAULT true CHECK (single),
    epoch bigint NOT NULL
);

-- These expire whether or not the operator prunes password sessions.
CREATE INDEX sessions_oauth_expiry ON sessions (expires_at) WHERE kind IN ('oauth', 'browser');
