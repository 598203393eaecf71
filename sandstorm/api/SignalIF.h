#pragma once

#include <sandstorm/api/QueueElementIF.h>

namespace seda::sandstorm::api {

/// An event that is broadcast to every sink registered for its type. See SignalMgrIF.
class SignalIF : public virtual QueueElementIF {};

/// Sent once, when every configured stage has been initialised.
class StagesInitializedSignal final : public SignalIF {};

/// Sent once, when the orderly stop begins. A stage that makes work of its own accord should cease to.
class ShutdownSignal final : public SignalIF {};

}  // namespace seda::sandstorm::api
