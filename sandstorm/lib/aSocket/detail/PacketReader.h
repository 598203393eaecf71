#pragma once

#include <sandstorm/lib/aSocket/ATcpConnection.h>
#include <sandstorm/lib/io/Stream.h>

namespace seda::sandstorm::lib::aSocket::detail {

/// Turns a connection's input into the events that ATcpConnection::startReader promises.
class PacketReader final : public io::StreamReader {
 public:
  /// Needs the stream's lock.
  PacketReader(std::shared_ptr<ATcpConnection> connection, api::SinkPtr sink, int clogTries);

  bool settle(io::Guard& guard) override;
  void onBytes(io::Guard& guard, std::span<const std::uint8_t> bytes) override;
  void onEnd(io::Guard& guard, bool cutOff) override;
  void onClosed(io::Guard& guard, bool byRequest) override;
  void onUndelivered(io::Guard& guard, const api::SinkIF& sink, const api::EventPtr& event,
                     bool sinkClosed) override;

  void count(io::Endpoint::Census& census) const override;

 private:
  [[nodiscard]] bool awaitsFirstWords() const;
  bool waitsForOwnPackets();
  void tellOfEnd(io::Guard& guard);

  const std::shared_ptr<ATcpConnection> connection_;  ///< A cycle, which lasts until the connection closes.
  io::Stream& stream_;
  const api::SinkPtr sink_;
  const int clogTries_;

  /// Shared with the packets until the peer's end. When the last has gone, the connection closes.
  std::shared_ptr<void> packetLease_;
  core::TimePoint closeBy_ = core::kNever;
  core::TimePoint firstWordsBy_;  ///< Until it has read anything.
  std::weak_ptr<void> ownBacklog_;
  bool toldOfEnd_ = false;
};

}  // namespace seda::sandstorm::lib::aSocket::detail
