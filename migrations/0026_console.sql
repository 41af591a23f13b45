-- What the console's charts show, for each of the last 32 days' hours.
CREATE TABLE hourly_samples (
    hour timestamptz PRIMARY KEY,
    -- Every node adds its own.
    writes bigint NOT NULL DEFAULT 0,
    errors bigint NOT NULL DEFAULT 0,
    refusals bigint NOT NULL DEFAULT 0,
    sign_ups bigint NOT NULL DEFAULT 0,
    -- The hour's last census. These are set together.
    counted_at timestamptz,
    accounts bigint,
    active_in_hour bigint,
    active_in_day bigint,
    stored_bytes bigint
);

-- The moment that the newest complete backup holds.
CREATE TABLE last_backup (
    only_row bool PRIMARY KEY DEFAULT true CHECK (only_row),
    taken_at timestamptz NOT NULL
);

-- The sign-in passed an authenticator or a passkey, as the console requires.
ALTER TABLE browser_sessions ADD passed_device bool NOT NULL DEFAULT false;
