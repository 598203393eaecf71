#include <sandstorm/api/EventHandlerIF.h>
#include <sandstorm/api/SourceIF.h>
#include <sandstorm/core/base/Threads.h>
#include <sandstorm/core/queue/Carrier.h>
#include <sandstorm/core/spi/Log.h>
#include <sandstorm/core/stage/ForeignStageThread.h>

#include <algorithm>

namespace seda::sandstorm::core {
namespace {

/// An arbitrary source cannot be interrupted, so this is how long stopping may take.
constexpr Millis kWait{20};
constexpr Millis kPoll{2};

}  // namespace

ForeignStageThread::ForeignStageThread(std::shared_ptr<api::StageWrapperIF> stage, StageHost& host,
                                       Logger log)
    : thread_([stage = std::move(stage), &host, log = std::move(log), flags = flags_] {
        const ThreadScope thread(log.name());
        const StageScope scope(host, nullptr, StageScope::Step::Foreign);
        run(*stage, log, *flags);
      }) {}

ForeignStageThread::~ForeignStageThread() {
  flags_->stopping = true;
  thread_.get_id() == std::this_thread::get_id() ? thread_.detach() : thread_.join();
}

void ForeignStageThread::run(api::StageWrapperIF& stage, const Logger& log, Flags& flags) {
  LogThrottle exceptions;
  while (!flags.stopping) {
    const TimePoint asked = Clock::now();
    const bool polling = flags.watched;
    std::vector<api::EventPtr> events;
    std::vector<api::EventPtr> withReceipts;
    flags.busy = true;
    try {
      events = stage.getSource()->blocking_dequeue_all(polling ? 0 : static_cast<int>(kWait.count()));
      std::ranges::copy_if(events, std::back_inserter(withReceipts), Carrier::hasReceipt);
      if (!events.empty()) stage.getEventHandler()->handleEvents(events);
    } catch (...) {
      for (const api::EventPtr& event : withReceipts) Receipt::mark(event, Receipt::Fate::Failed);
      if (const auto more = exceptions.admit())
        log.error("the handler threw ", describeCurrentException(), *more);
    }
    flags.busy = !polling;
    // A closed source does not wait either.
    if (events.empty()) std::this_thread::sleep_until(asked + (polling ? kPoll : kWait));
  }
  flags.busy = false;
  flags.ended = true;
}

}  // namespace seda::sandstorm::core
