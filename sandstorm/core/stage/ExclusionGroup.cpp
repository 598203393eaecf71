#include <sandstorm/core/stage/EventQueue.h>
#include <sandstorm/core/stage/ExclusionGroup.h>

namespace seda::sandstorm::core {

ExclusionGroup::Visit::Visit(ExclusionGroup* group, TimePoint giveUpAt) {
  if (group == nullptr) return;
  std::unique_lock lock(group->mutex_);
  if (group->holder_ == std::this_thread::get_id()) return;
  const auto isFree = [group] { return group->holder_ == std::thread::id(); };
  ++group->visitors_;
  giveUpAt == kNever ? group->freed_.wait(lock, isFree)
                     : void(group->freed_.wait_until(lock, giveUpAt, isFree));
  --group->visitors_;
  hasFailed_ = !isFree();
  if (hasFailed_) return;
  group->holder_ = std::this_thread::get_id();
  taken_ = group;
}

ExclusionGroup::Visit::~Visit() {
  if (taken_ != nullptr) taken_->leave();
}

bool ExclusionGroup::beginTurn(EventQueue& stage) {
  const std::lock_guard lock(mutex_);
  const bool isFirst = !line_.empty() && line_.front() == &stage;
  if (isFirst) isFirstCalled_ = false;
  if (holder_ != std::thread::id() || visitors_ > 0 || !(isFirst || line_.empty())) {
    if (!isFirst) line_.push_back(&stage);
    return false;
  }
  if (isFirst) line_.pop_front();
  holder_ = std::this_thread::get_id();
  return true;
}

void ExclusionGroup::leave() {
  std::unique_lock lock(mutex_);
  holder_ = {};
  if (visitors_ > 0) return freed_.notify_all();
  if (line_.empty() || std::exchange(isFirstCalled_, true)) return;
  EventQueue* const next = line_.front();
  lock.unlock();
  next->passTicketOn();
}

std::shared_ptr<ExclusionGroup> ExclusionGroups::find(const std::string& name) {
  if (name.empty()) return nullptr;
  const std::lock_guard lock(mutex_);
  if (auto existing = groups_[name].lock()) return existing;
  auto made = std::make_shared<ExclusionGroup>();
  groups_[name] = made;
  if (groups_.size() < sweepAt_) return made;
  std::erase_if(groups_, [](const auto& each) { return each.second.expired(); });
  sweepAt_ = 2 * groups_.size() + 8;
  return made;
}

}  // namespace seda::sandstorm::core
