#include <sandstorm/core/spi/Host.h>
#include <sandstorm/lib/aSocket/detail/Listener.h>

namespace seda::sandstorm::lib::aSocket {

std::shared_ptr<ATcpServerSocket> ATcpServerSocket::create(int port, api::SinkPtr compQ,
                                                           int writeClogThreshold) {
  return detail::Listener::open<ATcpServerSocket>({.reactor = core::findHost()->service<io::Reactor>(),
                                                   .port = port,
                                                   .sink = std::move(compQ),
                                                   .clogThreshold = writeClogThreshold});
}

ATcpServerSocket::ATcpServerSocket(const detail::ListenOptions& options)
    : listener_(std::make_unique<detail::Listener>(options)) {}

ATcpServerSocket::~ATcpServerSocket() = default;

void ATcpServerSocket::suspendAccept() { listener_->setSuspended(true); }
void ATcpServerSocket::resumeAccept() { listener_->setSuspended(false); }
void ATcpServerSocket::registerSink(api::SinkPtr compQ) { listener_->setSink(std::move(compQ)); }
void ATcpServerSocket::setMaxConnections(int most) { listener_->setMaxConnections(most); }
void ATcpServerSocket::close() { listener_->close(); }
int ATcpServerSocket::getPort() const { return listener_->requestedPort(); }
int ATcpServerSocket::getLocalPort() const { return getFailure() ? -1 : listener_->local().port(); }
std::optional<std::string> ATcpServerSocket::getFailure() const { return listener_->failure(); }
std::string ATcpServerSocket::getLocalAddress() const {
  return getFailure() ? "" : listener_->local().host();
}

}  // namespace seda::sandstorm::lib::aSocket
