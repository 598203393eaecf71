#include "control/ChangeSteps.h"

#include <sandstorm/api/internal/Secrets.h>

#include "control/Amendments.h"

namespace seda::sandstorm::runner {

nlohmann::json ChangeSteps::take(const nlohmann::json& step) try {
  const std::string name = step.at("step");
  if (change_ && name == "attempt") {
    change_->attempt();
    return nlohmann::json::object();
  }
  if (change_ && name == "commit")
    return {{"pause", core::toMillis(std::exchange(change_, nullptr)->commit())}};

  change_ = nullptr;
  if (name == "swap") {
    const std::string stage = step.at("stage");
    const core::Build build =
        step.contains("build") ? step["build"].get<core::Build>() : changes_.findBuild(stage);
    change_ = changes_.prepareSwap(stage, build);
    return {{"build", build}};
  }
  if (name == "set") change_ = changes_.prepareSettings(step.at("settings"));
  if (!change_ && name != "abort") throw std::logic_error("no change has been prepared");
  return nlohmann::json::object();
} catch (const std::exception& error) {
  change_ = nullptr;
  return {{"error", api::secrets::hide(error.what())}};
}

}  // namespace seda::sandstorm::runner
