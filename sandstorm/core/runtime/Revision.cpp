#include <sandstorm/core/config/ChangeableKey.h>
#include <sandstorm/core/runtime/Revision.h>

#include <set>

namespace seda::sandstorm::core {
namespace {

/// A config may hold a key that does nothing, but whoever sets one now expects something of it.
void requireEffect(const Stage& stage, const std::string& path) {
  const auto settings = stage.currentSettings();
  if (path.starts_with("rtController.") && !settings->responseTime)
    throw api::ConfigException(
        "stage " + stage.getName() +
        " has no rtController, and cannot gain one while it runs; put that in the config, and "
        "reload or restart");
  if (path.starts_with("threadPool.") && settings->isSingleThreaded)
    throw api::ConfigException("stage " + stage.getName() +
                               " is single-threaded, by its class or its exclusionGroup");
}

}  // namespace

Revision::Revision(Parts parts) : parts_(std::move(parts)) {
  for (const auto& [text, value] : parts_.changes) {
    const ChangeableKey key(text);
    if (key.stage.empty()) continue;
    const auto stage = std::dynamic_pointer_cast<Stage>(parts_.stages.find(key.stage));
    if (!stage) throw api::ConfigException("stage " + key.stage + " has a wrapper of the application's own");
    requireEffect(*stage, key.spec->path);
  }
  for (const std::shared_ptr<Stage>& stage : affectedStages()) {
    if (stage->checkRevision(*parts_.settings->revise(stage->getName(), *stage->currentSettings())))
      toHold_.push_back(stage);
  }
}

std::vector<std::shared_ptr<Stage>> Revision::affectedStages() const {
  std::set<std::string> named;
  for (const auto& [key, value] : parts_.changes) named.insert(ChangeableKey(key).stage);
  std::vector<std::shared_ptr<Stage>> affected;
  for (const ManagedPtr& each : parts_.stages.unfinished()) {
    if (!named.contains("") && !named.contains(each->name())) continue;
    if (auto stage = std::dynamic_pointer_cast<Stage>(each)) affected.push_back(std::move(stage));
  }
  return affected;
}

void Revision::attempt() {
  const StageHold::Patience patience = parts_.patience();
  for (const std::shared_ptr<Stage>& stage : toHold_) holds_.emplace_back(stage).awaitRest(patience);
}

Nanos Revision::commit() {
  parts_.onCommit();
  const std::set<std::shared_ptr<Stage>> held(toHold_.begin(), toHold_.end());
  for (const std::shared_ptr<Stage>& stage : affectedStages()) {
    try {
      auto revised = parts_.settings->revise(stage->getName(), *stage->currentSettings());
      std::optional<StageHold> hold;
      if (stage->checkRevision(*revised) && !held.contains(stage))
        hold.emplace(stage).awaitRest(parts_.patience());
      stage->revise(std::move(revised));
      stage->queue().redrawTraces();
    } catch (const std::exception& error) {
      stage->log().error("it was made while settings were being changed, and keeps its own: ", error.what());
    }
  }
  const Nanos pause = holds_.empty() ? Nanos() : holds_.front().length();
  holds_.clear();
  return pause;
}

}  // namespace seda::sandstorm::core
