#pragma once

#include <sandstorm/api/Types.h>

#include <algorithm>
#include <iterator>
#include <vector>

namespace seda::sandstorm::core {

/// Events in arrival order. Taking all of them, the usual case, swaps two vectors. Not synchronised.
class EventBuffer {
 public:
  /// Vectors larger than this are freed when they empty, so that a burst does not pin its memory.
  static constexpr std::size_t kKeptCapacity = 8192;

  [[nodiscard]] std::size_t size() const { return events_.size() - head_; }
  [[nodiscard]] bool empty() const { return events_.empty(); }
  [[nodiscard]] bool hasCapacity() const {
    return events_.data() + events_.size() != events_.data() + events_.capacity();
  }

  /// The vector may last have been read on another core, and the sender's next lock would wait for each of
  /// its cache lines in turn, so they are asked for ahead.
  void pushWithinCapacity(api::EventPtr&& event) noexcept {
    if (!hasCapacity()) __builtin_unreachable();
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the address may be past the end, which a prefetch allows
    __builtin_prefetch(reinterpret_cast<void*>(
                           reinterpret_cast<std::uintptr_t>(events_.data() + events_.size()) + kLookAhead),
                       1);
    events_.push_back(std::move(event));
  }

  api::EventBatch waiting() { return api::EventBatch(events_).subspan(head_); }

  void append(api::EventBatch events) {
    events_.insert(events_.end(), std::make_move_iterator(events.begin()),
                   std::make_move_iterator(events.end()));
  }

  /// Moves the oldest `count` events, at most size(), into `out`, which is empty.
  void take(std::vector<api::EventPtr>& out, std::size_t count) {
    if (count == events_.size()) [[likely]] {
      events_.swap(out);
      return;
    }
    takeSome(out, count);
  }

  api::EventPtr pop() {
    api::EventPtr event = std::move(events_[head_]);
    advance(1);
    return event;
  }

 private:
  [[gnu::noinline]] void takeSome(std::vector<api::EventPtr>& out, std::size_t count) {
    const auto first = std::make_move_iterator(events_.begin() + static_cast<std::ptrdiff_t>(head_));
    out.assign(first, first + static_cast<std::ptrdiff_t>(count));
    advance(count);
  }

  /// Closes the gap once it is as long as what remains, which costs O(1) an event.
  void advance(std::size_t count) {
    head_ += count;
    if (head_ < size()) return;
    events_.erase(events_.begin(), events_.begin() + static_cast<std::ptrdiff_t>(head_));
    head_ = 0;
    if (events_.capacity() > std::max(kKeptCapacity, 8 * events_.size())) events_.shrink_to_fit();
  }

  static constexpr std::size_t kLookAhead = 512;  ///< Bytes.

  std::vector<api::EventPtr> events_;
  std::size_t head_ = 0;
};

}  // namespace seda::sandstorm::core
