-- Sends the requests in a file in turn, and counts the replies that hold the file's first two parts.
-- A form feed ends each part.

local threads, requests, expected, also = {}, {}, nil, nil
right, wrong, example = 0, 0, ""

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  for part in assert(io.open(args[1])):read("*a"):gmatch("([^\f]*)\f") do
    table.insert(requests, part)
  end
  expected = table.remove(requests, 1)
  also = table.remove(requests, 1)
  wrk.format = function() return requests[1] end
  -- Without this function, wrk sends the one request without copying it.
  if #requests > 1 then
    local turn = 0
    request = function()
      turn = turn % #requests + 1
      return requests[turn]
    end
  end
end

function response(status, _, body)
  if status == 200 and body:find(expected, 1, true) and body:find(also, 1, true) then
    right = right + 1
  else
    wrong, example = wrong + 1, status .. " " .. (body or ""):sub(1, 500)
  end
end

function done(summary, latency)
  local errors, thread = summary.errors, threads[1]
  local failed = thread:get("wrong") + errors.connect + errors.read + errors.write + errors.timeout
  print(string.format("counted %d %d %d %d", thread:get("right"), failed, summary.duration, latency:percentile(50)))
  print(thread:get("example"))
end
