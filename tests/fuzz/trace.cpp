// The W3C headers traceparent and tracestate, with a bar between them.
#include <sandstorm/api/RequestContext.h>

#include <algorithm>

#include "Fuzz.h"

using seda::sandstorm::api::RequestContext;

void fuzz(std::string_view input) {
  const std::size_t bar = std::min(input.find('|'), input.size());
  const RequestContext first(
      {.traceParent = input.substr(0, bar), .traceState = input.substr(std::min(bar + 1, input.size()))});
  const std::string parent = first.getTraceParent();
  const std::string state = first.getTraceState();
  require(
      state.size() <= 512 && std::ranges::all_of(parent + state, [](char c) { return c >= ' ' && c <= '~'; }),
      "it is not fit for a header");
  const RequestContext again({.traceParent = parent, .traceState = state});
  require(again.getTraceParent() == parent && again.getTraceState() == state, "it changes on its way");
}
