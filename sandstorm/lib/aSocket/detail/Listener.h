#pragma once

#include <sandstorm/lib/aSocket/ATcpServerSocket.h>
#include <sandstorm/lib/aSocket/detail/ConnectionMaker.h>
#include <sandstorm/lib/io/BoundPort.h>
#include <sandstorm/lib/io/HeldSink.h>

namespace seda::sandstorm::lib::aSocket::detail {

struct ListenOptions {
  std::shared_ptr<io::Reactor> reactor;
  int port = 0;
  api::SinkPtr sink;
  int clogThreshold = -1;
  int maxConnections = -1;
  std::optional<std::string> bindAddress{};  ///< By default the config's.
  bool deferAccept = false;                  ///< See httpServer::Options.
  std::shared_ptr<const ConnectionMaker> maker = std::make_shared<ConnectionMaker>();

  /// If set, it is given each connection instead of the sink, with no lock held.
  std::function<void(const std::shared_ptr<ATcpConnection>&, api::SinkPtr)> adopt{};
};

/// The working part of an ATcpServerSocket.
class Listener final : public io::Endpoint {
 public:
  template <class Socket>
  static std::shared_ptr<Socket> open(const ListenOptions& options) {
    auto socket = std::make_shared<Socket>(options);
    static_cast<ATcpServerSocket&>(*socket).listener_->start(socket);
    return socket;
  }

  explicit Listener(ListenOptions options);

  void setSink(api::SinkPtr sink);
  void setSuspended(bool suspended);
  void setMaxConnections(int most);
  void close();

  [[nodiscard]] int requestedPort() const { return options_.port; }
  [[nodiscard]] const io::Address& local() const { return local_; }
  [[nodiscard]] const std::optional<std::string>& failure() const { return failure_; }

 private:
  struct Arrival;

  void start(const std::shared_ptr<ATcpServerSocket>& face);
  void tellOutcome(io::Guard& guard);
  void onCue(io::Guard& guard, io::Cue cue) override;
  void settle(io::Guard& guard) override;
  void count(Census& census) const override;
  void onUndelivered(io::Guard& guard, const api::SinkIF& sink, const api::EventPtr& event,
                     bool sinkClosed) override;

  [[nodiscard]] bool mayAccept() const;
  void acceptSome();
  bool acceptOne(io::Guard& guard);
  std::shared_ptr<void> countIn(io::Guard& guard, int& counter);
  void establish(Arrival& arrival);
  void announce(const std::shared_ptr<ATcpConnection>& connection, const api::SinkPtr& sink,
                const std::string& error);
  void stopListening(io::Guard& guard, bool tell);

  io::HeldSink sink_;
  const ListenOptions options_;  ///< Without the sink.
  io::BoundPort port_{*this};
  api::EventPtr outcome_;  ///< Of start(), until its handler is sure to be the one that gets it.
  io::Address local_;
  std::optional<std::string> failure_;
  std::weak_ptr<ATcpServerSocket> face_;
  int maxConnections_;
  int connections_ = 0;
  int unannounced_ = 0;
  core::TimePoint lastAccept_;
  bool suspended_ = false;
  bool accepting_ = false;    ///< A thread is in acceptSome(), and will wait for more when it has done.
  bool moreMayWait_ = false;  ///< The last batch was a full one.
  core::TimePoint restUntil_;
};

}  // namespace seda::sandstorm::lib::aSocket::detail
