#include <sandstorm/core/queue/KeyOrder.h>

namespace seda::sandstorm::core {
namespace {

/// A table that is larger than this shrinks when it is nearly empty.
constexpr std::size_t kKeptBuckets = 256;

}  // namespace

void KeyOrder::add(Envelopes envelopes) {
  for (std::size_t i = 0; i < envelopes.size(); ++i) {
    const Envelopes one = envelopes.slice(i, 1);
    EventNotes* const notes = one.notes(0);
    if (notes != nullptr && notes->key.owner != nullptr) {
      const auto [entry, isFree] = held_.try_emplace(notes->key.key);
      if (!isFree) {
        entry->second.emplace_back().take(one);
        ++waiting_;
        bytes_ += notes->bytes;
        continue;
      }
      notes->key.heldIn |= bit_;
    }
    onward_(one);
  }
}

EventNotes* KeyOrder::lastOf(std::uint64_t key, std::size_t waiting) {
  const auto entry = held_.find(key);
  return entry != held_.end() && entry->second.size() >= waiting ? entry->second.back().context.notes.get()
                                                                 : nullptr;
}

void KeyOrder::release(const KeyHold& hold) {
  if ((hold.heldIn & bit_) == 0) return;
  const auto entry = held_.find(hold.key);
  if (Line& line = entry->second; !line.empty()) {
    line.front().context.notes->key.heldIn |= bit_;
    return passFirst(line);
  }
  held_.erase(entry);
  if (held_.bucket_count() > std::max(kKeptBuckets, 16 * held_.size())) held_.rehash(2 * held_.size());
}

void KeyOrder::flush() {
  for (auto& [key, line] : held_) {
    while (!line.empty()) passFirst(line);
  }
}

void KeyOrder::passFirst(Line& line) {
  --waiting_;
  bytes_ -= line.front().context.notes->bytes;
  onward_(line.front().asRun());
  line.pop_front();
}

}  // namespace seda::sandstorm::core
