SELECT setval(pg_get_serial_sequence('accounts', 'id'), max(id)) FROM accounts;

-- Each account is signed in twice, and has refreshed both sessions. Real ids are random too.
INSERT INTO sessions (id, account_id, kind, created_at, expires_at)
SELECT ('x' || md5(id || '/' || n))::bit(63)::bigint, id, 'password', now() - interval '1 second',
    now() + interval '90 days'
FROM accounts, generate_series(1, 2) n ORDER BY id;
INSERT INTO refresh_tokens (id, session_id, expires_at)
SELECT encode(sha256(int8send(id)), 'base64'), id, expires_at FROM sessions;

INSERT INTO preferences (account_id, entries)
SELECT id, ARRAY['{"$type":"app.bsky.actor.defs#adultContentPref","enabled":false}'] FROM accounts;

-- Each came with an invite.
INSERT INTO invite_codes (code, available, used, for_account, created_by)
SELECT invite_code, 1, 1, coalesce(lag(did) OVER (ORDER BY id), 'admin'), 'admin' FROM accounts;
INSERT INTO invite_uses (code, used_by) SELECT invite_code, did FROM accounts;
