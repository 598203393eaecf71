#pragma once

#include <sandstorm/core/BufferElement.h>
#include <sandstorm/lib/io/Endpoint.h>
#include <sandstorm/lib/io/FileRange.h>

namespace seda::sandstorm::lib::io {

inline std::string_view asText(std::span<const std::uint8_t> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// A place in a socket's queue of writes.
struct Write {
  enum class Kind { Data, Flush, Close, Connect };

  [[nodiscard]] std::size_t payloadSize() const { return file != nullptr ? file->size : bytes.size(); }

  Kind kind = Kind::Data;
  std::string head{};  ///< Sent before `bytes`.
  std::span<const std::uint8_t> bytes{};
  const FileRange* file = nullptr;  ///< In place of `bytes`, for a stream.
  api::EventPtr buffer{};           ///< What the application gave, if anything. It owns `bytes` or `file`.
  api::SinkPtr compQ{};
  std::size_t sent = 0;
  std::optional<Address> to{};  ///< For a datagram.
};

/// A socket that is a sink: what TCP and UDP share of the queue of writes, of its events, and of pacing
/// reads.
class Channel : public Endpoint {
 public:
  Channel(std::shared_ptr<Reactor> reactor, int clogThreshold);

  /// `face` owns this object, and is the sink that events name. Its `userTag` is emptied when the socket has
  /// closed and nothing holds a lease().
  void setFace(const api::SinkPtr& face, std::any& userTag);
  [[nodiscard]] api::SinkPtr face() const { return face_.lock(); }

  /// Throws api::BadQueueElementException unless `event` is a buffer that the socket can send.
  [[nodiscard]] virtual Write prepare(const api::EventPtr& event) const;

  // These take the lock. All but the first throw api::SinkClosedException.
  bool enqueue(List<Write> writes);
  void flush(api::SinkPtr compQ);
  void close(api::SinkPtr compQ);

  [[nodiscard]] int size() const { return pending_; }
  [[nodiscard]] bool isClosed() const { return closed_; }

  // These need the lock.

  /// If `more` is about to follow, nothing is sent until it has or the loop has come round, so that all of it
  /// goes in one write.
  void append(Guard& guard, List<Write> writes, bool more = false);
  void closeAfterWrites(Guard& guard, api::SinkPtr compQ);
  void fail(Guard& guard, List<Write> writes);
  [[nodiscard]] bool hasOutput() const { return !writes_.empty(); }

  /// Whether much waits to be written, and the peer has sent more since, but not read much.
  [[nodiscard]] bool peerIsBehind() const;
  [[nodiscard]] const std::shared_ptr<void>& lease() const { return lease_; }

 protected:
  /// Sends what the socket takes, and calls finishFront() for each write that is done.
  virtual void transmit(Guard& guard) = 0;

  /// What a stage that it pauses is shown to wait for.
  [[nodiscard]] virtual std::string describe() const = 0;

  /// The Close in the queue has been reached.
  virtual void shutDown(Guard& guard) = 0;

  /// Whether it sees to a close() of the application's itself.
  virtual bool putsOffClosing() { return false; }

  void finishFront(Guard& guard);
  void failFront(Guard& guard);

  /// Fails the data in the queue. Whoever waits for a flush or a close is told that the socket has closed.
  /// Returns how many writes have no completion queue to be told.
  int discardWrites(Guard& guard);
  void noteRead(std::size_t bytes);
  void markClosed() { closed_ = true; }
  void endLease(Guard& guard) { guard.release(std::move(lease_)); }

  /// Whether the rate controller allows a read now. If not, isPaced() until it does.
  bool mayRead(Guard& guard);
  bool isPaced(Guard& guard);
  [[nodiscard]] bool isRateControlled() const { return reactor_->settings().readInterval > core::Nanos(); }

  void count(Census& census) const override;

  List<Write> writes_;
  bool corked_ = false;  ///< None of writes_ has been tried yet.

 private:
  void enqueueMarker(Guard& guard, Write::Kind kind, api::SinkPtr compQ);
  void popFront(Guard& guard, bool done);
  void pauseWriterIfBehind();
  [[nodiscard]] std::size_t mostOverfill() const override;
  void report(Guard& guard, Write& write, bool done);
  [[nodiscard]] bool isClogged() const { return clogThreshold_ >= 0 && pending_ > clogThreshold_; }

  const int clogThreshold_;
  std::weak_ptr<api::SinkIF> face_;
  std::shared_ptr<void> lease_;
  std::atomic<int> pending_{0};  ///< The data in writes_.
  std::size_t queuedBytes_ = 0;
  std::size_t readWhileBehind_ = 0;
  std::size_t dueBeforeRead_ = 0;  ///< What the peer must take before it is read from again.
  std::optional<std::uint64_t> behindSinceTurn_;
  std::atomic<bool> closed_{false};
  std::optional<TimePoint> readGranted_;
};

}  // namespace seda::sandstorm::lib::io
