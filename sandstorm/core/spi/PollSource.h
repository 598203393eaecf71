#pragma once

#include <memory>

namespace seda::sandstorm::core {

/// Something that has to be polled for work, such as the sockets. One thread at a time polls it.
class PollSource {
 public:
  virtual ~PollSource() = default;

  /// Does a bounded amount of the work that is ready.
  virtual void poll() noexcept = 0;

  /// Waits for one piece of work and does it, or for interrupt().
  virtual void await() noexcept = 0;

  /// Ends the present await() or the next. Any thread may call it.
  virtual void interrupt() noexcept = 0;
};

/// A PollSource is polled until this is destroyed.
using Polling = std::shared_ptr<void>;

}  // namespace seda::sandstorm::core
