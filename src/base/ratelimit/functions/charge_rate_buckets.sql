-- Goes through the charges by digest, so that two nodes lock rows in the same order. Opens at most `room` buckets.
CREATE FUNCTION charge_rate_buckets(digests bytea[], costs bigint[], limits bigint[], windows bigint[], room bigint)
RETURNS TABLE (place bigint, allowed bool, spent bigint, resets_in bigint, opened bool)
LANGUAGE plpgsql SET lock_timeout = '1s' SET enable_seqscan = off AS $$
DECLARE
    charge record;
    closes timestamptz;
BEGIN
    FOR charge IN
        SELECT digest, cost, cap, now() + seconds * interval '1s' AS fresh, n
        FROM unnest(digests, costs, limits, windows) WITH ORDINALITY c (digest, cost, cap, seconds, n)
        ORDER BY digest, n
    LOOP
        place := charge.n;
        opened := false;
        LOOP
            UPDATE rate_buckets b
            SET used = greatest(CASE WHEN b.closes_at > now() THEN b.used ELSE 0 END + charge.cost, 0),
                closes_at = CASE WHEN b.closes_at > now() OR charge.cost < 0 THEN b.closes_at ELSE charge.fresh END
            WHERE b.digest = charge.digest AND (b.closes_at <= now() OR b.used + charge.cost <= charge.cap)
            RETURNING b.used, b.closes_at INTO spent, closes;
            allowed := FOUND OR charge.cost < 0;
            EXIT WHEN allowed;

            SELECT b.used, b.closes_at INTO spent, closes FROM rate_buckets b WHERE b.digest = charge.digest;
            EXIT WHEN CASE WHEN FOUND THEN spent + charge.cost > charge.cap ELSE room <= 0 END;

            INSERT INTO rate_buckets (digest, used, closes_at) VALUES (charge.digest, 0, charge.fresh)
            ON CONFLICT DO NOTHING;
            opened := FOUND;
            room := room - opened::int;
        END LOOP;
        spent := coalesce(spent, 0);
        resets_in := greatest(ceil(extract(epoch FROM closes - now())), 0);
        RETURN NEXT;
    END LOOP;
END $$;
