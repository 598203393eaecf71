// Coroutine handlers, order by key, and metrics.
#include <prometheus/counter.h>
#include <prometheus/histogram.h>

#include <random>
#include <thread>

#include "service/Stages.h"

namespace bench {
namespace {

constexpr int kTripsInRound = 100'000;

struct Question final : core::RequestEvent {
  int value = 0;
};

struct Answer final : api::QueueElementIF {
  int value = 0;
};

struct Job final : api::KeyedQueueElementIF {
  [[nodiscard]] std::uint64_t getKey() const override { return key; }
  std::uint64_t key = 0;
  Nanos cost{};
};

struct PlainJob final : api::QueueElementIF {
  Nanos cost{};
};

/// So many handlers ask another stage over and over, each time with a new question, a new answer and a
/// timeout.
Figures askTrips(const Arguments& arguments) {
  const int askers = std::stoi(arguments.at(0));
  Countdown finished;
  const core::Sandstorm sandstorm;
  const api::SinkPtr service = plainStage(sandstorm, [](const api::EventPtr& event) {
    auto* question = api::event_cast<Question>(event);
    auto answer = api::makeEvent<Answer>();
    answer->value = question->value + 1;
    question->reply(std::move(answer));
  });
  const api::SinkPtr asker = coroutineStage(sandstorm, [&](api::EventPtr) -> core::Task<> {
    for (int trips = 0; trips < kTripsInRound / askers;) {
      auto question = api::makeEvent<Question>();
      question->value = trips;
      const api::EventPtr answer = co_await core::ask(service, std::move(question), 1s);
      trips = api::event_cast<Answer>(answer)->value;
    }
    finished.tick();
  });
  return nanosEach(kTripsInRound, [&] {
    finished.run(askers, [&] {
      for (int i = 0; i < askers; ++i) asker->enqueue(api::makeEvent<core::NullElement>());
    });
  });
}

/// The resident memory of each suspended handler, with its event. They "sleep", or "ask" with a key of their
/// own.
Figures suspended(const Arguments& arguments) {
  const int count = std::stoi(arguments.at(0));
  const bool asks = arguments.at(1) == "ask";
  Countdown begun;
  std::vector<api::EventPtr> questions(count);
  std::size_t kept = 0;
  const core::Sandstorm sandstorm;
  const api::SinkPtr keeper = plainStage(sandstorm, [&](api::EventPtr event) {
    questions[kept++] = std::move(event);
    begun.tick();
  });
  const auto body = [&](api::EventPtr) -> core::Task<> {
    if (asks) {
      co_await core::ask(keeper, api::makeEvent<Question>());
    } else {
      begun.tick();
      co_await core::sleepFor(1s);
    }
  };
  const api::SinkPtr stage = coroutineStage(sandstorm, body, {"maxInFlight=" + arguments.at(2)});
  const double before = processStatus("VmRSS");
  begun.run(count, [&] {
    for (int i = 0; i < count; ++i) {
      const auto job = api::makeEvent<Job>();
      job->key = i;
      stage->blocking_enqueue(asks ? api::EventPtr(job) : api::makeEvent<PlainJob>(), -1);
    }
  });
  const double bytes = 1024 * (processStatus("VmRSS") - before) / count;
  for (std::size_t i = 0; i < kept; ++i) api::event_cast<Question>(questions[i])->reply();
  return {{"bytes", bytes}};
}

/// Events that sleep for up to so many microseconds, on a stage with so many threads. 0 keys are plain
/// events.
Figures keyed(const Arguments& arguments) {
  const int count = std::stoi(arguments.at(0));
  const int keys = std::stoi(arguments.at(1));
  const Nanos longest = std::chrono::microseconds(std::stoi(arguments.at(2)));
  Countdown handled;
  const core::Sandstorm sandstorm;
  const auto body = [&](const api::EventPtr& event) {
    std::this_thread::sleep_for(keys > 0 ? api::event_cast<Job>(event)->cost
                                         : api::event_cast<PlainJob>(event)->cost);
    handled.tick();
  };
  const api::SinkPtr stage = plainStage(
      sandstorm, body, {"threadPool.initialThreads=" + arguments.at(3), "threadManager=" + arguments.at(4)});
  std::mt19937 random(std::random_device{}());
  const auto makeJob = [&]() -> api::EventPtr {
    const Nanos cost(std::uniform_int_distribution<Nanos::rep>(0, longest.count())(random));
    if (keys == 0) {
      const auto job = api::makeEvent<PlainJob>();
      job->cost = cost;
      return job;
    }
    const auto job = api::makeEvent<Job>();
    job->cost = cost;
    job->key = random() % keys;
    return job;
  };
  const auto start = Clock::now();
  handled.run(count, [&] {
    for (int i = 0; i < count; ++i) stage->blocking_enqueue(makeJob(), -1);
  });
  return {{"ns", 1e9 * seconds(Clock::now() - start) / count}};
}

/// So many threads update one "counter", "histogram" or "labelled" counter, ours or else prometheus-cpp's.
Figures metric(const Arguments& arguments) {
  constexpr int kUpdates = 1'000'000;
  const core::Sandstorm sandstorm;
  const std::vector<double> bounds{1, 2, 5, 10, 20, 50, 100, 200, 500, 1000};
  const core::CounterMetric counter(sandstorm.getManager(), "a_total", "");
  const core::HistogramMetric histogram(sandstorm.getManager(), "b", "", {}, bounds);
  prometheus::Counter theirCounter;
  prometheus::Histogram theirHistogram(bounds);
  const auto onThreads = [&](auto update) {
    return nanosEach(kUpdates, [&] {
      std::vector<std::jthread> threads(std::stoul(arguments.at(1)));
      for (std::jthread& thread : threads) {
        thread = std::jthread([&] {
          for (unsigned i = 0; i < kUpdates; ++i) update(static_cast<double>(i * 2654435761U >> 22));
        });
      }
    });
  };
  const bool isPeer = arguments.size() > 2;
  if (arguments.at(0) == "labelled") return onThreads([&](double) { counter.with({{"code", "200"}}).add(); });
  if (arguments.at(0) == "counter")
    return isPeer ? onThreads([&](double) { theirCounter.Increment(); })
                  : onThreads([&](double) { counter.add(); });
  return isPeer ? onThreads([&](double value) { theirHistogram.Observe(value); })
                : onThreads([&](double value) { histogram.observe(value); });
}

const Offer kAsk("ask", askTrips);
const Offer kSuspended("suspended", suspended);
const Offer kKeyed("keyed", keyed);
const Offer kMetric("metric", metric);

}  // namespace
}  // namespace bench
