-- Only a database that release 0.1.0 made gets a row, when a later release first serves it.
CREATE TABLE upgrade_notice (
    only_row bool PRIMARY KEY DEFAULT true CHECK (only_row),
    -- Until then, workers that are on only by default delete nothing.
    ends_at timestamptz NOT NULL,
    -- What that release kept about deleted accounts is gone.
    swept bool NOT NULL DEFAULT false
);

CREATE INDEX audit_log_workers ON audit_log (created_at) WHERE actor = 'worker';
CREATE INDEX invite_uses_account ON invite_uses (used_by);
CREATE INDEX plc_operations_old_signups ON plc_operations (created_at) WHERE effect = 'signup';
