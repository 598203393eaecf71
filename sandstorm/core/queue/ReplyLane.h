#pragma once

#include <sandstorm/core/queue/EnvelopeBuffer.h>

#include <boost/container/flat_set.hpp>

namespace seda::sandstorm::core {

/// The queues with `maxInFlight` for which a stage is paused, directly or through other stages.
using AwaitedQueues = boost::container::flat_set<const void*>;

/// Events that pass a stage's limits because of `maxInFlight` do so while fewer than this wait.
inline constexpr std::size_t kMostPassing = 2048;

/// Whether it has a place in one of them. It may be null.
bool hasPlaceInAny(const Request* request, const AwaitedQueues& queues);

/// The part of a mailbox for replies: the envelopes that hold a place in an awaited queue. The stage's pause
/// may not end until they have given it back, so they are handled all the same. Not synchronised.
class ReplyLane {
 public:
  void await(const AwaitedQueues& queues);
  [[nodiscard]] bool isAwaiting() const { return isAwaiting_; }
  [[nodiscard]] bool isFull() const;

  /// Whether an event of that request is a reply, and there is room for it.
  [[nodiscard]] bool admits(const Request* request) const {
    return isAwaiting_ && !isFull() && hasPlaceInAny(request, awaited_);
  }

  /// Takes the replies out of `backlog`, to which `arrivals` envelopes have been appended in all.
  void collect(EnvelopeBuffer& backlog, std::uint64_t arrivals);

  /// Returns each to the front of the lane or of the backlog, so that replies keep their order.
  void putBack(Envelopes envelopes, EnvelopeBuffer& backlog);

  EnvelopeBuffer replies;

 private:
  Batch takeReplies(EnvelopeBuffer& from, std::size_t first);

  AwaitedQueues awaited_;  ///< The last that was not empty.
  bool isAwaiting_ = false;

  // A long backlog outlasts many pauses, so it is looked through again only if that could find something.
  std::uint64_t lookedAt_ = 0;  ///< In arrivals.
  bool hasLeftPlaces_ = false;  ///< Some of those hold a place in another queue.
};

}  // namespace seda::sandstorm::core
