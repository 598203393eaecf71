#pragma once

#include <sandstorm/api/EventPool.h>
#include <sandstorm/core/request/Request.h>

#include <memory>

namespace seda::sandstorm::core {

class Place;
struct TimerChain;

/// A controller's record of an event that it has admitted. If it is dropped unspent, the controller is told.
class Permit {
 public:
  class Issuer {
   public:
    virtual ~Issuer() = default;
    virtual void dropped(const Permit& permit) noexcept = 0;
  };

  Permit() = default;
  Permit(const Permit&) = delete;
  Permit& operator=(const Permit&) = delete;
  ~Permit() {
    if (issuer) issuer->dropped(*this);
  }

  std::shared_ptr<Issuer> issuer;  ///< Null if there is no permit, or it is spent.
  std::uint32_t series = 0;
  int requestClass = 0;
  TimePoint admittedAt;
  TimePoint bornAt;
};

/// An event's key, in a stage that orders by key. Once the key is held, its end lets the next event go on.
class KeyHold {
 public:
  class Owner {
   public:
    virtual ~Owner() = default;
    virtual void releaseKey(const KeyHold& hold) noexcept = 0;
  };

  KeyHold() = default;
  KeyHold(const KeyHold&) = delete;
  KeyHold& operator=(const KeyHold&) = delete;
  ~KeyHold() { release(); }

  void release() noexcept {
    if (heldIn != 0) owner->releaseKey(*this);
    heldIn = 0;
  }

  void takeOver(KeyHold& other) noexcept {
    owner = other.owner;
    key = other.key;
    heldIn = std::exchange(other.heldIn, 0);
  }

  Owner* owner = nullptr;  ///< Null if there is no key. A stage does not finish while one is held.
  std::uint64_t key = 0;
  std::uint8_t heldIn = 0;  ///< A bit for each KeyOrder.
};

/// The rarer parts of a context.
struct EventNotes {
#ifndef SANDSTORM_SANITIZED
  static void* operator new(std::size_t size) { return api::detail::poolAllocate(size); }
  static void operator delete(void* block) noexcept { api::detail::poolFree(block, sizeof(EventNotes)); }
#endif

  std::size_t bytes = 0;         ///< What it counts against the capacity in bytes.
  TimePoint sampledAt = kNever;  ///< When it arrived, if its wait is being measured.
  Permit permit;

  /// A second hold on an event that has a receipt. Its fate is known only when the handler has returned.
  api::EventPtr receipt;

  std::shared_ptr<const TimerChain> timerChain;  ///< If one of the stage's own timers has sent it.

  /// Tells someone that the event is still waiting: its queue, of one that came by enqueue_signal; a timer
  /// that repeats; or a connection that has paused its reading.
  std::shared_ptr<void> untilBegun;
  bool isSignal = false;  ///< An api::SignalIF.
  bool neverExpires = false;

  /// How often in a row the stage has sent itself an event of this request.
  std::uint8_t selfSends = 0;

  // If its request is sampled.
  TimePoint sentAt = kNever;
  Nanos pausedBefore{};  ///< For how long the stage had been paused in all by then.

  Place* place = nullptr;  ///< If it needs one under `maxInFlight`. It is a node of the event's request.
  KeyHold key;
};

/// Whatever the runtime knows about one event in one queue. For most events it is empty. Never destroy one
/// under a mailbox's lock.
struct EventContext {
  EventNotes& makeNotes() { return *(notes ? notes : notes = std::make_unique<EventNotes>()); }

  /// Signals and notices are always handled, and so is what only makes sense whole, such as a byte stream.
  [[nodiscard]] bool mayExpire(const api::QueueElementIF& event) const {
    const api::detail::EventHints& hints = hintsOf(event);
    return !hints.isNotice && (hints.traits & api::detail::EventHints::kNeverExpires) == 0 &&
           !(notes && notes->neverExpires);
  }

  RequestRef request;
  std::unique_ptr<EventNotes> notes;
};

}  // namespace seda::sandstorm::core
