// Sandstorm, with default settings but for one, through the public API.
#include <sandstorm/api/api.h>
#include <sandstorm/core/core.h>

#include <cstdlib>

#include "Chain.h"

namespace bench {
namespace {

using namespace seda::sandstorm;

class Forwarder : public api::EventHandlerIF {
 public:
  explicit Forwarder(Course& course) : course_(course) {}

  void handleEvent(EventPtr event) override {
    if (course_.visit(event)) next->enqueue(std::move(event));
  }

  api::SinkPtr next;

 protected:
  Course& course_;
};

class BulkForwarder final : public Forwarder {
 public:
  using Forwarder::Forwarder;

  void handleEvents(api::EventBatch events) override {
    bool onward = false;
    for (const EventPtr& event : events) onward = course_.visit(event);
    if (onward) next->enqueue_many(events);
  }
};

core::SandstormConfig configFor(const char* setting) {
  core::SandstormConfig config(Arguments{setting, "global.log.level=WARN"});
  if (const char* port = std::getenv("BENCH_ADMIN_PORT")) config.putString("global.admin.port", port);
  return config;
}

class SandstormChain final : public Chain {
 public:
  SandstormChain(Course& course, bool bulk, const char* setting) : sandstorm_(configFor(setting)) {
    std::vector<std::shared_ptr<Forwarder>> handlers;
    std::vector<api::SinkPtr> sinks;
    for (std::size_t i = 0; i < course.stages; ++i) {
      handlers.push_back(bulk ? std::make_shared<BulkForwarder>(course)
                              : std::make_shared<Forwarder>(course));
      sinks.push_back(
          sandstorm_.getManager().createStage("stage" + std::to_string(i), handlers.back())->getSink());
    }
    for (std::size_t i = 0; i < course.stages; ++i) handlers[i]->next = sinks[course.after(i)];
    first_ = sinks.front();
  }

  void send(std::int64_t hops, Clock::time_point sentAt) override {
    first_->enqueue(newEvent(Allocation::Pooled, hops, sentAt));
  }

 private:
  core::Sandstorm sandstorm_;
  api::SinkPtr first_;
};

const Contestant<SandstormChain> kDefault("sandstorm", false, "global.defaultThreadManager=TPPTM");
const Contestant<SandstormChain> kBulk("sandstorm-many", true, "global.defaultThreadManager=TPPTM");
const Contestant<SandstormChain> kThreadPerStage("sandstorm-tpstm", false,
                                                 "global.defaultThreadManager=TPSTM");
const Contestant<SandstormChain> kSpinning("sandstorm-spin", false, "global.TPPTM.spinMicros=1000");

}  // namespace
}  // namespace bench
