-- On the account itself, because `getSession` reports it.
ALTER TABLE accounts ADD COLUMN emailed_codes boolean NOT NULL DEFAULT false;

CREATE TABLE second_factors (
    account_id bigint PRIMARY KEY REFERENCES accounts ON DELETE CASCADE,
    -- Sealed by the vault.
    totp_secret bytea,
    -- The last time step whose code was accepted, so that a code works once.
    totp_step bigint NOT NULL DEFAULT 0,
    recovery_hashes bytea[] NOT NULL DEFAULT '{}',
    -- Wrong codes since the last right one.
    failures integer NOT NULL DEFAULT 0,
    locked_until timestamptz
);

CREATE TABLE passkeys (
    id bytea PRIMARY KEY,
    account_id bigint NOT NULL REFERENCES second_factors ON DELETE CASCADE,
    name text NOT NULL,
    transports smallint NOT NULL,
    -- The public key and the signature counter, as the WebAuthn library encodes them.
    static_state bytea NOT NULL,
    dynamic_state bytea NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    used_at timestamptz
);
CREATE INDEX ON passkeys (account_id);
