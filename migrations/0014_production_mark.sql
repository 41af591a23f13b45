-- `serve` or `migrate` has used this database without --data-dir, so development defaults never apply to it.
ALTER TABLE host ADD COLUMN production bool NOT NULL DEFAULT false;
