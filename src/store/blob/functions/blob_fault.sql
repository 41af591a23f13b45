-- Why a record may not cite a blob, or NULL if it may. Type and size are checked on first use only, as records
-- from other hosts may disagree with what was sniffed here.
CREATE FUNCTION blob_fault(account bigint, blob text, stated_type text, stated_size bigint) RETURNS citation_fault
LANGUAGE plpgsql STABLE AS $$
DECLARE
    b record;
BEGIN
    SELECT takedown_ref, cited, mime_type, size INTO b FROM blobs WHERE account_id = account AND cid = blob COLLATE "C";
    RETURN CASE
        WHEN NOT FOUND OR b.takedown_ref IS NOT NULL THEN 'BlobNotFound'::citation_fault
        WHEN EXISTS (SELECT FROM blocked_blobs WHERE cid = blob COLLATE "C") THEN 'BlobNotFound'
        WHEN b.cited THEN NULL
        WHEN b.mime_type <> stated_type THEN 'InvalidMimeType'
        WHEN b.size <> stated_size THEN 'InvalidSize'
    END;
END $$;
