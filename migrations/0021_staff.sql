-- The accounts that help to run this host.
CREATE TABLE staff (
    account_id bigint PRIMARY KEY REFERENCES accounts ON DELETE CASCADE,
    role text NOT NULL CHECK (role IN ('support', 'moderator', 'owner')),
    granted_at timestamptz NOT NULL DEFAULT now()
);

-- The address or IPv6 /64 from which an account signed up.
CREATE TABLE signup_networks (
    account_id bigint PRIMARY KEY REFERENCES accounts ON DELETE CASCADE,
    network inet NOT NULL,
    expires_at timestamptz NOT NULL
);
CREATE INDEX signup_networks_network ON signup_networks USING gist (network inet_ops);
CREATE INDEX signup_networks_expiry ON signup_networks (expires_at);

-- What became of the mail to an account. It holds no address and no text.
CREATE TABLE mail_history (
    -- The letter's id in `mail_outbox`.
    id bigint PRIMARY KEY,
    account_id bigint NOT NULL REFERENCES accounts ON DELETE CASCADE,
    kind text NOT NULL,
    queued_at timestamptz NOT NULL DEFAULT now(),
    outcome text CHECK (outcome IN ('sent', 'refused', 'expired')),
    expires_at timestamptz NOT NULL
);
CREATE INDEX mail_history_account ON mail_history (account_id, id);
CREATE INDEX mail_history_expiry ON mail_history (expires_at);

CREATE TABLE bulk_takedowns (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    created_at timestamptz NOT NULL DEFAULT now(),
    actor text NOT NULL,
    reference text NOT NULL,
    -- Until it is finished, a hash of who asked for what, by which a repeat finds it.
    request bytea UNIQUE
);
-- The bulk takedown that holds the account down.
ALTER TABLE accounts ADD bulk_takedown bigint;

CREATE INDEX accounts_bulk_takedown ON accounts (bulk_takedown) WHERE bulk_takedown IS NOT NULL;
CREATE INDEX accounts_age ON accounts (created_at, id);
CREATE INDEX accounts_inactive ON accounts (status) WHERE status <> 'active';
CREATE INDEX accounts_invite ON accounts (invite_code) WHERE invite_code IS NOT NULL;
-- Reversed, a domain starts each of its subdomains.
CREATE INDEX accounts_email_domain ON accounts (reverse('.' || split_part(email, '@', 2)));

CREATE INDEX audit_log_actor ON audit_log (actor, id);
CREATE INDEX audit_log_operation ON audit_log (operation, id);
CREATE INDEX audit_log_time ON audit_log (created_at);
