// A lease is a shared token that has something done when its last holder lets go.
#pragma once

#include <sandstorm/api/EventPool.h>

#include <any>

namespace seda::sandstorm::lib::io {

template <class Action>
std::shared_ptr<void> makeLease(Action atEnd) {
  struct Lease {
    explicit Lease(Action given) : action(std::move(given)) {}
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease() { action(); }
    Action action;
  };
  return std::make_shared<Lease>(std::move(atEnd));
}

/// A tag often refers to its own connection, which is a cycle. So it is emptied at the close, but not before
/// the handlers of the connection's last events have had the chance to read it.
inline std::shared_ptr<void> leaseTag(std::weak_ptr<void> owner, std::any& tag) {
  return makeLease([owner = std::move(owner), &tag] {
    if (const auto alive = owner.lock()) tag.reset();
  });
}

/// An Event that holds `lease`.
template <class Event, class... Arguments>
api::EventPtr leased(const std::shared_ptr<void>& lease, Arguments&&... arguments) {
  struct Leased final : Event {
    using Event::Event;
    [[nodiscard]] std::string toString() const override { return api::typeName(typeid(Event)); }
    std::shared_ptr<void> lease;
  };
  const auto event = api::makeEvent<Leased>(std::forward<Arguments>(arguments)...);
  event->lease = lease;
  return event;
}

}  // namespace seda::sandstorm::lib::io
