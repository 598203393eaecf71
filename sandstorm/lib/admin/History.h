#pragma once

#include <sandstorm/core/spi/Time.h>

#include <deque>
#include <mutex>
#include <string>
#include <vector>

namespace seda::sandstorm::lib::admin {

/// What has lately happened to a service, or been done to it. Any thread may use it.
class History {
 public:
  enum class Kind { Death, Reload, Swap, Setting };

  struct Entry {
    Kind kind;
    bool failed = false;
    std::string text;  ///< A whole sentence, as in the log. It holds no secret.
    int worker = 0;    ///< The one that has died. It is 0 for the other kinds.
    core::TimePoint time = core::RealClock::now();
  };

  /// Only the latest of each kind are kept, so a worker that keeps dying does not push out the rest.
  void add(Entry entry);

  /// The oldest first.
  [[nodiscard]] std::vector<Entry> entries() const;

 private:
  mutable std::mutex mutex_;
  std::deque<Entry> entries_;
};

}  // namespace seda::sandstorm::lib::admin
