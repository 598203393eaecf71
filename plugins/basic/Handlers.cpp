// The three handlers of Java Sandstorm's first example. Each logs every event that it gets.
#include <sandstorm/api/api.h>
#include <sandstorm/core/core.h>

#include <chrono>
#include <thread>

namespace seda::sandstorm::basic {

using namespace api;
using std::chrono::milliseconds;

/// Logs each event and drops it.
class DevNullHandler : public EventHandlerIF {
 public:
  void init(ConfigDataIF& config) override { log_ = &config.getStage()->getLogger(); }
  void handleEvent(EventPtr event) override { log_->info("got ", event->toString()); }

 protected:
  [[nodiscard]] const LoggerIF& log() const { return *log_; }

 private:
  const LoggerIF* log_ = nullptr;
};

/// Also passes events on to the stage `next_handler`.
class Forwarder : public DevNullHandler {
 public:
  void init(ConfigDataIF& config) override {
    DevNullHandler::init(config);
    next_ = config.getManager().getStage(config.requireString("next_handler"))->getSink();
  }

 protected:
  void forward(EventPtr event) {
    if (!next_->enqueue_lossy(std::move(event))) log().warn("the next stage refused an event");
  }

 private:
  SinkPtr next_;
};

/// Sends a buffer on every `delay` milliseconds.
class TimerHandler final : public Forwarder {
 public:
  void init(ConfigDataIF& config) override {
    Forwarder::init(config);
    delay_ = config.getInt("delay");
    if (delay_ < 0) throw ConfigException("TimerHandler needs the initarg delay, of 0 or more milliseconds");
    self_ = config.getStage()->getSink();
    timer_.registerEvent(delay_, tick_, self_);
  }

  void handleEvent(EventPtr event) override {
    Forwarder::handleEvent(event);
    if (event == tick_) timer_.registerEvent(delay_, tick_, self_);
    forward(std::move(event));
  }

 private:
  const EventPtr tick_ = makeEvent<core::BufferElement>(200);
  int delay_ = 0;
  SinkPtr self_;
  core::ssTimer timer_;
};

/// Stands in for real work: it computes for `cpu1` milliseconds, sleeps for `sleep` and computes for `cpu2`.
class GenericHandler final : public Forwarder {
 public:
  void init(ConfigDataIF& config) override {
    Forwarder::init(config);
    before_ = milliseconds(config.getInt("cpu1", 0));
    sleep_ = milliseconds(config.getInt("sleep", 0));
    after_ = milliseconds(config.getInt("cpu2", 0));
  }

  void handleEvent(EventPtr event) override {
    Forwarder::handleEvent(event);
    compute(before_);
    std::this_thread::sleep_for(sleep_);
    compute(after_);
    forward(std::move(event));
  }

 private:
  static void compute(milliseconds span) {
    const auto end = std::chrono::steady_clock::now() + span;
    while (std::chrono::steady_clock::now() < end) {
    }
  }

  milliseconds before_{};
  milliseconds sleep_{};
  milliseconds after_{};
};

}  // namespace seda::sandstorm::basic

SANDSTORM_PLUGIN_CLASS(seda::sandstorm::basic::DevNullHandler, "DevNullHandler")
SANDSTORM_PLUGIN_CLASS(seda::sandstorm::basic::TimerHandler, "TimerHandler")
SANDSTORM_PLUGIN_CLASS(seda::sandstorm::basic::GenericHandler, "GenericHandler")
