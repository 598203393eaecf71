#pragma once

#include <sandstorm/core/Receipt.h>
#include <sandstorm/core/queue/EventContext.h>

namespace seda::sandstorm::core {

/// Where the application holds an event, it has only the pointer. A receipt or a context that must go along
/// rides in that pointer's deleter, which every copy and cast of it shares.
struct Carrier {
  /// Returns a pointer to the same event that carries what a batch sorter's events need of `context`, if
  /// anything.
  static api::EventPtr pack(api::EventPtr event, EventContext context);

  /// The context for an event that has come back from the application.
  static EventContext unpack(const api::EventPtr& event);

  /// Returns a pointer to the same event that carries `request`, until it is delivered to a stage or has
  /// gone.
  static api::EventPtr keep(api::EventPtr event, RequestRef request);

  /// For the only holder of `event`.
  static RequestRef keptRequest(const api::EventPtr& event) noexcept;
  static RequestRef takeKeptRequest(const api::EventPtr& event) noexcept;

  static bool hasReceipt(const api::EventPtr& event) noexcept;

  /// While one exists, whatever this thread lets go of last has been discarded.
  class Discarding {
   public:
    Discarding() noexcept;
    Discarding(const Discarding&) = delete;
    Discarding& operator=(const Discarding&) = delete;
    ~Discarding();
  };

  void operator()(api::QueueElementIF* object);

  api::EventPtr event;
  std::unique_ptr<EventNotes> notes{};
  Request* kept = nullptr;  ///< A hold. Stages that share the event may take it at once, so it is exchanged.
  std::function<void(Receipt::Fate)> onRelease{};
  Receipt::Fate fate = Receipt::Fate::Handled;
};

}  // namespace seda::sandstorm::core
