#pragma once

#include <sandstorm/api/QueueElementIF.h>
#include <sandstorm/api/RequestContext.h>

namespace seda::sandstorm::api {

/// An event for whose answer a client waits, such as an HTTP request. It keeps its own context until it has
/// been answered, wherever the application puts it meanwhile. Any thread may call it.
class AnswerableIF : public virtual QueueElementIF {
 public:
  /// Of no request, until a stage or the client has given it one, and once it has been answered.
  [[nodiscard]] virtual RequestContext getContext() const = 0;

  /// For the runtime: it is entering a stage in this context.
  virtual void setContext(RequestContext context) = 0;

 protected:
  AnswerableIF() { hintsOf(*this).traits |= detail::EventHints::kAnswerable; }
};

}  // namespace seda::sandstorm::api
