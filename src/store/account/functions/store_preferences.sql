-- Replaces an account's preferences. If `new_personal` is NULL, the stored personal entries stay, in front.
CREATE FUNCTION store_preferences(account bigint, new_entries text[], new_personal text[]) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    -- The key does not keep an account to one row, so its writers take turns.
    PERFORM FROM accounts WHERE id = account FOR NO KEY UPDATE;
    UPDATE preferences SET
        entries = CASE WHEN new_personal IS NULL THEN personal || new_entries ELSE new_entries END,
        personal = coalesce(new_personal, personal), generation = generation + 1
    WHERE ctid = (SELECT ctid FROM preferences WHERE account_id = account ORDER BY generation DESC LIMIT 1);
    IF NOT FOUND THEN
        INSERT INTO preferences (account_id, entries, personal) VALUES (account, new_entries, coalesce(new_personal, '{}'));
    END IF;
END $$;
