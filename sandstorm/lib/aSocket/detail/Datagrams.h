#pragma once

#include <sandstorm/lib/aSocket/AUdpSocket.h>
#include <sandstorm/lib/io/BoundPort.h>
#include <sandstorm/lib/io/Channel.h>
#include <sandstorm/lib/io/HeldSink.h>

namespace seda::sandstorm::lib::aSocket::detail {

/// The working part of an AUdpSocket. It keeps the peer itself, because Linux takes a port that it has chosen
/// away again when a socket disconnects.
class Datagrams final : public io::Channel {
 public:
  Datagrams(std::shared_ptr<io::Reactor> reactor, const std::string& host, int port, api::SinkPtr compQ,
            int maxPacketSize, int clogThreshold);

  void startReader(api::SinkPtr sink, int clogTries);
  void connect(const std::string& host, int port);
  void disconnect();

  std::optional<io::Address> peer();
  [[nodiscard]] const io::Address& local() const { return local_; }
  [[nodiscard]] std::int64_t sequenceNumber() const { return sequenceNumber_; }

  [[nodiscard]] io::Write prepare(const api::EventPtr& event) const override;

 private:
  /// There is one for each Connect in the queue of writes.
  struct PeerChange {
    bool known = false;
    std::optional<io::Address> peer{};
    std::string error{};
  };

  void onCue(io::Guard& guard, io::Cue cue) override;
  void settle(io::Guard& guard) override;
  void onUndelivered(io::Guard& guard, const api::SinkIF& sink, const api::EventPtr& event,
                     bool sinkClosed) override;
  void transmit(io::Guard& guard) override;
  [[nodiscard]] std::string describe() const override { return "UDP port " + std::to_string(local_.port()); }
  void shutDown(io::Guard& guard) override;
  bool putsOffClosing() override { return port_.putsOffClosing(); }

  std::shared_ptr<PeerChange> queuePeerChange(PeerChange change);
  void resolved(PeerChange& change, const std::vector<io::Address>& addresses, const std::string& error);
  bool changePeer(io::Guard& guard);
  bool sendFront(io::Guard& guard);
  [[nodiscard]] bool wantsInput() const;
  bool receive(io::Guard& guard);
  [[nodiscard]] std::shared_ptr<AUdpSocket> socket() const;

  io::BoundPort port_{*this};
  io::Address local_;
  io::HeldSink compQ_;
  const std::size_t maxPacketSize_;
  std::shared_ptr<AUdpSocket> inUse_;  ///< Its owner, while it reads or writes.
  io::HeldSink reader_;
  int clogTries_ = -1;
  std::optional<io::Address> peer_;
  std::list<std::shared_ptr<PeerChange>> peerChanges_;
  std::atomic<std::int64_t> sequenceNumber_{1};
};

}  // namespace seda::sandstorm::lib::aSocket::detail
