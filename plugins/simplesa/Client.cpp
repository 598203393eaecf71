// The stages that offer load and pass it on.
#include "Client.h"

namespace seda::sandstorm::simplesa {

/// The same, with three classes of request.
class MulticlassClient final : public Client {
 public:
  MulticlassClient() : Client({0.7, 0.2, 0.1}, {5000, 1000, 200}) {}
};

/// Passes messages to `next_handler`, and answers those that it refuses.
class Receiver final : public EventHandlerIF {
 public:
  void init(ConfigDataIF& config) override {
    next_ = config.getManager().getStage(config.requireString("next_handler"))->getSink();
  }

  void handleEvent(EventPtr event) override {
    if (!next_->enqueue_lossy(event)) reply(std::move(event), Message::Status::Refused);
  }

 private:
  SinkPtr next_;
};

}  // namespace seda::sandstorm::simplesa

SANDSTORM_PLUGIN_CLASS(seda::sandstorm::simplesa::Client, "ClientStage")
SANDSTORM_PLUGIN_CLASS(seda::sandstorm::simplesa::MulticlassClient, "ClientStageMulticlass")
SANDSTORM_PLUGIN_CLASS(seda::sandstorm::simplesa::Receiver, "RecvStage")
