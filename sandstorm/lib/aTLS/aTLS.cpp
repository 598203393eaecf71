#include <sandstorm/core/spi/Host.h>
#include <sandstorm/lib/aSocket/detail/Connector.h>
#include <sandstorm/lib/aSocket/detail/Listener.h>
#include <sandstorm/lib/aTLS/aTLS.h>
#include <sandstorm/lib/aTLS/detail/Credentials.h>

namespace seda::sandstorm::lib::aTLS {

bool aTLSConnection::isResumed() const {
  const io::Guard guard(stream());
  return stream().isResumed();
}

std::shared_ptr<aTLSServerSocket> aTLSServerSocket::create(api::ManagerIF& manager, api::SinkPtr sink,
                                                           int port, int writeClogThreshold) {
  const auto host = core::findHost(&manager);
  return aSocket::detail::Listener::open<aTLSServerSocket>(
      {.reactor = host->service<io::Reactor>(),
       .port = port,
       .sink = std::move(sink),
       .clogThreshold = writeClogThreshold,
       .maker = host->service<detail::Credentials>()->forServer()});
}

std::shared_ptr<aTLSClientSocket> aTLSClientSocket::create(const std::string& host, int port,
                                                           api::SinkPtr sink, int writeClogThreshold,
                                                           int connectClogTries) {
  const auto runtime = core::findHost();
  return aSocket::detail::Connector::open<aTLSClientSocket>(
      {runtime->service<io::Reactor>(), host, port, std::move(sink), writeClogThreshold, connectClogTries,
       runtime->service<detail::Credentials>()->forClientOf(host, port)});
}

}  // namespace seda::sandstorm::lib::aTLS
