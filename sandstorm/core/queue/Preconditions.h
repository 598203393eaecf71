#pragma once

#include <sandstorm/core/queue/EnvelopeBuffer.h>
#include <sandstorm/core/queue/InFlightLimit.h>
#include <sandstorm/core/queue/KeyOrder.h>

#include <optional>

namespace seda::sandstorm::core {

/// The parts of a mailbox in which an accepted envelope may wait before a turn can take it, in their order:
///
///   entrants_  for its key, if it needs a place, so that a slow key takes only one of those
///   places_    for a place under `maxInFlight`
///   keys_      for its key
///
/// A reply needs no place and waits only in keys_, so never behind an event that is waiting for that reply.
/// Not synchronised.
class Preconditions {
 public:
  /// `maxInFlight` is -1 for no limit.
  Preconditions(int maxInFlight, bool ordersByKey, EnvelopeBuffer& ready);
  Preconditions(const Preconditions&) = delete;
  Preconditions& operator=(const Preconditions&) = delete;

  void add(Envelopes envelopes);

  /// Null without `maxInFlight`.
  InFlightLimit* places() { return places_ ? &*places_ : nullptr; }

  [[nodiscard]] bool hasKeys() const { return keys_ && keys_->isInUse(); }
  EventNotes* lastOfKey(std::uint64_t key, std::size_t waiting);
  void releaseKey(const KeyHold& hold);

  /// Makes all ready, to be discarded.
  void flush();

  [[nodiscard]] std::size_t waiting() const;
  [[nodiscard]] std::size_t bytes() const;

 private:
  std::optional<KeyOrder> entrants_;
  std::optional<InFlightLimit> places_;
  std::optional<KeyOrder> keys_;
};

}  // namespace seda::sandstorm::core
