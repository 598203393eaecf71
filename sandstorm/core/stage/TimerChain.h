#pragma once

#include <sandstorm/api/QueueElementIF.h>
#include <sandstorm/core/spi/Time.h>
#include <sandstorm/core/stage/Tenure.h>

#include <optional>
#include <typeinfo>

namespace seda::sandstorm::core {

class Stage;

/// What a stop takes a timer for.
enum class TimerRole {
  Work,       ///< The stop waits for it, and reports it if it cannot.
  Doubtful,   ///< The stop waits a little.
  Heartbeat,  ///< Or an idle timeout. The stop does not wait.
};

/// How a timer came to be set, which is all that the runtime has to tell work from a heartbeat. A timer that
/// is set again from its own event, with one of the same type, continues the chain.
struct TimerChain {
  /// For a timer that the calling thread is setting.
  static std::shared_ptr<const TimerChain> forCaller(api::QueueElementIF& event, Nanos delay);

  /// The same, for one that repeats by itself.
  static std::shared_ptr<const TimerChain> forHeartbeat(const api::QueueElementIF& event);

  [[nodiscard]] TimerRole roleOf(const api::QueueElementIF& event) const;

  /// Whether the request that is setting the timer waits for it, so that its event belongs to that.
  [[nodiscard]] bool servesRequest(const api::QueueElementIF& event, bool toOwnStage,
                                   bool beforeDeadline) const;

  /// Whether it goes to the next handler at a swap. That sets its own heartbeats, and cannot run the last
  /// one's code.
  [[nodiscard]] bool outlivesSwap(const api::QueueElementIF& event) const;

  /// Whether a swap must wait for it: it is a function, and may be work.
  [[nodiscard]] bool delaysSwap(const api::QueueElementIF& event) const;

  /// Whether it has been re-armed more often than a retry would be.
  [[nodiscard]] bool isLong() const;

  std::weak_ptr<Stage> stage;
  Tenure tenure;
  const void* address = nullptr;  ///< Of the timer's event.
  const std::type_info* type = nullptr;
  Nanos delay{};
  int rounds = 0;  ///< How many timers came before it.

  bool background = false;     ///< No event began it, but an `init` or a signal.
  bool holdsAccepted = false;  ///< Its event is one that a stage has accepted from another sender.
  bool afterRefusal = false;
  bool backsOff = false;  ///< Its delay is well above the last.

  /// The event in whose call the chain began, unless that could not be work. Nullopt if it is not known.
  std::optional<std::weak_ptr<api::QueueElementIF>> cause;
  std::shared_ptr<const std::atomic<bool>> causePassedOn;  ///< Null if it is not known.
};

}  // namespace seda::sandstorm::core
