-- KEYS: a hash of amounts used, and a sorted set of closing times in milliseconds.
-- ARGV: the most buckets, then digest, cost, limit and window seconds for each charge.
-- Returns allowed, used and seconds left for each charge.
local amounts, closings = KEYS[1], KEYS[2]
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

-- Redis has evicted one of the keys, and the other is of no use alone.
if redis.call('ZCARD', closings) ~= redis.call('HLEN', amounts) then
  redis.call('UNLINK', amounts, closings)
end

local closed = redis.call('ZRANGEBYSCORE', closings, '-inf', now, 'LIMIT', 0, 1000)
if #closed > 0 then
  redis.call('HDEL', amounts, unpack(closed))
  redis.call('ZREM', closings, unpack(closed))
end
local open = redis.call('ZCARD', closings)

local allowances = {}
for i = 2, #ARGV, 4 do
  local digest, cost, limit = ARGV[i], tonumber(ARGV[i + 1]), tonumber(ARGV[i + 2])
  local closes = tonumber(redis.call('ZSCORE', closings, digest))
  local used = 0
  if closes and closes > now then
    used = tonumber(redis.call('HGET', amounts, digest))
  elseif cost >= 0 and (closes or open < tonumber(ARGV[1])) then
    closes = now + ARGV[i + 3] * 1000
    open = open + redis.call('ZADD', closings, closes, digest)
  else
    closes = now
  end
  local allowed = closes > now and used + cost <= limit
  if allowed then
    used = math.max(used + cost, 0)
    redis.call('HSET', amounts, digest, used)
  end
  allowances[#allowances + 1] = { allowed and 1 or 0, used, math.ceil((closes - now) / 1000) }
end

local last = redis.call('ZRANGE', closings, -1, -1, 'WITHSCORES')[2]
if last then
  redis.call('PEXPIREAT', amounts, last)
  redis.call('PEXPIREAT', closings, last)
end
return allowances
