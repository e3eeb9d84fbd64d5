-- Arguments: a file of the requests that a connection sends at a time, a file of the expected body
-- and, optionally, a number of responses to check before exiting.

local function contents(path)
  local file = assert(io.open(path, "rb"))
  local text = file:read("*a")
  file:close()
  return text
end

local function checker(expected, left)
  return function(status, _, body)
    if status ~= 200 or body ~= expected then
      print(string.format("wrong answer: %d with %d bytes: %q", status, #body, body:sub(1, 80)))
      os.exit(1)
    end
    left = left - 1
    if left == 0 then
      print("checked: all")
      os.exit(0)
    end
  end
end

local batch
local batches_left = math.huge

function init(args)
  batch = contents(args[1])
  -- wrk collects bodies only if this function exists, and is then slower than the servers.
  if args[3] then
    response = checker(contents(args[2]), tonumber(args[3]))
    -- So that a count of the server's work includes no request that was never checked. wrk takes
    -- one batch to look at, and does not send it.
    batches_left = tonumber(args[3]) + 1
  end
  print("starting")
  io.flush()
end

function request()
  batches_left = batches_left - 1
  return batches_left >= 0 and batch or ""
end

function done(summary)
  local errors = summary.errors
  print(string.format("responses: %d\nbytes: %d\nmicros: %d\nerrors: %d",
    summary.requests, summary.bytes, summary.duration,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout))
end
