-- Who gave the bytes up. Only that account may take them back by an undo.
ALTER TABLE blob_cleanup ADD account_id bigint;
