#pragma once

// Events as NATS messages. docs/nats.md has the format.

#include <nats/nats.h>
#include <sandstorm/api/api.h>

#include <memory>
#include <optional>
#include <string>

#include "Headers.h"

namespace seda::sandstorm::nats {

template <class T, void (*destroy)(T*)>
struct Destroyer {
  void operator()(T* object) const { destroy(object); }
};

/// Owns an object of nats.c.
template <class T, void (*destroy)(T*)>
using Owned = std::unique_ptr<T, Destroyer<T, destroy>>;

using Message = Owned<natsMsg, natsMsg_Destroy>;

inline constexpr const char* kIdHeader = "Nats-Msg-Id";
inline constexpr std::size_t kIdLength = 32;

/// Throws std::bad_alloc.
Message makeMessage(const std::string& subject, const char* reply, std::string_view data);
void addHeader(natsMsg& message, const char* name, const std::string& value);

/// For a message that has arrived, and whose headers nats.c has not been asked for.
Headers headersOf(const natsMsg& message);
std::string_view dataOf(const natsMsg& message);

/// An event as it goes into a message. It may refer to the event's own bytes.
class Encoded {
 public:
  /// Throws BadQueueElementException if the event has no codec, or its message would have more than `limit`
  /// bytes.
  Encoded(const api::QueueElementIF& event, std::size_t limit);

  /// Adds the request's headers, as far as they fit.
  void addContext(api::RequestContext context, bool isExpired, std::size_t limit);

  /// With the headers.
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] Message toMessage(const std::string& subject, const std::string& reply,
                                  const std::string& id) const;

 private:
  std::string_view borrowed_;
  std::string made_;
  const std::string* codec_ = nullptr;
  std::string requestClass_;
  std::size_t size_ = 0;

  api::RequestContext context_;  ///< The request is unfinished until the broker has its message.
  bool isExpired_ = false;
  bool hasDeadline_ = false;
  std::string traceParent_;
  std::string traceState_;
};

/// Throws if its codec is unknown, or throws.
api::EventPtr decode(const Headers& headers, std::string_view data);

/// Of no request, if the message says nothing of one. `age` is for how long the broker has had it. Throws if
/// a header of ours is not a number.
api::RequestContext decodeContext(const Headers& headers, std::chrono::nanoseconds age);

}  // namespace seda::sandstorm::nats
