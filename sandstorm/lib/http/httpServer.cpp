#include <sandstorm/core/spi/Host.h>
#include <sandstorm/lib/aSocket/detail/Listener.h>
#include <sandstorm/lib/aTLS/aTLS.h>
#include <sandstorm/lib/aTLS/detail/Credentials.h>
#include <sandstorm/lib/http/detail/Session.h>
#include <sandstorm/lib/http/httpServer.h>

namespace seda::sandstorm::lib::http {
namespace {

using aSocket::detail::Listener;
using aSocket::detail::ListenOptions;

ListenOptions listenOptions(core::Host& host, api::SinkPtr sink, const httpServer::Options& options) {
  const auto adopt = [limits = detail::Limits(host.getConfig()), budget = host.service<detail::BodyBudget>(),
                      hasSpoken = options.deferAccept](const auto& connection,
                                                       const api::SinkPtr& clientSink) {
    detail::Session::start(connection, clientSink, limits, budget, hasSpoken);
  };
  return {.reactor = host.service<io::Reactor>(),
          .port = options.port,
          .sink = std::move(sink),
          .maxConnections = options.maxConnections,
          .bindAddress = options.bindAddress,
          .deferAccept = options.deferAccept,
          .adopt = adopt};
}

}  // namespace

std::shared_ptr<httpServer> httpServer::create(api::ManagerIF& manager, api::SinkPtr clientSink, int port) {
  return create(manager, std::move(clientSink), Options{.port = port});
}

std::shared_ptr<httpServer> httpServer::create(api::ManagerIF& manager, api::SinkPtr clientSink,
                                               const Options& options) {
  return std::make_shared<httpServer>(Listener::open<aSocket::ATcpServerSocket>(
      listenOptions(*core::findHost(&manager), std::move(clientSink), options)));
}

std::shared_ptr<httpSecureServer> httpSecureServer::create(api::ManagerIF& manager, api::SinkPtr clientSink,
                                                           int port) {
  return create(manager, std::move(clientSink), Options{.port = port});
}

std::shared_ptr<httpSecureServer> httpSecureServer::create(api::ManagerIF& manager, api::SinkPtr clientSink,
                                                           const Options& options) {
  const auto host = core::findHost(&manager);
  ListenOptions listen = listenOptions(*host, std::move(clientSink), options);
  listen.maker = host->service<aTLS::detail::Credentials>()->forServer();
  return std::make_shared<httpSecureServer>(Listener::open<aTLS::aTLSServerSocket>(listen));
}

}  // namespace seda::sandstorm::lib::http
