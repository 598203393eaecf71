#pragma once

#include <sandstorm/api/SignalMgrIF.h>
#include <sandstorm/core/base/LogSystem.h>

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

 private:
  struct Registration {
    std::uint64_t sequence;
    api::SinkPtr sink;
  };
  using Sinks = std::unordered_map<const api::SinkIF*, Registration>;

  Logger log_;
  std::mutex mutex_;
  std::map<std::type_index, Sinks> byType_;
  std::uint64_t sequence_ = 0;
};

}  // namespace seda::sandstorm::core
