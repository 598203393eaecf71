#pragma once

#include <sandstorm/core/Trace.h>

#include <span>

namespace seda::sandstorm::core {

/// An ExportTraceServiceRequest of the OpenTelemetry protocol, in its JSON form.
std::string encodeOtlp(std::span<const Trace> traces, const std::string& serviceName);

/// How many spans the request has for one trace.
inline std::size_t otlpSpans(const Trace& trace) { return trace.spans.size() + 1; }

/// How many of them an ExportTraceServiceResponse says were rejected.
std::size_t rejectedOtlpSpans(const std::string& response);

}  // namespace seda::sandstorm::core
