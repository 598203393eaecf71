#pragma once

#include <functional>
#include <memory>

namespace seda::sandstorm::core {

/// Something that has to be polled for work, such as a set of sockets. One thread at a time finds the work,
/// but several may be doing it.
class PollSource {
 public:
  static constexpr int kLargestBatch = 32;

  virtual ~PollSource() = default;

  /// Collects about `most` pieces of work that are ready. Returns how many it holds.
  virtual int gather(int most) noexcept = 0;

  /// Waits until there may be something to gather, or for interrupt().
  virtual void await() noexcept = 0;

  /// Does the work that has been gathered. It first calls `handOver`, from when another thread may poll.
  virtual void perform(const std::function<void()>& handOver) noexcept = 0;

  /// Ends the present await(), or the next unless a gather() comes first. Any thread may call it.
  virtual void interrupt() noexcept = 0;
};

/// A PollSource is polled until this is destroyed.
using Polling = std::shared_ptr<void>;

}  // namespace seda::sandstorm::core
