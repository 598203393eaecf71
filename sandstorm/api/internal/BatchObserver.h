#pragma once

#include <sandstorm/api/Types.h>

namespace seda::sandstorm::api {

/// How the default EventHandlerIF::handleEvents reports to the stage that it runs in. An observer is in
/// force on its thread from construction to destruction.
class BatchObserver {
 public:
  BatchObserver() noexcept;
  BatchObserver(const BatchObserver&) = delete;
  BatchObserver& operator=(const BatchObserver&) = delete;
  virtual ~BatchObserver();

  /// Asked before each event. True means that the stage has given up, and has counted it as discarded.
  virtual bool skipEvent() noexcept = 0;

  /// Whether any event of the batch has a request.
  [[nodiscard]] virtual bool hasRequests() const noexcept = 0;

  /// If so, these are called around each event, so that its own request is the running one.
  virtual void eventBegins(const QueueElementIF& event) noexcept = 0;
  virtual void eventEnded() noexcept = 0;

  /// Called in the catch block of an event's exception.
  virtual void eventFailed() noexcept = 0;

 private:
  BatchObserver* outer_;
};

}  // namespace seda::sandstorm::api
