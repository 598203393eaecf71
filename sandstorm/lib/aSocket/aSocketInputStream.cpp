#include <sandstorm/lib/aSocket/aSocketInputStream.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace seda::sandstorm::lib::aSocket {

void aSocketInputStream::addPacket(const aSocketInPacket& packet) {
  const std::span<const std::uint8_t> bytes = packet.getBytes();
  const std::int64_t number = packet.getSequenceNumber();
  const std::lock_guard lock(mutex_);
  if (number != 0 && number != next_) {
    early_[number].assign(bytes.begin(), bytes.end());
    return;
  }
  bytes_.insert(bytes_.end(), bytes.begin(), bytes.end());
  if (number == 0) return;
  while (const auto due = early_.extract(++next_))
    bytes_.insert(bytes_.end(), due.mapped().begin(), due.mapped().end());
}

std::size_t aSocketInputStream::available() const {
  const std::lock_guard lock(mutex_);
  return bytes_.size() - position_;
}

void aSocketInputStream::consume(std::size_t count) {
  position_ += count;
  if (!marked_)
    bytes_.erase(bytes_.begin(), bytes_.begin() + static_cast<std::ptrdiff_t>(std::exchange(position_, 0)));
}

int aSocketInputStream::read() {
  std::uint8_t byte = 0;
  return read({&byte, 1}) == 1 ? byte : -1;
}

std::size_t aSocketInputStream::read(std::span<std::uint8_t> into) {
  const std::lock_guard lock(mutex_);
  const std::size_t count = std::min(into.size(), bytes_.size() - position_);
  std::copy_n(bytes_.begin() + static_cast<std::ptrdiff_t>(position_), count, into.begin());
  consume(count);
  return count;
}

std::size_t aSocketInputStream::skip(std::size_t count) {
  const std::lock_guard lock(mutex_);
  count = std::min(count, bytes_.size() - position_);
  consume(count);
  return count;
}

void aSocketInputStream::mark() {
  const std::lock_guard lock(mutex_);
  marked_ = false;
  consume(0);
  marked_ = true;
}

void aSocketInputStream::reset() {
  const std::lock_guard lock(mutex_);
  if (!marked_) throw std::logic_error("reset() needs an earlier mark()");
  position_ = 0;
}

void aSocketInputStream::clear() {
  const std::lock_guard lock(mutex_);
  early_.clear();
  bytes_.clear();
  position_ = 0;
  marked_ = false;
}

std::int64_t aSocketInputStream::getNextSequenceNumber() const {
  const std::lock_guard lock(mutex_);
  return next_;
}

}  // namespace seda::sandstorm::lib::aSocket
