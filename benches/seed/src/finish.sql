-- Each account owns the images that its posts cite.
INSERT INTO blobs (account_id, cid, backend, mime_type, size, cited)
SELECT DISTINCT r.account_id, r.cid, b.backend, b.mime_type, b.size, true FROM blob_refs r JOIN blobs b USING (cid)
ON CONFLICT DO NOTHING;
DELETE FROM blob_usage;
INSERT INTO blob_usage (account_id, count, bytes) SELECT account_id, count(*), sum(size) FROM blobs GROUP BY 1;

-- Each came with an invite.
INSERT INTO invite_codes (code, available, used, for_account, created_by)
SELECT 'seeded-' || id, 1, 1, coalesce(lag(did) OVER (ORDER BY id), 'admin'), 'admin' FROM accounts;
INSERT INTO invite_uses (code, used_by) SELECT 'seeded-' || id, did FROM accounts;
UPDATE accounts SET invite_code = 'seeded-' || id;
