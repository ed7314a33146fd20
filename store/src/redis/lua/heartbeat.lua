-- Every node runs this each second. It marks an empty Redis as ours, and removes a share of what has expired.
-- Returns the stored format, a mark that changes when Redis is emptied, and whether more may have expired.
local meta, our_format, new_mark = KEYS[1], ARGV[1], ARGV[2]
call('HSETNX', meta, 'format', our_format)
call('HSETNX', meta, 'mark', new_mark)
local format, mark = unpack(call('HMGET', meta, 'format', 'mark'))
if format ~= our_format then return {format, mark, 0} end

org = call('ZRANGE', due, '-inf', int(now), 'BYSCORE', 'LIMIT', '0', '1')[1]
if not org then return {format, mark, 0} end

for _, member in ipairs(call('ZRANGE', org .. 'expiry', '-inf', int(now), 'BYSCORE', 'LIMIT', '0', '500')) do
  local kind, length, start = member:match('^(%a+) (%d+) ()')
  remove(kind, member:sub(start, start + length - 1), member:sub(start + length))
end
local next_deadline = call('ZRANGE', org .. 'expiry', '0', '0', 'WITHSCORES')[2]
if next_deadline then call('ZADD', due, next_deadline, org) else call('ZREM', due, org) end
return {format, mark, 1}
