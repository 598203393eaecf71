#pragma once

#include <sandstorm/lib/io/EventLoop.h>
#include <sys/uio.h>

#include <span>

namespace seda::sandstorm::lib::io {

/// Moves bytes over a connected socket, which it does not own, and never blocks. This one is plain TCP.
class Transport {
 public:
  struct Result {
    /// CutOff is an end that anyone on the way may have forged, where the peer could have proved it.
    enum Status { Done, Blocked, Ended, CutOff, Failed };

    Status status = Done;
    std::size_t bytes = 0;
    Cue needs = Cue::Readable;  ///< If it is blocked.
    std::string error{};
    bool drained = false;  ///< A read has taken all that the socket had.
  };

  explicit Transport(int socket) : socket_(socket) {}
  virtual ~Transport() = default;

  /// Whether the socket carries the application's bytes as they are, and no others.
  [[nodiscard]] virtual bool isPlain() const { return true; }

  /// Call it until it is done, before anything else.
  virtual Result handshake() { return {}; }

  /// Whether the handshake has nothing to do until the peer has spoken.
  [[nodiscard]] virtual bool listensFirst() const { return false; }
  [[nodiscard]] virtual core::Millis handshakeTimeout() const { return {}; }

  virtual Result read(std::span<std::uint8_t> into);

  /// After it has blocked, the next call must begin with the same bytes. With `more`, the kernel keeps a
  /// part-filled packet for what comes next, which may be the end.
  virtual Result write(std::span<iovec> parts, bool more);

  /// The same, for `count` bytes of a file. It sends none if the file has ended.
  virtual Result writeFile(int file, std::int64_t offset, std::size_t count);

  /// Whether read() may have more although the socket has not.
  [[nodiscard]] virtual bool holdsInput() const { return false; }

  /// Tells the peer that nothing more will come, which a close of the socket will do if it `closes` next.
  virtual Result finish(bool closes);

  /// Whether its handshake has resumed an earlier session.
  [[nodiscard]] virtual bool isResumed() const { return false; }

 protected:
  /// Copies as much of `parts` as fits, and returns how much that is.
  static std::size_t flatten(std::span<const iovec> parts, std::span<char> into);

  const int socket_;
};

}  // namespace seda::sandstorm::lib::io
