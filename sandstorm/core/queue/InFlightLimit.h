#pragma once

#include <sandstorm/core/queue/Envelopes.h>

#include <deque>

namespace seda::sandstorm::core {

/// A request's claim to one of a stage's `maxInFlight` places. A subclass gives it back.
class Place : public Request {
 public:
  Place(RequestRef parent, const void* queue) : Request(std::move(parent)), queue_(queue) {}

  [[nodiscard]] bool isTaken() const { return taken_; }
  void take() { taken_ = true; }

 private:
  [[nodiscard]] std::span<const void* const> places() const final { return {&queue_, taken_ ? 1U : 0U}; }

  const void* const queue_;
  std::atomic<bool> taken_{false};
};

/// The part of a mailbox in which envelopes wait for a place. Those that need none pass them, since they may
/// be what the unfinished requests are waiting for. Not synchronised.
class InFlightLimit {
 public:
  InFlightLimit(int places, Onward onward) : places_(places), onward_(std::move(onward)) {}

  [[nodiscard]] int taken() const { return taken_; }
  [[nodiscard]] std::size_t waiting() const { return waiting_.size(); }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

  /// Moves each envelope on, or keeps it.
  void add(Envelopes envelopes);

  void giveBack();

  /// Those that are taken stay so.
  void setPlaces(int places);

  /// When to look for envelopes that have expired, and so need no place any more.
  [[nodiscard]] TimePoint nextExpiry() const { return waiting_.empty() ? kNever : nextExpiry_; }
  void releaseExpired(TimePoint now);

 private:
  void serve();
  void release(Envelope& envelope);

  int places_;
  const Onward onward_;
  int taken_ = 0;
  std::deque<Envelope> waiting_;
  std::size_t bytes_ = 0;
  TimePoint nextExpiry_ = kNever;
  TimePoint nextSweep_;  ///< At the earliest.
};

}  // namespace seda::sandstorm::core
