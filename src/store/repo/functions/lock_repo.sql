-- Locks a repository's row until the transaction ends. Should the node freeze meanwhile, PostgreSQL soon ends its
-- session, so that the other nodes can go on with this account.
CREATE FUNCTION lock_repo(repo bigint) RETURNS void LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    PERFORM limit_silence();
    PERFORM FROM repos WHERE id = repo ORDER BY generation DESC LIMIT 1 FOR NO KEY UPDATE;
END $$;
