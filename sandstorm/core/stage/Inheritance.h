// Which request an event belongs to when the calling thread sends it. The first of these that applies
// decides:
//
//   1. A RequestScope or a DetachedScope.
//   2. The event's own: as one of the running call's, as an AnswerableIF, or as one that the handler has kept
//      from an earlier call and now gives away.
//   3. The running request.
#pragma once

#include <sandstorm/core/request/Request.h>

namespace seda::sandstorm::core {

/// For an event that is only asked about. The result may be null.
RequestRef inheritedBy(const api::QueueElementIF& event);

/// For an event that is being sent.
RequestRef inheritOnSending(const api::EventPtr& event);

}  // namespace seda::sandstorm::core
