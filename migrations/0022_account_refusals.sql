-- The last few ways in which each account was refused, for whoever is asked why it cannot post.
CREATE TABLE account_refusals (
    account_id bigint NOT NULL REFERENCES accounts ON DELETE CASCADE,
    method text COLLATE "C" NOT NULL,
    error text COLLATE "C" NOT NULL,
    times bigint NOT NULL,
    -- These three describe the latest.
    last_at timestamptz NOT NULL,
    request_id text NOT NULL,
    reason text,
    PRIMARY KEY (account_id, method, error)
);

CREATE INDEX account_refusals_by_age ON account_refusals (last_at);
