-- The first argument picks the query.
local read = {}

-- Returns the live records, and the last id looked at if the range may hold more.
function read.records(name, from, upto, descending, limit)
  local index, ids = org .. 'ids:' .. name, nil
  -- Looking at a few ids more gets a short page past expired ones without a trip for each.
  local wanted = tonumber(limit)
  local looked = math.max(wanted, 32)
  if descending == '1' then
    ids = call('ZRANGE', index, '(' .. upto, '[' .. from, 'BYLEX', 'REV', 'LIMIT', '0', int(looked))
  else
    ids = call('ZRANGE', index, '[' .. from, '(' .. upto, 'BYLEX', 'LIMIT', '0', int(looked))
  end
  local records, bytes = {}, 0
  for i, id in ipairs(ids) do
    local version, deadline, value = find_record(name, id)
    if version then
      records[#records + 1] = {id, version, value, remaining(deadline)}
      bytes = bytes + #value
    end
    if #records == wanted or bytes >= TRIP_BYTES or i == looked then return {records, id} end
  end
  return {records, false}
end

-- Returns the epoch, first, last, time to live, the seq of the first value, and the values.
function read.log(name, after, limit)
  local log = find_log(name)
  if not log then return false end
  local start = math.max(log.first, math.min(tonumber(after), log.last) + 1)
  local stop = math.min(log.last, start + limit - 1)
  local values, bytes = {}, 0
  -- In small steps, since the size of the entries is unknown until they are read.
  for from = start, stop, 16 do
    for _, entry in ipairs(call('XRANGE', org .. 'log:' .. name, int(from), int(math.min(stop, from + 15)))) do
      if bytes >= TRIP_BYTES then break end
      values[#values + 1] = entry[2][2]
      bytes = bytes + #entry[2][2]
    end
    if bytes >= TRIP_BYTES then break end
  end
  return {log.epoch, log.first, log.last, remaining(log.deadline), start, values}
end

function read.counters(name)
  local deadline = counters_deadline(name)
  if not alive(deadline) then return {{}, false} end
  return {call('HGETALL', org .. 'counters:' .. name), remaining(deadline)}
end

function read.queued_ids(name)
  local ids = call('ZRANGE', org .. 'queue:' .. name, '0', '-1')
  for i, member in ipairs(ids) do ids[i] = member:sub(17) end
  return ids
end

function read.queued(name, id)
  local position, _, attempts = find_work(name, id)
  if not position then return false end
  local ready = call('ZSCORE', org .. 'queue:' .. name, position .. id)
  return {call('HGET', org .. 'payloads:' .. name, id), math.max(0, ready - now), attempts}
end

return read[ARGV[1]](unpack(ARGV, 2))
