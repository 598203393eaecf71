#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace seda::sandstorm::core {

/// What is known of a sampled request that has finished. Times are in seconds.
struct Trace {
  /// One event's way through one stage: first `waiting` and `paused`, then `service`.
  struct Span {
    std::string stage;
    std::string id;
    std::string parent;
    double start = 0;     ///< When it was sent, from the start of the trace.
    double waiting = 0;   ///< In the queue, while the stage could run.
    double paused = 0;    ///< In the queue, while the stage waited for a receiver of its own.
    double service = 0;   ///< The handler's call, which may have been for a whole batch.
    std::string outcome;  ///< "handled", "failed" or "expired".
  };

  std::string id;
  std::string path;    ///< The stage at which it began.
  std::string span;    ///< The id of the span for the whole request.
  std::string parent;  ///< The caller's span, or "".
  std::string state;   ///< The W3C `tracestate`.
  int requestClass = -1;
  std::int64_t startedAt = 0;  ///< In nanoseconds since 1970.
  double seconds = 0;
  std::vector<Span> spans;  ///< By their start.
  int spansLeftOut = 0;
};

}  // namespace seda::sandstorm::core
