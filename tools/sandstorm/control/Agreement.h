#pragma once

#include "control/Deployment.h"

namespace seda::sandstorm::runner {

/// Brings one change about in all of a service's processes, or in none. The first takes each step that can
/// fail alone, so that a build which crashes takes only one with it.
class Agreement {
 public:
  /// Throws std::runtime_error if a process does not answer.
  explicit Agreement(Deployment& deployment);
  Agreement(const Agreement&) = delete;
  Agreement& operator=(const Agreement&) = delete;

  /// Undoes what has not been committed.
  ~Agreement();

  /// Prepares and attempts the change that `step` begins, and returns that with the first answer's additions.
  /// Throws std::runtime_error.
  nlohmann::json attempt(nlohmann::json step);

  /// Returns the longest pause, in milliseconds.
  double commit();

 private:
  using Some = std::span<const std::unique_ptr<Participant>>;

  static nlohmann::json require(Some asked, const nlohmann::json& step, core::Nanos patience);
  double conclude(const char* step) noexcept;

  const Deployment::Participants all_;
  const core::Millis startTimeout_;
  const core::Millis swapTimeout_;
  bool isCommitted_ = false;
};

}  // namespace seda::sandstorm::runner
