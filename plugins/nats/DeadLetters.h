#pragma once

#include "Link.h"

namespace seda::sandstorm::nats {

/// Where a receiver puts the messages that it gives up on. Any thread may use it.
class DeadLetters {
 public:
  DeadLetters(std::string subject, const api::LoggerIF& log) : subject_(std::move(subject)), log_(log) {}

  /// Finds or makes their stream. Throws BrokerError.
  void prepare(Session& session, const Settings& settings);

  struct Original {
    const natsMsg& message;
    std::uint64_t sequence;
    std::int64_t storedAt;
    std::uint64_t delivery;
  };

  /// Returns whether the dead letter has been stored.
  bool store(Session& session, const Original& original, const std::string& cause);

  [[nodiscard]] int count() const { return count_; }

 private:
  [[nodiscard]] Message letterFor(const natsMsg& original, const std::string& id,
                                  const std::string& cause) const;

  const std::string subject_;
  const api::LoggerIF& log_;
  std::atomic<std::size_t> largest_{0};
  std::atomic<int> count_{0};
  Throttle successes_;
  Throttle failures_;
};

}  // namespace seda::sandstorm::nats
