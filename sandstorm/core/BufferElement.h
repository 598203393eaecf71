#pragma once

#include <sandstorm/api/QueueElementIF.h>

#include <any>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace seda::sandstorm::core {

/// An event that holds bytes: `size` of them, from `offset` in an array. It may be empty. As in Java, a copy
/// shares the array, and so may buffers that are windows on different parts of it.
class BufferElement : public virtual api::QueueElementIF {
 public:
  using Bytes = std::vector<std::uint8_t>;

  BufferElement() = default;

  /// `length` zero bytes.
  explicit BufferElement(std::size_t length, api::SinkPtr completionQueue = nullptr);

  /// A copy of `text`.
  explicit BufferElement(std::string_view text, api::SinkPtr completionQueue = nullptr);

  explicit BufferElement(Bytes bytes, api::SinkPtr completionQueue = nullptr);

  /// A window on `bytes`, or on the whole array of `other`. Throws std::invalid_argument if it does not fit.
  BufferElement(Bytes bytes, std::size_t start, std::size_t length, api::SinkPtr completionQueue = nullptr);
  BufferElement(const BufferElement& other, std::size_t start, std::size_t length,
                api::SinkPtr completionQueue = nullptr);

  /// The whole array, of which the buffer's bytes start at getOffset().
  [[nodiscard]] std::span<std::uint8_t> getBytes() const { return array_; }

  /// Just the buffer's bytes. They throw std::invalid_argument if `offset` and `size` no longer fit.
  [[nodiscard]] std::span<std::uint8_t> window() const;
  [[nodiscard]] std::string_view asText() const;

  [[nodiscard]] std::size_t getSize() const { return size; }
  [[nodiscard]] std::size_t getOffset() const { return offset; }
  [[nodiscard]] const api::SinkPtr& getCompletionQueue() const { return compQ; }

  [[nodiscard]] std::string toString() const override;

  std::size_t offset = 0;
  std::size_t size = 0;
  api::SinkPtr compQ;  ///< Where a sink that takes this buffer reports on it. May be null.
  std::any userTag;

 private:
  void own(Bytes bytes);

  std::shared_ptr<void> owner_;
  std::span<std::uint8_t> array_;
};

}  // namespace seda::sandstorm::core
