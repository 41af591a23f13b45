-- contracts
-- Each release installs its own SQL functions, in a schema apart from the tables. The trigger
-- `release_blobs` belongs to its table, so it stays and is replaced in place.
ALTER TABLE firehose ALTER lineage DROP DEFAULT;

DROP FUNCTION
    next_generation, page_of, repo_row, tree_rows, retire_records, update_records, node_place, delete_nodes, write_batch,
    current_lineage, lock_event_sequence, append_events, skip_events_before, advance_event_sequence, note_lineage,
    blob_fault, owned_blobs, replace_blob_refs, blob_refusal, blob_lock_key, lease_blob, own_blob, end_blob_lease,
    charge_rate_buckets, reclaim_rate_buckets;
DROP TYPE head_write, commit_write, node_write, record_write, blob_citation, collection_write, write_fault;

-- The SHA-256 of the migration's file, in hex.
ALTER TABLE schema_migrations ADD COLUMN checksum text;
