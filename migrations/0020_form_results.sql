-- What became of each form that a browser sent in the last minutes. A crash may lose them, so none is flushed.
CREATE UNLOGGED TABLE form_results (
    -- A keyed hash of the browser and of all that it sent.
    id text COLLATE "C" PRIMARY KEY,
    -- The same of the browser and the page, which shows only its latest result.
    place text COLLATE "C" NOT NULL,
    -- NULL while the work is under way.
    sealed text,
    expires_at timestamptz NOT NULL
);
CREATE INDEX ON form_results (place, expires_at);
CREATE INDEX ON form_results (expires_at);

-- Emailed codes were on when the address changed, and come back once the new one is confirmed.
ALTER TABLE second_factors ADD COLUMN emailed_codes_paused boolean NOT NULL DEFAULT false;
