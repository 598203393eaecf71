// simple-p2p's protocol. A message and its reply are 32 bytes each: a number of four, the lowest first, then
// 0xff for a refusal or else 0, and then zeros.
#pragma once

#include <sandstorm/lib/aSocket/aSocket.h>

#include "Message.h"

namespace seda::sandstorm::simplesa {

struct Frame {
  static constexpr std::size_t kSize = 32;
  static constexpr std::uint8_t kRefused = 0xff;

  [[nodiscard]] api::EventPtr toBuffer() const {
    core::BufferElement::Bytes bytes(kSize);
    for (std::size_t i = 0; i < 4; ++i) bytes[i] = static_cast<std::uint8_t>(number >> (8 * i));
    bytes[4] = isRefused ? kRefused : 0;
    return api::makeEvent<core::BufferElement>(std::move(bytes));
  }

  std::uint32_t number = 0;
  bool isRefused = false;
};

inline int readPort(const api::ConfigDataIF& config) { return config.getInt("port", 5766); }

/// The frames that the packet completes. The rest waits in its connection's tag, which needs no lock, since a
/// connection's packets are handled one at a time.
inline std::vector<Frame> framesOf(const lib::aSocket::ATcpInPacket& packet) {
  using Bytes = core::BufferElement::Bytes;
  std::any& tag = packet.getConnection()->userTag;
  Bytes& bytes = tag.has_value() ? std::any_cast<Bytes&>(tag) : tag.emplace<Bytes>();
  bytes.insert(bytes.end(), packet.getBytes().begin(), packet.getBytes().end());
  std::vector<Frame> frames(bytes.size() / Frame::kSize);
  for (std::size_t n = 0; n < frames.size(); ++n) {
    for (std::size_t i = 0; i < 4; ++i)
      frames[n].number |= std::uint32_t{bytes[n * Frame::kSize + i]} << (8 * i);
    frames[n].isRefused = bytes[n * Frame::kSize + 4] == Frame::kRefused;
  }
  bytes.erase(bytes.begin(), bytes.begin() + std::ssize(frames) * Frame::kSize);
  return frames;
}

}  // namespace seda::sandstorm::simplesa
