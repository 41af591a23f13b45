-- The rows that `write_batch` and its helpers take. `rows.rs` has the same fields.

-- What one repository's writes assumed, and where they take it. The counts are differences.
CREATE TYPE head_write AS (
    repo bigint, old_head bytea, signing_key bytea, sessions bigint[],
    head bytea, rev bigint, root bytea, root_layer smallint, commit bytea,
    records bigint, blocks bigint, bytes bigint, charged bool
);
CREATE TYPE commit_write AS (repo bigint, rev bigint, block bytea, written text, event bytea);
CREATE TYPE node_write AS (repo bigint, rev bigint, layer smallint, left_key text COLLATE "C", block bytea);
CREATE TYPE record_write AS (
    repo bigint, rev bigint, path text COLLATE "C", cid bytea, cid_key bigint, block bytea, subject bytea
);
CREATE TYPE blob_citation AS (repo bigint, rev bigint, path text COLLATE "C", cid text, mime_type text, size bigint);
CREATE TYPE collection_write AS (repo bigint, collection text COLLATE "C", present bool);

-- Why a repository's writes were not stored. `write/fault.rs` says what each reason means and which fields it fills.
CREATE TYPE fault_reason AS ENUM ('stale', 'locked', 'inactive', 'session', 'quota', 'blob', 'duplicate');
CREATE TYPE write_fault AS (
    repo bigint, reason fault_reason, detail text, citation citation_fault, cid bytea, subject bytea
);
