#include <sandstorm/api/SinkIF.h>
#include <sandstorm/core/runtime/SignalMgr.h>
#include <sandstorm/core/spi/Log.h>

namespace seda::sandstorm::core {

void SignalMgr::registerSignal(const api::SignalIF& signal, api::SinkPtr sink) {
  if (!sink) throw std::invalid_argument("registerSignal needs a sink");
  const std::lock_guard lock(mutex_);
  Sinks& sinks = byType_[typeid(signal)];
  const api::SinkIF* key = sink.get();
  if (sinks.contains(key)) {
    throw std::invalid_argument("the sink is already registered for " + api::typeName(typeid(signal)));
  }
  sinks.emplace(key, Registration{sequence_++, std::move(sink)});
}

void SignalMgr::deregisterSignal(const api::SignalIF& signal, const api::SinkPtr& sink) {
  const std::lock_guard lock(mutex_);
  if (byType_[typeid(signal)].erase(sink.get()) == 0) {
    throw std::invalid_argument("the sink is not registered for " + api::typeName(typeid(signal)));
  }
}

void SignalMgr::trigger(std::shared_ptr<api::SignalIF> signal) {
  if (!signal) throw std::invalid_argument("trigger needs a signal");
  const api::SignalIF& object = *signal;
  std::map<std::uint64_t, api::SinkPtr> inOrder;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& entry : byType_[typeid(object)])
      inOrder.emplace(entry.second.sequence, entry.second.sink);
  }
  for (const auto& [sequence, sink] : inOrder) {
    try {
      if (!sink->enqueue_signal(signal) && !sink->isClosed())
        log_.error("a sink refused ", object.toString());
    } catch (...) {
      log_.error("a sink that was sent ", object.toString(), " threw ", describeCurrentException());
    }
  }
}

void SignalMgr::forget(const api::SinkIF& sink) {
  const std::lock_guard lock(mutex_);
  for (auto& entry : byType_) entry.second.erase(&sink);
}

void SignalMgr::clear() {
  decltype(byType_) dropped;
  const std::lock_guard lock(mutex_);
  dropped.swap(byType_);
}

}  // namespace seda::sandstorm::core
