#pragma once

#include <sandstorm/lib/admin/Overview.h>

#include "control/Amendments.h"

namespace seda::sandstorm::runner {

/// A process that runs the stages, as it takes part in one change.
class Participant {
 public:
  virtual ~Participant() = default;

  /// "worker 2", or "" if it is the only process.
  [[nodiscard]] virtual std::string name() const = 0;

  /// Gives it one of the ChangeSteps.
  virtual void tell(nlohmann::json step) = 0;

  /// To the last step. It has an "error" also if the process has ended, and is nullopt if none has come in
  /// time.
  virtual std::optional<nlohmann::json> awaitAnswer(core::TimePoint deadline) = 0;

  /// It is stuck in the change, so another must take its place.
  virtual void replace() = 0;
};

/// The processes of a service: this one alone, or a supervisor's workers. Any thread may call it. What cannot
/// be done throws its cause.
class Deployment {
 public:
  using Participants = std::vector<std::unique_ptr<Participant>>;

  virtual ~Deployment() = default;

  /// All that run, and at least one. No other is started while any of them exists.
  virtual Participants enlist() = 0;

  /// Waits for the outcome.
  virtual void reload() = 0;

  virtual lib::admin::Overview look() = 0;

  /// The value of a key in the config that the processes have.
  [[nodiscard]] virtual core::Millis timeout(const char* key) const = 0;

  AmendmentsInForce& amendments() { return amendments_; }
  lib::admin::History& history() { return history_; }

 private:
  AmendmentsInForce amendments_;
  lib::admin::History history_;
};

}  // namespace seda::sandstorm::runner
