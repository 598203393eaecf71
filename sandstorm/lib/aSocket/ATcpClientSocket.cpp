#include <sandstorm/core/spi/Host.h>
#include <sandstorm/lib/aSocket/detail/Connector.h>

namespace seda::sandstorm::lib::aSocket {

std::shared_ptr<ATcpClientSocket> ATcpClientSocket::create(const std::string& host, int port,
                                                           api::SinkPtr compQ, int writeClogThreshold,
                                                           int connectClogTries) {
  return detail::Connector::open<ATcpClientSocket>({core::findHost()->service<io::Reactor>(), host, port,
                                                    std::move(compQ), writeClogThreshold, connectClogTries});
}

ATcpClientSocket::ATcpClientSocket(const detail::ConnectOptions& options)
    : connector_(std::make_unique<detail::Connector>(options)) {}

ATcpClientSocket::~ATcpClientSocket() = default;

const std::string& ATcpClientSocket::getAddress() const { return connector_->options().host; }
int ATcpClientSocket::getPort() const { return connector_->options().port; }

}  // namespace seda::sandstorm::lib::aSocket
