#pragma once

#include <sandstorm/api/SinkEvents.h>
#include <sandstorm/core/BufferElement.h>
#include <sandstorm/core/SimpleSink.h>

namespace seda::sandstorm::lib::io {
class Channel;
}

namespace seda::sandstorm::lib::aSocket {

/// The sending side that ATcpConnection and AUdpSocket share.
///
/// It takes core::BufferElements, and sends them in order without copying, so leave their bytes alone until
/// they are done. A buffer with a completion queue is reported there once: by SinkDrainedEvent when the
/// kernel has all of it, or by SinkCloggedEvent if it is dropped at the clog threshold or the socket fails
/// first.
class aSocketSink : public core::SimpleSink {
 public:
  using SimpleSink::enqueue_lossy;
  using SinkIF::enqueue;

  /// Throws api::SinkClosedException, or api::BadQueueElementException for what the socket cannot send.
  void enqueue(api::EventPtr&& event) override;
  bool enqueue_lossy(api::EventPtr&& event) override;

  /// All or none, and with no other thread's writes between them.
  void enqueue_many(api::EventBatch events) override;

  /// `compQ` gets SinkFlushedEvent when the earlier writes are done, or SinkClosedEvent if the socket fails.
  /// Throws api::SinkClosedException.
  void flush(api::SinkPtr compQ);

  /// Ends reading at once, and closes after the earlier writes, or without them if the socket is clogged.
  /// Then `compQ`, which may be null, gets SinkClosedEvent, and the reader nothing. Throws
  /// api::SinkClosedException.
  void close(api::SinkPtr compQ);

  /// The writes that are not done.
  [[nodiscard]] int size() const override;
  [[nodiscard]] bool isClosed() const override;

  /// The descriptor, or -1 once it is closed. It is for options such as SO_KEEPALIVE, and not to be read,
  /// written, closed or kept.
  [[nodiscard]] int getSocket() const;

  /// For the application, with no lock of its own. It is emptied when the socket has closed and the last
  /// event about it has been released, so it may refer to the socket.
  std::any userTag;

 private:
  [[nodiscard]] virtual io::Channel& channel() const = 0;
  bool offer(api::EventBatch events);
};

}  // namespace seda::sandstorm::lib::aSocket
