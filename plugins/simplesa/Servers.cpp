// The stages that serve a client's messages, each at a different kind of cost.
#include <array>
#include <atomic>
#include <fstream>
#include <random>
#include <thread>

#include "Message.h"

namespace seda::sandstorm::simplesa {

using namespace api;
using Seconds = std::chrono::duration<double>;

namespace {

/// By the clock, as the original does, so a thread that is preempted computes less.
void spin(Seconds span) {
  for (const auto start = std::chrono::steady_clock::now();
       std::chrono::steady_clock::now() - start < span;) {
  }
}

void spinAtRandom(double perSecond) {
  thread_local std::mt19937 random(std::random_device{}());
  spin(Seconds(std::exponential_distribution(perSecond)(random)));
}

}  // namespace

class Server : public EventHandlerIF {
 public:
  void handleEvent(EventPtr event) override {
    const bool served = serve(messageOf(event));
    reply(std::move(event), served ? Message::Status::Served : Message::Status::Failed);
  }

 private:
  virtual bool serve(const Message& message) = 0;
};

/// Computes for `cpu_time` milliseconds.
class ConstCpu final : public Server {
  void init(ConfigDataIF& config) override { cost_ = Seconds(readNumber(config, "cpu_time", 0) / 1000); }

  bool serve(const Message& /*message*/) override {
    spin(cost_);
    return true;
  }

  Seconds cost_{};
};

/// Sleeps for `sleep_time` milliseconds.
class Sleep final : public Server {
  void init(ConfigDataIF& config) override { cost_ = Seconds(readNumber(config, "sleep_time", 0) / 1000); }

  bool serve(const Message& /*message*/) override {
    std::this_thread::sleep_for(cost_);
    return true;
  }

  Seconds cost_{};
};

/// Computes for an exponential time, `mu` messages a second on average.
class ExpCpu final : public Server {
  void init(ConfigDataIF& config) override { mu_ = readNumber(config, "mu", 0.001); }

  bool serve(const Message& /*message*/) override {
    spinAtRandom(mu_);
    return true;
  }

  double mu_ = 0;
};

/// Releases messages one at a time, and gives each the `mu` of its place in a cycle. The runtime calls a
/// sorter from one thread at a time, so the count is exact however many threads serve.
class Schedule final : public BatchSorterIF {
 public:
  /// `sched` is a list of COUNT:MU.
  explicit Schedule(const ConfigDataIF& config) : log_(config.getStage()->getLogger()) {
    for (const std::string& text : config.getStringList("sched")) {
      Phase& phase = phases_.emplace_back();
      char colon = 0;
      std::istringstream in(text);
      if (!(in >> phase.count >> colon >> phase.mu) || !in.eof() || colon != ':' || phase.count < 1 ||
          phase.mu < 0.001)
        throw ConfigException("'" + text + "' in the initarg sched is not COUNT:MU, such as 1000:128.0");
    }
    if (phases_.empty()) throw ConfigException("the initarg sched is required, such as 1000:128.0 1000:32.0");
  }

  void init(StageWrapperIF& stage, ManagerIF& /*manager*/) override { source_ = stage.getSource().get(); }

  std::shared_ptr<BatchDescrIF> nextBatch(int timeoutMillis) override {
    auto batch = std::make_shared<Single>();
    batch->event = source_->blocking_dequeue(timeoutMillis);
    if (!batch->event) return nullptr;
    if (auto* message = event_cast<Message>(batch->event)) message->mu = nextMu();
    return batch;
  }

 private:
  struct Phase {
    std::int64_t count = 0;
    double mu = 0;
  };

  struct Single final : BatchDescrIF {
    EventBatch getBatch() override { return {&event, 1}; }
    EventPtr event;
  };

  double nextMu() {
    if (done_ == phases_[phase_].count) {
      done_ = 0;
      phase_ = (phase_ + 1) % phases_.size();
    }
    if (done_++ == 0) log_.info("mu is now ", phases_[phase_].mu);
    return phases_[phase_].mu;
  }

  const LoggerIF& log_;
  SourceIF* source_ = nullptr;
  std::vector<Phase> phases_;
  std::size_t phase_ = 0;
  std::int64_t done_ = 0;
};

/// As ExpCpu, with a `mu` that follows `sched`.
class ScheduledExpCpu final : public Server {
  void init(ConfigDataIF& config) override {
    config.getStage()->getWrapper()->setBatchSorter(std::make_shared<Schedule>(config));
  }

  bool serve(const Message& message) override {
    spinAtRandom(message.mu);
    return true;
  }
};

/// Reads `filename` a thousand times. If it cannot, the run goes on, and the client counts the message as
/// failed.
class FileIo final : public Server {
  static constexpr int kReadings = 1000;

  void init(ConfigDataIF& config) override {
    path_ = config.getManager().getConfig().resolvePath(config.requireString("filename"));
    log_ = &config.getStage()->getLogger();
  }

  bool serve(const Message& /*message*/) override {
    std::ifstream file(path_, std::ios::binary);
    std::array<char, 8192> block{};
    for (int reading = 0; reading < kReadings && file; ++reading) {
      while (file.read(block.data(), block.size())) {
      }
      if (file.bad()) break;
      file.clear();
      file.seekg(0);
    }
    if (!file && !warned_.exchange(true))
      log_->warn("messages fail, because ", path_,
                 " cannot be read: ", std::generic_category().message(errno), "; set filename");
    return !file.fail();
  }

  std::string path_;
  const LoggerIF* log_ = nullptr;
  std::atomic<bool> warned_{false};
};

}  // namespace seda::sandstorm::simplesa

SANDSTORM_PLUGIN_CLASS(seda::sandstorm::simplesa::ConstCpu, "ProcessStageConstCPU")
SANDSTORM_PLUGIN_CLASS(seda::sandstorm::simplesa::Sleep, "ProcessStageSleep")
SANDSTORM_PLUGIN_CLASS(seda::sandstorm::simplesa::ExpCpu, "ProcessStageExpCPU")
SANDSTORM_PLUGIN_CLASS(seda::sandstorm::simplesa::ScheduledExpCpu, "ProcessStageExpCPUSched")
SANDSTORM_PLUGIN_CLASS(seda::sandstorm::simplesa::FileIo, "ProcessStageFileIO")
