-- Why each relay did not accept the last crawl request. One that accepted it has no row.
CREATE TABLE relay_refusals (
    relay text PRIMARY KEY,
    outcome text NOT NULL,
    -- Shortened and escaped, as it holds the relay's own words.
    reason text NOT NULL,
    refused_at timestamptz NOT NULL DEFAULT now()
);
