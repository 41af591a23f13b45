-- Why an account may not upload a blob, or NULL if it may. What it already owns is free.
CREATE FUNCTION blob_refusal(account bigint, blob text, new_size bigint, max_count bigint, max_bytes bigint)
RETURNS upload_refusal LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
BEGIN
    RETURN (
        SELECT CASE
            WHEN a.id IS NULL THEN 'no_account'::upload_refusal
            WHEN a.status = 'takendown' THEN 'account_taken_down'
            WHEN b.takedown_ref IS NOT NULL OR EXISTS (SELECT FROM blocked_blobs WHERE cid = blob COLLATE "C")
                THEN 'blob_taken_down'
            WHEN b.cid IS NOT NULL THEN NULL
            WHEN coalesce(u.count, 0) >= coalesce(a.quota_blob_count, max_count)
                OR coalesce(u.bytes, 0) + new_size > coalesce(a.quota_blob_bytes, max_bytes) THEN 'quota'
        END
        FROM (SELECT) one
        LEFT JOIN accounts a ON a.id = account
        LEFT JOIN (SELECT count, bytes FROM blob_usage WHERE account_id = account ORDER BY generation DESC LIMIT 1) u ON true
        LEFT JOIN blobs b ON b.account_id = account AND b.cid = blob COLLATE "C"
    );
END $$;
