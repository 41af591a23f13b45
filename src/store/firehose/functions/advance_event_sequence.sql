-- Never lowers the sequence. Like `append_events`, it goes last.
CREATE FUNCTION advance_event_sequence(target bigint) RETURNS void LANGUAGE sql AS $$
    UPDATE firehose SET advanced_to = greatest(advanced_to, target);
    SELECT lock_event_sequence();
    SELECT setval('event_seq', target) FROM event_seq WHERE last_value <= target;
$$;
