-- How many alerts of each kind an account was sent on the last day that it was sent one.
CREATE TABLE security_mail (
    account_id bigint NOT NULL REFERENCES accounts ON DELETE CASCADE,
    kind text NOT NULL,
    day date NOT NULL DEFAULT current_date,
    sent integer NOT NULL DEFAULT 1,
    PRIMARY KEY (account_id, kind)
);
