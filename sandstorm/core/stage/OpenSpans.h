#pragma once

#include <sandstorm/core/queue/Envelopes.h>
#include <sandstorm/core/request/Tracer.h>

namespace seda::sandstorm::core {

class Stage;

/// The spans of the sampled requests in one call of a handler.
class OpenSpans {
 public:
  /// Call it just before the handler. What the handler sends then has those spans as its parents.
  void begin(Stage& stage, EventContext& context);

  [[nodiscard]] bool empty() const { return spans_.empty(); }

  void end(const char* outcome) noexcept {
    if (!spans_.empty()) record(outcome);
  }

 private:
  void record(const char* outcome) noexcept;

  std::vector<std::pair<RequestRef, Recording::Span>> spans_;
};

}  // namespace seda::sandstorm::core
