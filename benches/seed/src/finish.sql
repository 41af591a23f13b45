-- Each account owns the images that its posts cite.
ANALYZE blobs, blob_refs;
INSERT INTO blobs (account_id, cid, backend, mime_type, size, cited)
SELECT DISTINCT r.account_id, r.cid, b.backend, b.mime_type, b.size, true FROM blob_refs r JOIN blobs b USING (cid)
ON CONFLICT DO NOTHING;
DELETE FROM blob_usage;
INSERT INTO blob_usage (account_id, count, bytes) SELECT account_id, count(*), sum(size) FROM blobs GROUP BY 1;
