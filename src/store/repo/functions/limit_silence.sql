-- For a transaction that holds a repository: it ends if its node neither sends nor reads for three seconds.
-- One that has asked for more than a session's 30 seconds, as a takeover does, keeps its limit.
CREATE FUNCTION limit_silence() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('idle_in_transaction_session_timeout', '3s', true), set_config('tcp_user_timeout', '3s', true)
    WHERE current_setting('idle_in_transaction_session_timeout')::interval <= '30s';
END $$;
