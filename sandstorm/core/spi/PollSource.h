#pragma once

#include <functional>
#include <memory>

namespace seda::sandstorm::core {

/// Something that has to be polled for work, such as the sockets. One thread at a time polls it.
class PollSource {
 public:
  virtual ~PollSource() = default;

  /// Does a bounded amount of the work that is ready.
  virtual void poll() noexcept = 0;

  /// Waits for one piece of work, or for interrupt(). It calls `waitIsOver`, if that is not null, before it
  /// does the work.
  virtual void await(const std::function<void()>& waitIsOver) noexcept = 0;

  /// Ends the present await() or the next. Any thread may call it.
  virtual void interrupt() noexcept = 0;
};

/// A PollSource is polled until this is destroyed.
using Polling = std::shared_ptr<void>;

}  // namespace seda::sandstorm::core
