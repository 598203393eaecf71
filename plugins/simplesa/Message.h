#pragma once

#include <sandstorm/api/api.h>
#include <sandstorm/core/core.h>

#include <sstream>

namespace seda::sandstorm::simplesa {

/// A request. It comes back to its client as its own reply. Its timestamp is when it was due to be sent.
struct Message final : core::TimeStampedEvent, api::ClassQueueElementIF {
  enum class Status { Served, Refused, Failed };

  [[nodiscard]] int getRequestClass() const override { return requestClass; }

  int requestClass = 0;
  bool measured = true;
  double mu = 0;  ///< For a stage whose cost follows a schedule.
  Status status = Status::Served;
  api::SinkPtr client;  ///< Null for one that a stage has made for itself.
};

/// Throws UnknownEventException if it is something else.
inline Message& messageOf(const api::EventPtr& event) {
  auto* message = api::event_cast<Message>(event);
  if (message == nullptr) throw api::UnknownEventException(event->toString());
  return *message;
}

/// A reply passes a full queue, because the client waits for every one.
inline void reply(api::EventPtr event, Message::Status status) {
  Message& message = messageOf(event);
  message.status = status;
  if (const api::SinkPtr client = std::move(message.client)) client->enqueue_signal(std::move(event));
}

/// The initarg `key`, which has no default unless one is given, and must be at least `least`.
inline double readNumber(const api::ConfigDataIF& config, const std::string& key, double least,
                         double fallback = -1) {
  const double value = config.getDouble(key, fallback);
  if (value >= least && value <= 2e9) return value;
  std::ostringstream text;
  text << "the initarg " << key << " must be a number from " << least << " to 2000000000";
  throw api::ConfigException(text.str());
}

}  // namespace seda::sandstorm::simplesa
