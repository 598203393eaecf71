#include <unordered_map>

#include "Client.h"
#include "Frames.h"

namespace seda::sandstorm::simplesa {

using namespace lib::aSocket;

/// simple-p2p's client. It sends to `host` over TCP, with the random gaps of a Poisson process.
class RemoteClient final : public Client {
 public:
  void handleEvent(EventPtr event) override {
    if (const auto* packet = event_cast<ATcpInPacket>(event)) {
      for (const Frame& frame : framesOf(*packet)) takeReply(frame);
    } else if (event_cast<ATcpConnection>(event) != nullptr) {
      connection_ = std::dynamic_pointer_cast<ATcpConnection>(event);
      connection_->startReader(stage_->getSink());
      begin();
    } else if (const auto* failure = event_cast<ATcpConnectFailedEvent>(event)) {
      giveUp(failure->getMessage());
    } else if (event_cast<SinkClosedEvent>(event) != nullptr) {
      if (!unanswered_.empty()) giveUp("the server has closed the connection");
    } else {
      Client::handleEvent(std::move(event));
    }
  }

 private:
  void connect(ConfigDataIF& config) override {
    config_ = &config;
    stage_ = config.getStage();
    ATcpClientSocket::create(config.getString("host", "localhost"), readPort(config), stage_->getSink());
  }

  void offer(const std::shared_ptr<Message>& message) override {
    unanswered_[nextNumber_] = message;
    if (!connection_->enqueue_lossy(Frame{nextNumber_++}.toBuffer()))
      giveUp("the server has closed the connection");
  }

  double drawGap() override { return std::exponential_distribution()(gapSource_); }

  void takeReply(const Frame& frame) {
    auto entry = unanswered_.extract(frame.number);
    if (!entry) return giveUp("the server has answered a message that was not sent");
    reply(std::move(entry.mapped()), frame.isRefused ? Message::Status::Refused : Message::Status::Served);
  }

  void giveUp(const std::string& cause) {
    if (!std::exchange(hasGivenUp_, true)) stage_->getLogger().error(cause);
    config_->getManager().shutdown(1);
  }

  ConfigDataIF* config_ = nullptr;
  StagePtr stage_;
  std::shared_ptr<ATcpConnection> connection_;
  std::unordered_map<std::uint32_t, EventPtr> unanswered_;
  std::uint32_t nextNumber_ = 0;
  std::mt19937 gapSource_{std::random_device()()};  ///< Else clients that start together would send in step.
  bool hasGivenUp_ = false;
};

}  // namespace seda::sandstorm::simplesa

SANDSTORM_PLUGIN_CLASS(seda::sandstorm::simplesa::RemoteClient, "SimpleP2PClient")
