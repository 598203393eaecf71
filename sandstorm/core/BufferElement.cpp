#include <sandstorm/core/BufferElement.h>

#include <algorithm>
#include <stdexcept>

namespace seda::sandstorm::core {

BufferElement::BufferElement(std::size_t length, api::SinkPtr completionQueue)
    : BufferElement(Bytes(length), std::move(completionQueue)) {}

BufferElement::BufferElement(std::string_view text, api::SinkPtr completionQueue)
    : size(text.size()), compQ(std::move(completionQueue)) {
  auto bytes = std::make_shared_for_overwrite<std::uint8_t[]>(size);  // NOLINT(modernize-avoid-c-arrays)
  array_ = {bytes.get(), size};
  owner_ = std::move(bytes);
  setHeldBytes(size);
  std::copy(text.begin(), text.end(), reinterpret_cast<char*>(array_.data()));
}

BufferElement::BufferElement(Bytes bytes, api::SinkPtr completionQueue)
    : size(bytes.size()), compQ(std::move(completionQueue)) {
  own(std::move(bytes));
  setHeldBytes(size);
}

BufferElement::BufferElement(Bytes bytes, std::size_t start, std::size_t length, api::SinkPtr completionQueue)
    : BufferElement(BufferElement(std::move(bytes)), start, length, std::move(completionQueue)) {}

BufferElement::BufferElement(const BufferElement& other, std::size_t start, std::size_t length,
                             api::SinkPtr completionQueue)
    : offset(start),
      size(length),
      compQ(std::move(completionQueue)),
      owner_(other.owner_),
      array_(other.array_) {
  setHeldBytes(window().size());
}

void BufferElement::own(Bytes bytes) {
  auto owned = std::make_shared<Bytes>(std::move(bytes));
  array_ = *owned;
  owner_ = std::move(owned);
}

std::span<std::uint8_t> BufferElement::window() const {
  if (offset > array_.size() || size > array_.size() - offset) {
    throw std::invalid_argument("a BufferElement of " + std::to_string(size) + " bytes at offset " +
                                std::to_string(offset) + " does not fit in " + std::to_string(array_.size()));
  }
  return array_.subspan(offset, size);
}

std::string_view BufferElement::asText() const {
  return {reinterpret_cast<const char*>(window().data()), size};
}

std::string BufferElement::toString() const { return "BufferElement of " + std::to_string(size) + " bytes"; }

}  // namespace seda::sandstorm::core
