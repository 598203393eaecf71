// A request's place in a distributed trace, as W3C Trace Context has it.
#pragma once

#include <sandstorm/core/base/Random.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace seda::sandstorm::core {

using SpanId = std::uint64_t;  ///< 0 is none.

struct TraceContext {
  /// Nullopt unless `traceParent` is valid. A `traceState` that is not valid is left out.
  static std::optional<TraceContext> parse(std::string_view traceParent, std::string_view traceState);

  /// With a new id, and no parent.
  static TraceContext begin();

  [[nodiscard]] std::string idText() const;
  [[nodiscard]] std::string traceParent(SpanId span) const;

  std::array<std::uint64_t, 2> id{};
  SpanId parent = 0;  ///< The caller's span.
  bool sampled = false;
  std::string state{};
};

inline SpanId newSpanId() { return randomId(); }

/// 16 digits, or "" for none.
std::string spanIdText(SpanId span);

}  // namespace seda::sandstorm::core
