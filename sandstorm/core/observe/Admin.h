#pragma once

// The admin server is in lib, which core may not include, so lib leaves a way to start it here.

#include <sandstorm/api/SandstormConfigIF.h>
#include <sandstorm/core/spi/Report.h>

#include <functional>
#include <memory>

namespace seda::sandstorm::core {

class Logger;
class SandstormConfig;

/// Whatever shows a runtime's reports. It takes none once it has been destroyed.
class Admin {
 public:
  using Source = std::function<Report()>;
  using Starter = std::unique_ptr<Admin> (*)(const SandstormConfig& config, const Logger& log, Source source);

  virtual ~Admin() = default;

  /// The stages have started.
  virtual void announce() {}

  /// Called before the stages of a runtime start, if it has a `global.admin.port`.
  static Starter starter;
  static bool isWanted(const api::SandstormConfigIF& config);
};

}  // namespace seda::sandstorm::core
