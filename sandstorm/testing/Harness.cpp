#include <sandstorm/core/runtime/DefaultHost.h>
#include <sandstorm/core/runtime/Runtime.h>
#include <sandstorm/testing/Harness.h>
#include <sandstorm/testing/detail/HttpDoubles.h>
#include <sandstorm/testing/detail/ManualDriver.h>

namespace seda::sandstorm::testing {
namespace {

/// Stands where a config needs a class, for a stage whose handler is given.
const std::string kGivenClass = "(given)";

/// So that it can be added to a time.
constexpr std::chrono::nanoseconds kLongestSpan = std::chrono::years(100);

class Keeper final : public api::EventHandlerIF {
 public:
  explicit Keeper(std::vector<api::EventPtr>& kept) : kept_(kept) {}
  void handleEvent(api::EventPtr event) override { kept_.push_back(std::move(event)); }

 private:
  std::vector<api::EventPtr>& kept_;
};

struct RefuseAll final : api::EnqueuePredicateIF {
  bool accept(const api::QueueElementIF& /*event*/) override { return false; }
};

class HarnessClock final : public lib::io::TestClock {
 public:
  HarnessClock(std::shared_ptr<detail::ManualDriver> driver, const core::Logger& log)
      : driver_(std::move(driver)), alarms_("harness", log) {}

  [[nodiscard]] core::TimePoint now() const override { return driver_->now(); }

  void callAt(core::TimePoint time, std::function<void()> action) override {
    alarms_.set(time, [action = std::move(action)](bool due) {
      if (due) action();
    });
  }

  void stop() { alarms_.stop(); }

 private:
  const std::shared_ptr<detail::ManualDriver> driver_;
  core::AlarmClock alarms_;
};

}  // namespace

struct Harness::State {
  /// Sockets log from their own thread, and loggers can outlive the harness.
  struct Transcript {
    std::mutex mutex;
    std::string text;
    std::vector<core::Trace> traces;
  };

  explicit State(const core::SandstormConfig& given) : config(given) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    driver->whileSleeping = nullptr;
    driver->leave();
    core::setThreadsDefaultHost({});
  }

  [[nodiscard]] bool isConfigured(const std::string& name) const {
    return config.contains("stages." + name + ".class");
  }

  void rethrow() const {
    if (const std::exception_ptr thrown = driver->takeException()) std::rethrow_exception(thrown);
  }

  void installPeer() const {
    peer->install(*runtime, clock, [weak = std::weak_ptr(driver)] { weak.lock()->handlerThrew(); });
  }

  void readResponses() {
    std::erase_if(unanswered, [](HttpExchange* each) { return each->isAnswered(); });
  }

  HttpExchange& exchange(api::SinkPtr sink, const std::string& method, const std::string& target,
                         std::string body, const lib::http::httpHeaders& headers) {
    if (!target.starts_with('/')) throw std::invalid_argument("a request's target must begin with /");
    const auto request = std::make_shared<lib::http::httpClientRequest>(method, "http://localhost" + target,
                                                                        "", std::move(body));
    for (const auto& [name, value] : headers) request->addHeader(name, value);
    readResponses();  // each holds a descriptor until then
    exchanges.push_back(detail::makeExchange(*runtime, clock, std::move(sink), request));
    return *unanswered.emplace_back(exchanges.back().get());
  }

  int finish() {
    if (!exitStatus) {
      runtime->whenStopping([](int) {});
      driver->whileSleeping = [this] { readResponses(); };  // a stop waits until clients have everything
      runtime->shutdown(0);
      exitStatus = runtime->wait();
      runtime->join();
      clock->stop();
    }
    return *exitStatus;
  }

  core::SandstormConfig config;
  const std::shared_ptr<detail::ManualDriver> driver = std::make_shared<detail::ManualDriver>();
  const std::shared_ptr<Transcript> transcript = std::make_shared<Transcript>();
  std::map<std::string, api::HandlerPtr> handlers;
  std::map<std::string, StandIn> standIns;
  std::map<std::string, api::StagePtr> stages;  ///< For their counts, which outlast their names.
  std::shared_ptr<core::Runtime> runtime;
  std::shared_ptr<HarnessClock> clock;
  std::shared_ptr<detail::StandInPeer> peer;
  std::vector<std::unique_ptr<HttpExchange>> exchanges;
  std::vector<HttpExchange*> unanswered;
  std::atomic<std::optional<int>> shutdownStatus;
  std::optional<int> exitStatus;
};

Harness::Harness() : Harness(core::SandstormConfig()) {}

Harness::Harness(const std::string& file, const std::vector<std::string>& overrides)
    : Harness(core::SandstormConfig(file, overrides)) {}

Harness::Harness(const core::SandstormConfig& config) : state_(std::make_unique<State>(config)) {
  state_->config.putInt("global.admin.port", -1);
}

Harness::~Harness() {
  if (state_->runtime) state_->finish();
}

void Harness::add(const std::string& name, api::HandlerPtr handler,
                  const std::vector<std::string>& initargs) {
  if (!handler) throw std::invalid_argument("the stage " + name + " needs a handler");
  if (state_->runtime) {
    state_->stages[name] = state_->runtime->createStage(name, std::move(handler), initargs);
    return;
  }
  state_->config.addStage(name, kGivenClass, initargs);
  state_->handlers[name] = std::move(handler);
  // For a configured stage, an initarg without a dot is not a setting.
  for (const std::string& text : initargs) {
    const std::string key = text.substr(0, text.find('='));
    if (key != text && (key == "queueThreshold" || key == "queueCapacity" || key == "queueCapacityBytes" ||
                        key == "deadline" || key == "maxInFlight" || key == "exclusionGroup"))
      state_->config.putString("stages." + name + "." + key, text.substr(key.size() + 1));
  }
}

StandIn& Harness::standIn(const std::string& name) {
  State& state = *state_;
  if (state.standIns.contains(name)) return state.standIns.at(name);
  if (state.runtime && state.isConfigured(name))
    throw TestFailure("stage " + name + " has started; make its stand-in first");
  StandIn& made = state.standIns[name];
  made.name_ = name;
  made.apply_ = [&state, &made] {
    if (!state.runtime) return;
    state.runtime->getStage(made.name_)
        ->getSink()
        ->setEnqueuePredicate(made.full_ ? std::make_shared<RefuseAll>() : nullptr);
    if (made.closed_) state.runtime->closeStage(made.name_);
  };
  const auto keeper = std::make_shared<Keeper>(made.events_);
  if (state.isConfigured(name)) {
    state.handlers[name] = keeper;
  } else {
    add(name, keeper);
  }
  return made;
}

void Harness::start() {
  State& state = *state_;
  if (state.runtime) return;
  const auto log = std::make_shared<core::LogSystem>(state.config);
  log->listen([transcript = state.transcript](const std::string& line) {
    const std::lock_guard lock(transcript->mutex);
    transcript->text += line + "\n";
  });
  const auto beforeInit = [&state] {
    for (const api::StageDescr& stage : state.config.getStages())
      state.stages[stage.stageName] = state.runtime->getStage(stage.stageName);
    for (auto& [name, standIn] : state.standIns) standIn.apply_();
  };
  const auto keepTrace = [transcript = state.transcript](const core::Trace& trace) {
    const std::lock_guard lock(transcript->mutex);
    transcript->traces.push_back(trace);
  };
  state.runtime = std::make_shared<core::Runtime>(
      state.config, core::LaunchOptions{.log = core::Logger(log, "Sandstorm"), .onTrace = keepTrace},
      state.driver);
  state.clock = std::make_shared<HarnessClock>(state.driver, state.runtime->log());
  if (state.peer) state.installPeer();
  core::setThreadsDefaultHost(state.runtime);
  state.runtime->whenStopping([&state](int status) { state.shutdownStatus = status; });
  try {
    state.runtime->start(std::move(state.handlers), beforeInit);
  } catch (...) {
    state.finish();
    throw;
  }
}

void Harness::send(const std::string& stage, api::EventPtr event) {
  manager().getStage(stage)->getSink()->enqueue(std::move(event));
}

HttpExchange& Harness::sendRequest(const std::string& stage, const std::string& method,
                                   const std::string& target, std::string body,
                                   const lib::http::httpHeaders& headers) {
  return state_->exchange(manager().getStage(stage)->getSink(), method, target, std::move(body), headers);
}

HttpExchange& Harness::makeRequest(const std::string& method, const std::string& target, std::string body,
                                   const lib::http::httpHeaders& headers) {
  start();
  return state_->exchange(nullptr, method, target, std::move(body), headers);
}

HttpPeer& Harness::httpPeer() {
  if (!state_->peer) {
    state_->peer = detail::StandInPeer::create();
    if (state_->runtime) state_->installPeer();
  }
  return *state_->peer;
}

bool Harness::step() {
  start();
  const bool stepped = state_->driver->step();
  state_->rethrow();
  return stepped;
}

void Harness::runUntilIdle(int mostSteps) {
  for (int steps = 0; step(); ++steps) {
    if (steps >= mostSteps)
      throw TestFailure("the stages are still busy after " + std::to_string(mostSteps) + " steps");
  }
}

void Harness::advance(std::chrono::nanoseconds span) {
  const core::TimePoint end = core::Clock::now() + std::min(span, kLongestSpan);
  do {
    runUntilIdle();
  } while (state_->driver->skipTowards(end));
}

void Harness::runUntil(const std::function<bool()>& done, std::chrono::nanoseconds patience) {
  start();
  for (const core::TimePoint deadline = core::RealClock::now() + std::min(patience, kLongestSpan); !done();) {
    if (core::RealClock::now() >= deadline) throw TestFailure("runUntil has waited in vain");
    if (!step()) state_->driver->awaitWork(core::Millis(1));
  }
}

std::optional<int> Harness::shutdownStatus() const { return state_->shutdownStatus; }

int Harness::stop() {
  start();
  const int status = state_->finish();
  state_->rethrow();
  return status;
}

api::ManagerIF& Harness::manager() {
  start();
  return *state_->runtime;
}

api::EventCounts Harness::counts(const std::string& stage) {
  start();
  const api::StagePtr found =
      state_->stages.contains(stage) ? state_->stages.at(stage) : manager().getStage(stage);
  return found->getWrapper()->getStats()->getEventCounts();
}

std::vector<core::Trace> Harness::traces() const {
  const std::lock_guard lock(state_->transcript->mutex);
  return state_->transcript->traces;
}

std::string Harness::log() const {
  const std::lock_guard lock(state_->transcript->mutex);
  return state_->transcript->text;
}

}  // namespace seda::sandstorm::testing
