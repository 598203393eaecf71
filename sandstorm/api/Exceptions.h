// Every exception of the API. All derive from std::runtime_error.
#pragma once

#include <sandstorm/api/Types.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace seda::sandstorm::api {

/// A sink did not take an event. The event stays with the caller.
class SinkException : public std::runtime_error {
 public:
  explicit SinkException(const std::string& message = "the sink refused the event")
      : runtime_error(message) {}
};

/// The sink's threshold or predicate refused the event. A later try may succeed.
class SinkFullException : public SinkException {
 public:
  explicit SinkFullException(const std::string& message = "the sink is full") : SinkException(message) {}
};

/// The sink takes no more events.
class SinkClosedException : public SinkException {
 public:
  explicit SinkClosedException(const std::string& message = "the sink is closed") : SinkException(message) {}
};

/// The event is null, or of a kind that this sink can never take.
class BadQueueElementException : public SinkException {
 public:
  explicit BadQueueElementException(const std::string& message, EventPtr element = nullptr)
      : SinkException(message), element_(std::move(element)) {}

  [[nodiscard]] const EventPtr& getBadElement() const noexcept { return element_; }

 private:
  EventPtr element_;
};

/// For handlers to throw when they cannot handle an event. They may throw anything else too.
class EventHandlerException : public std::runtime_error {
 public:
  explicit EventHandlerException(const std::string& message = "the handler failed")
      : runtime_error(message) {}
};

/// For handlers to throw at an event of a type that they do not know.
class UnknownEventException : public EventHandlerException {
 public:
  explicit UnknownEventException(const std::string& message = "unknown event", EventPtr unknown = nullptr)
      : EventHandlerException(message), event(std::move(unknown)) {}

  EventPtr event;
};

class NoSuchStageException : public std::runtime_error {
 public:
  explicit NoSuchStageException(const std::string& message = "no such stage") : runtime_error(message) {}
};

class NoSuchSinkException : public std::runtime_error {
 public:
  explicit NoSuchSinkException(const std::string& message = "no such sink") : runtime_error(message) {}
};

class StageNameAlreadyBoundException : public std::runtime_error {
 public:
  explicit StageNameAlreadyBoundException(const std::string& message = "the stage name is taken")
      : runtime_error(message) {}
};

/// A config file, an override or a value is wrong. The message says where and why.
class ConfigException : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

/// A class is in no plugin, or its library cannot be loaded.
class ClassLoadException : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

/// The constructor or `init` of a configured stage threw. The cause is nested (std::rethrow_if_nested).
class StageInitException : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

}  // namespace seda::sandstorm::api
