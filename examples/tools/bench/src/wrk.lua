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

function init(args)
  batch = contents(args[1])
  -- wrk collects bodies only if this function exists, and is then slower than the servers.
  if args[3] then
    response = checker(contents(args[2]), tonumber(args[3]))
  end
  print("starting")
  io.flush()
end

function request()
  return batch
end

function done(summary)
  local errors = summary.errors
  print(string.format("responses: %d\nbytes: %d\nmicros: %d\nerrors: %d",
    summary.requests, summary.bytes, summary.duration,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout))
end
