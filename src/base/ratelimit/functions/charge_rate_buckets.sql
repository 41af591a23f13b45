-- Goes through the charges by digest, so that two nodes lock rows in the same order. Opens at most `room` buckets.
--
-- A bucket's `generation` is a recent time, so a look-up in descending order stops before the old versions that a
-- snapshot keeps. Raising it costs an index entry, so only one charge in 64 does.
CREATE FUNCTION charge_rate_buckets(digests bytea[], costs bigint[], limits bigint[], windows bigint[], room bigint)
RETURNS TABLE (place bigint, allowed bool, spent bigint, resets_in bigint, opened bool)
LANGUAGE plpgsql SET lock_timeout = '1s' SET enable_seqscan = off AS $$
DECLARE
    charge record;
    closes timestamptz;
    micros bigint := extract(epoch FROM now()) * 1e6;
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
                closes_at = CASE WHEN b.closes_at > now() OR charge.cost < 0 THEN b.closes_at ELSE charge.fresh END,
                generation = CASE WHEN random() < 1 / 64.0 THEN greatest(b.generation + 1, micros) ELSE b.generation END
            WHERE b.digest = charge.digest AND (b.closes_at <= now() OR b.used + charge.cost <= charge.cap)
                AND b.generation = (
                    SELECT generation FROM rate_buckets WHERE digest = charge.digest ORDER BY generation DESC LIMIT 1
                )
            RETURNING b.used, b.closes_at INTO spent, closes;
            allowed := FOUND OR charge.cost < 0;
            EXIT WHEN FOUND;

            SELECT b.used, b.closes_at INTO spent, closes FROM rate_buckets b WHERE b.digest = charge.digest
            ORDER BY b.generation DESC LIMIT 1;
            EXIT WHEN CASE WHEN FOUND THEN spent + charge.cost > charge.cap ELSE allowed OR room <= 0 END;
            -- Another node has just opened it, or raised its generation.
            CONTINUE WHEN FOUND;

            -- The key does not keep a digest to one row, so those who open it take turns.
            PERFORM pg_advisory_xact_lock(hashtextextended(encode(charge.digest, 'hex'), 0));
            INSERT INTO rate_buckets (digest, used, closes_at, generation) SELECT charge.digest, 0, charge.fresh, micros
            WHERE NOT EXISTS (SELECT FROM rate_buckets WHERE digest = charge.digest);
            opened := FOUND;
            room := room - opened::int;
        END LOOP;
        spent := coalesce(spent, 0);
        resets_in := greatest(ceil(extract(epoch FROM closes - now())), 0);
        RETURN NEXT;
    END LOOP;
END $$;
