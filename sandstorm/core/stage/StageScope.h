#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

namespace seda::sandstorm::core {

class HandlerCall;
class Stage;
class StageHost;

/// Tells code that is given no manager, such as ssTimer, which runtime and stage it runs in. One is in
/// force during a handler's constructor and each of its methods.
class StageScope {
 public:
  enum class Step : std::uint8_t { Other, Init, Turn, Destroy, Foreign };

  StageScope(StageHost& host, Stage* stage, Step step = Step::Other) noexcept
      : host_(&host), stage_(stage), outer_(std::exchange(current_, this)), step_(step) {}

  /// For a turn, which saves itself the host.
  explicit StageScope(Stage& stage) noexcept
      : stage_(&stage), outer_(std::exchange(current_, this)), step_(Step::Turn) {}
  StageScope(const StageScope&) = delete;
  StageScope& operator=(const StageScope&) = delete;
  ~StageScope() { current_ = outer_; }

  /// Null outside any scope.
  static StageHost* currentHost() noexcept;
  static Stage* currentStage() noexcept { return current_ != nullptr ? current_->stage_ : nullptr; }

  static Step currentStep() noexcept { return currentStage() != nullptr ? current_->step_ : Step::Other; }
  static bool isInTurn() noexcept { return currentStep() == Step::Turn; }

  /// Only the application's threads may. A stage is paused instead, and the threads for timers and I/O may be
  /// what the receiver waits for.
  static bool mayWaitForCapacity() noexcept {
    return current_ == nullptr || current_->step_ == Step::Foreign;
  }

  /// Null if the call that is running is a plain one, of which nothing is known.
  static const HandlerCall* currentCall() noexcept {
    return currentStage() != nullptr ? current_->call_ : nullptr;
  }
  void setCall(const HandlerCall* call) noexcept {
    call_ = call;
    refused_ = false;
  }

  /// A timer that is set after a full sink has refused an event is a retry.
  static void noteRefusal() noexcept {
    if (current_ != nullptr) current_->refused_ = true;
  }
  static bool wasRefused() noexcept { return current_ != nullptr && current_->refused_; }

  /// Deciding on a pause takes a lock of the whole process. A turn that goes on sending to a queue that is
  /// over its capacity has been paused already, or cannot be, so it is checked ever more rarely.
  static void notePauseCheck(const void* queue) noexcept {
    const StageScope& scope = *current_;
    scope.pauseChecks_ =
        std::exchange(scope.checkedQueue_, queue) == queue ? std::min(scope.pauseChecks_ + 1, 255) : 0;
    scope.checksToSkip_ = scope.pauseChecks_;
  }
  static bool skipsPauseCheck(const void* queue) noexcept {
    if (current_->checksToSkip_ == 0 || current_->checkedQueue_ != queue) return false;
    --current_->checksToSkip_;
    return true;
  }

 private:
  friend class OutsideStage;

  [[gnu::tls_model("initial-exec")]] static constinit inline thread_local const StageScope* current_ =
      nullptr;

  mutable StageHost* host_ = nullptr;  ///< If it is null, it is the stage's.
  mutable Stage* stage_;
  const StageScope* outer_;
  const HandlerCall* call_ = nullptr;
  mutable const void* checkedQueue_ = nullptr;
  const Step step_;
  mutable bool refused_ = false;
  mutable std::uint8_t pauseChecks_ = 0;
  mutable std::uint8_t checksToSkip_ = 0;
};

}  // namespace seda::sandstorm::core
