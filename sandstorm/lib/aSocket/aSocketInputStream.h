#pragma once

#include <sandstorm/lib/aSocket/aSocketInPacket.h>

#include <deque>
#include <map>
#include <mutex>

namespace seda::sandstorm::lib::aSocket {

/// Puts a connection's packets back into one stream of bytes, in the order of their numbers, however the
/// threads of a stage have shuffled them. Any thread may call it, and no call waits for data.
class aSocketInputStream {
 public:
  explicit aSocketInputStream(std::int64_t initialSequenceNumber = 1) : next_(initialSequenceNumber) {}

  /// It copies the bytes. A packet with no number goes straight to the end.
  void addPacket(const aSocketInPacket& packet);

  /// The bytes that can be read now.
  [[nodiscard]] std::size_t available() const;

  /// The next byte, or -1 if there is none yet.
  int read();

  /// These take as many as are there, and no more than asked for.
  std::size_t read(std::span<std::uint8_t> into);
  std::size_t skip(std::size_t count);

  /// reset() returns to the last mark(), for a parser that finds a message incomplete. With no mark it throws
  /// std::logic_error. What has been read since the mark is kept until the next.
  void mark();
  void reset();

  /// Drops all bytes, waiting packets and the mark, but not the next number.
  void clear();

  [[nodiscard]] std::int64_t getNextSequenceNumber() const;

 private:
  /// Needs the lock.
  void consume(std::size_t count);

  mutable std::mutex mutex_;
  std::int64_t next_;
  std::map<std::int64_t, core::BufferElement::Bytes> early_;
  std::deque<std::uint8_t> bytes_;  ///< From the mark, if there is one.
  std::size_t position_ = 0;
  bool marked_ = false;
};

}  // namespace seda::sandstorm::lib::aSocket
