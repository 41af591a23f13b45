-- The accounts that help to run this host.
CREATE TABLE staff (
    account_id bigint PRIMARY KEY REFERENCES accounts ON DELETE CASCADE,
    role text NOT NULL CHECK (role IN ('support', 'moderator', 'owner')),
    granted_at timestamptz NOT NULL DEFAULT now()
);
