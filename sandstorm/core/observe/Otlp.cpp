#include <sandstorm/api/internal/ConfigValues.h>
#include <sandstorm/core/observe/Otlp.h>
#include <unistd.h>

#include <cmath>
#include <nlohmann/json.hpp>

namespace seda::sandstorm::core {
namespace {

using Json = nlohmann::json;

// The protocol's numbers.
constexpr int kInternalSpan = 1;
constexpr int kServerSpan = 2;
constexpr int kErrorStatus = 2;

Json attribute(const char* key, const char* type, Json value) {
  return {{"key", key}, {"value", {{type, std::move(value)}}}};
}

/// Integers of 64 bits are written as text.
Json integerAttribute(const char* key, std::int64_t value) {
  return attribute(key, "intValue", std::to_string(value));
}

Json otlpSpan(const Trace& trace, const std::string& id, const std::string& parent, double start,
              double end) {
  const auto date = [&](double seconds) {
    return std::to_string(trace.startedAt + std::llround(1e9 * seconds));
  };
  Json span{{"traceId", trace.id},
            {"spanId", id},
            {"startTimeUnixNano", date(start)},
            {"endTimeUnixNano", date(end)}};
  if (!parent.empty()) span["parentSpanId"] = parent;
  if (!trace.state.empty()) span["traceState"] = trace.state;
  return span;
}

void addSpans(const Trace& trace, Json& spans) {
  Json whole = otlpSpan(trace, trace.span, trace.parent, 0, trace.seconds);
  whole["name"] = "path " + trace.path;
  whole["kind"] = kServerSpan;
  if (trace.requestClass >= 0)
    whole["attributes"].push_back(integerAttribute("sandstorm.class", trace.requestClass));
  if (trace.spansLeftOut > 0)
    whole["attributes"].push_back(integerAttribute("sandstorm.spans_left_out", trace.spansLeftOut));
  for (const Trace::Span& each : trace.spans) {
    Json span = otlpSpan(trace, each.id, each.parent, each.start,
                         each.start + each.waiting + each.paused + each.service);
    span["name"] = each.stage;
    span["kind"] = kInternalSpan;
    span["attributes"] = {attribute("sandstorm.waiting_seconds", "doubleValue", each.waiting),
                          attribute("sandstorm.paused_seconds", "doubleValue", each.paused),
                          attribute("sandstorm.service_seconds", "doubleValue", each.service)};
    if (each.outcome != "handled")
      whole["status"] = span["status"] = {{"code", kErrorStatus}, {"message", each.outcome}};
    spans.push_back(std::move(span));
  }
  spans.push_back(std::move(whole));
}

}  // namespace

std::string encodeOtlp(std::span<const Trace> traces, const std::string& serviceName) {
  Json scope{{"scope", {{"name", "sandstorm"}, {"version", SANDSTORM_VERSION}}}};
  for (const Trace& trace : traces) addSpans(trace, scope["spans"]);
  Json resource;
  resource["resource"]["attributes"] = {attribute("service.name", "stringValue", serviceName),
                                        integerAttribute("process.pid", getpid())};
  resource["scopeSpans"].push_back(std::move(scope));
  Json request;
  request["resourceSpans"].push_back(std::move(resource));
  return request.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::size_t rejectedOtlpSpans(const std::string& response) {
  const Json answer = Json::parse(response, nullptr, false);
  const Json::json_pointer field("/partialSuccess/rejectedSpans");
  if (!answer.is_object() || !answer.contains(field)) return 0;
  const Json& count = answer[field];
  return std::max(
      0, api::values::parseInt(count.is_string() ? count.get<std::string>() : count.dump()).value_or(0));
}

}  // namespace seda::sandstorm::core
