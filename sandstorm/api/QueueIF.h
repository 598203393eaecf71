#pragma once

#include <sandstorm/api/SinkIF.h>
#include <sandstorm/api/SourceIF.h>

namespace seda::sandstorm::api {

/// Both ends of a queue.
class QueueIF : public virtual SinkIF, public virtual SourceIF {
 public:
  [[nodiscard]] int size() const override = 0;
};

}  // namespace seda::sandstorm::api
