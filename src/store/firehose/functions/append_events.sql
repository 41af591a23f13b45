-- Call this last, and send the commit with it.
CREATE FUNCTION append_events(accounts bigint[], kinds smallint[], bodies bytea[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF kinds && ARRAY[kind_code('account'), kind_code('withdrawal')] THEN
        DELETE FROM withheld_accounts WHERE account_id = ANY (ARRAY(
            SELECT account FROM unnest(accounts, kinds) e (account, kind) WHERE kind = kind_code('account')
        ));
        INSERT INTO withheld_accounts (account_id)
        SELECT account FROM unnest(accounts, kinds) e (account, kind) WHERE kind = kind_code('withdrawal')
        ON CONFLICT DO NOTHING;
    END IF;
    PERFORM lock_event_sequence();
    INSERT INTO events (seq, account_id, kind, body)
    SELECT nextval('event_seq'), account, kind, body FROM unnest(accounts, kinds, bodies) e (account, kind, body);
END $$;
