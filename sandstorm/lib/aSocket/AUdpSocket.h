#pragma once

#include <sandstorm/lib/aSocket/aSocketErrorEvent.h>
#include <sandstorm/lib/aSocket/aSocketInPacket.h>
#include <sandstorm/lib/aSocket/aSocketSink.h>

#include <optional>

namespace seda::sandstorm::lib::aSocket {

namespace detail {
class Datagrams;
}

/// A datagram socket, and the sink for what it is to send: AUdpPackets, or plain buffers once it is
/// connected. Any number of stages and threads may send on it and handle its packets.
class AUdpSocket final : public aSocketSink {
 public:
  /// No datagram is larger.
  static constexpr int DEFAULT_MAX_PACKETSIZE = 65536;

  /// Binds at once: to `localAddress`, or to `aSocket.bindAddress` if that is "". Port 0 is any free one.
  /// `compQ` hears of connect() and disconnect(). Throws std::system_error, which names the port.
  static std::shared_ptr<AUdpSocket> create(const std::string& localAddress, int localPort,
                                            api::SinkPtr compQ, int maxPacketSize = DEFAULT_MAX_PACKETSIZE,
                                            int writeClogThreshold = -1);
  static std::shared_ptr<AUdpSocket> create(int localPort, api::SinkPtr compQ) {
    return create("", localPort, std::move(compQ));
  }
  static std::shared_ptr<AUdpSocket> create(api::SinkPtr compQ) { return create("", 0, std::move(compQ)); }

  /// For create() alone.
  explicit AUdpSocket(std::unique_ptr<detail::Datagrams> datagrams);
  ~AUdpSocket() override;

  /// Sends `sink` an AUdpInPacket for each datagram. It pauses as ATcpConnection::startReader does, but what
  /// then overflows the kernel's buffer is lost, as UDP allows. Throws std::invalid_argument for a second
  /// call.
  void startReader(api::SinkPtr sink, int readClogTries = -1);

  /// From this point in the queue of writes, plain buffers go to `host`, and only its datagrams are read.
  /// The socket's queue gets AUdpConnectEvent, or AUdpConnectFailedEvent if the name cannot be found.
  /// Both methods throw api::SinkClosedException.
  void connect(const std::string& host, int port);
  void disconnect();

  /// Of the peer: nullopt and -1 unless it is connected.
  [[nodiscard]] std::optional<std::string> getAddress() const;
  [[nodiscard]] int getPort() const;

  [[nodiscard]] std::string getLocalAddress() const;
  [[nodiscard]] int getLocalPort() const;

  /// The number that the next packet will have.
  [[nodiscard]] std::int64_t getSequenceNumber() const;

 private:
  [[nodiscard]] io::Channel& channel() const override;

  const std::unique_ptr<detail::Datagrams> datagrams_;
};

/// A buffer with a destination. The address must be numeric, or the socket throws BadQueueElementException.
class AUdpPacket : public core::BufferElement {
 public:
  /// It shares the bytes of `buffer`, and has its completion queue.
  AUdpPacket(const BufferElement& buffer, std::string toAddress, int toPort)
      : BufferElement(buffer), address(std::move(toAddress)), port(toPort) {}
  AUdpPacket(std::string_view text, std::string toAddress, int toPort, api::SinkPtr completionQueue = nullptr)
      : BufferElement(text, std::move(completionQueue)), address(std::move(toAddress)), port(toPort) {}
  AUdpPacket(Bytes bytes, std::string toAddress, int toPort, api::SinkPtr completionQueue = nullptr)
      : BufferElement(std::move(bytes), std::move(completionQueue)),
        address(std::move(toAddress)),
        port(toPort) {}

  [[nodiscard]] const std::string& getAddress() const { return address; }
  [[nodiscard]] int getPort() const { return port; }

  std::string address;
  int port;
};

/// One datagram, which may be empty.
class AUdpInPacket final : public aSocketInPacket {
 public:
  struct Origin {
    std::shared_ptr<AUdpSocket> socket;
    std::string address;
    int port = 0;
    bool truncated = false;
  };

  AUdpInPacket(Origin origin, std::shared_ptr<core::BufferElement> buffer, std::int64_t sequenceNumber = 0,
               std::shared_ptr<void> lease = nullptr)
      : aSocketInPacket(std::move(buffer), sequenceNumber, std::move(lease)), origin_(std::move(origin)) {}

  [[nodiscard]] const std::shared_ptr<AUdpSocket>& getSocket() const { return origin_.socket; }

  /// Of the sender.
  [[nodiscard]] const std::string& getAddress() const { return origin_.address; }
  [[nodiscard]] int getPort() const { return origin_.port; }

  /// Whether the datagram was longer than the socket's maxPacketSize.
  [[nodiscard]] bool isTruncated() const { return origin_.truncated; }

 private:
  Origin origin_;
};

/// The base of the events that answer connect() and disconnect().
class AUdpSocketEvent : public virtual api::QueueElementIF {
 public:
  explicit AUdpSocketEvent(std::shared_ptr<AUdpSocket> socket) : socket_(std::move(socket)) {}
  [[nodiscard]] const std::shared_ptr<AUdpSocket>& getSocket() const { return socket_; }

 private:
  std::shared_ptr<AUdpSocket> socket_;
};

class AUdpConnectEvent final : public AUdpSocketEvent {
 public:
  using AUdpSocketEvent::AUdpSocketEvent;
};

class AUdpDisconnectEvent final : public AUdpSocketEvent {
 public:
  using AUdpSocketEvent::AUdpSocketEvent;
};

class AUdpConnectFailedEvent final : public AUdpSocketEvent, public aSocketErrorEvent {
 public:
  AUdpConnectFailedEvent(std::shared_ptr<AUdpSocket> socket, std::string message)
      : AUdpSocketEvent(std::move(socket)), aSocketErrorEvent(std::move(message)) {}
};

}  // namespace seda::sandstorm::lib::aSocket
