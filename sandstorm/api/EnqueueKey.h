#pragma once

#include <memory>
#include <stdexcept>
#include <utility>

namespace seda::sandstorm::api {

/// Room that SinkIF::enqueue_prepare has reserved. It is move-only, and dropping it aborts the enqueue.
/// It may outlive its sink.
class [[nodiscard]] EnqueueKey {
 public:
  /// What a sink keeps in a key. Its destructor gives the room back unless the sink has committed it.
  class Reservation {
   public:
    virtual ~Reservation() = default;
  };

  EnqueueKey() = default;

  /// For implementers of SinkIF. `issuer` identifies the sink to redeem().
  EnqueueKey(const void* issuer, std::unique_ptr<Reservation> reservation)
      : issuer_(issuer), reservation_(std::move(reservation)) {}

  /// False once committed, aborted or moved from.
  explicit operator bool() const noexcept { return reservation_ != nullptr; }

  /// For implementers of SinkIF: empties the key and returns the reservation, which `issuer` made as a T.
  /// Throws std::invalid_argument, and leaves the key as it was, if it is spent or another sink's.
  template <class T>
  std::unique_ptr<T> redeem(const void* issuer) {
    if (!reservation_) throw std::invalid_argument("the enqueue key is already spent");
    if (issuer != issuer_) throw std::invalid_argument("the enqueue key belongs to another sink");
    return std::unique_ptr<T>(static_cast<T*>(reservation_.release()));
  }

 private:
  const void* issuer_ = nullptr;
  std::unique_ptr<Reservation> reservation_;
};

}  // namespace seda::sandstorm::api
