#pragma once

#include <sandstorm/lib/aSocket/aSocketInPacket.h>
#include <sandstorm/lib/aSocket/aSocketSink.h>

#include <atomic>
#include <optional>

namespace seda::sandstorm::lib::io {
class Stream;
}

namespace seda::sandstorm::lib::aSocket {

class ATcpClientSocket;
class ATcpServerSocket;
namespace detail {
struct ConnectionParts;
class PacketReader;
}  // namespace detail

/// An established connection. It arrives as an event, and is the sink for what is to be sent. One with no
/// reader and nothing to send closes when its last handle goes.
class ATcpConnection : public aSocketSink,
                       public virtual api::QueueElementIF,
                       public std::enable_shared_from_this<ATcpConnection> {
 public:
  /// For the libraries.
  explicit ATcpConnection(const detail::ConnectionParts& parts);
  [[nodiscard]] io::Stream& stream() const { return *stream_; }
  ~ATcpConnection() override;

  /// Sends `sink` an ATcpInPacket for each read, and SinkClosedEvent when the peer has no more to send or the
  /// connection fails. After the peer's end, the connection takes replies until its packets have been
  /// released.
  ///
  /// While `sink` refuses a packet or holds `aSocket.maxQueuedPackets` events, reading pauses. With
  /// `readClogTries` of 0 or more, a packet is dropped after that many failed retries instead.
  /// Throws std::invalid_argument for a null sink or a second call.
  void startReader(api::SinkPtr sink, int readClogTries = -1);

  /// For a reader that cannot get rid of its output: TCP then pushes back on the peer.
  void suspendReader();
  void resumeReader();

  /// Fails the connection if writes wait this long with no progress. By default there is no limit until
  /// close(), and `aSocket.closeTimeout` from then on.
  void setWriteTimeout(int millis);

  /// Why the connection has failed, as by a reset or a truncated TLS stream. At a SinkClosedEvent, nullopt
  /// means that all of the peer's data has come.
  [[nodiscard]] std::optional<std::string> getFailure() const;

  /// Of the peer.
  [[nodiscard]] std::string getAddress() const;
  [[nodiscard]] int getPort() const;

  /// The one that it came from. The other is null.
  [[nodiscard]] const std::shared_ptr<ATcpServerSocket>& getServerSocket() const { return server_; }
  [[nodiscard]] const std::shared_ptr<ATcpClientSocket>& getClientSocket() const { return client_; }

  /// The number that the next packet will have.
  [[nodiscard]] std::int64_t getSequenceNumber() const { return sequenceNumber_; }

  [[nodiscard]] std::string toString() const override;

 private:
  friend class detail::PacketReader;

  [[nodiscard]] io::Channel& channel() const override;

  const std::shared_ptr<ATcpServerSocket> server_;
  const std::shared_ptr<ATcpClientSocket> client_;
  const std::unique_ptr<io::Stream> stream_;
  std::atomic<std::int64_t> sequenceNumber_{1};
  bool suspended_ = false;  ///< Under the stream's lock.
};

/// Up to 16384 bytes that a connection has read. A stage of any number of threads handles a connection's
/// packets in order, one at a time, and then its SinkClosedEvent.
class ATcpInPacket final : public aSocketInPacket, public api::KeyedQueueElementIF {
 public:
  ATcpInPacket(std::shared_ptr<ATcpConnection> connection, std::shared_ptr<core::BufferElement> buffer,
               std::int64_t sequenceNumber = 0, std::shared_ptr<void> lease = nullptr)
      : aSocketInPacket(std::move(buffer), sequenceNumber, std::move(lease)),
        connection_(std::move(connection)) {}

  [[nodiscard]] const std::shared_ptr<ATcpConnection>& getConnection() const { return connection_; }

  [[nodiscard]] std::uint64_t getKey() const override { return api::detail::keyOfConnection(connection_); }

 private:
  std::shared_ptr<ATcpConnection> connection_;
};

}  // namespace seda::sandstorm::lib::aSocket
