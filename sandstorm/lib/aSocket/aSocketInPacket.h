#pragma once

#include <sandstorm/core/BufferElement.h>

namespace seda::sandstorm::lib::aSocket {

/// What ATcpInPacket and AUdpInPacket share: a private copy of bytes that have arrived.
class aSocketInPacket : public virtual api::QueueElementIF {
 public:
  [[nodiscard]] std::span<std::uint8_t> getBytes() const { return buffer_->window(); }
  [[nodiscard]] std::string_view asText() const { return buffer_->asText(); }
  [[nodiscard]] int size() const { return static_cast<int>(buffer_->size); }

  /// The same bytes, ready to be sent on.
  [[nodiscard]] const std::shared_ptr<core::BufferElement>& getBufferElement() const { return buffer_; }

  /// From 1 for each socket. 0 means that it has no number.
  [[nodiscard]] std::int64_t getSequenceNumber() const { return sequenceNumber_; }

 protected:
  aSocketInPacket(std::shared_ptr<core::BufferElement> buffer, std::int64_t sequenceNumber,
                  std::shared_ptr<void> lease)
      : buffer_(std::move(buffer)), sequenceNumber_(sequenceNumber), lease_(std::move(lease)) {
    if (buffer_) setHeldBytes(buffer_->size);
  }

 private:
  std::shared_ptr<core::BufferElement> buffer_;
  std::int64_t sequenceNumber_;
  std::shared_ptr<void> lease_;  ///< Tells the socket when its packets have been released.
};

}  // namespace seda::sandstorm::lib::aSocket
