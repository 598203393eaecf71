#pragma once

namespace seda::sandstorm::core {

class Stage;

/// One handler's time in a stage. What a handler has set up is marked with it, so that a swap can end that.
struct Tenure {
  /// Of the handler that the calling thread works for. Outside the stages it has no stage.
  static Tenure current() noexcept;

  bool operator==(const Tenure&) const = default;

  const Stage* stage = nullptr;
  int number = 0;
};

}  // namespace seda::sandstorm::core
