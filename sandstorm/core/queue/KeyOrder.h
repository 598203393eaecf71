#pragma once

#include <sandstorm/core/queue/Envelopes.h>

#include <boost/unordered/unordered_flat_map.hpp>
#include <list>

namespace seda::sandstorm::core {

/// The part of a mailbox in which envelopes wait for an earlier one with their key. One for each key gets
/// past it, and holds that key until its KeyHold ends. Not synchronised.
class KeyOrder {
 public:
  /// `bit` is its own in KeyHold::heldIn.
  KeyOrder(std::uint8_t bit, Onward onward) : bit_(bit), onward_(std::move(onward)) {}

  [[nodiscard]] bool isInUse() const { return !held_.empty(); }
  [[nodiscard]] std::size_t waiting() const { return waiting_; }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

  /// Moves each envelope on, or keeps it.
  void add(Envelopes envelopes);

  /// The notes of the last that waits for the key, if at least so many do. Otherwise null.
  EventNotes* lastOf(std::uint64_t key, std::size_t waiting);

  void release(const KeyHold& hold);

  /// Moves all on, to be discarded.
  void flush();

 private:
  using Line = std::list<Envelope>;

  void passFirst(Line& line);

  const std::uint8_t bit_;
  const Onward onward_;
  boost::unordered_flat_map<std::uint64_t, Line> held_;  ///< With those that wait for each.
  std::size_t waiting_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace seda::sandstorm::core
