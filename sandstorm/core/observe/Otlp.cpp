// Boost.JSON builds a document in one arena, which makes this several times cheaper than with nlohmann's.
#include <sandstorm/api/internal/ConfigValues.h>
#include <sandstorm/core/observe/Otlp.h>
#include <unistd.h>

#include <boost/json.hpp>
#include <boost/locale/encoding_utf.hpp>
#include <cmath>

namespace seda::sandstorm::core {
namespace {

namespace json = boost::json;

// The protocol's numbers.
constexpr int kInternalSpan = 1;
constexpr int kServerSpan = 2;
constexpr int kErrorStatus = 2;

/// Without the bytes that are no UTF-8.
std::string validText(const std::string& text) { return boost::locale::conv::utf_to_utf<char>(text); }

json::object& addObject(json::value& list) {
  return (list.is_array() ? list.get_array() : list.emplace_array())
      .emplace_back(json::object_kind)
      .get_object();
}

/// Integers of 64 bits are written as text.
template <class Value>
void addAttribute(json::object& owner, json::string_view key, json::string_view type, const Value& value) {
  json::object& attribute = addObject(owner["attributes"]);
  attribute["key"] = key;
  attribute["value"].emplace_object()[type] = value;
}

/// Adds `part`, which may stand for the whole request.
json::object& addSpan(json::value& spans, const Trace& trace, const Trace::Span& part, int kind) {
  constexpr std::size_t kMostFields = 10;
  const auto date = [&](double seconds) {
    return std::to_string(trace.startedAt + std::llround(1e9 * seconds));
  };
  json::object& span = addObject(spans);
  span.reserve(kMostFields);
  span["traceId"] = trace.id;
  span["spanId"] = part.id;
  if (!part.parent.empty()) span["parentSpanId"] = part.parent;
  if (!trace.state.empty()) span["traceState"] = trace.state;
  span["name"] = validText(part.stage);
  span["kind"] = kind;
  span["startTimeUnixNano"] = date(part.start);
  span["endTimeUnixNano"] = date(part.start + part.waiting + part.paused + part.service);
  if (part.outcome != "handled") span["status"] = {{"code", kErrorStatus}, {"message", part.outcome}};
  return span;
}

void addTrace(json::value& spans, const Trace& trace) {
  Trace::Span whole{.stage = "path " + trace.path,
                    .id = trace.span,
                    .parent = trace.parent,
                    .service = trace.seconds,
                    .outcome = "handled"};
  for (const Trace::Span& part : trace.spans) {
    json::object& span = addSpan(spans, trace, part, kInternalSpan);
    addAttribute(span, "sandstorm.waiting_seconds", "doubleValue", part.waiting);
    addAttribute(span, "sandstorm.paused_seconds", "doubleValue", part.paused);
    addAttribute(span, "sandstorm.service_seconds", "doubleValue", part.service);
    if (part.outcome != "handled") whole.outcome = part.outcome;
  }
  json::object& span = addSpan(spans, trace, whole, kServerSpan);
  if (trace.requestClass >= 0)
    addAttribute(span, "sandstorm.class", "intValue", std::to_string(trace.requestClass));
  if (trace.spansLeftOut > 0)
    addAttribute(span, "sandstorm.spans_left_out", "intValue", std::to_string(trace.spansLeftOut));
}

}  // namespace

std::string encodeOtlp(std::span<const Trace> traces, const std::string& serviceName) {
  json::monotonic_resource arena;
  json::object request(&arena);
  json::object& ofResource = addObject(request["resourceSpans"]);
  json::object& resource = ofResource["resource"].emplace_object();
  addAttribute(resource, "service.name", "stringValue", validText(serviceName));
  addAttribute(resource, "process.pid", "intValue", std::to_string(getpid()));
  json::object& ofScope = addObject(ofResource["scopeSpans"]);
  ofScope["scope"] = {{"name", "sandstorm"}, {"version", SANDSTORM_VERSION}};
  for (const Trace& trace : traces) addTrace(ofScope["spans"], trace);
  return json::serialize(request);
}

std::size_t rejectedOtlpSpans(const std::string& response) {
  boost::system::error_code error;
  const json::value answer = json::parse(response, error);
  const json::value* count = answer.find_pointer("/partialSuccess/rejectedSpans", error);
  if (count == nullptr) return 0;
  const std::string text = count->is_string() ? std::string(count->get_string()) : json::serialize(*count);
  return std::max(0, api::values::parseInt(text).value_or(0));
}

}  // namespace seda::sandstorm::core
