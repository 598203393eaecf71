// A graph of stages with synthetic work, for the open loop.
//
//   path=LEVEL/LEVEL/...   A level is one step, or STEP&STEP for branches that join, or STEP|STEP by class.
//                          A step is c, s or t (it computes, sleeps or waits for a timer), its milliseconds,
//                          perhaps >MILLISECONDS for after the change, and perhaps *THREADS.
//   door=KEY=VALUE,...     the first level's settings
//   classless=1            the runtime is not told the requests' classes
//   limit=N                in place of a controller: a fixed limit on the unanswered requests
//   codel=MILLISECONDS     or CoDel with that target, in every stage
#pragma once

#include "Service.h"

namespace bench {

class Path {
 public:
  /// Makes the stages. `reply` is called for each request that gets to the end.
  Path(api::ManagerIF& manager, const Options& options, Service::Reply reply);

  /// Returns whether it is admitted.
  bool offer(const std::shared_ptr<Request>& request);

  void change() { changed_ = true; }

  /// Admitted, and neither answered nor dropped.
  [[nodiscard]] int unfinished() const { return unfinished_; }

 private:
  class Step;

  struct Level {
    std::vector<api::SinkPtr> sinks;
    bool forks = false;
  };

  bool send(std::size_t level, const std::shared_ptr<Request>& request);

  const Service::Reply reply_;
  const int limit_;
  const bool classless_;
  std::vector<Level> levels_;
  std::atomic<bool> changed_{false};
  std::atomic<int> unfinished_{0};
};

}  // namespace bench
