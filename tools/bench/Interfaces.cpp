// What each interface of the core costs, in nanoseconds. Each has a plain way to do the same beside it.
#include <sandstorm/api/api.h>
#include <sandstorm/core/core.h>
#include <unistd.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>
#include <cstdio>
#include <deque>
#include <semaphore>
#include <thread>

#include "Measurement.h"

namespace bench {
namespace {

using namespace seda::sandstorm;
using namespace std::chrono_literals;
namespace asio = boost::asio;

struct Calling final : api::EventHandlerIF {
  explicit Calling(std::function<void(api::EventPtr)> given) : action(std::move(given)) {}
  void handleEvent(api::EventPtr event) override { action(std::move(event)); }
  std::function<void(api::EventPtr)> action;
};

api::SinkPtr sinkOf(const core::Sandstorm& sandstorm, const std::function<void(api::EventPtr)>& action) {
  return sandstorm.getManager().createStage("s", std::make_shared<Calling>(action))->getSink();
}

struct Laps {
  std::int64_t hopsLeft = 0;
  std::binary_semaphore done{0};
  bool prepares = false;
};

struct Passer final : api::EventHandlerIF {
  explicit Passer(Laps& shared) : laps(shared) {}
  void handleEvent(api::EventPtr event) override {
    if (--laps.hopsLeft == 0) return laps.done.release();
    laps.prepares ? next->enqueue_commit(next->enqueue_prepare({&event, 1}))
                  : next->enqueue(std::move(event));
  }
  Laps& laps;
  api::SinkPtr next;
};

/// One event circles a number of stages. The other arguments are "predicate", "prepare", "request",
/// "deadline" or settings.
Figures hop(const Arguments& arguments) {
  const auto has = [&](const char* word) { return std::ranges::count(arguments, word) > 0; };
  Arguments settings{"global.log.level=WARN"};
  Arguments initargs;
  for (const std::string& word : arguments) {
    if (word.contains('=')) (word.starts_with("global.") ? settings : initargs).push_back(word);
  }
  Laps laps{.prepares = has("prepare")};
  const core::Sandstorm sandstorm{core::SandstormConfig(settings)};
  std::vector<std::shared_ptr<Passer>> passers(std::stoul(arguments.at(0)));
  api::SinkPtr last;
  for (std::shared_ptr<Passer>& passer : passers) {
    passer = std::make_shared<Passer>(laps);
    passer->next = std::exchange(last, sandstorm.getManager().createStage("s", passer, initargs)->getSink());
    if (has("predicate"))
      last->setEnqueuePredicate(std::make_shared<core::QueueThresholdPredicate>(last, 100));
  }
  passers.front()->next = last;
  constexpr int kHops = 500'000;
  return nanosEach(kHops, [&] {
    laps.hopsLeft = kHops;
    std::optional<api::RequestScope> scope;
    if (has("request")) scope.emplace(api::RequestContext({.requestClass = 1}));
    if (has("deadline")) scope.emplace(api::RequestContext({.timeLeft = 1h, .requestClass = 1}));
    last->enqueue(api::makeEvent<core::NullElement>());
    laps.done.acquire();
  });
}

/// One thread puts a number of events into a FiniteQueue, or a deque with a mutex, and takes each out.
Figures finiteQueue(const Arguments& arguments) {
  const int depth = std::stoi(arguments.at(0));
  const int laps = 10'000 / depth + 1;
  core::FiniteQueue queue;
  std::deque<api::EventPtr> plain;
  std::mutex mutex;
  const auto putAndTake = [&](auto put, auto take) {
    return nanosEach(std::int64_t{laps} * depth, [&] {
      for (int lap = 0; lap < laps; ++lap) {
        for (int i = 0; i < depth; ++i) put(api::makeEvent<core::NullElement>());
        for (int i = 0; i < depth; ++i) take();
      }
    });
  };
  if (arguments.size() == 1)
    return putAndTake([&](api::EventPtr event) { queue.enqueue(std::move(event)); },
                      [&] { queue.dequeue(); });
  return putAndTake(
      [&](api::EventPtr event) {
        const std::lock_guard lock(mutex);
        plain.push_back(std::move(event));
      },
      [&] {
        const std::lock_guard lock(mutex);
        plain.pop_front();
      });
}

/// A handler sets a number of timers, and then either cancels them or has them fall due at once.
Figures timers(const Arguments& arguments) {
  const int count = std::stoi(arguments.at(0));
  const bool cancels = arguments.at(1) == "cancel";
  const int laps = 10'000 / count + 1;
  const Nanos delay = cancels ? 1h : 0h;
  if (arguments.size() > 2) {
    asio::io_context context(1);
    return nanosEach(std::int64_t{laps} * count, [&] {
      for (int lap = 0; lap < laps; ++lap) {
        std::deque<asio::steady_timer> set;
        while (std::ssize(set) < count)
          set.emplace_back(context, delay).async_wait([event = api::makeEvent<core::NullElement>()](auto) {});
        if (cancels) set.clear();
        context.run();
        context.restart();
      }
    });
  }
  core::ssTimer timer;
  std::binary_semaphore done(0);
  int due = 0;
  int lapsLeft = 0;
  api::SinkPtr self;
  std::vector<core::ssTimer::Handle> set;
  const core::Sandstorm sandstorm;
  self = sinkOf(sandstorm, [&](const api::EventPtr& /*event*/) {
    if (due > 0 && --due > 0) return;
    for (; due == 0 && lapsLeft > 0; --lapsLeft, set.clear()) {
      while (std::ssize(set) < count)
        set.push_back(timer.registerEvent(delay, api::makeEvent<core::NullElement>(), self));
      for (std::size_t i = 0; cancels && i < set.size(); ++i) timer.cancelEvent(set[i]);
      due = cancels ? 0 : count;
    }
    if (due == 0) done.release();
  });
  return nanosEach(std::int64_t{laps} * count, [&] {
    lapsLeft = laps;
    self->enqueue(api::makeEvent<core::NullElement>());
    done.acquire();
  });
}

/// Lines of a number of bytes go to standard error, which is a file: through the log, or by fprintf.
Figures logging(const Arguments& arguments) {
  const std::string text(std::stoul(arguments.at(0)), 'x');
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::tmpfile(), std::fclose);
  if (!file || dup2(fileno(file.get()), STDERR_FILENO) < 0)
    throw std::runtime_error("there is no temporary file");
  const core::Sandstorm sandstorm;
  const api::LoggerIF& log =
      sandstorm.getManager().createStage("s", std::make_shared<Calling>(nullptr))->getLogger();
  constexpr int kLines = 1000;
  return nanosEach(kLines, [&] {
    lseek(STDERR_FILENO, 0, SEEK_SET);
    for (int line = 0; line < kLines; ++line) {
      arguments.size() == 1
          ? log.info("line ", line, " is ", text)
          : void(std::fprintf(stderr, "%ld line %d is %s\n", std::time(nullptr), line, text.c_str()));
    }
  });
}

/// createStage, until a number of stages exist. The heap has held as many before.
Figures makeStages(const Arguments& arguments) {
  keepHeap();
  const int count = std::stoi(arguments.at(0));
  std::vector<double> nanos;
  for (const auto begin = Clock::now(); nanos.size() < 5 || Clock::now() - begin < 200ms;) {
    const core::Sandstorm sandstorm;
    sandstorm.getManager().createStage("first", std::make_shared<Calling>(nullptr));
    const auto start = Clock::now();
    for (int i = 0; i < count; ++i)
      sandstorm.getManager().createStage(std::to_string(i), std::make_shared<Calling>(nullptr));
    nanos.push_back(1e9 * seconds(Clock::now() - start) / count);
  }
  return {{"ns", percentile(nanos, 0.5)}};
}

/// A number of stages begin to sleep at once. The figures are the milliseconds for which another then waits:
/// when they are new, and when they are known to sleep.
Figures blockers(const Arguments& arguments) {
  const int count = std::stoi(arguments.at(0));
  std::counting_semaphore<> slept(0);
  std::binary_semaphore probed(0);
  const core::Sandstorm sandstorm;

  std::vector<api::SinkPtr> sinks;
  while (std::ssize(sinks) < count) {
    sinks.push_back(sinkOf(sandstorm, [&](const api::EventPtr& /*event*/) {
      std::this_thread::sleep_for(300ms);
      slept.release();
    }));
  }
  const api::SinkPtr probe = sinkOf(sandstorm, [&](const api::EventPtr& /*event*/) { probed.release(); });
  std::vector<double> millis;
  while (millis.size() < 4) {
    for (const api::SinkPtr& sink : sinks) sink->enqueue(api::makeEvent<core::NullElement>());
    const auto start = Clock::now();
    probe->enqueue(api::makeEvent<core::NullElement>());
    probed.acquire();
    millis.push_back(1e3 * seconds(Clock::now() - start));
    for (int i = 0; i < count; ++i) slept.acquire();
  }
  return {{"new", millis.front()}, {"known", *std::max_element(millis.begin() + 1, millis.end())}};
}

/// Two stages that pass an event to and fro begin to take 500 us over it. The figure is the most milliseconds
/// for which a third has then waited.
Figures turningSlow(const Arguments& /*arguments*/) {
  std::atomic<bool> slow{false};
  std::atomic<bool> over{false};
  std::binary_semaphore probed(0);
  std::array<api::SinkPtr, 2> pair;
  const core::Sandstorm sandstorm;
  for (std::size_t i = 0; i < pair.size(); ++i) {
    pair.at(i) = sinkOf(sandstorm, [&, i](api::EventPtr event) {
      if (slow) compute(500us);
      if (!over) pair.at(1 - i)->enqueue(std::move(event));
    });
  }
  const api::SinkPtr probe = sinkOf(sandstorm, [&](const api::EventPtr& /*event*/) { probed.release(); });
  compute(1us);
  pair.front()->enqueue(api::makeEvent<core::NullElement>());
  Nanos longest{};
  for (int round = 0; round < 20; ++round, slow = false) {
    std::this_thread::sleep_for(20ms);
    slow = true;
    const auto start = Clock::now();
    probe->enqueue(api::makeEvent<core::NullElement>());
    probed.acquire();
    longest = std::max<Nanos>(longest, Clock::now() - start);
  }
  over = true;
  return {{"ms", 1e3 * seconds(longest)}};
}

const Offer kTurningSlow("turningslow", turningSlow);
const Offer kHop("hop", hop);
const Offer kFiniteQueue("finitequeue", finiteQueue);
const Offer kTimers("timers", timers);
const Offer kLogging("logging", logging);
const Offer kMakeStages("make", makeStages);
const Offer kBlockers("blockers", blockers);

}  // namespace
}  // namespace bench
