#include <sandstorm/api/SinkIF.h>
#include <sandstorm/core/runtime/SignalMgr.h>
#include <sandstorm/core/spi/Log.h>
#include <sandstorm/core/stage/EventQueue.h>

namespace seda::sandstorm::core {

void SignalMgr::registerSignal(const api::SignalIF& signal, api::SinkPtr sink) {
  if (!sink) throw std::invalid_argument("registerSignal needs a sink");
  const std::lock_guard lock(mutex_);
  Sinks& sinks = byType_[typeid(signal)];
  const api::SinkIF* key = sink.get();
  const Tenure caller = Tenure::current();
  std::vector<Tenure>& makers = sinks.try_emplace(key, sequence_++, std::move(sink)).first->second.makers;
  const auto isForerunner = [&](Tenure maker) {
    return maker.stage == caller.stage && maker.number < caller.number;
  };
  if (!std::ranges::all_of(makers, isForerunner))
    throw std::invalid_argument("the sink is already registered for " + api::typeName(typeid(signal)));
  makers.push_back(caller);
}

void SignalMgr::deregisterSignal(const api::SignalIF& signal, const api::SinkPtr& sink) {
  const std::lock_guard lock(mutex_);
  Sinks& sinks = byType_[typeid(signal)];
  const auto found = sinks.find(sink.get());
  if (found == sinks.end())
    throw std::invalid_argument("the sink is not registered for " + api::typeName(typeid(signal)));
  std::vector<Tenure>& makers = found->second.makers;
  if (std::erase(makers, Tenure::current()) == 0 || makers.empty()) sinks.erase(found);
}

void SignalMgr::endTenure(Tenure tenure) {
  std::vector<api::SinkPtr> dropped;
  const std::lock_guard lock(mutex_);
  for (auto& [type, sinks] : byType_) {
    for (auto& [key, each] : sinks) {
      const EventQueue* queue = EventQueue::of(*each.sink);
      const Stage* receiver = queue != nullptr ? queue->options().stage : nullptr;
      if (receiver != nullptr && receiver != tenure.stage && each.makers.size() == 1) continue;
      if (std::erase(each.makers, tenure) > 0 && each.makers.empty()) dropped.push_back(std::move(each.sink));
    }
    std::erase_if(sinks, [](const auto& entry) { return !entry.second.sink; });
  }
}

void SignalMgr::trigger(std::shared_ptr<api::SignalIF> signal) {
  if (!signal) throw std::invalid_argument("trigger needs a signal");
  send(signal, std::nullopt);
}

void SignalMgr::triggerFor(Tenure tenure, const std::shared_ptr<api::SignalIF>& signal) {
  send(signal, tenure);
}

void SignalMgr::send(const std::shared_ptr<api::SignalIF>& signal, std::optional<Tenure> maker) {
  const api::SignalIF& object = *signal;
  std::map<std::uint64_t, api::SinkPtr> inOrder;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [key, each] : byType_[typeid(object)]) {
      if (!maker || std::ranges::contains(each.makers, *maker)) inOrder.emplace(each.sequence, each.sink);
    }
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
