#pragma once

#include <sandstorm/api/SignalMgrIF.h>
#include <sandstorm/core/base/LogSystem.h>
#include <sandstorm/core/stage/Tenure.h>

#include <map>
#include <mutex>
#include <typeindex>
#include <unordered_map>

namespace seda::sandstorm::core {

class SignalMgr final : public api::SignalMgrIF {
 public:
  explicit SignalMgr(Logger log) : log_(std::move(log)) {}

  void registerSignal(const api::SignalIF& signal, api::SinkPtr sink) override;
  void deregisterSignal(const api::SignalIF& signal, const api::SinkPtr& sink) override;
  using SignalMgrIF::trigger;
  void trigger(std::shared_ptr<api::SignalIF> signal) override;

  /// Deregisters `sink` for every signal.
  void forget(const api::SinkIF& sink);
  void clear();

  /// Ends the registrations that a handler has made, unless its successor has too, or they are for other
  /// stages.
  void endTenure(Tenure tenure);

  /// Sends the signal to the sinks that one handler has registered for it.
  void triggerFor(Tenure tenure, const std::shared_ptr<api::SignalIF>& signal);

 private:
  struct Registration {
    std::uint64_t sequence;
    api::SinkPtr sink;
    std::vector<Tenure> makers;  ///< Two during a swap, if both handlers have made it.
  };
  using Sinks = std::unordered_map<const api::SinkIF*, Registration>;

  void send(const std::shared_ptr<api::SignalIF>& signal, std::optional<Tenure> maker);

  Logger log_;
  std::mutex mutex_;
  std::map<std::type_index, Sinks> byType_;
  std::uint64_t sequence_ = 0;
};

}  // namespace seda::sandstorm::core
