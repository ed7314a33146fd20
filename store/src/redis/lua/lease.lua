local name, duration, limit = unpack(ARGV)
local leases, bytes = {}, 0
for _, member in ipairs(call('ZRANGE', org .. 'queue:' .. name, '-inf', int(now), 'BYSCORE', 'LIMIT', '0', limit)) do
  local id = member:sub(17)
  local position, _, attempts = find_work(name, id)
  local payload, token = call('HGET', org .. 'payloads:' .. name, id), next_serial()
  attempts = int(math.min(attempts + 1, 2 ^ 32 - 1))
  save_work(name, id, position, token, attempts, now + duration)
  leases[#leases + 1] = {id, payload, token, attempts}
  bytes = bytes + #payload
  if bytes >= TRIP_BYTES then break end
end
return leases
