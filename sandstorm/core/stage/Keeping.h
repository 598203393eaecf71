#pragma once

#include <sandstorm/core/base/SpinLock.h>
#include <sandstorm/core/queue/Envelopes.h>

#include <array>

namespace seda::sandstorm::core {

/// Lets an event that a handler keeps for a later call, as one that gathers a batch does, keep its request.
///
/// That costs several hops, and an event that is kept for good must not leave its request unfinished. So at
/// first only a sample of the events get a loosened copy of their request. Once the handler has passed one of
/// those on, every event gets its real one. Concurrent calls may overwrite each other's updates.
class Keeping {
 public:
  [[nodiscard]] bool isWanted() const { return samplesLeft_.get() > 0; }
  void takeSample() {
    if (!isWanted()) samplesLeft_.set(1);
  }

  /// Before a call, if isWanted(). It replaces the events, and returns one of them to be watched.
  std::weak_ptr<api::QueueElementIF> prepare(Envelopes envelopes) const;

  /// After that call. The sample goes on for as long as events are kept.
  void conclude(const std::weak_ptr<api::QueueElementIF>& watched, bool passedOn);

  /// During a request, the handler has sent an event that it was not given. If it is later given one of that
  /// type and keeps it, that is a loan coming back, as to a pool, and will serve another request.
  void noteOwn(const api::QueueElementIF& event);

  void notePassedOnLater() {
    passesOn_.set(true);
    takeSample();
  }

 private:
  [[nodiscard]] bool isOwn(const api::QueueElementIF& event) const;

  Published<std::uint8_t> samplesLeft_{4};
  Published<bool> passesOn_;
  std::array<std::atomic<const std::type_info*>, 4> ownTypes_{};  ///< The first few.
};

}  // namespace seda::sandstorm::core
