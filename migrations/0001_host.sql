-- One row about the installation itself.
CREATE TABLE host (
    only_row bool PRIMARY KEY DEFAULT true CHECK (only_row),
    -- A known text sealed under the key-encryption key, so that a wrong key is noticed at start-up.
    key_check bytea
);
INSERT INTO host DEFAULT VALUES;
