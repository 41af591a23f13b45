-- Why an account may not upload a blob. `UploadRefusal` in `upload.rs` has the same variants.
CREATE TYPE upload_refusal AS ENUM ('no_account', 'account_taken_down', 'blob_taken_down', 'quota', 'no_lease');

-- Why a record may not cite a blob. Each is named like the error that the client gets.
CREATE TYPE citation_fault AS ENUM ('BlobNotFound', 'InvalidMimeType', 'InvalidSize');
