#include <sandstorm/lib/admin/History.h>

#include <algorithm>

namespace seda::sandstorm::lib::admin {
namespace {

constexpr int kMostOfAKind = 8;

}  // namespace

void History::add(Entry entry) {
  const std::lock_guard lock(mutex_);
  if (std::ranges::count(entries_, entry.kind, &Entry::kind) == kMostOfAKind)
    entries_.erase(std::ranges::find(entries_, entry.kind, &Entry::kind));
  entries_.push_back(std::move(entry));
}

std::vector<History::Entry> History::entries() const {
  const std::lock_guard lock(mutex_);
  return {entries_.begin(), entries_.end()};
}

}  // namespace seda::sandstorm::lib::admin
