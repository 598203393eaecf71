#pragma once

#include <list>
#include <unordered_map>

#include "Page.h"

namespace haboob {

/// Pages by name, within a capacity. The one that was used longest ago goes first. For one thread at a time.
class PageStore {
 public:
  struct Entry {
    std::string name;
    PagePtr page;
    Clock::time_point checkedAt;
  };

  explicit PageStore(std::int64_t capacity = 0) : capacity_(capacity) {}

  /// Counts as a use. The entry lasts until the next change.
  const Entry* find(std::string_view name) {
    const auto found = index_.find(name);
    if (found == index_.end()) return nullptr;
    entries_.splice(entries_.end(), entries_, found->second);
    return &*found->second;
  }

  /// Replaces what has that name. A page that is too large is not kept.
  void put(Entry entry) {
    erase(entry.name);
    if (costOf(entry) > capacity_) return;
    while (bytes_ + costOf(entry) > capacity_) erase(entries_.front().name);
    bytes_ += costOf(entry);
    const auto added = entries_.insert(entries_.end(), std::move(entry));
    index_.emplace(added->name, added);
  }

  void erase(std::string_view name) {
    const auto found = index_.find(name);
    if (found == index_.end()) return;
    const auto entry = found->second;
    bytes_ -= costOf(*entry);
    index_.erase(found);
    entries_.erase(entry);
  }

  [[nodiscard]] std::int64_t files() const { return std::ssize(entries_); }
  [[nodiscard]] std::int64_t bytes() const { return bytes_; }

 private:
  /// With its headers and its bookkeeping, so that empty files are not free.
  static std::int64_t costOf(const Entry& entry) {
    return entry.page->version.size + std::ssize(entry.name) + 900;
  }

  std::int64_t capacity_;
  std::int64_t bytes_ = 0;
  std::list<Entry> entries_;
  std::unordered_map<std::string_view, std::list<Entry>::iterator> index_;
};

}  // namespace haboob
