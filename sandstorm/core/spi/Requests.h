// What a library needs to know of deadlines, keys and `maxInFlight`.
#pragma once

#include <sandstorm/api/RequestContext.h>
#include <sandstorm/api/SinkIF.h>
#include <sandstorm/core/spi/Time.h>

#include <functional>
#include <optional>

namespace seda::sandstorm::core {

/// The key `deadline`, if the sink is that of a stage which has one.
std::optional<Nanos> deadlineOf(api::SinkIF& sink);

/// Whether the sink's backlog waits for unfinished requests, so that a reply must not wait behind it.
bool awaitsReplies(api::SinkIF& sink);

/// If at least so many events wait for that key in the sink, it returns true, and keeps what `token` makes
/// until the last of them begins. That is called under the queue's lock.
bool followKey(api::SinkIF& sink, std::uint64_t key, std::size_t waiting,
               const std::function<std::shared_ptr<void>()>& token);

/// Whether it has a deadline, and has been cancelled.
bool isCancelled(const api::RequestContext& context);

/// Whether the calling thread is disposing of an expired event.
bool isExpiring();

}  // namespace seda::sandstorm::core
