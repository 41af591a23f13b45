-- What operators and workers did. Rows name accounts by DID, so that they outlive them.
CREATE TABLE audit_log (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    created_at timestamptz NOT NULL DEFAULT now(),
    actor text NOT NULL,
    operation text NOT NULL,
    did text COLLATE "C",
    details json NOT NULL
);
CREATE INDEX audit_log_did ON audit_log (did, id) WHERE did IS NOT NULL;
