#include "Frames.h"

namespace seda::sandstorm::simplesa {

using namespace api;
using namespace lib::aSocket;

/// Passes messages to `next_handler`, and answers those that it refuses. The original's two benchmarks each
/// have a class of this name. simple-sa's gets its messages from a client stage, and simple-p2p's from a TCP
/// port.
class Receiver final : public EventHandlerIF {
 public:
  void init(ConfigDataIF& config) override {
    const StagePtr stage = config.getStage();
    self_ = stage->getSink();
    next_ = config.getManager().getStage(config.requireString("next_handler"))->getSink();
    const auto isClient = [](const StageDescr& other) { return other.initargs.contains("recv_handler"); };
    if (std::ranges::any_of(config.getManager().getConfig().getStages(), isClient)) return;
    const auto server = ATcpServerSocket::create(readPort(config), self_);
    if (const auto failure = server->getFailure()) throw std::runtime_error(*failure);
    stage->getLogger().info("listening on port ", server->getLocalPort());
  }

  void handleEvent(EventPtr event) override {
    if (event_cast<Message>(event) != nullptr) return pass(std::move(event));
    if (auto* connection = event_cast<ATcpConnection>(event)) return connection->startReader(self_);
    const auto packet = std::dynamic_pointer_cast<ATcpInPacket>(event);
    if (!packet) return;
    for (const Frame& frame : framesOf(*packet)) {
      const auto message = makeEvent<Message>();
      // While the packet is held, a client that has closed its side still gets the reply.
      message->client = core::makeSink([packet, number = frame.number](const EventPtr& answered) {
        const bool isRefused = messageOf(answered).status != Message::Status::Served;
        packet->getConnection()->enqueue_lossy(Frame{number, isRefused}.toBuffer());
      });
      pass(message);
    }
  }

 private:
  void pass(EventPtr message) const {
    if (!next_->enqueue_lossy(message)) reply(std::move(message), Message::Status::Refused);
  }

  SinkPtr self_;
  SinkPtr next_;
};

}  // namespace seda::sandstorm::simplesa

SANDSTORM_PLUGIN_CLASS(seda::sandstorm::simplesa::Receiver, "RecvStage")
