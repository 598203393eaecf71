#pragma once

#include <sandstorm/core/base/LogSystem.h>
#include <sandstorm/core/observe/Admin.h>
#include <sandstorm/lib/admin/Overview.h>

namespace seda::sandstorm::core {
class Runtime;
}

namespace seda::sandstorm::lib::admin {

/// Serves `global.admin.port`. It is a stage in a runtime of its own, so it shares no thread, queue or limit
/// with the application, and is not among the stages that it shows.
class AdminServer final : public core::Admin {
 public:
  /// One thread calls `look`. Throws std::runtime_error if the port cannot be had.
  AdminServer(const api::SandstormConfigIF& config, const core::Logger& log, std::function<Overview()> look);
  AdminServer(const AdminServer&) = delete;
  AdminServer& operator=(const AdminServer&) = delete;
  ~AdminServer() override;

  void announce() override;

 private:
  void stop();

  const core::Logger log_;
  const std::shared_ptr<core::Runtime> runtime_;
  std::string url_;
};

}  // namespace seda::sandstorm::lib::admin
