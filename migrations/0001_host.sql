-- One row about the installation itself.
CREATE TABLE host (
    only_row bool PRIMARY KEY DEFAULT true CHECK (only_row),
    -- A known text sealed under the key-encryption key, so that a wrong key is noticed at start-up.
    key_check bytea,
    -- A fingerprint of the reference PDS that this host took over, or has begun to.
    takeover_source bytea,
    takeover_finished bool NOT NULL DEFAULT false
);
INSERT INTO host DEFAULT VALUES;
