-- A takeover that a further run may go on with. The first node that starts deletes the row.
CREATE TABLE takeover_run (
    only_row bool PRIMARY KEY DEFAULT true CHECK (only_row),
    -- Names the reference's installation, and stays the same while that is used.
    installation bigint NOT NULL,
    -- The reference's newest event at the last run. Any above it are this host's own.
    source_seq bigint NOT NULL,
    -- This host's newest event when the takeover finished.
    finished_seq bigint
);

-- The accounts that it has stored.
CREATE TABLE takeover_accounts (
    account_id bigint PRIMARY KEY REFERENCES accounts ON DELETE CASCADE,
    -- A digest of the account as the reference had it. Without one, the next run reads the account again.
    version bigint,
    -- Its commit was signed anew here, which the end of the takeover announces.
    signed_anew bool NOT NULL
);
