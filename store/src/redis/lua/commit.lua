-- Returns 0 if the transaction is applied, now or before; n if write n conflicts; -1 if a later send has overtaken it.
--
-- Redis does not roll a script back, so nothing may fail after the first write. Preconditions are all checked first,
-- permissions were checked on connecting, and the shebang makes Redis decide about memory before the script starts.
local process, slot, number, send, resend_window = unpack(ARGV, 1, 5)
local tickets, fence = org .. 'tickets:' .. process, slot .. ' fence'

local seen = call('HMGET', tickets, slot, fence)
if tonumber(seen[1] or 0) >= tonumber(number) then return 0 end
if tonumber(seen[2] or 0) > tonumber(send) then return -1 end

local function remember(field, value)
  call('HSET', tickets, field, value)
  expire_at(expiring('tickets', process), now + resend_window)
end

-- Each write is: action, name, id, expectation ('' for none), the number of further arguments, and those.
local writes, at = {}, 6
while at <= #ARGV do
  local write = {action = ARGV[at], name = ARGV[at + 1], id = ARGV[at + 2], expected = ARGV[at + 3]}
  for i = 1, tonumber(ARGV[at + 4]) do write[i] = ARGV[at + 4 + i] end
  writes[#writes + 1] = write
  at = at + 5 + #write
end

local function current(write)
  if write.action == 'put' or write.action == 'delete' then return find_record(write.name, write.id) or 'absent' end
  if write.action == 'append' then return (find_log(write.name) or {epoch = '0'}).epoch end
  local _, token = find_work(write.name, write.id)
  return token
end

for index, write in ipairs(writes) do
  if write.expected ~= '' and current(write) ~= write.expected then
    -- The caller will be told that nothing was written, so an earlier send that is still on its way must not be.
    if send ~= number then remember(fence, send) end
    return index
  end
end

local function save_log(name, log)
  call('HSET', org .. 'logs', name, string.format('%s %d %d %d', log.epoch, log.first, log.last, log.deadline))
end

local apply, version = {}, nil

function apply.put(name, id, write)
  local value, ttl = write[1], write[2]
  local deadline = ttl and now + ttl or 0
  version = version or next_serial()
  call('HSET', org .. 'records:' .. name, id, version .. ' ' .. int(deadline) .. ' ' .. value)
  call('ZADD', org .. 'ids:' .. name, '0', id)
  local member = expiring('record', name, id)
  if ttl then expire_at(member, deadline) else call('ZREM', org .. 'expiry', member) end
end

function apply.delete(name, id)
  remove('record', name, id)
end

function apply.append(name, _, write)
  local log, stream = find_log(name), org .. 'log:' .. name
  if not log then
    remove('log', name)
    log = {epoch = write[1], first = tonumber(write[2]), last = write[2] - 1, deadline = 0}
  end
  for i = 3, #write do
    log.last = log.last + 1
    call('XADD', stream, int(log.last) .. '-0', '', write[i])
  end
  save_log(name, log)
end

function apply.trim(name, _, write)
  local log = find_log(name)
  if not log then return end
  log.first = math.max(log.first, math.min(tonumber(write[1]), log.last) + 1)
  call('XTRIM', org .. 'log:' .. name, 'MINID', int(log.first))
  save_log(name, log)
end

function apply.expire_log(name, _, write)
  local log = find_log(name)
  if not log then return end
  log.deadline = now + write[1]
  save_log(name, log)
  expire_at(expiring('log', name), log.deadline)
end

-- HINCRBY ends at 64 bits, and would fail halfway through the transaction. Only the high digit is signed.
local function find_counter(name, field)
  if not alive(counters_deadline(name)) then remove('counters', name) end
  return (call('HGET', org .. 'counters:' .. name, field) or '0 0 0'):match('(%S+) (%S+) (%S+)')
end

local function save_counter(name, field, digits)
  call('HSET', org .. 'counters:' .. name, field, string.format('%d %d %d', unpack(digits, 1, 3)))
end

function apply.add(name, field, write)
  local BASE, high, middle, low = 1e13, find_counter(name, field)
  high, middle, low = high + write[1], middle + write[2], low + write[3]
  if low >= BASE then middle, low = middle + 1, low - BASE end
  if middle >= BASE then high, middle = high + 1, middle - BASE end
  save_counter(name, field, {high, middle, low})
end

function apply.raise(name, field, write)
  local digits, i = {find_counter(name, field)}, 1
  while i < 3 and write[i] - digits[i] == 0 do i = i + 1 end
  save_counter(name, field, write[i] - digits[i] > 0 and write or digits)
end

function apply.expire_counters(name, _, write)
  if call('EXISTS', org .. 'counters:' .. name) == 1 and alive(counters_deadline(name)) then
    expire_at(expiring('counters', name), now + write[1])
  end
end

function apply.enqueue(name, id, write)
  if find_work(name, id) then return end
  call('HSET', org .. 'payloads:' .. name, id, write[1])
  save_work(name, id, string.format('%016d', next_serial()), 'none', write[3], now + write[2])
end

function apply.renew(name, id, write)
  local position, token, attempts = find_work(name, id)
  if position then save_work(name, id, position, token, attempts, now + write[1]) end
end

function apply.release(name, id, write)
  local position, _, attempts = find_work(name, id)
  if position then save_work(name, id, position, 'none', attempts, now + write[1]) end
end

function apply.finish(name, id)
  local position = find_work(name, id)
  if not position then return end
  call('ZREM', org .. 'queue:' .. name, position .. id)
  call('HDEL', org .. 'work:' .. name, id)
  call('HDEL', org .. 'payloads:' .. name, id)
end

function apply.notify(_, _, write)
  redis.pcall('PUBLISH', write[1], write[2])
end

for _, write in ipairs(writes) do apply[write.action](write.name, write.id, write) end
remember(slot, number)
return 0
