#include "Intake.h"

namespace seda::sandstorm::nats {

/// Feeds `next_handler` from a subject. Its own queue gets only the runtime's signals.
class Receiver final : public api::EventHandlerIF, public api::SingleThreadedEventHandlerIF {
 public:
  void init(api::ConfigDataIF& config) override {
    const api::StagePtr stage = config.getStage();
    api::ManagerIF& manager = config.getManager();
    settings_.emplace(config);
    intake_.emplace(*settings_, Intake::Options(config, *settings_), stage->getLogger());

    manager.getSignalMgr().registerSignal(api::ShutdownSignal(), stage->getSink());
    // Other stages may register their codecs in `init`. One that is made later has missed that signal.
    if (manager.getConfig().contains("stages." + stage->getName() + ".class")) {
      manager.getSignalMgr().registerSignal(api::StagesInitializedSignal(), stage->getSink());
    } else {
      intake_->startPulling();
    }

    const auto publish = [&](const char* name, auto read) {
      manager.getProfiler().add(stage->getName() + " NATS " + name,
                                [this, read] { return static_cast<int>((*intake_.*read)()); });
    };
    publish("connected", &Intake::isConnected);
    publish("lag", &Intake::lag);
    publish("held", &Intake::held);
    publish("redeliveries", &Intake::redeliveries);
    publish("dead letters", &Intake::deadLetters);
  }

  void handleEvent(api::EventPtr event) override {
    if (api::event_cast<api::StagesInitializedSignal>(event) != nullptr) return intake_->startPulling();
    if (api::event_cast<api::ShutdownSignal>(event) != nullptr) return intake_->stopPulling();
    throw api::UnknownEventException("a NATS receiver takes no events, but got " + event->toString());
  }

  std::string saveState() override {
    throw std::runtime_error(
        "the messages that a NATS receiver holds would be delivered twice; reload instead");
  }

  void destroy() override { intake_.reset(); }

 private:
  std::optional<Settings> settings_;
  std::optional<Intake> intake_;
};

}  // namespace seda::sandstorm::nats

SANDSTORM_PLUGIN_CLASS(seda::sandstorm::nats::Receiver, "sandstorm.nats.Receiver")
