-- The script that wrk.rs gives to wrk. Its arguments are a file of whole HTTP requests, each ended by a zero byte,
-- and the least length of a correct reply.

local wire_requests = {}
local sent = 0
local min_length
local only_thread

-- It is global, so that `done` can read it from the thread.
bad_replies = 0

function setup(thread)
  only_thread = thread
end

function init(arguments)
  local file = assert(io.open(arguments[1], "rb"))
  for wire_request in file:read("*a"):gmatch("%Z+") do
    wire_requests[#wire_requests + 1] = wire_request
  end
  file:close()
  min_length = tonumber(arguments[2])
end

function request()
  sent = sent + 1
  return wire_requests[sent % #wire_requests + 1]
end

function response(status, headers, body)
  if status ~= 200 or #body < min_length then
    bad_replies = bad_replies + 1
  end
end

function done(summary)
  local failures = only_thread:get("bad_replies")
  for _, kind in ipairs({ "connect", "read", "write", "timeout" }) do
    failures = failures + summary.errors[kind]
  end
  io.write(string.format('{"replies": %d, "failures": %d}\n', summary.requests, failures))
end
