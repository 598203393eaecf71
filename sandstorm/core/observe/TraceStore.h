#pragma once

#include <sandstorm/core/spi/Report.h>

#include <deque>
#include <mutex>

namespace seda::sandstorm::core {

/// Keeps the times of the last minute's sampled requests, and the slowest of their traces, for each path. Its
/// memory is bounded. Any thread may use it.
class TraceStore {
 public:
  void add(TimePoint now, const Trace& trace);
  void describe(TimePoint now, Report& report);

 private:
  /// One of the two halves of a minute.
  struct Period {
    TimePoint began;
    std::int64_t count = 0;
    std::vector<double> times{};  ///< A fair sample of them.
    std::vector<Trace> slowest{};
  };
  using Periods = std::deque<Period>;

  void forgetOld(TimePoint now);

  std::mutex mutex_;
  std::map<std::string, Periods> paths_;
  TimePoint sweptAt_;
};

}  // namespace seda::sandstorm::core
