// A chain of stages, which each contestant builds in its own way. The work in a stage is the same for all.
#pragma once

#include <sandstorm/api/EventPool.h>

#include <atomic>

#include "Measurement.h"

namespace bench {

using seda::sandstorm::api::EventPtr;

struct Event final : seda::sandstorm::api::QueueElementIF {
  explicit Event(std::int64_t hops, Clock::time_point time = {}) : hopsLeft(hops), sentAt(time) {}
  std::int64_t hopsLeft;
  Clock::time_point sentAt;
};

/// A workload's shape, and its finishing line. Stage i sends to stage i + 1, and in a ring the last sends to
/// the first. All events of a run finish in the same stage, which is serial.
class Course {
 public:
  Course(std::size_t stageCount, bool isRing, Nanos workPerStage, std::uint32_t reportEvery)
      : stages(stageCount), ring(isRing), work_(workPerStage), reportMask_(reportEvery - 1) {}

  /// A stage's work. Returns whether the event goes on.
  bool visit(Event& event) {
    if (work_.count() > 0) compute(work_);
    if (--event.hopsLeft > 0) return true;
    if (event.sentAt != Clock::time_point()) latencies.push_back(1e6 * seconds(Clock::now() - event.sentAt));
    if ((++finished_ & reportMask_) == 0) {
      reported_ = finished_;
      if (finished_ == awaited_) reported_.notify_one();
    }
    return false;
  }

  bool visit(const EventPtr& event) { return visit(static_cast<Event&>(*event)); }

  /// Progress is reported every `reportEvery` events, a power of two.
  [[nodiscard]] std::uint32_t finished() const { return reported_; }

  /// `count` is a multiple of `reportEvery`.
  void awaitFinished(std::uint32_t count) {
    awaited_ = count;
    for (auto seen = reported_.load(); seen < count; seen = reported_.load()) reported_.wait(seen);
  }

  [[nodiscard]] std::size_t after(std::size_t stage) const { return stage + 1 < stages ? stage + 1 : 0; }

  const std::size_t stages;
  const bool ring;

 private:
  const Nanos work_;
  const std::uint32_t reportMask_;

 public:
  alignas(64) std::vector<double> latencies;  ///< In microseconds.

 private:
  std::uint32_t finished_ = 0;
  alignas(64) std::atomic<std::uint32_t> reported_{0};
  std::atomic<std::uint32_t> awaited_{0};
};

class Chain {
 public:
  virtual ~Chain() = default;

  /// Makes an event and sends it to the first stage. One outside thread calls it.
  virtual void send(std::int64_t hops, Clock::time_point sentAt) = 0;
};

enum class Allocation { MakeShared, Pooled };

inline EventPtr newEvent(Allocation allocation, std::int64_t hops, Clock::time_point sentAt) {
  if (allocation == Allocation::Pooled) return seda::sandstorm::api::makeEvent<Event>(hops, sentAt);
  return std::make_shared<Event>(hops, sentAt);
}

using ChainFactory = std::function<std::unique_ptr<Chain>(Course&)>;
std::map<std::string, ChainFactory>& contestants();

/// Enters `ChainType(course, options...)` under `name`.
template <class ChainType>
struct Contestant {
  explicit Contestant(const std::string& name, auto... options) {
    contestants()[name] = [=](Course& course) { return std::make_unique<ChainType>(course, options...); };
  }
};

}  // namespace bench
