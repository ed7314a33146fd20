-- Shared by every script: the layout of one organization's keys, which all start with `org`.
--
--   serial           string  the last record version, lease token or queue position handed out
--   expiry           zset    what expires, by deadline
--   tickets:PROCESS  hash    slot -> the last transaction number applied
--   records:NAME     hash    id -> "version deadline value"
--   ids:NAME         zset    the ids, in byte order
--   logs             hash    name -> "epoch first last deadline"
--   log:NAME         stream  entries, with the id "seq-0"
--   counters:NAME    hash    field -> "high middle low", digits in base 10^13
--   queue:NAME       zset    position (16 digits) and id, by the time the item is ready
--   work:NAME        hash    id -> "position token attempts"
--   payloads:NAME    hash    id -> payload
--
-- Times are Unix milliseconds, and a deadline of 0 is never. No key has a Redis TTL, so the volatile-* eviction
-- policies, the default of managed services, cannot touch any. Every number stays below 2^53, where Lua is exact.
local call = redis.call
local org, due = KEYS[1], KEYS[2]
local TRIP_BYTES = $TRIP_BYTES
local time = call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

-- Lua's own conversion would round to 14 digits.
local function int(number)
  return string.format('%d', number)
end

local function alive(deadline)
  return deadline == 0 or deadline > now
end

-- What is left of a deadline, or nil to the client.
local function remaining(deadline)
  return deadline ~= 0 and deadline - now
end

-- Never behind the clock in microseconds, so that numbers do not repeat after Redis has lost data.
local function next_serial()
  local serial = int(math.max((call('GET', org .. 'serial') or 0) + 1, now * 1000))
  call('SET', org .. 'serial', serial)
  return serial
end

-- A member of `expiry`. The name's length keeps it apart from the id.
local function expiring(kind, name, id)
  return kind .. ' ' .. #name .. ' ' .. name .. (id or '')
end

local function expire_at(member, deadline)
  call('ZADD', org .. 'expiry', int(deadline), member)
  call('ZADD', due, 'LT', int(deadline), org)
end

local function remove(kind, name, id)
  if kind == 'record' then
    call('HDEL', org .. 'records:' .. name, id)
    call('ZREM', org .. 'ids:' .. name, id)
  else
    call('UNLINK', org .. kind .. ':' .. name)
    if kind == 'log' then call('HDEL', org .. 'logs', name) end
  end
  call('ZREM', org .. 'expiry', expiring(kind, name, id))
end

local function find_record(name, id)
  local stored = call('HGET', org .. 'records:' .. name, id)
  if not stored then return end
  local version, deadline, start = stored:match('^(%d+) (%d+) ()')
  if alive(tonumber(deadline)) then return version, tonumber(deadline), stored:sub(start) end
end

local function find_log(name)
  local stored = call('HGET', org .. 'logs', name)
  if not stored then return end
  local epoch, first, last, deadline = stored:match('(%d+) (%d+) (%d+) (%d+)')
  local log = {epoch = epoch, first = tonumber(first), last = tonumber(last), deadline = tonumber(deadline)}
  if alive(log.deadline) then return log end
end

local function counters_deadline(name)
  return tonumber(call('ZSCORE', org .. 'expiry', expiring('counters', name)) or 0)
end

-- Returns the item's position, token and attempts. The token is "none" while nobody holds the item.
local function find_work(name, id)
  return (call('HGET', org .. 'work:' .. name, id) or ''):match('(%d+) (%w+) (%d+)')
end

local function save_work(name, id, position, token, attempts, ready)
  call('HSET', org .. 'work:' .. name, id, position .. ' ' .. token .. ' ' .. attempts)
  call('ZADD', org .. 'queue:' .. name, int(ready), position .. id)
end
