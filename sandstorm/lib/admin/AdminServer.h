#pragma once

#include <sandstorm/core/Sandstorm.h>
#include <sandstorm/core/spi/Launch.h>
#include <sandstorm/core/spi/Log.h>
#include <sandstorm/lib/admin/Overview.h>

namespace seda::sandstorm::lib::admin {

/// Serves `global.admin.port`. It is a stage in a runtime of its own, so it shares no thread, queue or limit
/// with the application, and is not among the stages that it shows.
class AdminServer final : public core::Admin {
 public:
  /// One thread calls `look`. Throws std::runtime_error if the port cannot be had.
  AdminServer(const api::SandstormConfigIF& config, const core::Logger& log, std::function<Overview()> look);

  void announce() override;

 private:
  const core::Logger log_;
  const core::Sandstorm runtime_;
  std::string url_;
};

/// Of a service that is one process.
Overview overviewOf(core::Report report);

}  // namespace seda::sandstorm::lib::admin
