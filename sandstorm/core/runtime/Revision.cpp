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
  const std::vector<std::shared_ptr<Stage>> stages = affectedStages();
  for (const auto& [text, value] : parts_.changes) {
    const ChangeableKey key(text);
    const auto isControlled = [](const auto& stage) {
      return stage->currentSettings()->responseTime.has_value();
    };
    if (key.stage.empty() && key.spec->path.starts_with("rtController.") &&
        std::ranges::none_of(stages, isControlled))
      throw api::ConfigException("no stage has an rtController");
    if (key.stage.empty()) continue;
    const auto found = std::ranges::find_if(stages, [&](const auto& stage) {
      return stage->getName() == key.stage || stage->requestedName() == key.stage;
    });
    if (found == stages.end())  // find() throws if there is no such stage
      throw api::ConfigException("stage " + parts_.stages.find(key.stage)->name() +
                                 " has a wrapper of the application's own");
    requireEffect(**found, key.spec->path);
  }
  for (const std::shared_ptr<Stage>& stage : stages) {
    if (stage->checkRevision(*settingsFor(*stage))) needKeys_.push_back(stage);
  }
}

std::vector<std::shared_ptr<Stage>> Revision::affectedStages() const {
  std::set<std::string> named;
  for (const auto& [key, value] : parts_.changes) named.insert(ChangeableKey(key).stage);
  std::vector<std::shared_ptr<Stage>> affected;
  for (const ManagedPtr& each : parts_.stages.unfinished()) {
    auto stage = std::dynamic_pointer_cast<Stage>(each);
    if (stage &&
        (named.contains("") || named.contains(stage->getName()) || named.contains(stage->requestedName())))
      affected.push_back(std::move(stage));
  }
  return affected;
}

SettingsCache::SettingsPtr Revision::settingsFor(const Stage& stage) const {
  return parts_.settings->revise(stage.getName(), stage.requestedName(), *stage.currentSettings());
}

/// It does no harm to a stage that keeps its one thread, so it is never undone. The stages are held one at a
/// time, since a call of one may be waiting for another.
void Revision::beginOrderByKey(const std::shared_ptr<Stage>& stage) {
  const StageHold::Patience patience = parts_.patience();
  patience.await(*stage, [&] { return stage->isYetToStart() ? "its init has not returned" : nullptr; });
  std::optional<StageHold> hold;
  try {
    hold.emplace(stage);
  } catch (const std::runtime_error&) {
    return;  // it has ended meanwhile
  }
  hold->awaitRest(patience);
  stage->queue().beginOrderByKey();
  longestPause_ = std::max(longestPause_, hold->length());
}

void Revision::attempt() {
  for (const std::shared_ptr<Stage>& stage : needKeys_) beginOrderByKey(stage);
}

Nanos Revision::commit() {
  parts_.onCommit();
  for (const std::shared_ptr<Stage>& stage : affectedStages()) {
    try {
      SettingsCache::SettingsPtr revised = settingsFor(*stage);
      if (stage->checkRevision(*revised)) beginOrderByKey(stage);
      stage->revise(std::move(revised));
      stage->queue().redrawTraces();
    } catch (const std::exception& error) {
      stage->log().error("it was made while settings were being changed, and keeps its own: ", error.what());
    }
  }
  return longestPause_;
}

}  // namespace seda::sandstorm::core
