// How the runner and the libraries vary the start of a Sandstorm.
#pragma once

#include <sandstorm/api/SandstormConfigIF.h>
#include <sandstorm/core/Trace.h>
#include <sandstorm/core/spi/Host.h>

namespace seda::sandstorm::core {

/// Whatever shows a runtime's reports. It takes none once it has been destroyed.
class Admin {
 public:
  using Source = std::function<Report()>;

  static bool isWanted(const api::SandstormConfigIF& config) {
    return config.getInt("global.admin.port") >= 0;
  }

  virtual ~Admin() = default;

  /// The stages have started.
  virtual void announce() {}
};

/// The admin server is an HTTP server, so lib/admin defines this.
std::unique_ptr<Admin> startAdminServer(const SandstormConfig& config, const Logger& log,
                                        Admin::Source source);

struct LaunchOptions {
  /// By default the runtime has a log of its own.
  std::optional<Logger> log{};

  /// Called before the stages start, if the config has an admin port.
  std::function<std::unique_ptr<Admin>(const SandstormConfig&, const Logger&, Admin::Source)> startAdmin =
      startAdminServer;

  /// Called first of all, so that another thread can ask for a stop while an `init` runs.
  std::function<void(const std::shared_ptr<Host>&)> onCreated{};

  /// Called with each sampled request, by the thread that finishes it.
  std::function<void(const Trace&)> onTrace{};

  /// Keeps it from Sandstorm::getSandstorm() and findHost(), for a runtime that is not the application's.
  bool unlisted = false;

  /// What the stages run and obey in place of the files on disk and the config, as earlier changes have left
  /// it.
  Builds builds{};
  Settings settings{};
};

}  // namespace seda::sandstorm::core
