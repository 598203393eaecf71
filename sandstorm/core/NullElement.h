#pragma once

#include <sandstorm/api/QueueElementIF.h>

namespace seda::sandstorm::core {

/// An event that carries nothing: a nudge.
class NullElement : public virtual api::QueueElementIF {};

}  // namespace seda::sandstorm::core
