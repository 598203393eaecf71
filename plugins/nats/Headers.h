#pragma once

#include <string_view>
#include <vector>

namespace seda::sandstorm::nats {

/// The bytes that a block of headers has besides them, and that one header takes. An empty one is not sent.
inline constexpr std::size_t kHeaderFrame = std::string_view("NATS/1.0\r\n\r\n").size();

constexpr std::size_t headerSize(std::string_view name, std::size_t valueSize) {
  return valueSize == 0 ? 0 : name.size() + valueSize + std::string_view(": \r\n").size();
}

/// The headers of a message that has arrived. It refers to the message's bytes.
///
/// nats.c's own parser is not used: an empty value makes it swallow the next header, or lose them all.
class Headers {
 public:
  struct Field {
    std::string_view name;
    std::string_view value;
  };

  /// `block` is as it came over the wire. What is no header in it is skipped.
  explicit Headers(std::string_view block);

  /// What follows the version in the first line, such as "409 Exceeded MaxWaiting".
  [[nodiscard]] std::string_view status() const { return status_; }

  /// In order, without those that have no value.
  [[nodiscard]] const std::vector<Field>& fields() const { return fields_; }

  /// The first value, or an empty one.
  [[nodiscard]] std::string_view operator[](std::string_view name) const;

  /// The same for a name in small letters, which other clients may write in any case.
  [[nodiscard]] std::string_view inAnyCase(std::string_view name) const;

 private:
  std::string_view status_;
  std::vector<Field> fields_;
};

}  // namespace seda::sandstorm::nats
