#pragma once

#include <sandstorm/api/SignalIF.h>

#include <concepts>
#include <utility>

namespace seda::sandstorm::api {

/// Broadcasts signals. Any thread may call it.
class SignalMgrIF {
 public:
  virtual ~SignalMgrIF() = default;

  /// Sends `sink` every later signal of exactly the type of `signal`, until it is deregistered or its stage
  /// is destroyed. Throws std::invalid_argument if it is registered for that type already.
  virtual void registerSignal(const SignalIF& signal, SinkPtr sink) = 0;

  /// Throws std::invalid_argument if `sink` is not registered for that type.
  virtual void deregisterSignal(const SignalIF& signal, const SinkPtr& sink) = 0;

  /// Gives the one `signal` object to each registered sink, in order of registration, even to a full queue.
  virtual void trigger(std::shared_ptr<SignalIF> signal) = 0;

  template <std::derived_from<SignalIF> T>
  void trigger(T signal) {
    trigger(std::make_shared<T>(std::move(signal)));
  }
};

}  // namespace seda::sandstorm::api
