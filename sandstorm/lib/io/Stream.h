// A TCP connection, with or without TLS.
//
//   Handshaking -> Open -> Finishing -> Lingering -> Closed
//
// Closing a socket that has unread input resets the connection, which can destroy a reply on its way. So
// after the last write the stream lingers: it discards input until the peer closes, falls quiet, or has had 2
// s.
#pragma once

#include <sandstorm/lib/io/Channel.h>
#include <sandstorm/lib/io/Transport.h>

namespace seda::sandstorm::lib::io {

/// Takes a stream's input. Every call is made under the stream's lock.
class StreamReader {
 public:
  virtual ~StreamReader() = default;

  /// Called whenever anything may have changed. Returns whether it wants more bytes.
  virtual bool settle(Guard& guard) = 0;

  virtual void onBytes(Guard& guard, std::span<const std::uint8_t> bytes) = 0;

  /// The peer will send no more. For `cutOff`, see Transport::Result.
  virtual void onEnd(Guard& guard, bool cutOff) = 0;

  /// The connection is about to be closed for that. It should free what it can, and allocate nothing.
  virtual void onOutOfMemory() {}

  /// The last call. `byRequest` is false if the connection has failed.
  virtual void onClosed(Guard& guard, bool byRequest) = 0;

  virtual void onUndelivered(Guard& guard, const api::SinkIF& sink, const api::EventPtr& event,
                             bool sinkClosed) = 0;
  virtual void count(Endpoint::Census& /*census*/) const {}
};

class Stream final : public Channel {
 public:
  /// Called with no lock held. The error is "" if the connection is ready for use.
  using Established = std::function<void(const std::string& error)>;

  static constexpr std::size_t kLargestPacket = 16384;

  Stream(std::shared_ptr<Reactor> reactor, Address peer, int clogThreshold);
  ~Stream() override;

  /// `seat` is held until the connection closes.
  void start(Descriptor socket, std::unique_ptr<Transport> transport, std::shared_ptr<void> seat,
             Established then);

  [[nodiscard]] const Address& peer() const { return peer_; }

  // These need the lock.
  [[nodiscard]] bool isResumed() const { return isResumed_; }
  [[nodiscard]] bool isLoadingFile() const { return loadsFile_; }
  [[nodiscard]] bool hasHadReader() const { return hadReader_; }
  [[nodiscard]] StreamReader* reader() const { return reader_.get(); }
  void setReader(Guard& guard, std::shared_ptr<StreamReader> reader);

  /// Reads now, for a peer that is known to have sent something.
  void readAtOnce(Guard& guard);

  /// The connection fails if the peer takes nothing of what is queued for this long.
  void setWriteTimeout(core::Millis timeout) { writeTimeout_ = timeout; }

  /// Whether writes that a failure discards, and that have no completion queue, are worth a warning.
  void setWarnsOfLoss(bool warns) { warnsOfLoss_ = warns; }

  /// The peer has said that it will send no more, so a close need not linger if little is at stake.
  void setPeerIsDone(bool done) { peerIsDone_ = done; }

  void abort(Guard& guard, const std::string& cause);

  /// The cause of the abort, if the connection was in use until then.
  [[nodiscard]] std::optional<std::string> failure() const {
    return failure_.empty() ? std::nullopt : std::optional(failure_);
  }

 private:
  enum class State { New, Handshaking, Open, Finishing, Lingering, Closed };

  void onCue(Guard& guard, Cue cue) override;
  void settle(Guard& guard) override;
  void onOutOfMemory(Guard& guard) override;
  void count(Census& census) const override;
  void onUndelivered(Guard& guard, const api::SinkIF& sink, const api::EventPtr& event,
                     bool sinkClosed) override;
  void transmit(Guard& guard) override;
  void shutDown(Guard& guard) override;
  [[nodiscard]] std::string describe() const override;

  void shakeHands(Guard& guard);
  void receive(Guard& guard);
  void settleOpen(Guard& guard);
  void watchOutput(Guard& guard);
  Transport::Result writeSome(Guard& guard);
  Transport::Result writeFromFile(Guard& guard);
  bool hasFileLeft();
  void loadFile(Guard& guard, std::size_t position, std::size_t count);
  void advance(Guard& guard, std::size_t bytes);
  void finish(Guard& guard);
  void linger(Guard& guard, Cue cue);
  void endUse(Guard& guard, bool byRequest);
  void closeSocket();

  const Address peer_;
  State state_ = State::New;
  std::unique_ptr<Transport> transport_;
  std::shared_ptr<void> seat_;
  Established established_;
  std::shared_ptr<StreamReader> reader_;
  std::string failure_;
  bool isResumed_ = false;
  bool hadReader_ = false;
  bool wantsInput_ = false;
  bool inputEnded_ = false;
  bool peerIsDone_ = false;
  bool putsOffWatching_ = false;
  bool warnsOfLoss_ = true;
  std::optional<Cue> readNeeds_;    ///< What the last read has blocked on.
  Cue writeNeeds_ = Cue::Writable;  ///< Likewise, for a write, a handshake or a finish.
  core::Millis writeTimeout_{};
  std::size_t cachedUpTo_ = 0;  ///< In the file of the first write.
  int unsentBytes_ = 0;         ///< While that file waits to leave the kernel.
  bool loadsFile_ = false;
  std::uint64_t written_ = 0;
  TimePoint lastProgress_;
  TimePoint deadline_;
};

}  // namespace seda::sandstorm::lib::io
