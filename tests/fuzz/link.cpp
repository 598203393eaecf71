// What a worker sends its supervisor: a request, or a report.
#include <sandstorm/lib/admin/Json.h>
#include <sandstorm/lib/admin/Metrics.h>

#include "Fuzz.h"
#include "workers/Request.h"

using namespace seda::sandstorm;

void fuzz(std::string_view input) {
  static const auto ends = runner::Link::makePair();
  if (input.empty()) return;
  require(write(ends.first.descriptor(), input.data(), input.size()) > 0, "the link is full");
  const auto message = ends.second.receive();
  require(message.has_value(), "a message has ended the link");
  const runner::Request request = runner::Request::read(message->body);
  require(request.kind != runner::Request::Kind::Bind || (request.port >= 0 && request.port <= 65535),
          "a port is out of range");

  if (const std::optional<core::Report> report = lib::admin::decodeReport(std::string(input))) {
    const lib::admin::Overview overview{.phase = "running", .workers = {*report, *report}, .figures = {}};
    require(nlohmann::json::accept(renderState(overview)), "the state is no JSON");
    renderMetrics(overview);
  }
}
