#!lua flags=no-writes
-- Returns the commands that the scripts use and this user may not. A refusal halfway would tear a transaction.
local key, channel = KEYS[1], ARGV[1]
local denied = {}
for _, command in ipairs({
  {'TIME'}, {'GET', key}, {'SET', key, ''}, {'EXISTS', key}, {'UNLINK', key}, {'PUBLISH', channel, ''},
  {'HGET', key, ''}, {'HMGET', key, ''}, {'HGETALL', key}, {'HSET', key, '', ''}, {'HSETNX', key, '', ''},
  {'HDEL', key, ''}, {'ZADD', key, '0', ''}, {'ZREM', key, ''}, {'ZSCORE', key, ''}, {'ZRANGE', key, '0', '0'},
  {'XADD', key, '*', '', ''}, {'XRANGE', key, '-', '+'}, {'XTRIM', key, 'MINID', '0'},
}) do
  if not redis.acl_check_cmd(unpack(command)) then denied[#denied + 1] = command[1] end
end
return denied
