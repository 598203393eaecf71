// The stages of the suite `swap`: a steady source, and a counter that is swapped meanwhile.
#include <sandstorm/api/api.h>

#include <cstring>
#include <thread>

namespace swapped {

using namespace seda::sandstorm::api;
using Clock = std::chrono::steady_clock;

struct Numbered final : QueueElementIF {
  explicit Numbered(std::uint64_t given) : number(given) {}
  std::uint64_t number;
  Clock::time_point sent = Clock::now();
};

/// Sends 100 events each millisecond, from a thread of its own, so that nothing pauses it.
class Source final : public EventHandlerIF {
 public:
  void init(ConfigDataIF& config) override {
    thread_ = std::jthread([sink = config.getManager().getStage("Counter")->getSink(),
                            &log = config.getStage()->getLogger()](const std::stop_token& stop) {
      std::uint64_t sent = 0;
      for (auto due = Clock::now(); !stop.stop_requested(); std::this_thread::sleep_until(due += kTick)) {
        for (int i = 0; i < kEventsPerTick; ++i)
          sent += sink->enqueue_lossy(makeEvent<Numbered>(sent)) ? 1 : 0;
      }
      log.info("sent ", sent);
    });
    config.getManager().getSignalMgr().registerSignal(ShutdownSignal(), config.getStage()->getSink());
  }

  void handleEvent(EventPtr /*event*/) override { thread_ = {}; }

 private:
  static constexpr std::chrono::milliseconds kTick{1};
  static constexpr int kEventsPerTick = 100;

  std::jthread thread_;
};

/// Its state is its counts, and `ballast` bytes more.
class Counter final : public EventHandlerIF {
 public:
  void init(ConfigDataIF& config) override {
    log_ = &config.getStage()->getLogger();
    ballast_ = config.getInt("ballast", 0);
    self_ = config.getStage()->getSink();
  }

  void handleEvent(EventPtr event) override {
    const Numbered& numbered = *event_cast<Numbered>(event);
    counts_.misplaced += numbered.number != counts_.handled++ ? 1 : 0;
    counts_.longestWait = std::max(counts_.longestWait, Clock::now() - numbered.sent);
  }

  std::string saveState() override {
    std::string state(sizeof counts_ + ballast_, 'x');
    std::memcpy(state.data(), &counts_, sizeof counts_);
    return state;
  }

  void restoreState(std::string_view state) override {
    std::memcpy(&counts_, state.data(), sizeof counts_);
    restored_ = state;
  }

  void destroy() override {
    if (self_->isClosed())
      log_->info("handled ", counts_.handled, " misplaced ", counts_.misplaced, " waited ",
                 std::chrono::duration<double, std::milli>(counts_.longestWait).count());
  }

 private:
  struct Counts {
    std::uint64_t handled = 0;
    std::uint64_t misplaced = 0;
    Clock::duration longestWait{};
  };

  LoggerIF* log_ = nullptr;
  SinkPtr self_;
  std::size_t ballast_ = 0;
  Counts counts_;
  std::string restored_;
};

}  // namespace swapped

SANDSTORM_PLUGIN_CLASS(swapped::Source, "swapped.Source")
SANDSTORM_PLUGIN_CLASS(swapped::Counter, "swapped.Counter")
