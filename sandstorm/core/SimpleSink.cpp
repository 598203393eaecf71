#include <sandstorm/core/SimpleSink.h>

namespace seda::sandstorm::core {
namespace {

[[noreturn]] void unsupported(const std::string& method) {
  throw std::invalid_argument("this sink does not support " + method);
}

}  // namespace

bool SimpleSink::enqueue_lossy(api::EventPtr&& event) {
  try {
    enqueue(std::move(event));
    return true;
  } catch (const api::BadQueueElementException&) {
    throw;
  } catch (const api::SinkException&) {
    return false;
  }
}

void SimpleSink::enqueue_many(api::EventBatch events) {
  for (api::EventPtr& event : events) enqueue(std::move(event));
}

api::EnqueueKey SimpleSink::enqueue_prepare(api::EventBatch /*events*/) { unsupported("enqueue_prepare"); }
void SimpleSink::enqueue_commit(api::EnqueueKey&& /*key*/) { unsupported("enqueue_commit"); }
void SimpleSink::enqueue_abort(api::EnqueueKey&& /*key*/) { unsupported("enqueue_abort"); }
void SimpleSink::setEnqueuePredicate(api::PredicatePtr /*predicate*/) { unsupported("setEnqueuePredicate"); }

api::SinkPtr makeSink(std::function<void(api::EventPtr)> receive) {
  struct Caller final : SimpleSink {
    void enqueue(api::EventPtr&& event) override {
      action(event);  // a copy, so that it stays with the sender if this throws
      event.reset();
    }
    std::function<void(api::EventPtr)> action;
  };
  auto sink = std::make_shared<Caller>();
  sink->action = std::move(receive);
  return sink;
}

}  // namespace seda::sandstorm::core
