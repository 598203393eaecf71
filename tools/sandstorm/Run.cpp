#include "Run.h"

#include <poll.h>
#include <sandstorm/api/api.h>
#include <sandstorm/core/Sandstorm.h>
#include <sandstorm/core/spi/Process.h>
#include <sys/resource.h>

#include <atomic>
#include <cstdio>
#include <iostream>
#include <thread>

#include "CommandLine.h"
#include "ExitLimit.h"
#include "Signals.h"
#include "Systemd.h"

namespace seda::sandstorm::runner {
namespace {

/// Passes on to a runtime, from a thread of its own, each stop that is wanted while it exists or was before.
class StopRelay {
 public:
  StopRelay(std::shared_ptr<core::Host> host, std::function<void()> onStop)
      : thread_([this, host = std::move(host), onStop = std::move(onStop)] {
          for (pollfd signals{Signals::descriptor(), POLLIN, 0}; !done_ && !Signals::stopWanted();
               Signals::clear()) {
            if (Signals::handoverWanted()) host->requestStop(core::StopCause::Reload);
            poll(&signals, 1, -1);
          }
          if (done_) return;
          host->requestStop(core::StopCause::Signal);
          onStop();
        }) {}

  ~StopRelay() {
    done_ = true;
    Signals::wake();
    thread_.join();
  }

 private:
  std::atomic<bool> done_{false};
  std::thread thread_;
};

}  // namespace

int runStages(const core::SandstormConfig& config, core::LaunchOptions options,
              const std::function<std::shared_ptr<void>(core::Host&)>& onReady,
              const std::function<void()>& onStopSignal) {
  const core::ThreadScope thread("");
  ExitLimit::allow(core::Millis(config.getInt("global.shutdownTimeout")) + ExitLimit::kMargin);
  std::shared_ptr<core::Host> host;
  std::optional<StopRelay> relay;
  options.onCreated = [&](const std::shared_ptr<core::Host>& created) {
    host = created;
    relay.emplace(host, onStopSignal);
    ExitLimit::setLastWords([weak = std::weak_ptr(host)] {
      if (const auto alive = weak.lock()) alive->reportStuckStages();
    });
  };
  core::Sandstorm sandstorm(config, options);
  const std::shared_ptr<void> kept = onReady(*host);
  const int status = sandstorm.wait();
  if (sandstorm.hasStuckHandler()) {
    // The handler may hold the stream's lock, so this must not wait for it.
    if (ftrylockfile(stdout) == 0) std::fflush(stdout);
    std::_Exit(status);
  }
  return status;
}

int statusFor(const std::exception& error) {
  const bool isUsers = dynamic_cast<const UsageError*>(&error) != nullptr ||
                       dynamic_cast<const api::ConfigException*>(&error) != nullptr ||
                       dynamic_cast<const api::ClassLoadException*>(&error) != nullptr;
  return isUsers ? kUserError : kFailure;
}

void raiseDescriptorLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

void sayReady() {
  systemd::tellReady();
  std::cerr << "Sandstorm: Ready.\n";
}

void sayStopping() { std::cerr << "Sandstorm: Stopping. A second signal ends the process at once.\n"; }

}  // namespace seda::sandstorm::runner
