#include <sandstorm/core/spi/Host.h>
#include <sandstorm/lib/aSocket/detail/Datagrams.h>

namespace seda::sandstorm::lib::aSocket {

std::shared_ptr<AUdpSocket> AUdpSocket::create(const std::string& localAddress, int localPort,
                                               api::SinkPtr compQ, int maxPacketSize,
                                               int writeClogThreshold) {
  if (maxPacketSize < 1) throw std::invalid_argument("maxPacketSize must be at least 1");
  const auto reactor = core::findHost()->service<io::Reactor>();
  const std::string& host = localAddress.empty() ? reactor->settings().bindAddress : localAddress;
  auto socket = std::make_shared<AUdpSocket>(std::make_unique<detail::Datagrams>(
      reactor, host, localPort, std::move(compQ), maxPacketSize, writeClogThreshold));
  socket->datagrams_->setFace(socket, socket->userTag);
  return socket;
}

AUdpSocket::AUdpSocket(std::unique_ptr<detail::Datagrams> datagrams) : datagrams_(std::move(datagrams)) {}
AUdpSocket::~AUdpSocket() = default;

io::Channel& AUdpSocket::channel() const { return *datagrams_; }

void AUdpSocket::startReader(api::SinkPtr sink, int readClogTries) {
  datagrams_->startReader(std::move(sink), readClogTries);
}
void AUdpSocket::connect(const std::string& host, int port) {
  datagrams_->connect(host, io::checkedPort(port));
}
void AUdpSocket::disconnect() { datagrams_->disconnect(); }

std::optional<std::string> AUdpSocket::getAddress() const {
  const std::optional<io::Address> peer = datagrams_->peer();
  return peer ? std::optional(peer->host()) : std::nullopt;
}

int AUdpSocket::getPort() const {
  const std::optional<io::Address> peer = datagrams_->peer();
  return peer ? peer->port() : -1;
}

std::string AUdpSocket::getLocalAddress() const { return datagrams_->local().host(); }
int AUdpSocket::getLocalPort() const { return datagrams_->local().port(); }
std::int64_t AUdpSocket::getSequenceNumber() const { return datagrams_->sequenceNumber(); }

}  // namespace seda::sandstorm::lib::aSocket
