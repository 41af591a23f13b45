-- For a transaction that holds a repository: it ends if its node neither sends nor reads for three seconds.
CREATE FUNCTION limit_silence() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('idle_in_transaction_session_timeout', '3s', true), set_config('tcp_user_timeout', '3s', true);
END $$;
