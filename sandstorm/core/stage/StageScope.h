#pragma once

#include <utility>

namespace seda::sandstorm::core {

class Stage;
class StageHost;

/// Tells code that is given no manager, such as ssTimer, which runtime and stage it runs in. One is in
/// force during a handler's constructor, `init`, events and `destroy`.
class StageScope {
 public:
  StageScope(StageHost& host, Stage* stage) noexcept
      : host_(host), stage_(stage), outer_(std::exchange(current_, this)) {}
  StageScope(const StageScope&) = delete;
  StageScope& operator=(const StageScope&) = delete;
  ~StageScope() { current_ = outer_; }

  /// Null outside any scope.
  static StageHost* currentHost() noexcept { return current_ != nullptr ? &current_->host_ : nullptr; }
  static Stage* currentStage() noexcept { return current_ != nullptr ? current_->stage_ : nullptr; }

 private:
  friend class OutsideStage;

  [[gnu::tls_model("initial-exec")]] static constinit inline thread_local const StageScope* current_ =
      nullptr;

  StageHost& host_;
  mutable Stage* stage_;
  const StageScope* outer_;
};

}  // namespace seda::sandstorm::core
