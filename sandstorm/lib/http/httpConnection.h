#pragma once

#include <sandstorm/lib/aSocket/ATcpConnection.h>

namespace seda::sandstorm::lib::http {

namespace detail {
class Session;
}

/// A client's connection. It arrives as an event, and is the sink for httpResponders. Replies leave in the
/// order of their requests, in whatever order they are enqueued. Any thread may use it.
class httpConnection final : public core::SimpleSink, public virtual api::QueueElementIF {
 public:
  /// For the library.
  explicit httpConnection(std::unique_ptr<detail::Session> session);
  [[nodiscard]] detail::Session& session() const { return *session_; }
  ~httpConnection() override;

  using SimpleSink::enqueue_lossy;
  using SinkIF::enqueue;

  /// Throws api::SinkClosedException if the client will never get it. Throws api::BadQueueElementException
  /// for anything but a responder of this connection, for a second reply, and for a piece beyond the content
  /// length.
  void enqueue(api::EventPtr&& event) override;
  bool enqueue_lossy(api::EventPtr&& event) override;

  /// Closes after the replies that have been enqueued. Then `compQ`, which may be null, gets SinkClosedEvent,
  /// and the server's sink does not unless it has already. A second call throws api::SinkClosedException.
  void close(api::SinkPtr compQ);

  /// As for a socket. It does not wait for replies that are held up behind an unanswered request.
  void flush(api::SinkPtr compQ);

  /// For the peer's address. Do not write to it.
  [[nodiscard]] const std::shared_ptr<aSocket::ATcpConnection>& getConnection() const;

  /// The writes that are not done.
  [[nodiscard]] int size() const override;

  /// Also once the client has closed its side, which is all that a server sees of one that has left. So a
  /// long handler can give up. A reply is still sent, in case the client listens.
  [[nodiscard]] bool isClosed() const override;

  [[nodiscard]] std::string toString() const override;

  /// As aSocketSink::userTag.
  std::any userTag;

 private:
  const std::unique_ptr<detail::Session> session_;
};

}  // namespace seda::sandstorm::lib::http
