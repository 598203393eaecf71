#pragma once

#include <sandstorm/api/ConfigReaderIF.h>
#include <sandstorm/core/spi/Time.h>

#include <memory>

#include "control/Amendments.h"
#include "workers/PortTable.h"
#include "workers/Request.h"

namespace seda::sandstorm::runner {

/// A worker, as its supervisor knows it.
class WorkerProcess {
 public:
  /// Starts `program` with `words`. Call it from the thread that lasts as long as the supervisor, because the
  /// worker dies with that thread. Throws std::system_error.
  WorkerProcess(const std::string& program, std::vector<std::string> words, Supervision given,
                const api::ConfigReaderIF& config, PortTable& ports);
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;

  /// Kills it, if it still runs.
  ~WorkerProcess();

  /// Answers its requests, and finds out whether it has ended. It does not wait.
  void attend();

  /// Lets a held worker take connections.
  void go() const { commands_->send({{"kind", "go"}}); }

  /// Asks for its orderly stop. Its sockets are kept for a successor.
  void stop();

  /// The same, but transfers that are making progress may finish. stop() may still follow.
  void handOver();

  /// When to call ping(), or core::kNever.
  [[nodiscard]] core::TimePoint pingAt() const { return pingAt_; }

  /// Kills it if it has left the pings of a whole `workers.silenceTimeout` unanswered. They are counted, not
  /// timed, so that it is not blamed for a time in which the supervisor stood still too.
  void ping();

  /// When it has had all the time that it may take to stop, or core::kNever.
  [[nodiscard]] core::TimePoint overdueAt() const { return overdueAt_; }
  void kill(const std::string& cause);

  [[nodiscard]] int slot() const { return slot_; }
  [[nodiscard]] int reloads() const { return reloads_; }
  [[nodiscard]] pid_t id() const { return id_; }
  [[nodiscard]] const std::shared_ptr<const Link>& commands() const { return commands_; }
  [[nodiscard]] const std::shared_ptr<const Link>& changes() const { return changes_; }

  /// What its stages were running when it had started.
  [[nodiscard]] const core::Builds& builds() const { return builds_; }

  /// What to poll for requests, or -1.
  [[nodiscard]] int descriptor() const { return requests_.descriptor(); }

  [[nodiscard]] core::TimePoint startedAt() const { return startedAt_; }

  /// When its stages had started, or core::kNever.
  [[nodiscard]] core::TimePoint readyAt() const { return readyAt_; }
  [[nodiscard]] bool hasEnded() const { return waitStatus_.has_value(); }

  /// Whether it has begun to stop, and whether that is because the application has called shutdown(0).
  [[nodiscard]] bool isStopping() const { return stopping_; }
  [[nodiscard]] bool isFinishing() const { return finishing_; }

  /// These need hasEnded(). A signal counts as 128 plus its number.
  [[nodiscard]] int exitStatus() const;
  [[nodiscard]] std::string causeOfEnd() const;

  /// Whether that cause is the worker's own error message.
  [[nodiscard]] bool hasExplained() const { return explained_; }

 private:
  void answer(const Request& request, const Descriptor& attachment);
  void dismiss(const char* command, core::Millis allowed);
  void bind(const Request& request);

  PortTable& ports_;
  const int slot_;
  const int reloads_;
  const core::Millis shutdownTimeout_;
  const core::Millis reloadTimeout_;
  const core::Millis silenceTimeout_;
  const core::TimePoint startedAt_ = core::RealClock::now();
  Link requests_;
  std::shared_ptr<const Link> commands_;
  std::shared_ptr<const Link> changes_;
  core::Builds builds_;
  pid_t id_ = 0;
  core::TimePoint readyAt_ = core::kNever;
  core::TimePoint overdueAt_ = core::kNever;
  core::TimePoint pingAt_ = core::kNever;
  int unansweredPings_ = 0;
  int anyPortRequests_ = 0;
  bool stopped_ = false;
  bool stopping_ = false;
  bool finishing_ = false;
  bool explained_ = false;
  std::string cause_;
  std::optional<int> waitStatus_;
};

}  // namespace seda::sandstorm::runner
