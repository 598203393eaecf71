#include <sandstorm/api/Exceptions.h>
#include <sandstorm/core/base/NearestName.h>
#include <sandstorm/core/runtime/StageTable.h>

#include <utility>

namespace seda::sandstorm::core {
namespace {

/// Programs also probe for names that they expect to be missing, so a failure must stay cheap.
constexpr std::size_t kMostStagesForSuggestions = 100;

}  // namespace

ManagedPtr StageTable::add(const std::string& name, IfTaken ifTaken,
                           const std::function<ManagedPtr(const std::string&)>& make) {
  const std::lock_guard lock(mutex_);
  if (closed_) throw std::logic_error("cannot create stage " + name + ": the runtime has stopped");
  std::string unique = name;
  // As in Java, the suffix is the number of stages. If that is taken too, no suffix is tried twice.
  for (std::size_t suffix = byName_.size(); byName_.contains(unique);
       suffix = spareSuffix_ = std::max(spareSuffix_, suffix) + 1) {
    if (ifTaken == IfTaken::Fail)
      throw api::StageNameAlreadyBoundException("there is already a stage named " + name);
    unique = name + "-" + std::to_string(suffix);
  }
  ManagedPtr stage = make(unique);
  byName_.emplace(std::move(unique), stage);
  stage->placeInOrder_ = inOrder_.insert(inOrder_.end(), stage);
  return stage;
}

ManagedPtr StageTable::find(const std::string& name) const {
  std::vector<std::string> names;
  {
    const std::lock_guard lock(mutex_);
    if (const auto found = byName_.find(name); found != byName_.end()) return found->second;
    if (byName_.size() <= kMostStagesForSuggestions) {
      for (const auto& entry : byName_) names.push_back(entry.first);
    }
  }
  throw api::NoSuchStageException("there is no stage named " + quote(name) + didYouMean(name, names));
}

void StageTable::noteStarted(const ManagedStage& stage) {
  const std::lock_guard lock(mutex_);
  if (stage.placeInOrder_) inOrder_.splice(inOrder_.end(), inOrder_, *stage.placeInOrder_);
}

void StageTable::unbind(const ManagedStage& stage) {
  const std::lock_guard lock(mutex_);
  const auto found = byName_.find(stage.name());
  if (found != byName_.end() && found->second.get() == &stage) byName_.erase(found);
}

void StageTable::remove(ManagedStage& stage) {
  const std::lock_guard lock(mutex_);
  if (const auto place = std::exchange(stage.placeInOrder_, std::nullopt)) inOrder_.erase(*place);
}

std::vector<ManagedPtr> StageTable::unfinished() const {
  const std::lock_guard lock(mutex_);
  return {inOrder_.begin(), inOrder_.end()};
}

void StageTable::close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
}

void StageTable::clear() {
  decltype(byName_) dropped;
  const std::lock_guard lock(mutex_);
  dropped.swap(byName_);
}

}  // namespace seda::sandstorm::core
