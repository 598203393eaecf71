#include <sandstorm/lib/aSocket/detail/ConnectionMaker.h>
#include <sandstorm/lib/aSocket/detail/PacketReader.h>

namespace seda::sandstorm::lib::aSocket {

ATcpConnection::ATcpConnection(const detail::ConnectionParts& parts)
    : server_(parts.server),
      client_(parts.client),
      stream_(std::make_unique<io::Stream>(parts.reactor, parts.peer, parts.clogThreshold)) {}

ATcpConnection::~ATcpConnection() = default;

io::Channel& ATcpConnection::channel() const { return *stream_; }

void ATcpConnection::startReader(api::SinkPtr sink, int readClogTries) {
  if (!sink) throw std::invalid_argument("startReader needs a sink");
  io::Guard guard(*stream_);
  if (stream_->hasHadReader())
    throw std::invalid_argument("startReader has been called on this connection already");
  stream_->setReader(
      guard, std::make_shared<detail::PacketReader>(shared_from_this(), std::move(sink), readClogTries));
}

void ATcpConnection::suspendReader() {
  const io::Guard guard(*stream_);
  suspended_ = true;
}

void ATcpConnection::resumeReader() {
  const io::Guard guard(*stream_);
  suspended_ = false;
}

void ATcpConnection::setWriteTimeout(int millis) {
  const io::Guard guard(*stream_);
  stream_->setWriteTimeout(core::Millis(std::max(millis, 0)));
}

std::optional<std::string> ATcpConnection::getFailure() const {
  const io::Guard guard(*stream_);
  return stream_->failure();
}

std::string ATcpConnection::getAddress() const { return stream_->peer().host(); }
int ATcpConnection::getPort() const { return stream_->peer().port(); }

std::string ATcpConnection::toString() const {
  return "ATcpConnection [" + io::hostAndPort(getAddress(), getPort()) + "]";
}

}  // namespace seda::sandstorm::lib::aSocket
