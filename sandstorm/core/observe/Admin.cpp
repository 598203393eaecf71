#include <sandstorm/core/observe/Admin.h>

namespace seda::sandstorm::core {

constinit Admin::Starter Admin::starter = nullptr;

bool Admin::isWanted(const api::SandstormConfigIF& config) { return config.getInt("global.admin.port") >= 0; }

}  // namespace seda::sandstorm::core
