CREATE TYPE event_kind AS ENUM ('commit', 'sync', 'identity', 'account', 'withdrawal');

-- The number under which `events` stores a kind, as `EventKind` has it. The planner folds a call into that number.
CREATE FUNCTION kind_code(kind event_kind) RETURNS smallint LANGUAGE sql IMMUTABLE
RETURN CASE kind
    WHEN 'commit' THEN 1 WHEN 'sync' THEN 2 WHEN 'identity' THEN 3 WHEN 'account' THEN 4 WHEN 'withdrawal' THEN 5
END::smallint;
