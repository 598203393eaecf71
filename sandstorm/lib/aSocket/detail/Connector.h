#pragma once

#include <sandstorm/lib/aSocket/ATcpClientSocket.h>
#include <sandstorm/lib/aSocket/detail/ConnectionMaker.h>
#include <sandstorm/lib/io/HeldSink.h>

namespace seda::sandstorm::lib::aSocket::detail {

struct ConnectOptions {
  std::shared_ptr<io::Reactor> reactor;
  std::string host;
  int port = 0;
  api::SinkPtr sink;
  int clogThreshold = -1;
  int clogTries = -1;
  std::shared_ptr<const ConnectionMaker> maker = std::make_shared<ConnectionMaker>();
};

/// The working part of an ATcpClientSocket.
class Connector final : public io::Endpoint {
 public:
  template <class Socket>
  static std::shared_ptr<Socket> open(const ConnectOptions& options) {
    auto socket = std::make_shared<Socket>(options);
    static_cast<ATcpClientSocket&>(*socket).connector_->start(socket);
    return socket;
  }

  explicit Connector(ConnectOptions options);

  [[nodiscard]] const ConnectOptions& options() const { return options_; }

 private:
  void start(const std::shared_ptr<ATcpClientSocket>& face);
  void onCue(io::Guard& guard, io::Cue cue) override;
  void settle(io::Guard& guard) override;
  void onUndelivered(io::Guard& guard, const api::SinkIF& sink, const api::EventPtr& event,
                     bool sinkClosed) override;

  void resolved(std::vector<io::Address> addresses, const std::string& error);
  void tryNextAddress(io::Guard& guard, std::string lastError);
  void announce(const std::shared_ptr<ATcpConnection>& connection, const std::string& error);
  void fail(io::Guard& guard, const std::string& cause);

  io::HeldSink sink_;
  const ConnectOptions options_;  ///< Without the sink.
  std::weak_ptr<ATcpClientSocket> face_;
  std::shared_ptr<Endpoint> resolving_;  ///< Itself, until the lookup is over or the runtime stops.
  std::vector<io::Address> addresses_;
  std::size_t tried_ = 0;
  core::TimePoint deadline_;
};

}  // namespace seda::sandstorm::lib::aSocket::detail
