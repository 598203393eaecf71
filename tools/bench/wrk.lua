-- For wrk. With no argument it asks for the URL again and again. With "close" each request has a connection of its
-- own. With "pipeline N" it sends N at once. With "mix FILE" it asks for the paths that FILE lists, and one request in
-- five closes its connection.
function init(args)
  if args[1] == "close" then
    local closing = wrk.format(nil, nil, {Connection = "close"})
    request = function() return closing end
  elseif args[1] == "pipeline" then
    local batch = string.rep(wrk.format(), args[2])
    request = function() return batch end
  elseif args[1] == "mix" then
    local requests, sent = {}, 0
    for path in io.lines(args[2]) do
      requests[#requests + 1] = wrk.format(nil, path, {Connection = #requests % 5 == 4 and "close" or nil})
    end
    request = function()
      sent = sent % #requests + 1
      return requests[sent]
    end
  end
end

function done(summary, latency)
  local errors = summary.errors
  io.write(string.format('{"requests": %d, "rate": %f, "megabytes": %f, "p99": %f, "errors": %d, "bad": %d}\n',
    summary.requests, 1e6 * summary.requests / summary.duration, summary.bytes / summary.duration,
    latency:percentile(99) / 1000, errors.connect + errors.read + errors.write + errors.status + errors.timeout,
    errors.status))
end
