// Servers that send back what they get. Both take the initarg `port`.
#include <sandstorm/api/api.h>
#include <sandstorm/lib/aSocket/aSocket.h>

namespace echo {

using namespace seda::sandstorm::api;
using namespace seda::sandstorm::lib::aSocket;

/// One thread keeps each connection's packets in order.
class Tcp final : public EventHandlerIF, public SingleThreadedEventHandlerIF {
 public:
  void init(ConfigDataIF& config) override {
    self_ = config.getStage()->getSink();
    const auto server = ATcpServerSocket::create(config.getInt("port", 7007), self_);
    if (const auto failure = server->getFailure()) throw std::runtime_error(*failure);
    config.getStage()->getLogger().info("echoing on TCP port ", server->getLocalPort());
  }

  void handleEvent(EventPtr event) override {
    if (const auto* packet = event_cast<ATcpInPacket>(event)) {
      packet->getConnection()->enqueue_lossy(
          packet->getBufferElement());  // it refuses only if the client has gone
    } else if (auto* connection = event_cast<ATcpConnection>(event)) {
      connection->setWriteTimeout(60'000);
      connection->startReader(self_);
    }
  }

 private:
  SinkPtr self_;
};

/// Its stage may have any number of threads.
class Udp final : public EventHandlerIF {
 public:
  void init(ConfigDataIF& config) override {
    const SinkPtr self = config.getStage()->getSink();
    socket_ =
        AUdpSocket::create("", config.getInt("port", 7007), self, AUdpSocket::DEFAULT_MAX_PACKETSIZE, 1024);
    socket_->startReader(self);
    config.getStage()->getLogger().info("echoing on UDP port ", socket_->getLocalPort());
  }

  void handleEvent(EventPtr event) override {
    if (const auto* packet = event_cast<AUdpInPacket>(event))
      socket_->enqueue(
          makeEvent<AUdpPacket>(*packet->getBufferElement(), packet->getAddress(), packet->getPort()));
  }

  void destroy() override { socket_->close(nullptr); }

 private:
  std::shared_ptr<AUdpSocket> socket_;
};

}  // namespace echo

SANDSTORM_PLUGIN_CLASS(echo::Tcp, "echo.Tcp")
SANDSTORM_PLUGIN_CLASS(echo::Udp, "echo.Udp")
