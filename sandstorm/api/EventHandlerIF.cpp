#include <sandstorm/api/EventHandlerIF.h>
#include <sandstorm/api/internal/BatchObserver.h>

#include <exception>
#include <utility>

namespace seda::sandstorm::api {
namespace {
[[gnu::tls_model("initial-exec")]] constinit thread_local BatchObserver* currentObserver = nullptr;
}

BatchObserver::BatchObserver() noexcept : outer_(std::exchange(currentObserver, this)) {}
BatchObserver::~BatchObserver() { currentObserver = outer_; }

EventHandlerIF::~EventHandlerIF() = default;
SingleThreadedEventHandlerIF::~SingleThreadedEventHandlerIF() = default;

void EventHandlerIF::handleEvents(EventBatch events) {
  BatchObserver* const observer = currentObserver;
  std::exception_ptr unreported;
  const bool hasRequests = observer != nullptr && observer->hasRequests();
  for (EventPtr& event : events) {
    if (observer != nullptr && observer->skipEvent()) continue;
    const bool inRequest = hasRequests && event;
    if (inRequest) observer->eventBegins(*event);
    try {
      handleEvent(std::move(event));
    } catch (...) {
      if (observer != nullptr) {
        observer->eventFailed();
      } else if (!unreported) {
        unreported = std::current_exception();
      }
    }
    if (inRequest) observer->eventEnded();
  }
  if (unreported) std::rethrow_exception(unreported);
}

}  // namespace seda::sandstorm::api
