-- The lock that orders leases and tombstones for one CID.
CREATE FUNCTION blob_lock_key(blob text) RETURNS bigint LANGUAGE sql IMMUTABLE RETURN hashtextextended(blob COLLATE "C", 0);
